"""Where each feed came from, and the time of day at which it started."""

from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from ...schemas.text import escape_surrogates
from .connection import Store
from .windows import read_windows


class FeedOrigin(NamedTuple):
    source: str
    started_at: float | None  # the Unix time of the feed's time 0, if it is known


def save_feed_origin(store: Store, feed: str, origin: FeedOrigin) -> None:
    with store:
        row = feed, escape_surrogates(origin.source), origin.started_at
        store.execute("INSERT OR REPLACE INTO feed_origins VALUES (?, ?, ?)", row)


def read_feed_names_by_source(store: Store) -> dict[str, str]:
    """Returns the latest live feed of each source."""
    return dict(store.execute("SELECT source, feed FROM feed_origins ORDER BY rowid"))


def read_feed_sources(store: Store) -> dict[str, str]:
    """Returns the source of each live feed, by its name."""
    return dict(store.execute("SELECT feed, source FROM feed_origins"))


def read_feed_start_time(store: Store, feed: str) -> datetime | None:
    """Returns the time of the feed's time 0: by the aircraft's clock, which may be naive, or else by this machine's."""
    (sequence,) = store.execute("SELECT min(sequence) FROM places WHERE feed = ?", (feed,)).fetchone()
    for window in () if sequence is None else read_windows(store, feed, sequence, count=1):
        for frame in window.frames:
            if frame.pose and frame.pose.taken_at:
                return frame.pose.taken_at - timedelta(seconds=frame.time_s)
    row = store.execute("SELECT started_at FROM feed_origins WHERE feed = ? AND started_at", (feed,)).fetchone()
    return row and datetime.fromtimestamp(row[0], UTC)
