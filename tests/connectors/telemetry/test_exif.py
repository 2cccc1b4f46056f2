from datetime import datetime

import pytest

from seaspot.schemas.pose import parse_zone

from .logs import has_problem, make_airdata_csv, make_photo


def test_read_photo_telemetry_gives_the_fov_of_the_upright_width(load_log):
    (pose,) = load_log("a.JPG", make_photo()).poses
    assert (pose.time_s, pose.latitude, pose.longitude, pose.height_m) == (0, -33.5, pytest.approx(151.26), 40.1)
    assert (pose.fov_deg, pose.taken_at) == (pytest.approx(73.74, abs=0.01), datetime(2026, 6, 14, 14, 0, 20))
    assert load_log("a.jpg", make_photo(orientation=6)).poses[0].fov_deg == pytest.approx(53.13, abs=0.01)
    assert load_log("a.jpg", make_photo(pitch=0, yaw=0)).poses[0].pitch_deg is None


ZONE = parse_zone("UTC+2")


def make_gps(latitude):
    return {1: "N", 2: (50.0, 0.0, round((latitude - 50) * 3600, 4)), 3: "W", 4: (4.0, 12.0, 0.0)}


def test_photo_without_gps_is_matched_to_a_log_once_its_zone_is_known(load_log, write_file):
    log = write_file("log.csv", make_airdata_csv())
    assert has_problem(load_log("a.jpg", make_photo(gps=None), telemetry=log), "--time-zone")
    (pose,) = load_log("a.jpg", make_photo(gps=None), telemetry=log, time_zone=ZONE).poses
    assert (pose.time_s, pose.latitude) == (0, pytest.approx(50.0002, abs=1e-7))


def test_unverified_photo_clock_widens_the_position_error(load_log, write_file):
    flags = {"telemetry": write_file("log.csv", make_airdata_csv()), "time_zone": ZONE}
    unverified, stated = (load_log("a.jpg", make_photo(gps=None), **flags, clock_offset=offset) for offset in (None, 0))
    assert has_problem(unverified, "--clock-offset") and not has_problem(stated, "--clock-offset")
    assert stated.poses[0].accuracy.coarse_m < 1 and unverified.poses[0].accuracy.coarse_m > 10  # 22 m in 20 s


@pytest.mark.parametrize(("latitude", "is_clock_wrong"), [(50.00021, False), (50.0005, True)])
def test_photo_metadata_takes_precedence_and_the_log_fills_the_rest(load_log, write_file, latitude, is_clock_wrong):
    flags = {"telemetry": write_file("log.csv", make_airdata_csv()), "time_zone": ZONE, "camera_pitch": -10}
    for angles, expected_pitch_deg in (({}, -80), ({"pitch": 0, "yaw": 0}, -45)):
        log = load_log("a.jpg", make_photo(**angles, gps=make_gps(latitude)), **flags)
        (pose,) = log.poses
        assert (pose.latitude, pose.height_m, pose.pitch_deg) == (
            pytest.approx(latitude, abs=1e-7),
            40.1,
            expected_pitch_deg,
        )
        assert has_problem(log, "disagrees") == is_clock_wrong


def test_log_of_another_flight_is_not_used_for_a_photo(load_log, write_file):
    log = load_log("a.jpg", make_photo(), telemetry=write_file("log.csv", make_airdata_csv()), time_zone=ZONE)
    assert log.poses[0].latitude == -33.5
    assert has_problem(log, "never passes")
