"""Joins two contacts that an operator has found to be one object."""

from ...schemas.contact import Status, TrackKey
from ...schemas.decision import Action, Decision, Operator
from ..store.connection import Store
from ..store.decisions import append_decision, find_request, read_review
from ..store.tracks import read_contact_tracks
from .aggregation import move_tracks, save_contact, withdraw_contact
from .repeats import were_seen_together
from .review import InvalidDecisionError, begin_decision, require_contact, require_contact_id

# The joined contact takes the later of the two statuses in this order, so that a join never hides a confirmed one.
STATUS_PRECEDENCE: tuple[Status, ...] = ("unreviewed", "dismissed", "confirmed", "tasked", "recovered")


def join_contacts(
    store: Store, operator: Operator, first_key: TrackKey, second_key: TrackKey, request_id: str | None = None
) -> Decision:
    """Joins the contacts that hold two tracks, under the lower id. The other becomes a tombstone. Both notes are kept.

    Raises InvalidDecisionError if they are one contact, or if one camera saw both at once.
    """
    with begin_decision(store):
        if previous := find_request(store, operator, request_id):
            return previous
        contact_ids = sorted(require_contact_id(store, key) for key in (first_key, second_key))
        kept, joined = (require_contact(store, contact_id) for contact_id in contact_ids)
        if kept.id == joined.id:
            raise InvalidDecisionError(f"contact {kept.id} cannot be joined with itself")
        if were_seen_together(kept, joined):
            raise InvalidDecisionError(
                f"contacts {kept.id} and {joined.id} were in the picture at the same time, so they are two objects"
            )
        prevailing = max(kept, joined, key=lambda contact: STATUS_PRECEDENCE.index(contact.status))
        judgment = read_review(store, prevailing.id).current_decision
        move_tracks(store, read_contact_tracks(store, joined.id), kept.id)
        withdraw_contact(store, joined, joined_to=kept.id)
        review = read_review(store, kept.id)
        note = " / ".join(dict.fromkeys(filter(None, (kept.note, joined.note))))
        decision = append_decision(
            store,
            operator,
            request_id,
            Action.JOIN,
            kept.id,
            judgment.track_key if judgment else kept.best_track.key,
            status=prevailing.status if review.status != prevailing.status else None,
            note=note if review.note != note else None,
            joined_id=joined.id,
        )
        save_contact(store, kept.id)
        return decision
