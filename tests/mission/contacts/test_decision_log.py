import json
import random
import sqlite3
import time
from dataclasses import dataclass

import pytest

from seaspot.mission.contacts.aggregation import attach_track, read_tentative_tracks, summarize_track
from seaspot.mission.contacts.manual import add_manual_contact
from seaspot.mission.contacts.review import (
    DecisionConflictError,
    read_overruled,
    review_contact,
    set_note,
    set_status,
    split_track,
)
from seaspot.mission.contacts.undo import undo_decision
from seaspot.mission.exports.registry import render_export
from seaspot.mission.store.contacts import read_contact, read_contacts
from seaspot.mission.store.decisions import read_decisions
from seaspot.mission.summary import read_summary
from seaspot.schemas.decision import Action, Operator
from seaspot.schemas.detection import Box
from seaspot.schemas.errors import InputError

HELM, PILOT = Operator("1", "Helm"), Operator("2", "Pilot")
TRACK = "a", 1


def join_track(builder, track, contact_id):
    """Attaches a tentative track to a contact, whatever the thresholds of re-identification are."""
    with builder.store:
        attach_track(builder.store, summarize_track(builder.store, "a", track), contact_id)


def add_tentative_tracks(builder, count):
    for index in range(count):
        builder.observe(builder.Target(east_m=10, score=0.2 + index / 100, is_confirmed=False), start_s=2 * index + 2)


def test_decision_log_records_operator_and_time_and_is_append_only(builder):
    builder.observe(builder.Target())
    started_at = time.time()
    set_status(builder.store, HELM, TRACK, "confirmed")
    undo_decision(builder.store, HELM)
    first, second = read_decisions(builder.store)
    assert (first.operator, first.status, second.action, second.undoes_id) == (HELM, "confirmed", Action.UNDO, first.id)
    assert started_at <= first.decided_at <= second.decided_at <= time.time()
    for statement in ("DELETE FROM decisions", "UPDATE decisions SET status = 'dismissed'"):
        with pytest.raises(sqlite3.IntegrityError), builder.store:
            builder.store.execute(statement)


def test_set_status_conflicts_even_after_agreement(builder):
    builder.observe(builder.Target())
    confirmation = set_status(builder.store, HELM, TRACK, "confirmed")
    set_status(builder.store, PILOT, TRACK, "confirmed")
    with pytest.raises(DecisionConflictError) as conflict:
        set_status(builder.store, PILOT, TRACK, "dismissed")
    assert conflict.value.decision == confirmation
    dismissal = set_status(builder.store, PILOT, TRACK, "dismissed", confirmation.id)
    assert read_overruled(builder.store, HELM.id) == [(1, confirmation, dismissal)]
    assert read_overruled(builder.store, PILOT.id) == []


def test_review_contact_overrules_operator_and_reports_it(builder):
    builder.observe(builder.Target())
    set_status(builder.store, HELM, TRACK, "confirmed")
    assert review_contact(builder.store, 1, "dismissed").status == "dismissed"
    assert len(read_overruled(builder.store, HELM.id)) == 1


def test_undo_promotion_withdraws_contact_until_track_is_confirmed(builder):
    builder.observe(builder.Target(is_confirmed=False), seconds=1)
    set_status(builder.store, HELM, TRACK, "confirmed")
    revision = builder.contacts[0].revision
    undo_decision(builder.store, HELM)
    assert [track.key for track in read_tentative_tracks(builder.store)] == [TRACK]
    assert (builder.contacts, read_summary(builder.store).contacts) == ([], 0)
    assert [contact.is_withdrawn for contact in read_contacts(builder.store, revision)] == [True]
    builder.observe(builder.Target(), start_s=1, seconds=1, tracks=[1])
    assert [(contact.id, contact.status) for contact in builder.contacts] == [(2, "unreviewed")]


@pytest.mark.parametrize("split_index", [1, 2])
def test_split_track_leaves_status_note_and_id_with_the_judged_track(builder, split_index):
    builder.observe(builder.Target())
    add_tentative_tracks(builder, 1)
    review_contact(builder.store, 1, "dismissed", "a buoy")
    join_track(builder, 2, 1)
    split_track(builder.store, HELM, ("a", split_index))
    assert builder.track_ids_by_contact == [[1], [2]]
    assert [(contact.status, contact.note) for contact in builder.contacts] == [
        ("dismissed", "a buoy"),
        ("unreviewed", ""),
    ]


def test_a_decision_follows_its_track_through_an_automatic_split(builder):
    builder.observe(builder.Target(score=0.6), seconds=1)
    builder.observe(builder.Target(east_m=40, is_confirmed=False), start_s=2, seconds=1)
    join_track(builder, 2, 1)
    review_contact(builder.store, 1, "dismissed")  # the card shows track 2, which has the higher score
    builder.observe(builder.Target(score=0.6), builder.Target(east_m=40), start_s=3, seconds=1, tracks=[1, 2])
    statuses = {contact.best_track.track: contact.status for contact in builder.contacts}
    assert statuses == {1: "unreviewed", 2: "dismissed"}


def test_set_note_keeps_both_of_two_concurrent_edits_once(builder):
    builder.observe(builder.Target())
    set_note(builder.store, HELM, TRACK, "waving", "")
    for _ in range(2):
        set_note(builder.store, PILOT, TRACK, "red jacket", "", request_id="1")
    assert builder.contacts[0].note == "waving / red jacket"


def test_manual_contact_has_no_size_or_score_and_undo_dismisses_it(builder):
    builder.observe()
    contact = add_manual_contact(builder.store, "a", 0, Box.from_center(900, 500, 24, 24), operator=HELM)
    assert (contact.detector_score, contact.size_m, contact.fix.size_m) == (None, None, None)
    (feature,) = json.loads(render_export(builder.store, "geojson"))["features"]
    assert (feature["properties"]["score"], feature["properties"]["size_m"]) == (None, None)
    assert json.loads(render_export(builder.store, "coco")) == []
    gpx = render_export(builder.store, "gpx").decode()
    assert "Added by hand" in gpx and "detection" not in gpx and "m long" not in gpx
    undo_decision(builder.store, HELM)
    assert builder.contacts[0].status == "dismissed"


def test_manual_box_does_not_narrow_aircraft_fix(builder):
    builder.observe(pitch_deg=None)
    small, large = (
        add_manual_contact(builder.store, "a", 0, Box.from_center(900, 500, side, side)).fix for side in (1, 24)
    )
    assert (large.kind, large.radius_m) == ("aircraft", small.radius_m)


@dataclass
class ModelDecision:
    operator: Operator
    track: int
    status: str


def get_tracks(contact):
    return {track.track for track in contact.tracks}


@pytest.mark.parametrize("seed", range(12))
def test_random_interleavings_of_two_operators_match_a_model(builder, seed):
    """The model is a list of the decisions in force, from which an undo removes its operator's last."""
    rng, store = random.Random(seed), builder.store
    builder.observe(builder.Target(east_m=-30), builder.Target(east_m=40))
    add_tentative_tracks(builder, 6)
    for track, contact_id in ((3, 1), (4, 1), (5, 2), (6, 2)):
        join_track(builder, track, contact_id)
    possibles = {7, 8}
    model, applied_requests = [], []
    snapshots = dict.fromkeys((HELM, PILOT), builder.contacts)  # what each page shows, which may be stale

    def apply_request(function, *arguments):
        request_id = str(len(applied_requests))
        log_length = len(read_decisions(store))
        decision = function(store, *arguments, request_id=request_id)
        if len(read_decisions(store)) > log_length:
            applied_requests.append(lambda: function(store, *arguments, request_id=request_id) == decision)

    def get_model_decisions(track):
        tracks = next((get_tracks(contact) for contact in builder.contacts if track in get_tracks(contact)), set())
        return [decision for decision in model if decision.track in tracks]

    def decide_status(operator, track, status):
        decisions, opponents = get_model_decisions(track), set()
        for decision in reversed(decisions):
            if decision.status != decisions[-1].status or decision.status in (status, "unreviewed"):
                break
            opponents |= {decision.operator} - {operator}
        request = set_status, operator, ("a", track), status
        if opponents:
            contacts = builder.contacts
            with pytest.raises(DecisionConflictError) as conflict:
                apply_request(*request)
            assert builder.contacts == contacts
            if rng.random() < 0.5:
                return
            apply_request(*request, conflict.value.decision.id)
            notices = read_overruled(store, opponents.pop().id)
            assert read_decisions(store)[-1] in [overruling for *_, overruling in notices]
        else:
            apply_request(*request)
        if not decisions or (decisions[-1].operator, decisions[-1].status) != (operator, status):
            model.append(ModelDecision(operator, track, status))

    for step in range(60):
        operator, log = rng.choice((HELM, PILOT)), read_decisions(store)
        if rng.random() < 0.5:
            snapshots[operator] = builder.contacts
        displayed = rng.choice(snapshots[operator])
        track = displayed.best_track.track
        current = next((contact for contact in builder.contacts if track in get_tracks(contact)), None)
        own_indices = [index for index, decision in enumerate(model) if decision.operator == operator]
        match rng.choice(["status"] * 4 + ["undo", "retry"] * 2 + ["promote", "split", "note"]):
            case "status" if current:
                decide_status(operator, track, rng.choice(("confirmed", "dismissed", "unreviewed")))
            case "promote":
                decide_status(operator, rng.choice(sorted(possibles)), "confirmed")
            case "undo" if own_indices:
                apply_request(undo_decision, operator)
                del model[own_indices[-1]]
            case "undo":
                with pytest.raises(InputError):
                    undo_decision(store, operator)
            case "retry" if applied_requests:
                contacts = builder.contacts
                assert rng.choice(applied_requests)()
                assert (builder.contacts, read_decisions(store)) == (contacts, log)
            case "split" if current and len(current.tracks) > 1:
                apply_request(split_track, operator, rng.choice(current.tracks).key)
                assert read_contact(store, current.id).status == current.status
            case "note" if current:
                text = f"{displayed.note[-20:]} note{step}"
                apply_request(set_note, operator, ("a", track), text, displayed.note)
                note = next(contact.note for contact in builder.contacts if contact.id == current.id)
                assert text in note and (current.note == displayed.note or current.note in note)

        assert read_decisions(store)[: len(log)] == log
        for contact in builder.contacts:
            decisions = get_model_decisions(contact.best_track.track)
            assert contact.status == (decisions[-1].status if decisions else "unreviewed")
        undecided = possibles - {decision.track for decision in model}
        assert {track.track for track in read_tentative_tracks(store)} == undecided
