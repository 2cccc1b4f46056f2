"""Flights whose logs lack camera angles. The image motion is an exact fit to water that moves, and is not rendered."""

import math
import re
from dataclasses import replace

import numpy as np
import pytest

from seaspot.app.views.formatting import format_fix
from seaspot.connectors.telemetry.subtitles import parse_srt
from seaspot.geo.geodesy import compute_offset_m
from seaspot.geo.pose_calibration import PoseCalibrator
from seaspot.geo.projection import compute_footprint, locate_box
from seaspot.geo.similarity_transform import SimilarityTransform
from seaspot.mission.exports.contact_fields import format_fix_position
from seaspot.models.simulation import SimulationConfig
from seaspot.models.simulation.camera import _compute_homographies, project_points, simulate_camera, to_degrees
from seaspot.models.simulation.dji_srt import render_dji_srt
from seaspot.schemas import serialization
from seaspot.schemas.detection import Box
from seaspot.schemas.pose import TelemetrySettings
from seaspot.schemas.position import LatLon
from seaspot.schemas.window import Frame, Motion, Window

WIDTH, HEIGHT, FPS = 1280, 720, 4
GRID = np.array([(x * WIDTH, y * HEIGHT) for x in np.linspace(0.08, 0.92, 8) for y in np.linspace(0.14, 0.86, 5)])


def locate_flight(seed, settings=TelemetrySettings(), water_mps=1.1, tilt_deg=0, decimals=6, **options):
    """Returns each window's calibrated window, fix and error in metres. `tilt_deg` is added over 1 s, half-way."""
    rng = np.random.default_rng(seed)
    flight = SimulationConfig(**{"seconds": 6, "fps": FPS, "people": 0, "boats": 0, "debris": 0} | options)
    camera = simulate_camera(rng, flight)
    camera.angles_deg[:, 1] += tilt_deg * np.clip(camera.times_s - flight.seconds / 2, 0, 1)
    homographies = _compute_homographies(flight, camera.positions_m, camera.angles_deg)
    subtitles = re.sub(r"\[gb_yaw.*?\]", "", render_dji_srt(rng, camera))
    subtitles = re.sub(r"(?<=tude: )[\d.]+", lambda match: f"{float(match[0]):.{decimals}f}", subtitles)
    log, water_step_m = parse_srt(subtitles, settings), rng.normal(0, water_mps / FPS, 2)
    frames = [Frame(1, 0, pose=log.interpolate_pose(0))]
    for index, time_s in list(enumerate(camera.times_s.tolist()))[1:]:
        water = project_points(np.linalg.inv(homographies[index - 1]), GRID) + water_step_m
        moved = project_points(homographies[index], water) + rng.normal(0, 0.5, GRID.shape)
        affine = SimilarityTransform(*np.polyfit(GRID @ (1, 1j), moved @ (1, 1j), 1).tolist()).affine
        frames.append(Frame(index + 1, time_s, Motion(affine, True), log.interpolate_pose(time_s)))

    calibrator, results = PoseCalibrator(), []
    for sequence in range(len(frames) // 2):
        span_s, window_frames = (sequence / 2, sequence / 2 + 0.5), tuple(frames[2 * sequence : 2 * sequence + 2])
        window, _ = calibrator.calibrate_window(Window("a", "a.mp4", sequence, *span_s, WIDTH, HEIGHT, window_frames))
        calibrator = serialization.decode(serialization.encode(calibrator), PoseCalibrator)
        pixel = rng.uniform((0, 0), (WIDTH, HEIGHT))
        fix = locate_box(window, window.frames[0].pose, Box.from_center(*pixel.tolist(), 12, 12))
        position = to_degrees(flight, *project_points(np.linalg.inv(homographies[2 * sequence]), pixel))
        results.append((window, fix, math.hypot(*compute_offset_m(fix.place, LatLon(*position)))))
    return results


@pytest.mark.parametrize("options", [{}, {"path": "search", "seconds": 10}, {"tilt_deg": 15}, {"decimals": 4}], ids=str)
def test_estimated_radius_holds_the_object(options):
    rng, results = np.random.default_rng(25), []
    for seed in range(12):
        flight = {"speed_mps": rng.uniform(6, 14), "pitch_deg": rng.uniform(-90, -60), "crab_deg": rng.uniform(-30, 30)}
        results += locate_flight(seed, **flight, **options)
    errors_m, radii_m = np.array([(error_m, fix.radius_m) for _, fix, error_m in results if fix.is_estimate]).T
    assert len(errors_m) > 0.5 * len(results)
    assert np.median(errors_m) < 8
    assert np.median(radii_m) < 30
    assert np.mean(errors_m <= radii_m) >= 0.9


@pytest.mark.parametrize("crab_deg", [0, 50, 180, -130])
def test_estimate_attitude_follows_the_image_when_the_aircraft_crabs(crab_deg):
    window, fix, error_m = locate_flight(1, water_mps=0, speed_mps=12, crab_deg=crab_deg)[-1]
    assert window.estimated_angles == ("heading", "pitch")
    assert window.middle_pose.pitch_deg == pytest.approx(-70, abs=5)
    assert error_m < min(fix.radius_m, 12)
    assert compute_footprint(window, window.middle_pose)
    assert "estimated" in format_fix(fix)
    assert fix.reason in format_fix_position(fix, "dd")


def test_estimate_attitude_needs_a_stated_pitch_in_sideways_flight():
    assert locate_flight(1, speed_mps=12, crab_deg=90)[-1][1].kind == "aircraft"
    window, fix, error_m = locate_flight(1, TelemetrySettings(camera_pitch=-69), speed_mps=12, crab_deg=90)[-1]
    assert error_m < fix.radius_m
    assert (window.estimated_angles, window.middle_pose.pitch_deg, fix.is_estimate) == (("heading",), -69, True)


@pytest.mark.parametrize("decimals", [4, 6])
@pytest.mark.parametrize("seed", range(3))
def test_estimate_attitude_gives_nothing_in_a_hover(seed, decimals):
    results = locate_flight(seed, water_mps=3, decimals=decimals, path="hover")
    assert {fix.kind for _, fix, _ in results} == {"aircraft"}


def test_estimate_attitude_gives_nothing_if_the_image_does_not_move():
    calibrator = PoseCalibrator()
    for window, _, _ in locate_flight(1, speed_mps=10):
        frames = tuple(
            replace(frame, motion=Motion(is_reliable=True), pose=replace(frame.pose, yaw_deg=None, pitch_deg=None))
            for frame in window.frames
        )
        calibrated, _ = calibrator.calibrate_window(replace(window, frames=frames, estimated_angles=()))
        assert calibrated.middle_pose.yaw_deg is None
