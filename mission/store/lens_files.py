"""Queries for the files that one camera recorded through several lenses, and for their tracks."""

from typing import NamedTuple

from ...schemas.contact import TrackKey
from .connection import Store

_MAY_NAME_LENS = "source GLOB '*_' || ? || '_[WVZSTwvzst]*'"  # a prefilter for `parse_lens_name`
ANY_NUMBER = "[0-9]" * 4


class LensFileRow(NamedTuple):
    feed: str
    position: int  # in its feed: a photo's sequence number, and 0 for a video
    source: str
    path: bytes
    is_finished: bool  # of its feed


class TrackedSighting(NamedTuple):
    sighting_index: int
    is_confirmed: bool


def read_lens_file_rows(store: Store, number: str = ANY_NUMBER) -> list[LensFileRow]:
    """Returns the files whose names may hold `number` followed by a lens. A file has one row for each known copy."""
    query = f"SELECT feed, position, source, path, finished FROM files JOIN feeds ON name = feed WHERE {_MAY_NAME_LENS}"
    return list(map(LensFileRow._make, store.execute(query, (number,))))


def read_track_source(store: Store, track_key: TrackKey) -> str | None:
    """Returns the file that the track is in, or None until a window in which it was detected is stored."""
    query = (
        "SELECT source FROM sightings CROSS JOIN windows USING (feed, sequence) WHERE (feed, track) = (?, ?) LIMIT 1"
    )
    row = store.execute(query, track_key).fetchone()
    return row and row[0]


def read_unassigned_track_keys(store: Store, feed: str) -> list[TrackKey]:
    """Returns the feed's confirmed tracks that have no contact and are not silent, in order of confirmation."""
    query = """SELECT feed, track FROM tracks WHERE feed = ? AND sure_at IS NOT NULL AND contact IS NULL
               AND silence IS NULL ORDER BY sure_at, track"""
    return store.execute(query, (feed,)).fetchall()


def read_sighting_indices(store: Store, track_key: TrackKey) -> list[tuple[int, int]]:
    """Returns the window sequence and sighting index of each of the track's sightings."""
    query = "SELECT sequence, sighting FROM sightings WHERE (feed, track) = (?, ?) ORDER BY sequence"
    return store.execute(query, track_key).fetchall()


def read_tracked_sightings(store: Store, feed: str, sequence: int) -> list[TrackedSighting]:
    """Returns a window's detected sightings that belong to a confirmed track or have a thumbnail."""
    query = """SELECT sighting, sure_at IS NOT NULL FROM sightings s JOIN tracks USING (feed, track)
               WHERE feed = ? AND s.sequence = ? AND sighting >= 0 AND (sure_at IS NOT NULL OR EXISTS (
                   SELECT 1 FROM closeups WHERE (feed, sequence, sighting) = (s.feed, s.sequence, s.sighting)))"""
    return list(map(TrackedSighting._make, store.execute(query, (feed, sequence))))
