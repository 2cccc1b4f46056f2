import sys
from dataclasses import replace
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).parents[2] / "scripts"))

import live_parts
from live_rig import write_video

from seaspot.models.simulation import SimulationConfig, render_flight, write_flight

SIMULATION = SimulationConfig(
    2, 4, 320, 240, 6, 1, people=0, boats=1, debris=0, boat_px=(40, 50), min_contrast=90, path="hover"
)


@pytest.fixture(scope="session")
def video_with_log(tmp_path_factory):
    """A small video of a boat, with its flight log beside it."""
    path = tmp_path_factory.mktemp("logged") / "boat.mp4"
    write_flight(replace(SIMULATION, height_m=25), path, sidecar=True)  # any higher is unsearched at this frame size
    return path


@pytest.fixture(scope="session")
def looping_video(tmp_path_factory):
    frames = [bgr for bgr, _ in render_flight(SIMULATION)]
    return write_video(tmp_path_factory.mktemp("loop") / "loop.mp4", frames + frames[::-1], 6)


@pytest.fixture(scope="module")
def media_server():
    with live_parts.MediaMtx() as server:
        yield server


@pytest.fixture(scope="session")
def kafka():
    """A shared broker, so each test uses topics of its own."""
    with live_parts.Kafka() as server:
        yield server


@pytest.fixture
def pubsub():
    with live_parts.PubSub() as server:
        yield server


@pytest.fixture(params=["kafka", "pubsub"])
def broker(request):
    return request.getfixturevalue(request.param)
