import io
import json
import random
import shutil
import subprocess
from pathlib import Path

import pytest

from seaspot.connectors.telemetry import dji_metadata, embedded, load_flight_log
from seaspot.schemas.pose import TelemetrySettings

from .logs import DEFAULT_SETTINGS, has_problem
from .test_damage import assert_valid_log, corrupt_bytes
from .vendor_logs import make_djmd_sample, write_djmd_video

EXIFTOOL_TAGS = {
    "latitude": "GPSLatitude",
    "longitude": "GPSLongitude",
    "height_m": "RelativeAltitude",
    "altitude_m": "AbsoluteAltitude",
    "heading_deg": "DroneYaw",
    "yaw_deg": "GimbalYaw",
    "pitch_deg": "GimbalPitch",
    "roll_deg": "GimbalRoll",
}


def write_flight(path, schema_name="dvtm_Air3s", frame_count=30, padding_bytes=0):
    samples = [make_djmd_sample(schema_name, n == 0, 50.1 + n * 1e-6) for n in range(frame_count)]
    return write_djmd_video(path, samples, padding_bytes)


def test_load_flight_log_reads_a_djmd_track(tmp_path):
    log = load_flight_log(write_flight(tmp_path / "a.mp4"), TelemetrySettings(fov=70))
    assert [pose.time_s for pose in log.poses] == [0, 0.2, 0.4, 0.6, 0.8]
    pose = log.poses[1]
    assert (pose.latitude, pose.longitude) == pytest.approx((50.100006, -4.2), abs=1e-9)
    assert (pose.height_m, pose.yaw_deg, pose.pitch_deg, pose.heading_deg, pose.fov_deg) == (60.5, -65, -50, -64, 70)
    assert not log.problems


def test_djmd_zoom_narrows_the_stated_fov(tmp_path):
    log = load_flight_log(write_flight(tmp_path / "a.mp4", "dvtm_pm320"), TelemetrySettings(fov=90))
    assert log.poses[0].fov_deg == pytest.approx(53.13, abs=0.01)


@pytest.mark.skipif(not shutil.which("exiftool"), reason="needs ExifTool 13.54 or later")
def test_every_layout_matches_exiftool(tmp_path):
    if float(subprocess.check_output(["exiftool", "-ver"])) < 13.54:
        pytest.skip("needs ExifTool 13.54 or later")
    paths = {name: write_flight(tmp_path / f"{name}.mp4", name, 2) for name in dji_metadata.LAYOUTS}
    output = subprocess.check_output(["exiftool", "-ee", "-n", "-json", "-G3", *paths.values()])
    for (name, path), tags in zip(paths.items(), json.loads(output), strict=True):
        pose = load_flight_log(path, DEFAULT_SETTINGS).poses[0]
        expected = {field: tags.get(f"Doc1:{tag}") for field, tag in EXIFTOOL_TAGS.items()}
        expected["altitude_m"] = expected["altitude_m"] or tags["Doc1:GPSAltitude"]
        if name == "dvtm_Mini5Pro":  # ExifTool does not name these two
            expected |= {"height_m": 60.5, "heading_deg": -64}
        assert {field: getattr(pose, field) for field in expected} == pytest.approx(expected), name


def test_unknown_model_is_named_and_gives_no_pose(tmp_path):
    log = load_flight_log(write_flight(tmp_path / "a.mp4", "dvtm_Mini9"), DEFAULT_SETTINGS)
    assert not log.poses
    assert has_problem(log, "dvtm_Mini9")


def test_track_without_a_schema_name_gives_no_pose(tmp_path):
    path = write_djmd_video(tmp_path / "a.mp4", [make_djmd_sample(is_first=False)] * 3)
    log = load_flight_log(path, DEFAULT_SETTINGS)
    assert not log.poses
    assert has_problem(log, "names no model")


def test_djmd_track_is_read_without_the_video(tmp_path):
    byte_counts = []

    class CountingFile(io.FileIO):
        def read(self, size=-1):
            byte_counts.append(len(data := super().read(size)))
            return data

    class CountingPath(Path):
        def open(self, mode):
            return CountingFile(self)

    path = CountingPath(write_flight(tmp_path / "a.mp4", frame_count=300, padding_bytes=100_000))
    assert len(load_flight_log(path, DEFAULT_SETTINGS).poses) == 50
    assert 0 < sum(byte_counts) < path.stat().st_size / 5


@pytest.mark.parametrize(("limit_name", "cause"), [("MAX_SAMPLE_BYTES", "skipped"), ("MAX_LOG_BYTES", "larger than")])
def test_djmd_track_past_a_limit_is_reported(tmp_path, monkeypatch, limit_name, cause):
    monkeypatch.setattr(embedded, limit_name, 200)
    samples = [make_djmd_sample(), *[make_djmd_sample(is_first=False) * 3] * 12]
    assert has_problem(load_flight_log(write_djmd_video(tmp_path / "a.mp4", samples), DEFAULT_SETTINGS), cause)


def test_parse_samples_gives_no_distant_position_from_a_corrupted_sample():
    rng, sample, damaged_count = random.Random(5), make_djmd_sample(), 0
    for _ in range(400):
        samples = [(n / 5, corrupt_bytes(sample, rng) if n == 2 else sample) for n in range(5)]
        assert_valid_log(log := dji_metadata.parse_samples("dvtm_Air3s", samples, DEFAULT_SETTINGS))
        assert len(log.poses) >= 4
        assert all(abs(pose.latitude - 50.1) + abs(pose.longitude + 4.2) < 0.002 for pose in log.poses)
        damaged_count += log.is_damaged
    assert damaged_count > 200
