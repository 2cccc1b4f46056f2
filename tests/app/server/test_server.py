import gc
import io
import json
import mimetypes
import os
import shutil
import socket
import sqlite3
import sys
import zipfile
from urllib.parse import urlsplit

import av
import cv2
import numpy as np
import pytest
import requests

from seaspot.app.cli import main
from seaspot.app.server import run_server
from seaspot.app.server.downloads import DOWNLOADS
from seaspot.app.server.export_refresher import STALE_MARKER_FILE_NAME
from seaspot.app.server.routes import open_app
from seaspot.app.server.wsgi import create_access_token
from seaspot.mission.contacts.review import review_contact
from seaspot.mission.directory import acquire_mission
from seaspot.schemas.scan import ExistingMissionPolicy
from seaspot.schemas.settings.serve import ServeSettings

OPERATOR = {"operator_id": "a", "operator_name": "", "request_id": "1"}
TRACK = OPERATOR | {"feed": "drone", "track": 1}
DISMISS = TRACK | {"status": "dismissed"}


@pytest.fixture
def client(mission_with_three_contacts):
    with open_app(mission_with_three_contacts.directory) as app:
        yield app.test_client()


def statuses_on_disk(directory):
    features = json.loads((directory / "contacts.geojson").read_text(encoding="utf-8"))["features"]
    return {feature["id"]: feature["properties"]["status"] for feature in features}


def test_scripts_have_javascript_mime_type_despite_system_mapping(mission_with_three_contacts):
    mimetypes.add_type("text/plain", ".js")
    with run_server(mission_with_three_contacts.directory, ServeSettings(port=0)) as url:
        script = requests.get(f"{url.rstrip('/')}/static/page.js", timeout=10)
    assert script.headers["Content-Type"].startswith("text/javascript")


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "example.org"},
        {"Host": "localhost.example.org"},
        {"Origin": "http://example.org"},
        {"Origin": "http://localhost:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
    ],
)
def test_server_rejects_foreign_host_and_origin(client, mission_with_three_contacts, headers):
    assert client.get("/updates", headers=headers).status_code == 403
    assert client.post("/status", json=DISMISS, headers=headers).status_code == 403
    assert "dismissed" not in mission_with_three_contacts.statuses
    assert client.post("/status", json=DISMISS, headers={"Origin": "http://localhost"}).status_code == 200


def test_create_access_token_is_random_unless_loopback(monkeypatch):
    monkeypatch.delenv("SEASPOT_TOKEN", raising=False)
    assert ServeSettings().host == "127.0.0.1"
    assert [create_access_token(host) for host in ("127.0.0.1", "localhost", "::1")] == [None] * 3
    assert (
        len({create_access_token(host) for host in ("0.0.0.0", "0.0.0.0", "::", "192.0.2.1", "laptop", "")} - {None})
        == 6
    )


def test_token_guards_every_route_and_is_removed_from_url(mission_with_three_contacts, start_server, monkeypatch):
    monkeypatch.setenv("SEASPOT_TOKEN", "open sesame")
    token_url = start_server(mission_with_three_contacts.directory)
    root = token_url.partition("?")[0]
    with requests.Session() as session:
        session.trust_env = False
        for path in ("", "updates", "static/page.js", "export/csv", "?token=wrong", "?token=é"):
            assert session.get(root + path).status_code == 403
        assert session.get(token_url).url == root
        assert len(session.get(root + "updates").json()["contacts"]) == 3


@pytest.mark.parametrize("path", ["/mission.sqlite", "/export/mission.sqlite", "/static/../cli.py", "/export/video"])
def test_server_returns_404_for_other_files(client, path):
    assert client.get(path).status_code == 404


@pytest.mark.parametrize(
    ("path", "body", "status", "expected_text"),
    [
        ("/status", DISMISS | {"status": "gone"}, 400, "gone"),
        ("/status", DISMISS | {"track": 10**30}, 400, "track"),
        ("/status", DISMISS | {"track": 9}, 400, "track 9"),
        ("/status", DISMISS | {"operator_id": ""}, 400, "operator_id"),
        ("/note", TRACK | {"note": "x" * 2001, "base_note": ""}, 400, "2000 characters"),
        ("/note", TRACK | {"note": "x" * 10**5, "base_note": ""}, 413, "limit"),
        ("/split", TRACK, 400, "only that track"),
        ("/undo", OPERATOR, 400, "no decision"),
        ("/undo", [], 400, "object"),
    ],
)
def test_invalid_request_returns_message_and_changes_nothing(
    client, mission_with_three_contacts, path, body, status, expected_text
):
    before, response = mission_with_three_contacts.contacts, client.post(path, json=body)
    assert (response.status_code, response.mimetype) == (status, "text/plain")
    assert expected_text in response.text
    assert mission_with_three_contacts.contacts == before


def test_downloads_are_attachments_and_training_set_holds_reviewed_contacts(client):
    assert "nothing to learn from" in client.get("/export/training").text
    client.post("/status", json=DISMISS)
    client.post("/status", json=DISMISS | {"track": 2, "status": "confirmed", "request_id": "2"})
    for name, (file, *_) in DOWNLOADS.items():
        assert client.get(f"/export/{name}").headers["Content-Disposition"] == f"attachment; filename={file}"
    labels = json.loads(zipfile.ZipFile(io.BytesIO(client.get("/export/training").data)).read("labels.json"))
    assert (len(labels["images"]), len(labels["annotations"])) == (2, 1)


def test_stale_exports_are_refreshed_after_crash(mission_with_three_contacts):
    review_contact(mission_with_three_contacts.store, 2, "confirmed")
    (mission_with_three_contacts.directory / STALE_MARKER_FILE_NAME).touch()
    with open_app(mission_with_three_contacts.directory):
        pass
    assert statuses_on_disk(mission_with_three_contacts.directory)[2] == "confirmed"
    assert not (mission_with_three_contacts.directory / STALE_MARKER_FILE_NAME).exists()


@pytest.mark.skipif(os.name == "nt", reason="an open store cannot be replaced there")
def test_updates_omit_old_contacts_after_overwrite(client, mission_with_three_contacts):
    before = client.get("/updates").json
    with acquire_mission(mission_with_three_contacts.directory, ExistingMissionPolicy(overwrite=True)):
        after = client.get("/updates", query_string={"run": before["run"], "since": before["revision"]}).json
    assert (len(before["contacts"]), after["is_snapshot"], after["contacts"]) == (3, True, [])


def test_failed_export_refresh_is_reported_and_keeps_decision(mission_with_three_contacts, capsys):
    (mission_with_three_contacts.directory / "report.html").mkdir()
    with open_app(mission_with_three_contacts.directory) as app:
        app.test_client().post("/status", json=DISMISS)
    assert "out of date" in capsys.readouterr().err
    assert mission_with_three_contacts.statuses[0] == "dismissed"


@pytest.mark.skipif(os.name == "nt", reason="sends a signal")
def test_serve_refreshes_exports_on_sigterm(mission_with_three_contacts, start_server_process):
    server, address = start_server_process(mission_with_three_contacts.directory)
    assert urlsplit(address).hostname == "127.0.0.1"
    with requests.Session() as session:
        session.trust_env = False
        session.post(address + "status", json=DISMISS).raise_for_status()
    server.terminate()
    assert server.wait() == 0
    assert statuses_on_disk(mission_with_three_contacts.directory) == {1: "dismissed", 2: "unreviewed", 3: "unreviewed"}
    assert '<section id="dismissed"' in (mission_with_three_contacts.directory / "report.html").read_text(
        encoding="utf-8"
    )


def test_serve_reports_startup_errors(mission_with_three_contacts, tmp_path, capsys):
    assert main(["serve", str(tmp_path)]) == 2
    assert "not a mission" in capsys.readouterr().err
    assert main(["serve", str(tmp_path / "new"), "--receive", "topic"]) == 2
    assert "kafka://" in capsys.readouterr().err and not (tmp_path / "new").exists()
    with run_server(mission_with_three_contacts.directory, ServeSettings(port=0)) as address:
        assert main(["serve", str(mission_with_three_contacts.directory), "--port", str(urlsplit(address).port)]) == 2
    assert "it is taken" in capsys.readouterr().err
    sqlite3.connect(mission_with_three_contacts.directory / "mission.sqlite").execute(
        "PRAGMA user_version = 99"
    ).connection.close()
    assert main(["serve", str(mission_with_three_contacts.directory)]) == 2
    assert "newer seaspot" in capsys.readouterr().err


def test_frame_routes_serve_any_frame_until_source_file_changes(scan, short_flight, tmp_path):
    video = shutil.copy(short_flight[0], tmp_path / "flight.mp4")
    with av.open(video) as container:
        frames = np.array([frame.to_ndarray(format="bgr24") for frame in container.decode(video=0)], np.int16)
    with open_app(scan(video).directory) as app:
        client = app.test_client()
        for number, is_playing in [(1, 0), (30, 0), (31, 0), (48, 0), (90, 0), (46, 1), (51, 1), (90, 1), (6, 1)]:
            jpeg = client.get(f"/frame?feed=flight&index={number}&is_playing={is_playing}").data
            image = cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR)
            assert np.abs(frames[:, ::4, ::4] - image[::4, ::4]).mean(axis=(1, 2, 3)).argmin() == number - 1
        assert client.get("/frame?feed=flight&index=91").status_code == 400
        frame_info = client.get("/frame-info?feed=flight&index=48").json
        assert (frame_info["count"], frame_info["analyzed_index"], frame_info["is_original"]) == (90, 46, True)
        assert client.get("/frame-info?feed=flight&index=46&is_playing=1").json["index"] == 51
        click = OPERATOR | {"feed": "flight", "index": 46, "frame_key": [3, 46], "x": 0.2, "y": 0.3, "kind": "boat"}
        added = client.post("/add", json=click).json
        assert client.post("/add", json=click).json["id"] == added["id"]
        assert "added by hand" in client.get(f"/card?id={added['id']}").text
        assert "No close-up" not in client.get(f"/card?id={added['id']}").text

        os.utime(video, (0, 0))  # the content is unchanged, so it is still the scanned file
        assert client.get("/frame-info?feed=flight&index=1").json["is_original"] is True
        with video.open("ab") as file:
            file.write(b"\0\0\0\x08free")
        assert client.get("/frame-info?feed=flight&index=1").json["is_original"] is False
        assert client.post("/add", json=click | {"index": 1}).status_code == 409


def test_frame_routes_serve_photos_without_detections(scan, tmp_path):
    (tmp_path / "card").mkdir()
    for shade in (80, 160):
        water = np.random.default_rng(0).normal(shade, 6, (120, 160, 3)).astype(np.uint8)
        cv2.imwrite(str(tmp_path / "card" / f"{shade:03}.png"), water)
    with open_app(scan(tmp_path / "card").directory) as app:
        client = app.test_client()
        assert client.get("/frame-info?feed=card&index=2").json["label"] == "160.png"
        image = cv2.imdecode(np.frombuffer(client.get("/frame?feed=card&index=2").data, np.uint8), cv2.IMREAD_COLOR)
        assert image.mean() == pytest.approx(160, abs=3)


def test_client_disconnection_logs_no_traceback(mission_with_three_contacts, monkeypatch):
    monkeypatch.setattr(sys, "unraisablehook", (unraisable_events := []).append)
    with run_server(mission_with_three_contacts.directory, ServeSettings(port=0)) as address:
        url = urlsplit(address)
        for _ in range(5):
            with socket.create_connection((url.hostname, url.port)) as browser:
                browser.sendall(b"GET /static/page.js HTTP/1.1\r\nHost: localhost\r\n\r\n")
        assert requests.get(address, timeout=30).ok
    gc.collect()
    assert not [event.exc_value for event in unraisable_events]
