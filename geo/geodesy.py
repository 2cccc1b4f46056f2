"""Offsets, bearings and error ellipses on WGS84."""

import math
from collections.abc import Iterable

from ..schemas.position import Covariance, EastNorthOffset, LatLon

EQUATOR_RADIUS_M = 6378137.0
ECCENTRICITY_SQUARED = 6.69437999014e-3


def compute_angle_difference_deg(start: float, end: float) -> float:
    """Returns the shortest signed rotation from the bearing or longitude `start` to `end`, in [-180, 180)."""
    return (end - start + 180) % 360 - 180


def compute_offset_m(start: LatLon, end: LatLon) -> EastNorthOffset:
    """Returns the (east, north) offset in meters between positions that are at most a few kilometers apart."""
    mean_latitude = math.radians(start[0] + end[0]) / 2
    curvature_term = 1 - ECCENTRICITY_SQUARED * math.sin(mean_latitude) ** 2
    prime_vertical_radius_m = EQUATOR_RADIUS_M / math.sqrt(curvature_term)
    return (
        math.radians(compute_angle_difference_deg(start[1], end[1]))
        * prime_vertical_radius_m
        * math.cos(mean_latitude),
        math.radians(end[0] - start[0]) * prime_vertical_radius_m * (1 - ECCENTRICITY_SQUARED) / curvature_term,
    )


def compute_meters_per_degree(latitude: float) -> EastNorthOffset:
    """Returns the lengths of a degree of longitude and of latitude."""
    east_m, north_m = compute_offset_m(LatLon(latitude - 5e-4, 0), LatLon(latitude + 5e-4, 1e-3))
    return east_m * 1e3, north_m * 1e3


def apply_offset_m(start: LatLon, offset_m: EastNorthOffset) -> LatLon:
    """Returns the end of the rhumb line from `start` along `offset_m`. It is the inverse of `compute_offset_m`."""
    mean_latitude, probe_deg = start[0] + offset_m[1] / 111_200 / 2, 1e-3
    east_m, north_m = compute_offset_m(
        LatLon(mean_latitude - probe_deg / 2, 0), LatLon(mean_latitude + probe_deg / 2, probe_deg)
    )
    longitude = compute_angle_difference_deg(0, start[1] + offset_m[0] / east_m * probe_deg)
    return LatLon(start[0] + offset_m[1] / north_m * probe_deg, longitude)


def sum_covariances(offsets: Iterable[EastNorthOffset], base: Covariance = (0.0, 0.0, 0.0)) -> Covariance:
    """Adds independent errors to `base`. Each of `offsets` is the offset that one standard deviation causes."""
    ee, en, nn = base
    for east, north in offsets:
        ee, en, nn = ee + east * east, en + east * north, nn + north * north
    return ee, en, nn


def compute_radius_95_m(covariance: Covariance) -> float:
    """Returns the radius that holds 95% of a normal error: 1.96 sigma for a thin ellipse, and 2.45 for a circle."""
    ee, en, nn = covariance
    mean, half_difference = (ee + nn) / 2, math.hypot((ee - nn) / 2, en)
    if mean <= 0:
        return 0.0
    axis_ratio = math.sqrt(max(mean - half_difference, 0) / (mean + half_difference))
    return math.sqrt(mean + half_difference) * (1.96 + 0.23 * axis_ratio**2 + 0.258 * axis_ratio**4)
