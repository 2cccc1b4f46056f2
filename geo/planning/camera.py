"""The strip of water that a camera searches in straight and level flight."""

import math
from typing import NamedTuple

ASPECT_RATIO = 16 / 9  # of video; a 4:3 image shows more along the track
MIN_DEPRESSION_DEG = 15.0  # of the image's top edge, so that no sky or distant shore is in view


class Swath(NamedTuple):
    """A rectangle of water that is wholly in view."""

    width_m: float
    look_ahead_m: float  # from the aircraft to its center
    max_depth_m: float  # along the optical axis, at its far edge, where a target is smallest


class Camera(NamedTuple):
    fov_deg: float  # horizontal
    width_px: int

    @property
    def half_width(self) -> float:
        """Half of the image's width, in focal lengths."""
        return math.tan(math.radians(self.fov_deg) / 2)

    @property
    def half_height(self) -> float:
        return self.half_width / ASPECT_RATIO

    @property
    def focal_px(self) -> float:
        return self.width_px / 2 / self.half_width

    def is_below_horizon(self, pitch_deg: float) -> bool:
        return -pitch_deg - math.degrees(math.atan(self.half_height)) >= MIN_DEPRESSION_DEG

    def compute_view_limits_m(self, height_m: float, pitch_deg: float) -> tuple[float, float]:
        """Returns how far ahead of the aircraft the image's bottom and top edges meet the water."""
        tilt, half_angle = math.radians(90 + pitch_deg), math.atan(self.half_height)
        return height_m * math.tan(tilt - half_angle), height_m * math.tan(tilt + half_angle)

    def compute_swath(self, height_m: float, pitch_deg: float, length_m: float) -> Swath:
        """Returns the swath of `length_m` along the track that is nearest to the aircraft. It must fit in the view."""
        near_m = max(self.compute_view_limits_m(height_m, pitch_deg)[0], -length_m / 2)
        depression = math.radians(-pitch_deg)
        near_depth_m = near_m * math.cos(depression) + height_m * math.sin(depression)
        far_depth_m = near_depth_m + length_m * math.cos(depression)
        return Swath(2 * self.half_width * near_depth_m, near_m + length_m / 2, far_depth_m)
