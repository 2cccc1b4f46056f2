"""Projects pixels onto the sea, with a pinhole camera over the WGS84 ellipsoid.

Vectors are (east, north, up) at the aircraft. They are tuples, because NumPy is slower on three elements.
"""

import math
from copy import replace
from typing import NamedTuple

from ..schemas.detection import Box, Kind
from ..schemas.events import WindowGeolocated
from ..schemas.pose import Pose
from ..schemas.position import EastNorthOffset, Fix, LatLon
from ..schemas.window import Window
from .geodesy import ECCENTRICITY_SQUARED, EQUATOR_RADIUS_M, compute_radius_95_m, sum_covariances

Vector = tuple[float, float, float]

MIN_HEIGHT_M = 1.0  # a lower height gives no information on the water level
MAX_ASSUMED_HEIGHT_M = 500.0  # replaces an unknown height when bounding the visible range
MAX_FOV_DEG = 120.0
MIN_DEPRESSION_DEG = 5.0  # closer to the horizon, a small pitch error moves a fix without bound
MAX_YAW_ERROR_DEG = 15.0  # beyond this standard deviation, the error is an arc that no ellipse approximates
MAX_ESTIMATED_YAW_ERROR_DEG = 30.0  # the radius still holds such an arc, and an estimate is not used for tracking
PANORAMA_TILT_ERROR_DEG = 3.0  # of the levelled horizon
GPS_NOISE_M = 0.5
POINTING_NOISE_DEG = 0.2
BOX_NOISE_FRACTION = 0.2  # a fraction of the box's size
MIN_LOCATED_SCORE_FRACTION = (
    0.2  # of the threshold; most sightings score lower, and those add nothing to a track's score
)
PERSON_SIZE_M, MIN_PERSON_SIZE_PX = 1.0, 8.0
# The maximum length of each kind, which bounds its range. The values are high, as the kind may be wrong.
MAX_LENGTHS_M: dict[Kind | None, float] = {"person": 10.0, "object": 30.0, "boat": 400.0, None: 400.0}


class _Camera(NamedTuple):
    forward: Vector
    right: Vector
    down: Vector
    pitch_axis: Vector  # the horizontal axis about which pitch rotates
    focal_px: float  # in units of a pixel's height
    center: tuple[float, float]
    pixel_aspect: float

    @classmethod
    def from_pose(cls, window: Window, pose: Pose, fov_deg: float) -> "_Camera":
        yaw, pitch, roll = (math.radians(angle or 0) for angle in (pose.yaw_deg, pose.pitch_deg, pose.roll_deg))
        forward = (math.sin(yaw) * math.cos(pitch), math.cos(yaw) * math.cos(pitch), math.sin(pitch))
        pitch_axis = (math.cos(yaw), -math.sin(yaw), 0.0)
        right = _combine_vectors(math.cos(roll), pitch_axis, math.sin(roll), _cross(forward, pitch_axis))
        focal_px, center = compute_focal_px(window, pose, fov_deg), get_content_box(window).center
        return cls(forward, right, _cross(forward, right), pitch_axis, focal_px, center, window.pixel_aspect)

    def compute_ray(self, x: float, y: float) -> Vector:
        """Returns the pixel's direction, scaled to unit length along the optical axis."""
        lateral = _combine_vectors((x - self.center[0]) * self.pixel_aspect, self.right, y - self.center[1], self.down)
        return _combine_vectors(1, self.forward, 1 / self.focal_px, lateral)

    def get_long_side_px(self, box: Box) -> float:
        return max(box.width * self.pixel_aspect, box.height)


def locate_window(window: Window, threshold: float = 0.0) -> WindowGeolocated | None:
    """Locates the window's sightings and footprint. Returns None if no frame has a pose.

    The view moves little in half a second, so the footprint is the middle frame's. `threshold` is the detector's.
    """
    poses = {frame.number: frame.pose for frame in window.frames if frame.pose}
    if not poses:
        return None
    middle_pose = list(poses.values())[len(poses) // 2]
    fixes = tuple(
        locate_box(window, pose, detection.box, detection.kind)
        if detection.score >= MIN_LOCATED_SCORE_FRACTION * threshold and (pose := poses.get(detection.frame))
        else None
        for detection in (sighting.best for sighting in window.sightings)
    )
    aircraft = LatLon(middle_pose.latitude, middle_pose.longitude)
    footprint = compute_footprint(window, middle_pose)
    return WindowGeolocated(window.feed, window.sequence, aircraft, footprint, fixes, middle_pose)


def locate_box(window: Window, pose: Pose, box: Box, kind: Kind | None = None) -> Fix:
    """Returns the position of the object in `box`, in a frame of `window` that was taken from `pose`.

    `kind` only narrows the radius of a fix that is the aircraft's position.
    """
    if (reason := _get_fallback_reason(window, pose)) is None and pose.fov_deg and pose.height_m:
        camera = _Camera.from_pose(window, pose, pose.fov_deg)
        ray = camera.compute_ray(*box.center)
        if _compute_depression(ray) >= _compute_depression_limit(pose, pose.height_m):
            fix = _compute_sea_fix(pose, pose.height_m, camera, ray, box)
            return _mark_estimate(fix, window.estimated_angles) if window.estimated_angles else fix
        reason = "near or above the horizon"
    radius_m = _compute_max_range_m(window, pose, box, kind)
    return Fix(pose.latitude, pose.longitude, radius_m, "aircraft", pose.time_s, pose.taken_at, reason=reason)


def compute_footprint(window: Window, pose: Pose) -> tuple[LatLon, ...]:
    """Returns the polygon, counterclockwise, of the usable region's water where a person spans enough pixels.

    It is empty if there is no such water, or if the pose does not determine the view.
    """
    is_uncertain = pose.accuracy.yaw_deg > MAX_YAW_ERROR_DEG or _get_fallback_reason(window, pose)
    if is_uncertain or not (pose.fov_deg and pose.height_m):
        return ()
    camera = _Camera.from_pose(window, pose, pose.fov_deg)
    left, top, width, height = get_content_box(window)
    polygon = window.usable_region
    if polygon is None:
        polygon = (left, top), (left, top + height), (left + width, top + height), (left + width, top)
    corners = [camera.compute_ray(x, y) for x, y in polygon]
    # Scale depends only on depth along the optical axis, so the limit is a straight line in the image.
    max_depth_m = camera.focal_px / max(window.pixel_aspect, 1) * PERSON_SIZE_M / MIN_PERSON_SIZE_PX
    max_ray_length = math.hypot(*camera.compute_ray(left, top))
    limit = -max(pose.height_m / max_depth_m, math.sin(_compute_depression_limit(pose, pose.height_m)) * max_ray_length)
    rays = []
    for a, b in zip(corners, corners[1:] + corners[:1], strict=True):
        if a[2] < limit:
            rays.append(a)
        if (a[2] < limit) != (b[2] < limit):
            fraction = (limit - a[2]) / (b[2] - a[2])
            rays.append(_combine_vectors(1 - fraction, a, fraction, b))
    return tuple(_intersect_ellipsoid(pose, pose.height_m, ray)[0] for ray in rays)


def compute_ray(window: Window, pose: Pose, x: float, y: float) -> Vector | None:
    """Returns the direction of pixel (`x`, `y`), or None if the pose's angles or field of view are unknown."""
    if pose.yaw_deg is None or pose.pitch_deg is None or not pose.fov_deg or is_panorama(window, pose):
        return None
    return _Camera.from_pose(window, pose, pose.fov_deg).compute_ray(x, y)


def compute_focal_px(window: Window, pose: Pose, fov_deg: float) -> float:
    """Returns the focal length in units of a pixel's height. `fov_deg` spans the content, without letterbox bars."""
    content, aspect = get_content_box(window), window.pixel_aspect
    span_px = content.width * aspect
    if pose.has_nominal_lens and window.content_box:
        # `fov_deg` was derived for the frame's orientation, and the content's may differ.
        frame_width_px = window.width * aspect
        span_px = frame_width_px * max(span_px, content.height) / max(frame_width_px, window.height)
    return span_px / 2 / math.tan(math.radians(fov_deg) / 2)


def get_content_box(window: Window) -> Box:
    """Returns the part of the frame inside any letterbox bars."""
    return window.content_box or Box(0, 0, window.width, window.height)


def is_panorama(window: Window, pose: Pose) -> bool:
    """Returns whether the frames may be equirectangular.

    Editors drop the container's projection tag, and a 360° camera logs a focal length like any other. So a frame of
    exactly 2:1 counts too, unless its field of view was stated in degrees.
    """
    is_two_to_one = abs(window.width * window.pixel_aspect - 2 * window.height) < 1
    return window.is_equirectangular or (is_two_to_one and (pose.has_nominal_lens or not pose.fov_deg))


def _get_fallback_reason(window: Window, pose: Pose) -> str | None:
    """Returns the reason why only the aircraft's position can be given, or None."""
    if is_panorama(window, pose):
        return "a 360° picture"
    if pose.pitch_deg is None:
        return "no gimbal angle"
    if pose.yaw_deg is None:
        return "no heading"
    if pose.accuracy.yaw_deg > (
        MAX_ESTIMATED_YAW_ERROR_DEG if "heading" in window.estimated_angles else MAX_YAW_ERROR_DEG
    ):
        return "the camera's heading is uncertain"
    if pose.height_m is None or pose.height_m < MIN_HEIGHT_M:
        return "no height above the water"
    return None if pose.fov_deg else "no field of view"


def _compute_sea_fix(pose: Pose, height_m: float, camera: _Camera, ray: Vector, box: Box) -> Fix:
    position, depth_m = _intersect_ellipsoid(pose, height_m, ray)
    # The Earth's curvature makes the grazing angle smaller than the depression at the aircraft.
    descent = -ray[2] - depth_m * (ray[0] ** 2 + ray[1] ** 2) / EQUATOR_RADIUS_M
    east_per_height, north_per_height = ray[0] / descent, ray[1] / descent

    def compute_displacement(change: Vector, amount: float) -> EastNorthOffset:
        scale = depth_m * amount
        return scale * (change[0] + east_per_height * change[2]), scale * (change[1] + north_per_height * change[2])

    accuracy, rates = pose.accuracy, pose.rates
    yaw_derivative, pitch_derivative = (ray[1], -ray[0], 0.0), _cross(camera.pitch_axis, ray)
    roll_derivative = _cross((-camera.pitch_axis[1], camera.pitch_axis[0], 0.0), ray)
    rotation_velocity = compute_displacement(
        _combine_vectors(rates.yaw_deg_s, yaw_derivative, rates.pitch_deg_s, pitch_derivative), math.radians(1)
    )
    bias_offsets = (
        (accuracy.gps_m, 0.0),
        (0.0, accuracy.gps_m),
        (east_per_height * accuracy.height_m, north_per_height * accuracy.height_m),
        compute_displacement(yaw_derivative, math.radians(accuracy.yaw_deg)),
        compute_displacement(pitch_derivative, math.radians(accuracy.tilt_deg)),
        compute_displacement(roll_derivative, math.radians(accuracy.tilt_deg)),
        compute_displacement(_combine_vectors(1, ray, -1, camera.forward), accuracy.lens),
        (
            (rates.east_mps + rotation_velocity[0]) * accuracy.clock_s,
            (rates.north_mps + rotation_velocity[1]) * accuracy.clock_s,
        ),
    )
    pointing_noise = math.hypot(math.radians(POINTING_NOISE_DEG), BOX_NOISE_FRACTION * box.size / camera.focal_px)
    position_variance = GPS_NOISE_M**2 + accuracy.coarse_m**2
    noise = sum_covariances(
        (compute_displacement(camera.right, pointing_noise), compute_displacement(camera.down, pointing_noise)),
        (position_variance, 0.0, position_variance),
    )
    radius_m = compute_radius_95_m(sum_covariances(bias_offsets, noise))
    size_m = camera.get_long_side_px(box) * depth_m / camera.focal_px
    return Fix(*position, radius_m, "sea", pose.time_s, pose.taken_at, size_m, None, bias_offsets, noise)


def _mark_estimate(fix: Fix, angles: tuple[str, ...]) -> Fix:
    """An estimate's errors change along a flight, so they also count as noise: they must not cancel between fixes."""
    reason = f"ESTIMATED: the camera's {' and '.join(angles)} came from the picture, not from the flight log"
    return replace(fix, reason=reason, noise=sum_covariances(fix.bias_offsets, fix.noise))


def _compute_max_range_m(window: Window, pose: Pose, box: Box, kind: Kind | None) -> float:
    """Returns the object's maximum distance from the aircraft: the smallest bound that the pose gives."""
    accuracy = pose.accuracy
    is_height_known = pose.height_m is not None and pose.height_m >= MIN_HEIGHT_M
    height_m = (pose.height_m or 0) + 2 * accuracy.height_m if is_height_known else MAX_ASSUMED_HEIGHT_M
    range_m = 1.08 * math.sqrt(2 * EQUATOR_RADIUS_M * height_m)  # the horizon, with refraction
    may_be_panorama = is_panorama(window, pose)
    if pose.fov_deg and not may_be_panorama:
        camera = _Camera.from_pose(window, pose, pose.fov_deg)
        depth_m = MAX_LENGTHS_M[kind] * camera.focal_px / max(camera.get_long_side_px(box), 1)
        range_m = min(range_m, depth_m * math.hypot(*camera.compute_ray(*box.center)))
    # One for each projection that the frame may have.
    depressions = [] if window.is_equirectangular else [_compute_min_depression(window, pose, box)]
    if may_be_panorama:
        depressions.append(math.pi * (box.center[1] / window.height - 0.5) - math.radians(2 * PANORAMA_TILT_ERROR_DEG))
    if (depression := min(depressions) - compute_horizon_dip(height_m)) > 0:
        range_m = min(range_m, height_m / math.tan(depression))
    lag_m = math.hypot(pose.rates.east_mps, pose.rates.north_mps) * accuracy.clock_s
    return range_m + 2.45 * math.hypot(accuracy.gps_m, accuracy.coarse_m, GPS_NOISE_M, lag_m)


def _compute_min_depression(window: Window, pose: Pose, box: Box) -> float:
    """Returns the minimum angle below the horizontal, in radians, at which a pinhole camera can see `box`."""
    if pose.pitch_deg is None:
        return 0.0
    fovs_deg = (pose.fov_deg,) if pose.fov_deg else (0.1, MAX_FOV_DEG)
    depression = min(
        _compute_depression(_Camera.from_pose(window, pose, fov_deg).compute_ray(*box.center)) for fov_deg in fovs_deg
    )
    return depression - math.radians(2 * pose.accuracy.tilt_deg) - pose.accuracy.lens


def _intersect_ellipsoid(pose: Pose, height_m: float, ray: Vector) -> tuple[LatLon, float]:
    """Returns where a ray below the horizon meets the ellipsoid, and the distance in multiples of its length."""
    sin, cos = math.sin(math.radians(pose.latitude)), math.cos(math.radians(pose.latitude))
    axis_ratio_squared = 1 - ECCENTRICITY_SQUARED
    prime_vertical_radius_m = EQUATOR_RADIUS_M / math.sqrt(1 - ECCENTRICITY_SQUARED * sin * sin)
    # Earth-centered axes, rotated so that the aircraft is at longitude 0.
    x, z = (prime_vertical_radius_m + height_m) * cos, (prime_vertical_radius_m * axis_ratio_squared + height_m) * sin
    dx, dy, dz = ray[2] * cos - ray[1] * sin, ray[0], ray[2] * sin + ray[1] * cos
    a, b = dx * dx + dy * dy + dz * dz / axis_ratio_squared, x * dx + z * dz / axis_ratio_squared
    c = x * x + z * z / axis_ratio_squared - EQUATOR_RADIUS_M**2
    depth_m = c / (math.sqrt(b * b - a * c) - b)
    x, y, z = x + depth_m * dx, depth_m * dy, z + depth_m * dz
    longitude = math.remainder(pose.longitude + math.degrees(math.atan2(y, x)), 360)
    return LatLon(math.degrees(math.atan2(z, axis_ratio_squared * math.hypot(x, y))), longitude), depth_m


def _compute_depression_limit(pose: Pose, height_m: float) -> float:
    return compute_horizon_dip(height_m) + math.radians(max(MIN_DEPRESSION_DEG, 4 * pose.accuracy.tilt_deg))


def compute_horizon_dip(height_m: float) -> float:
    """Returns the sea horizon's angle below the horizontal, in radians."""
    return math.sqrt(2 * height_m / EQUATOR_RADIUS_M)


def _compute_depression(ray: Vector) -> float:
    return math.atan2(-ray[2], math.hypot(ray[0], ray[1]))


def _combine_vectors(p: float, a: Vector, q: float, b: Vector) -> Vector:
    return p * a[0] + q * b[0], p * a[1] + q * b[1], p * a[2] + q * b[2]


def _cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]
