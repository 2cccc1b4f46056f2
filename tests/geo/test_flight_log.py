from itertools import accumulate

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation, Slerp

from seaspot.geo.flight_log import FlightLog
from seaspot.schemas.pose import Pose


def test_interpolate_pose_crosses_north_and_the_antimeridian():
    log = FlightLog((Pose(0, 10, 179.9999, 50, 358, -40), Pose(1, 10.0004, -179.9999, 54, 2, -44)))
    pose = log.interpolate_pose(0.75)
    assert (pose.latitude, pose.longitude) == pytest.approx((10.0003, -179.99995), abs=1e-9)
    assert (pose.time_s, pose.height_m, pose.yaw_deg, pose.pitch_deg) == (0.75, 53, 1, -43)
    assert (pose.rates.east_mps, pose.rates.yaw_deg_s) == pytest.approx((21.9, 4), abs=0.1)


def test_interpolate_pose_returns_none_in_a_gap_or_outside_the_log():
    log = FlightLog(tuple(Pose(t, 10, 20) for t in (1, 2, 30, 31)))
    assert [t for t in (-1, 0, 1.5, 2, 2.5, 15, 29.9, 30, 31.9, 33) if log.interpolate_pose(t)] == [0, 1.5, 2, 30, 31.9]
    assert FlightLog().interpolate_pose(0) is None


attitudes = st.tuples(st.floats(0, 360), st.floats(-90, 30) | st.just(-90.0), st.floats(-40, 40))


@given(attitudes, st.floats(-60, 60), st.floats(-90, -20), st.floats(41, 60), st.floats(0.01, 0.99))
def test_interpolate_pose_matches_slerp(start, turn, pitch, roll, fraction):
    end = (start[0] + turn, pitch, roll)
    pose = FlightLog((Pose(0, 1, 1, 60, *start), Pose(1, 1, 1, 60, *end))).interpolate_pose(fraction)
    expected = Slerp([0, 1], Rotation.from_euler("ZYX", [start, end], degrees=True))(fraction)
    actual = Rotation.from_euler("ZYX", [pose.yaw_deg, pose.pitch_deg, pose.roll_deg], degrees=True)
    assert (actual.inv() * expected).magnitude() < 1e-5


@given(st.lists(st.sampled_from([0.1, 1, 4, 9]), min_size=1, max_size=30), st.floats(-3, 40), st.floats(0, 2))
def test_slice_by_time_interpolates_identically(steps, start_s, into_s):
    log = FlightLog(tuple(Pose(t, 10 + t * t * 1e-6, 20) for t in accumulate(steps)))
    assert log.slice_by_time(start_s, start_s + 2).interpolate_pose(start_s + into_s) == log.interpolate_pose(
        start_s + into_s
    )


def test_slice_by_time_omits_distant_poses():
    assert len(FlightLog(tuple(Pose(t, 10, 20) for t in range(1000))).slice_by_time(500, 510).poses) < 20
