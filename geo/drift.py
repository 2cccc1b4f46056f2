"""Estimates an object's drift, and the cost of matching two fixes."""

import math
from collections.abc import Iterable

import numpy as np

from ..schemas.position import Covariance, Drift, Fix
from .geodesy import compute_offset_m, compute_radius_95_m, sum_covariances

MIN_DURATION_S = 5.0
MAX_FIXES = 30
MAX_ERROR_MPS = 1.0  # exceeds most currents, so such an estimate is useful only for a clearly faster object
GPS_BIAS_SIGMA_M, GPS_BIAS_TIME_CONSTANT_S = 1.0, 60.0  # standard deviation and correlation time of the GPS bias
CURRENT_SIGMA_MPS = 0.3  # standard deviation, on each axis, of an unmeasured drift
DRIFT_CHANGE_SIGMA_MPS = 0.05  # likewise, of the change in a measured drift


def estimate_drift(fixes: Iterable[Fix]) -> Drift | None:
    """Fits a constant velocity to one object's fixes from one flight and one clock. Returns None if it is unknown.

    A compass bias makes a stationary object appear to move as the aircraft passes. The generalized least-squares fit
    models the errors that the fixes share, so that such motion is not reported as drift.
    """
    samples = _subsample_fixes([fix for fix in fixes if fix.kind == "sea"])
    if len(samples) < 3 or samples[-1].time_s - samples[0].time_s < MIN_DURATION_S:
        return None
    offsets_m = np.array([compute_offset_m(samples[0].place, fix.place) for fix in samples]).ravel()
    times = np.array([fix.time_s - samples[0].time_s for fix in samples])

    biases = np.concatenate([np.reshape(fix.bias_offsets, (-1, 2)).T for fix in samples])
    covariance = biases @ biases.T + np.kron(
        GPS_BIAS_SIGMA_M**2 * np.exp(-abs(times - times[:, None]) / GPS_BIAS_TIME_CONSTANT_S), np.eye(2)
    )
    for index, fix in enumerate(samples):
        ee, en, nn = fix.noise
        covariance[2 * index : 2 * index + 2, 2 * index : 2 * index + 2] += [[ee, en], [en, nn]]

    design = np.kron(np.column_stack([np.ones_like(times), times]), np.eye(2))
    weights = np.linalg.inv(covariance)
    fit_covariance = np.linalg.inv(design.T @ weights @ design)
    fitted = fit_covariance @ design.T @ weights @ offsets_m
    residuals = offsets_m - design @ fitted
    fit_covariance *= max(
        1, residuals @ weights @ residuals / (len(offsets_m) - 4)
    )  # inflated if the velocity was not constant

    east, north = fitted[2:]
    speed_mps, error_mps = (
        math.hypot(east, north),
        compute_radius_95_m((fit_covariance[2, 2], fit_covariance[2, 3], fit_covariance[3, 3])),
    )
    if error_mps > max(MAX_ERROR_MPS, speed_mps / 2):
        return None
    return Drift(speed_mps, math.degrees(math.atan2(east, north)) % 360, error_mps)


def compute_relative_covariance(a: Fix, b: Fix, same_flight: bool) -> Covariance:
    """Returns the covariance of the offset between two sea fixes of a stationary object. Shared biases cancel."""
    noise = (a.noise[0] + b.noise[0], a.noise[1] + b.noise[1], a.noise[2] + b.noise[2])
    if not same_flight:
        return sum_covariances(a.bias_offsets + b.bias_offsets, noise)
    interval_s = abs(b.seconds_since(a, same_feed=True) or 0)
    bias_change_m = GPS_BIAS_SIGMA_M * math.sqrt(2 * (1 - math.exp(-interval_s / GPS_BIAS_TIME_CONSTANT_S)))
    differences = [(p[0] - q[0], p[1] - q[1]) for p, q in zip(a.bias_offsets, b.bias_offsets, strict=True)]
    return sum_covariances([*differences, (bias_change_m, 0), (0, bias_change_m)], noise)


def compute_match_cost(
    earlier: Fix, later: Fix, gap_s: float, drift: Drift | None, same_flight: bool
) -> tuple[float, float]:
    """Returns the cost and the Mahalanobis distance of `later`, given `earlier` and `drift` over `gap_s` seconds.

    The cost is -2 log of the likelihood per m², less a constant, so an uncertain prediction has a high cost even when
    it is correct.
    """
    east_mps, north_mps, variance = 0.0, 0.0, CURRENT_SIGMA_MPS**2
    if drift:
        measured_variance = (drift.error_mps / 2.45) ** 2
        # An imprecise estimate shrinks toward the prior for currents, unless the object is under way.
        gain = (
            1
            if drift.speed_mps - drift.error_mps > 2 * CURRENT_SIGMA_MPS
            else variance / (variance + measured_variance)
        )
        speed_mps, bearing = gain * drift.speed_mps, math.radians(drift.towards_deg)
        east_mps, north_mps = speed_mps * math.sin(bearing), speed_mps * math.cos(bearing)
        variance = gain * measured_variance + DRIFT_CHANGE_SIGMA_MPS**2
    drift_sigma_m = math.sqrt(variance) * gap_s
    ee, en, nn = sum_covariances(
        [(drift_sigma_m, 0), (0, drift_sigma_m)], compute_relative_covariance(earlier, later, same_flight)
    )
    east, north = compute_offset_m(earlier.place, later.place)
    east, north, determinant = east - east_mps * gap_s, north - north_mps * gap_s, ee * nn - en * en
    squared = (nn * east * east - 2 * en * east * north + ee * north * north) / determinant
    return squared + math.log(determinant), math.sqrt(squared)


def _subsample_fixes(fixes: list[Fix]) -> list[Fix]:
    """Selects evenly spaced fixes up to the latest, at most one a second, as closer fixes repeat one GPS reading."""
    samples: list[Fix] = []
    for fix in sorted(fixes, key=lambda fix: -fix.time_s):
        if not samples or samples[-1].time_s - fix.time_s >= 0.999:
            samples.append(fix)
    return [samples[round(index)] for index in np.linspace(len(samples) - 1, 0, min(len(samples), MAX_FIXES))]
