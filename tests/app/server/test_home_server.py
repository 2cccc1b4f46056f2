"""The home page's guards, forms and jobs, through its HTTP interface."""

import errno
import os
import pickle
import shutil
import sqlite3
import subprocess
import sys
from types import SimpleNamespace

import psutil
import pytest
import requests

from seaspot.app.home import jobs
from seaspot.app.home.access import create_launch_code
from seaspot.app.home.server import open_home_app, run_home_server
from seaspot.app.home.shortcut import create_shortcut
from seaspot.app.home.tasks import Outcome, OutcomeCode
from seaspot.app.home.worker import classify_error
from seaspot.mission.store.feeds import insert_feed
from seaspot.mission.store.pending_scans import read_pending_scans, save_pending_scan
from seaspot.schemas.errors import InvalidSettingError, MissionLockedError, OutputExistsError, StorageError
from seaspot.schemas.pose import TelemetrySettings
from seaspot.schemas.settings.serve import ServeSettings

KEY, TOKEN = "laptop-key", "page-token"


@pytest.fixture
def app(tmp_path):
    with open_home_app(tmp_path / "missions", tmp_path, KEY, TOKEN) as instance:
        yield instance


def log_in(app):
    client = app.test_client()
    assert client.get(f"/?key={KEY}").status_code == 302
    return client


@pytest.fixture
def laptop(app):
    return log_in(app)


@pytest.fixture
def mission_api(laptop, mission_builder):
    """The URL prefix of the requests about `mission_builder`'s mission."""
    return "/api" + laptop.post("/api/open", json={"path": str(mission_builder.directory)}).json["url"].rstrip("/")


@pytest.fixture
def set_worker(monkeypatch):
    """Replaces the worker with a program that ends with `outcome`, or else with `code`. The real one takes seconds."""

    def set_program(outcome=None, code=""):
        code = f"sys.stdout.buffer.write({pickle.dumps(outcome)!r})" if outcome else code
        monkeypatch.setattr(jobs, "WORKER_COMMAND", (sys.executable, "-Sc", f"import os, sys; os.read(0, 1); {code}"))

    return set_program


def wait_for_job(app, client, mission_api):
    app.config["HOME_STATE"].catalog.get_mission(mission_api.rpartition("/")[2]).job.wait_until_finished()
    return client.get(mission_api).json


def list_control_requests(app):
    rules = [rule for rule in app.url_map.iter_rules() if rule.endpoint.startswith("controls.")]
    assert len(rules) >= 12
    return [(min(rule.methods & {"GET", "POST"}), rule.build(dict.fromkeys(rule.arguments, 1))[1]) for rule in rules]


@pytest.mark.parametrize(
    "options",
    [
        {"environ_base": {"REMOTE_ADDR": "192.0.2.7"}},
        {"environ_base": {"REMOTE_ADDR": "192.0.2.7"}, "headers": {"X-Forwarded-For": "127.0.0.1"}},
        {"headers": {"Host": "rebound.example"}},
        {"headers": {"Origin": "https://other.example"}},
        {"headers": {"Origin": "http://localhost:9000"}},
        {"headers": {"Origin": "null"}},
        {"headers": {"Sec-Fetch-Site": "same-site"}},
    ],
)
def test_controls_refuse_another_device_or_site_even_with_the_laptops_cookies(app, options):
    cookie = "; ".join(
        header.partition(";")[0] for header in app.test_client().get(f"/?key={KEY}").headers.getlist("Set-Cookie")
    )
    client = app.test_client(use_cookies=False)
    assert client.post("/api/directory", json={}, headers={"Cookie": cookie}).status_code == 200
    options = options | {"headers": options.get("headers", {}) | {"Cookie": cookie}}
    assert {
        client.open(url, method=method, json={}, **options).status_code for method, url in list_control_requests(app)
    } == {403}


def test_page_token_allows_review_but_no_control(app, mission_api, tmp_path):
    tablet, page_url = app.test_client(), mission_api.removeprefix("/api") + "/"
    assert [tablet.get(url).status_code for url in ("/", page_url, mission_api)] == [403] * 3
    assert str(tmp_path) not in tablet.get(f"/?token={TOKEN}", follow_redirects=True).text
    assert tablet.get(page_url + "updates", follow_redirects=True).json["contacts"] == []
    assert not tablet.get(mission_api).json["is_laptop"]
    assert {tablet.open(url, method=method, json={}).status_code for method, url in list_control_requests(app)} == {403}
    assert app.test_client().get(page_url + "updates").status_code == 403  # now that it is mounted
    assert app.test_client().get(f"{page_url}?token={TOKEN}").location == page_url


def test_server_accepts_a_launch_code_once_and_only_at_a_loopback_host(tmp_path):
    with run_home_server(tmp_path, tmp_path, ServeSettings(port=0)) as server:

        def get_status(query, **headers):
            return requests.get(server.url, query, headers=headers, allow_redirects=False).status_code

        code = create_launch_code(server.key)
        assert get_status({"code": code}, Host="rebound.example") == 403
        assert [get_status({"code": code}) for _ in range(2)] == [302, 403]
        assert [get_status(query) for query in ({}, {"key": ""}, {"code": create_launch_code("other")})] == [403] * 3
        assert get_status({"key": server.key}) == 302
    with pytest.raises(InvalidSettingError), run_home_server(tmp_path, tmp_path, ServeSettings(host="192.0.2.7")):
        pass


def test_cards_are_offered_before_other_removable_volumes(laptop, tmp_path, monkeypatch):
    (tmp_path / "card" / "DCIM").mkdir(parents=True)
    volumes = [
        ("system", "ext4", "rw"),
        ("reader", "", "removable"),
        ("stick", "vfat", "rw,removable"),
        ("card", "exfat", "rw"),
    ]
    partitions = [
        SimpleNamespace(mountpoint=str(tmp_path / name), fstype=fstype, opts=opts) for name, fstype, opts in volumes
    ]
    monkeypatch.setattr(psutil, "disk_partitions", lambda: partitions)
    assert [card["name"] for card in laptop.get("/api/cards").json] == ["card", "stick"]
    assert [entry["name"] for entry in laptop.post("/api/directory", json={}).json["bookmarks"][:3]] == [
        "card",
        "stick",
        "Home",
    ]


def test_directory_listing_has_only_directories_and_footage_and_keeps_any_name(laptop, tmp_path):
    (card := tmp_path / "card").mkdir()
    for name in ("a 10.MP4", "a 2.mp4", "a.SRT", ".hidden.mp4"):
        (card / name).touch()
    (card / os.fsdecode(b"z\xff")).mkdir()
    entries = laptop.post("/api/directory", json={"path": str(card)}).json["listing"]["entries"]
    assert [entry["name"] for entry in entries] == ["z\udcff", "a 2.mp4", "a 10.MP4"]
    assert laptop.post("/api/directory", json={"path": entries[0]["path"]}).json["listing"]["parent"] == str(card)
    assert laptop.post("/api/directory", json={"path": str(card / "absent")}).json["field"] == "path"


@pytest.mark.parametrize(
    ("form", "field"),
    [
        ({"path": "--runner=FlinkRunner"}, "path"),
        ({"path": "s3://bucket/flight.mp4"}, "path"),
        ({"path": "/", "answers": {"launch_height": "nan"}}, "launch_height"),
        ({"path": "/", "answers": {"time_zone": "Mars/Olympus"}}, "time_zone"),
        ({"streams": [{"name": "a", "address": "crew:s3cret@127.0.0.1/main"}]}, "address"),
        (
            {"streams": [{"name": "a", "address": "udp://127.0.0.1:5000", "poses": "json+udp://crew:s3cret@host"}]},
            "poses",
        ),
        ({"streams": [{"name": name, "address": "udp://127.0.0.1:5000"} for name in "aA"]}, "stream_name"),
    ],
)
def test_invalid_form_names_its_field_and_creates_no_mission(laptop, tmp_path, form, field):
    response = laptop.post("/api/missions", json=form)
    assert (response.status_code, response.json["field"]) == (400, field)
    assert "s3cret" not in response.text
    assert not (tmp_path / "missions").exists()


def test_next_run_remembers_the_answers_and_resumes_a_scan_that_quitting_stopped(tmp_path, set_worker):
    set_worker(code="sys.stdin.buffer.read()")
    (card := tmp_path / "card").mkdir()
    (tmp_path / "home.json").write_text("{damaged")
    with open_home_app(tmp_path / "missions", tmp_path, KEY, TOKEN) as app:
        form = {"path": str(card), "answers": {"launch_height": "12", "time_zone": "UTC+2"}}
        mission_api = "/api" + log_in(app).post("/api/missions", json=form).json["url"].rstrip("/")
        assert log_in(app).post(f"{mission_api}/flights", json=form).status_code == 400  # one job at a time
    with open_home_app(tmp_path / "missions", tmp_path, KEY, TOKEN) as app:
        laptop = log_in(app)
        html = laptop.get("/new").text
        assert all(text in html for text in ('value="UTC+2"', 'data-height="12"', 'name="launch_height" value=""'))
        (scan,) = laptop.get(mission_api).json["pending_scans"]
        card.rmdir()
        assert laptop.post(f"{mission_api}/scans/{scan['id']}/resume").json["field"] == "path"
        card.mkdir()
        set_worker(Outcome(OutcomeCode.COMPLETE))
        laptop.post(f"{mission_api}/scans/{scan['id']}/resume")
        assert wait_for_job(app, laptop, mission_api)["pending_scans"] == []


def test_crashed_scan_is_a_failure_that_can_be_resumed_or_forgotten(app, laptop, mission_api, set_worker, tmp_path):
    set_worker(code="1 / 0")
    laptop.post(f"{mission_api}/flights", json={"path": str(tmp_path)})
    status = wait_for_job(app, laptop, mission_api)
    assert (status["job"]["outcome"], status["job"]["is_failure"]) == (OutcomeCode.CRASHED, True)
    assert "ZeroDivisionError" in status["log"]
    assert laptop.post(f"{mission_api}/scans/{status['pending_scans'][0]['id']}/forget").json["pending_scans"] == []


def test_scan_of_an_unreadable_card_is_a_failure_that_names_the_file(app, laptop, tmp_path, monkeypatch):
    monkeypatch.setenv("WAKEPY_FAKE_SUCCESS", "1")
    (card := tmp_path / "card").mkdir()
    (card / "DJI_0009.MP4").touch()
    mission_api = "/api" + laptop.post("/api/missions", json={"path": str(card)}).json["url"].rstrip("/")
    job = wait_for_job(app, laptop, mission_api)["job"]
    assert (job["outcome"], job["is_failure"]) == (OutcomeCode.NOTHING_SEARCHED, True)
    assert [line.partition(":")[0] for line in job["details"]] == ["DJI_0009.MP4"]


def test_correction_of_an_unfinished_feed_also_applies_to_its_resumed_scan(
    app, laptop, mission_api, mission_builder, set_worker, tmp_path
):
    store = mission_builder.store
    for feed in ("one", "two"):
        with store:
            insert_feed(store, feed, feed, '{"launch_height":12.0}', 0.5)
        mission_builder.add_window(feed=feed)
    save_pending_scan(store, tmp_path, TelemetrySettings(launch_height=12, fov=70))
    set_worker(Outcome(OutcomeCode.COMPLETE))
    laptop.post(f"{mission_api}/answers", json={"answers": {"launch_height": "3"}, "feeds": ["one"]})
    wait_for_job(app, laptop, mission_api)
    assert app.config["HOME_STATE"].catalog.list_missions()[0].job.task.feeds == ["one", "two"]
    assert read_pending_scans(store)[0].telemetry == TelemetrySettings(launch_height=3, fov=70)

    set_worker(Outcome(OutcomeCode.SETTINGS_CONFLICT))  # a refused scan of the same card leaves those settings
    laptop.post(f"{mission_api}/flights", json={"path": str(tmp_path), "answers": {"launch_height": "9"}})
    wait_for_job(app, laptop, mission_api)
    assert read_pending_scans(store)[0].telemetry.launch_height == 3


def test_classify_error_finds_a_full_disk_among_the_causes():
    wrapped = StorageError("a mission cannot be written here")
    wrapped.__context__ = OSError(errno.ENOSPC, "No space left on device")
    store = sqlite3.connect(":memory:")
    with pytest.raises(sqlite3.OperationalError) as full:
        store.executescript("PRAGMA max_page_count = 1; CREATE TABLE filler (value)")
    store.close()
    codes = list(map(classify_error, [wrapped, full.value, MissionLockedError(), StorageError()]))
    assert codes == [OutcomeCode.DISK_FULL, OutcomeCode.DISK_FULL, OutcomeCode.LOCKED, OutcomeCode.FAILED]


@pytest.fixture
def desktop(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in [name for name in os.environ if name.startswith("XDG_")]:
        monkeypatch.delenv(name)
    (tmp_path / "Desktop").mkdir()
    return tmp_path / "Desktop"


@pytest.mark.parametrize("platform", ["linux", "darwin"])
def test_shortcut_runs_an_interpreter_whose_path_needs_quoting(desktop, tmp_path, platform):
    if platform == "linux" and not shutil.which("gio"):
        pytest.skip("needs GLib's gio, to launch a desktop entry")
    (python := tmp_path / 'Ána\'s $HOME `py` \\ "3"').write_text('#!/bin/sh\necho "$@"\n')
    python.chmod(0o755)
    create_shortcut(platform, "an earlier interpreter")
    path = create_shortcut(platform, str(python))
    assert path.parent == desktop
    command = ["gio", "launch", path] if platform == "linux" else [path]
    assert subprocess.check_output(command, text=True) == "-P -m seaspot.app\n"


def test_windows_shortcut_quotes_the_interpreter_and_replaces_no_other_file(desktop):
    path = create_shortcut("win32", r"C:\Users\Ána & 100%\python.exe")
    assert '\r\n@"C:\\Users\\Ána & 100%%\\python.exe" -P -m seaspot.app'.encode() in path.read_bytes()
    path.write_text("the user's own")
    with pytest.raises(OutputExistsError):
        create_shortcut("win32")
