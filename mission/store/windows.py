"""The `windows` and `places` tables: each analyzed window, and where the aircraft was during it."""

import itertools
import math
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

import msgspec

from ...schemas import serialization
from ...schemas.contact import TrackKey
from ...schemas.events import WindowGeolocated
from ...schemas.position import LatLon
from ...schemas.unsearched import UnsearchedReason
from ...schemas.window import Window
from .connection import Store

# A condition on a row of `windows`. A scan creates its contacts last, so its frames rule nothing out until it
# finishes. A live feed, whose identity has a slash, creates them continuously.
IS_SEARCHED = """(unsearched IS NULL
    AND feed NOT IN (SELECT name FROM feeds WHERE NOT finished AND identity NOT LIKE '%/%'))"""
# The same, or partly occluded: the footprint of such a window is its usable region alone, which was searched.
IS_FOOTPRINT_SEARCHED = IS_SEARCHED.replace("unsearched", f"nullif(unsearched, '{UnsearchedReason.OCCLUDED}')")
# Each is keyed by feed and sequence.
_DEPENDENT_TABLES = ("closeups", "overviews", "places", "fixes", "sightings", "camera_moves", "image_drifts")


class WindowRow(NamedTuple):
    """The parts of a window that can be read without decoding its detections."""

    sequence: int
    source: str
    is_photo: bool
    start_s: float
    end_s: float
    has_frames: bool  # a frame was read and not dropped
    frames_analysed: int
    unsearched_reason: UnsearchedReason | None
    unsearched_detail: str | None


class Footprint(NamedTuple):
    vertices: list[LatLon] | None  # None if the window has no pose, or shows no water near enough to search
    is_searched: bool
    frame_count: int


class _WindowDetail(msgspec.Struct):
    """The one field of `WindowRow` that has no column."""

    unsearched_detail: str | None = None


def save_window(store: Store, window: Window) -> None:
    """Stores `window`, unless one with its feed and sequence is stored."""
    store.execute(
        "INSERT OR IGNORE INTO windows VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        (
            *(window.feed, window.sequence, window.source, window.start_s, window.end_s),
            *(window.width, window.height, window.is_photo),
            *(window.frames_read, len(window.frames), window.frames_dropped),
            *(window.unsearched_reason, serialization.encode(window)),
        ),
    )


def save_window_position(store: Store, event: WindowGeolocated) -> None:
    """Stores the aircraft's position, and the camera's footprint and calibrated pose."""
    footprint = serialization.encode(event.footprint) if event.footprint else None
    row = event.feed, event.sequence, *event.aircraft, footprint, event.pose and serialization.encode(event.pose)
    store.execute("INSERT OR IGNORE INTO places VALUES (?, ?, ?, ?, ?, ?)", row)


def delete_windows(store: Store, feed: str, sequences: Iterable[int]) -> None:
    """Deletes the given windows, and every row of `feed` whose window is not stored, as an interrupted scan leaves."""
    store.executemany("DELETE FROM windows WHERE (feed, sequence) = (?, ?)", [(feed, index) for index in sequences])
    for table in _DEPENDENT_TABLES:
        query = (
            f"DELETE FROM {table} WHERE feed = ?1 AND sequence NOT IN (SELECT sequence FROM windows WHERE feed = ?1)"
        )
        store.execute(query, (feed,))


def read_windows(store: Store, feed: str, first: int = 0, count: int = -1) -> Iterator[Window]:
    """Yields up to `count` of the feed's windows in order, from the sequence number `first`."""
    return _select_windows(store, "feed = ? AND sequence >= ? ORDER BY sequence LIMIT ?", feed, first, count)


def read_last_track_window(store: Store, track_key: TrackKey) -> Window | None:
    """Returns the window of the track's latest sighting."""
    condition = "feed = ?1 AND sequence = (SELECT max(sequence) FROM sightings WHERE (feed, track) = (?1, ?2))"
    return next(_select_windows(store, condition, *track_key), None)


def read_windows_between_tracks(store: Store, feed: str, earlier_id: int, later_id: int) -> Iterator[Window]:
    """Yields the windows from the last sighting of one track to the first of another, inclusive."""
    condition = """feed = ?1 AND sequence BETWEEN
                   (SELECT max(sequence) FROM sightings WHERE (feed, track) = (?1, ?2)) AND
                   (SELECT min(sequence) FROM sightings WHERE (feed, track) = (?1, ?3))"""
    return _select_windows(store, condition, feed, earlier_id, later_id)


def read_window_rows(store: Store, feed: str) -> Iterator[WindowRow]:
    """Yields a row for each of the feed's windows, in order."""
    rows = store.execute(
        """SELECT sequence, source, is_photo, start_s, end_s, frames_read > frames_dropped, frames_analysed, unsearched,
                  CASE WHEN unsearched IS NOT NULL THEN record END
           FROM windows WHERE feed = ? ORDER BY sequence""",
        (feed,),
    )
    for sequence, source, is_photo, start_s, end_s, has_frames, frame_count, code, record in rows:
        reason = UnsearchedReason(code) if code else None
        detail = serialization.decode(record, _WindowDetail).unsearched_detail if code else None
        yield WindowRow(sequence, source, bool(is_photo), start_s, end_s, bool(has_frames), frame_count, reason, detail)


def read_windows_without_contacts(
    store: Store, feed: str, reasons: Collection[UnsearchedReason]
) -> list[tuple[int, bool]]:
    """Returns the sequence and `is_photo` of each window that has one of `reasons` and no sighting of a contact."""
    return store.execute(
        f"""SELECT sequence, is_photo FROM windows w
            WHERE feed = ? AND unsearched IN ({", ".join("?" * len(reasons))}) AND NOT EXISTS (
                SELECT 1 FROM sightings s JOIN tracks USING (feed, track)
                WHERE (s.feed, s.sequence) = (w.feed, w.sequence) AND contact IS NOT NULL)""",
        (feed, *reasons),
    ).fetchall()


def count_windows(store: Store, feed: str) -> int:
    return store.execute("SELECT count(*) FROM windows WHERE feed = ?", (feed,)).fetchone()[0]


def read_frame_totals(store: Store) -> tuple[int, ...]:
    """Returns the numbers of frames read, analyzed and dropped in the whole mission."""
    query = "SELECT total(frames_read), total(frames_analysed), total(frames_dropped) FROM windows"
    return tuple(map(int, store.execute(query).fetchone()))


def read_window_feed_names(store: Store) -> set[str]:
    """Returns the feeds that have a window, whether or not they are registered."""
    return {name for (name,) in store.execute("SELECT DISTINCT feed FROM windows")}


def read_video_sources(store: Store) -> dict[str, str]:
    """Returns the source of each video feed."""
    return dict(store.execute("SELECT DISTINCT feed, source FROM windows WHERE NOT is_photo"))


def read_photo_sources(store: Store) -> list[str]:
    return [source for (source,) in store.execute("SELECT source FROM windows WHERE is_photo")]


def read_footprints(store: Store) -> list[Footprint]:
    """Returns the footprint of each window that has an analyzed frame."""
    rows = store.execute(
        f"""SELECT footprint, {IS_FOOTPRINT_SEARCHED}, frames_analysed
            FROM windows LEFT JOIN places USING (feed, sequence) WHERE frames_analysed ORDER BY feed, sequence"""
    )
    return [
        Footprint(serialization.decode(record, list[LatLon]) if record else None, bool(is_searched), frame_count)
        for record, is_searched, frame_count in rows
    ]


def read_flight_paths(store: Store, points: int = 1000) -> dict[str, list[list[LatLon]]]:
    """Returns each feed's path as polylines, split where it has no pose and subsampled to about `points` vertices."""
    paths = {}
    for feed, row_count in store.execute("SELECT feed, count(*) FROM places GROUP BY feed").fetchall():
        query = """SELECT sequence - row_number() OVER (ORDER BY sequence), latitude, longitude
                   FROM places WHERE feed = ? ORDER BY sequence"""
        lines = (list(rows) for _, rows in itertools.groupby(store.execute(query, (feed,)), key=lambda row: row[0]))
        step = math.ceil(row_count / points)
        paths[feed] = [[LatLon(*row[1:]) for row in (*line[:-1:step], line[-1])] for line in lines]
    return paths


def has_results(store: Store) -> bool:
    """Whether the mission has an analyzed frame or a contact."""
    query = "SELECT 1 FROM windows WHERE frames_analysed UNION ALL SELECT 1 FROM contacts LIMIT 1"
    return bool(store.execute(query).fetchone())


def _select_windows(store: Store, condition: str, *parameters: object) -> Iterator[Window]:
    rows = store.execute(f"SELECT record FROM windows WHERE {condition}", parameters)
    return (serialization.decode(record, Window) for (record,) in rows)
