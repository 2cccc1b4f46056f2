"""Tests whether two sea fixes of one flight, taken seconds apart, can be of one object."""

import math
from enum import Enum, auto

from ..schemas.position import Fix
from .drift import compute_match_cost
from .geodesy import compute_offset_m

MAX_MAHALANOBIS_DISTANCE = 4.0  # a Mahalanobis distance beyond which two fixes are of different objects
MAX_SAME_DISTANCE_M = 5.0  # fixes further apart are no evidence of identity, however uncertain they are
MAX_VESSEL_SPEED_MPS = 25.0


class FixComparison(Enum):
    SAME = auto()
    DIFFERENT = auto()
    UNKNOWN = auto()


def compare_fixes(earlier: Fix, later: Fix, interval_s: float, is_vessel: bool) -> FixComparison:
    """Compares two fixes, allowing for drift over `interval_s`, and for travel under power if `is_vessel`."""
    distance_m = math.hypot(*compute_offset_m(earlier.place, later.place))
    # A box's center moves across a large object when only part of it is detected.
    if distance_m <= max(earlier.size_m or 0, later.size_m or 0):
        return FixComparison.SAME
    _, mahalanobis_distance = compute_match_cost(earlier, later, interval_s, None, True)
    if mahalanobis_distance <= MAX_MAHALANOBIS_DISTANCE:
        return FixComparison.SAME if distance_m <= MAX_SAME_DISTANCE_M else FixComparison.UNKNOWN
    if is_vessel and distance_m <= MAX_VESSEL_SPEED_MPS * interval_s + earlier.radius_m + later.radius_m:
        return FixComparison.UNKNOWN
    return FixComparison.DIFFERENT
