"""Accounts for every second of video and every photo in a mission: searched, or unsearched with a reason code."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from ..connectors.media.lens_names import is_thermal_lens
from ..schemas.events import InputSkipped
from ..schemas.unsearched import UnsearchedReason
from .lens_groups import LensGroups
from .store.connection import Store
from .store.feeds import FeedRow, count_feed_files, read_feeds, read_planned_duration_s
from .store.gaps import read_gaps
from .store.windows import read_window_feed_names, read_window_rows
from .thermal_cover import ThermalCover

UNFINISHED = "its scan has not finished"
TOLERANCE_S = 0.01  # between the end of a window and the start of the next


@dataclass(frozen=True)
class Gap:
    """A gap, with the feed or the file that it is in, if that is known."""

    skipped: InputSkipped
    feed: str | None = None
    file_key: str | None = None
    cause: str | None = None  # of a gap in a feed's windows: the reason, without its times


@dataclass
class Account:
    searched_s: float = 0.0
    unsearched_s: dict[UnsearchedReason, float] = field(default_factory=lambda: defaultdict(float))
    searched_photos: int = 0
    unsearched_photos: Counter[UnsearchedReason] = field(default_factory=Counter)
    gaps: list[Gap] = field(default_factory=list)


class _Interval(NamedTuple):
    source: str
    is_photo: bool
    code: UnsearchedReason | None  # None if it was searched
    detail: str | None
    start_s: float
    end_s: float


def read_account(store: Store) -> Account:
    """Returns the mission's searched and unsearched totals, and its gaps."""
    account = Account()
    for skipped, file_key in read_gaps(store):
        account.gaps.append(Gap(skipped, file_key=file_key))
        if skipped.start_s is not None and skipped.end_s is not None:
            account.unsearched_s[skipped.code] += skipped.end_s - skipped.start_s
    feeds = read_feeds(store)
    thermal_cover = ThermalCover(LensGroups(store))
    for name in sorted({*feeds, *read_window_feed_names(store)}):
        _add_feed(account, store, feeds.get(name, FeedRow(name, "", "", is_finished=True)), thermal_cover)
    return account


def _add_feed(account: Account, store: Store, row: FeedRow, thermal_cover: ThermalCover) -> None:
    feed, is_finished = row.name, row.is_finished
    # A scan creates contacts last, so nothing is searched until it finishes. A live feed creates them continuously.
    is_interrupted = not is_finished and not row.is_live
    intervals = _read_intervals(store, feed, thermal_cover)
    if is_finished and not row.is_remote:  # otherwise missing windows are expected
        intervals = _insert_missing_intervals(intervals)
    duration_s, photo_count = 0.0, 0
    for interval in _merge_intervals(intervals):
        code = interval.code or (UnsearchedReason.INTERRUPTED if is_interrupted else None)
        length_s = interval.end_s - interval.start_s
        duration_s, photo_count = duration_s + length_s, photo_count + interval.is_photo
        if code is None:
            account.searched_s += length_s
            account.searched_photos += interval.is_photo
        elif interval.is_photo:
            account.unsearched_photos[code] += 1
        else:
            account.unsearched_s[code] += length_s
        if interval.code:
            cause = interval.detail or interval.code.description
            account.gaps.append(Gap(_describe_gap(interval, interval.code, cause), feed, cause=cause))
    if is_finished:
        return
    unfinished = InputSkipped(feed, UNFINISHED, UnsearchedReason.INTERRUPTED)
    planned_s = read_planned_duration_s(store, feed)
    if planned_s:
        account.unsearched_s[UnsearchedReason.INTERRUPTED] += max(planned_s - duration_s, 0)
        unfinished = InputSkipped(feed, UNFINISHED, UnsearchedReason.INTERRUPTED, 0.0, planned_s)
    elif planned_s is not None or photo_count:
        file_count = count_feed_files(store, feed)
        account.unsearched_photos += Counter({UnsearchedReason.INTERRUPTED: file_count - photo_count})
    account.gaps.append(Gap(unfinished, feed))


def _read_intervals(store: Store, feed: str, thermal_cover: ThermalCover) -> Iterator[_Interval]:
    """Yields an interval for each window.

    A window is searched only if a frame of it was analyzed, or of the previous one if sampling skipped it.
    """
    code, detail = UnsearchedReason.NO_FRAMES, None
    for row in read_window_rows(store, feed):
        if row.unsearched_reason:
            code, detail = row.unsearched_reason, row.unsearched_detail
        elif row.frames_analysed:
            code, detail = None, None
        elif not row.is_photo and row.start_s == row.end_s:  # the end-of-feed marker
            continue
        elif row.is_photo or not row.has_frames:
            code, detail = UnsearchedReason.NO_FRAMES, None
        interval = _Interval(row.source, row.is_photo, code, detail, row.start_s, row.end_s)
        if code is UnsearchedReason.THERMAL and is_thermal_lens(row.source):
            code_by_siblings = thermal_cover.find_reason(feed, row.source, row.start_s, row.end_s)
            if code_by_siblings is not code:
                interval = interval._replace(code=code_by_siblings, detail=None)
        yield interval


def _insert_missing_intervals(intervals: Iterable[_Interval]) -> Iterator[_Interval]:
    end_s = None
    for interval in intervals:
        if end_s is not None and interval.start_s > end_s + TOLERANCE_S:
            yield _Interval(interval.source, False, UnsearchedReason.NO_FRAMES, None, end_s, interval.start_s)
        yield interval
        end_s = interval.end_s


def _merge_intervals(intervals: Iterable[_Interval]) -> Iterator[_Interval]:
    """Joins adjacent intervals of a video that have the same source, code and detail."""
    for _, (merged, *others) in itertools.groupby(intervals, key=lambda interval: interval[:4]):
        for interval in others:
            if interval.is_photo or abs(interval.start_s - merged.end_s) > TOLERANCE_S:
                yield merged
                merged = interval
            else:
                merged = merged._replace(end_s=interval.end_s)
        yield merged


def _describe_gap(interval: _Interval, code: UnsearchedReason, text: str) -> InputSkipped:
    if interval.is_photo:
        return InputSkipped(interval.source, text, code)
    start_s, end_s = round(interval.start_s, 3), round(interval.end_s, 3)
    return InputSkipped(interval.source, f"{start_s:.1f} to {end_s:.1f} s: {text}", code, start_s, end_s)
