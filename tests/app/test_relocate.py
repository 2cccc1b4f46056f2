import json
import random
import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace

import filelock
import pytest
from PIL import ExifTags, Image

import seaspot
from seaspot.app.cli import main
from seaspot.mission.contacts.manual import add_manual_contact
from seaspot.mission.store.connection import LOCK_FILE_NAME, open_store
from seaspot.models.simulation import SimulationConfig, write_flight
from seaspot.schemas.detection import Box
from seaspot.schemas.errors import MissionLockedError, NotFoundError, TelemetryError

FLIGHT = SimulationConfig(
    **{"seed": 6, "seconds": 7, "fps": 2, "width": 480, "height": 270, "height_m": 25, "speed_mps": 2.2},
    **{"sea_state": 1, "people": 1, "boats": 0, "debris": 0, "person_px": (22, 30), "min_contrast": 90},
)
DERIVED_TABLES = ("windows", "places", "fixes", "feeds")
GENERATED_FILES = ("contacts.geojson", "coverage.geojson", "detections.jsonl", "tracks/flight.txt")
TOO_HIGH_FLAGS = ("--launch-height", 60, "--fov", 80, "--camera-pitch", -50)


@pytest.fixture(scope="module")
def card(tmp_path_factory):
    """A video, with a log that has neither pitch nor field of view, and a second log that has both."""
    directory = tmp_path_factory.mktemp("card")
    poses = [frame.pose for frame in write_flight(FLIGHT, directory / "flight.mp4").frames]
    rows = [f"{p.time_s},{p.latitude},{p.longitude},{p.height_m},{p.yaw_deg},{p.taken_at.isoformat()}" for p in poses]
    header = "time_s,latitude,longitude,height_m,yaw_deg,taken_at"
    (directory / "flight.csv").write_text("\n".join([header, *rows]))
    (directory / "other.csv").write_text("\n".join([f"{header},pitch_deg,fov_deg", *(f"{row},-70,72" for row in rows)]))
    return directory


@pytest.fixture(scope="module")
def scans(scan, card):
    """Scans with different settings, by their flags."""
    flag_sets = [(), TOO_HIGH_FLAGS, ("--launch-height", 2, "--fov", 70, "--camera-pitch", -70)]
    rng = random.Random(25)
    flag_sets.append(
        (
            *("--launch-height", round(rng.uniform(0, 8), 1), "--clock-offset", round(rng.uniform(-1, 1), 2)),
            *("--time-zone", f"UTC+{rng.randrange(1, 12)}", "--telemetry", card / "other.csv"),
        )
    )
    return {flags: scan(card / "flight.mp4", *flags) for flags in flag_sets}


@pytest.fixture
def mission(scans, tmp_path):
    return scans[TOO_HIGH_FLAGS].copy_to(tmp_path / "mission")


def relocate(result, *flags):
    return main(["relocate", str(result.directory), *map(str, flags)])


def read_state(result, with_notes=True):
    with closing(sqlite3.connect(result.directory / "mission.sqlite")) as store:
        state = {table: set(store.execute(f"SELECT * FROM {table}")) for table in DERIVED_TABLES}
    state |= {name: (result.directory / name).read_text() for name in GENERATED_FILES}
    summary = result.summary | {"seconds": None, "notes": with_notes and sorted(map(str, result.summary["notes"]))}
    return state | summary


def test_relocate_equals_a_fresh_scan(scans, tmp_path):
    assert [result.gap_codes for result in scans.values()] == [[], ["too_high"], [], []]
    assert len({json.dumps(result.contacts) for result in scans.values()}) == len(scans)
    flag_sets = list(scans) * 3
    random.Random(1).shuffle(flag_sets)
    relocated = scans[TOO_HIGH_FLAGS].copy_to(tmp_path / "mission")
    all_flags = {flag for flags in scans for flag in flags[::2]}
    for flags in flag_sets:
        unset_flags = [f"--unset={flag[2:]}" for flag in all_flags.difference(flags)]
        assert relocate(relocated, *flags, *unset_flags) == 0
        assert read_state(relocated) == read_state(scans[flags])


def test_relocate_keeps_other_flags_ids_and_decisions(mission, scan, card):
    opened = seaspot.open_mission(mission.directory)
    with open_store(mission.directory) as store:
        add_manual_contact(store, "flight", 3, Box(20, 200, 10, 10))
    opened.review_contact(1, "confirmed", "red jacket")
    before, decisions = opened.read_contacts(), opened.read_decisions()

    assert opened.relocate(launch_height=2).changed_contacts == [contact.id for contact in before]

    after = opened.read_contacts()
    assert [(c.id, c.status, c.note) for c in after] == [(c.id, c.status, c.note) for c in before]
    assert all(
        new.fix.kind == "sea" and new.fix.latitude != old.fix.latitude for old, new in zip(before, after, strict=True)
    )
    assert opened.read_decisions() == decisions
    assert "too high" not in mission.read_report()
    assert opened.relocate().changed_contacts == []
    assert opened.read_contacts() == after
    assert scan(card / "flight.mp4", "--launch-height", 2, *TOO_HIGH_FLAGS[2:], out=mission.directory).status == 0


@pytest.mark.parametrize("missing_name", ["flight.mp4", "flight.csv"])
def test_relocate_adjusts_stored_poses_when_a_file_is_gone(scans, mission, card, tmp_path, request, missing_name):
    shutil.move(card / missing_name, tmp_path)
    request.addfinalizer(lambda: shutil.move(tmp_path / missing_name, card))
    opened, state = seaspot.open_mission(mission.directory), read_state(mission)
    with pytest.raises(TelemetryError):
        opened.relocate(launch_height=2, clock_offset=1)
    assert read_state(mission) == state

    assert list(opened.relocate(launch_height=2, fov=70, camera_pitch=-70).without_log) == ["flight"]
    expected = list(scans.values())[2]
    assert (mission.contacts, mission.gap_codes) == (expected.contacts, [])

    flags, expected = list(scans.items())[3]
    assert relocate(mission, *flags) == 0
    assert mission.contacts == expected.contacts


@pytest.mark.parametrize("flags", [("--telemetry", "absent.csv"), ("--clock-offset", 500), ("--feed", "absent")])
def test_relocate_changes_nothing_for_an_unusable_flag(mission, flags):
    state = read_state(mission)
    assert relocate(mission, "--launch-height", 1, *flags) == 2
    assert read_state(mission) == state


@pytest.mark.parametrize("media_name", ["flight.mp4", "photo.jpg"])
def test_relocate_refuses_a_damaged_log_although_the_media_has_poses(scan, tmp_path, media_name):
    card = tmp_path / "card"
    card.mkdir()
    if media_name == "photo.jpg":
        exif = Image.Exif()
        exif[ExifTags.IFD.GPSInfo] = {1: "N", 2: (50, 6, 1), 3: "W", 4: (4, 12, 1)}
        Image.new("RGB", (64, 64)).save(card / media_name, exif=exif)
    else:
        write_flight(replace(FLIGHT, seconds=1, width=128, height=72, people=0), card / media_name, sidecar=True)
    (tmp_path / "damaged.csv").write_text("time_s,latitude,longitude\n0,x,y\n")
    opened = seaspot.open_mission(scan(card).directory)
    assert opened.relocate().feeds
    with pytest.raises(TelemetryError):
        opened.relocate(telemetry=str(tmp_path / "damaged.csv"))


def test_relocate_raises_typed_errors(mission):
    opened = seaspot.open_mission(mission.directory)
    with pytest.raises(NotFoundError):
        opened.relocate("absent")
    with pytest.raises(TypeError):
        opened.relocate(fps=2)
    with filelock.FileLock(mission.directory / LOCK_FILE_NAME), pytest.raises(MissionLockedError):
        opened.relocate(launch_height=1)


@pytest.mark.parametrize("has_card", [True, False])
def test_relocate_accepts_a_version_1_mission(v1_directory, has_card):
    opened = seaspot.open_mission("mission")
    if not has_card:
        shutil.rmtree("card")
    before = opened.read_contacts()
    result = opened.relocate("first", launch_height=10)
    after = opened.read_contacts()
    assert bool(result.without_log) != has_card
    assert [(c.id, c.status, c.note) for c in after] == [(c.id, c.status, c.note) for c in before]
    assert result.changed_contacts
    assert all(
        new.size_m > old.size_m
        for old, new in zip(before, after, strict=True)
        if new.id in result.changed_contacts and new.size_m
    )
