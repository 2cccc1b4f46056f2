"""Bayesian estimates of the offsets in a logged height and yaw, on a grid.

Each prior is a mixture: most logs are right to within their `Accuracy`, and a few are far out. So an estimate stays
tight while image motion agrees with the log, and widens or moves when it does not.
"""

import bisect
import cmath
import functools
import itertools
import math
import statistics
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..schemas.pose import Pose
from .ego_motion import MotionSample
from .geodesy import compute_angle_difference_deg

CREDIBLE_MASS = 0.96  # a little over 95%, as the radius also has to hold the other errors
MAD_TO_SIGMA = 1.48
SIGMAS_95 = 1.96
SIGMAS_ONE_SIDED_95 = 1.645
MIN_WIDENING = 1.25  # of the logged standard deviation; less is ignored, so that ordinary poses stay as logged
RECENT_SAMPLE_COUNT = 5

# Prior weights, relative to 1 for "the log is right".
HIGH_LAUNCH_WEIGHT = 0.6
CORROBORATED_HIGH_LAUNCH_WEIGHT = 0.02  # where the logged altitude puts the take-off point at sea level
HIGH_LAUNCH_MEAN_M = 20.0
SECOND_SOURCE_WEIGHT = 0.5
COMPASS_DISTURBANCE_WEIGHT = 0.04
GROSS_ERROR_WEIGHT = 0.005  # uniform over the grid
SIDEWAYS_FLIGHT_WEIGHT = 0.3  # likewise, relative to 1 for "the camera looks roughly along the course"

ALTITUDE_ERROR_M = 3.0  # one standard deviation of a second source's height, where that source is right
COMPASS_DISTURBANCE_DEG = 15.0  # one standard deviation, as on a steel deck
CRAB_ANGLE_DEG = 20.0  # one standard deviation, in forward flight

_MIN_EXPONENT = -300.0  # arithmetic on the subnormal numbers that a lower one gives is many times slower
_GRID_STEP = 0.5
_HEIGHT_GRID_M = np.arange(-200, 250, _GRID_STEP)
_YAW_GRID_DEG = np.arange(-180, 180, _GRID_STEP)


class Offset(NamedTuple):
    """A correction to add to a logged value, and the standard deviation of the result."""

    value: float
    sigma: float


def estimate_height_offset(pose: Pose, samples: Sequence[MotionSample]) -> Offset:
    """Estimates the true height above the water minus `pose.height_m`, in metres."""
    grid, sigma_m, ambiguity = _HEIGHT_GRID_M, pose.accuracy.height_m, pose.ambiguity
    second_offset_m = ambiguity.height_offset_m
    is_corroborated = second_offset_m is not None and abs(second_offset_m) <= ALTITUDE_ERROR_M
    nominal_prior, fault_prior, prior_estimate = _build_height_prior(
        sigma_m, ambiguity.is_water_level_assumed, is_corroborated, None if is_corroborated else second_offset_m
    )
    if not samples:
        return prior_estimate

    def measure(selection: Sequence[MotionSample]) -> tuple[float, float, float]:
        """The offset, the height that it gives, and that height's relative error."""
        offsets_m = [sample.height_offset_m for sample in selection]
        errors = [sample.height_error for sample in selection]
        offset_m = _compute_weighted_median(offsets_m, errors)
        height_m = max(offset_m + statistics.median(sample.logged_height_m for sample in selection), 1.0)
        return (
            offset_m,
            height_m,
            _combine_errors(selection, errors, [(value - offset_m) / height_m for value in offsets_m]),
        )

    offset_m, height_m, error = measure(samples)
    recent_offset_m, recent_height_m, recent_error = measure(samples[-RECENT_SAMPLE_COUNT:])
    if abs(recent_offset_m - offset_m) > 2 * recent_error * recent_height_m:  # as on crossing a cliff's edge
        offset_m, height_m, error = recent_offset_m, recent_height_m, recent_error
    likelihood = _compute_normal((grid - offset_m) / height_m, error)
    estimate = _summarize(grid, nominal_prior * likelihood, fault_prior * likelihood, sigma_m)
    is_confirmed = second_offset_m is not None and abs(estimate.value - second_offset_m) <= 2 * ALTITUDE_ERROR_M
    if is_confirmed:
        return estimate
    if ambiguity.is_water_level_assumed and not is_corroborated:
        # Waves can hide a high launch, so the prior's range narrows only to the measurement's upper confidence limit.
        upper_limit_m = offset_m + SIGMAS_ONE_SIDED_95 * error * height_m
        unexcluded_sigma_m = min((upper_limit_m - estimate.value) / SIGMAS_95, prior_estimate.sigma)
        estimate = estimate._replace(sigma=max(estimate.sigma, unexcluded_sigma_m))
    return _cover_logged_value(estimate, sigma_m)


def estimate_yaw_offset(pose: Pose, samples: Sequence[MotionSample]) -> Offset:
    """Estimates the camera's true yaw minus `pose.yaw_deg`, in degrees."""
    grid, sigma_deg = _YAW_GRID_DEG, pose.accuracy.yaw_deg
    heading_offset_deg = pose.ambiguity.yaw_offset_deg
    nominal_prior, fault_prior, prior_estimate = _build_yaw_prior(sigma_deg, heading_offset_deg)
    if not samples:
        return prior_estimate

    # Angles are taken relative to their circular mean, so that the median is not split at ±180°.
    offsets_deg, errors = [sample.yaw_offset_deg for sample in samples], [sample.yaw_error for sample in samples]
    mean_deg = math.degrees(cmath.phase(sum(cmath.rect(1, math.radians(value)) for value in offsets_deg)))
    offset_deg = mean_deg + _compute_weighted_median(
        [math.remainder(value - mean_deg, 360) for value in offsets_deg], errors
    )
    error = _combine_errors(
        samples, errors, [math.radians(math.remainder(value - offset_deg, 360)) for value in offsets_deg]
    )
    likelihood = _compute_normal(_wrap_deg(grid - offset_deg), math.degrees(error))
    estimate = _summarize(grid, nominal_prior * likelihood, fault_prior * likelihood, sigma_deg, is_angle=True)
    is_confirmed = (
        heading_offset_deg is not None
        and abs(compute_angle_difference_deg(estimate.value, heading_offset_deg)) <= 2 * sigma_deg
    )
    return estimate if is_confirmed else _cover_logged_value(estimate, sigma_deg)


def estimate_crab_angle(measured_deg: float, error_deg: float) -> Offset:
    """Estimates the course over ground minus the camera's yaw, from a measurement and its standard deviation."""
    grid = _YAW_GRID_DEG
    prior = _compute_normal(grid, CRAB_ANGLE_DEG) + SIDEWAYS_FLIGHT_WEIGHT / len(grid)
    posterior = prior * _compute_normal(_wrap_deg(grid - measured_deg), error_deg)
    return _summarize(grid, np.zeros_like(grid), posterior, 0.0, is_angle=True)


class _Prior(NamedTuple):
    nominal_mass: np.ndarray
    fault_mass: np.ndarray
    estimate: Offset  # with no samples


@functools.lru_cache(16)  # consecutive windows mostly have the same prior
def _build_height_prior(
    sigma_m: float, is_water_level_assumed: bool, is_corroborated: bool, conflicting_offset_m: float | None
) -> _Prior:
    grid = _HEIGHT_GRID_M
    nominal_mass, fault_mass = _compute_normal(grid, sigma_m), np.full_like(grid, GROSS_ERROR_WEIGHT / len(grid))
    if is_water_level_assumed:
        weight = CORROBORATED_HIGH_LAUNCH_WEIGHT if is_corroborated else HIGH_LAUNCH_WEIGHT
        fault_mass += weight * _normalize((grid >= 0) * np.exp(-grid / HIGH_LAUNCH_MEAN_M))
    if conflicting_offset_m is not None:
        fault_mass += SECOND_SOURCE_WEIGHT * _compute_normal(grid - conflicting_offset_m, ALTITUDE_ERROR_M)
    return _Prior(nominal_mass, fault_mass, _summarize(grid, nominal_mass, fault_mass, sigma_m))


@functools.lru_cache(16)
def _build_yaw_prior(sigma_deg: float, heading_offset_deg: float | None) -> _Prior:
    grid = _YAW_GRID_DEG
    nominal_mass = _compute_normal(grid, sigma_deg)
    fault_mass = COMPASS_DISTURBANCE_WEIGHT * _compute_normal(grid, COMPASS_DISTURBANCE_DEG)
    fault_mass += GROSS_ERROR_WEIGHT / len(grid)
    if heading_offset_deg is not None:
        fault_mass += SECOND_SOURCE_WEIGHT * _compute_normal(_wrap_deg(grid - heading_offset_deg), sigma_deg)
    return _Prior(nominal_mass, fault_mass, _summarize(grid, nominal_mass, fault_mass, sigma_deg, is_angle=True))


def _summarize(
    grid: np.ndarray, nominal_mass: np.ndarray, fault_mass: np.ndarray, nominal_sigma: float, is_angle: bool = False
) -> Offset:
    """Keeps the logged value while "the log is right" is the likelier hypothesis, and otherwise takes the mode."""
    index = int(grid.searchsorted(0) if nominal_mass.sum() >= fault_mass.sum() else fault_mass.argmax())
    step_counts = np.abs(np.arange(len(grid)) - index)
    if is_angle:
        step_counts = np.minimum(step_counts, len(grid) - step_counts)
    cumulative_mass = np.bincount(step_counts, nominal_mass + fault_mass).cumsum()
    value = float(grid[index])
    sigma = int(cumulative_mass.searchsorted(CREDIBLE_MASS * cumulative_mass[-1])) * _GRID_STEP / SIGMAS_95
    return Offset(value, sigma if sigma > MIN_WIDENING * nominal_sigma else nominal_sigma)


def _cover_logged_value(estimate: Offset, logged_sigma: float) -> Offset:
    """Widens a correction that only image motion supports until it holds the logged value too: waves can mislead it."""
    return estimate._replace(sigma=max(estimate.sigma, abs(estimate.value) / SIGMAS_95 + logged_sigma))


def _combine_errors(samples: Sequence[MotionSample], systematic_errors: list[float], residuals: list[float]) -> float:
    """The relative error of the samples' weighted median. Neighbouring samples share GPS records, so count half."""
    scatter = max(
        MAD_TO_SIGMA * statistics.median(map(abs, residuals)),
        statistics.median(sample.random_error for sample in samples),
    )
    systematic_error = _compute_weighted_median(systematic_errors, systematic_errors)
    return math.hypot(systematic_error, scatter / math.sqrt(max(len(samples) / 2, 1)))


def _compute_weighted_median(values: list[float], errors: list[float]) -> float:
    """Uses lists, because NumPy is slower on so few elements."""
    pairs = sorted(zip(values, errors, strict=True))
    cumulative_weights = list(itertools.accumulate([1 / (error * error) for _, error in pairs]))
    return pairs[bisect.bisect_left(cumulative_weights, cumulative_weights[-1] / 2)][0]


def _compute_normal(residuals: np.ndarray, sigma: float) -> np.ndarray:
    exponents = residuals * residuals * (-0.5 / max(sigma, 1e-6) ** 2)
    return _normalize(np.exp(np.maximum(exponents - exponents.max(), _MIN_EXPONENT)))


def _normalize(mass: np.ndarray) -> np.ndarray:
    return mass / mass.sum()


def _wrap_deg(angles_deg: np.ndarray) -> np.ndarray:
    return angles_deg - 360 * np.floor(angles_deg / 360 + 0.5)  # NumPy's remainder is several times slower
