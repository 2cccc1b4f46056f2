import contextlib
import json
import os
import re
import signal
import socket
import threading
import time
import urllib.request
from xml.etree import ElementTree

import av
import numpy as np
import pytest
from live_parts import find_free_port
from live_rig import Camera, SeaspotProcess, Webhook, encode_klv_pose, wait_until, write_video
from pymavlink.dialects.v20 import ardupilotmega as mav

from seaspot.app.cli import main
from seaspot.app.console import terminal
from seaspot.mission.store.connection import open_store
from seaspot.mission.store.feed_origins import read_feed_names_by_source, read_feed_start_time
from seaspot.mission.store.health import read_health, read_preview
from seaspot.pipelines.watch import monitor
from seaspot.schemas.errors import InputError
from seaspot.streaming.sources import srt

POSE = {"latitude": 43.2, "longitude": 7.6, "height_m": 60, "yaw_deg": 10, "pitch_deg": -90, "fov_deg": 70}


def encode_mavlink_pose():
    message = mav.MAVLink_global_position_int_message(1000, 432_000_000, 76_000_000, 60_000, 60_000, 0, 0, 0, 1000)
    return message.pack(mav.MAVLink(None, srcSystem=1))


@contextlib.contextmanager
def send_repeatedly(datagram, port):
    stop = threading.Event()

    def send():
        with socket.socket(type=socket.SOCK_DGRAM) as link:
            while not stop.wait(0.1):
                link.sendto(datagram, ("127.0.0.1", port))

    threading.Thread(target=send).start()
    try:
        yield
    finally:
        stop.set()


def test_watch_of_a_file_matches_its_scan(watch, scan, short_flight, screen):
    path, _ = short_flight
    watched, scanned = watch(path), scan(path)
    assert watched.status == 0
    contact_count = len(scanned.contacts)
    assert contact_count
    assert (watched.contacts, watched.detections) == (scanned.contacts, scanned.detections)
    assert watched.summary["frames_read"] == 90
    assert "no telemetry" in screen.text
    assert len(re.findall(r"CONTACT \d .*no position, .* of the picture \(\d+, \d+\)", screen.text)) == contact_count
    with open_store(watched.directory) as store:
        (health,), preview = read_health(store), read_preview(store, "flight")
    assert (health.state, health.frames_read, health.frames_analysed, health.contacts) == (
        "ended",
        90,
        18,
        contact_count,
    )
    assert set() < {contact for contact, _ in preview.boxes} <= {contact["id"] for contact in scanned.contacts}


def test_watch_searches_and_records_a_stream_that_reconnects_with_another_format(
    watch, scan, boat, boat_frames, screen, tmp_path
):
    url, out = f"udp://127.0.0.1:{find_free_port()}", tmp_path / "mission"
    other = write_video(
        tmp_path / "other.ts", [bgr[:192, :256].copy() for bgr in boat_frames], 6, "mpeg2video", qmax="3"
    )

    def run_scenario():
        screen.wait_for_output("sea: connecting")
        with Camera(boat, url, klv=encode_klv_pose()):
            screen.wait_for_output("CONTACT 1")
        screen.wait_for_output("ALERT sea is silent")
        with Camera(other, url), open_store(out) as store:
            wait_until(lambda: store.execute("SELECT count(*) > 2 FROM windows WHERE width = 256").fetchone()[0])

    mission = watch(f"sea={url}", before_stop=run_scenario, out=out)
    assert mission.status == 3
    assert any("no picture arrived" in gap["reason"] for gap in mission.summary["skipped"])
    assert mission.contacts[0]["latitude"] == pytest.approx(43.2)
    codecs, packets = [], 0
    for path in sorted((out / "recordings" / "sea").glob("*.ts")):
        with av.open(path) as recording:
            codecs.append(recording.streams.video[0].cctx.name)
            packets += sum(packet.size > 0 for packet in recording.demux())
    assert (codecs[0], codecs[-1]) == ("h264", "mpeg2video")
    # Packets before a keyframe are dropped and not recorded, and one may have been on its way at Ctrl-C.
    assert -mission.summary["frames_dropped"] <= packets - mission.summary["frames_read"] <= 1
    assert scan(out / "recordings").contacts[0]["latitude"] == pytest.approx(43.2)


@pytest.mark.parametrize(
    ("link", "datagram"),
    [("json", json.dumps(POSE).encode()), ("mavlink", encode_mavlink_pose())],
    ids=["json", "mavlink"],
)
def test_watch_combines_a_pushed_stream_with_a_pose_link_and_alerts_tak(watch, boat, screen, tmp_path, link, datagram):
    location, port, events = f"127.0.0.1:{find_free_port()}/live/dji", find_free_port(), []
    with socket.socket(type=socket.SOCK_DGRAM) as tak:
        tak.bind(("127.0.0.1", 0))
        tak.settimeout(180)

        def run_scenario():
            screen.wait_for_output("dji: connecting")
            with (
                send_repeatedly(b"\xff{noise", port),
                send_repeatedly(datagram, port),
                Camera(boat, f"rtmp://{location}"),
            ):
                events.append(ElementTree.fromstring(tak.recv(10_000)))

        flags = (
            "--poses",
            f"{link}+udp://127.0.0.1:{port}?sender=any",
            "--alert",
            f"cot+udp://127.0.0.1:{tak.getsockname()[1]}",
        )
        mission = watch(
            f"rtmp+listen://{location}", *flags, "--camera-pitch", -90, "--fov", 70, before_stop=run_scenario
        )
    assert mission.contacts[0]["position_kind"] == "sea"
    with av.open(next((mission.directory / "recordings" / "dji").glob("*.ts"))) as recording:
        assert next(recording.decode(video=0)).width == 320
    point = events[0].find("point").attrib
    assert (float(point["lat"]), float(point["lon"])) == pytest.approx((43.2, 7.6), abs=1e-3)
    assert (events[0].get("type"), events[0].get("how")) == ("a-u-S", "m-i")
    assert events[0].get("stale") > events[0].get("time")


def test_watch_reports_dark_frozen_and_unreachable_feeds_independently(watch, boat_frames, screen, tmp_path):
    dark = write_video(tmp_path / "dark.mp4", [np.zeros((64, 64, 3), np.uint8)] * 180, 3)
    still = write_video(tmp_path / "still.mp4", [boat_frames[0][:96, :128].copy()] * 360, 6)

    def wait():
        screen.wait_for_output("ALERT dark is blind: too dark")
        screen.wait_for_output("ALERT still is blind: the picture is frozen")
        screen.wait_for_output("dead: connecting: Connection refused")

    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        dead = f"rtsp://crew:p@ss/w#rd@127.0.0.1:{closed.getsockname()[1]}/dead?token=t0ken"
        mission = watch(dark, still, dead, before_stop=wait)
    assert mission.status == 3
    assert len({gap["source"] for gap in mission.summary["skipped"]}) == 3
    written = screen.text.encode() + b"".join(
        path.read_bytes() for path in mission.directory.rglob("*") if path.is_file()
    )
    assert not re.search(rb"p@ss|p%40ss|w#rd|t0ken", written)


def test_watch_delivers_alerts_with_stable_ids_after_an_outage_and_a_kill(boat, tmp_path):
    url, out = f"udp://127.0.0.1:{find_free_port()}", tmp_path / "mission"
    with Webhook() as webhook:
        command, webhook.status = ("watch", url, "--out", out, "--alert", webhook.url), 302
        with Camera(boat, url), SeaspotProcess(*command) as first:
            first.wait_for_output("CONTACT 1")
            first.wait_for_output("alerts wait in the mission")
            first.wait_until((out / "contacts.geojson").exists)
            first.stop(signal.SIGKILL)
        assert json.loads((out / "contacts.geojson").read_text())["features"][0]["id"] == 1
        assert not webhook.alerts
        assert "k3y" not in first.text

        webhook.status = 204
        with SeaspotProcess(*command) as second:
            second.wait_until(lambda: webhook.contacts)
            second.stop(signal.SIGTERM)
    summary = json.loads((out / "summary.json").read_text())
    assert [alert["number"] for alert in webhook.contacts.values()] == list(range(1, summary["contacts"] + 1))
    assert (out / "report.html").exists()
    assert all(alert["picture"].startswith("/9j/") for alert in webhook.contacts.values())
    assert webhook.alerts[-1]["health"]["state"] == "ended"


def test_watch_is_not_stalled_by_a_blocked_terminal(watch, boat, monkeypatch):
    unread, blocked = os.pipe()
    os.set_blocking(blocked, False)
    with contextlib.suppress(BlockingIOError):
        while True:
            os.write(blocked, b"x")
    os.set_blocking(blocked, True)
    for name, value in {"STDOUT_FD": blocked, "STDERR_FD": blocked, "FLUSH_TIMEOUT_S": 0.1}.items():
        monkeypatch.setattr(terminal, name, value)
    mission = watch(boat)
    os.close(unread)
    assert (mission.status, len(mission.contacts)) == (0, 1)


def test_watch_announces_a_contact_when_the_export_fails(watch, boat, screen, monkeypatch):
    def fail_export(store, name, path):
        raise InputError(f"{path}: it cannot be written: Permission denied")

    monkeypatch.setattr(monitor, "write_export", fail_export)
    assert watch(boat).status == 0
    assert "CONTACT 1" in screen.text


def test_watch_announces_contact_while_export_is_blocked(watch, boat, screen, monkeypatch):
    is_announced = threading.Event()
    monkeypatch.setattr(monitor, "write_export", lambda *_: is_announced.wait())

    def wait_for_alert():
        try:
            screen.wait_for_output("CONTACT 1")
        finally:
            is_announced.set()

    url = f"udp://127.0.0.1:{find_free_port()}"
    with Camera(boat, url):
        assert watch(url, before_stop=wait_for_alert).contacts


def test_deliver_sends_alerts_that_a_watch_left_undelivered(watch, boat, screen):
    with Webhook() as webhook:
        webhook.status = 503
        mission = watch(boat, "--alert", webhook.url)
        assert "alerts not delivered: 1. Send them with: seaspot deliver" in screen.text
        command = ["deliver", str(mission.directory), "--alert", webhook.url]
        assert main(command) == 3
        webhook.status = 204
        assert (main(command), main(command)) == (0, 0)
    assert [alert["number"] for alert in webhook.alerts if alert["type"] == "contact"] == [1]
    assert not any(b"k3y_s3cret" in path.read_bytes() for path in mission.directory.rglob("*") if path.is_file())


def test_watch_serves_the_page(watch, screen):
    def fetch_page():
        screen.wait_for_output("The operator's page")
        with urllib.request.urlopen(re.search(r"http://\S+", screen.text)[0]) as page:
            assert b"seaspot" in page.read()

    mission = watch(f"udp://127.0.0.1:{find_free_port()}", "--serve", "--port", 0, before_stop=fetch_page)
    assert mission.status == 2
    assert "nothing was searched" in screen.text


def test_watch_keeps_the_page_up_after_a_file_ends_and_stores_its_start_time(watch, screen, boat):
    def fetch_contacts():
        screen.wait_for_output("The page stays up")
        with urllib.request.urlopen(re.search(r"http://\S+/", screen.text)[0] + "updates") as response:
            assert [feed["state"] for feed in json.load(response)["feeds"]] == ["ended"]

    launched_at = time.time()
    mission = watch(f"bow={boat}", "--serve", "--port", 0, "--fps", 1, before_stop=fetch_contacts)
    assert mission.status == 0
    with open_store(mission.directory) as store:
        assert launched_at - 1 < read_feed_start_time(store, "bow").timestamp() < time.time() - 2
        assert read_feed_names_by_source(store) == {str(boat): "bow"}


def test_watch_runs_the_paper_preset(watch, boat):
    assert watch(boat, "--preset", "paper", "--fps", 1).summary["frames_analysed"] == 3


def test_watch_ends_when_every_feed_fails_permanently(watch, screen, tmp_path, monkeypatch):
    (tmp_path / "notes.mp4").write_text("not a video")
    monkeypatch.setattr(srt, "_LIBRARY_NAMES", ())
    monkeypatch.setattr(srt, "_load_library", srt._load_library.__wrapped__)
    links = [
        f"srt://127.0.0.1:{find_free_port()}?{query}"
        for query in ("passphrase=hunter2", "latency=200000", "streamid=a")
    ]
    assert watch(tmp_path / "notes.mp4", *links, "--duration", 60).status == 2
    for phrase in ("notes.mp4: not a video", "from 10 to 79 characters", "in milliseconds", "apt install srt-tools"):
        assert phrase in screen.text
    assert screen.text.count("notes.mp4: not a video") == 1
    assert "hunter2" not in screen.text


def test_watch_requires_add_for_an_existing_mission(watch, boat, capfd):
    first = watch(boat, "--duration", 0.7)
    assert watch(boat, out=first.directory).status == 2
    assert "--add" in capfd.readouterr().err
    watch(boat, "--add", "--duration", 0.7, out=first.directory)
    assert {path.stem for path in (first.directory / "tracks").iterdir()} == {"boat", "boat-2"}


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["missing.mp4"], "no such file"),
        (["crew:hunter2@127.0.0.1/live"], "not a URL"),
        (["ftp://crew:hunter2@127.0.0.1/live"], "starts with one of"),
        (["udp://127.0.0.1"], "needs a host and a port"),
        (["kafka://crew:hunter2@127.0.0.1:1"], "kafka://HOST:PORT/TOPIC"),
        (["udp://127.0.0.1:1", "--alert", "smtp://crew:hunter2@127.0.0.1"], "--alert starts with"),
        (["udp://127.0.0.1:1", "--alert", "crew:hunter2@127.0.0.1"], "--alert starts with"),
        (["kafka://127.0.0.1:1/clips?sasl.password=a&hunter2"], "No such configuration property"),
        (["kafka://127.0.0.1:1/clips?sasl.pasword=hunter2"], "sasl.pasword"),
        (["udp://127.0.0.1:1"] * 65, "at most 64"),
        (["udp://127.0.0.1:1", "--fps", "2", "rtsp://crew:hunter2@127.0.0.1/b"], "unknown option"),
        (["udp://127.0.0.1:1", "udp://127.0.0.1:2", "--poses", "json+udp://127.0.0.1:3"], "which one stream"),
    ],
)
def test_watch_rejects_invalid_arguments_without_showing_the_password(args, message, tmp_path, capfd):
    assert main(["watch", *args, "--out", str(tmp_path)]) == 2
    error = capfd.readouterr().err
    assert message in error
    assert "hunter2" not in error
