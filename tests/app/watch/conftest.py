import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).parents[3] / "scripts"))

from live_rig import wait_until, write_video

from seaspot.app.console import terminal
from seaspot.models.simulation import SimulationConfig, render_flight


@pytest.fixture(autouse=True)
def disable_sleep_inhibitor(monkeypatch):
    monkeypatch.setenv("WAKEPY_FAKE_SUCCESS", "1")


@pytest.fixture(scope="session")
def boat_frames():
    flight = SimulationConfig(
        2, 3, 320, 240, 6, 1, people=0, boats=1, debris=0, boat_px=(40, 50), min_contrast=90, path="hover"
    )
    return [bgr for bgr, _ in render_flight(flight)]


@pytest.fixture(scope="session")
def boat(boat_frames, tmp_path_factory):
    """A three-second video of a boat, which loops continuously."""
    return write_video(tmp_path_factory.mktemp("boat") / "boat.mp4", boat_frames[:9] + boat_frames[8::-1], 6)


class Screen:
    def __init__(self, path):
        self._path = path

    @property
    def text(self):
        return self._path.read_text()

    def wait_for_output(self, text, count=1):
        wait_until(lambda: self.text.count(text) >= count, lambda: self.text)


@pytest.fixture
def screen(tmp_path, monkeypatch):
    """What the terminal shows. Unlike pytest's capture, it can be read while it is written."""
    with (tmp_path / "screen").open("a") as file:
        for stream in ("STDOUT_FD", "STDERR_FD"):
            monkeypatch.setattr(terminal, stream, file.fileno())
        yield Screen(tmp_path / "screen")


@pytest.fixture
def watch(scan):
    """Runs `seaspot watch` with no frame dropped, and presses Ctrl-C once `before_stop` has returned."""

    def run(*args, before_stop=None, out=None):
        def run_then_stop():
            try:
                before_stop()
            finally:
                signal.raise_signal(signal.SIGINT)

        with ThreadPoolExecutor(1) as thread:
            script = before_stop and thread.submit(run_then_stop)
            mission = scan(*args, "--max-lag", 600, command="watch", out=out)
            if script:
                script.result()
        return mission

    return run
