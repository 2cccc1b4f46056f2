"""A filterpy Kalman filter with a nearly constant velocity over the water.

Noise is isotropic, so x and y share one covariance. The state's rows are position and velocity; its columns, x and y.
"""

import math
from typing import Any, Protocol

import numpy as np

from ..ops.import_lock import IMPORT_LOCK
from .config import KalmanConfig
from .context import StepContext
from .measurement import Measurement


class Filter(Protocol):
    """The part of filterpy's class that is used. filterpy has no types, and pyright never finishes inferring them."""

    x: np.ndarray
    P: np.ndarray

    def predict(self, *, F: np.ndarray, Q: np.ndarray) -> None: ...

    def update(self, z: np.ndarray, *, R: np.ndarray, H: np.ndarray) -> None: ...


def create_filter(mean: list[list[float]], covariance: list[list[float]]) -> Filter:
    with IMPORT_LOCK:
        from filterpy.kalman import KalmanFilter  # it imports most of SciPy, which photos and empty sea never need

    kalman: Any = KalmanFilter(dim_x=2, dim_z=2)
    kalman.x, kalman.P = np.array(mean, float), np.array(covariance, float)
    kalman.inv = _invert_2x2
    return kalman


def _invert_2x2(matrix: np.ndarray) -> np.ndarray:
    """Replaces `np.linalg.inv`, whose overhead is the largest cost of an update."""
    (a, b), (c, d) = matrix.tolist()
    return np.array([[d, -b], [-c, a]]) / (a * d - b * c)


def initiate_filter(measurement: Measurement, config: KalmanConfig) -> Filter:
    speed = config.initial_speed_sizes_per_s * measurement.size_px
    speed += abs(measurement.velocity) * (measurement.time_spread_s2 > 0.01)
    kalman = create_filter([[measurement.position.real, measurement.position.imag], [0, 0]], [[1e8, 0], [0, speed**2]])
    update_filter(kalman, measurement, measurement.size_px, config)
    return kalman


def get_position(kalman: Filter) -> complex:
    return complex(*kalman.x[0].tolist())


def compute_innovation_px(kalman: Filter, measurement: Measurement) -> float:
    return abs(measurement.position - get_position(kalman) + measurement.lag_s * complex(*kalman.x[1].tolist()))


def compute_box_variance[Sizes: (float, np.ndarray)](size_px: Sizes, config: KalmanConfig) -> Sizes:
    return (config.box_noise_px + config.box_noise_sizes * size_px) ** 2


def predict_filter(kalman: Filter, size_px: float, context: StepContext) -> None:
    """Applies the camera's motion to the state, and then advances it by `context.elapsed_s`."""
    config, camera_motion = context.config.kalman, context.camera_motion
    position, velocity = get_position(kalman), camera_motion.factor * complex(*kalman.x[1].tolist())
    compensated = camera_motion(position)
    kalman.x = np.array([[compensated.real, compensated.imag], [velocity.real, velocity.imag]])
    kalman.P = kalman.P * camera_motion.zoom**2

    dt, unknown_s = context.elapsed_s, context.unknown_motion_s
    pan_px_per_s = config.unknown_pan_widths_per_s * context.width + context.pan_px_per_s
    acceleration = (config.acceleration_noise_sizes * size_px + config.acceleration_noise_fraction * abs(velocity)) ** 2
    if context.had_unknown_motion:  # then the velocity may be the camera's, which can stop at once
        kalman.P[1, 1] += abs(velocity) ** 2 * (0.25 if unknown_s else 1)
    position_noise = (
        ((config.position_noise_sizes * size_px) ** 2 + (config.swell_noise_widths * context.width) ** 2) * dt
        + (config.camera_error_fraction * abs(compensated - position)) ** 2
        + min(pan_px_per_s * unknown_s, context.width) ** 2
    )
    noise = [
        [acceleration * dt**3 / 3 + position_noise, acceleration * dt**2 / 2],
        [acceleration * dt**2 / 2, acceleration * dt + pan_px_per_s**2 * min(unknown_s, 1)],
    ]
    decay = math.exp(-dt / config.velocity_decay_s)
    kalman.predict(F=np.array([[1, config.velocity_decay_s * (1 - decay)], [0, decay]]), Q=np.array(noise))


def update_filter(
    kalman: Filter, measurement: Measurement, size_px: float, config: KalmanConfig, mismatch_odds: float = 0.0
) -> None:
    """Updates with the measurement's mean position, and with its velocity weighted by its time spread."""
    # A measurement that may be of another object must not pull the state far.
    variance = compute_box_variance(max(size_px, measurement.size_px), config)
    variance += mismatch_odds * compute_innovation_px(kalman, measurement) ** 2
    # Errors within a window are strongly correlated, so many frames are worth little more than a few.
    noise = np.array([[variance, 0], [0, variance / min(measurement.time_spread_s2, 0.1)]])
    position, velocity = measurement.position, measurement.velocity
    measured = np.array([[position.real, position.imag], [velocity.real, velocity.imag]])
    kalman.update(measured, R=noise, H=np.array([[1, -measurement.lag_s], [0, 1]]))
