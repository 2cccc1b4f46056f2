"""Finds a file's siblings: the files that the same camera recorded at the same moment through its other lenses.

Groups are derived from the store on demand, so they do not depend on the order or the runs in which files were scanned.
"""

import bisect
import math
import os
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import timedelta
from functools import cached_property

from ..connectors.media.lens_names import LensName, parse_lens_name
from ..geo.geodesy import compute_offset_m
from ..schemas.contact import TrackKey
from ..schemas.pose import Pose
from ..schemas.position import LatLon
from ..schemas.window import Window
from .store.connection import Store
from .store.lens_files import ANY_NUMBER, LensFileRow, read_lens_file_rows, read_track_source
from .store.windows import WindowRow, read_window_rows, read_windows

MAX_CLOCK_DIFFERENCE_S = 2.0  # each lens starts separately, and timestamps are truncated to seconds
MAX_DURATION_DIFFERENCE_S = 1.0
MAX_AIRCRAFT_DISTANCE_M = 50.0  # flown in `MAX_CLOCK_DIFFERENCE_S`
END_TOLERANCE_S = 0.15  # the lenses stop a few frames apart


@dataclass(eq=False)
class LensFile:
    """A video or a photo whose name states its lens."""

    store: Store = field(repr=False)
    row: LensFileRow
    name: LensName

    @cached_property
    def first_window(self) -> Window | None:
        window = next(read_windows(self.store, self.row.feed, self.row.position, 1), None)
        return window if window and window.sequence == self.row.position else None

    @cached_property
    def video_rows(self) -> list[WindowRow]:
        return list(read_window_rows(self.store, self.row.feed))

    def read_window_at(self, time_s: float) -> Window | None:
        """Returns a photo's window, or the window of a video that contains `time_s`."""
        if self.first_window is None or self.first_window.is_photo:
            return self.first_window
        index = bisect.bisect_right(self.video_rows, time_s, key=lambda row: row.start_s) - 1
        if index < 0 or time_s > self.video_rows[index].end_s + END_TOLERANCE_S:
            return None
        return next(read_windows(self.store, self.row.feed, self.video_rows[index].sequence, 1))


class LensGroups:
    """An index of a mission's files by recording. It caches windows, so it must not outlive a change to them."""

    def __init__(self, store: Store, number: str = ANY_NUMBER) -> None:
        """`number` restricts the index to the recordings with that number in their names."""
        self._store, self._number = store, number
        self._siblings: dict[LensFile, list[LensFile]] = {}

    @cached_property
    def _files_by_source(self) -> dict[tuple[str, str], LensFile]:
        files: dict[tuple[str, int], LensFile] = {}  # copies of a file share one entry
        return {
            (row.feed, row.source): files.setdefault((row.feed, row.position), LensFile(self._store, row, name))
            for row in read_lens_file_rows(self._store, self._number)
            if (name := parse_lens_name(row.source))
        }

    @cached_property
    def _files_by_number(self) -> dict[tuple[str, str], list[LensFile]]:
        files = defaultdict(list)
        for file in dict.fromkeys(self._files_by_source.values()):
            files[file.name.prefix, file.name.number].append(file)
        return files

    def find_siblings(self, feed: str, source: str) -> list[LensFile]:
        """Returns the scanned files of the same recording as `source`, at most one for each other lens."""
        if (file := self._files_by_source.get((feed, source))) is None:
            return []
        if file not in self._siblings:
            namesakes = self._files_by_number[file.name.prefix, file.name.number]
            group = [other for other in namesakes if other is file or _is_same_recording(file, other)]
            if _has_repeated_lens(group):  # two aircraft started together
                group = [other for other in group if _is_same_directory(file, other)]
            self._siblings[file] = [] if _has_repeated_lens(group) else [other for other in group if other is not file]
        return self._siblings[file]


def get_window_pose(window: Window) -> Pose | None:
    """Returns the pose of the window's first frame that has one."""
    return next((frame.pose for frame in window.frames if frame.pose), None)


def is_awaiting_siblings(store: Store, track_key: TrackKey) -> bool:
    """Returns whether the track's file is being scanned, and the mission has another lens's file with its number."""
    if (name := parse_lens_name(read_track_source(store, track_key) or "")) is None:
        return False
    rows = read_lens_file_rows(store, name.number)
    return any(row.feed == track_key[0] and not row.is_finished for row in rows) and any(
        (other := parse_lens_name(row.source)) and other.lens is not name.lens for row in rows
    )


def _is_same_recording(first: LensFile, second: LensFile) -> bool:
    """Requires two of: the same timestamp in the names, the same directory, and the same logged time or duration."""
    first_time, second_time = first.name.timestamp, second.name.timestamp
    has_timestamps = first_time is not None and second_time is not None
    if first_time and second_time and abs((first_time - second_time).total_seconds()) > MAX_CLOCK_DIFFERENCE_S:
        return False
    first_window, second_window = first.first_window, second.first_window
    if not (first_window and second_window) or first_window.is_photo != second_window.is_photo:
        return False
    is_logged_together = _compare_poses(get_window_pose(first_window), get_window_pose(second_window))
    if is_logged_together is False:
        return False
    is_same_duration = (
        not first_window.is_photo
        and abs(first.video_rows[-1].end_s - second.video_rows[-1].end_s) <= MAX_DURATION_DIFFERENCE_S
    )
    return has_timestamps + _is_same_directory(first, second) + (is_logged_together or is_same_duration) >= 2


def _compare_poses(first: Pose | None, second: Pose | None) -> bool | None:
    """Returns whether two files started at the same time and position, or None if their poses cannot tell."""
    if not (first and second):
        return None
    offset_m = compute_offset_m(LatLon(first.latitude, first.longitude), LatLon(second.latitude, second.longitude))
    if math.hypot(*offset_m) > MAX_AIRCRAFT_DISTANCE_M:
        return False
    if not (first.taken_at and second.taken_at) or bool(first.taken_at.tzinfo) != bool(second.taken_at.tzinfo):
        return None
    difference = first.taken_at - second.taken_at - timedelta(seconds=first.time_s - second.time_s)
    return abs(difference.total_seconds()) <= MAX_CLOCK_DIFFERENCE_S


def _is_same_directory(first: LensFile, second: LensFile) -> bool:
    return os.path.dirname(first.row.path) == os.path.dirname(second.row.path)  # noqa: PTH120 (bytes, or a URL)


def _has_repeated_lens(files: list[LensFile]) -> bool:
    return len({file.name.lens for file in files}) < len(files)
