"""Estimates a camera's yaw and pitch from the water's motion in the image and the GPS velocity, where a log has none.

Over a plane, forward flight moves the image down and expands it, and the ratio of the two gives the pitch whatever the
height, the speed and the water's own motion. Sideways flight and a turn both move it sideways, and only a turn rotates
it much. That gives the direction of travel relative to the camera, and the course over ground then gives the yaw.
The camera is taken to be level, as on a gimbal. `horizon_attitude` handles a view with sky in it.
"""

import cmath
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..schemas.pose import Pose
from ..schemas.window import Frame, Window
from .ego_motion import GPS_VELOCITY_NOISE_MPS, compute_velocity_mps, select_registered_frames
from .pose_offsets import estimate_crab_angle
from .projection import compute_focal_px, get_content_box, is_panorama
from .similarity_transform import compute_transforms_to_last_frame

MAX_FLOW_SAMPLE_COUNT = 12  # six seconds, which averages out coordinates that are rounded to four decimals
MIN_DURATION_S = 0.7
MIN_SPEED_MPS = 3.0
MIN_SPEED_RATIO, MAX_SPEED_RATIO = 0.35, 2.2  # of the speed in the image to the GPS speed
MAX_SIDEWAYS_RATIO = 2.5  # of sideways to forward speed; beyond it, the image expands too little to show the pitch
MAX_CHI_SQUARED = 12.0
# A larger change of the vertical image motion may be a gimbal that tilts, so earlier samples are discarded.
MAX_FLOW_CHANGE_MPS, MAX_FLOW_CHANGE_FRACTION = 2.0, 0.3
MIN_TOP_DEPRESSION_DEG = 5.0  # with sky in view, the registered patches do not span the image as the model assumes
PATCH_VARIANCE = 0.07  # of the registered patches' coordinates, in units of the image's squared side
# Standard deviations. The first is on each axis, and matches the real clips that `ego_motion` cites, without its
# margin. From higher up the image resolves longer waves, whose speed grows with the square root of their length.
WAVE_SPEED_MPS, WAVE_REFERENCE_HEIGHT_M = 0.88, 40.0
EXPANSION_NOISE_PER_S = 0.002  # in one second of samples
EXPANSION_MODEL_ERROR = 0.08  # as a fraction of the expansion
# As fractions of the image's speed. Sideways flight shears the image, and RANSAC then fits only a band of it.
VERTICAL_EXPANSION_BIAS, SIDEWAYS_EXPANSION_BIAS = 0.015, 0.04
MIN_PITCH_ERROR_DEG = 0.7
HEADING_ERROR_DEG = 6.0  # of a camera that is taken to look along the aircraft's logged heading

_DEPRESSION_GRID_DEG = np.arange(10.0, 90.5, 1.0)


class FlowSample(NamedTuple):
    """The image motion during one window. Rates are per second, and lengths are in units of the focal length."""

    duration_s: float
    right_rate: float
    down_rate: float
    expansion_rate: float
    rotation_rate: float  # in radians, clockwise in the image
    height_m: float
    climb_mps: float
    east_mps: float
    north_mps: float


class Attitude(NamedTuple):
    """An estimate for the end of the latest sample. Each `*_error_deg` is a standard deviation."""

    yaw_deg: float
    yaw_error_deg: float
    yaw_rate_deg_s: float
    pitch_deg: float
    pitch_error_deg: float  # of the roll too
    roll_deg: float | None = None


class SolvedMotion(NamedTuple):
    """The mean motion over the samples. Each array has one element for each candidate depression."""

    camera_velocity: np.ndarray  # forward + i·right, in m/s, from the image
    ground_velocity: np.ndarray  # north + i·east, in m/s, from the GPS and rotated by the turn since each sample
    yaw_rate: np.ndarray  # of the latest sample, in radians per second
    wave_factor: float = 1.0  # of the waves' speed, relative to that in a steep view


def update_flow_samples(samples: list[FlowSample], window: Window, frames: Sequence[Frame]) -> list[FlowSample]:
    """Returns the consecutive samples at one pitch that end with `frames`. It is empty if those give no evidence."""
    if (sample := _measure_flow(window, select_registered_frames(frames))) is None:
        return []
    if samples:
        mean_rate = sum(earlier.down_rate for earlier in samples) / len(samples)
        limit = max(MAX_FLOW_CHANGE_MPS / sample.height_m, MAX_FLOW_CHANGE_FRACTION * abs(mean_rate))
        if abs(sample.down_rate - mean_rate) > limit:
            return [sample]
    return [*samples, sample][-MAX_FLOW_SAMPLE_COUNT:]


def estimate_attitude(window: Window, pose: Pose, samples: Sequence[FlowSample]) -> Attitude | None:
    """Returns the camera's attitude, or None in a hover and where the image motion does not fit the GPS velocity.

    `pose` is the window's, with the error of its height in `accuracy`. Its pitch, if known, constrains the estimate.
    """
    total_s = sum(sample.duration_s for sample in samples)
    if total_s < MIN_DURATION_S or not (pose.fov_deg and pose.height_m):
        return None
    focal_px, content = compute_focal_px(window, pose, pose.fov_deg), get_content_box(window)
    image_size = content.width * window.pixel_aspect / focal_px, content.height / focal_px
    motion, chi_squared = _solve_motion(samples, *(PATCH_VARIANCE * side**2 for side in image_size))
    chi_squared += compute_speed_chi_squared(motion, pose, total_s)
    if pose.pitch_deg is not None:
        chi_squared += ((_DEPRESSION_GRID_DEG + pose.pitch_deg) / max(pose.accuracy.tilt_deg, 1)) ** 2
    elif abs(motion.camera_velocity[-1].imag) > MAX_SIDEWAYS_RATIO * abs(motion.camera_velocity[-1].real):
        return None
    weights = compute_posterior(chi_squared, 1.0)
    top_depression_deg = weights @ _DEPRESSION_GRID_DEG - math.degrees(math.atan(image_size[1] / 2))
    if chi_squared.min() > MAX_CHI_SQUARED or top_depression_deg < MIN_TOP_DEPRESSION_DEG:
        return None
    return summarize_attitude(motion, pose, total_s, _DEPRESSION_GRID_DEG, weights, MIN_PITCH_ERROR_DEG)


def average_motion(
    duration_s: np.ndarray, camera_velocity: np.ndarray, ground_velocity: np.ndarray, yaw_rate: np.ndarray
) -> SolvedMotion:
    """Averages over the samples, which are the last axis of each array."""
    turns = yaw_rate * duration_s
    turns_since = turns.sum(axis=1, keepdims=True) - turns.cumsum(axis=1) + turns / 2
    weights = duration_s / duration_s.sum()
    return SolvedMotion(
        camera_velocity @ weights, (ground_velocity * np.exp(1j * turns_since)) @ weights, yaw_rate[:, -1]
    )


def compute_speed_chi_squared(motion: SolvedMotion, pose: Pose, total_s: float) -> np.ndarray:
    """Returns the misfit between the speed in the image and the GPS speed, over `total_s` of samples."""
    speed_mps = np.abs(motion.ground_velocity)
    scale_error = math.hypot(pose.accuracy.height_m / (pose.height_m or 1), pose.accuracy.lens)
    variance = _compute_velocity_error_mps(motion, pose, total_s) ** 2 + (scale_error * speed_mps) ** 2
    return (np.abs(motion.camera_velocity) - speed_mps) ** 2 / variance


def compute_posterior(chi_squared: np.ndarray, prior: np.ndarray | float) -> np.ndarray:
    """Returns weights that sum to 1."""
    weights = prior * np.exp((chi_squared.min() - chi_squared) / 2)
    return weights / weights.sum()


def summarize_attitude(
    motion: SolvedMotion,
    pose: Pose,
    total_s: float,
    depressions_deg: np.ndarray,
    weights: np.ndarray,
    min_pitch_error_deg: float,
    min_speed_mps: float = MIN_SPEED_MPS,
) -> Attitude | None:
    """Returns the attitude for a posterior over `depressions_deg`. None in a hover, or if the speeds differ grossly."""
    depression_deg = float(weights @ depressions_deg)
    index = int(np.abs(depressions_deg - depression_deg).argmin())
    speed_mps, image_speed_mps = abs(motion.ground_velocity[index]), abs(motion.camera_velocity[index])
    if (
        speed_mps < max(min_speed_mps, 3 * _compute_gps_error_mps(pose, total_s))
        or not MIN_SPEED_RATIO < image_speed_mps / speed_mps < MAX_SPEED_RATIO
    ):
        return None
    crab_spread_deg = _compute_rms(np.angle(motion.camera_velocity / motion.camera_velocity[index], deg=True), weights)
    velocity_error_mps = _compute_velocity_error_mps(motion, pose, total_s)
    wave_error_deg = math.degrees(velocity_error_mps / math.sqrt(speed_mps * image_speed_mps))
    crab = estimate_crab_angle(
        math.degrees(cmath.phase(motion.camera_velocity[index])), math.hypot(wave_error_deg, crab_spread_deg)
    )
    return Attitude(
        (math.degrees(cmath.phase(motion.ground_velocity[index])) - crab.value) % 360,
        crab.sigma,
        math.degrees(motion.yaw_rate[index]),
        -depression_deg,
        math.hypot(_compute_rms(depressions_deg - depression_deg, weights), min_pitch_error_deg),
    )


def _compute_gps_error_mps(pose: Pose, total_s: float) -> float:
    return math.hypot(GPS_VELOCITY_NOISE_MPS, 2 * pose.accuracy.coarse_m) / max(total_s, 1)


def _compute_velocity_error_mps(motion: SolvedMotion, pose: Pose, total_s: float) -> float:
    wave_speed_mps = motion.wave_factor * WAVE_SPEED_MPS * math.sqrt((pose.height_m or 0) / WAVE_REFERENCE_HEIGHT_M)
    return math.hypot(wave_speed_mps, _compute_gps_error_mps(pose, total_s))


def _solve_motion(
    samples: Sequence[FlowSample], x_variance: float, y_variance: float
) -> tuple[SolvedMotion, np.ndarray]:
    """Inverts the least-squares similarity transform of a plane's optical flow, for patches with these variances.

    Also returns the chi-squared of the measured expansion, for each depression of the grid.
    """
    duration_s, right, down, expansion, rotation, height_m, climb_mps, east_mps, north_mps = np.array(samples).T
    depressions = np.radians(_DEPRESSION_GRID_DEG)[:, None]
    sin, cos = np.sin(depressions), np.cos(depressions)
    y_fraction, climb = y_variance / (x_variance + y_variance), climb_mps / height_m

    forward = (down - climb * sin * cos * (1 - y_variance)) / (sin**2 + y_variance * cos**2)
    predicted_expansion = forward * sin * cos * (1 + y_fraction) + climb * (y_fraction * cos**2 - sin**2)
    determinant = sin**2 + cos**2 * (1 + x_variance) * y_fraction
    sideways = (rotation * cos * (1 + x_variance) - right * sin) / determinant
    yaw_rate = -(rotation * sin + right * cos * y_fraction) / determinant

    weights = duration_s / duration_s.sum()
    expansion_variance = (
        EXPANSION_NOISE_PER_S**2 / duration_s.sum()
        + (EXPANSION_MODEL_ERROR * expansion @ weights) ** 2
        + (np.hypot(SIDEWAYS_EXPANSION_BIAS * right, VERTICAL_EXPANSION_BIAS * down) @ weights) ** 2
    )
    motion = average_motion(duration_s, (forward + 1j * sideways) * height_m, north_mps + 1j * east_mps, yaw_rate)
    return motion, ((expansion - predicted_expansion) @ weights) ** 2 / expansion_variance


def _measure_flow(window: Window, frames: Sequence[Frame]) -> FlowSample | None:
    start, end = (frames[0].pose, frames[-1].pose) if frames else (None, None)
    if not (start and end and start.height_m and end.height_m and start.fov_deg and end.fov_deg):
        return None
    is_zooming = not math.isclose(start.fov_deg, end.fov_deg, rel_tol=0.001)
    if min(start.height_m, end.height_m) < 1 or is_zooming or is_panorama(window, end):
        return None
    duration_s, transform = frames[-1].time_s - frames[0].time_s, compute_transforms_to_last_frame(frames[1:])[1]
    center, log_factor = complex(*get_content_box(window).center), cmath.log(transform.factor)
    shift = (transform(center) - center) / cmath.sqrt(transform.factor) / compute_focal_px(window, end, end.fov_deg)
    changes = shift.real * window.pixel_aspect, shift.imag, log_factor.real, log_factor.imag
    velocity = compute_velocity_mps(start, end)
    return FlowSample(
        duration_s,
        *(change / duration_s for change in changes),
        height_m=(start.height_m + end.height_m) / 2,
        climb_mps=(end.height_m - start.height_m) / duration_s,
        east_mps=velocity.real,
        north_mps=velocity.imag,
    )


def _compute_rms(values: np.ndarray, weights: np.ndarray) -> float:
    return math.sqrt(weights @ values**2)
