import contextlib
import json
import subprocess

import pytest
from live_parts import MediaMtx, find_free_port
from live_rig import Camera, SeaspotProcess

pytestmark = pytest.mark.live
PASSPHRASE = "s3cret+s3cret"


@contextlib.contextmanager
def run_srt_sender(source, target):
    """Runs the sender that comes with libsrt."""
    with subprocess.Popen(["srt-live-transmit", "-q", source, target]) as process:
        try:
            yield
        finally:
            process.kill()


@pytest.fixture(scope="module")
def srt_server():
    server, address = MediaMtx(), f"127.0.0.1:{find_free_port()}"
    settings = server.directory / "mediamtx.yml"
    text = settings.read_text().replace("srt: no", f"srtAddress: {address}")
    settings.write_text(text.replace("all_others: ", f"all_others: {{srtReadPassphrase: {PASSPHRASE}}}"))
    with server:
        yield server, f"srt://{address}?streamid=read:open/sea&latency=200"


def test_watch_reconnects_to_an_srt_server_after_its_restart(srt_server, looping_video, tmp_path):
    media_server, url = srt_server
    with SeaspotProcess(
        "watch", f"a={url}&passphrase={PASSPHRASE}", "--out", tmp_path / "a", "--max-lag", 600
    ) as watch:
        watch.wait_for_output("a: connecting: the server refused the call")
        with Camera(looping_video, f"rtsp://{media_server.address}/open/sea"):
            watch.wait_for_output("CONTACT 1")
            live_count = watch.text.count("a: live")
            media_server.stop()
            watch.wait_for_output("ALERT a is silent")
            media_server.start()
            watch.wait_for_output("a: live", live_count + 1)
            assert watch.stop() == 3
    assert len(list((tmp_path / "a" / "recordings" / "a").glob("*.ts"))) >= 2
    written = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    assert b"s3cret" not in watch.text.encode() + written


def test_watch_reports_a_wrong_passphrase_and_ends(tmp_path):
    url = f"srt://127.0.0.1:{find_free_port()}?passphrase="
    with (
        run_srt_sender(f"udp://127.0.0.1:{find_free_port()}", f"{url}s3cret-s3cret&mode=listener"),
        SeaspotProcess("watch", f"{url}hunter2hunter2", "--out", tmp_path) as watch,
    ):
        assert watch.wait() == 2
    assert "the passphrase was refused" in watch.text
    assert "hunter2" not in watch.text


def test_uplink_listens_for_an_srt_caller(kafka, looping_video, tmp_path):
    camera, url = (
        f"udp://127.0.0.1:{find_free_port()}",
        f"srt://127.0.0.1:{find_free_port()}?passphrase=s3cret-s3cret",
    )
    flags = "--to", kafka.make_topic_url("srt"), "--spool", tmp_path / "spool"
    with (
        # A low rate, so that a loaded machine catches up with the clips that arrived while it started.
        SeaspotProcess("watch", kafka.make_topic_url("srt"), "--out", tmp_path / "m", "--fps", 2) as watch,
        SeaspotProcess("uplink", f"sea={url}&mode=listener", *flags) as uplink,
        run_srt_sender(camera, f"{url}&mode=caller"),
        Camera(looping_video, f"{camera}?pkt_size=1316"),
    ):
        watch.wait_for_output("CONTACT 1")
        assert uplink.stop() == 0, uplink.text
        watch.wait_for_output("sea: ended")
        watch.stop()
    summary = json.loads((tmp_path / "m" / "summary.json").read_text())
    # Frames that SRT lost count as read and dropped, though the uplink never had them.
    assert 0 <= summary["frames_read"] - int(uplink.lines[-1][1].split()[0]) <= summary["frames_dropped"]
