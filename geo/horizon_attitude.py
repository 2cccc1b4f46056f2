"""Estimates a camera's pitch and roll from the horizon, and its yaw from the water's flow below it and the GPS.

A straight edge need not be the horizon: a shore lies below it by the height divided by the distance, and a skyline
above it. So the line's depression has a prior, which the flow updates: a plane's flow vanishes at its true horizon.
A line that the flow does not confirm, such as a quay under the aircraft, gives no estimate.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..schemas.horizon import Horizon
from ..schemas.pose import Pose
from ..schemas.window import Frame, Window
from .attitude_estimation import (
    MAX_CHI_SQUARED,
    MAX_FLOW_SAMPLE_COUNT,
    MIN_DURATION_S,
    Attitude,
    SolvedMotion,
    average_motion,
    compute_posterior,
    compute_speed_chi_squared,
    summarize_attitude,
)
from .ego_motion import MIN_SPEED_MPS, compute_velocity_mps
from .projection import MIN_HEIGHT_M, compute_focal_px, compute_horizon_dip, get_content_box, is_panorama

MAX_LINE_SHIFT = 0.012  # in content widths, about 1°; after a larger one the gimbal has tilted, or the line is another
MAX_SHORE_DEPRESSION_DEG = 6.0  # a nearer shore is no measure of the roll
# The prior of the line's depression below the sea horizon: (weight, mean, standard deviation), in degrees.
LINE_PRIOR = (
    (0.62, 0.0, 0.3),  # the horizon itself
    (0.25, 1.0, 1.0),  # a far shore, or the limit of visibility
    (0.06, 4.0, 3.0),  # a near shore
    (0.05, -0.5, 1.0),  # a skyline or a cloud, above a horizon that does not show
    (0.02, 20.0, 20.0),  # any other straight edge
)
LINE_ERROR_DEG = 0.3
# Standard deviations of the flow that the model leaves unexplained, as a root mean square over the water.
FLOW_NOISE_PER_S = 0.003  # in focal lengths, in one second of samples
FLOW_MODEL_ERROR = 0.15  # as a fraction of the flow that the travel causes
GRAZING_WAVE_FACTOR = 2.0  # a grazing view resolves only long waves, which are fast

_OFFSETS_DEG = np.concatenate([np.arange(-3, 6, 0.5), np.arange(6, 12, 1.0), np.arange(12, 60, 4.0)])
_PRIOR = np.gradient(_OFFSETS_DEG) * sum(
    weight / sigma * np.exp(-0.5 * ((_OFFSETS_DEG - mean) / sigma) ** 2) for weight, mean, sigma in LINE_PRIOR
)
_COLUMN_FRACTIONS, _ROW_FRACTIONS = np.linspace(-0.4, 0.4, 4), np.linspace(0.15, 0.9, 4)


class HorizonSample(NamedTuple):
    """One window's horizon, and the aircraft's motion during it."""

    horizon: Horizon
    fov_deg: float
    height_m: float
    climb_mps: float
    east_mps: float
    north_mps: float


def build_flow_basis(points: np.ndarray) -> np.ndarray:
    """Returns the eight fields (point, field) that span a plane's instantaneous flow. Vectors are x + i·y."""
    x, y, one = np.real(points), np.imag(points), np.ones_like(points)
    return np.stack([one, x, y, 1j * one, 1j * x, 1j * y, x * points, y * points], axis=1)


def update_horizon_samples(
    samples: list[HorizonSample], window: Window, frames: Sequence[Frame]
) -> list[HorizonSample]:
    """Returns the consecutive samples of one line that end with `window`. It is empty if that gives no evidence."""
    start, end, horizon = frames[0].pose, frames[-1].pose, window.horizon
    if not (horizon and start and end and start.height_m and end.height_m and end.fov_deg):
        return []
    if end.height_m < MIN_HEIGHT_M or start.fov_deg != end.fov_deg or is_panorama(window, end):
        return []
    velocity, climb_mps = compute_velocity_mps(start, end), (end.height_m - start.height_m) / horizon.duration_s
    sample = HorizonSample(horizon, end.fov_deg, end.height_m, climb_mps, velocity.real, velocity.imag)
    if any(
        earlier.fov_deg != sample.fov_deg or abs(earlier.horizon.center_y - horizon.center_y) > MAX_LINE_SHIFT
        for earlier in samples
    ):
        return [sample]
    return [*samples, sample][-MAX_FLOW_SAMPLE_COUNT:]


def estimate_attitude_from_horizon(window: Window, pose: Pose, samples: Sequence[HorizonSample]) -> Attitude | None:
    """Returns the camera's attitude, or None in a hover and where the flow does not fit the line or the GPS velocity.

    `pose` is as for `estimate_attitude`.
    """
    total_s = sum(sample.horizon.duration_s for sample in samples)
    if (
        len(samples) < 2
        or total_s < MIN_DURATION_S
        or not (pose.fov_deg and pose.height_m and pose.height_m >= MIN_HEIGHT_M)
    ):
        return None
    content, horizon = get_content_box(window), samples[-1].horizon
    scale = content.width / compute_focal_px(window, pose, pose.fov_deg)  # focal lengths in one content width
    roll = -math.atan(horizon.slope / window.pixel_aspect)
    elevation = math.atan(-horizon.center_y * scale * math.cos(roll))  # of the line, above the optical axis
    depressions_deg = math.degrees(elevation + compute_horizon_dip(pose.height_m)) + _OFFSETS_DEG

    columns = _COLUMN_FRACTIONS
    top = horizon.center_y + horizon.slope * columns
    points = (columns + 1j * (top + _ROW_FRACTIONS[:, None] * (content.height / content.width / 2 - top))).ravel()
    flows = np.array([sample.horizon.flow for sample in samples]) @ build_flow_basis(points).T
    # The line's own movement is the camera's change of pitch and roll, and no travel.
    first, span_s = samples[0].horizon, total_s - samples[0].horizon.duration_s
    flows -= 1j * (horizon.center_y - first.center_y + (horizon.slope - first.slope) * points) / span_s

    def to_level_camera(vectors: np.ndarray) -> np.ndarray:
        return (np.real(vectors) * window.pixel_aspect + 1j * np.imag(vectors)) * scale * np.exp(1j * roll)

    motion, residual, travel_flow = _solve_motion(
        samples, to_level_camera(points), to_level_camera(flows), np.radians(depressions_deg)
    )
    chi_squared = residual**2 / (FLOW_NOISE_PER_S**2 / total_s + (FLOW_MODEL_ERROR * travel_flow) ** 2)
    chi_squared += compute_speed_chi_squared(motion, pose, total_s)
    if pose.pitch_deg is not None:
        chi_squared += ((depressions_deg + pose.pitch_deg) / max(pose.accuracy.tilt_deg, 1)) ** 2
    weights = compute_posterior(chi_squared, _PRIOR)
    if weights @ chi_squared > MAX_CHI_SQUARED or weights @ _OFFSETS_DEG > MAX_SHORE_DEPRESSION_DEG:
        return None
    # An error in the focal length moves the line and the pixels below the center in the same direction.
    min_error_deg = math.hypot(LINE_ERROR_DEG, math.degrees(elevation) * pose.accuracy.lens)
    attitude = summarize_attitude(motion, pose, total_s, depressions_deg, weights, min_error_deg, MIN_SPEED_MPS)
    return attitude and attitude._replace(roll_deg=math.degrees(roll))


def _solve_motion(
    samples: Sequence[HorizonSample], points: np.ndarray, flows: np.ndarray, depressions: np.ndarray
) -> tuple[SolvedMotion, np.ndarray, float]:
    """Fits the velocity and the yaw rate to `flows` (sample, point), for each of `depressions`.

    Also returns the root mean square of each fit's residual, and that of the mean flow without its constant part.
    """
    duration_s = np.array([sample.horizon.duration_s for sample in samples])
    height_m, climb_mps, east_mps, north_mps = np.array([sample[2:] for sample in samples]).T
    sin, cos = np.sin(depressions)[:, None], np.cos(depressions)[:, None]
    descent = sin + np.imag(points) * cos  # the height divided by the depth
    fields = np.stack(
        np.broadcast_arrays(
            descent * (points * cos + 1j * sin),  # forward
            -descent,  # right
            -cos * (1 + np.real(points) * points) - 1j * sin * points,  # yaw
        ),
        axis=2,
    )  # depression, point, field
    climb_field = descent * (1j * cos - points * sin)
    targets = flows.T - climb_field[..., None] * (climb_mps / height_m)  # depression, point, sample
    adjoint = fields.conj().transpose(0, 2, 1)
    rates = np.linalg.solve(np.real(adjoint @ fields), np.real(adjoint @ targets))
    weights = duration_s / duration_s.sum()
    residual = np.sqrt(np.mean(np.abs((targets - fields @ rates) @ weights) ** 2, axis=1))
    velocities = (rates[:, 0] + 1j * rates[:, 1]) * height_m
    motion = average_motion(duration_s, velocities, north_mps + 1j * east_mps, rates[:, 2])
    return motion._replace(wave_factor=GRAZING_WAVE_FACTOR), residual, float(np.std(weights @ flows))
