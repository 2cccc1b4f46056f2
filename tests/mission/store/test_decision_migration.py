import json

import pytest

from seaspot.mission.contacts.review import DecisionConflictError, set_note, set_status, split_contact
from seaspot.mission.exports.registry import render_export
from seaspot.mission.store.connection import open_store
from seaspot.mission.store.contacts import read_contacts
from seaspot.mission.store.decisions import read_decisions
from seaspot.schemas.decision import Operator

HELM = Operator("1", "Helm")


@pytest.fixture
def store(v1_directory):
    with open_store(v1_directory / "mission") as store:
        yield store


def test_version_1_statuses_and_notes_become_log_entries_with_no_time(store):
    assert [(decision.contact_id, decision.status or decision.note) for decision in read_decisions(store)] == [
        (1, "confirmed"),
        (2, "dismissed"),
        (3, "confirmed"),
        (1, "waving, orange vest"),
        (2, "our own boat"),
        (3, "seen by the operator"),
    ]
    assert {decision.decided_at for decision in read_decisions(store)} == {None}
    with pytest.raises(DecisionConflictError):
        set_status(store, HELM, ("second", 1), "dismissed")
    assert split_contact(store, 2, "second", 2).status == "unreviewed"
    assert (read_contacts(store)[1].status, read_contacts(store)[1].note) == ("dismissed", "our own boat")


def test_a_version_1_manual_contact_loses_its_size_and_score(store):
    def read_sizes_and_scores():
        rows = [feature["properties"] for feature in json.loads(render_export(store, "geojson"))["features"]]
        return [(row["size_m"], row["score"]) for row in rows]

    expected = [(12.9, 0.993), (4.5, 0.991), (None, None)]
    assert read_sizes_and_scores() == expected
    set_note(store, HELM, ("first", -1), "rebuilds the record", "seen by the operator")
    assert read_sizes_and_scores() == expected
