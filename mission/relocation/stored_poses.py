"""Applies telemetry settings to the poses that a mission holds, for a feed whose flight log cannot be read again."""

import math
from copy import replace

from ...connectors.telemetry.validation import STATED_PITCH_ERROR_DEG, PoseValidator
from ...geo.lens import compute_zoomed_fov_deg
from ...schemas.pose import Accuracy, Pose, TelemetrySettings

ADJUSTABLE_SETTINGS = frozenset({"launch_height", "fov", "thermal_fov", "zoom_fov", "camera_pitch", "time_zone"})


def adjust_pose(pose: Pose, old: TelemetrySettings, validator: PoseValidator, is_live: bool) -> Pose:
    """Returns `pose`, which was read with the settings `old`, as `validator.settings` would give it.

    Only `ADJUSTABLE_SETTINGS` apply. A time that is already in UTC stays: it is unknown whether the log named a zone.
    """
    new = validator.settings
    is_height_changed = new.launch_height != old.launch_height and _has_known_launch_height(pose, old, is_live)
    if is_height_changed and pose.height_m is not None:
        height_m = pose.height_m - (old.launch_height or 0) + (new.launch_height or 0)
        ambiguity = pose.ambiguity._replace(is_water_level_assumed=new.launch_height is None, height_offset_m=None)
        pose = replace(pose, height_m=height_m, ambiguity=ambiguity)
    if old.fov and pose.fov_deg and math.isclose(pose.fov_deg, compute_zoomed_fov_deg(old.fov, pose.zoom)):
        pose = replace(pose, fov_deg=None)
    is_pitch_stated = pose.accuracy.tilt_deg == STATED_PITCH_ERROR_DEG and old.camera_pitch is not None
    if is_pitch_stated and pose.pitch_deg == old.camera_pitch:
        pose = replace(pose, pitch_deg=None, accuracy=pose.accuracy._replace(tilt_deg=Accuracy().tilt_deg))
    return validator.validate_pose(pose) or pose


def _has_known_launch_height(pose: Pose, settings: TelemetrySettings, is_live: bool) -> bool:
    """Whether `pose.height_m` counts from take-off, plus `settings.launch_height`. A broker's feed stores none."""
    if is_live and settings.launch_height is None:
        return pose.ambiguity.is_water_level_assumed
    # A height that derives from an altitude, as KLV's does, has a larger error and ignores the launch height.
    return pose.ambiguity.is_water_level_assumed or pose.accuracy.height_m <= Accuracy().height_m
