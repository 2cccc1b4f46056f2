"""What seaspot 0.1.0 stored still opens, with the values that it had. See fixtures/v1/README.md."""

import json
import shutil
from datetime import UTC, datetime
from pathlib import Path

import msgspec
import pytest

from seaspot.app.cli import main
from seaspot.mission.ingest import apply_events
from seaspot.mission.store.connection import create_store, open_store
from seaspot.mission.store.contacts import read_contacts
from seaspot.mission.store.health import read_health
from seaspot.mission.store.images import read_thumbnail
from seaspot.mission.store.windows import read_flight_paths, read_windows
from seaspot.mission.summary import read_summary
from seaspot.pipelines.runners.results import read_result_files
from seaspot.schemas.events import InputSkipped, WindowAnalyzed
from seaspot.streaming.alerts.builder import Alert, build_contact_alert
from seaspot.streaming.alerts.receiver import AlertReceiver
from seaspot.streaming.brokers.messages import decode_chunk, decode_segment
from seaspot.transforms.mission_io import read_events

pytestmark = pytest.mark.usefixtures("v1_directory")
V1_FLAGS = "--fps", "4", "--time-zone", "UTC+2", "--launch-height", "2"


def test_mission_keeps_contacts_decisions_and_poses():
    with open_store(Path("mission")) as store:
        boat, person, manual = contacts = read_contacts(store)
        assert all(read_thumbnail(store, contact.evidence).startswith(b"\xff\xd8") for contact in contacts)
        assert list(read_flight_paths(store)) == ["first", "second"]
        pose = next(read_windows(store, "first")).frames[0].pose
    assert [(contact.id, contact.kind, contact.status, contact.note) for contact in contacts] == [
        (1, "boat", "confirmed", "waving, orange vest"),
        (2, "person", "dismissed", "our own boat"),
        (3, "object", "confirmed", "seen by the operator"),
    ]
    assert [(track.feed, track.track) for track in boat.tracks] == [("first", 1), ("second", 1)]
    assert (boat.score, person.score) == pytest.approx((0.99295, 0.99072), abs=1e-5)
    assert (*boat.fix.place, boat.fix.radius_m) == pytest.approx((43.19997359, 7.59928767, 9.59538009), abs=1e-7)
    assert boat.fix.taken_at == datetime(2026, 6, 14, 8, 30, 10, 800_000, UTC)
    assert manual.evidence.detection.box == (100, 80, 20, 20)
    assert manual.fix.place == pytest.approx((43.19983020, 7.59937380), abs=1e-7)
    assert (pose.latitude, pose.longitude) == pytest.approx((43.2, 7.6), abs=1e-4)


def test_mission_keeps_gaps_and_summary_values():
    with open_store(Path("mission")) as store:
        summary = msgspec.to_builtins(read_summary(store))
        assert [window.unsearched_reason for window in read_windows(store, "dusk")] == ["too_dark"] * 2
    stored = json.loads(Path("mission/summary.json").read_text())
    assert [{"source": gap["source"], "reason": gap["reason"]} for gap in summary["skipped"]] == stored["skipped"]
    assert [(gap["code"], gap["start_s"], gap["end_s"]) for gap in summary["skipped"]] == [
        ("not_found", None, None),
        ("unreadable", None, None),
        ("too_dark", 0, 1),
        ("unreadable", None, None),
    ]
    for key in stored.keys() - {"skipped", "contacts"}:  # the manual contact was added after it was written
        assert summary[key] == stored[key]
    assert (summary["contacts"], summary["searched_s"], summary["unsearched_s_by_code"]) == (3, 6, {"too_dark": 1})
    assert (summary["searched_photos"], summary["unsearched_photos_by_code"]) == (1, {"unreadable": 1})


def test_mission_recognizes_its_footage_and_keeps_alert_ids(scan, capsys):
    mission = scan("card/first.mp4", *V1_FLAGS, "--add", out=Path("mission"))
    assert (mission.status, mission.summary["frames_read"], len(mission.contacts)) == (0, 72, 3)
    assert scan(shutil.copy("card/first.mp4", "renamed.mp4"), *V1_FLAGS, "--add", out=mission.directory).status == 0
    assert mission.summary["frames_read"] == 72
    assert mission.detections[0]["feed"] == "first"
    with open_store(mission.directory) as store:
        assert build_contact_alert(store, read_contacts(store)[0]).id == "ebb90d5b85d0-1"
    assert main(["export", "mission", "--format", "gpx", "kmz", "csv"]) == 0
    assert not list(mission.directory.rglob("*.user-*"))  # its files were recognized as seaspot's


def test_mission_interrupted_in_analysis_resumes(scan, capsys):
    directory = Path("interrupted_analysis")
    with open_store(directory) as store:
        summary = read_summary(store)
    assert (summary.frames_analysed, summary.searched_s, summary.exit_status) == (6, 0, 3)
    assert scan("card/first.mp4", out=directory).status == 2
    assert "--fps 4.0, --launch-height 2.0, --time-zone UTC+02:00" in capsys.readouterr().err
    mission = scan("card/first.mp4", *V1_FLAGS, out=directory)
    assert (mission.summary["frames_analysed"], mission.summary["footage_s"]) == (12, 3)
    # The stored windows keep their verdict. The rest are assessed now, and 640 px is too few for this height.
    assert [(gap["code"], gap["start_s"], gap["end_s"]) for gap in mission.summary["skipped"]] == [("too_high", 1.5, 3)]
    assert [(contact["id"], contact["kind"]) for contact in mission.contacts] == [(1, "boat"), (2, "person")]
    assert all(contact["last_seen_s"] > 2.4 for contact in mission.contacts)


def test_mission_interrupted_after_tracking_resumes_with_its_decision(scan):
    mission = scan("card", *V1_FLAGS, out=Path("interrupted_finalization"))
    assert [(contact["kind"], contact["status"], contact["tracks"]) for contact in mission.contacts] == [
        ("boat", "confirmed", 1),
        ("person", "unreviewed", 1),
    ]
    assert (mission.summary["searched_s"], mission.summary["unsearched_s_by_code"]) == (3, {"too_dark": 1})


def test_cluster_result_file_keeps_events_and_gaps(tmp_path):
    (elements,) = read_result_files("cluster_results").values()
    events = [event for element in elements for event in read_events(element)]
    assert len({type(event) for event in events}) == 7
    reasons = [event.window.unsearched_reason for event in events if isinstance(event, WindowAnalyzed)]
    assert (reasons.count(None), reasons.count("too_dark")) == (6, 2)
    assert [(event.code, event.start_s) for event in events if isinstance(event, InputSkipped)] == [("interrupted", 3)]
    create_store(tmp_path)
    with open_store(tmp_path) as store:
        apply_events(store, events)
        assert sorted((contact.kind, contact.fix.kind) for contact in read_contacts(store)) == [
            ("boat", "sea"),
            ("person", "sea"),
        ]


def test_broker_messages_decode():
    *chunks, last_chunk = (decode_chunk(path.read_bytes()) for path in sorted(Path("messages").iterdir()))
    assert [
        tuple(msgspec.to_builtins(chunk)[key] for key in ("feed", "flight", "clip", "part", "parts"))
        for chunk in chunks
    ] == [
        ("north", "aircraft.1", 0, 0, 2),
        ("north", "aircraft.1", 0, 1, 2),
    ]
    clip, last_clip = decode_segment(b"".join(chunk.data for chunk in chunks)), decode_segment(last_chunk.data)
    fields = msgspec.to_builtins(clip)
    assert (fields["format"]["codec"], fields["format"]["width"], fields["notes"]) == (
        "h264",
        64,
        ("no gimbal angles",),
    )
    assert sorted(clip.times_s) == pytest.approx([index / 10 for index in range(10)])
    assert [(pose.latitude, pose.height_m, pose.pitch_deg, pose.fov_deg) for pose in clip.poses] == [
        (43.2, 60, -70, 70)
    ]
    stored = msgspec.to_builtins(last_clip)
    assert (stored["silence"]["until_s"], stored["faults"], stored["is_last"]) == (
        4,
        ("clips were lost on the way",),
        True,
    )


def test_alerts_are_received_and_keep_their_json_keys(tmp_path):
    messages = [path.read_bytes() for path in sorted(Path("alerts").iterdir())]
    create_store(tmp_path)
    with open_store(tmp_path) as store:
        AlertReceiver(store, "broker").store_alerts(messages)
        (contact,), (health,) = read_contacts(store), read_health(store)
    assert (contact.feed, contact.kind, round(contact.fix.radius_m, 3)) == ("first", "boat", 9.595)
    assert (health.feed, health.state, health.detail, health.frames_dropped) == ("first", "blind", "too dark", 1)
    for message in messages:
        assert_contains(json.loads(msgspec.json.encode(msgspec.json.decode(message, type=Alert))), json.loads(message))


def assert_contains(actual, expected):
    if not isinstance(expected, dict):
        assert actual == expected
        return
    for key, value in expected.items():
        assert_contains(actual[key], value)


def test_dataset_keeps_manifest_and_records():
    pytest.importorskip("tensorflow")
    from seaspot.models.training.datasets.tfrecord import Dataset

    dataset = Dataset.open("dataset")
    manifest = dataset.manifest
    assert (manifest.fingerprint, manifest.image_count, manifest.grey_mean) == ("58a32f3b5f6ca981", 24, 117.919)
    assert (manifest.settings.folds, manifest.sources) == (2, {"negative": 2, "positive": 2})
    for form in ("rgb", "grey", "edges"):
        assert sorted(tile.positive for tile in dataset.read_tiles([0], form)) == [False] * 6 + [True] * 6


def test_exported_training_set_keeps_labels_and_groups(v1_directory):
    from seaspot.models.training.datasets.discovery import list_annotated_photos

    photos = list_annotated_photos(str(v1_directory / "training"))
    assert [[label.kind for label in photo.labels] for photo in photos] == [["boat"]] * 4 + [["boat", "object"]]
    assert photos[-1].labels[-1].box == (100, 80, 20, 20)
    assert len({photo.group for photo in photos}) == 3
