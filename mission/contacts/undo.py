"""Reverses an operator's decisions, by appending to the decision log."""

from ...schemas.decision import Action, Decision, Operator
from ..store.connection import Store
from ..store.contacts import read_contact
from ..store.decisions import (
    append_decision,
    find_request,
    find_undoable,
    read_batch,
    read_next_decision_id,
    read_review,
)
from ..store.silence import save_silence
from ..store.tracks import find_contact_id, read_contact_tracks, read_track_row
from .aggregation import move_tracks, save_contact, withdraw_contact
from .review import InvalidDecisionError, begin_decision, require_contact
from .silencing import TrackSilencer


def undo_decision(store: Store, operator: Operator, request_id: str | None = None) -> Decision:
    """Reverses the operator's newest status, kind, join or bulk decision, and returns the first entry written.

    Other operators' decisions on those contacts stay in force. A promoted track becomes tentative or silent again. A
    manually added contact is dismissed. A repeated `request_id` returns the entry of the first attempt.
    """
    with begin_decision(store):
        if previous := find_request(store, operator, request_id):
            return previous
        if (newest := find_undoable(store, operator.id)) is None:
            raise InvalidDecisionError("there is no decision of yours to undo")
        batch_id = newest.batch_id and read_next_decision_id(store)
        entries = [
            _reverse_entry(store, target, operator, None if index else request_id, batch_id)
            for index, target in enumerate(read_batch(store, newest))
        ]
        return entries[0]


def _reverse_entry(
    store: Store, target: Decision, operator: Operator, request_id: str | None, batch_id: int | None
) -> Decision:
    contact_id = find_contact_id(store, target.track_key)  # None if another operator's undo has withdrawn it
    review = read_review(store, contact_id or 0)
    actions = {decision.action for decision in review.decisions}
    is_last = review.status_decisions == [target]
    entry = append_decision(
        store,
        operator,
        request_id,
        Action.UNDO,
        contact_id or target.contact_id,
        target.track_key,
        status="dismissed" if is_last and Action.ADD in actions else None,
        undoes_id=target.id,
        batch_id=batch_id,
    )
    if contact_id and target.joined_id:
        _separate_joined_contact(store, contact_id, target.joined_id)
    if contact_id and not (is_last and Action.PROMOTE in actions and _withdraw_promotion(store, contact_id)):
        save_contact(store, contact_id)
    return entry


def _separate_joined_contact(store: Store, contact_id: int, joined_id: int) -> None:
    """Returns to the tombstone `joined_id` those of its tracks that are still in `contact_id`."""
    tombstone, tracks = read_contact(store, joined_id), read_contact_tracks(store, contact_id)
    assert tombstone
    joined_keys = {track.key for track in tombstone.tracks}
    joined_tracks = [track for track in tracks if track.key in joined_keys]
    if len(joined_tracks) < len(tracks):  # otherwise a split has separated them
        move_tracks(store, joined_tracks, joined_id)


def _withdraw_promotion(store: Store, contact_id: int) -> bool:
    """Withdraws the contact, unless the search would have created it by now. Returns whether it did."""
    contact, silencer = require_contact(store, contact_id), TrackSilencer(store)
    rows = {track.key: read_track_row(store, track.key) for track in contact.tracks}
    silences = {
        key: silencer.find_silence(key, row, row.confirmed_at_sequence is not None) for key, row in rows.items()
    }
    if any(row.confirmed_at_sequence is not None and not silences[key].reason for key, row in rows.items()):
        return False
    withdraw_contact(store, contact)
    for track_key, silence in silences.items():
        save_silence(store, track_key, silence.reason, silence.mark_id, contact_id)
    return True
