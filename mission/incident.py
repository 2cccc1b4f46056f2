"""The facts of the report's header that the mission knows by itself: what searched it, and when it was flown."""

import importlib.metadata
from collections import defaultdict
from datetime import datetime, timedelta
from pathlib import PureWindowsPath

from ..schemas.incident import DetectorRecord
from ..schemas.scan import ScanSettings
from ..schemas.text import escape_surrogates
from .store.connection import Store
from .store.feed_origins import read_feed_start_time
from .store.feeds import FeedRow, read_feeds
from .store.incident import LIVE_FEEDS, read_detectors, read_video_span_s
from .store.windows import read_windows

type TimeSpan = tuple[datetime, datetime]


def describe_detector(settings: ScanSettings) -> DetectorRecord:
    """Returns the record of this version of seaspot with `settings`."""
    model = _format_model_name(settings.model, settings.preset)
    return DetectorRecord(importlib.metadata.version("seaspot"), model, settings.sensitivity)


def read_feeds_by_detector(store: Store) -> dict[DetectorRecord, list[str]]:
    """Returns the feeds that each detector searched. A feed that was searched elsewhere has none."""
    feeds_by_detector = defaultdict(list)
    for feed in read_feeds(store).values():
        if not feed.is_remote:
            for detector in read_detectors(store, LIVE_FEEDS if feed.is_live else feed.name) or [_infer_detector(feed)]:
                feeds_by_detector[detector].append(feed.name)
    return feeds_by_detector


def read_feed_time_span(store: Store, feed: str, is_photos: bool) -> TimeSpan | None:
    """Returns when the feed's footage starts and ends, or None if that is unknown. The times may be naive."""
    if is_photos:
        poses = (frame.pose for window in read_windows(store, feed) for frame in window.frames)
        times = [pose.taken_at for pose in poses if pose and pose.taken_at]
        times = [time for time in times if time.tzinfo] or times  # naive and aware times cannot be compared
        return (min(times), max(times)) if times else None
    if (started_at := read_feed_start_time(store, feed)) is None:
        return None
    start_s, end_s = read_video_span_s(store, feed)
    return started_at + timedelta(seconds=start_s), started_at + timedelta(seconds=end_s)


def _infer_detector(feed: FeedRow) -> DetectorRecord:
    """Returns what the stored flags say of a feed that has no record. A live feed stores no flags."""
    if feed.is_live:
        return DetectorRecord("", "", "")
    flags, defaults = feed.flags, ScanSettings()
    model = _format_model_name(flags.get("model"), flags.get("preset", defaults.preset))
    return DetectorRecord("", model, flags.get("sensitivity", defaults.sensitivity))


def _format_model_name(model: object, preset: str) -> str:
    """Omits a path's directories, because the report leaves the team."""
    return escape_surrogates(PureWindowsPath(str(model)).name or str(model)) if model else f"built-in ({preset})"
