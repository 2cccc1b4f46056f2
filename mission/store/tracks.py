"""The `tracks` table, and `track_aliases`, which maps the track ids of a repeated scan to the stored ones."""

import math
from collections.abc import Iterable
from typing import NamedTuple

from ...schemas import serialization
from ...schemas.contact import BestDetection, SilenceReason, TrackKey, TrackSummary
from ...schemas.events import TrackUpdated
from ...schemas.position import LatLon
from .connection import Store
from .images import read_thumbnail

LATITUDE_BAND_DEG = 0.001  # tracks are indexed by bands of latitude this wide
LATITUDE_DEGREE_M = 111_200
MAX_EVIDENCE_CANDIDATES = 16  # bounds the cost of a track that stays at the frame's edge
HAS_THUMBNAIL = """EXISTS (SELECT 1 FROM sightings s CROSS JOIN closeups USING (feed, sequence, sighting)
                           WHERE (s.feed, s.track) = (t.feed, t.track))"""  # of the track `t`


class TrackRow(NamedTuple):
    confirmed_at_sequence: int | None  # None while the track is tentative
    contact_id: int | None
    summary: TrackSummary | None  # stored only while it has a contact
    silence: SilenceReason | None
    mark_id: int | None  # the fixed mark that silences it
    former_contact_id: int | None  # the contact that was withdrawn to silence it


def save_track_update(store: Store, event: TrackUpdated) -> None:
    """Keeps the state from the latest window, the highest score and the earliest confirmation, in any order."""
    key = event.feed, event.track
    state = event.sequence, event.kind, event.first_seen_s, event.last_seen_s, event.sighting is None
    store.execute(
        """INSERT INTO tracks (feed, track, sequence, kind, first_seen_s, last_seen_s, has_ended, sure_at, score)
           VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9)
           ON CONFLICT DO UPDATE SET sure_at = coalesce(min(sure_at, ?8), sure_at, ?8), score = max(score, ?9)""",
        (*key, *state, event.sequence if event.is_contact else None, event.score),
    )
    store.execute(
        """UPDATE tracks SET (sequence, kind, first_seen_s, last_seen_s, has_ended) = (?3, ?4, ?5, ?6, ?7)
           WHERE feed = ?1 AND track = ?2 AND sequence < ?3""",
        (*key, *state),
    )


def save_track_summary(store: Store, summary: TrackSummary) -> None:
    """Stores `summary`, and indexes the track by position if it has a sea fix."""
    fix = summary.fix
    index = (_get_band(fix.place), *fix.place) if fix and fix.kind == "sea" else (None, None, None)
    store.execute(
        "UPDATE tracks SET (record, band, latitude, longitude) = (?, ?, ?, ?) WHERE feed = ? AND track = ?",
        (serialization.encode(summary), *index, *summary.key),
    )


def set_track_contact(
    store: Store, track_key: TrackKey, contact_id: int, revision: int, match_cost: float | None
) -> None:
    """Adds the track to a contact at `revision`. `match_cost` is None unless it was matched by position."""
    query = """UPDATE tracks SET (contact, joined, misfit, silence, fixed_mark) = (?, ?, ?, NULL, NULL)
               WHERE feed = ? AND track = ?"""
    store.execute(query, (contact_id, revision, match_cost, *track_key))


def detach_tracks(store: Store, contact_id: int) -> None:
    """Makes the contact's tracks tentative again."""
    store.execute(
        """UPDATE tracks SET (contact, joined, misfit, record, band, latitude, longitude) =
                             (NULL, NULL, NULL, NULL, NULL, NULL, NULL) WHERE contact = ?""",
        (contact_id,),
    )


def read_track_row(store: Store, track_key: TrackKey) -> TrackRow:
    """The track must exist."""
    query = """SELECT sure_at, contact, record, silence, fixed_mark, iif(silence > '', former_contact, NULL)
               FROM tracks WHERE (feed, track) = (?, ?)"""
    sequence, contact_id, record, silence, *ids = store.execute(query, track_key).fetchone()
    summary = serialization.decode(record, TrackSummary) if record else None
    return TrackRow(sequence, contact_id, summary, silence and SilenceReason(silence), *ids)


def read_unlocated_summary(store: Store, track_key: TrackKey) -> tuple[TrackSummary, bool] | None:
    """Returns the track's summary without fix, drift or size, and whether it has ended.

    Its evidence shows why it alerts: it is from after `changed_at`, or else on water. Returns None until a window in
    which it was detected is stored.
    """
    rows = store.execute(
        """SELECT t.score, t.kind, t.first_seen_s, t.last_seen_s, t.has_ended, t.silence, t.changed_at,
                  s.record, w.source, w.width, w.height, w.is_photo
           FROM tracks t CROSS JOIN sightings s USING (feed, track)
           CROSS JOIN windows w ON (w.feed, w.sequence) = (s.feed, s.sequence)
           WHERE t.feed = ? AND t.track = ? AND iif(
               t.changed_at, s.sequence >= t.changed_at,
               s.surface = 'water' OR t.silence IS NOT NULL
               OR NOT EXISTS (SELECT 1 FROM sightings INDEXED BY water_sightings
                              WHERE (feed, track) = (t.feed, t.track) AND surface = 'water'))
           ORDER BY s.score DESC, s.sequence LIMIT ?""",
        (*track_key, MAX_EVIDENCE_CANDIDATES),
    )
    if (row := rows.fetchone()) is None:
        return None
    score, kind, first_seen_s, last_seen_s, has_ended, silence, changed_at, record, *window_columns = row
    evidence = build_evidence(serialization.decode(record, TrackUpdated), *window_columns)
    if changed_at and evidence.detection.kind == "person":  # the votes from before the change would outnumber it
        kind = "person"
    if evidence.visible_fraction < 1:
        others = (build_evidence(serialization.decode(other[7], TrackUpdated), *other[8:]) for other in rows)
        evidence = _select_evidence(store, evidence, others)
    summary = TrackSummary(
        *track_key, score, kind, first_seen_s, last_seen_s, evidence, silence=silence and SilenceReason(silence)
    )
    return summary, bool(has_ended)


def _select_evidence(store: Store, best: BestDetection, others: Iterable[BestDetection]) -> BestDetection:
    """Returns the detection with the highest product of score and visible fraction. `others` descend in score."""
    for other in others:
        if other.detection.score <= (best_product := best.detection.score * best.visible_fraction):
            break
        if other.detection.score * other.visible_fraction > best_product and read_thumbnail(store, other):
            best = other
    return best


def build_evidence(event: TrackUpdated, source: str, width: int, height: int, is_photo: int) -> BestDetection:
    """Combines a stored sighting with the columns of its window."""
    assert event.sighting is not None and event.detection and event.frame
    key = event.feed, event.sequence, event.sighting
    return BestDetection(*key, source, event.frame.time_s, event.detection, width, height, bool(is_photo))


def read_contact_tracks(store: Store, contact_id: int) -> list[TrackSummary]:
    """Returns the contact's tracks in the order in which they joined it."""
    rows = store.execute("SELECT record FROM tracks WHERE contact = ? ORDER BY joined", (contact_id,))
    return [serialization.decode(record, TrackSummary) for (record,) in rows]


def read_tentative_track_keys(store: Store, limit: int) -> list[TrackKey]:
    """Returns up to `limit` tracks that have a thumbnail but no contact, and are not silent, highest score first."""
    query = f"""SELECT feed, track FROM tracks t WHERE contact IS NULL AND silence IS NULL AND {HAS_THUMBNAIL}
                ORDER BY score DESC LIMIT ?"""
    return store.execute(query, (limit,)).fetchall()


def read_nearest_contact_ids(store: Store, center: LatLon, radius_m: float, limit: int) -> list[int]:
    """Returns up to `limit` contacts that have a track within `radius_m` of `center`, nearest first."""
    radius_deg = radius_m / LATITUDE_DEGREE_M
    rows = store.execute(
        """SELECT contact FROM (
               SELECT contact, latitude - ?1 AS north,
                      min(abs(longitude - ?2), 360 - abs(longitude - ?2)) * ?3 AS east
               FROM tracks WHERE band BETWEEN ?4 AND ?5)
           WHERE north * north + east * east <= ?6
           GROUP BY contact ORDER BY min(north * north + east * east) LIMIT ?7""",
        (
            *center,
            math.cos(math.radians(center.latitude)),
            *(_get_band(LatLon(center.latitude + sign * radius_deg, 0)) for sign in (-1, 1)),
            radius_deg**2,
            limit,
        ),
    )
    return [contact_id for (contact_id,) in rows]


def read_unlocated_contact_ids(store: Store, contact_id: int, limit: int) -> list[int]:
    """Returns the `limit` contacts with a track that has no sea fix whose ids are nearest to `contact_id`."""
    query = "SELECT DISTINCT contact FROM tracks WHERE contact > 0 AND band IS NULL ORDER BY abs(contact - ?) LIMIT ?"
    return [other_id for (other_id,) in store.execute(query, (contact_id, limit))]


def read_nearby_tracks(store: Store, center: LatLon, limit: int) -> list[tuple[int, LatLon]]:
    """Returns the contact id and position of up to `limit` tracks within about one latitude band of `center`."""
    longitude_radius_deg = LATITUDE_BAND_DEG / math.cos(math.radians(center.latitude))
    # The absolute value of a longitude is continuous at the antimeridian.
    rows = store.execute(
        """SELECT contact, latitude, longitude FROM tracks
           WHERE band IN (?1 - 1, ?1, ?1 + 1) AND abs(longitude) BETWEEN ?2 - ?3 AND ?2 + ?3 LIMIT ?4""",
        (_get_band(center), abs(center.longitude), longitude_radius_deg, limit),
    )
    return [(contact_id, LatLon(latitude, longitude)) for contact_id, latitude, longitude in rows]


def read_match_cost(store: Store, track_key: TrackKey) -> float | None:
    """Returns the cost with which the track was matched to its contact by position, if it was."""
    return store.execute("SELECT misfit FROM tracks WHERE (feed, track) = (?, ?)", track_key).fetchone()[0]


def find_contact_id(store: Store, track_key: TrackKey) -> int | None:
    """Returns the contact that holds the track, or None for a tentative or unknown track."""
    row = store.execute("SELECT contact FROM tracks WHERE (feed, track) = (?, ?)", track_key).fetchone()
    return row and row[0]


def has_contacts(store: Store, feed: str) -> bool:
    return store.execute("SELECT 1 FROM tracks WHERE feed = ? AND contact IS NOT NULL", (feed,)).fetchone() is not None


def read_next_manual_track_id(store: Store, feed: str) -> int:
    """Returns an unused negative track id."""
    query = "SELECT min(coalesce(min(track), 0), 0) - 1 FROM tracks WHERE feed = ?"
    return store.execute(query, (feed,)).fetchone()[0]


def find_sighting_track_id(store: Store, event: TrackUpdated, max_track_id: int) -> int | None:
    """Returns the stored track, with an id from 1 to `max_track_id`, that holds the sighting of `event`."""
    query = "SELECT track FROM sightings WHERE (feed, sequence, sighting) = (?, ?, ?) AND track BETWEEN 1 AND ?"
    row = store.execute(query, (event.feed, event.sequence, event.sighting, max_track_id)).fetchone()
    return row and row[0]


def read_track_alias(store: Store, feed: str, track_id: int) -> int | None:
    """Returns the stored track that `track_id` of the feed's latest scan continues."""
    query = "SELECT stored_track FROM track_aliases WHERE (feed, track) = (?, ?)"
    row = store.execute(query, (feed, track_id)).fetchone()
    return row and row[0]


def save_track_alias(store: Store, feed: str, track_id: int, stored_track_id: int) -> None:
    """Records that `track_id` continues `stored_track_id`, and rewinds that track to its last sighting."""
    store.execute("INSERT OR REPLACE INTO track_aliases VALUES (?, ?, ?)", (feed, track_id, stored_track_id))
    store.execute(  # its stored end may be premature, and would take precedence over events with lower sequences
        """UPDATE tracks SET sequence = (SELECT max(sequence) FROM sightings WHERE (feed, track) = (?1, ?2))
           WHERE (feed, track) = (?1, ?2)""",
        (feed, stored_track_id),
    )


def _get_band(position: LatLon) -> int:
    return math.floor(position.latitude / LATITUDE_BAND_DEG)
