"""Computes track summaries and contact records, which are stored so that reading them is cheap."""

import functools
import statistics
from collections.abc import Iterable
from copy import replace

from ...connectors.media.lens_names import is_thermal_lens
from ...geo.drift import estimate_drift
from ...schemas.contact import Contact, TrackSummary
from ..store.connection import Store
from ..store.contacts import insert_contact, read_contact, read_next_revision, update_contact
from ..store.decisions import read_review
from ..store.sightings import read_latest_fixes
from ..store.tracks import (
    detach_tracks,
    read_contact_tracks,
    read_match_cost,
    read_tentative_track_keys,
    read_unlocated_summary,
    save_track_summary,
    set_track_contact,
)

DRIFT_WINDOW_COUNT = 240  # drift is fitted to the last two minutes of a track's sightings
DRIFT_REFIT_INTERVAL_S = 4.0  # drift changes slowly, and fitting it dominates the cost of a summary
MAX_SEA_FIX_AGE_S = 60.0  # a sea fix is preferred to an aircraft fix until it is this much older


def summarize_track(
    store: Store, feed: str, track_id: int, previous: TrackSummary | None = None
) -> TrackSummary | None:
    """Returns the track's summary, or None until a window in which it was detected is stored.

    Drift and size are reused from `previous` within one `DRIFT_REFIT_INTERVAL_S`.
    """
    if (row := read_unlocated_summary(store, (feed, track_id))) is None:
        return None
    summary, has_ended = row
    # A repeated scan deletes the fixes of the windows that it retries, so `previous.fix` does not imply a stored one.
    if previous and previous.fix and previous.size_m and (fixes := read_latest_fixes(store, summary.key, 1)):
        latest = fixes[0]
        is_final = has_ended and summary.last_seen_s - latest.time_s < 1
        is_fresh = latest.time_s // DRIFT_REFIT_INTERVAL_S == previous.fix.time_s // DRIFT_REFIT_INTERVAL_S
        if latest.kind == "sea" and is_fresh and not is_final:
            return replace(summary, fix=latest, drift=previous.drift, size_m=previous.size_m)
    if not (fixes := read_latest_fixes(store, summary.key, DRIFT_WINDOW_COUNT)):
        return summary
    sizes = [fix.size_m for fix in fixes if fix.size_m]
    sea_fixes = (fix for fix in fixes if fix.kind == "sea" and fixes[0].time_s - fix.time_s < MAX_SEA_FIX_AGE_S)
    size_m = statistics.median(sizes) if sizes else None
    return replace(summary, fix=next(sea_fixes, fixes[0]), drift=estimate_drift(fixes), size_m=size_m)


def read_tentative_tracks(store: Store, limit: int = 100) -> list[TrackSummary]:
    """Returns up to `limit` tracks that have a thumbnail but no contact, highest score first."""
    return [summary for key in read_tentative_track_keys(store, limit) if (summary := summarize_track(store, *key))]


def attach_track(
    store: Store, summary: TrackSummary, contact_id: int | None = None, match_cost: float | None = None
) -> int:
    """Adds the track to the contact `contact_id`, or by default to a new contact, and returns that contact's id."""
    contact_id = contact_id or insert_contact(store)
    set_track_contact(store, summary.key, contact_id, read_next_revision(store), match_cost)
    save_track_summary(store, replace(summary, silence=None))
    save_contact(store, contact_id)
    return contact_id


def move_tracks(store: Store, tracks: Iterable[TrackSummary], contact_id: int) -> None:
    """Adds tracks that have a contact to another, in order. The caller must save or withdraw the one that they left."""
    for track in tracks:
        attach_track(store, track, contact_id, read_match_cost(store, track.key))


def withdraw_contact(store: Store, contact: Contact, joined_to: int | None = None) -> None:
    """Makes the contact's tracks tentative again, and leaves a tombstone for readers that follow revisions."""
    detach_tracks(store, contact.id)
    tombstone = replace(contact, status="dismissed", is_withdrawn=True, joined_to=joined_to, is_fixed=False)
    update_contact(store, replace(tombstone, revision=read_next_revision(store)))


def save_contact(store: Store, contact_id: int) -> None:
    """Recomputes the contact's record from its tracks and decisions, at a new revision."""
    tracks, revision = read_contact_tracks(store, contact_id), read_next_revision(store)
    review = read_review(store, contact_id)
    # The detector was not trained on thermal images, so a visible track is the better evidence at any score.
    best = max(
        tracks,
        key=lambda track: (not is_thermal_lens(track.evidence.source), track.score * track.evidence.visible_fraction),
    )
    latest = functools.reduce(_select_later_track, tracks)
    first_feed_tracks = [track for track in tracks if track.feed == tracks[0].feed]
    sizes = [track.size_m for track in tracks if track.size_m]
    contact = Contact(
        contact_id,
        tracks[0].feed,
        max(track.score for track in tracks),
        review.kind or ("person" if any(track.kind == "person" for track in tracks) else best.kind),
        min(track.first_seen_s for track in first_feed_tracks),
        max(track.last_seen_s for track in first_feed_tracks),
        best.evidence,
        review.status,
        review.note,
        _strip_bias_offsets(latest).fix,
        latest.drift or next((track.drift for track in reversed(tracks) if track.drift), None),
        statistics.median(sizes) if sizes else None,
        tuple(map(_strip_bias_offsets, tracks)),
        revision,
        joined_ids=tuple(id_ for id_ in review.joined_ids if _shares_track(read_contact(store, id_), tracks)),
        is_fixed=review.fixed_mark is not None,
    )
    update_contact(store, contact)


def _shares_track(tombstone: Contact | None, tracks: list[TrackSummary]) -> bool:
    """Whether a joined contact still has a track among `tracks`. A split may have taken them away."""
    return bool(tombstone and {track.key for track in tombstone.tracks} & {track.key for track in tracks})


def _strip_bias_offsets(track: TrackSummary) -> TrackSummary:
    """Drops the fix's bias offsets, which are half the cost of reading a contact. Merging reads them from `tracks`."""
    return replace(track, fix=track.fix and replace(track.fix, bias_offsets=()))


def _select_later_track(first: TrackSummary, second: TrackSummary) -> TrackSummary:
    if not (first.fix and second.fix):
        return first if first.fix else second
    return first if (second.fix.seconds_since(first.fix, first.feed == second.feed) or 0) < 0 else second
