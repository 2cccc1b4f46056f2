"""Validates the poses of every log format, and describes the rejected records."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from copy import replace
from datetime import UTC
from itertools import pairwise
from typing import Any

from ...geo.flight_log import MAX_GAP_S, FlightLog, compute_travel_m
from ...geo.geodesy import compute_angle_difference_deg
from ...geo.lens import compute_zoomed_fov_deg
from ...geo.projection import MIN_HEIGHT_M
from ...schemas.pose import Ambiguity, Pose, TelemetrySettings

OptionalAngles = tuple[float | None, float | None, float | None]  # yaw, pitch and roll in degrees

NO_ANGLES: OptionalAngles = (None, None, None)
MAX_LOG_BYTES = 512 << 20
MAX_SPEED_MPS = 120.0
JUMP_ALLOWANCE_M = 50.0  # a GPS with a low update rate moves in steps
NO_FIX = "no GPS fix"
FOV_REMEDY = "give --fov"
MAX_CLIFF_HEIGHT_M = 150.0  # a higher elevation is that of an inland lake, or an altimeter error
MIN_LAUNCH_ALTITUDE_M = -4.0  # a lower one is an altimeter error
STATED_PITCH_ERROR_DEG = 3.0  # one standard deviation of --camera-pitch

_VALID_RANGES = {
    "height_m": (-5000, 30000),
    "altitude_m": (-5000, 30000),
    "yaw_deg": (-360, 360),
    "heading_deg": (-360, 360),
    "pitch_deg": (-180, 180),
    "roll_deg": (-360, 360),
    "fov_deg": (0.01, 175),
}


class PoseValidator:
    """Accepts valid poses, fills their missing fields from the settings, and counts rejected records by reason."""

    def __init__(self, settings: TelemetrySettings) -> None:
        self.settings = settings
        self.rejections: Counter[str] = Counter()
        self._examples: dict[str, str] = {}
        self.warnings: Counter[str] = Counter()  # intact records from which a field could not be used
        self._zero_attitude_count = 0

    def record_rejection(self, reason: str, record_count: int = 1, example: str = "") -> None:
        """Counts rejected records. Returns None, so that a parser can return the result instead of a pose."""
        self.rejections[reason] += record_count
        if example:
            self._examples.setdefault(reason, f", such as {example[:40]!r}")

    def validate_relative_pose(
        self, pose: Pose, *, is_yaw_independent: bool = True, is_zoomed: bool = False
    ) -> Pose | None:
        """Validates a pose whose `height_m` counts from the take-off point, and records its `Ambiguity`.

        `is_yaw_independent` is false where the camera's yaw is measured from the aircraft's heading, so that the
        heading is no second source for it. `is_zoomed` is as for `validate_pose`.
        """
        launch_height_m = self.settings.launch_height
        if launch_height_m and pose.height_m is not None:
            pose = replace(pose, height_m=pose.height_m + launch_height_m)
        if not (valid_pose := self.validate_pose(pose, is_zoomed=is_zoomed)):
            return None
        is_assumed = launch_height_m is None
        ambiguity = Ambiguity(
            is_assumed,
            _compute_launch_altitude_m(valid_pose) if is_assumed else None,
            _compute_heading_offset_deg(valid_pose) if is_yaw_independent else None,
        )
        return replace(valid_pose, ambiguity=ambiguity)

    def validate_pose(self, pose: Pose, *, is_zoomed: bool = False) -> Pose | None:
        """Validates a pose. `is_zoomed` means an optical zoom of unknown ratio, to which --fov does not apply."""
        if not (abs(pose.latitude) <= 90 and abs(pose.longitude) <= 180):
            return self.record_rejection("a latitude or longitude out of range")
        if abs(pose.latitude) < 1e-5 and abs(pose.longitude) < 1e-5:
            return self.record_rejection(f"{NO_FIX} (position 0,0)")
        if not abs(pose.time_s) < 1e10 or (pose.taken_at and not 1900 < pose.taken_at.year < 3000):
            return self.record_rejection("an impossible time")
        if not math.isfinite((pose.ambiguity.height_offset_m or 0) + (pose.ambiguity.yaw_offset_deg or 0)):
            return self.record_rejection("an impossible height or yaw offset")
        changes: dict[str, Any] = {}
        for name, (low, high) in _VALID_RANGES.items():
            if (value := getattr(pose, name)) is not None and not low <= value <= high:
                self.record_rejection(f"an unreadable or impossible {name}")
                changes[name] = None
        if pose.yaw_deg == 0 and pose.pitch_deg == 0 and not pose.roll_deg:
            self._zero_attitude_count += 1
            changes |= {"yaw_deg": None, "pitch_deg": None, "roll_deg": None}
        return self._fill_from_settings(replace(pose, **changes) if changes else pose, is_zoomed)

    def _fill_from_settings(self, pose: Pose, is_zoomed: bool) -> Pose:
        settings, accuracy = self.settings, pose.accuracy
        changes: dict[str, Any] = {}
        if pose.fov_deg is None and settings.fov is not None and not is_zoomed:
            changes["fov_deg"] = compute_zoomed_fov_deg(settings.fov, pose.zoom)
        if pose.pitch_deg is None and settings.camera_pitch is not None:
            changes["pitch_deg"] = settings.camera_pitch
            changes["accuracy"] = accuracy = accuracy._replace(tilt_deg=STATED_PITCH_ERROR_DEG)
        if (
            pose.yaw_deg is None
            and pose.heading_deg is not None
            and changes.get("pitch_deg", pose.pitch_deg) is not None
        ):
            changes["yaw_deg"] = pose.heading_deg
            changes["accuracy"] = accuracy._replace(yaw_deg=6.0)
        if (
            (taken_at := pose.taken_at)
            and (zone := taken_at.tzinfo or settings.time_zone)
            and taken_at.tzinfo is not UTC
        ):
            changes["taken_at"] = taken_at.replace(tzinfo=zone).astimezone(UTC)
        return replace(pose, **changes) if changes else pose

    @property
    def problems(self) -> tuple[str, ...]:
        lines = [
            f"{_format_record_count(record_count)} with {reason}{self._examples.get(reason, '')}"
            for reason, record_count in self.rejections.items()
            if record_count
        ]
        lines += [f"{_format_record_count(count)} with {warning}" for warning, count in self.warnings.items()]
        if self._zero_attitude_count:
            lines.append(
                f"{_format_record_count(self._zero_attitude_count)} with all-zero gimbal angles, "
                "which were taken as not logged"
            )
        return tuple(lines)

    def build_log(self, validated_poses: Iterable[Pose | None], has_own_clock: bool = False) -> FlightLog:
        """Builds a log from `validated_poses`, after the checks that need every pose.

        `has_own_clock` is true if the times are independent of the video's, so that the log must be aligned.
        """
        # Where times are truncated to the second, the first of the records that share a time is the closest to it.
        by_time = {pose.time_s: pose for pose in reversed(list(validated_poses)) if pose}
        poses = _remove_jumps([by_time[time_s] for time_s in sorted(by_time)])
        self.record_rejection("an impossible jump in position", len(by_time) - len(poses))
        problems = (
            (*self.problems, *_describe_gaps(poses), *describe_missing_fields(poses))
            if poses
            else self.problems or ("no positions in it: give another log with --telemetry",)
        )
        recordings = ((poses[0].time_s, poses[-1].time_s),) if poses and has_own_clock else ()
        return FlightLog(tuple(poses), problems, any(self.rejections.values()), recordings)


def is_jump(a: Pose, b: Pose) -> bool:
    """Returns whether the distance between the poses exceeds what an aircraft can fly in their interval."""
    climb_m = 0 if a.height_m is None or b.height_m is None else b.height_m - a.height_m
    max_distance_m = JUMP_ALLOWANCE_M + MAX_SPEED_MPS * abs(b.time_s - a.time_s)
    if (abs(b.latitude - a.latitude) + abs(b.longitude - a.longitude)) * 112e3 + abs(climb_m) < max_distance_m:
        return False
    return math.hypot(*compute_travel_m(a, b), climb_m) > max_distance_m + 5 * a.accuracy.coarse_m


def compute_rounding_error_m(decimals: int) -> float:
    """Returns the standard deviation in meters that rounding degrees to `decimals` digits adds."""
    return 111e3 * 0.1**decimals / math.sqrt(12)


def _compute_launch_altitude_m(pose: Pose) -> float | None:
    """The take-off point's altitude above sea level, or None if it is not logged or not plausible for a coast."""
    if pose.altitude_m is None or pose.height_m is None:
        return None
    launch_altitude_m = pose.altitude_m - pose.height_m
    return launch_altitude_m if MIN_LAUNCH_ALTITUDE_M <= launch_altitude_m <= MAX_CLIFF_HEIGHT_M else None


def _compute_heading_offset_deg(pose: Pose) -> float | None:
    """The turn from the camera's yaw to the aircraft's heading, or None unless both are logged."""
    if pose.yaw_deg is None or pose.heading_deg is None or pose.yaw_deg == pose.heading_deg:
        return None
    # Near nadir, DJI writes the same attitude with 180° added to both yaw and roll.
    is_flipped = abs(compute_angle_difference_deg(0, pose.roll_deg or 0)) > 90
    return compute_angle_difference_deg(pose.yaw_deg + 180 * is_flipped, pose.heading_deg)


def _remove_jumps(poses: list[Pose]) -> list[Pose]:
    """Removes outliers, working outward from the longest run without a jump, as the first record may be wrong."""
    jump_indices = [index for index, pair in enumerate(pairwise(poses), 1) if is_jump(*pair)]
    if not jump_indices:
        return poses
    start, _ = max(pairwise([0, *jump_indices, len(poses)]), key=lambda run: run[1] - run[0])
    return _select_reachable(poses[start::-1])[:0:-1] + _select_reachable(poses[start:])


def _select_reachable(poses: list[Pose]) -> list[Pose]:
    reachable = poses[:1]
    for pose in poses[1:]:
        if not is_jump(reachable[-1], pose):
            reachable.append(pose)
    return reachable


def _describe_gaps(poses: list[Pose]) -> Iterator[str]:
    if gaps := [(a.time_s, b.time_s) for a, b in pairwise(poses) if b.time_s - a.time_s > MAX_GAP_S]:
        start, end = max(gaps, key=lambda gap: gap[1] - gap[0])
        yield f"no positions from {start:.1f} to {end:.1f} s, the longest of {len(gaps)} long gaps"


def describe_missing_fields(poses: Sequence[Pose]) -> Iterator[str]:
    """Yields one line for each field that a sea position needs and that some of `poses` lack."""
    give_record = "give the flight record with --telemetry"
    missing_fields = (
        ("no height above the water", give_record, sum(pose.height_m is None for pose in poses)),
        (
            "a height at or below take-off",
            "give --launch-height",
            sum(pose.height_m is not None and pose.height_m < MIN_HEIGHT_M for pose in poses),
        ),
        ("no gimbal pitch", f"{give_record}, or --camera-pitch", sum(pose.pitch_deg is None for pose in poses)),
        (
            "a camera that points up",
            "write pitch as negative downwards",
            sum((pose.pitch_deg or 0) > 35 for pose in poses),
        ),
        ("no heading", give_record, sum(pose.yaw_deg is None and pose.heading_deg is None for pose in poses)),
        ("no field of view", FOV_REMEDY, sum(pose.fov_deg is None for pose in poses)),
    )
    for description, remedy, count in missing_fields:
        if count:
            records = f"{_format_record_count(count)} of {len(poses)}"
            yield f"{records} with {description}, so contacts there may get only the aircraft's position: {remedy}"


def remove_missing_field_problems(log: FlightLog) -> FlightLog:
    """Returns `log` without the lines of `describe_missing_fields`, for when another source may supply the fields."""
    missing_fields = set(describe_missing_fields(log.poses))
    return replace(log, problems=tuple(problem for problem in log.problems if problem not in missing_fields))


def _format_record_count(count: int) -> str:
    return "1 record" if count == 1 else f"{count} records"
