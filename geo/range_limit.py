"""Marks a window as unsearched if its pose puts all the water in view too far away to show a swimmer."""

import math
from dataclasses import replace

from ..schemas.detection import Box
from ..schemas.pose import Pose
from ..schemas.unsearched import UnsearchedReason
from ..schemas.window import Window
from .projection import MIN_PERSON_SIZE_PX, PERSON_SIZE_M, get_content_box

_MASKABLE_REASONS = None, UnsearchedReason.OCCLUDED, UnsearchedReason.LAND


def apply_range_limit(window: Window) -> Window:
    """Sets or clears `TOO_HIGH` from the window's poses, so it can be applied again after they change."""
    is_marked = window.unsearched_reason is UnsearchedReason.TOO_HIGH
    image_reason = window.masked_reason if is_marked else window.unsearched_reason
    if image_reason not in _MASKABLE_REASONS:
        return window
    if window.middle_pose and (advice := _get_range_advice(window.middle_pose, get_content_box(window))):
        return replace(
            window, unsearched_reason=UnsearchedReason.TOO_HIGH, unsearched_detail=advice, masked_reason=image_reason
        )
    if is_marked:
        return replace(window, unsearched_reason=image_reason, unsearched_detail=None, masked_reason=None)
    return window


def _get_range_advice(pose: Pose, content_box: Box) -> str | None:
    """Returns what the crew must change if even the nearest water is too far away to show a swimmer."""
    if not (pose.fov_deg and pose.height_m):
        return None
    focal_px = content_box.width / 2 / math.tan(math.radians(pose.fov_deg) / 2)
    max_height_m = focal_px * PERSON_SIZE_M / MIN_PERSON_SIZE_PX
    # The scale is greatest at the bottom edge. An unknown pitch is taken as straight down.
    depression = math.radians(90 if pose.pitch_deg is None else -pose.pitch_deg)
    descent = math.sin(depression) + abs(math.cos(depression)) * content_box.height / 2 / focal_px
    if pose.height_m <= max_height_m * descent:
        return None
    if pose.height_m <= max_height_m:
        return "the water in view was too far away to show a swimmer: tilt the camera down"
    # Rounded, so that consecutive windows have the same text and are reported as one interval.
    return f"{UnsearchedReason.TOO_HIGH.description}: fly below {math.floor(max_height_m)} m, or zoom in"
