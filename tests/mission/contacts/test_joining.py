"""Joins, corrected kinds, the stages of a rescue and bulk decisions."""

import csv
import itertools
import json
import random

import msgspec
import pytest

import seaspot
from seaspot.mission.contacts.joining import STATUS_PRECEDENCE, join_contacts
from seaspot.mission.contacts.reidentification import are_concurrent
from seaspot.mission.contacts.review import (
    DecisionConflictError,
    InvalidDecisionError,
    read_overruled,
    set_kind,
    set_status,
    set_statuses,
    split_track,
)
from seaspot.mission.contacts.silencing import read_silent_tracks
from seaspot.mission.contacts.undo import undo_decision
from seaspot.mission.contacts.zones import add_chart_zone, remove_zone
from seaspot.mission.exports.registry import render_export
from seaspot.mission.store.contacts import read_contact
from seaspot.mission.store.decisions import find_undoable, read_decisions
from seaspot.mission.store.zones import read_ignore_zones
from seaspot.schemas.contact import SilenceReason
from seaspot.schemas.decision import Operator
from seaspot.schemas.detection import KINDS
from seaspot.schemas.errors import InputError
from seaspot.streaming.alerts.builder import build_contact_alert
from seaspot.streaming.alerts.cot import DELETE_TYPE, encode_event

from ..conftest import SimulatedTarget as Target

HELM, PILOT = Operator("1", "Helm"), Operator("2", "Pilot")


@pytest.fixture
def two_passes(builder):
    """Contacts 1 and 2 in the first pass, and contact 3, which repeats 1, ten minutes later."""
    builder.observe(Target(east_m=-20), Target(east_m=30, kind="boat", size_m=5), seconds=1)
    builder.observe(Target(east_m=-5), start_s=600, seconds=1, feed="b")
    return builder


def read_states(builder):
    return {
        contact.id: (
            contact.status,
            contact.kind,
            contact.note,
            contact.is_fixed,
            frozenset(t.key for t in contact.tracks),
        )
        for contact in builder.contacts
    }


def test_join_keeps_lower_id_latest_position_and_both_notes_and_is_undone(two_passes):
    mission, store = seaspot.open_mission(two_passes.directory), two_passes.store
    assert [contact.id for contact in mission.find_likely_repeats(3)] == [1]
    mission.review_contact(1, "confirmed", "waving")
    later = mission.review_contact(3, "dismissed", "red jacket")
    states = read_states(two_passes)
    joined = mission.join_contacts(3, 1)
    assert (joined.id, joined.status, joined.note, joined.fix) == (1, "confirmed", "waving / red jacket", later.fix)
    features = json.loads((two_passes.directory / "contacts.geojson").read_text())["features"]
    assert [(feature["id"], feature["properties"]["joined_ids"]) for feature in features] == [(1, "3"), (2, "")]
    alert = build_contact_alert(store, read_contact(store, 3))
    assert alert.joined_to == 1 and DELETE_TYPE.encode() in encode_event(alert)
    mission.undo_decision()
    assert read_states(two_passes) == states
    mission.join_contacts(3, 1)
    mission.split_contact(1, "b", 1)
    assert mission.read_contacts()[0].joined_ids == ()


def test_join_refuses_contacts_that_were_seen_together(two_passes):
    with pytest.raises(InvalidDecisionError):
        seaspot.open_mission(two_passes.directory).join_contacts(1, 2)


def test_stage_and_kind_reach_exports_and_alerts(two_passes):
    contact = seaspot.open_mission(two_passes.directory).review_contact(2, "tasked", kind="person")
    rows = csv.DictReader(render_export(two_passes.store, "csv").decode("utf-8-sig").splitlines())
    assert [(row["kind"], row["status"]) for row in rows][1] == ("person", "tasked")
    assert b"2 person, boat tasked" in render_export(two_passes.store, "gpx")
    alert = build_contact_alert(two_passes.store, contact)
    fields = json.loads(msgspec.json.encode(alert))
    assert (fields["kind"], fields["status"], fields["stage"]) == ("person", "confirmed", "tasked")
    assert b"#2 person (boat tasked)" in encode_event(alert)


def test_next_stage_is_no_conflict_but_an_earlier_one_is(two_passes):
    store, key = two_passes.store, ("a", 1)
    set_status(store, HELM, key, "confirmed")
    recovery = set_status(store, PILOT, key, "recovered")
    with pytest.raises(DecisionConflictError) as conflict:
        set_status(store, HELM, key, "tasked")
    assert conflict.value.decision == recovery
    with pytest.raises(DecisionConflictError) as conflict:
        set_status(store, PILOT, key, "dismissed")
    set_status(store, PILOT, key, "dismissed", conflict.value.decision.id)
    assert len(read_overruled(store, HELM.id)) == 1


def test_bulk_decision_overrules_nobody_and_is_applied_and_undone_once(two_passes):
    store, keys = two_passes.store, [("a", 1), ("a", 2), ("b", 1)]
    set_status(store, PILOT, keys[0], "confirmed")
    entries = set_statuses(store, HELM, keys, "dismissed", "request")
    assert [contact.status for contact in two_passes.contacts] == ["confirmed", "dismissed", "dismissed"]
    undo_decision(store, HELM)
    assert set_statuses(store, HELM, keys, "dismissed", "request") == entries
    assert [contact.status for contact in two_passes.contacts] == ["confirmed", "unreviewed", "unreviewed"]


@pytest.mark.parametrize("seed", range(5))
def test_random_triage_keeps_every_track_and_never_joins_concurrent_ones(builder, seed):
    """Also: the log only grows, and a decision that is undone at once leaves the contacts as they were."""
    rng, store = random.Random(seed), builder.store
    for index, feed in enumerate("abc"):
        targets = Target(east_m=-30, kind="object"), Target(), Target(east_m=30, kind="boat")
        builder.observe(*targets, start_s=600 * index, seconds=1, feed=feed)
    all_keys = sorted(track.key for contact in builder.contacts for track in contact.tracks)
    for _ in range(40):
        operator, log, states = rng.choice((HELM, PILOT)), read_decisions(store), read_states(builder)
        key, other_key = rng.sample(all_keys, 2)
        status, east_m = rng.choice(STATUS_PRECEDENCE), rng.choice((-30, 0, 30))
        ring = [
            builder.get_position(east_m + east, north) for east, north in ((-14, -14), (14, -14), (14, 14), (-14, 14))
        ]
        action = rng.choice(["status", "bulk", "fixed", "kind", "join", "join", "split", "undo", "zone", "unzone"])
        try:
            match action:
                case "status":
                    set_status(store, operator, key, status)
                case "bulk":
                    set_statuses(store, operator, rng.sample(all_keys, 4), status)
                case "fixed":
                    set_status(store, operator, key, "dismissed", is_fixed=True)
                case "kind":
                    set_kind(store, operator, key, rng.choice(KINDS))
                case "join":
                    join_contacts(store, operator, key, other_key)
                case "split":
                    split_track(store, operator, key)
                case "undo" if find_undoable(store, operator.id):
                    undo_decision(store, operator)
                case "zone":
                    add_chart_zone(store, operator, ring)
                case "unzone" if zones := read_ignore_zones(store):
                    remove_zone(store, rng.choice(zones).id)
        except InputError:
            assert action != "undo" and (read_decisions(store), read_states(builder)) == (log, states)
        has_appended = len(read_decisions(store)) > len(log)
        if action in ("status", "bulk", "fixed", "kind", "join") and has_appended and rng.random() < 0.5:
            undo_decision(store, operator)
            # A change of the marks applies the rules again, which may silence another undecided contact.
            assert read_states(builder).items() <= states.items() and all(
                states[contact_id][0] == "unreviewed" for contact_id in states.keys() - read_states(builder).keys()
            )

        contacts = builder.contacts
        tracks = [*read_silent_tracks(store, *SilenceReason), *(t for contact in contacts for t in contact.tracks)]
        assert sorted(track.key for track in tracks) == all_keys
        assert not any(any(itertools.starmap(are_concurrent, itertools.combinations(c.tracks, 2))) for c in contacts)
        assert read_decisions(store)[: len(log)] == log
        confirmed_keys = {key for state in states.values() if state[0] in STATUS_PRECEDENCE[2:] for key in state[4]}
        if action in ("join", "zone", "kind"):
            assert confirmed_keys <= {t.key for c in contacts if c.verdict == "confirmed" for t in c.tracks}
