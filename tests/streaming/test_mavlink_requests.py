import contextlib
import random
import socket
import threading
import time

import pytest
from live_parts import find_free_port
from live_rig import Camera, Receiver
from pymavlink.dialects.v20 import ardupilotmega as mav

from seaspot.streaming.sources import mavlink_requests, pose_listener
from seaspot.streaming.sources.mavlink_requests import MAX_REQUEST_COUNT, RATES_HZ, MessageRequester

HEARTBEAT = mav.MAVLink_heartbeat_message(mav.MAV_TYPE_QUADROTOR, mav.MAV_AUTOPILOT_ARDUPILOTMEGA, 0, 0, 0, 3)
POSITION = mav.MAVLink_global_position_int_message(1, 432_000_000, 76_000_000, 60_000, 60_000, 0, 0, 0, 9000)
GIMBAL = mav.MAVLink_gimbal_device_attitude_status_message(0, 0, 1, 0, (0.866025, 0, -0.5, 0), 0, 0, 0, 0)


def encode_messages(*messages, system_id=7, force_mavlink1=False):
    return b"".join(message.pack(mav.MAVLink(None, system_id, 1), force_mavlink1) for message in messages)


def decode_requested_types(packets):
    return [mav.mavlink_map[int(mav.MAVLink(None).decode(bytearray(p)).param1)].msgname for p in packets]


@contextlib.contextmanager
def run_vehicle(open_connection):
    """Sends heartbeats, and other messages only once they are requested. Yields the growing list of what it got."""
    received, stop, parser = [], threading.Event(), mav.MAVLink(None)

    def exchange_messages():
        with open_connection() as connection:
            connection.setblocking(False)
            while not stop.wait(0.02):
                requested_ids = {m.param1 for m in received if (m.target_system, m.target_component) == (7, 1)}
                with contextlib.suppress(OSError):
                    connection.send(
                        encode_messages(HEARTBEAT, *(m for m in (GIMBAL, POSITION) if m.id in requested_ids))
                    )
                    received.extend(parser.parse_buffer(connection.recv(4096)) or ())

    threading.Thread(target=exchange_messages, daemon=True).start()
    try:
        yield received
    finally:
        stop.set()


def connect_udp(port):
    connection = socket.socket(type=socket.SOCK_DGRAM)
    connection.connect(("127.0.0.1", port))
    return connection


@pytest.fixture
def stream_url(write_test_video, monkeypatch):
    monkeypatch.setattr(mavlink_requests, "CHECK_INTERVAL_S", 0.1)
    url = f"udp://127.0.0.1:{find_free_port()}"
    with Camera(write_test_video("a.ts", 20, 100, g="10", bf="0"), url):
        yield url


@pytest.mark.parametrize("transport", ["udp", "tcp"])
def test_mavlink_link_gets_poses_from_a_vehicle_that_streams_only_on_request(stream_url, transport):
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        with (
            Receiver(stream_url, f"mavlink+{transport}://127.0.0.1:{port}") as receiver,
            run_vehicle(lambda: connect_udp(port) if transport == "udp" else server.accept()[0]) as received,
        ):
            receiver.wait_until(lambda: any(pose.pitch_deg for pose in receiver.poses))
    pose = receiver.poses[-1]
    assert (pose.latitude, pose.height_m, pose.yaw_deg, pose.pitch_deg) == pytest.approx((43.2, 60, 90, -60), abs=0.01)
    assert {(m.get_type(), m.command) for m in received} == {("COMMAND_LONG", mav.MAV_CMD_SET_MESSAGE_INTERVAL)}
    assert {m.param2 for m in received if m.param1 == POSITION.id} == {200_000}


def test_mavlink_link_with_request_no_sends_nothing_and_gives_advice(stream_url, monkeypatch):
    monkeypatch.setattr(pose_listener, "POSE_TIMEOUT_S", 0.2)
    port = find_free_port()
    with (
        Receiver(stream_url, f"mavlink+udp://127.0.0.1:{port}?request=no") as receiver,
        run_vehicle(lambda: connect_udp(port)) as received,
    ):
        receiver.wait_for_text("stream rates")
        time.sleep(3 * mavlink_requests.CHECK_INTERVAL_S)
    assert not received


def test_create_requests_skips_arriving_messages_limits_retries_and_resumes_after_a_reboot():
    requester, mount = MessageRequester(None), mav.MAVLink_mount_status_message(0, 0, -9000, 0, 0)
    data = encode_messages(POSITION, mount, HEARTBEAT)
    requested = decode_requested_types(p for time_s in range(60) for p in requester.create_requests(data, time_s))
    assert sorted(requested) == sorted([*RATES_HZ.keys() - {POSITION.msgname, GIMBAL.msgname}] * MAX_REQUEST_COUNT)
    data = encode_messages(HEARTBEAT)
    requested = decode_requested_types(p for time_s in range(60, 90) for p in requester.create_requests(data, time_s))
    assert set(requested) == set(RATES_HZ)
    assert requested.count(POSITION.msgname) > MAX_REQUEST_COUNT == requested.count(GIMBAL.msgname)


def test_create_requests_addresses_only_the_selected_aircraft_in_its_protocol_version():
    station = mav.MAVLink_heartbeat_message(mav.MAV_TYPE_GCS, mav.MAV_AUTOPILOT_INVALID, 0, 0, 0, 3)
    data = encode_messages(station, system_id=255)
    data += b"".join(encode_messages(HEARTBEAT, system_id=system_id, force_mavlink1=True) for system_id in (1, 2))
    for selected_id, expected_id in [(None, 1), (2, 2)]:
        requester = MessageRequester(selected_id)
        packets = [packet for time_s in range(3) for packet in requester.create_requests(data, time_s)]
        targets = {(packet[0], mav.MAVLink(None).decode(bytearray(packet)).target_system) for packet in packets}
        assert targets == {(mav.PROTOCOL_MARKER_V1, expected_id)}


def test_create_requests_recovers_from_corrupt_input():
    requester, rng = MessageRequester(7), random.Random(0)
    for _ in range(500):
        data = bytearray(encode_messages(POSITION, GIMBAL, HEARTBEAT) + rng.randbytes(20))
        data[rng.randrange(len(data))] = rng.randrange(256)
        assert not requester.create_requests(bytes(data[: rng.randrange(len(data))]), 0)
    assert [p for time_s in range(40) for p in requester.create_requests(encode_messages(HEARTBEAT), time_s)]
