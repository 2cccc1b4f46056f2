"""Keeps tracks that are ashore, in an ignore zone or at a fixed object from raising an alarm.

A silent track has no contact, so it takes no id and reaches no alert or export. It is stored like any other, and gets
a contact as soon as one of its sightings breaks the rule.
"""

import functools
from collections.abc import Mapping
from copy import replace
from typing import TYPE_CHECKING, NamedTuple

from ...schemas.contact import Contact, SilenceReason, TrackKey, TrackSummary
from ...schemas.decision import SEARCH_OPERATOR, Action
from ..store.connection import Store
from ..store.contacts import read_contact, read_contacts
from ..store.decisions import append_decision, read_review
from ..store.sightings import read_latest_fixes
from ..store.silence import (
    count_sightings,
    count_water_sightings,
    read_observations,
    read_silent_track_keys,
    save_change_sequence,
    save_silence,
)
from ..store.tracks import TrackRow, read_contact_tracks, read_track_row, read_unlocated_summary
from ..store.zones import read_ignore_zones
from .aggregation import attach_track, save_contact, summarize_track, withdraw_contact
from .fixed_objects import FixedObject, find_first_comparable, read_fixed_objects
from .reidentification import create_or_merge_contact

if TYPE_CHECKING:
    from .zone_matching import ZoneMatcher

MIN_WATER_WINDOW_COUNT = 3  # a track that is on water in so many windows, or in half of its windows, is afloat


class Silence(NamedTuple):
    reason: SilenceReason | None = None  # None if the track must alert
    mark_id: int | None = None
    changed_at: int | None = None  # the window from which a track that must alert shows why


class TrackSilencer:
    """Applies the mission's rules as they stand at first use, so an instance must not outlive its transaction.

    `first_sequences` gives, for each feed, the earliest window that changed since the rules were last applied.
    """

    def __init__(self, store: Store, first_sequences: Mapping[str, int] = {}) -> None:
        self._store, self._first_sequences = store, first_sequences

    def find_silence(self, track_key: TrackKey, row: TrackRow, is_confirmed: bool) -> Silence:
        """Applies every rule. A tentative track can only be ashore."""
        has_alerted = row.former_contact_id and row.silence is not SilenceReason.ASHORE
        if not has_alerted and self._is_ashore(track_key):
            return Silence(SilenceReason.ASHORE)
        return self.check_operator_rules(track_key, row) if is_confirmed else Silence()

    def update_silence(self, track_key: TrackKey, row: TrackRow, is_confirmed: bool) -> bool:
        """Stores the result of `find_silence` for a track without a contact, and returns whether it is silent."""
        silence = self.find_silence(track_key, row, is_confirmed)
        if (silence.reason, silence.mark_id) != (row.silence, row.mark_id):
            save_silence(self._store, track_key, silence.reason, silence.mark_id)
        if silence.changed_at:
            save_change_sequence(self._store, track_key, silence.changed_at)
        return silence.reason is not None

    def check_operator_rules(self, track_key: TrackKey, row: TrackRow | None = None) -> Silence:
        """Checks the zones and the fixed objects. The rule that `row` names is checked on new sightings only."""
        feed, track_id = track_key
        if track_id < 0:  # an operator added it
            return Silence()
        first_sequence = self._first_sequences.get(feed, 0)
        if self._zone_matcher:
            start = first_sequence if row and row.silence is SilenceReason.ZONE else 0
            if self._zone_matcher.contains_track(read_observations(self._store, track_key, start), start > 0):
                return Silence(SilenceReason.ZONE)
        first = find_first_comparable(read_observations(self._store, track_key)) if self._fixed_objects else None
        change_sequences = []
        for fixed_object in self._fixed_objects:
            is_current = row is not None and row.mark_id == fixed_object.mark.id
            if first and fixed_object.is_at(first):
                if (sequence := fixed_object.find_change(track_key, first_sequence * is_current)) is None:
                    return Silence(SilenceReason.FIXED_OBJECT, fixed_object.mark.id)
                change_sequences.append(sequence)
        # Its best detection may show the fixed object alone, and be dismissed as that.
        changed_at = max(change_sequences, default=0)
        return Silence(changed_at=changed_at if first and changed_at > first.evidence.sequence else None)

    def alert_if_changed(self, track_key: TrackKey, contact_id: int) -> bool:
        """Moves a track of a fixed object's own contact to a new contact if it has changed, and returns whether."""
        store, first_sequence = self._store, self._first_sequences.get(track_key[0], 0)
        fixed_object = next((item for item in self._fixed_objects if item.contact_id == contact_id), None)
        if fixed_object is None or (sequence := fixed_object.find_change(track_key, first_sequence)) is None:
            return False
        save_change_sequence(store, track_key, sequence)
        summary, contact = summarize_track(store, *track_key), read_contact(store, contact_id)
        assert summary and contact
        new_id = attach_track(store, summary)
        append_decision(store, SEARCH_OPERATOR, None, Action.DETECT_CHANGE, new_id, track_key, status="unreviewed")
        save_contact(store, new_id)
        if read_contact_tracks(store, contact_id):
            save_contact(store, contact_id)
        else:
            withdraw_contact(store, contact)
        del self._fixed_objects
        return True

    def _is_ashore(self, track_key: TrackKey) -> bool:
        water_count = count_water_sightings(self._store, track_key, MIN_WATER_WINDOW_COUNT)
        return 2 * water_count < count_sightings(self._store, track_key, 2 * MIN_WATER_WINDOW_COUNT)

    @functools.cached_property
    def _zone_matcher(self) -> "ZoneMatcher | None":
        if not (zones := read_ignore_zones(self._store)):
            return None
        from .zone_matching import ZoneMatcher  # imports shapely

        return ZoneMatcher(self._store, zones)

    @functools.cached_property
    def _fixed_objects(self) -> list[FixedObject]:
        return read_fixed_objects(self._store)


def reapply_rules(store: Store) -> None:
    """Applies changed zones or marks to the stored tracks, inside the caller's transaction.

    A contact that nobody has decided on is withdrawn if the rules silence all its tracks. The surface never does that.
    """
    release_tracks(store)
    silencer = TrackSilencer(store)
    for contact in read_contacts(store):
        if contact.status == "unreviewed":
            _silence_contact(store, silencer, contact)


def release_tracks(store: Store) -> None:
    """Gives a contact to each track that no zone or mark silences any more. A withdrawn contact gets its id back."""
    silencer = TrackSilencer(store)
    for track_key in read_silent_track_keys(store, SilenceReason.ZONE, SilenceReason.FIXED_OBJECT):
        row = read_track_row(store, track_key)
        # The surface is not checked again for a track that has alerted.
        silence = silencer.check_operator_rules(track_key)
        save_silence(store, track_key, silence.reason, silence.mark_id)
        if not silence.reason and (summary := summarize_track(store, *track_key)):
            if row.former_contact_id:
                attach_track(store, summary, row.former_contact_id)
            else:
                create_or_merge_contact(store, summary)


def read_silent_tracks(store: Store, *reasons: SilenceReason) -> list[TrackSummary]:
    """Returns the tracks that are silent for one of `reasons`, highest score first. Their drift is not fitted."""
    summaries = []
    for track_key in read_silent_track_keys(store, *reasons):
        if row := read_unlocated_summary(store, track_key):
            fix = next(iter(read_latest_fixes(store, track_key, 1)), None)
            summaries.append(replace(row[0], fix=fix, size_m=fix and fix.size_m))
    return summaries


def _silence_contact(store: Store, silencer: TrackSilencer, contact: Contact) -> None:
    silences = {}
    for track in contact.tracks:
        silences[track.key] = silencer.check_operator_rules(track.key)
        if not silences[track.key].reason:
            return
    if not read_review(store, contact.id).decisions_in_force:
        withdraw_contact(store, contact)
        for track_key, silence in silences.items():
            save_silence(store, track_key, silence.reason, silence.mark_id, contact.id)
