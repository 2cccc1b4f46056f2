"""Reads a per-frame log adaptively: a few records a second in steady flight, and every record around a change."""

from collections.abc import Callable, Iterator, Sequence

from ...geo.geodesy import compute_angle_difference_deg
from ...schemas.pose import Pose
from .validation import is_jump

MAX_INTERVAL_S = 0.26  # a quarter of a second, with rounded timestamps; an aircraft's GPS updates about as often
MAX_ANGLE_CHANGE_DEG = 1.5  # an abrupt turn of this size is at most about one tilt error from the interpolated one


def sample_poses(times_s: Sequence[float], parse_record: Callable[[int], Pose | None]) -> Iterator[Pose | None]:
    """Yields the results of `parse_record` in index order, for the first and last record and those that are needed.

    An interval whose ends cannot be interpolated is bisected, so a rejected record or a lens switch keeps its time.
    """

    def refine(start: int, start_pose: Pose | None, end: int, end_pose: Pose | None) -> Iterator[Pose | None]:
        if end - start > 1 and not (start_pose and end_pose and _can_interpolate(start_pose, end_pose)):
            middle_pose = parse_record(middle := (start + end) // 2)
            yield from refine(start, start_pose, middle, middle_pose)
            yield middle_pose
            yield from refine(middle, middle_pose, end, end_pose)

    start, start_pose = 0, parse_record(0)
    yield start_pose
    for index in range(1, len(times_s)):
        if index + 1 == len(times_s) or not 0 < times_s[index + 1] - times_s[start] <= MAX_INTERVAL_S:
            pose = parse_record(index)
            yield from refine(start, start_pose, index, pose)
            yield pose
            start, start_pose = index, pose


def _can_interpolate(start: Pose, end: Pose) -> bool:
    if start.fov_deg != end.fov_deg or (start.height_m is None) != (end.height_m is None) or is_jump(start, end):
        return False
    return all(
        a == b or (a is not None and b is not None and abs(compute_angle_difference_deg(a, b)) <= MAX_ANGLE_CHANGE_DEG)
        for a, b in ((start.yaw_deg, end.yaw_deg), (start.pitch_deg, end.pitch_deg), (start.roll_deg, end.roll_deg))
    )
