"""Measures a camera's height and yaw by comparing the water's motion in the image with the aircraft's GPS velocity.

Horizontal vectors are complex numbers, east + i·north. The water's displacement for each metre of height follows from
the image and the camera's angles. The aircraft's displacement divided by it has the height as its modulus, and the
error of the logged yaw as its argument.
"""

import cmath
import math
from collections.abc import Sequence
from typing import NamedTuple

from ..schemas.pose import Pose
from ..schemas.window import Frame, Window
from .projection import compute_ray, get_content_box
from .similarity_transform import compute_transforms_to_last_frame

# One standard deviation, on each axis, of the texture's own motion. In two MOBDrone clips from 40 m, it passes floating
# objects at about 0.7 and 1.5 m/s. Rough water and a current add to that.
WATER_SPEED_MPS = 1.2
GPS_VELOCITY_NOISE_MPS = 0.5
MIN_SPEED_MPS = 2.0
MIN_DEPRESSION_DEG = 20.0
MAX_TURN_RATE_DEG_S = 4.0  # in a faster turn, a small clock error dominates the image motion
MAX_CLIMB_FRACTION = 0.1  # of the image motion
MAX_INTERVAL_S = 2.5
MAX_POSITION_ROUNDING_M = 1.0
MAX_HEIGHT_OFFSET_M = 200.0  # a larger one means that the texture moves with the camera, as glint does
PERSPECTIVE_ERROR = 0.06  # of a similarity transform fitted to a view 45° below the horizon, as a fraction


class MotionSample(NamedTuple):
    """One measurement of a log's errors. Each `*_error` is a standard deviation, as a fraction of the displacement."""

    logged_height_m: float
    height_offset_m: float  # measured minus logged
    yaw_offset_deg: float  # measured minus logged
    height_error: float  # the same in consecutive samples, so averaging does not reduce it
    yaw_error: float  # likewise; it equals an angle in radians
    random_error: float


def measure_motion(window: Window, frames: Sequence[Frame]) -> MotionSample | None:
    """Returns a sample from consecutive `frames` in the geometry of `window`, or None if they give no evidence."""
    if not (frames := select_registered_frames(frames)):
        return None
    start, end, interval_s = frames[0].pose, frames[-1].pose, frames[-1].time_s - frames[0].time_s
    if not (start and end and start.height_m is not None and end.height_m is not None and _is_steady(start, end)):
        return None
    velocity = compute_velocity_mps(start, end)
    speed_mps = abs(velocity)
    if speed_mps < MIN_SPEED_MPS:
        return None

    _, transform = compute_transforms_to_last_frame(frames[1:])
    center = complex(*get_content_box(window).center)
    start_pixel = center - (transform(center) - center) / 2
    start_offset = _project_to_unit_height(window, start, start_pixel)
    end_offset = _project_to_unit_height(window, end, transform(start_pixel))
    if start_offset is None or end_offset is None or start_offset == end_offset:
        return None
    cotangent = abs(start_offset + end_offset) / 2
    if abs(end.height_m - start.height_m) * cotangent > MAX_CLIMB_FRACTION * speed_mps * interval_s:
        return None

    ratio = velocity * interval_s / (start_offset - end_offset)
    logged_height_m, accuracy = (start.height_m + end.height_m) / 2, end.accuracy
    if abs(ratio) - logged_height_m > MAX_HEIGHT_OFFSET_M:
        return None
    water_error, tilt_error = WATER_SPEED_MPS / speed_mps, math.radians(accuracy.tilt_deg) * cotangent
    return MotionSample(
        logged_height_m,
        abs(ratio) - logged_height_m,
        -math.degrees(cmath.phase(ratio)),
        math.hypot(water_error, accuracy.lens, 2 * tilt_error, PERSPECTIVE_ERROR * cotangent**2),
        math.hypot(water_error, tilt_error, PERSPECTIVE_ERROR * cotangent),
        math.hypot(GPS_VELOCITY_NOISE_MPS, math.sqrt(2) * accuracy.coarse_m) / speed_mps,
    )


def select_registered_frames(frames: Sequence[Frame]) -> Sequence[Frame]:
    """Returns the last run of `frames` with known motion between them, or none if it spans no usable interval."""
    frames = frames[max((index for index, frame in enumerate(frames) if not frame.motion.is_reliable), default=0) :]
    return frames if frames and 0 < frames[-1].time_s - frames[0].time_s <= MAX_INTERVAL_S else ()


def compute_velocity_mps(start: Pose, end: Pose) -> complex:
    """Returns the mean of the two poses' velocities, as east + i·north."""
    return complex(start.rates.east_mps + end.rates.east_mps, start.rates.north_mps + end.rates.north_mps) / 2


def _is_steady(*poses: Pose) -> bool:
    return all(
        math.hypot(pose.rates.yaw_deg_s, pose.rates.pitch_deg_s) <= MAX_TURN_RATE_DEG_S
        and pose.accuracy.coarse_m <= MAX_POSITION_ROUNDING_M
        and math.isclose(pose.fov_deg or 0, poses[0].fov_deg or 0, rel_tol=0.005)
        for pose in poses
    )


def _project_to_unit_height(window: Window, pose: Pose, pixel: complex) -> complex | None:
    """The horizontal offset at which the pixel's ray has descended one metre. None if it is unknown or too shallow."""
    ray = compute_ray(window, pose, pixel.real, pixel.imag)
    if ray is None or -ray[2] < math.sin(math.radians(MIN_DEPRESSION_DEG)) * math.hypot(*ray):
        return None
    return complex(ray[0], ray[1]) / -ray[2]
