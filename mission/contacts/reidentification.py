"""Decides whether a new track is a known contact seen again.

A repeated contact costs a second review, and a wrong merge hides a person, so any ambiguity creates a new contact.
Only a track that has no contact yet can join one, which keeps ids stable.
"""

import itertools
import math
from collections.abc import Container
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...geo.drift import compute_match_cost
from ...geo.geodesy import compute_offset_m
from ...geo.sea_gate import FixComparison, compare_fixes
from ...schemas.contact import Contact, TrackKey, TrackSummary
from ...schemas.position import Fix
from ...schemas.unsearched import UnsearchedReason
from ..store.connection import Store
from ..store.contacts import read_contact
from ..store.images import read_thumbnail
from ..store.sightings import read_nearest_fix, read_neighbor_fixes, read_predecessor_id
from ..store.tracks import find_contact_id, read_contact_tracks, read_match_cost, read_nearby_tracks
from ..store.windows import read_last_track_window, read_windows_between_tracks
from .aggregation import attach_track, save_contact
from .appearance import compute_mean_color
from .continuation import find_tracks_across_cut

MAX_NEARBY_TRACKS = 500  # with more tracks than this within one latitude band, no match is unambiguous
MAX_CANDIDATE_CONTACTS = 12
MATCH_COST_MARGIN = 2 * math.log(20)  # in match cost: a match must be twenty times as likely as any other
MAX_CANDIDATE_SIZE_RATIO = 2.5
SAME_PASS_S = 10.0  # within it, two fixes of one video must be as close as the tracker requires
TRACKER_SPAN_S = 5.0  # over a longer interval, camera motion accumulates more error than two fixes have


class MatchLimits(NamedTuple):
    match_cost: float
    mahalanobis_distance: float
    interval_s: float
    size_ratio: float
    color: float  # in 8-bit levels


UNREVIEWED_LIMITS = MatchLimits(match_cost=12.5, mahalanobis_distance=3.0, interval_s=120, size_ratio=1.6, color=12)
REVIEWED_LIMITS = MatchLimits(match_cost=7.0, mahalanobis_distance=2.0, interval_s=15, size_ratio=1.3, color=8)


class _Match(NamedTuple):
    match_cost: float
    mahalanobis_distance: float
    interval_s: float
    contact: Contact
    track: TrackSummary  # the contact's track that is nearest in time
    fix: Fix  # that track's fix that is nearest in time


def create_or_merge_contact(store: Store, new: TrackSummary, excluded_ids: Container[int] = ()) -> None:
    """Adds the track to the only contact that matches it unambiguously, or else to a new contact.

    The contacts in `excluded_ids` compete for it, but cannot take it by their sea position. A fixed object's contact
    never takes it: its mark would have silenced the track, so the track shows more than that object.
    """
    if contact_id := _find_continued_contact(store, new):
        attach_track(store, new, contact_id)
        return
    matches = [match for contact in _read_nearby_contacts(store, new) if (match := _match_contact(store, new, contact))]
    # A contact in view at the same time is another object, but it may have merged the wrong one of the two.
    concurrent_matches = [
        match for match in matches if any(are_concurrent(new, track) for track in match.contact.tracks)
    ]
    is_disputed = sum(_detach_disputed_tracks(store, new, match) for match in concurrent_matches)
    candidates = sorted(
        (match for match in matches if match not in concurrent_matches), key=lambda match: match.match_cost
    )
    is_unambiguous = (
        candidates
        and not is_disputed
        and all(competitor.match_cost > candidates[0].match_cost + MATCH_COST_MARGIN for competitor in candidates[1:2])
    )
    if (
        is_unambiguous
        and candidates[0].contact.id not in excluded_ids
        and not candidates[0].contact.is_fixed
        and _is_within_limits(store, new, candidates[0])
        and not _has_competing_sighting(store, new, candidates[0])
    ):
        attach_track(store, new, candidates[0].contact.id, candidates[0].match_cost)
    else:
        attach_track(store, new)


def split_concurrent_tracks(store: Store, contact_id: int, changed: TrackSummary) -> None:
    """Splits tracks of one contact that overlap in time, and so are two objects. The later to join is detached."""
    concurrent_tracks = [
        track for track in read_contact_tracks(store, contact_id) if are_concurrent(track, changed)
    ]  # includes `changed`
    for track in concurrent_tracks[1:] if concurrent_tracks[0].key == changed.key else [changed]:
        attach_track(store, track)


def _find_continued_contact(store: Store, new: TrackSummary) -> int | None:
    """Returns the contact of a track that `new` continues in the image, within its feed or across a split recording.

    A reviewed contact raises no alarm, so it never takes the tracker's probable match, and across a split only an
    object of the same kind and color. Otherwise the sea fixes must prove the match, within `REVIEWED_LIMITS`.
    """
    predecessor = read_predecessor_id(store, new.key)
    if predecessor and (contact := _read_contact_of_track(store, (new.feed, predecessor))):
        return contact.id if contact.status == "unreviewed" else None
    for key in find_tracks_across_cut(store, new):
        if (contact := _read_contact_of_track(store, key)) and not contact.is_fixed:
            old = next(track for track in contact.tracks if track.key == key)
            if contact.status == "unreviewed" or has_similar_appearance(store, new, old, REVIEWED_LIMITS):
                return contact.id
    return None


def _read_contact_of_track(store: Store, key: TrackKey) -> Contact | None:
    contact_id = find_contact_id(store, key)
    return read_contact(store, contact_id) if contact_id else None


def are_concurrent(first: TrackSummary, second: TrackSummary) -> bool:
    """Returns whether one camera saw both tracks at once, so that they are two objects."""
    if first.feed != second.feed:
        return False
    if first.evidence.is_photo or second.evidence.is_photo:
        return first.evidence.sequence == second.evidence.sequence
    return first.first_seen_s <= second.last_seen_s and second.first_seen_s <= first.last_seen_s


def _read_nearby_contacts(store: Store, new: TrackSummary) -> list[Contact]:
    if not new.fix or new.fix.kind != "sea":
        return []
    position = new.fix.place
    rows = read_nearby_tracks(store, position, MAX_NEARBY_TRACKS + 1)
    if len(rows) > MAX_NEARBY_TRACKS:
        return []
    rows.sort(key=lambda row: math.hypot(*compute_offset_m(position, row[1])))
    contact_ids = itertools.islice(dict.fromkeys(row[0] for row in rows), MAX_CANDIDATE_CONTACTS)
    contacts = filter(None, (read_contact(store, contact_id) for contact_id in contact_ids))
    return [replace(contact, tracks=tuple(read_contact_tracks(store, contact.id))) for contact in contacts]


def _match_contact(store: Store, new: TrackSummary, contact: Contact) -> _Match | None:
    """Returns None if the sizes are incompatible, or if no pair of clocks or positions is comparable."""
    assert new.fix
    if compute_size_ratio(new.size_m, contact.size_m) > MAX_CANDIDATE_SIZE_RATIO:
        return None
    timed_fixes = [
        (interval_s, track, track.fix)
        for track in contact.tracks
        if track.fix and track.fix.kind == "sea" and not are_concurrent(new, track)
        if (interval_s := _compute_interval_s(new, new.fix, track, track.fix)) is not None
    ]
    if not timed_fixes:
        return None
    interval_s, track, fix = min(timed_fixes, key=lambda item: abs(item[0]))
    if (
        interval_s < 0
        and (nearest_fix := read_nearest_fix(store, track.key, fix.time_s + interval_s))
        and nearest_fix.kind == "sea"
    ):
        interval_s, fix = (
            interval_s + fix.time_s - nearest_fix.time_s,
            nearest_fix,
        )  # another aircraft watched it for longer
    cost = compute_match_cost(fix, new.fix, interval_s, track.drift or contact.drift, new.feed == track.feed)
    return _Match(*cost, abs(interval_s), contact, track, fix)


def _compute_interval_s(new: TrackSummary, later: Fix, old: TrackSummary, earlier: Fix) -> float | None:
    return later.seconds_since(earlier, new.feed == old.feed and not new.evidence.is_photo)


def _is_within_limits(store: Store, new: TrackSummary, match: _Match) -> bool:
    limits, old = UNREVIEWED_LIMITS if match.contact.status == "unreviewed" else REVIEWED_LIMITS, match.track
    is_same_position = (
        match.match_cost <= limits.match_cost and match.mahalanobis_distance <= limits.mahalanobis_distance
    )
    is_same_size = compute_size_ratio(new.size_m, old.size_m) <= limits.size_ratio
    if not (is_same_position and is_same_size and match.interval_s <= limits.interval_s):
        return False
    assert new.fix
    is_same_pass = new.feed == old.feed and not new.evidence.is_photo and match.interval_s <= SAME_PASS_S
    if is_same_pass and compare_fixes(match.fix, new.fix, match.interval_s, False) is not FixComparison.SAME:
        return False
    if _has_damaged_image(store, new) or _has_damaged_image(store, old) or _was_separated_by_tracker(store, new, old):
        return False
    return has_similar_appearance(store, new, old, limits)


def _has_damaged_image(store: Store, track: TrackSummary) -> bool:
    """Whether the track's latest sighting is in a damaged window, which may show an earlier scene at this pose."""
    window = read_last_track_window(store, track.key)
    return window is not None and window.unsearched_reason is UnsearchedReason.DAMAGED


def _was_separated_by_tracker(store: Store, new: TrackSummary, old: TrackSummary) -> bool:
    """Whether `new` starts soon after `old`, with the camera's motion known in between.

    The tracker then compared them in the image, which is more precise than their fixes, and did not join them.
    """
    if new.feed != old.feed or new.evidence.is_photo or not 0 < new.first_seen_s - old.last_seen_s <= TRACKER_SPAN_S:
        return False
    windows = read_windows_between_tracks(store, new.feed, old.track, new.track)
    frames = [frame for window in windows for frame in window.frames]
    return all(frame.motion.is_reliable for frame in frames if old.last_seen_s < frame.time_s <= new.first_seen_s)


def has_similar_appearance(store: Store, new: TrackSummary, old: TrackSummary, limits: MatchLimits) -> bool:
    if new.kind != old.kind:
        return False
    new_jpeg, old_jpeg = read_thumbnail(store, new.evidence), read_thumbnail(store, old.evidence)
    if not (new_jpeg and old_jpeg):
        return False
    return bool(
        np.linalg.norm(compute_mean_color(new_jpeg, new.evidence) - compute_mean_color(old_jpeg, old.evidence))
        <= limits.color
    )


def _has_competing_sighting(store: Store, new: TrackSummary, match: _Match) -> bool:
    """Whether another sighting with a thumbnail, in view beside `new`, matches the contact about as well."""
    assert new.fix
    old = match.track
    for other in read_neighbor_fixes(store, new.key):
        interval_s = _compute_interval_s(new, other, old, match.fix)
        if (
            other.kind == "sea"
            and interval_s is not None
            and compute_size_ratio(other.size_m, old.size_m) <= MAX_CANDIDATE_SIZE_RATIO
        ):
            cost, _ = compute_match_cost(
                match.fix, other, interval_s, old.drift or match.contact.drift, new.feed == old.feed
            )
            if cost <= match.match_cost + MATCH_COST_MARGIN:
                return True
    return False


def _detach_disputed_tracks(store: Store, new: TrackSummary, match: _Match) -> bool:
    """Detaches each merged track that overlaps `new` in time and fits no better. Returns whether there was one."""
    disputed = [
        track
        for track in match.contact.tracks[1:]
        if are_concurrent(new, track)
        and (cost := read_match_cost(store, track.key)) is not None
        and cost + MATCH_COST_MARGIN >= match.match_cost
    ]
    for track in disputed:
        attach_track(store, track)
    if disputed:
        save_contact(store, match.contact.id)
    return bool(disputed)


def compute_size_ratio(first: float | None, second: float | None) -> float:
    return max(first / second, second / first) if first and second else math.inf
