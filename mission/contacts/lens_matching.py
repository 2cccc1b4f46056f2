"""Joins the tracks that several lenses of one camera have of the same object.

A zoom lens may see an object long after the wide one confirmed it, so whole tracks are compared: `ingest` leaves the
tracks of such files without contacts until `create_deferred_contacts` runs.
"""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from ...connectors.media.lens_names import is_thermal_lens, parse_lens_name
from ...geo.lens_registration import match_views
from ...schemas.contact import TrackSummary
from ..lens_groups import LensFile, LensGroups
from ..lens_views import are_images_current, read_lens_views
from ..store.connection import Store, begin_write_transaction
from ..store.contacts import read_contact
from ..store.lens_files import read_sighting_indices, read_unassigned_track_keys
from ..store.sightings import read_contact_sightings
from ..store.tracks import find_contact_id
from ..store.windows import read_windows
from ..thermal_cover import ThermalCover
from .aggregation import attach_track, summarize_track
from .reidentification import are_concurrent, create_or_merge_contact

MAX_COMPARISON_COUNT = 40  # for each track and sibling, spread over the windows in which the sibling sees a contact
MIN_MATCH_FRACTION = 1 / 3  # of the comparisons in which both are seen
MIN_MATCHES_PER_CONFLICT = 4
MIN_THERMAL_ONLY_DURATION_S = 2.0  # a whitecap fades sooner


@dataclass
class _Votes:
    """Counts of comparisons, by contact id."""

    seen: Counter[int] = field(default_factory=Counter)  # the track and the contact were both seen
    matched: Counter[int] = field(default_factory=Counter)
    conflicting: Counter[int] = field(default_factory=Counter)  # one of the two matched another object

    def is_match(self, contact_id: int) -> bool:
        """Returns whether the track matched the contact consistently while both were seen."""
        return self.matched[contact_id] >= max(
            1, MIN_MATCH_FRACTION * self.seen[contact_id], MIN_MATCHES_PER_CONFLICT * self.conflicting[contact_id]
        )


def create_deferred_contacts(store: Store, feeds: Iterable[str]) -> None:
    """Gives a contact to each confirmed track of `feeds` that has none, except thermal clutter.

    Their tracking must be complete.
    """
    lens_groups = LensGroups(store)
    thermal_cover = ThermalCover(lens_groups)
    for feed in feeds:
        for track_key in read_unassigned_track_keys(store, feed):
            with begin_write_transaction(store):  # an operator may promote the track meanwhile
                if find_contact_id(store, track_key) or not (track := summarize_track(store, *track_key)):
                    continue
                votes, sighting_indices = _Votes(), read_sighting_indices(store, track_key)
                for sibling in lens_groups.find_siblings(feed, track.evidence.source):
                    _count_votes(store, feed, sighting_indices, sibling, votes)
                if contact_id := _select_contact(store, track, votes):
                    attach_track(store, track, contact_id)
                elif not _is_thermal_clutter(store, track, sighting_indices, thermal_cover):
                    # The images are more precise than the fixes, so those cannot overrule them.
                    create_or_merge_contact(store, track, excluded_ids=votes.seen)


def is_lens_match_broken(
    store: Store, track: TrackSummary, earlier_tracks: list[TrackSummary], contact_id: int
) -> bool:
    """Returns whether `track` joined `earlier_tracks` as another lens's view, and would not with the stored poses."""
    if (name := parse_lens_name(track.evidence.source)) is None:
        return False
    sources = {earlier.evidence.source for earlier in earlier_tracks}
    names = list(filter(None, map(parse_lens_name, sources)))
    if any(other.lens is name.lens for other in names) or all(other.number != name.number for other in names):
        return False  # it may have joined as a continuation
    votes, sighting_indices = _Votes(), read_sighting_indices(store, track.key)
    for sibling in LensGroups(store, name.number).find_siblings(track.feed, track.evidence.source):
        if sibling.row.source in sources:
            _count_votes(store, track.feed, sighting_indices, sibling, votes)
    return not votes.is_match(contact_id)


def _is_thermal_clutter(
    store: Store, track: TrackSummary, sighting_indices: list[tuple[int, int]], thermal_cover: ThermalCover
) -> bool:
    """Returns whether `track` is a brief thermal one in water that a visible lens searched. It then stays tentative.

    The detector was not trained on thermal palettes, in which it takes whitecaps for objects.
    """
    evidence, duration_s = track.evidence, track.last_seen_s - track.first_seen_s
    if evidence.is_photo or not is_thermal_lens(evidence.source) or duration_s >= MIN_THERMAL_ONLY_DURATION_S:
        return False
    return not any(
        thermal_cover.find_reason(track.feed, evidence.source, window.start_s, window.end_s, include_unfinished=True)
        for sequence, _ in sighting_indices
        for window in read_windows(store, track.feed, sequence, 1)
    )


def _select_contact(store: Store, track: TrackSummary, votes: _Votes) -> int | None:
    """Returns the contact that another lens shows at the track's position, consistently while both are seen.

    A dismissed contact raises no alarm, and this lens may show it better, so it takes no track.
    """
    for contact_id, _ in votes.matched.most_common():
        contact = read_contact(store, contact_id)
        if (
            votes.is_match(contact_id)
            and contact
            and contact.status != "dismissed"
            and not any(are_concurrent(track, other) for other in contact.tracks)
        ):
            return contact_id
    return None


def _count_votes(
    store: Store, feed: str, sighting_indices: list[tuple[int, int]], sibling: LensFile, votes: _Votes
) -> None:
    """Compares a track's sightings with the simultaneous ones of `sibling`, and adds the results to `votes`."""
    comparisons = []
    for sequence, index in sighting_indices:
        if not (window := next(read_windows(store, feed, sequence, 1), None)) or not window.frames:
            continue
        time_s = (window.frames[0].time_s + window.frames[-1].time_s) / 2
        other = sibling.read_window_at(time_s)
        if other is None or not are_images_current(window, other):
            continue
        if contact_sightings := read_contact_sightings(store, other.feed, other.sequence):
            comparisons.append((window, index, other, time_s, contact_sightings))
    for window, index, other, time_s, contact_sightings in comparisons[:: len(comparisons) // MAX_COMPARISON_COUNT + 1]:
        matches = match_views(*read_lens_views(store, window, other, time_s))
        for contact_id, other_index in contact_sightings:
            votes.seen[contact_id] += 1
            if matches.get(index) == other_index:
                votes.matched[contact_id] += 1
            elif index in matches or other_index in matches.values():
                votes.conflicting[contact_id] += 1
