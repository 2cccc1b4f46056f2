"""A flight's poses, with interpolation between them."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from copy import replace
from dataclasses import dataclass
from datetime import timedelta
from operator import attrgetter

from ..schemas.pose import Pose, Rates
from ..schemas.position import EastNorthOffset, LatLon
from .geodesy import compute_angle_difference_deg, compute_offset_m
from .rotation import interpolate_attitude

MAX_GAP_S = 5.0
HOLD_S = 1.0  # a log of one record a second may start or end this far inside its video
RATE_SPAN_S = 0.5  # in each direction; GPS updates more slowly than per-frame subtitles do
ACCELERATION_MPS2 = 1.0  # a typical unobserved acceleration between records

_get_time_s = attrgetter("time_s")


@dataclass(frozen=True)
class FlightLog:
    """The poses of one flight, and the problems found in reading them."""

    poses: tuple[Pose, ...] = ()  # in time order
    problems: tuple[str, ...] = ()  # one line each, for the user
    is_damaged: bool = False  # some records were unreadable or rejected, which is worse than a missing field
    # For a log with its own clock: the (start, end) intervals that could each be one video. Empty on a media clock.
    recordings: tuple[tuple[float, float], ...] = ()
    is_media_unreadable: bool = False  # the only problem is that the video or photo itself cannot be read
    hold_s: float = HOLD_S  # how long the last pose remains valid; a live feed's next one is still to come
    is_named_log_unusable: bool = False  # --telemetry gave no poses, so these are from the video's own sources

    def interpolate_pose(self, time_s: float) -> Pose | None:
        """Returns the pose at `time_s`, or None outside the log or inside a gap longer than `MAX_GAP_S`."""
        poses = self.poses
        if not poses or not poses[0].time_s - HOLD_S <= time_s <= poses[-1].time_s + self.hold_s:
            return None
        index = bisect_left(poses, time_s, key=_get_time_s)
        after = poses[min(index, len(poses) - 1)]
        if index == 0 or after.time_s <= time_s:
            pose = _hold_pose(after, time_s)
        elif after.time_s - poses[index - 1].time_s <= MAX_GAP_S:
            pose = _interpolate_between(poses[index - 1], after, time_s)
        else:
            return None
        return replace(pose, rates=self._compute_rates(time_s))

    def slice_by_time(self, start_s: float, end_s: float) -> "FlightLog":
        """Returns a log, without problems, that interpolates identically from `start_s` to `end_s`."""
        first = bisect_left(self.poses, start_s - RATE_SPAN_S - HOLD_S, key=_get_time_s)
        last = bisect_right(self.poses, end_s + RATE_SPAN_S + HOLD_S, key=_get_time_s)
        return FlightLog(self.poses[max(first - 1, 0) : last + 1])

    def _compute_rates(self, time_s: float) -> Rates:
        time_s = min(max(time_s, self.poses[0].time_s), self.poses[-1].time_s)
        first = max(bisect_right(self.poses, time_s - RATE_SPAN_S, key=_get_time_s) - 1, 0)
        last = bisect_left(self.poses, time_s + RATE_SPAN_S, key=_get_time_s)
        neighbors = [pose for pose in self.poses[first : last + 1] if abs(pose.time_s - time_s) <= MAX_GAP_S]
        a, b = neighbors[0], neighbors[-1]
        if a is b:
            return Rates()
        # Near nadir, a change of yaw that roll cancels does not rotate the image.
        roll_compensation_deg = -math.sin(math.radians(a.pitch_deg or 0)) * _compute_turn_deg(a.roll_deg, b.roll_deg)
        changes = (
            *compute_travel_m(a, b),
            compute_angle_difference_deg(0, _compute_turn_deg(a.yaw_deg, b.yaw_deg) + roll_compensation_deg),
            _compute_turn_deg(a.pitch_deg, b.pitch_deg),
        )
        return Rates(*(change / (b.time_s - a.time_s) for change in changes))


def compute_travel_m(start: Pose, end: Pose) -> EastNorthOffset:
    """Returns the horizontal offset from `start` to `end`, in meters."""
    return compute_offset_m(LatLon(start.latitude, start.longitude), LatLon(end.latitude, end.longitude))


def widen_accuracy(pose: Pose, candidates: Sequence[Pose]) -> Pose:
    """Returns `pose` with an accuracy that puts every candidate within two standard deviations of it."""

    def get_max_difference(field: str) -> float:
        reference, values = getattr(pose, field), (getattr(candidate, field) for candidate in candidates)
        differences = [value - reference for value in values if value is not None and reference is not None]
        return max(
            (abs(compute_angle_difference_deg(0, value) if field == "yaw_deg" else value) for value in differences),
            default=0.0,
        )

    max_distance_m = max((compute_distance_m(pose, candidate) for candidate in candidates), default=0.0)
    accuracy = pose.accuracy._replace(
        coarse_m=math.hypot(pose.accuracy.coarse_m, max_distance_m / 2),
        height_m=math.hypot(pose.accuracy.height_m, get_max_difference("height_m") / 2),
        yaw_deg=math.hypot(pose.accuracy.yaw_deg, get_max_difference("yaw_deg") / 2),
        tilt_deg=math.hypot(pose.accuracy.tilt_deg, get_max_difference("pitch_deg") / 2),
    )
    return replace(pose, accuracy=accuracy)


def compute_distance_m(first: Pose, second: Pose) -> float:
    return math.hypot(*compute_travel_m(first, second))


def _hold_pose(pose: Pose, time_s: float) -> Pose:
    delay_s = time_s - pose.time_s
    return replace(
        pose,
        time_s=time_s,
        taken_at=pose.taken_at and pose.taken_at + timedelta(seconds=delay_s),
        accuracy=pose.accuracy._replace(clock_s=math.hypot(pose.accuracy.clock_s, delay_s)),
    )


def _interpolate_between(a: Pose, b: Pose, time_s: float) -> Pose:
    fraction = (time_s - a.time_s) / (b.time_s - a.time_s)

    def interpolate_linear(start: float | None, end: float | None) -> float | None:
        return None if start is None or end is None else start + fraction * (end - start)

    def interpolate_bearing(start: float | None, end: float | None) -> float | None:
        return (
            None
            if start is None or end is None
            else (start + fraction * compute_angle_difference_deg(start, end)) % 360
        )

    yaw, pitch, roll = interpolate_bearing(a.yaw_deg, b.yaw_deg), interpolate_linear(a.pitch_deg, b.pitch_deg), None
    if a.roll_deg is not None and b.roll_deg is not None:
        roll = a.roll_deg + fraction * compute_angle_difference_deg(a.roll_deg, b.roll_deg)
        if yaw is not None and pitch is not None and a.roll_deg != b.roll_deg:
            start, end = ((p.yaw_deg or 0, p.pitch_deg or 0, p.roll_deg or 0) for p in (a, b))
            yaw, pitch, roll = interpolate_attitude(start, end, fraction)
    deviation_m = ACCELERATION_MPS2 * (time_s - a.time_s) * (b.time_s - time_s) / 2
    return Pose(
        time_s,
        a.latitude + fraction * (b.latitude - a.latitude),
        compute_angle_difference_deg(
            0, a.longitude + fraction * compute_angle_difference_deg(a.longitude, b.longitude)
        ),
        interpolate_linear(a.height_m, b.height_m),
        yaw,
        pitch,
        roll,
        interpolate_linear(a.fov_deg, b.fov_deg),
        a.taken_at and a.taken_at + timedelta(seconds=time_s - a.time_s),
        interpolate_bearing(a.heading_deg, b.heading_deg),
        interpolate_linear(a.altitude_m, b.altitude_m),
        a.zoom + fraction * (b.zoom - a.zoom),
        a.accuracy._replace(coarse_m=math.hypot(a.accuracy.coarse_m, deviation_m)),
        ambiguity=(a if fraction < 0.5 else b).ambiguity,
    )


def _compute_turn_deg(start: float | None, end: float | None) -> float:
    return 0.0 if start is None or end is None else compute_angle_difference_deg(start, end)
