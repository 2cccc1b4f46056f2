from datetime import timedelta

import pytest

from seaspot.connectors.telemetry import load_flight_log
from seaspot.schemas.pose import TelemetrySettings, parse_zone

from .logs import NOON, has_problem, make_airdata_csv, write_video


@pytest.mark.parametrize(
    ("created", "recording_seconds", "offset"),
    [
        (NOON + timedelta(seconds=20), range(0), None),
        (NOON + timedelta(hours=2, seconds=23), range(20, 31), None),
        (None, range(20, 31), None),
        (NOON + timedelta(seconds=15), range(0), 5),
        (None, range(0), 20),
    ],
)
def test_align_flight_log_shifts_poses_to_the_video_clock(tmp_path, write_file, created, recording_seconds, offset):
    settings = TelemetrySettings(
        telemetry=write_file("log.csv", make_airdata_csv(recording_seconds)), clock_offset=offset
    )
    log = load_flight_log(write_video(tmp_path / "a.mp4", created), settings)
    assert log.poses[0].time_s == 0
    assert log.interpolate_pose(2.5).latitude == pytest.approx(50.000225, abs=1e-8)


@pytest.mark.parametrize(("created", "cause"), [(NOON + timedelta(days=1), "do not overlap"), (None, "--clock-offset")])
def test_align_flight_log_gives_no_poses_without_a_match(tmp_path, write_file, created, cause):
    log = load_flight_log(
        write_video(tmp_path / "a.mp4", created), TelemetrySettings(telemetry=write_file("log.csv", make_airdata_csv()))
    )
    assert not log.poses
    assert has_problem(log, cause)


def test_align_flight_log_needs_an_offset_for_third_party_seconds(tmp_path, write_file):
    text = "time(seconds),lat,lon\n" + "".join(f"{t},50.1,-4.2\n" for t in range(60))
    log = load_flight_log(write_video(tmp_path / "a.mp4"), TelemetrySettings(telemetry=write_file("log.csv", text)))
    assert not log.poses and has_problem(log, "--clock-offset")


def test_align_flight_log_reads_a_creation_time_as_local_if_only_that_fits(tmp_path, write_file):
    settings = TelemetrySettings(telemetry=write_file("log.csv", make_airdata_csv()), time_zone=parse_zone("UTC+2"))
    for hours in (0, 2):
        log = load_flight_log(write_video(tmp_path / "a.mp4", NOON + timedelta(hours=hours, seconds=20)), settings)
        assert log.poses[0].taken_at == NOON + timedelta(seconds=20)
