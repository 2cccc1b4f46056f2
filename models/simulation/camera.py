"""A pinhole camera over a flat sea. Positions are meters east and north of the start."""

import itertools
import math
from dataclasses import dataclass
from datetime import timedelta

import numpy as np

from ...schemas.pose import Pose
from .config import SimulationConfig
from .sampling import Rng

_TURN_DURATION_S = 4  # for a right angle
_ACCELERATION_MPS2, _YAW_RATE_DEG_S = 2.5, 60  # at a waypoint
_EQUATOR_M, _ECCENTRICITY_SQUARED = 6378137.0, 6.69437999014e-3  # WGS84


@dataclass(frozen=True)
class SimulatedCamera:
    """The camera's trajectory. Each array has one row per frame."""

    config: SimulationConfig
    times_s: np.ndarray
    positions_m: np.ndarray  # east, north, up
    angles_deg: np.ndarray  # yaw, pitch, roll
    homographies: np.ndarray  # homographies from the sea to pixels

    def get_pose(self, index: int) -> Pose:
        time_s, (east, north, up) = float(self.times_s[index]), self.positions_m[index].tolist()
        yaw, pitch, roll = self.angles_deg[index].tolist()
        latitude, longitude = to_degrees(self.config, east, north)
        taken_at = self.config.started_at + timedelta(seconds=time_s)
        return Pose(time_s, latitude, longitude, up, yaw % 360, pitch, roll, self.config.fov_deg, taken_at)


def simulate_camera(rng: Rng, config: SimulationConfig) -> SimulatedCamera:
    times_s = np.arange(config.frame_count) / config.fps
    track_m, course_deg = (
        _follow_waypoints(config, times_s) if config.waypoints_m else _follow_path(rng, config, times_s)
    )
    positions_m = np.column_stack([track_m, np.full_like(times_s, config.height_m)])
    positions_m += sample_smooth_noise(rng, times_s, 3, (4, 15)) * 0.15
    angles = (
        sample_smooth_noise(rng, times_s, 3, (2, 9)) * 0.12 + sample_smooth_noise(rng, times_s, 3, (0.2, 0.8)) * 0.015
    )
    angles[:, 0] += course_deg + config.crab_deg
    angles[:, 1] += config.pitch_deg
    return SimulatedCamera(config, times_s, positions_m, angles, _compute_homographies(config, positions_m, angles))


def sample_smooth_noise(rng: Rng, times_s: np.ndarray, column_count: int, periods_s: tuple[float, float]) -> np.ndarray:
    """Returns smooth noise of unit standard deviation: a sum of four sinusoids for each column."""
    rates, phases = math.tau / rng.uniform(*periods_s, (4, column_count)), rng.uniform(0, math.tau, (4, column_count))
    return np.sin(times_s[:, None, None] * rates + phases).sum(axis=1) / math.sqrt(2)


def project_points(views: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Applies homographies to points, with broadcasting. A point behind the camera maps far outside the image."""
    mapped = np.einsum("...ij,...j->...i", views[..., :2], points) + views[..., 2]
    return np.where(mapped[..., 2:] > 1e-9, mapped[..., :2] / np.maximum(mapped[..., 2:], 1e-9), 1e9)


def compute_jacobians(views: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Returns the 2×2 Jacobians from sea meters to pixels at `points`."""
    depth = (views[..., 2, :2] * points).sum(axis=-1) + views[..., 2, 2]
    return (views[..., :2, :2] - project_points(views, points)[..., None] * views[..., 2:, :2]) / depth[..., None, None]


def to_degrees(config: SimulationConfig, east_m: float, north_m: float) -> tuple[float, float]:
    """Returns latitude and longitude, using the ellipsoid's curvature at the start. North is true north everywhere."""
    start = math.radians(config.latitude)
    curvature_term = 1 - _ECCENTRICITY_SQUARED * math.sin(start) ** 2
    meridian_m = _EQUATOR_M * (1 - _ECCENTRICITY_SQUARED) / curvature_term**1.5
    parallel_m = _EQUATOR_M / math.sqrt(curvature_term) * math.cos(start)
    longitude = config.longitude + math.degrees(east_m / parallel_m)
    return config.latitude + math.degrees(north_m / meridian_m), (longitude + 180) % 360 - 180


def _follow_path(rng: Rng, config: SimulationConfig, times_s: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns the positions and the courses along `config.path`, which starts in a random direction."""
    course_deg = rng.uniform(0, 360) + _compute_course_change_deg(config, times_s)
    step_m = 0 if config.path == "hover" else config.speed_mps / config.fps
    steps = np.column_stack([np.sin(np.radians(course_deg)), np.cos(np.radians(course_deg))]) * step_m
    return np.cumsum(steps, axis=0) - steps[0], course_deg


def _follow_waypoints(config: SimulationConfig, times_s: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns the positions and the headings of a multirotor that stops at each waypoint, and yaws as it leaves."""
    waypoints_m = np.array(config.waypoints_m, float)
    courses_deg = np.unwrap(np.degrees(np.arctan2(*np.diff(waypoints_m, axis=0).T)), period=360)
    turns_deg = np.diff(courses_deg, prepend=courses_deg[0])
    positions_m, headings_deg = np.tile(waypoints_m[0], (len(times_s), 1)), np.full_like(times_s, courses_deg[0])
    start_s = 0.0
    for (first, last), turn_deg in zip(itertools.pairwise(waypoints_m), turns_deg, strict=True):
        length_m = math.dist(first, last)
        speed_mps = min(config.speed_mps, math.sqrt(length_m * _ACCELERATION_MPS2))
        ramp_s = speed_mps / _ACCELERATION_MPS2
        duration_s = length_m / speed_mps + ramp_s
        elapsed_s = np.clip(times_s - start_s, 0, duration_s)
        accelerating_s, braking_s = np.minimum(elapsed_s, ramp_s), np.maximum(elapsed_s - duration_s + ramp_s, 0)
        distances_m = speed_mps * (elapsed_s - accelerating_s + (accelerating_s**2 - braking_s**2) / (2 * ramp_s))
        positions_m += np.outer(distances_m / length_m, last - first)
        headings_deg += np.sign(turn_deg) * np.clip((times_s - start_s) * _YAW_RATE_DEG_S, 0, abs(turn_deg))
        start_s += duration_s
    return positions_m, headings_deg


def _compute_course_change_deg(config: SimulationConfig, times_s: np.ndarray) -> np.ndarray:
    """Returns the change of course. A search flies parallel legs one image width apart, with rounded corners."""
    if config.path != "search":
        return np.zeros_like(times_s)
    leg_s = min(config.seconds / 4, 60)
    cross_s = max(0, config.width * config.meters_per_px / config.speed_mps - _TURN_DURATION_S * 4 / math.pi)
    knots_s = np.cumsum([0, *[leg_s, _TURN_DURATION_S, cross_s, _TURN_DURATION_S] * 2])
    return np.interp(times_s % knots_s[-1], knots_s, [0, 0, 90, 90, 180, 180, 90, 90, 0])


def _compute_homographies(config: SimulationConfig, positions_m: np.ndarray, angles_deg: np.ndarray) -> np.ndarray:
    yaw, pitch, roll = np.radians(angles_deg).T
    forward = np.column_stack([np.sin(yaw) * np.cos(pitch), np.cos(yaw) * np.cos(pitch), np.sin(pitch)])
    horizontal = np.column_stack([np.cos(yaw), -np.sin(yaw), np.zeros_like(yaw)])
    right = horizontal * np.cos(roll)[:, None] + np.cross(forward, horizontal) * np.sin(roll)[:, None]
    axes = np.stack([right, np.cross(forward, right), forward], axis=1)
    intrinsics = np.array([[config.focal_px, 0, config.width / 2], [0, config.focal_px, config.height / 2], [0, 0, 1]])
    return intrinsics @ np.concatenate([axes[..., :2], -axes @ positions_m[..., None]], axis=2)
