import json
import socket
import threading

import pytest
from live_parts import find_free_port
from live_rig import Camera, Receiver, wait_until

from seaspot.schemas.pose import TelemetrySettings
from seaspot.streaming.address import Address, InvalidAddressError, parse_sources
from seaspot.streaming.sources.sender_filter import SenderFilter
from seaspot.streaming.sources.socket_links import SocketLink


@pytest.mark.parametrize(
    ("allowed_host", "datagrams", "expected"),
    [
        (None, [("a", 1, 0), ("b", 1, 0), ("a", 1, 1), ("a", 1, 2), ("b", 1, 900)], [1, 0, 1, 1, 0]),
        (None, [("a", 1, 0), ("a", 1, 1), ("a", 2, 2), ("a", 2, 3.5), ("a", 2, 4), ("a", 1, 4)], [1, 1, 0, 1, 1, 0]),
        (None, [("a", port, port) for port in range(1, 5)], [1, 1, 1, 1]),
        (None, [("b", 1, 0), ("a", 1, 60), ("b", 1, 61)], [1, 1, 0]),
        ("a", [("b", 1, 60), ("a", 1, 60), ("a", 1, 60), ("a", 2, 60)], [0, 1, 1, 1]),
    ],
    ids=["other_host", "new_port_after_timeout", "socket_per_datagram", "stray_datagram", "named_host"],
)
def test_sender_filter_accepts_one_sender(allowed_host, datagrams, expected):
    notices = []
    sender_filter = SenderFilter(allowed_host, notices.append)
    assert [sender_filter.accept_datagram(*datagram) for datagram in datagrams] == expected
    assert len(notices) == (0 in expected)


@pytest.mark.parametrize(("query", "expected_senders"), [("", [0, 0, 0]), ("?sender=any", [0, 0, 1])])
def test_pose_link_ignores_a_second_sender(query, expected_senders):
    port = find_free_port()
    link = SocketLink(Address.parse(f"json+udp://127.0.0.1:{port}{query}"), TelemetrySettings())
    with socket.socket(type=socket.SOCK_DGRAM) as first, socket.socket(type=socket.SOCK_DGRAM) as second:
        for index in (0, 0, 1, 0):
            (first, second)[index].sendto(str(index).encode(), ("127.0.0.1", port))
        chunks = link.iter_chunks(threading.Event())
        assert [json.loads(next(chunks)) for _ in range(3)] == expected_senders
        chunks.close()


def test_receive_stream_ignores_a_second_sender_until_the_first_stops(write_test_video):
    first, second = (write_test_video(f"{side}.ts", 20, 100, side, g="10", bf="0") for side in (64, 32))
    url = f"udp://127.0.0.1:{find_free_port()}"

    def list_packets():
        return [packet.data[-16:] for segment in list(receiver.segments) for packet in segment.packets]

    with Receiver(url) as receiver, Camera(first, f"{url}?localaddr=127.0.0.1") as first_camera:
        receiver.wait_until(lambda: receiver.packet_count > 60)
        first_packets = set(list_packets())
        with Camera(second, f"{url}?localaddr=127.0.0.1") as second_camera:
            receiver.wait_for_text("second sender")
            wait_until(lambda: second_camera.frames > 40)
            assert set(list_packets()) == first_packets
            first_camera.__exit__()
            receiver.wait_until(lambda: len(set(list_packets()) - first_packets) > 10)


def test_parse_sources_refuses_a_sender_that_is_no_address():
    with pytest.raises(InvalidAddressError):
        parse_sources(["udp://127.0.0.1:1?sender=all"], [], None, ["udp"])
