import json
import random

import pytest
from live_rig import DJI_REPORT, encode_dji_message

from seaspot.schemas.pose import TelemetrySettings
from seaspot.streaming.address import Address, InvalidAddressError, parse_mqtt_address
from seaspot.streaming.sources.dji_messages import MAX_MESSAGE_BYTES, DjiPoseDecoder, create_topology_reply


@pytest.fixture
def decoder():
    return DjiPoseDecoder("SN1", TelemetrySettings(fov=72, launch_height=5))


def encode_live_status(video_id, video_type="wide"):
    return encode_dji_message({"live_status": [{"video_id": video_id, "video_type": video_type, "status": 1}]})


def test_feed_reads_the_height_above_takeoff_and_the_gimbal_angles(decoder):
    (pose,) = decoder.feed(encode_dji_message(DJI_REPORT), 3)
    assert (pose.time_s, pose.latitude, pose.longitude, pose.height_m, pose.altitude_m) == (3, 43.2, 7.6, 65.5, None)
    assert (pose.yaw_deg, pose.pitch_deg, pose.roll_deg, pose.heading_deg, pose.fov_deg) == (-21.5, -70, 0, -20, 72)


@pytest.mark.parametrize(
    "report",
    [
        DJI_REPORT | {"latitude": 0, "longitude": 0},
        DJI_REPORT | {"position_state": {"gps_number": 2, "rtk_number": 0}},
        DJI_REPORT | {"mode_code": 14},
        DJI_REPORT | {"latitude": True},
        DJI_REPORT | {"padding": "x" * MAX_MESSAGE_BYTES},
        {"latitude": 43.2, "longitude": 7.6, "height": 50.0, "capacity_percent": 80},
    ],
    ids=["zero_position", "no_fix", "disconnected", "wrong_type", "oversized", "controller"],
)
def test_feed_rejects_a_report_without_a_valid_aircraft_position(decoder, report):
    assert decoder.feed(encode_dji_message(report), 0) == []
    assert decoder.validator.rejections.total() == 1


def test_feed_rejects_delayed_reports_and_tolerates_one_wrong_timestamp(decoder):
    times_s = [(0, 0), (2, 2), (1e6, 4), (6, 6), (8, 14), (10, 14), (14, 14.1)]  # sent and received
    counts = [len(decoder.feed(encode_dji_message(DJI_REPORT, sent_s), received_s)) for sent_s, received_s in times_s]
    assert counts == [1, 1, 1, 1, 0, 0, 1]


def test_feed_uses_the_streamed_camera_and_omits_the_field_of_view_of_a_zoom_lens(decoder):
    message = encode_dji_message(DJI_REPORT | {"42-0-1": {"gimbal_yaw": 90, "gimbal_pitch": -30}})
    assert decoder.feed(message, 0)[0].pitch_deg is None
    for video_id, video_type, expected in [
        ("SN1/42-0-1/normal-0", "wide", (-30, 72)),
        ("SN2/67-0-0/normal-0", "zoom", (-30, 72)),
        ("SN1/67-0-0/normal-0", "zoom", (-70, None)),
        ("SN1/39-0-7/normal-0", "normal", (None, 72)),
    ]:
        decoder.apply_state(encode_live_status(video_id, video_type))
        (pose,) = decoder.feed(message, 0)
        assert (pose.pitch_deg, pose.fov_deg) == expected


def test_decoder_survives_any_message_and_yields_only_valid_poses(decoder):
    edge_values = [None, "nan", "", True, [], {}, 1e308, 10**400, -400, float("nan"), {"gimbal_pitch": 1e9}]
    rng, poses = random.Random(0), []
    messages = [b'{"data":{"x":' + b"[" * 60_000, b"\xff\xfe", b"null", b"", encode_live_status("SN1/")]
    for _ in range(2000):
        report = encode_dji_message(DJI_REPORT | {rng.choice(list(DJI_REPORT)): rng.choice(edge_values)}, 1)
        topology = encode_dji_message({"sub_devices": [{"sn": "SN1"}]}, method="update_topo")
        data = bytearray(rng.choice([report, report, topology, encode_live_status("SN1/67-0-0/normal-0")]))
        data[rng.randrange(len(data))] ^= rng.choice([0, rng.randrange(256)])
        messages.append(bytes(data))
    for data in messages:
        decoder.apply_state(data)
        poses += decoder.feed(data, 0)
        assert json.loads(create_topology_reply(data, "SN1") or '{"data": {"result": 0}}')["data"] == {"result": 0}
    assert 100 < len(poses) < 900
    for pose in poses:
        assert abs(pose.latitude) <= 90 and abs(pose.longitude) <= 180
        assert abs(pose.height_m or 0) <= 30_000 and abs(pose.pitch_deg or 0) <= 180


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("mqtt://crew:p@ss@broker/SN1", ("broker", 1883, "SN1")),
        ("mqtts://[::1]/SN1?ca=a.pem", ("::1", 8883, "SN1")),
        ("mqtt://127.0.0.1:1884/thing/product/SN1/osd", ("127.0.0.1", 1884, "SN1")),
    ],
)
def test_parse_mqtt_address_returns_the_broker_and_the_serial_number(url, expected):
    assert parse_mqtt_address(Address.parse(url)) == expected


@pytest.mark.parametrize("url", ["mqtt://broker", "mqtt://broker/+", "mqtt://broker/#", "mqtt://broker:99999/SN1"])
def test_parse_mqtt_address_rejects_a_missing_serial_number_a_wildcard_and_an_invalid_port(url):
    with pytest.raises(InvalidAddressError):
        parse_mqtt_address(Address.parse(url))
