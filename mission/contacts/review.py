"""Operators' decisions. Each appends to the decision log in one transaction, and is safe while a search writes.

A function that takes a `request_id` is idempotent: when the operator repeats that id, it changes nothing and returns
the entry of the first attempt. `manual.py` adds contacts, `joining.py` joins them, and `undo.py` reverses decisions.
"""

import contextlib
from collections.abc import Iterator, Sequence
from typing import get_args

from ...schemas.contact import Contact, Status, TrackKey
from ...schemas.decision import PROGRAM_OPERATOR, Action, Decision, Operator
from ...schemas.detection import KINDS, Kind
from ...schemas.errors import InputError, NotFoundError
from ..camera_view import is_camera_stationary
from ..store.connection import Store, begin_write_transaction
from ..store.contacts import read_contact
from ..store.decisions import (
    append_decision,
    find_request,
    read_batch,
    read_next_decision_id,
    read_overruling_decisions,
    read_review,
)
from ..store.tracks import find_contact_id, read_contact_tracks, read_track_row
from .aggregation import attach_track, save_contact, summarize_track
from .fixed_objects import read_fixed_objects
from .silencing import reapply_rules

MAX_BULK_COUNT = 2000  # a bulk decision holds the write lock, which a live search waits for
MAX_NOTE_LENGTH = 2000


class UnknownContactError(NotFoundError):
    """The mission has no contact with the given id."""


class UnknownTrackError(NotFoundError):
    """The given track does not exist, or is not part of the expected contact."""


class InvalidDecisionError(InputError):
    """A status, note or marked box is invalid, or there is nothing to split or undo."""


class DecisionConflictError(InputError):
    """The status would overrule another operator's `decision`, which the request did not name as `overrules_id`."""

    def __init__(self, contact_id: int, decision: Decision) -> None:
        super().__init__(f"contact {contact_id} was {decision.status} by {decision.operator.name}")
        self.contact_id, self.decision = contact_id, decision


@contextlib.contextmanager
def begin_decision(store: Store) -> Iterator[None]:
    """Opens a write transaction. If the block changes which fixed marks are in force, they are applied again."""
    with begin_write_transaction(store):
        marks = [fixed_object.mark for fixed_object in read_fixed_objects(store)]
        yield
        if marks != [fixed_object.mark for fixed_object in read_fixed_objects(store)]:
            reapply_rules(store)


def set_status(
    store: Store,
    operator: Operator,
    track_key: TrackKey,
    status: Status,
    overrules_id: int | None = None,
    request_id: str | None = None,
    is_fixed: bool = False,
) -> Decision:
    """Sets the status of the contact that holds the reviewed track. A track without one is promoted, not dismissed.

    `is_fixed` dismisses it as a fixed object.
    Raises DecisionConflictError if that contradicts another operator, unless `overrules_id` is that decision's id.
    """
    with begin_decision(store):
        if previous := find_request(store, operator, request_id):
            return previous
        if status == "dismissed":
            require_contact_id(store, track_key)
        return _append_status(store, operator, track_key, status, overrules_id, request_id, is_fixed)


def set_statuses(
    store: Store,
    operator: Operator,
    track_keys: Sequence[TrackKey],
    status: Status,
    request_id: str | None = None,
    is_fixed: bool = False,
) -> list[Decision]:
    """Calls `set_status` for each track as one decision, which one undo reverses. Returns the entries written.

    It overrules nobody: a contact that another operator has decided otherwise is skipped.
    """
    if len(track_keys) > MAX_BULK_COUNT:
        raise InvalidDecisionError(f"one decision covers at most {MAX_BULK_COUNT:,} contacts: narrow the filters")
    with begin_decision(store):
        if previous := find_request(store, operator, request_id):
            return read_batch(store, previous)
        batch_id, entries = read_next_decision_id(store), {}
        for track_key in track_keys:
            if status == "dismissed" and not find_contact_id(store, track_key):
                continue  # a zone or an undo has withdrawn its contact since
            with contextlib.suppress(DecisionConflictError):
                first_request_id = None if entries else request_id
                entry = _append_status(store, operator, track_key, status, None, first_request_id, is_fixed, batch_id)
                if entry.batch_id == batch_id:
                    entries[entry.id] = entry
        return list(entries.values())


def set_kind(
    store: Store, operator: Operator, track_key: TrackKey, kind: Kind, request_id: str | None = None
) -> Decision:
    """Corrects the kind of the contact that holds the reviewed track."""
    with begin_write_transaction(store):
        return find_request(store, operator, request_id) or _append_kind(store, operator, track_key, kind, request_id)


def set_note(
    store: Store, operator: Operator, track_key: TrackKey, note: str, base_note: str, request_id: str | None = None
) -> Decision:
    """Replaces `base_note`, which the operator edited. If the note has changed since then, both texts are kept."""
    with begin_write_transaction(store):
        if previous := find_request(store, operator, request_id):
            return previous
        current_note = read_review(store, require_contact_id(store, track_key)).note
        if current_note not in (base_note, note):
            note = " / ".join(filter(None, (current_note, note)))
        return append_note(store, operator, track_key, note, request_id)


def split_track(store: Store, operator: Operator, track_key: TrackKey, request_id: str | None = None) -> Decision:
    """Separates a track from the rest of its contact. The entry's `contact_id` is the new contact's.

    The reviewed track keeps the contact's id as well as its status, because the crew may have passed that id on.
    """
    with begin_decision(store):
        if previous := find_request(store, operator, request_id):
            return previous
        contact_id = require_contact_id(store, track_key)
        tracks = read_contact_tracks(store, contact_id)
        if len(tracks) == 1:
            raise InvalidDecisionError(f"contact {contact_id} has only that track")
        current = read_review(store, contact_id).current_decision
        is_reviewed = current is not None and current.track_key == track_key
        first, *others = (track for track in tracks if (track.key == track_key) != is_reviewed)
        new_id = attach_track(store, first)
        for track in others:
            attach_track(store, track, new_id)
        save_contact(store, contact_id)
        return append_decision(store, operator, request_id, Action.SPLIT, new_id, first.key)


def read_overruled(store: Store, operator_id: str) -> list[tuple[int, Decision, Decision]]:
    """Returns a contact's id, the operator's decision and the one that overruled it, for each overruled decision."""
    overruled = []
    for decision in read_overruling_decisions(store):
        contact_id = require_contact_id(store, decision.track_key)
        earlier_decisions = read_review(store, contact_id).find_overruled(decision)
        if overruled_decision := next(
            (earlier for earlier in earlier_decisions if earlier.operator.id == operator_id), None
        ):
            overruled.append((contact_id, overruled_decision, decision))
    return overruled


def review_contact(
    store: Store,
    contact_id: int,
    status: Status | None = None,
    note: str | None = None,
    kind: Kind | None = None,
    is_fixed: bool = False,
) -> Contact:
    """Sets any of a contact's status, note and kind, for a program. It overrules any operator, whose page says so."""
    with begin_decision(store):
        track_key = require_contact(store, contact_id).best_track.key
        if status is not None:
            _overrule_status(store, track_key, status, is_fixed)
        if kind is not None:
            _append_kind(store, PROGRAM_OPERATOR, track_key, kind)
        if note is not None:
            append_note(store, PROGRAM_OPERATOR, track_key, note)
        return require_contact(store, contact_id)


def promote_track(store: Store, feed: str, track: int, status: Status = "confirmed") -> Contact:
    """Creates a contact from a tentative or silent track, for a program. If it has one, that takes the status."""
    with begin_decision(store):
        _overrule_status(store, (feed, track), status)
        return require_contact(store, require_contact_id(store, (feed, track)))


def split_contact(store: Store, contact_id: int, feed: str, track: int) -> Contact:
    """Calls `split_track` for a program, and returns the new contact."""
    if find_contact_id(store, (feed, track)) != require_contact(store, contact_id).id:
        raise UnknownTrackError(f"contact {contact_id} does not hold track {track} of {feed}")
    return require_contact(store, split_track(store, PROGRAM_OPERATOR, (feed, track)).contact_id)


def append_note(
    store: Store, operator: Operator, track_key: TrackKey, note: str, request_id: str | None = None
) -> Decision:
    """Sets a note inside the caller's transaction."""
    if len(note) > MAX_NOTE_LENGTH:
        raise InvalidDecisionError(f"a note holds at most {MAX_NOTE_LENGTH} characters")
    contact_id = require_contact_id(store, track_key)
    decision = append_decision(store, operator, request_id, Action.SET_NOTE, contact_id, track_key, note=note)
    save_contact(store, contact_id)
    return decision


def append_manual_contact(store: Store, operator: Operator, track_key: TrackKey, request_id: str | None) -> Decision:
    """Makes a confirmed contact of a track that an operator marked, inside the caller's transaction."""
    contact_id = _create_contact(store, track_key)
    decision = append_decision(store, operator, request_id, Action.ADD, contact_id, track_key, status="confirmed")
    save_contact(store, contact_id)
    return decision


def _append_status(
    store: Store,
    operator: Operator,
    track_key: TrackKey,
    status: Status,
    overrules_id: int | None = None,
    request_id: str | None = None,
    is_fixed: bool = False,
    batch_id: int | None = None,
) -> Decision:
    if status not in get_args(Status):
        raise InvalidDecisionError(f"status {status!r} must be one of {', '.join(get_args(Status))}")
    if is_fixed and status != "dismissed":
        raise InvalidDecisionError(f"a fixed object is dismissed, so its status cannot be {status!r}")
    contact_id = find_contact_id(store, track_key)
    action = Action.SET_STATUS if contact_id else Action.PROMOTE
    contact_id = contact_id or _create_contact(store, track_key)
    review = read_review(store, contact_id)
    current = review.current_decision
    if (
        current
        and (current.operator.id, current.status) == (operator.id, status)
        and (review.fixed_mark or not is_fixed)
    ):
        return current  # a second entry would take a second undo
    conflict = review.find_conflict(operator, status)
    if conflict and conflict.id != overrules_id:
        raise DecisionConflictError(contact_id, conflict)
    decision = append_decision(
        store,
        operator,
        request_id,
        Action.MARK_FIXED if is_fixed else action,
        contact_id,
        track_key,
        status=status,
        overrules_id=conflict and conflict.id,
        sequence=_find_markable_sequence(store, contact_id, track_key) if is_fixed else None,
        batch_id=batch_id,
    )
    save_contact(store, contact_id)
    return decision


def _find_markable_sequence(store: Store, contact_id: int, track_key: TrackKey) -> int:
    """Returns the window that the card shows. Raises InvalidDecisionError if the object could not be found again."""
    track = read_track_row(store, track_key).summary
    assert track
    window_key = track.feed, track.evidence.sequence
    if track.detector_score is None:
        raise InvalidDecisionError(f"contact {contact_id} was added by hand, so it has no size to compare: dismiss it")
    if not ((track.fix and track.fix.kind == "sea") or is_camera_stationary(store, window_key)):
        raise InvalidDecisionError(
            f"contact {contact_id} has no position of its own and the camera moves, "
            "so a later pass cannot know it: dismiss it"
        )
    return track.evidence.sequence


def _append_kind(
    store: Store, operator: Operator, track_key: TrackKey, kind: Kind, request_id: str | None = None
) -> Decision:
    if kind not in KINDS:
        raise InvalidDecisionError(f"kind {kind!r} must be one of {', '.join(KINDS)}")
    contact_id = require_contact_id(store, track_key)
    decision = append_decision(store, operator, request_id, Action.SET_KIND, contact_id, track_key, kind=kind)
    save_contact(store, contact_id)
    return decision


def _overrule_status(store: Store, track_key: TrackKey, status: Status, is_fixed: bool = False) -> None:
    try:
        _append_status(store, PROGRAM_OPERATOR, track_key, status, is_fixed=is_fixed)
    except DecisionConflictError as conflict:
        _append_status(store, PROGRAM_OPERATOR, track_key, status, conflict.decision.id, is_fixed=is_fixed)


def _create_contact(store: Store, track_key: TrackKey) -> int:
    if (summary := summarize_track(store, *track_key)) is None:
        raise UnknownTrackError(f"{track_key[0]} has no track {track_key[1]}")
    return attach_track(store, summary, read_track_row(store, track_key).former_contact_id)


def require_contact_id(store: Store, track_key: TrackKey) -> int:
    if (contact_id := find_contact_id(store, track_key)) is None:
        raise UnknownTrackError(f"track {track_key[1]} of {track_key[0]} is not part of a contact")
    return contact_id


def require_contact(store: Store, contact_id: int) -> Contact:
    if (contact := read_contact(store, contact_id)) is None or contact.is_withdrawn:
        joined_text = f": it was joined to contact {contact.joined_to}" if contact and contact.joined_to else ""
        raise UnknownContactError(f"there is no contact {contact_id}{joined_text}")
    return contact
