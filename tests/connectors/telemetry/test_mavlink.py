import math
import struct
from dataclasses import replace
from datetime import timedelta

import pytest
from pymavlink.dialects.v20 import ardupilotmega as mav
from scipy.spatial.transform import Rotation

from seaspot.connectors.telemetry import mavlink

from .logs import DEFAULT_SETTINGS, NOON, has_problem, make_tlog

GIMBAL_QUATERNION = list(Rotation.from_euler("ZYX", [20, -45, 0], degrees=True).as_quat(scalar_first=True))


@pytest.mark.parametrize(
    ("gimbal", "yaw"),
    [
        (mav.MAVLink_gimbal_device_attitude_status_message(0, 0, 0, 32, GIMBAL_QUATERNION, 0, 0, 0, 0), 110),
        (mav.MAVLink_gimbal_device_attitude_status_message(0, 0, 0, 64, GIMBAL_QUATERNION, 0, 0, 0, 0), 20),
        (mav.MAVLink_mount_orientation_message(0, 0, -45, 20, 115), 115),
        (mav.MAVLink_mount_status_message(0, 0, -4500, 0, 2000), 110),
    ],
)
def test_parse_tlog_gives_gimbal_yaw_from_north_until_timeout(load_log, gimbal, yaw):
    first, *_, last = load_log("a.tlog", make_tlog(gimbal)).poses
    assert (first.time_s, first.latitude, first.longitude, first.height_m) == (0, 50.1, -4.2, 60.5)
    assert (first.yaw_deg, first.pitch_deg, first.taken_at) == (pytest.approx(yaw), pytest.approx(-45), NOON)
    assert (last.time_s, last.pitch_deg) == (4, None)


def test_parse_tlog_prefers_the_gps_clock_and_rejects_a_lost_fix(load_log):
    clock = mav.MAVLink_system_time_message(int((NOON.timestamp() + 100) * 1e6), 9000)
    assert load_log("a.tlog", make_tlog(clock)).poses[0].taken_at == NOON + timedelta(seconds=100)
    log = load_log("a.tlog", make_tlog(mav.MAVLink_gps_raw_int_message(0, 1, 0, 0, 0, 0, 0, 0, 0, 0), seconds=2))
    assert not log.poses
    assert has_problem(log, "no GPS fix")


@pytest.mark.parametrize("force_v1", [False, True])
def test_mavlink_decoder_accepts_single_bytes(force_v1):
    decoder = mavlink.MavlinkDecoder(DEFAULT_SETTINGS)
    poses = [pose for byte in make_tlog(force_v1=force_v1) for pose in decoder.feed(bytes([byte]))]
    assert [pose.time_s for pose in poses] == [9, 10, 11, 12, 13]


def make_tlog_with_antenna_tracker(*extra):
    """Returns a .tlog whose first message is from a second vehicle on the shore."""
    position = mav.MAVLink_global_position_int_message(500, 502000000, -42000000, 0, 0, 0, 0, 0, 0)
    return (
        struct.pack(">Q", int(NOON.timestamp() * 1e6))
        + position.pack(mav.MAVLink(None, srcSystem=2))
        + make_tlog(*extra)
    )


def test_parse_tlog_selects_the_vehicle_with_a_gimbal_or_needs_a_flag(load_log):
    log = load_log("a.tlog", make_tlog_with_antenna_tracker(mav.MAVLink_mount_status_message(0, 0, -4500, 0, 2000)))
    assert ([pose.latitude for pose in log.poses], log.is_damaged) == ([50.1] * 5, False)
    for system in (None, 3):
        log = load_log("a.tlog", make_tlog_with_antenna_tracker(), mavlink_system=system)
        assert not log.poses and has_problem(log, "--mavlink-system 1 or 2")
    assert [pose.latitude for pose in load_log("a.tlog", make_tlog_with_antenna_tracker(), mavlink_system=2).poses] == [
        50.2
    ]


@pytest.mark.parametrize(("component", "unix_s"), [(1, 40), (191, NOON.timestamp() + 500)])
def test_parse_tlog_ignores_unset_and_non_autopilot_clocks(load_log, component, unix_s):
    clock = mav.MAVLink_system_time_message(int(unix_s * 1e6), 9000).pack(mav.MAVLink(None, 1, component))
    assert load_log("a.tlog", make_tlog()[:8] + clock + make_tlog()).poses[0].taken_at == NOON


def make_gimbal_status(pitch_deg, device_id=1, failure_flags=0):
    quaternion = list(Rotation.from_euler("ZYX", [0, pitch_deg, 0], degrees=True).as_quat(scalar_first=True))
    return mav.MAVLink_gimbal_device_attitude_status_message(
        0, 0, 0, 32, quaternion, 0, 0, 0, failure_flags, gimbal_device_id=device_id
    )


def make_fov_status(fov_deg, time_ms=0):
    return mav.MAVLink_camera_fov_status_message(time_ms, 0, 0, 0, 0, 0, 0, [1, 0, 0, 0], fov_deg, fov_deg * 0.6)


def read_first_pose(*messages, **flags):
    """Returns the first pose and the problems of a .tlog, after checking that a live link gives the same angles."""
    settings, data = replace(DEFAULT_SETTINGS, **flags), make_tlog(*messages, seconds=1)
    log, (live_pose,) = mavlink.parse_tlog(data, settings), mavlink.MavlinkDecoder(settings).feed(data)
    assert replace(live_pose, time_s=0, taken_at=NOON) == log.poses[0]
    return log.poses[0], " ".join(log.problems)


@pytest.mark.parametrize(("gimbal_id", "expected_pitch_deg"), [(None, None), (1, -30), (2, -90), (3, None)])
def test_user_selects_one_of_several_gimbals(gimbal_id, expected_pitch_deg):
    pose, problems = read_first_pose(make_gimbal_status(-30), make_gimbal_status(-90, 2), mavlink_gimbal=gimbal_id)
    assert pose.pitch_deg == pytest.approx(expected_pitch_deg, abs=1e-3)
    assert ("--mavlink-gimbal 1 or 2" in problems) == (expected_pitch_deg is None)


def test_gimbal_reported_under_two_ids_is_used():
    assert read_first_pose(make_gimbal_status(-30), make_gimbal_status(-31, 154))[0].pitch_deg == pytest.approx(-30)


@pytest.mark.parametrize(("failure_flags", "expected_pitch_deg"), [(40, None), (128, None), (2, -45), (512, -45)])
def test_failed_gimbal_gives_no_angles(failure_flags, expected_pitch_deg):
    fallback = mav.MAVLink_mount_status_message(0, 0, -4500, 0, 2000)
    pose, problems = read_first_pose(make_gimbal_status(-45, 0, failure_flags), fallback)
    assert pose.pitch_deg == pytest.approx(expected_pitch_deg)
    assert ("failure" in problems) == (expected_pitch_deg is None)


@pytest.mark.parametrize(
    ("reports", "flag_fov_deg", "expected_fov_deg"),
    [
        ([(80, 0), (32, 1)], None, None),
        ([(80, 0), (32, 1)], 80, 80),
        ([(80, 0), (32, 100), (80, 200)], None, None),
        ([(80, 0), (60, 100), (40, 200)], 80, 40),
    ],
    ids=["two cameras", "two cameras and --fov", "alternating", "one camera that zooms"],
)
def test_conflicting_fields_of_view_need_the_flag(reports, flag_fov_deg, expected_fov_deg):
    pose, _ = read_first_pose(*(make_fov_status(*report) for report in reports), fov=flag_fov_deg)
    assert pose.fov_deg == pytest.approx(expected_fov_deg)


@pytest.mark.parametrize("flag_fov_deg", [None, 80])
@pytest.mark.parametrize(("zoom_level", "expected_fov_deg"), [(50, None), (0, 80), (math.nan, 80)])
def test_fixed_field_of_view_is_unknown_while_zoomed(zoom_level, expected_fov_deg, flag_fov_deg):
    zoom = mav.MAVLink_camera_settings_message(0, 1, zoom_level, 0)
    assert read_first_pose(make_fov_status(80), zoom, fov=flag_fov_deg)[0].fov_deg == expected_fov_deg


def test_fixed_camera_turns_with_the_aircraft():
    attitude = mav.MAVLink_attitude_message(0, *map(math.radians, (25, 5, 90)), 0, 0, 0)
    pose, _ = read_first_pose(attitude, camera_pitch=-90)
    aircraft, camera = Rotation.from_euler("ZYX", [[90, 5, 25], [0, -90, 0]], degrees=True)
    actual = Rotation.from_euler("ZYX", [pose.yaw_deg, pose.pitch_deg, pose.roll_deg], degrees=True)
    assert (actual.inv() * aircraft * camera).magnitude() < 1e-5
    assert read_first_pose(attitude, make_gimbal_status(-45), camera_pitch=-90)[0].pitch_deg == pytest.approx(-45)
