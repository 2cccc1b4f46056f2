"""Combines several sources of poses: each field comes from its most accurate source, and disagreement widens it."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import timedelta
from typing import NamedTuple

from ...geo.flight_log import FlightLog, compute_distance_m
from ...geo.geodesy import compute_angle_difference_deg
from ...geo.lens import compute_zoomed_fov_deg
from ...schemas.pose import Pose, TelemetrySettings
from .validation import STATED_PITCH_ERROR_DEG

MIN_POSE_INTERVAL_S = 0.19  # of a combined log: five poses a second
AGREEMENT_SIGMAS = 2.5  # a smaller difference is explained by the two sources' own errors


class _Field(NamedTuple):
    """How to compare one field of two poses. Both functions use the unit of its standard deviation in `Accuracy`."""

    compute_error: Callable[[Pose], float]  # one standard deviation, with the effect of the clock's error
    compute_difference: Callable[[Pose, Pose], float]

    def measure_disagreement(self, reference: Pose, others: Sequence[Pose]) -> float:
        """Returns the largest difference from `reference` that the errors do not explain, or 0."""
        unexplained_differences = (
            difference
            for other in others
            if other is not reference
            and (difference := abs(self.compute_difference(reference, other)))
            > AGREEMENT_SIGMAS * math.hypot(self.compute_error(reference), self.compute_error(other))
        )
        return max(unexplained_differences, default=0.0)

    def compute_widened_error(self, reference: Pose, others: Sequence[Pose]) -> float:
        """Returns a standard deviation that puts each disagreeing pose within two of `reference`."""
        return math.hypot(self.compute_error(reference), self.measure_disagreement(reference, others) / 2)


def _compute_position_error_m(pose: Pose) -> float:
    speed_mps = math.hypot(pose.rates.east_mps, pose.rates.north_mps)
    return math.hypot(pose.accuracy.gps_m, pose.accuracy.coarse_m, speed_mps * pose.accuracy.clock_s)


def _compute_yaw_difference_deg(a: Pose, b: Pose) -> float:
    return 0.0 if a.yaw_deg is None or b.yaw_deg is None else compute_angle_difference_deg(a.yaw_deg, b.yaw_deg)


def _compute_focal_length_difference(a: Pose, b: Pose) -> float:
    return math.tan(math.radians(b.fov_deg or 0) / 2) / math.tan(math.radians(a.fov_deg or 0) / 2) - 1


_POSITION = _Field(_compute_position_error_m, compute_distance_m)
_HEIGHT = _Field(lambda pose: pose.accuracy.height_m, lambda a, b: (b.height_m or 0) - (a.height_m or 0))
_YAW = _Field(
    lambda pose: math.hypot(pose.accuracy.yaw_deg, pose.rates.yaw_deg_s * pose.accuracy.clock_s),
    _compute_yaw_difference_deg,
)
_PITCH = _Field(
    lambda pose: math.hypot(pose.accuracy.tilt_deg, pose.rates.pitch_deg_s * pose.accuracy.clock_s),
    lambda a, b: (b.pitch_deg or 0) - (a.pitch_deg or 0),
)
_LENS = _Field(lambda pose: pose.accuracy.lens, _compute_focal_length_difference)


def combine_flight_logs(logs: Sequence[FlightLog], settings: TelemetrySettings) -> FlightLog:
    """Combines logs that are on one clock and have poses. Between equally accurate ones, the first is preferred.

    The result's problems describe only the disagreement. A source that has the aircraft elsewhere widens the
    position and gives no other field, because its clock or its flight may be the wrong one.
    """
    dated_poses = [pose for log in logs if (pose := next((pose for pose in log.poses if pose.taken_at), None))]
    anchor = min(dated_poses, key=lambda pose: not (pose.taken_at and pose.taken_at.tzinfo), default=None)
    poses, max_disagreement_m = [], 0.0
    for time_s in _select_times(logs):
        candidates = [pose for log in logs if (pose := log.interpolate_pose(time_s))]
        best = min(candidates, key=lambda pose: round(_POSITION.compute_error(pose)))
        disagreements_m = [_POSITION.measure_disagreement(best, [pose]) for pose in candidates]
        agreeing = [pose for pose, distance_m in zip(candidates, disagreements_m, strict=True) if not distance_m]
        pose = merge_poses(best, agreeing, settings)
        max_disagreement_m = max(max_disagreement_m, *disagreements_m)
        poses.append(
            replace(
                pose,
                taken_at=anchor and anchor.taken_at and anchor.taken_at + timedelta(seconds=time_s - anchor.time_s),
                accuracy=pose.accuracy._replace(gps_m=math.hypot(pose.accuracy.gps_m, max(disagreements_m) / 2)),
            )
        )
    problem = (
        f"its logs put the aircraft up to {max_disagreement_m:,.0f} m apart, so radii are wider there: "
        "check --clock-offset, or remove the log that is not of this video"
    )
    return FlightLog(tuple(poses), (problem,) if max_disagreement_m else (), any(log.is_damaged for log in logs))


def merge_poses(base: Pose, candidates: Sequence[Pose], settings: TelemetrySettings) -> Pose:
    """Returns `base` with the most accurate height, attitude and field of view of `candidates`, which include it.

    A value that came from --camera-pitch or --fov is used only if no candidate has a logged one.
    """
    heights = [pose for pose in candidates if pose.height_m is not None]
    attitudes = [pose for pose in candidates if pose.pitch_deg is not None]
    attitudes = [pose for pose in attitudes if not _has_stated_pitch(pose, settings)] or attitudes
    lenses = [pose for pose in candidates if pose.fov_deg is not None]
    lenses = [pose for pose in lenses if not _has_stated_fov(pose, settings)] or lenses
    height = min(heights, key=_HEIGHT.compute_error, default=base)
    # The three angles stay together: near nadir, sources divide one rotation differently between yaw and roll.
    attitude = min(attitudes, key=lambda pose: (pose.yaw_deg is None, round(_YAW.compute_error(pose))), default=base)
    lens = min(lenses, key=_LENS.compute_error, default=base)
    return replace(
        base,
        height_m=height.height_m,
        yaw_deg=attitude.yaw_deg,
        pitch_deg=attitude.pitch_deg,
        roll_deg=attitude.roll_deg,
        fov_deg=lens.fov_deg,
        zoom=lens.zoom,
        heading_deg=next((pose.heading_deg for pose in candidates if pose.heading_deg is not None), None),
        altitude_m=next((pose.altitude_m for pose in candidates if pose.altitude_m is not None), None),
        accuracy=base.accuracy._replace(
            height_m=_HEIGHT.compute_widened_error(height, heights),
            yaw_deg=_YAW.compute_widened_error(attitude, attitudes),
            tilt_deg=_PITCH.compute_widened_error(attitude, attitudes),
            lens=_LENS.compute_widened_error(lens, lenses),
        ),
        ambiguity=height.ambiguity._replace(yaw_offset_deg=attitude.ambiguity.yaw_offset_deg),
    )


def _has_stated_pitch(pose: Pose, settings: TelemetrySettings) -> bool:
    return settings.camera_pitch is not None and pose.accuracy.tilt_deg >= STATED_PITCH_ERROR_DEG


def _has_stated_fov(pose: Pose, settings: TelemetrySettings) -> bool:
    stated_fov_deg = settings.fov and compute_zoomed_fov_deg(settings.fov, pose.zoom)
    return not pose.has_nominal_lens and math.isclose(pose.fov_deg or 0, stated_fov_deg or 0, rel_tol=0.01)


def _select_times(logs: Sequence[FlightLog]) -> list[float]:
    """Returns the logs' times, thinned to `MIN_POSE_INTERVAL_S`, with the last."""
    all_times_s = sorted({pose.time_s for log in logs for pose in log.poses})
    times_s = all_times_s[:1]
    for time_s in all_times_s[1:]:
        if time_s - times_s[-1] >= MIN_POSE_INTERVAL_S or time_s == all_times_s[-1]:
            times_s.append(time_s)
    return times_s
