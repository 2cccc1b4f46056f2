"""Describes what was not searched, and urgent notes, with the crew's feed names and times of day, in few lines."""

import itertools
import math
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from ...mission.accounting import Gap, read_account
from ...mission.store.connection import Store
from ...mission.store.feed_origins import read_feed_names_by_source, read_feed_start_time
from ...schemas.events import Notice
from ...schemas.unsearched import UnsearchedReason
from .formatting import format_clock, format_count, format_file_name

MAX_SHORT_GAP_S = 5.0  # a longer one keeps a line of its own
MAX_RUN_SPACING_S = 60.0  # between two short gaps that share a line
MAX_LISTED_NAMES = 8  # the report lists them all
_FLAG_TEXTS = {
    "--launch-height": "the take-off height (--launch-height)",
    "--time-zone": "the time zone (--time-zone)",
    "--fov": "the field of view (--fov)",
    "--camera-pitch": "the camera tilt (--camera-pitch)",
}
_CAUSES = {UnsearchedReason.DISCONNECTED: "it went away during the scan. Put the card back, and add it again"}


class _Interval(NamedTuple):
    start_s: float
    end_s: float
    cause: str

    @property
    def is_short(self) -> bool:
        return self.end_s - self.start_s < MAX_SHORT_GAP_S


def describe_gaps(store: Store, running_feeds: Collection[str] = ()) -> list[str]:
    """Returns a line for each long gap, each run of short ones, and each cause that applies to whole files.

    Land is not listed, and neither is the fact that one of `running_feeds` is unfinished.
    """
    feed_names = read_feed_names_by_source(store)
    names_by_cause: dict[str, list[str]] = defaultdict(list)
    intervals_by_feed: dict[str, list[_Interval]] = defaultdict(list)
    for gap in read_account(store).gaps:
        skipped = gap.skipped
        if skipped.code == UnsearchedReason.LAND or (gap.cause is None and gap.feed in running_feeds):
            continue
        if gap.cause and gap.feed and skipped.start_s is not None and skipped.end_s is not None:
            intervals_by_feed[gap.feed].append(_Interval(skipped.start_s, skipped.end_s, _get_cause(gap)))
        else:
            names_by_cause[_get_cause(gap)].append(feed_names.get(skipped.source) or format_file_name(skipped.source))
    lines = [f"{_join_names(names)}: {cause}" for cause, names in names_by_cause.items()]
    for feed, intervals in intervals_by_feed.items():
        started_at = read_feed_start_time(store, feed)
        lines += (_describe_run(feed, run, started_at) for run in _group_runs(intervals))
    return lines


def describe_notes(store: Store, notices: Iterable[Notice]) -> list[str]:
    """Returns a line for each distinct urgent note. A flag that the home page has a field for is also spelled out."""
    feed_names = read_feed_names_by_source(store)
    names_by_note: dict[str, list[str]] = defaultdict(list)
    for notice in notices:
        if notice.is_urgent:
            note = re.sub(r"--[a-z-]+", lambda flag: _FLAG_TEXTS.get(flag[0], flag[0]), notice.note)
            names_by_note[note].append(feed_names.get(notice.source) or format_file_name(notice.source))
    return [f"{_join_names(names)}: {note}" for note, names in names_by_note.items()]


def _get_cause(gap: Gap) -> str:
    return _CAUSES.get(gap.skipped.code) or gap.cause or gap.skipped.reason


def _join_names(names: Sequence[str]) -> str:
    other_count = len(names) - MAX_LISTED_NAMES
    return ", ".join(names[:MAX_LISTED_NAMES]) + (f" and {other_count:,} more" if other_count > 0 else "")


def _group_runs(intervals: Iterable[_Interval]) -> Iterator[list[_Interval]]:
    """Yields each long interval alone, and consecutive short ones together."""
    run: list[_Interval] = []
    for interval in intervals:
        if run and not (
            run[-1].is_short and interval.is_short and interval.start_s - run[-1].end_s <= MAX_RUN_SPACING_S
        ):
            yield run
            run = []
        run.append(interval)
    yield run


def _describe_run(feed: str, run: Sequence[_Interval], started_at: datetime | None) -> str:
    start_s, end_s = math.floor(run[0].start_s), math.ceil(run[-1].end_s)  # rounded outwards, to cover the gap
    span = f"{format_clock(start_s)} to {format_clock(end_s)} into the video"
    if started_at:
        clock = started_at.astimezone(UTC) if started_at.tzinfo else started_at
        start, end = (f"{clock + timedelta(seconds=time_s):%H:%M:%S}" for time_s in (start_s, end_s))
        span = f"{start} to {end} {'UTC' if clock.tzinfo else 'by the aircraft’s clock'} ({span})"
    causes = "; ".join(itertools.islice(dict.fromkeys(interval.cause for interval in run), MAX_LISTED_NAMES))
    if len(run) == 1:
        return f"{feed}, {span}: {causes}"
    duration_s = math.ceil(sum(interval.end_s - interval.start_s for interval in run))
    return f"{feed}, {span}: {format_count(len(run), 'short break')}, {duration_s} s in all: {causes}"
