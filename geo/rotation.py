"""Converts and interpolates attitudes, as Euler angles and quaternions."""

import math

Angles = tuple[float, float, float]  # yaw, pitch and roll in degrees, applied in that order
Quaternion = tuple[float, float, float, float]  # w, x, y, z in north-east-down axes


def to_quaternion(yaw: float, pitch: float, roll: float) -> Quaternion:
    """Converts Euler angles in degrees to a unit quaternion."""
    y, p, r = math.radians(yaw) / 2, math.radians(pitch) / 2, math.radians(roll) / 2
    yaw_and_pitch = multiply_quaternions((math.cos(y), 0, 0, math.sin(y)), (math.cos(p), 0, math.sin(p), 0))
    return multiply_quaternions(yaw_and_pitch, (math.cos(r), math.sin(r), 0, 0))


def multiply_quaternions(outer: Quaternion, inner: Quaternion) -> Quaternion:
    """Returns the rotation `inner`, expressed in the axes of `outer`, composed with `outer`."""
    (a, b, c, d), (w, x, y, z) = outer, inner
    return (
        a * w - b * x - c * y - d * z,
        a * x + b * w + c * z - d * y,
        a * y - b * z + c * w + d * x,
        a * z + b * y - c * x + d * w,
    )


def to_angles(quaternion: Quaternion) -> Angles:
    """Converts a nonzero quaternion to degrees. At nadir, where yaw and roll share an axis, roll is 0."""
    w, x, y, z = quaternion
    up, down = math.hypot(w + y, z - x), math.hypot(w - y, z + x)
    total, difference = math.atan2(z + x, w - y), math.atan2(z - x, w + y)
    if up < 1e-6 * down:
        difference = total
    yaw, pitch, roll = (
        round(math.degrees(angle), 8)
        for angle in (total + difference, 2 * math.atan2(up, down) - math.pi / 2, total - difference)
    )
    return yaw % 360, pitch, (roll + 180) % 360 - 180


def interpolate_attitude(start: Angles, end: Angles, fraction: float) -> Angles:
    """Interpolates spherically (slerp). Interpolating each angle separately fails as a camera passes nadir."""
    a, b = to_quaternion(*start), to_quaternion(*end)
    dot = sum(p * q for p, q in zip(a, b, strict=True))
    arc = max(math.acos(min(abs(dot), 1)), 1e-9)
    start_weight, end_weight = math.sin((1 - fraction) * arc), math.copysign(math.sin(fraction * arc), dot)
    w, x, y, z = (start_weight * p + end_weight * q for p, q in zip(a, b, strict=True))
    return to_angles((w, x, y, z))
