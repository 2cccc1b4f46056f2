"""Suggests contacts that may be the same object. Only an operator joins them, so the limits are loose."""

import math
from copy import replace
from typing import NamedTuple

from ...geo.drift import compute_match_cost
from ...geo.geodesy import compute_offset_m
from ...schemas.contact import Contact
from ...schemas.position import Fix
from ..store.connection import Store
from ..store.contacts import read_contact
from ..store.tracks import read_nearest_contact_ids, read_unlocated_contact_ids
from .reidentification import (
    MAX_CANDIDATE_CONTACTS,
    MAX_CANDIDATE_SIZE_RATIO,
    UNREVIEWED_LIMITS,
    are_concurrent,
    compute_size_ratio,
    has_similar_appearance,
)

MAX_SUGGESTION_COUNT = 3
MAX_DISTANCE_M = 500.0
MAX_MAHALANOBIS_DISTANCE = 4.0
MAX_COLOR_DISTANCE = 25.0  # in 8-bit levels: the light may have changed between two passes


class Repeat(NamedTuple):
    contact: Contact
    distance_m: float | None  # between the two sea fixes; None if only the appearance matches


def find_likely_repeats(store: Store, contact: Contact) -> list[Repeat]:
    """Returns the contacts that `contact` may repeat, likeliest first. None was in view at the same time."""
    fix = _get_sea_fix(contact)
    contact_ids = (
        read_nearest_contact_ids(store, fix.place, MAX_DISTANCE_M, MAX_CANDIDATE_CONTACTS)
        if fix
        else read_unlocated_contact_ids(store, contact.id, MAX_CANDIDATE_CONTACTS)
    )
    others = filter(None, (read_contact(store, other_id) for other_id in contact_ids if other_id != contact.id))
    scored = [
        (cost, other.id, Repeat(other, measure_distance_m(contact, other)))
        for other in others
        if not were_seen_together(contact, other) and (cost := _compute_cost(store, contact, other)) is not None
    ]
    return [repeat for *_, repeat in sorted(scored)[:MAX_SUGGESTION_COUNT]]


def were_seen_together(first: Contact, second: Contact) -> bool:
    return any(are_concurrent(one, other) for one in first.tracks for other in second.tracks)


def measure_distance_m(first: Contact, second: Contact) -> float | None:
    """Returns the distance between the contacts' sea fixes, or None unless both have one."""
    first_fix, second_fix = _get_sea_fix(first), _get_sea_fix(second)
    return first_fix and second_fix and math.hypot(*compute_offset_m(first_fix.place, second_fix.place))


def _compute_cost(store: Store, contact: Contact, other: Contact) -> float | None:
    """Returns None if the two are unlikely to be one object."""
    tracks, fix, other_fix = (contact.best_track, other.best_track), _get_sea_fix(contact), _get_sea_fix(other)
    if not (fix and other_fix):
        size_ratio = compute_size_ratio(*(track.evidence.detection.box.size for track in tracks))
        is_similar = size_ratio <= UNREVIEWED_LIMITS.size_ratio and has_similar_appearance(
            store, *tracks, UNREVIEWED_LIMITS
        )
        return size_ratio if is_similar else None
    if contact.size_m and other.size_m and compute_size_ratio(contact.size_m, other.size_m) > MAX_CANDIDATE_SIZE_RATIO:
        return None
    first, second = (replace(track, kind=contact.kind) for track in tracks)  # the kind may differ between passes
    if not has_similar_appearance(store, first, second, UNREVIEWED_LIMITS._replace(color=MAX_COLOR_DISTANCE)):
        return None
    interval_s = fix.seconds_since(other_fix, contact.feed == other.feed) or 0
    cost, distance = compute_match_cost(_spread_biases(other_fix), _spread_biases(fix), interval_s, other.drift, False)
    return cost if distance <= MAX_MAHALANOBIS_DISTANCE else None


def _spread_biases(fix: Fix) -> Fix:
    """A contact's fix has no bias offsets, so its whole radius is taken as circular noise."""
    variance = (fix.radius_m / 2.45) ** 2
    return replace(fix, noise=(variance, 0.0, variance))


def _get_sea_fix(contact: Contact) -> Fix | None:
    return contact.fix if contact.fix and contact.fix.kind == "sea" else None
