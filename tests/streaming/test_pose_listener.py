import json
import random
import socket
import threading
import time

from pymavlink.dialects.v20 import ardupilotmega as mav

from seaspot.schemas.pose import TelemetrySettings
from seaspot.streaming.address import Address
from seaspot.streaming.sources.json_poses import JsonPoseDecoder
from seaspot.streaming.sources.pose_listener import PoseListener
from seaspot.streaming.sources.stream_clock import StreamClock


def test_pose_listener_reconnects_and_rejects_a_position_jump():
    clock, stop, poses = StreamClock(), threading.Event(), []
    clock.register_packet(0, True, 1 / 30)
    with socket.create_server(("127.0.0.1", 0)) as autopilot:
        autopilot.settimeout(120)
        link = Address.parse(f"mavlink+tcp://127.0.0.1:{autopilot.getsockname()[1]}")
        listener = PoseListener(link, TelemetrySettings(), clock, stop)
        for latitudes in ([43, 10], [43]):
            with autopilot.accept()[0] as connection:
                for latitude in latitudes:
                    message = mav.MAVLink_global_position_int_message(1, latitude * 10**7, 7 * 10**7, 0, 0, 0, 0, 0, 0)
                    connection.sendall(message.pack(mav.MAVLink(None, srcSystem=1)))
        deadline = time.monotonic() + 120
        while len(poses) < 2 and time.monotonic() < deadline:
            poses += listener.drain()
            time.sleep(0.02)
        stop.set()
    assert [pose.latitude for pose in poses] == [43, 43]
    assert "a pose came with an impossible jump in position" in listener.drain_notices()


def test_json_pose_decoder_survives_any_datagram_and_yields_only_valid_poses():
    valid_fields = {"latitude": 43.2, "longitude": 7.6, "height_m": 60, "pitch_deg": -70, "fov_deg": 72}
    edge_values, rng = [None, "nan", "inf", "", True, [], {}, 1e308, 10**400, -400, "43.2"], random.Random(0)
    datagrams = [b'{"x":' + b"[" * 60_000, b"\xff\xfe", b"null"]
    for _ in range(300):
        data = bytearray(json.dumps(valid_fields | {rng.choice(list(valid_fields)): rng.choice(edge_values)}).encode())
        data[rng.randrange(len(data))] ^= rng.choice([0, rng.randrange(256)])
        datagrams.append(bytes(data))
    decoder = JsonPoseDecoder(TelemetrySettings())
    poses = [pose for data in datagrams for pose in decoder.feed(data, 0)]
    assert 30 < len(poses) < 250
    for pose in poses:
        assert abs(pose.latitude) <= 90 and abs(pose.longitude) <= 180
        assert abs(pose.height_m or 0) <= 30_000 and abs(pose.pitch_deg or 0) <= 180 and 0 < (pose.fov_deg or 1) < 180
