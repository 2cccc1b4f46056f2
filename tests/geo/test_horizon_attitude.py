"""Rendered oblique flights over a textured plane, through the scan's camera-motion stage and pose calibration."""

import math
from dataclasses import replace

import cv2
import numpy as np
import pytest

from seaspot.geo.geodesy import EQUATOR_RADIUS_M, compute_offset_m
from seaspot.geo.pose_calibration import PoseCalibrator
from seaspot.geo.projection import locate_box
from seaspot.models.detector.config import DetectorConfig
from seaspot.models.detector.stages import estimate_camera_motion
from seaspot.models.simulation import SimulationConfig
from seaspot.models.simulation.camera import _compute_homographies, project_points, to_degrees
from seaspot.schemas import serialization
from seaspot.schemas.detection import Box
from seaspot.schemas.frame_batch import FrameBatch
from seaspot.schemas.image import YuvImage
from seaspot.schemas.pose import Pose, Rates
from seaspot.schemas.position import LatLon
from seaspot.schemas.window import Frame, Window

FLIGHT = SimulationConfig(seconds=2, width=320, height=180, fps=6, people=0, boats=0, debris=0)
HEIGHT_M, TEXEL_M, PIXEL = 60, 0.7, (200, 140)
TEXTURE = cv2.GaussianBlur(np.random.default_rng(0).normal(100, 120, (256, 256)), (0, 0), 2).astype(np.uint8)


def locate_flight(pitch_deg=-14, roll_deg=0, yaw_deg=20, speed_mps=10, shore_m=None, stripe_row=None, **logged):
    """Flies north. Returns the last calibrated window, the fix of `PIXEL`, and its error in metres."""
    times_s = np.arange(FLIGHT.frame_count) / FLIGHT.fps
    positions_m = np.column_stack([0 * times_s, speed_mps * times_s, 0 * times_s + HEIGHT_M])
    views = _compute_homographies(FLIGHT, positions_m, np.tile([yaw_deg, pitch_deg, roll_deg], (len(times_s), 1)))
    pixels = np.dstack(np.meshgrid(np.arange(FLIGHT.width), np.arange(FLIGHT.height))) + 0.5
    images, frames = [], []
    for index, (time_s, view) in enumerate(zip(times_s.tolist(), views, strict=True)):
        points_m = project_points(np.linalg.inv(view), pixels)
        ranges_m = np.linalg.norm(points_m - positions_m[index, :2], axis=2)
        texels = (points_m / TEXEL_M % len(TEXTURE)).astype(np.float32)
        water = cv2.remap(TEXTURE, texels, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)
        gray = 100 + (water - 100.0) * np.clip(2 - ranges_m / 200, 0, 1)
        gray[ranges_m > (shore_m or math.sqrt(HEIGHT_M * EQUATOR_RADIUS_M / 2))] = 200
        if stripe_row:
            gray[:stripe_row] = 250
        images.append(YuvImage.from_bgr(cv2.cvtColor(gray.astype(np.uint8), cv2.COLOR_GRAY2BGR)))
        position = to_degrees(FLIGHT, 0, speed_mps * time_s)
        pose = Pose(time_s, *position, HEIGHT_M, fov_deg=FLIGHT.fov_deg, rates=Rates(north_mps=speed_mps))
        frames.append(Frame(index + 1, time_s, pose=replace(pose, **logged)))
    calibrator = PoseCalibrator()
    for sequence, start in enumerate(range(0, len(frames), 3)):
        span_s, previous = (
            (sequence / 2, sequence / 2 + 0.5),
            (images[start - 1], times_s[start - 1]) if start else None,
        )
        window = Window("a", "a.mp4", sequence, *span_s, FLIGHT.width, FLIGHT.height, tuple(frames[start : start + 3]))
        batch = estimate_camera_motion(FrameBatch(window, tuple(images[start : start + 3]), previous), DetectorConfig())
        window, _ = calibrator.calibrate_window(serialization.decode(serialization.encode(batch.window), Window))
        calibrator = serialization.decode(serialization.encode(calibrator), PoseCalibrator)
    fix = locate_box(window, window.frames[-1].pose, Box.from_center(*PIXEL, 4, 4))
    expected = LatLon(*to_degrees(FLIGHT, *project_points(np.linalg.inv(views[-1]), np.array(PIXEL))))
    return window, fix, math.hypot(*compute_offset_m(fix.place, expected))


@pytest.mark.parametrize(("pitch_deg", "roll_deg", "yaw_deg"), [(-14, 0, 20), (-19, 3, -10), (-8, -4, 180)])
def test_horizon_gives_pitch_and_roll(pitch_deg, roll_deg, yaw_deg):
    window, fix, error_m = locate_flight(pitch_deg, roll_deg, yaw_deg)
    assert (window.middle_pose.pitch_deg, window.middle_pose.roll_deg) == pytest.approx((pitch_deg, roll_deg), abs=0.7)
    assert fix.is_estimate
    assert error_m < min(fix.radius_m, 25)


@pytest.mark.parametrize("shore_m", [250, 400, 800, 3000])
def test_radius_holds_the_object_if_the_line_is_a_shore(shore_m):
    _, fix, error_m = locate_flight(shore_m=shore_m, heading_deg=20)
    assert error_m < fix.radius_m
    assert fix.kind == "sea" or shore_m < 3000


def test_straight_edge_in_a_steep_view_is_no_horizon():
    window, fix, error_m = locate_flight(pitch_deg=-70, stripe_row=40)
    assert window.horizon
    assert window.middle_pose.roll_deg is None
    assert error_m < fix.radius_m


def test_horizon_gives_nothing_in_a_hover():
    window, fix, _ = locate_flight(speed_mps=0)
    assert window.horizon
    assert fix.kind == "aircraft"
