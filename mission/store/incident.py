"""The tables that only the report reads: `incident`, `feed_detectors` and `viewed_tracks`."""

from collections.abc import Iterable

from ...schemas.contact import TrackKey
from ...schemas.incident import DetectorRecord, Incident
from .connection import Store
from .tracks import HAS_THUMBNAIL

LIVE_FEEDS = ""  # in `feed_detectors`: the feeds of a watch, which are not known when it starts


def read_incident(store: Store) -> Incident:
    return Incident(**dict(store.execute("SELECT name, value FROM incident")))


def update_incident(store: Store, **values: str | None) -> None:
    """Stores each field of `Incident` whose value is not None, so that two operators can edit different fields."""
    if rows := [(name, value) for name, value in values.items() if value is not None]:
        with store:
            store.executemany("INSERT OR REPLACE INTO incident VALUES (?, ?)", rows)


def save_detector(store: Store, feeds: Iterable[str], detector: DetectorRecord) -> None:
    with store:
        rows = [(feed, *detector) for feed in feeds]
        store.executemany("INSERT OR IGNORE INTO feed_detectors VALUES (?, ?, ?, ?)", rows)


def read_detectors(store: Store, feed: str) -> list[DetectorRecord]:
    """Returns the detectors that searched `feed`. The list is empty if the feed predates their recording."""
    query = "SELECT version, model, sensitivity FROM feed_detectors WHERE feed = ? ORDER BY rowid"
    return list(map(DetectorRecord._make, store.execute(query, (feed,))))


def mark_track_viewed(store: Store, track_key: TrackKey) -> bool:
    """Records that an operator had the track's card on the screen. Returns whether that is new."""
    with store:
        query = "INSERT OR IGNORE INTO viewed_tracks SELECT feed, track FROM tracks WHERE (feed, track) = (?, ?)"
        return store.execute(query, track_key).rowcount > 0


def count_tentative_tracks(store: Store) -> tuple[int, int]:
    """Returns the number of tracks that the page lists as Possible, and how many of those nobody has viewed."""
    query = f"""SELECT count(*), count(*) - count(v.track) FROM tracks t LEFT JOIN viewed_tracks v USING (feed, track)
                WHERE contact IS NULL AND silence IS NULL AND {HAS_THUMBNAIL}"""
    return store.execute(query).fetchone()


def read_video_span_s(store: Store, feed: str) -> tuple[float, float]:
    """Returns the start of the feed's first window and the end of its last. The feed must have a window."""
    return store.execute("SELECT min(start_s), max(end_s) FROM windows WHERE feed = ?", (feed,)).fetchone()
