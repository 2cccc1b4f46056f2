import json
import signal

import pytest
from live_parts import LOGIN
from live_rig import Camera, SeaspotProcess

pytestmark = pytest.mark.live


def test_watch_reconnects_rtsp_and_rtmp_feeds_after_a_server_restart(media_server, looping_video, tmp_path):
    feeds = f"a=rtsp://{LOGIN}@{media_server.address}/locked/sea", f"b=rtmp://{media_server.rtmp_address}/open/sea"
    with SeaspotProcess("watch", *feeds, "--out", tmp_path, "--max-lag", 600) as watch:
        watch.wait_for_output("a: connecting: the server has no stream at this path")
        with (
            Camera(looping_video, f"rtsp://{media_server.address}/locked/sea"),
            Camera(looping_video, f"rtmp://{media_server.rtmp_address}/open/sea"),
        ):
            for phrase in (" in a\n", " in b\n", "a: live", "b: live"):
                watch.wait_for_output(phrase)
            live_counts = {feed: watch.text.count(f"{feed}: live") for feed in "ab"}
            media_server.stop()
            for feed in live_counts:
                watch.wait_for_output(f"ALERT {feed} is silent")
            media_server.start()
            for feed, count in live_counts.items():
                watch.wait_for_output(f"{feed}: live", count + 1)
            assert watch.stop(signal.SIGINT) == 3
    summary = json.loads((tmp_path / "summary.json").read_text())
    # The rest were skipped by rate: timestamp jitter can put two frames in one sampling interval.
    assert 0 < summary["frames_analysed"] <= summary["frames_read"] - summary["frames_dropped"]
    assert all(len(list((tmp_path / "recordings" / feed).glob("*.ts"))) >= 2 for feed in "ab")
    written = watch.text.encode() + b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    assert b"s3cret" not in written


def test_watch_reports_a_wrong_password_and_ends(media_server, tmp_path):
    with SeaspotProcess("watch", f"rtsp://crew:hunter2@{media_server.address}/locked/sea", "--out", tmp_path) as watch:
        assert watch.wait() == 2
    assert "the user name or password was refused" in watch.text
    assert "hunter2" not in watch.text
