import contextlib
import json
import math
import os
import sqlite3
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import UTC, timedelta, timezone
from pathlib import Path, PosixPath
from typing import get_args
from zoneinfo import ZoneInfo

import filelock
import pytest

from seaspot.mission.store.connection import create_store, open_store
from seaspot.mission.store.contacts import read_contacts
from seaspot.mission.store.migrations import LATEST_VERSION, VERSIONS
from seaspot.mission.store.migrations.v002_codes_and_digests import convert_settings
from seaspot.mission.summary import read_summary
from seaspot.schemas import serialization
from seaspot.schemas.errors import MissionLockedError, UnsupportedVersionError
from seaspot.schemas.events import Event
from seaspot.schemas.pose import TelemetrySettings
from seaspot.schemas.scan import ScanSettings
from seaspot.schemas.settings.fields import define_setting, encode_settings
from seaspot.schemas.v1_reasons import parse_v1_interval, parse_v1_reason

V1_SETTINGS = (
    "(ScanSettings(fps={fps}, sensitivity='normal', min_score=0.1, preset='default', model={model}, device='cpu'), "
    "TelemetrySettings(telemetry={log}, fov=None, camera_pitch=-90.0, launch_height=0.0, clock_offset=None, "
    "time_zone={zone}, coordinate_order=None, mavlink_system=None))"
)


@pytest.fixture
def directory(v1_directory):
    return v1_directory / "mission"


def dump_database(path):
    with contextlib.closing(sqlite3.connect(path)) as database:
        return database.execute("PRAGMA user_version").fetchone()[0], list(database.iterdump())


def count_contacts(directory):
    with open_store(directory) as store:
        return len(read_contacts(store))


def test_migration_numbers_are_consecutive():
    assert list(VERSIONS) == list(range(1, LATEST_VERSION + 1))


def test_migrated_store_has_a_backup_and_the_schema_of_a_new_store(directory, tmp_path):
    original = dump_database(directory / "mission.sqlite")
    create_store(tmp_path)
    query = "SELECT sql FROM sqlite_schema ORDER BY name"
    with open_store(directory) as migrated, open_store(tmp_path) as new:
        assert migrated.execute(query).fetchall() == new.execute(query).fetchall()
    assert dump_database(directory / "mission.v1.backup.sqlite") == original


def test_concurrent_connections_migrate_once(directory):
    original, barrier = dump_database(directory / "mission.sqlite"), threading.Barrier(4)
    with ThreadPoolExecutor(4) as executor:
        counts = executor.map(lambda _: (barrier.wait(), count_contacts(directory))[1], range(4))
    assert list(counts) == [3] * 4
    assert dump_database(directory / "mission.v1.backup.sqlite") == original


def test_crash_during_migration_leaves_the_old_store(directory):
    original = dump_database(directory / "mission.sqlite")
    program = """if True:
        import os, pathlib, sys
        from seaspot.mission.store import connection
        apply = connection.apply_migrations
        connection.apply_migrations = lambda db: (db.execute("PRAGMA cache_size = 1"), apply(db), os._exit(9))
        connection.connect_store(pathlib.Path(sys.argv[1]))"""
    assert subprocess.run([sys.executable, "-c", program, os.fspath(directory)], check=False).returncode == 9
    assert dump_database(directory / "mission.sqlite") == original
    assert count_contacts(directory) == 3


def test_store_that_an_older_run_has_locked_is_not_migrated(directory):
    with filelock.FileLock(directory / "mission.lock"), pytest.raises(MissionLockedError):
        count_contacts(directory)
    assert dump_database(directory / "mission.sqlite")[0] == 1


def test_newer_store_is_refused(directory):
    with contextlib.closing(sqlite3.connect(directory / "mission.sqlite")) as database:
        database.execute(f"PRAGMA user_version = {LATEST_VERSION + 1}")
    with pytest.raises(UnsupportedVersionError):
        count_contacts(directory)


def test_unknown_v1_sentence_stays_a_gap_with_its_text(directory):
    with contextlib.closing(sqlite3.connect(directory / "mission.sqlite")) as database, database:
        for row_id, record in database.execute("SELECT rowid, record FROM windows WHERE feed = 'dusk'").fetchall():
            record = serialization.encode(serialization.decode(record, dict) | {"unsearched": "spray"})
            database.execute("UPDATE windows SET unsearched = 'spray', record = ? WHERE rowid = ?", (record, row_id))
    with open_store(directory) as store:
        assert ("0.0 to 1.0 s: spray", "unreadable") in [(gap.reason, gap.code) for gap in read_summary(store).skipped]


@pytest.mark.parametrize(
    ("sentence", "code", "interval"),
    [
        ("the file is cut off: 1.5 s of 3.0 s can be read", "truncated", (1.5, 3.0)),
        ("the file is cut off after 2.0 s", "truncated", (2.0, None)),
        ("after 4.0 s: no picture ever arrived", "no_frames", (4.0, None)),
        ("not open water", "land", (None, None)),
    ],
)
def test_v1_sentence_gives_code_and_interval(sentence, code, interval):
    assert (parse_v1_reason(sentence)[0], parse_v1_interval(sentence)) == (code, interval)


@pytest.mark.parametrize("zone", [None, UTC, timezone(-timedelta(hours=3, minutes=30)), ZoneInfo("Europe/Athens")])
@pytest.mark.parametrize(("fps", "model", "log"), [(6.0, None, None), (math.inf, PosixPath("a b"), "it's (1), é.csv")])
def test_converted_settings_equal_the_same_flags_today(zone, fps, model, log):
    text = V1_SETTINGS.format(fps=fps, model=repr(model), log=repr(log), zone=repr(zone))
    telemetry = TelemetrySettings(telemetry=log, camera_pitch=-90.0, time_zone=zone)
    assert convert_settings(text) == encode_settings(ScanSettings(fps=fps, model=model), telemetry)


def test_stored_settings_are_never_evaluated(tmp_path):
    marker = tmp_path / "ran"
    text = V1_SETTINGS.format(fps=f"open({str(marker)!r}, 'w')", model=None, log=None, zone=None)
    assert json.loads(convert_settings(text)) == {"unparsed": text}
    assert not Path(marker).exists()


def test_added_setting_does_not_change_the_encoding():
    @dataclass(frozen=True)
    class FutureSettings(ScanSettings):
        added: int = define_setting(3, "a setting of a later version")

    assert encode_settings(FutureSettings(fps=4.0)) == encode_settings(ScanSettings(fps=4.0)) == '{"fps":4.0}'


def test_every_event_type_has_a_tag():
    assert set(serialization.EVENT_TYPES.values()) == set(get_args(Event))
