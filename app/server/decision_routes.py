"""The routes by which an operator decides on contacts, and adds or removes ignore zones."""

from typing import Any

import flask
from flask import g, request

from ...mission.contacts.joining import join_contacts
from ...mission.contacts.review import (
    DecisionConflictError,
    set_kind,
    set_note,
    set_status,
    set_statuses,
    split_track,
)
from ...mission.contacts.undo import undo_decision
from ...mission.store.contacts import count_active_contacts, read_contact
from ...mission.store.decisions import read_batch, read_review
from ...schemas.decision import Decision
from ..views import formatting
from . import request_models
from .request_context import get_operator, get_state, parse_request, respond_with_json
from .updates import build_contact_row

MAX_BULK_REQUEST_BYTES = 2**21

blueprint = flask.Blueprint("decisions", __name__)


@blueprint.after_request
def mark_exports_stale(response: flask.Response) -> flask.Response:
    if response.status_code == 200:
        get_state().exports.mark_stale()
    return response


@blueprint.post("/status")
def post_status() -> flask.Response:
    body = parse_request(request_models.StatusRequest)
    options = body.overrules_id, body.request_id, body.is_fixed
    return _respond_with_contact(set_status(g.store, get_operator(body), body.track_key, body.status, *options))


@blueprint.post("/statuses")
def post_statuses() -> flask.Response:
    request.max_content_length = MAX_BULK_REQUEST_BYTES
    body = parse_request(request_models.BulkStatusRequest)
    entries = set_statuses(g.store, get_operator(body), body.tracks, body.status, body.request_id, body.is_fixed)
    return respond_with_json({"contacts": [_read_contact_row(entry.contact_id) for entry in entries]})


@blueprint.post("/kind")
def post_kind() -> flask.Response:
    body = parse_request(request_models.KindRequest)
    return _respond_with_contact(set_kind(g.store, get_operator(body), body.track_key, body.kind, body.request_id))


@blueprint.post("/note")
def post_note() -> flask.Response:
    body = parse_request(request_models.NoteRequest)
    return _respond_with_contact(
        set_note(g.store, get_operator(body), body.track_key, body.note, body.base_note, body.request_id)
    )


@blueprint.post("/join")
def post_join() -> flask.Response:
    body = parse_request(request_models.JoinRequest)
    decision = join_contacts(g.store, get_operator(body), body.track_key, body.other, body.request_id)
    return _respond_with_contact(decision, others=[_read_contact_row(decision.joined_id or 0)])


@blueprint.post("/split")
def post_split() -> flask.Response:
    body = parse_request(request_models.TrackRequest)
    return _respond_with_contact(split_track(g.store, get_operator(body), body.track_key, body.request_id))


@blueprint.post("/undo")
def post_undo() -> flask.Response:
    from ...mission.contacts.zones import find_undoable_zone, remove_zone  # imports shapely

    body = parse_request(request_models.OperatorRequest)
    if zone := find_undoable_zone(g.store, get_operator(body), body.request_id):
        return respond_with_json({"zone_id": remove_zone(g.store, zone.id, get_operator(body), body.request_id).id})
    decision = undo_decision(g.store, get_operator(body), body.request_id)
    review = read_review(g.store, decision.contact_id)
    remaining = review.current_decision
    return _respond_with_contact(
        decision,
        others=[_read_contact_row(entry.contact_id) for entry in read_batch(g.store, decision)[1:]],
        undone_action=next((entry.action for entry in review.decisions if entry.id == decision.undoes_id), None),
        decided_by=remaining.operator.name if remaining and remaining.operator.id != body.operator_id else None,
    )


@blueprint.post("/zones")
def post_zone() -> flask.Response:
    from ...mission.contacts.zones import add_chart_zone, add_image_zone

    body, contact_count = parse_request(request_models.ZoneRequest), count_active_contacts(g.store)
    zone = (
        add_chart_zone(g.store, get_operator(body), body.ring, body.request_id)
        if body.window is None
        else add_image_zone(g.store, get_operator(body), body.window, body.ring, body.request_id)
    )
    return respond_with_json({"id": zone.id, "silenced_count": max(0, contact_count - count_active_contacts(g.store))})


@blueprint.post("/zones/remove")
def post_zone_removal() -> flask.Response:
    from ...mission.contacts.zones import remove_zone

    body = parse_request(request_models.ZoneRemovalRequest)
    return respond_with_json({"id": remove_zone(g.store, body.id, get_operator(body), body.request_id).id})


@blueprint.errorhandler(DecisionConflictError)
def describe_conflict(error: DecisionConflictError) -> tuple[flask.Response, int]:
    decision = error.decision
    message = f"contact {error.contact_id} was {formatting.describe_decision(decision)}."
    return respond_with_json(
        {"message": message, "decision_id": decision.id, "contact": _read_contact_row(error.contact_id)}
    ), 409


def _read_contact_row(contact_id: int) -> dict[str, Any]:
    return build_contact_row(read_contact(g.store, contact_id) or flask.abort(404))


def _respond_with_contact(decision: Decision, **fields: object) -> flask.Response:
    return respond_with_json(_read_contact_row(decision.contact_id) | fields)
