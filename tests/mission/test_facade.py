import json

import gpxpy
import pytest

from seaspot.app.cli import main
from seaspot.mission.contacts.review import UnknownContactError
from seaspot.mission.exports.registry import ExportError
from seaspot.mission.facade import open_mission
from seaspot.schemas.decision import Action
from seaspot.schemas.errors import NotAMissionError, OutputExistsError


@pytest.fixture
def directory(builder):
    """Contact 1 has tracks 1 and 3. Track 2 is tentative."""
    builder.observe(builder.Target(), builder.Target(east_m=30, is_confirmed=False))
    builder.observe(builder.Target(), start_s=2)
    return builder.directory


def read_statuses(directory):
    features = json.loads((directory / "contacts.geojson").read_bytes())["features"]
    return [feature["properties"]["status"] for feature in features]


def test_mission_reads_before_inside_and_after_with_block(directory):
    mission = open_mission(str(directory))
    (contact,) = mission.read_contacts()
    with mission:
        assert mission.read_summary().contacts == 1
        assert mission.read_thumbnail(contact).startswith(b"\xff\xd8")
    assert mission.read_coverage().searched_km2 > 0


def test_review_contact_logs_decision_and_refreshes_exports(directory):
    changed_directories = []
    with open_mission(directory, changed_directories.append) as mission:
        gpx_path = mission.export("gpx")
        assert len(gpxpy.parse(gpx_path.read_text("utf-8")).waypoints) == 1
        assert mission.review_contact(1, status="dismissed").status == "dismissed"
        assert [decision.action for decision in mission.read_decisions()] == [Action.SET_STATUS]
    assert gpxpy.parse(gpx_path.read_text("utf-8")).waypoints == []
    assert (read_statuses(directory), changed_directories) == (["dismissed"], [directory])


def test_promote_and_split_create_contacts_and_refresh_summary(directory):
    mission = open_mission(directory)
    (track,) = mission.read_tentative_tracks()
    assert mission.promote_track(*track.key).id == 2
    assert mission.split_contact(1, "a", 3).id == 3
    assert read_statuses(directory) == ["unreviewed", "confirmed", "unreviewed"]
    assert json.loads((directory / "summary.json").read_bytes())["contacts"] == 3


@pytest.mark.parametrize(
    ("call", "error_type"),
    [
        (lambda mission: open_mission(mission.directory / "missing"), NotAMissionError),
        (lambda mission: mission.review_contact(9, "confirmed"), UnknownContactError),
        (lambda mission: mission.export("pdf"), ExportError),
        (lambda mission: mission.export("video"), ExportError),
        (lambda mission: mission.export("csv", mission.directory / "mission.sqlite"), OutputExistsError),
    ],
)
def test_mission_raises_typed_errors(directory, call, error_type):
    with pytest.raises(error_type):
        call(open_mission(directory))


def test_export_command_renames_user_file_once(directory):
    (directory / "contacts.csv").write_text("name,phone\n")
    for _ in range(2):
        assert main(["export", str(directory), "--format", "csv"]) == 0
    assert [path.read_text() for path in directory.glob("contacts.user-*.csv")] == ["name,phone\n"]
    assert (directory / "contacts.csv").read_text("utf-8-sig").startswith('"id",')
