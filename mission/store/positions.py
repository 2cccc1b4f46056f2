"""The SQL that replaces a feed's poses, and everything that derives from them."""

import json
from collections.abc import Iterable
from dataclasses import replace

from ...schemas import serialization
from ...schemas.contact import TrackKey
from ...schemas.events import TrackUpdated
from ...schemas.position import Fix
from ...schemas.window import Window
from .connection import Store


def save_thresholds(store: Store, feeds: Iterable[str], threshold: float) -> None:
    """Records the detector's `threshold`, which selects the sightings that get a fix."""
    with store:
        store.executemany("INSERT OR REPLACE INTO feed_thresholds VALUES (?, ?)", [(feed, threshold) for feed in feeds])


def read_threshold(store: Store, feed: str) -> float:
    """Returns the detector's threshold. Where none was recorded it is `min_score`, which defaults to it."""
    query = "SELECT coalesce(threshold, min_score) FROM feeds LEFT JOIN feed_thresholds ON feed = name WHERE name = ?"
    return store.execute(query, (feed,)).fetchone()[0]


def replace_windows(store: Store, feed: str, windows: Iterable[Window]) -> None:
    """Rewrites the feed's stored `windows`, and deletes its aircraft positions, footprints and fixes."""
    store.executemany(
        "UPDATE windows SET (unsearched, record) = (?, ?) WHERE (feed, sequence) = (?, ?)",
        ((window.unsearched_reason, serialization.encode(window), feed, window.sequence) for window in windows),
    )
    for table in ("places", "fixes"):
        store.execute(f"DELETE FROM {table} WHERE feed = ?", (feed,))


def clear_unlocated_sighting_poses(store: Store, feed: str) -> None:
    """Removes the pose from sightings whose window has no position, as it would make their tracks wait for one."""
    query = """SELECT rowid, record FROM sightings
               WHERE feed = ?1 AND sequence NOT IN (SELECT sequence FROM places WHERE feed = ?1)"""
    for row_id, record in store.execute(query, (feed,)).fetchall():
        event: TrackUpdated = serialization.decode(record, TrackUpdated)
        if event.frame and event.frame.pose:
            record = serialization.encode(replace(event, frame=replace(event.frame, pose=None)))
            store.execute("UPDATE sightings SET record = ? WHERE rowid = ?", (record, row_id))


def read_manual_sightings(store: Store, feed: str) -> list[TrackUpdated]:
    """Returns the event of each box that an operator marked in the feed."""
    rows = store.execute("SELECT record FROM sightings WHERE feed = ? AND track < 0", (feed,))
    return [serialization.decode(record, TrackUpdated) for (record,) in rows]


def read_contact_track_keys(store: Store, feed: str) -> list[tuple[int, TrackKey]]:
    """Returns the contact id and key of each of the feed's tracks that has a contact."""
    rows = store.execute("SELECT contact, track FROM tracks WHERE feed = ? AND contact IS NOT NULL", (feed,))
    return [(contact_id, (feed, track_id)) for contact_id, track_id in rows]


def read_confirmation_fix(store: Store, track_key: TrackKey) -> Fix | None:
    """Returns the track's latest fix at the time of its confirmation, with which it was matched to a contact."""
    row = store.execute(
        """SELECT f.record FROM tracks t CROSS JOIN sightings s USING (feed, track)
           CROSS JOIN fixes f ON (f.feed, f.sequence, f.sighting) = (s.feed, s.sequence, s.sighting)
           WHERE (t.feed, t.track) = (?, ?) AND s.sequence <= sure_at ORDER BY s.sequence DESC LIMIT 1""",
        track_key,
    ).fetchone()
    return row and serialization.decode(row[0], Fix)


def delete_telemetry_notices(store: Store, feeds: Iterable[str]) -> None:
    """Deletes the feeds' notices about telemetry, except for a source that another feed shares, as two cards can."""
    store.execute(
        """WITH chosen (feed) AS (SELECT value FROM json_each(?))
           DELETE FROM notes WHERE is_telemetry AND source IN (
               SELECT source FROM windows WHERE feed IN chosen
               EXCEPT SELECT source FROM windows WHERE feed NOT IN chosen)""",
        (json.dumps(list(feeds)),),
    )


def has_urgent_telemetry_notices(store: Store) -> bool:
    return store.execute("SELECT 1 FROM notes WHERE is_telemetry AND is_urgent").fetchone() is not None
