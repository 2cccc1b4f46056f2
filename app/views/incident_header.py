"""The text of the report's header."""

from collections.abc import Iterable

from ...geo.formatting import format_time
from ...mission.incident import TimeSpan, read_feeds_by_detector
from ...mission.store.connection import Store
from ...schemas.incident import DetectorRecord

MAX_LISTED_FEEDS = 4


def format_time_span(span: TimeSpan) -> str:
    """Returns text such as "2026-06-14 10:00:00 to 10:42:10 UTC"."""
    start_date, start_time, _ = format_time(span[0]).split(" ", 2)
    end_date, end = format_time(span[1]).split(" ", 1)
    return f"{start_date} {start_time} to {end if end_date == start_date else f'{end_date} {end}'}"


def describe_flight_times(spans: Iterable[TimeSpan | None]) -> list[str]:
    """Returns the span of all feeds: one line for those whose time zone is known, and one for the rest."""
    known_spans = [span for span in spans if span]
    groups = ([span for span in known_spans if bool(span[0].tzinfo) == is_aware] for is_aware in (True, False))
    return [
        format_time_span((min(start for start, _ in group), max(end for _, end in group))) for group in groups if group
    ]


def describe_detectors(store: Store) -> dict[str, list[str]]:
    """Returns the lines for each field of `DetectorRecord`. Where feeds differ in a field, its lines name them."""
    feeds_by_detector = read_feeds_by_detector(store)
    lines_by_field = {}
    for field in DetectorRecord._fields:
        feeds_by_value: dict[str, list[str]] = {}
        for detector, feeds in feeds_by_detector.items():
            feeds_by_value.setdefault(getattr(detector, field) or "not recorded", []).extend(feeds)
        lines_by_field[field] = [
            f"{value}: {_join_feeds(feeds)}" if len(feeds_by_value) > 1 else value
            for value, feeds in feeds_by_value.items()
        ]
    return lines_by_field


def _join_feeds(feeds: list[str]) -> str:
    names = list(dict.fromkeys(feeds))
    other_count = len(names) - MAX_LISTED_FEEDS
    return ", ".join(names[:MAX_LISTED_FEEDS]) + (f" and {other_count:,} more" if other_count > 0 else "")
