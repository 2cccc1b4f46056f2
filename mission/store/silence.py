"""Queries for the rules that silence tracks."""

from collections.abc import Iterator
from typing import NamedTuple

from ...schemas import serialization
from ...schemas.contact import BestDetection, SilenceReason, TrackKey
from ...schemas.events import TrackUpdated
from ...schemas.position import Fix
from .connection import Store
from .tracks import HAS_THUMBNAIL, build_evidence

# A faint track without a thumbnail has nothing to show.
_IS_LISTED = f"silence IS NOT NULL AND (sure_at IS NOT NULL OR {HAS_THUMBNAIL})"


class Observation(NamedTuple):
    """One sighting of a track."""

    evidence: BestDetection
    fix: Fix | None
    has_pose: bool


def read_observations(store: Store, track_key: TrackKey, first_sequence: int = 0) -> Iterator[Observation]:
    """Yields the track's sightings from `first_sequence` on, except those whose window is not stored yet."""
    condition = "(s.feed, s.track) = (?, ?) AND s.sequence >= ? ORDER BY s.sequence"
    return _select_observations(store, "", condition, *track_key, first_sequence)


def read_concurrent_observations(store: Store, evidence: BestDetection) -> Iterator[Observation]:
    """Yields the other tracks' sightings in the window of `evidence`."""
    condition = "(s.feed, s.sequence) = (?, ?) AND s.sighting != ?"
    key = evidence.feed, evidence.sequence, evidence.sighting
    return _select_observations(store, "INDEXED BY sightings_in_window", condition, *key)


def _select_observations(store: Store, index_clause: str, condition: str, *parameters: object) -> Iterator[Observation]:
    rows = store.execute(
        f"""SELECT f.record, s.record, w.source, w.width, w.height, w.is_photo
           FROM sightings s {index_clause} CROSS JOIN windows w USING (feed, sequence)
           LEFT JOIN fixes f ON (f.feed, f.sequence, f.sighting) = (s.feed, s.sequence, s.sighting)
           WHERE {condition}""",
        parameters,
    )
    for fix_record, record, *window_columns in rows:
        event: TrackUpdated = serialization.decode(record, TrackUpdated)
        fix = fix_record and serialization.decode(fix_record, Fix)
        yield Observation(build_evidence(event, *window_columns), fix, bool(event.frame and event.frame.pose))


def read_earlier_sequence(store: Store, track_key: TrackKey, sequence: int, sighting_count: int) -> int:
    """Returns the window of the track's sighting that is `sighting_count` before `sequence`, or 0 if it has fewer."""
    query = """SELECT sequence FROM sightings WHERE (feed, track) = (?, ?) AND sequence < ?
               ORDER BY sequence DESC LIMIT 1 OFFSET ?"""
    row = store.execute(query, (*track_key, sequence, sighting_count - 1)).fetchone()
    return row[0] if row else 0


def count_water_sightings(store: Store, track_key: TrackKey, limit: int) -> int:
    """Counts the track's sightings on water, up to `limit`."""
    query = """SELECT count(*) FROM (SELECT 1 FROM sightings INDEXED BY water_sightings
                                     WHERE (feed, track) = (?, ?) AND surface = 'water' LIMIT ?)"""
    return store.execute(query, (*track_key, limit)).fetchone()[0]


def count_sightings(store: Store, track_key: TrackKey, limit: int) -> int:
    """Counts the track's sightings, up to `limit`."""
    query = "SELECT count(*) FROM (SELECT 1 FROM sightings WHERE (feed, track) = (?, ?) LIMIT ?)"
    return store.execute(query, (*track_key, limit)).fetchone()[0]


def is_seen_beside_mark(store: Store, track_key: TrackKey, sequence: int, mark_id: int, contact_id: int) -> bool:
    """Whether another track in the window is the fixed object: the mark silences it, or its contact is marked."""
    query = """SELECT 1 FROM sightings s INDEXED BY sightings_in_window CROSS JOIN tracks t USING (feed, track)
               WHERE s.feed = ? AND s.track != ? AND s.sequence = ? AND (fixed_mark = ? OR contact = ?)"""
    return store.execute(query, (*track_key, sequence, mark_id, contact_id)).fetchone() is not None


def save_silence(
    store: Store,
    track_key: TrackKey,
    reason: SilenceReason | None,
    mark_id: int | None = None,
    former_contact_id: int | None = None,
) -> None:
    """Stores why a track without a contact is silent. A `former_contact_id` of None keeps the stored one."""
    query = """UPDATE tracks SET (silence, fixed_mark, former_contact) = (?, ?, coalesce(?, former_contact))
               WHERE (feed, track) = (?, ?)"""
    store.execute(query, (reason, mark_id, former_contact_id, *track_key))


def save_change_sequence(store: Store, track_key: TrackKey, sequence: int) -> None:
    """Makes the track's summary take its best detection from `sequence` on."""
    store.execute("UPDATE tracks SET changed_at = ? WHERE (feed, track) = (?, ?)", (sequence, *track_key))


def read_silent_track_keys(store: Store, *reasons: SilenceReason) -> list[TrackKey]:
    """Returns the tracks that are silent for one of `reasons`, highest score first."""
    placeholders = ", ".join("?" * len(reasons))
    query = f"SELECT feed, track FROM tracks t WHERE silence IN ({placeholders}) AND {_IS_LISTED} ORDER BY score DESC"
    return store.execute(query, reasons).fetchall()


def count_silent_tracks(store: Store) -> tuple[int, int]:
    """Returns the number of tracks that are ashore, and of those that a zone or a fixed mark silences."""
    query = f"SELECT total(silence = ?1), total(silence != ?1) FROM tracks t WHERE {_IS_LISTED}"
    ashore_count, ignored_count = store.execute(query, (SilenceReason.ASHORE,)).fetchone()
    return int(ashore_count), int(ignored_count)
