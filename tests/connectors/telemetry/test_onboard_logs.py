import random
from datetime import timedelta

import pytest

from seaspot.connectors.telemetry import dataflash, load_flight_log, ulog
from seaspot.schemas.errors import TelemetryError
from seaspot.schemas.pose import TelemetrySettings

from .logs import DEFAULT_SETTINGS, NOON, has_problem, write_video
from .test_damage import assert_valid_log, corrupt_bytes
from .vendor_logs import make_dataflash, make_ulog

PARSERS = pytest.mark.parametrize(
    ("parse", "make_log"),
    [(ulog.parse_ulog, make_ulog), (dataflash.parse_dataflash, make_dataflash)],
    ids=["ulog", "dataflash"],
)


@pytest.mark.parametrize(
    ("name", "data", "expected_yaw_deg"),
    [
        ("a.ulg", make_ulog(), 110),
        ("a.ulg", make_ulog(gimbal_flags=64), 20),
        ("a.BIN", make_dataflash(), 110),
        ("a.BIN", make_dataflash(earth_yaw_deg=112), 112),
    ],
    ids=["ulog from nose", "ulog from north", "dataflash from nose", "dataflash from north"],
)
def test_load_flight_log_reads_an_onboard_log(load_log, name, data, expected_yaw_deg):
    log = load_log(name, data, fov=70)
    assert (len(log.poses), log.problems) == (5, ())
    pose = log.poses[2]
    assert (pose.latitude, pose.longitude, pose.height_m) == pytest.approx((50.1, -4.2, 60.5), abs=1e-7)
    assert (pose.yaw_deg, pose.pitch_deg, pose.heading_deg) == pytest.approx((expected_yaw_deg, -45, 90), abs=1e-3)
    assert pose.taken_at == NOON + timedelta(seconds=2)


@PARSERS
def test_onboard_log_is_aligned_to_a_video_by_date(tmp_path, write_file, parse, make_log):
    settings = TelemetrySettings(telemetry=write_file("log", make_log()))
    log = load_flight_log(write_video(tmp_path / "a.mp4", NOON + timedelta(seconds=3)), settings)
    assert [pose.time_s for pose in log.poses] == [0, 1]


@PARSERS
def test_onboard_log_gives_no_pose_without_a_fix(parse, make_log):
    log = parse(make_log(fix_type=1), DEFAULT_SETTINGS)
    assert not log.poses
    assert has_problem(log, "no GPS fix")


@pytest.mark.parametrize(
    ("name", "data", "format_name"),
    [
        ("a.ulg", make_ulog()[:100], "PX4 ULog"),
        ("a.ulg", b"text", "PX4 ULog"),
        ("a.ulg", make_ulog()[:16] + b"\xff\xffZ", "PX4 ULog"),  # pyulog seeks back by a size that it did not read
        ("a.ulg", make_ulog(extra_formats=[b"row:float[999] a;", b"huge:row[999] b;"]), "more than 65535 fields"),
        ("a.bin", make_dataflash()[:300], "ArduPilot DataFlash"),
    ],
    ids=["truncated ulog", "not a ulog", "short read", "huge array", "truncated dataflash"],
)
def test_unusable_onboard_log_is_named(load_log, name, data, format_name):
    log = load_log(name, data)
    assert not log.poses
    assert has_problem(log, format_name)


@PARSERS
def test_onboard_parser_returns_valid_poses_from_corrupted_input(parse, make_log, capsys):
    rng, data, recovered_count = random.Random(5), make_log(), 0
    for _ in range(300):
        try:
            log = parse(corrupt_bytes(data, rng), DEFAULT_SETTINGS)
        except TelemetryError:
            continue
        assert_valid_log(log)
        assert all(abs(pose.latitude - 50.1) + abs(pose.longitude + 4.2) < 0.01 for pose in log.poses)
        recovered_count += bool(log.poses)
    assert recovered_count >= 30
    assert capsys.readouterr() == ("", "")
