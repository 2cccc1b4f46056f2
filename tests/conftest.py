import atexit
import json
import os
import shutil
import socket
import struct
from dataclasses import replace
from pathlib import Path

import hypothesis
import pytest

from seaspot.app.cli import main
from seaspot.models.simulation import SimulationConfig, write_flight
from seaspot.models.simulation.contact_matching import match_contacts_to_objects
from seaspot.schemas.detection import Box

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
hypothesis.settings.load_profile("seeded")


def pytest_configure():
    """Gives cloud clients dummy credentials and a local endpoint, so that a bypassed mock reaches no real service."""
    refusing_socket = socket.socket()
    refusing_socket.bind(("127.0.0.1", 0))  # it never listens, so connections are refused
    atexit.register(refusing_socket.close)
    os.environ.setdefault("AWS_ENDPOINT_URL", f"http://127.0.0.1:{refusing_socket.getsockname()[1]}")
    for name in ("AWS_PROFILE", "AWS_SESSION_TOKEN"):
        os.environ.pop(name, None)
    os.environ.update(
        AWS_ACCESS_KEY_ID="dummy", AWS_SECRET_ACCESS_KEY="dummy", AWS_EC2_METADATA_DISABLED="true", NO_GCE_CHECK="true"
    )


@pytest.fixture(scope="session")
def real_data_directory():
    """The directory of real photos and videos, which is not part of the project."""
    directory = Path(os.environ.get("SEASPOT_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not directory.is_dir():
        pytest.skip("needs real data: set SEASPOT_DATA to its directory")
    return directory


@pytest.fixture
def v1_directory(tmp_path, monkeypatch):
    """A copy of the version 1 fixtures, which becomes the working directory."""
    directory = shutil.copytree(Path(__file__).parent / "fixtures" / "v1", tmp_path / "v1")
    for path in (directory / "card").iterdir():
        os.utime(path, (1781433000, 1781433000))
    monkeypatch.chdir(directory)
    return directory


@pytest.fixture(scope="session")
def copy_as_new_recording():
    """Copies an MP4 with a padding box appended, so that it has the same frames but is different content."""

    def copy_recording(source, destination):
        padding = os.fsencode(destination)
        destination.write_bytes(source.read_bytes() + struct.pack(">I4s", 8 + len(padding), b"free") + padding)
        return destination

    return copy_recording


class ScanResult:
    """A command's exit status, and the documented files in its mission directory."""

    def __init__(self, directory, status):
        self.directory, self.status = directory, status

    @property
    def summary(self):
        return json.loads((self.directory / "summary.json").read_text())

    @property
    def detections(self):
        return [json.loads(line) for line in (self.directory / "detections.jsonl").read_text().splitlines()]

    @property
    def contacts(self):
        features = json.loads((self.directory / "contacts.geojson").read_text())["features"]
        return [feature["properties"] for feature in features]

    @property
    def gap_codes(self):
        return [gap["code"] for gap in self.summary["skipped"]]

    @property
    def gap_codes_by_source(self):
        return {gap["source"]: gap["code"] for gap in self.summary["skipped"]}

    def read_report(self):
        return (self.directory / "report.html").read_text(encoding="utf-8")

    def copy_to(self, directory):
        return ScanResult(shutil.copytree(self.directory, directory), self.status)

    def boxes(self, feed):
        """Returns (frame number, contact id, box) for each line of the feed's MOTChallenge file."""
        rows = [line.split(",") for line in (self.directory / "tracks" / f"{feed}.txt").read_text().splitlines()]
        return [(int(row[0]), int(row[1]), Box(*map(float, row[2:6]))) for row in rows]

    def match_contacts(self, feed, truth):
        """Maps each contact's id to the id of the simulated object that it tracks."""
        return match_contacts_to_objects(self.directory / "tracks" / f"{feed}.txt", truth)


@pytest.fixture(scope="session")
def scan(tmp_path_factory):
    """Runs `seaspot scan`, into a new directory unless `out` is given."""

    def run_command(*args, out=None, command="scan"):
        out = out or tmp_path_factory.mktemp("mission")
        return ScanResult(out, main([command, *map(str, args), "--out", str(out)]))

    return run_command


@pytest.fixture(scope="session")
def short_flight(tmp_path_factory):
    """The path and ground truth of a simulated 3 s video with a high-contrast person and boat."""
    path = tmp_path_factory.mktemp("flight") / "flight.mp4"
    config = SimulationConfig(
        seed=6, seconds=3, width=640, height=360, path="hover", sea_state=1, people=1, boats=1, debris=0
    )
    return path, write_flight(replace(config, person_px=(22, 30), boat_px=(50, 70), min_contrast=90), path)


@pytest.fixture(scope="session")
def short_flight_scan(scan, short_flight):
    """A scan of `short_flight` with default settings. It is shared, so copy it before modifying it."""
    return scan(short_flight[0])
