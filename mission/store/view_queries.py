"""Read-only queries for the operator's page, the report and the progress bar."""

from typing import NamedTuple

from ...schemas.contact import BestDetection
from .connection import Store
from .windows import IS_SEARCHED

type ThumbnailKey = tuple[str, int, int, int]  # feed, sequence, sighting, frame


class FeedTotals(NamedTuple):
    """How much of one feed was searched."""

    feed: str
    is_remote: bool  # only its contacts were received, from a broker
    photo_count: int
    duration_s: float
    searched_frame_count: int
    dropped_frame_count: int


def read_feed_totals(store: Store) -> list[FeedTotals]:
    """Returns the totals of each feed that has a window, in the order of their first windows."""
    rows = store.execute(
        f"""SELECT feed, identity LIKE 'remote/%', sum(is_photo), total(end_s - start_s),
                  sum(frames_analysed * {IS_SEARCHED}), sum(frames_dropped)
           FROM windows LEFT JOIN feeds ON name = feed GROUP BY feed ORDER BY min(windows.rowid)"""
    )
    return list(map(FeedTotals._make, rows))


def count_searched_frames(store: Store) -> int:
    """Counts the analyzed frames, except those that have an unsearched reason or whose scan has not finished."""
    return int(store.execute(f"SELECT total(frames_analysed) FROM windows WHERE {IS_SEARCHED}").fetchone()[0])


def count_contact_rows(store: Store) -> int:
    """Counts the contacts, including withdrawn ones."""
    return store.execute("SELECT count(*) FROM contacts").fetchone()[0]


def read_last_window_rowid(store: Store) -> int:
    """Returns the rowid of the most recently stored window, or 0."""
    return store.execute("SELECT coalesce(max(rowid), 0) FROM windows").fetchone()[0]


def count_frames_after(store: Store, window_rowid: int) -> tuple[int, int]:
    """Returns the frame count of the windows stored after `window_rowid`, and the rowid for the next call."""
    query = "SELECT total(frames_read), coalesce(max(rowid), ?1) FROM windows WHERE rowid > ?1"
    frame_count, last_rowid = store.execute(query, (window_rowid,)).fetchone()
    return int(frame_count), last_rowid


def read_latest_revision(store: Store) -> int:
    """Returns the highest revision of any contact, or 0."""
    return store.execute("SELECT coalesce(max(revision), 0) FROM contacts").fetchone()[0]


def read_change_token(store: Store) -> str:
    """Returns an opaque string that changes when the coverage, the gaps or the tentative tracks may have changed."""
    tables = "windows", "places", "sightings", "skipped", "contacts", "feeds", "runs"
    last_rowids = [store.execute(f"SELECT max(rowid) FROM {table}").fetchone()[0] for table in tables]
    # An undo, a zone or a fixed mark may make a track tentative or silent. Removing a zone lengthens its record.
    decision_counts = store.execute(
        """SELECT (SELECT count(*) FROM decisions WHERE undoes_id > 0),
                  (SELECT count(*) FROM tracks WHERE silence > ''), total(length(record)) FROM ignore_zones"""
    ).fetchone()
    return str([*last_rowids, *decision_counts])


def list_analyzed_feeds(store: Store) -> list[str]:
    """Returns the names of the feeds that have an analyzed frame."""
    return [feed for (feed,) in store.execute("SELECT DISTINCT feed FROM windows WHERE frames_analysed")]


def list_analyzed_sources(store: Store, feed: str) -> list[str]:
    """Returns the sources of `feed` that have an analyzed frame. The list is empty until the feed has finished."""
    query = """SELECT source FROM windows JOIN feeds ON name = feed WHERE feed = ? AND finished AND frames_analysed
               GROUP BY source"""
    return [source for (source,) in store.execute(query, (feed,))]


def read_window_frame_counts(store: Store, feed: str) -> dict[int, int]:
    """Returns the frame count of each window of `feed`, keyed and ordered by sequence number."""
    return dict(store.execute("SELECT sequence, frames_read FROM windows WHERE feed = ? ORDER BY sequence", (feed,)))


def list_preview_sequences(store: Store, feed: str) -> list[int]:
    """Returns the sequence numbers of the windows of `feed` that have a frame preview, in ascending order."""
    query = "SELECT sequence FROM overviews WHERE feed = ? ORDER BY sequence"
    return [sequence for (sequence,) in store.execute(query, (feed,))]


def read_thumbnail_by_key(store: Store, key: tuple[str, int, int | None, int | None]) -> bytes | None:
    """Returns the JPEG of the thumbnail with this feed, sequence, sighting and frame, or None."""
    query = "SELECT jpeg FROM closeups WHERE (feed, sequence, sighting, frame) = (?, ?, ?, ?)"
    return next((jpeg for (jpeg,) in store.execute(query, key)), None)


def list_nearby_thumbnails(
    store: Store, evidence: BestDetection, max_window_offset: int, limit: int
) -> list[ThumbnailKey]:
    """Returns, in time order, the keys of the `limit` thumbnails of the same track that are nearest to `evidence`."""
    rows = store.execute(
        """SELECT feed, sequence, sighting, frame FROM sightings CROSS JOIN closeups USING (feed, sequence, sighting)
           WHERE feed = ?1 AND sequence BETWEEN ?2 - ?4 AND ?2 + ?4 AND track =
               (SELECT track FROM sightings WHERE (feed, sequence, sighting) = (?1, ?2, ?3))
           ORDER BY abs(sequence - ?2), frame LIMIT ?5""",
        (evidence.feed, evidence.sequence, evidence.sighting, max_window_offset, limit),
    )
    return sorted(rows)
