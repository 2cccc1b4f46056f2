import os
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest

sys.path.insert(0, str(Path(__file__).parents[2] / "scripts"))

import flink_parts
from live_rig import write_video

from seaspot.app.cli import main
from seaspot.mission.store.connection import open_store
from seaspot.mission.store.contacts import read_contacts
from seaspot.models.simulation import SimulationConfig, render_flight, write_flight

# Prevents cloud clients from querying a metadata service for credentials.
os.environ |= {"AWS_EC2_METADATA_DISABLED": "true", "NO_GCE_CHECK": "true"}

SEA = {"width": 320, "height": 240, "fps": 6, "sea_state": 1, "debris": 0, "min_contrast": 90, "path": "hover"}
SEA["height_m"] = 25  # so small a frame shows no swimmer from higher up
SIZES = {"person_px": (22, 30), "boat_px": (40, 50)}


@pytest.fixture(scope="session")
def bucket():
    with flink_parts.ObjectStore() as store:
        yield store


@pytest.fixture(scope="session")
def flink(bucket):
    with flink_parts.Flink(bucket) as cluster:
        yield cluster


@pytest.fixture(scope="session")
def run_cli():
    return lambda *args: main([str(arg) for arg in args])


@pytest.fixture(scope="session")
def video_directory(tmp_path_factory):
    """Two short flights with logs, and a long one that is three clips."""
    directory = tmp_path_factory.mktemp("card")
    write_flight(SimulationConfig(2, 16, people=1, boats=1, **SEA, **SIZES), directory / "north.mp4", sidecar=True)
    write_flight(
        SimulationConfig(3, 4, people=0, boats=1, latitude=43, **SEA, **SIZES), directory / "south.mp4", sidecar=True
    )
    frames = [bgr for bgr, _ in render_flight(SimulationConfig(4, 4, people=1, boats=1, **SEA, **SIZES))]
    write_video(directory / "long.mp4", (frames + frames[::-1]) * 8, 6)
    return directory


@pytest.fixture(scope="session")
def photos(tmp_path_factory):
    directory = tmp_path_factory.mktemp("photos")
    for name, seed in (("ships", 0), ("sea", 100)):
        (directory / name).mkdir()
        for n in range(6):
            bgr = cv2.resize(np.random.default_rng(seed + n).integers(50, 110, (3, 4, 3), np.uint8), (320, 200))
            bgr[30 + 7 * n : 80 + 7 * n, 40:230] = 245 if name == "ships" else bgr[0, 0]
            cv2.imwrite(str(directory / name / f"{n}.jpg"), bgr)
    return directory


@pytest.fixture(scope="session")
def read_results():
    """Reads a mission's contacts and track steps. Contact ids depend on arrival order, so they are omitted."""

    def read(mission):
        with open_store(mission) as store:
            contacts = [
                (
                    contact.feed,
                    [track.track for track in contact.tracks],
                    contact.kind,
                    contact.score,
                    contact.last_seen_s,
                    contact.fix,
                )
                for contact in read_contacts(store)
            ]
            steps = store.execute("SELECT feed, track, sequence, score FROM sightings ORDER BY 1, 2, 3").fetchall()
        return sorted(contacts, key=lambda contact: contact[:2]), steps

    return read
