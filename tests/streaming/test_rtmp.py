import contextlib
import socket
import threading

import pytest
from live_parts import find_free_port
from live_rig import Camera, wait_until

from seaspot.schemas.pose import TelemetrySettings
from seaspot.streaming.address import Address, Source
from seaspot.streaming.sources.network import receive_stream


@contextlib.contextmanager
def run_listener(url):
    """Yields the lists of received packets and of the causes of gaps, which grow."""
    stop, packets, causes = threading.Event(), [], []

    def read_feed():
        for segment in receive_stream(Source("dji", Address.parse(url)), TelemetrySettings(), stop):
            packets.extend(segment.packets)
            causes.extend([segment.gap.cause] if segment.gap else [])

    thread = threading.Thread(target=read_feed, daemon=True)
    thread.start()
    try:
        yield packets, causes
    finally:
        stop.set()
        thread.join()


@pytest.mark.parametrize(
    ("expected_path", "refused_path", "accepted_path"),
    [
        ("live/dji", "live/other", "live/dji?session=1"),
        ("live/dji", "other/dji", "live/dji"),
        ("live/dji?key=1", "live/dji", "live/dji?key=1"),
        (f"live/a/{'n' * 100}", "live/a/n", f"live/a/{'n' * 100}"),
    ],
    ids=["stream", "application", "query", "several_chunks"],
)
def test_listener_accepts_only_its_own_path(write_test_video, expected_path, refused_path, accepted_path):
    video, endpoint = write_test_video(bf="0"), f"127.0.0.1:{find_free_port()}"
    with run_listener(f"rtmp+listen://{endpoint}/{expected_path}") as (packets, causes):
        with Camera(video, f"rtmp://{endpoint}/{refused_path}"):
            wait_until(lambda: packets or any("was refused" in cause for cause in causes), lambda: str(causes))
        assert not packets
        with Camera(video, f"rtmp://{endpoint}/{accepted_path}"):
            wait_until(lambda: packets, lambda: str(causes))


def test_listener_without_a_path_accepts_a_push_after_a_client_that_is_not_rtmp(write_test_video):
    port = find_free_port()

    def send_http_request():
        with contextlib.suppress(ConnectionRefusedError), socket.create_connection(("127.0.0.1", port)) as client:
            return client.send(b"GET / HTTP/1.0\r\n\r\n")

    with run_listener(f"rtmp+listen://127.0.0.1:{port}") as (packets, causes):
        wait_until(send_http_request)
        assert "did not publish" in wait_until(lambda: causes)[0]
        with Camera(write_test_video(bf="0"), f"rtmp://127.0.0.1:{port}/live/any"):
            wait_until(lambda: packets, lambda: str(causes))
