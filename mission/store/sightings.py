"""The `sightings` and `fixes` tables: each window that a track was detected in, and the object's position there."""

from ...schemas import serialization
from ...schemas.contact import TrackKey
from ...schemas.events import TrackUpdated
from ...schemas.position import Fix
from .connection import Store

NEIGHBOR_WINDOW_COUNT = 10  # a neighbor can dive or leave the view while a track is being confirmed
_HAS_THUMBNAIL = (
    "EXISTS (SELECT 1 FROM closeups WHERE (feed, sequence, sighting) = ({0}.feed, {0}.sequence, {0}.sighting))"
)


def save_sighting(store: Store, event: TrackUpdated) -> None:
    """Stores the sighting that `event` reports, if any."""
    if event.detection:
        row = event.feed, event.track, event.sequence, event.sighting, event.detection.score
        query = "INSERT OR IGNORE INTO sightings VALUES (?, ?, ?, ?, ?, ?, ?)"
        store.execute(query, (*row, serialization.encode(event), event.detection.surface))


def save_fixes(store: Store, feed: str, sequence: int, fixes: dict[int, Fix]) -> None:
    """Stores a window's `fixes`, which are keyed by sighting index."""
    rows = [(feed, sequence, index, serialization.encode(fix)) for index, fix in fixes.items()]
    store.executemany("INSERT OR IGNORE INTO fixes VALUES (?, ?, ?, ?)", rows)


def read_track_keys(store: Store, feed: str, sequence: int) -> list[TrackKey]:
    """Returns the tracks that have a sighting in a window."""
    return store.execute(
        "SELECT feed, track FROM sightings WHERE (feed, sequence) = (?, ?)", (feed, sequence)
    ).fetchall()


def read_contact_sightings(store: Store, feed: str, sequence: int) -> list[tuple[int, int]]:
    """Returns the contact id and sighting index of each contact that was detected in a window."""
    query = """SELECT contact, sighting FROM sightings s JOIN tracks USING (feed, track)
               WHERE feed = ? AND s.sequence = ? AND contact IS NOT NULL AND sighting >= 0"""
    return store.execute(query, (feed, sequence)).fetchall()


def read_window_sightings(store: Store, feed: str, sequence: int) -> list[tuple[int, int | None, TrackUpdated | None]]:
    """Returns the index and contact id of each tracked sighting in a window, and the event of each manual one."""
    query = """SELECT sighting, contact, s.record FROM sightings s JOIN tracks USING (feed, track)
               WHERE feed = ? AND s.sequence = ?"""
    return [
        (index, contact_id, serialization.decode(record, TrackUpdated) if index < 0 else None)
        for index, contact_id, record in store.execute(query, (feed, sequence))
    ]


def read_thumbnail_sightings(store: Store, feed: str, sequence: int) -> list[tuple[int, int, Fix | None]]:
    """Returns the track id, index and fix of each detected sighting in a window that has a thumbnail."""
    query = f"""SELECT track, sighting, f.record FROM sightings s LEFT JOIN fixes f USING (feed, sequence, sighting)
                WHERE (s.feed, s.sequence) = (?, ?) AND s.sighting >= 0 AND {_HAS_THUMBNAIL.format("s")}"""
    return [
        (track_id, index, serialization.decode(record, Fix) if record else None)
        for track_id, index, record in store.execute(query, (feed, sequence))
    ]


def read_predecessor_id(store: Store, track_key: TrackKey) -> int | None:
    """Returns the track that the tracker says this one probably continues. The track must have a sighting."""
    (record,) = store.execute("SELECT record FROM sightings WHERE (feed, track) = (?, ?) LIMIT 1", track_key).fetchone()
    return serialization.decode(record, TrackUpdated).predecessor


def is_awaiting_geolocation(store: Store, track_key: TrackKey, sequence: int) -> bool:
    """Whether the track has no sighting up to `sequence`, or the latest has a pose and no `WindowGeolocated` yet."""
    row = store.execute(
        """SELECT s.record, p.feed IS NULL FROM sightings s LEFT JOIN places p USING (feed, sequence)
           WHERE s.feed = ? AND track = ? AND s.sequence <= ? ORDER BY s.sequence DESC LIMIT 1""",
        (*track_key, sequence),
    ).fetchone()
    return row is None or bool(row[1] and serialization.decode(row[0], TrackUpdated).frame.pose)


def read_latest_fixes(store: Store, track_key: TrackKey, limit: int) -> list[Fix]:
    """Returns up to `limit` of the track's fixes, latest first."""
    query = """SELECT f.record FROM sightings s CROSS JOIN fixes f USING (feed, sequence, sighting)
               WHERE s.feed = ? AND track = ? ORDER BY s.sequence DESC LIMIT ?"""
    return _select_fixes(store, query, *track_key, limit)


def read_nearest_fix(store: Store, track_key: TrackKey, time_s: float) -> Fix | None:
    """Returns the track's fix in the window nearest to `time_s`."""
    query = """SELECT f.record FROM sightings s CROSS JOIN fixes f USING (feed, sequence, sighting)
               CROSS JOIN windows w USING (feed, sequence)
               WHERE (s.feed, track) = (?, ?) ORDER BY abs((w.start_s + w.end_s) / 2 - ?) LIMIT 1"""
    return next(iter(_select_fixes(store, query, *track_key, time_s)), None)


def read_neighbor_fixes(store: Store, track_key: TrackKey) -> list[Fix]:
    """Returns the fixes of the other sightings with a thumbnail in the windows of the track's latest fixes."""
    query = f"""SELECT f.record FROM fixes f CROSS JOIN
                    (SELECT sequence, sighting FROM sightings CROSS JOIN fixes USING (feed, sequence, sighting)
                     WHERE (feed, track) = (?1, ?2) ORDER BY sequence DESC LIMIT {NEIGHBOR_WINDOW_COUNT}) s
                WHERE f.feed = ?1 AND f.sequence = s.sequence AND f.sighting != s.sighting
                AND {_HAS_THUMBNAIL.format("f")}"""
    return _select_fixes(store, query, *track_key)


def _select_fixes(store: Store, query: str, *parameters: object) -> list[Fix]:
    return [serialization.decode(record, Fix) for (record,) in store.execute(query, parameters)]
