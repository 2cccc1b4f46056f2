"""The leeway model: a Monte Carlo forecast of a drifting target. Vectors are complex numbers, east + 1j * north."""

import cmath
import functools
import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..schemas.errors import InvalidSettingError
from ..schemas.forecast import KNOT_MPS, TARGETS, Conditions, Flow, Forecast, LeewayAxis, validate_target
from ..schemas.position import Drift, LatLon
from .drift import CURRENT_SIGMA_MPS, DRIFT_CHANGE_SIGMA_MPS
from .geodesy import apply_offset_m

PARTICLE_COUNT = 4000
MAX_DURATION_S = 72 * 3600
MAX_LATITUDE_DEG = 89.0  # nearer to a pole, a constant bearing is not a straight line at the scale of a forecast
MAX_STEP_S = 3600.0
JIBE_RATE_PER_S = 0.04 / 3600  # of a change between the crosswind sides
UNKNOWN_WIND_SIGMA_MPS = 6.0  # on each axis: 95% of such winds are under 29 kn
DRIFT_DECORRELATION_S = 3 * 3600  # a quarter of a tidal cycle
MAX_INNOVATION_DISTANCE = 4.0  # Mahalanobis; beyond it, a measured drift contradicts the model
RADIUS_95_SIGMAS = 2.448  # of a circular normal distribution


class Uncertainty(NamedTuple):
    """Errors of the inputs. Each is constant for a particle, because a wrong estimate does not average out."""

    position_radius_m: float = 0.0  # 95%
    wind_sigma_mps: float = 3 * KNOT_MPS  # on each axis, of an entered wind
    current_sigma_mps: float = 0.25 * KNOT_MPS  # likewise, of an entered current


class _Particles(NamedTuple):
    downwind_error_cmps: np.ndarray
    crosswind_error_cmps: np.ndarray
    side: np.ndarray  # -1 or 1
    jibe_times_s: np.ndarray  # (jibe_count, particle_count)
    # Standard normal vectors:
    position_noise: np.ndarray
    wind_noise: np.ndarray
    current_noise: np.ndarray
    measurement_noise: np.ndarray
    change_noise: np.ndarray


def forecast_position(
    origin: LatLon,
    target: str,
    duration_s: float,
    conditions: Sequence[Conditions] = (),
    *,
    start_s: float = 0.0,
    uncertainty: Uncertainty = Uncertainty(),
    measured_drift: Drift | None = None,
    seed: int = 0,
) -> Forecast:
    """Predicts where `target`, which is at `origin` at `start_s`, is `duration_s` later.

    Args:
        conditions: On the clock of `start_s`. The earliest wind and the earliest current also apply before their
            start. Without any, the mean is zero and the error is wide.
        measured_drift: The target's velocity at `start_s`.

    Raises:
        InvalidSettingError: `target` is unknown, `duration_s` is out of range, or the area is too near a pole.
    """
    validate_target(target)
    if not 0 <= duration_s <= MAX_DURATION_S:
        raise InvalidSettingError(f"minutes must be from 0 to {MAX_DURATION_S // 60}, not {duration_s / 60:g}")
    particles, ordered = _sample_particles(target, seed), sorted(conditions, key=lambda entry: entry.start_s)
    winds = [(entry.start_s - start_s, entry.wind) for entry in ordered if entry.wind]
    currents = [(entry.start_s - start_s, entry.current) for entry in ordered if entry.current]
    wind_errors = particles.wind_noise * (uncertainty.wind_sigma_mps if winds else UNKNOWN_WIND_SIGMA_MPS)
    current_sigma_mps = uncertainty.current_sigma_mps if currents else CURRENT_SIGMA_MPS

    def compute_velocities(time_s: float) -> np.ndarray:
        leeway = _compute_leeway(target, particles, _get_velocity_at(winds, time_s) + wind_errors, time_s)
        if not winds:  # the mean is zero by symmetry, and sampling noise must not suggest a direction
            leeway -= leeway.mean()
        return leeway + _get_velocity_at(currents, time_s) + current_sigma_mps * particles.current_noise

    offsets_m = particles.position_noise * (uncertainty.position_radius_m / RADIUS_95_SIGMAS)
    change_times_s = [time_s for time_s, _ in winds + currents if 0 < time_s < duration_s]
    for first_s, last_s in itertools.pairwise(
        sorted({*np.arange(0, duration_s, MAX_STEP_S), *change_times_s, duration_s})
    ):
        offsets_m += compute_velocities((first_s + last_s) / 2) * (last_s - first_s)
    if measured_drift:
        change_sigma_mps = CURRENT_SIGMA_MPS * min(1, duration_s / DRIFT_DECORRELATION_S)
        offsets_m += duration_s * _assimilate_drift(compute_velocities(0), measured_drift, particles, change_sigma_mps)

    center_m = complex(offsets_m.mean())
    radius_m = max(float(np.quantile(abs(offsets_m - center_m), 0.95)), uncertainty.position_radius_m)
    center = apply_offset_m(origin, (center_m.real, center_m.imag))
    if max(abs(origin[0]), abs(center.latitude) + radius_m / 111_000) > MAX_LATITUDE_DEG:
        raise InvalidSettingError(f"the forecast area must stay within latitude ±{MAX_LATITUDE_DEG:g}°")
    return Forecast(*center, radius_m, target, duration_s, bool(winds), bool(currents), measured_drift is not None)


@functools.lru_cache(maxsize=16)
def _sample_particles(target: str, seed: int) -> _Particles:
    random, (downwind, crosswind) = np.random.default_rng(seed), TARGETS[target]
    # The distribution is truncated where the slope would be negative, as no target drifts upwind.
    downwind_errors = random.normal(0, downwind.sigma_cmps, 50 * PARTICLE_COUNT)
    downwind_errors = np.sort(downwind_errors[downwind.slope_percent + downwind_errors / 20 >= 0])
    # Antithetic pairs: the two particles of a pair cancel, so that sampling noise does not move the center.
    pair_count = PARTICLE_COUNT // 2
    strata = (random.permutation(pair_count) + 0.5) / pair_count  # likewise for the asymmetric downwind error
    noise = random.normal(size=(5, pair_count)) + 1j * random.normal(size=(5, pair_count))
    jibe_times_s = random.exponential(1 / JIBE_RATE_PER_S, (8, pair_count)).cumsum(axis=0)
    return _Particles(
        np.tile(downwind_errors[(strata * len(downwind_errors)).astype(int)], 2),
        np.tile(random.normal(0, crosswind.sigma_cmps, pair_count), 2),
        np.repeat([1, -1], pair_count),
        np.tile(jibe_times_s, 2),
        *np.hstack([noise, -noise]),
    )


def _compute_leeway(target: str, particles: _Particles, winds: np.ndarray, time_s: float) -> np.ndarray:
    """Returns each particle's velocity through the water, in m/s."""
    wind_speeds_mps, (downwind, crosswind) = abs(winds), TARGETS[target]

    def compute_speeds(axis: LeewayAxis, errors: np.ndarray) -> np.ndarray:
        return ((axis.slope_percent + errors / 20) * wind_speeds_mps + axis.offset_cmps + errors / 2) / 100

    sides = np.where((particles.jibe_times_s < time_s).sum(axis=0) % 2, -particles.side, particles.side)
    directions = np.where(wind_speeds_mps > 0, winds, particles.wind_noise)  # a calm has no direction
    return (directions / abs(directions)) * (
        compute_speeds(downwind, particles.downwind_error_cmps)
        + 1j * sides * compute_speeds(crosswind, particles.crosswind_error_cmps)
    )


def _assimilate_drift(
    velocities: np.ndarray, drift: Drift, particles: _Particles, change_sigma_mps: float
) -> np.ndarray:
    """Returns each particle's velocity correction, from an ensemble Kalman update with perturbed observations."""
    measured, sigma_mps = _to_vector(drift), max(drift.error_mps / RADIUS_95_SIGMAS, 1e-3)
    prior = np.cov(np.real(velocities), np.imag(velocities))
    precision = np.linalg.inv(prior + sigma_mps**2 * np.eye(2))
    mean_innovation = measured - complex(velocities.mean())
    components = np.array([mean_innovation.real, mean_innovation.imag])
    gain, change_sigma_mps = prior @ precision, math.hypot(change_sigma_mps, DRIFT_CHANGE_SIGMA_MPS)
    if components @ precision @ components > MAX_INNOVATION_DISTANCE**2:
        # The target may be under way and may stop, so the area follows the measurement and holds the model's center.
        gain, change_sigma_mps = np.eye(2), math.hypot(change_sigma_mps, abs(mean_innovation) / 2)
    innovations = measured + sigma_mps * particles.measurement_noise - velocities
    east, north = gain @ [innovations.real, innovations.imag]
    return east + 1j * north + change_sigma_mps * particles.change_noise


def _get_velocity_at(series: Sequence[tuple[float, Flow]], time_s: float) -> complex:
    if not series:
        return 0j
    effective_s = max(time_s, series[0][0])
    return _to_vector(next(flow for start_s, flow in reversed(series) if start_s <= effective_s))


def _to_vector(velocity: Flow | Drift) -> complex:
    return cmath.rect(velocity.speed_mps, math.radians(90 - velocity.towards_deg))
