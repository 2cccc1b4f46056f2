"""Splits a contact whose tracks, after their positions changed, can no longer be taken for one object."""

from ...geo.drift import compute_match_cost
from ...geo.sea_gate import FixComparison, compare_fixes
from ...schemas.contact import TrackSummary
from ..store.connection import Store
from ..store.decisions import read_review
from ..store.positions import read_confirmation_fix
from ..store.sightings import read_nearest_fix
from ..store.tracks import read_contact_tracks, read_match_cost
from .aggregation import attach_track
from .lens_matching import is_lens_match_broken
from .reidentification import UNREVIEWED_LIMITS


def split_inconsistent_tracks(store: Store, contact_id: int) -> list[int]:
    """Moves each track that its contact's other tracks contradict to a new contact, and returns the new ids.

    The reviewed track keeps `contact_id`, as the crew may have passed it on. The caller must save that contact.
    """
    groups: list[list[TrackSummary]] = []
    for track in read_contact_tracks(store, contact_id):
        if group := next((group for group in groups if _is_consistent(store, track, group, contact_id)), None):
            group.append(track)
        else:
            groups.append([track])
    decision = read_review(store, contact_id).current_decision
    groups.sort(key=lambda group: not (decision and any(track.key == decision.track_key for track in group)))
    new_ids = []
    for first, *others in groups[1:]:
        new_ids.append(attach_track(store, first))
        for track in others:
            attach_track(store, track, new_ids[-1], read_match_cost(store, track.key))
    return new_ids


def _is_consistent(store: Store, track: TrackSummary, group: list[TrackSummary], contact_id: int) -> bool:
    """A match by position or between lenses must still hold. Any other stands unless sea fixes contradict it."""
    if read_match_cost(store, track.key) is not None:
        return any(_matches_by_position(store, track, earlier) for earlier in group)
    if is_lens_match_broken(store, track, group, contact_id):
        return False
    predecessors = [earlier for earlier in group if earlier.feed == track.feed and not track.evidence.is_photo]
    return not (predecessors and _is_ruled_out(store, track, predecessors[-1]))


def _matches_by_position(store: Store, track: TrackSummary, earlier: TrackSummary) -> bool:
    fix, earlier_fix, is_same_feed = read_confirmation_fix(store, track.key), earlier.fix, track.feed == earlier.feed
    if not (fix and earlier_fix):
        return False
    interval_s = fix.seconds_since(earlier_fix, is_same_feed and not track.evidence.is_photo)
    if interval_s is None:
        return False
    if interval_s < 0 and (nearest_fix := read_nearest_fix(store, earlier.key, earlier_fix.time_s + interval_s)):
        interval_s, earlier_fix = interval_s + earlier_fix.time_s - nearest_fix.time_s, nearest_fix
    if not (fix.kind == earlier_fix.kind == "sea" and abs(interval_s) <= UNREVIEWED_LIMITS.interval_s):
        return False
    cost, distance = compute_match_cost(earlier_fix, fix, interval_s, earlier.drift, is_same_feed)
    return cost <= UNREVIEWED_LIMITS.match_cost and distance <= UNREVIEWED_LIMITS.mahalanobis_distance


def _is_ruled_out(store: Store, track: TrackSummary, earlier: TrackSummary) -> bool:
    fix, earlier_fix = read_nearest_fix(store, track.key, track.first_seen_s), earlier.fix
    if not (fix and earlier_fix and fix.kind == earlier_fix.kind == "sea"):
        return False
    is_vessel = "boat" in (track.kind, earlier.kind)
    return compare_fixes(earlier_fix, fix, abs(fix.time_s - earlier_fix.time_s), is_vessel) is FixComparison.DIFFERENT
