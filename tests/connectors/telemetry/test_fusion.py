import pytest

from seaspot.connectors.telemetry import load_flight_log
from seaspot.schemas.pose import Accuracy, TelemetrySettings

from .logs import DEFAULT_SETTINGS, MODERN_CUE, has_problem, make_srt, write_video
from .vendor_logs import make_djmd_sample, make_flight_record_csv, write_djmd_video

MINI_CUE = MODERN_CUE.partition(" [gb_yaw")[0]


@pytest.fixture
def load_combined(tmp_path, write_file):
    def load(cue, settings=DEFAULT_SETTINGS, **sample_fields):
        write_file("a.SRT", make_srt(cue, cue))
        samples = [make_djmd_sample(**sample_fields)] * 60
        return load_flight_log(write_djmd_video(tmp_path / "a.MP4", samples), settings)

    return load


@pytest.mark.parametrize("settings", [DEFAULT_SETTINGS, TelemetrySettings(fov=40, camera_pitch=-10)])
def test_subtitles_take_their_angles_from_the_djmd_track(load_combined, settings):
    log = load_combined(MINI_CUE, settings)
    pose = log.interpolate_pose(0.5)
    assert (pose.yaw_deg, pose.pitch_deg, pose.fov_deg) == pytest.approx((295, -50, 71.57), abs=0.01)
    assert (pose.accuracy.tilt_deg, pose.accuracy.lens) == (Accuracy().tilt_deg, 0.05)
    assert pose.taken_at.isoformat() == "2026-06-14T14:00:00.750000"
    assert not log.problems


def test_disagreeing_angles_and_heights_widen_the_accuracy(load_combined):
    pose = load_combined(MODERN_CUE.replace("60.500", "80.500"), pitch_deg=-25, yaw_deg=70).poses[0]
    assert (pose.yaw_deg, pose.pitch_deg, pose.height_m) == (30, -45, 80.5)
    assert pose.accuracy.yaw_deg > 20 and pose.accuracy.tilt_deg > 10 and pose.accuracy.height_m > 10


def test_source_at_another_position_widens_it_and_gives_no_angles(load_combined):
    log = load_combined(MINI_CUE, latitude=50.101)
    assert all(pose.accuracy.gps_m > 55 for pose in log.poses)  # 111 m apart
    assert log.poses[0].pitch_deg is None
    assert has_problem(log, "111 m apart")


def test_unknown_model_is_reported_only_if_a_field_is_missing(load_combined):
    assert has_problem(load_combined(MINI_CUE, schema_name="dvtm_Mini9"), "dvtm_Mini9")
    assert not load_combined(MODERN_CUE, schema_name="dvtm_Mini9").problems


def test_flight_record_is_aligned_by_the_path_in_the_subtitles(tmp_path, write_file):
    write_file("a.srt", make_srt(*(MINI_CUE.replace("50.100000", f"{50.1 + t * 1e-4:.6f}") for t in range(40, 50))))
    # The date is ambiguous, and the recording of the same length is not this video.
    record = write_file("record.csv", make_flight_record_csv(day="6/7/2026", degrees_per_second=1e-4))
    log = load_flight_log(write_video(tmp_path / "a.mp4", size=(16, 32)), TelemetrySettings(telemetry=record))
    pose = log.interpolate_pose(3)
    assert (pose.latitude, pose.yaw_deg, pose.pitch_deg) == pytest.approx((50.1043, 341, -55), abs=1e-6)
    assert pose.fov_deg == pytest.approx(39.64, abs=0.01)  # portrait
    assert pose.accuracy.gps_m == Accuracy().gps_m


def test_hover_is_aligned_by_the_recording_and_not_by_its_path(tmp_path, write_file):
    write_file("a.srt", make_srt(*[MINI_CUE] * 10))
    text = make_flight_record_csv(degrees_per_second=0).replace("-55.0,0.5,-19.0,341.0,True", "-30,0,-19,341,True")
    log = load_flight_log(write_video(tmp_path / "a.mp4"), TelemetrySettings(telemetry=write_file("record.csv", text)))
    assert log.interpolate_pose(3).pitch_deg == pytest.approx(-30)


def test_unreadable_named_log_falls_back_to_the_subtitles(load_combined, tmp_path):
    log = load_combined(MINI_CUE, TelemetrySettings(telemetry=str(tmp_path / "missing.csv")))
    assert log.poses and log.is_damaged and log.is_named_log_unusable
    assert has_problem(log, "missing.csv")
