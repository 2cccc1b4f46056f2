import contextlib
import re
import shutil
import subprocess
import sys
import time
from datetime import UTC, datetime, timedelta

import cv2
import numpy as np
import pytest

from seaspot.app.server import run_server
from seaspot.geo.projection import locate_window
from seaspot.mission.ingest import apply_events
from seaspot.mission.store.connection import connect_store, create_store
from seaspot.mission.store.contacts import read_contacts
from seaspot.mission.store.health import write_health
from seaspot.schemas.detection import Box, Detection, Sighting, Surface
from seaspot.schemas.events import PreviewUpdated, Thumbnail, TrackUpdated, WindowAnalyzed
from seaspot.schemas.health import FeedHealth
from seaspot.schemas.pose import Pose
from seaspot.schemas.settings.serve import ServeSettings
from seaspot.schemas.window import Frame, Motion, Window

JPEG = cv2.imencode(".jpg", np.full((64, 64, 3), (110, 80, 20), np.uint8))[1].tobytes()
TIMEOUT_MS = 90_000  # generous for a loaded machine; a wait ends as soon as its condition holds
CHROMIUM_FLAGS = [
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-software-rasterizer",  # of WebGL, which the page does not use
    "--autoplay-policy=document-user-activation-required",  # as on a desktop
]


class MissionBuilder:
    """Builds a mission by applying the events that a search would emit."""

    def __init__(self, directory):
        directory.mkdir()
        create_store(directory)
        self.directory, self.store, self.window_count = directory, connect_store(directory), 0

    def add_window(
        self,
        kind=None,
        score=0.9,
        *,
        feed="drone",
        is_confirmed=True,
        north_m=None,
        longitude=-4.5,
        pitch=-90.0,
        unsearched_reason=None,
        surface=Surface.WATER,
        side_px=20,
        center_y=360,
        thumbnail=JPEG,
        motion=Motion(),
    ):
        """Adds one window, with an object at its center if `kind` is given. `north_m=False` omits the pose."""
        sequence, self.window_count = self.window_count, self.window_count + 1
        latitude = 54 + (40 * sequence if north_m is None else north_m) / 111_300
        frames = []
        for number in range(3 * sequence + 1, 3 * sequence + 4):
            time_s = (number - 1) / 6
            taken_at = datetime(2026, 6, 14, 10, tzinfo=UTC) + timedelta(seconds=time_s)
            pose = None if north_m is False else Pose(time_s, latitude, longitude, 50, 0, pitch, 0, 70, taken_at)
            frames.append(Frame(number, time_s, motion, pose))
        detections = tuple(
            Detection(frame.number, Box.from_center(640, center_y, side_px, side_px), score, kind, surface=surface)
            for frame in frames
            if kind
        )
        times, sightings = (sequence / 2, sequence / 2 + 0.5), (Sighting(detections, 1.0),) if kind else ()
        window = Window(
            feed, "a.mp4", sequence, *times, 1280, 720, tuple(frames), 3, 0, False, sightings, unsearched_reason
        )
        events = [
            WindowAnalyzed(window, tuple(Thumbnail(0, detection.frame, thumbnail) for detection in detections), JPEG),
            locate_window(window),
        ]
        if kind:
            span = frames[0].time_s, frames[-1].time_s
            events.append(
                TrackUpdated(
                    feed, sequence + 1, sequence, is_confirmed, score, kind, *span, 0, detections[0], frames[0]
                )
            )
        apply_events(self.store, filter(None, events))

    def write_heartbeat(self, feed="drone", state="live", age_s=-3600, **fields):
        """By default the heartbeat is dated in the future, so that it cannot expire during a slow test."""
        write_health(self.store, FeedHealth(feed, state, time.time() - age_s, **fields))
        apply_events(self.store, [PreviewUpdated(feed, self.window_count - 1, 1280, 720, JPEG)])

    @property
    def contacts(self):
        return read_contacts(self.store)

    @property
    def statuses(self):
        return [contact.status for contact in self.contacts]


@pytest.fixture
def mission_builder(tmp_path):
    builder = MissionBuilder(tmp_path / "mission")
    yield builder
    builder.store.close()


@pytest.fixture
def mission_with_three_contacts(mission_builder):
    """A boat, a low-confidence person and a high-confidence person, so the queue's order is 3, 2, 1."""
    for kind, score in [("boat", 0.99), ("person", 0.6), ("person", 0.9)]:
        mission_builder.add_window(kind, score)
    return mission_builder


@pytest.fixture
def start_server():
    with contextlib.ExitStack() as stack:
        yield lambda directory, **settings: stack.enter_context(
            run_server(directory, ServeSettings(port=0, **settings))
        )


@pytest.fixture
def start_server_process():
    """Runs `seaspot serve`, or another `command`, in a subprocess, and returns the process and the page's URL."""
    with contextlib.ExitStack() as stack:

        def start(*args, command="serve"):
            program = [sys.executable, "-c", "import sys; from seaspot.app.cli import main; sys.exit(main())"]
            process = subprocess.Popen([*program, command, *args, "--port", "0"], stdout=subprocess.PIPE, text=True)
            stack.enter_context(process)
            stack.callback(process.kill)
            return process, re.search(r"http://\S+", process.stdout.readline())[0]

        yield start


@pytest.fixture(scope="module")
def browser():
    """Its scope is no wider, because no other asyncio loop can run on this thread while Playwright's does."""
    playwright = pytest.importorskip("playwright.sync_api")
    # The full browser renders its own toolbar for each context, which costs more than the page does.
    if not (chromium := shutil.which("chromium-headless-shell") or shutil.which("chromium")):
        pytest.skip("needs chromium-headless-shell or chromium on PATH")
    playwright.expect.set_options(timeout=TIMEOUT_MS)
    with playwright.sync_playwright() as driver:
        yield (instance := driver.chromium.launch(executable_path=chromium, args=CHROMIUM_FLAGS))
        instance.close()


@pytest.fixture
def open_page(browser, start_server):
    """Opens a URL in a new browser context. A script error or a blocked resource fails the test."""
    errors = []
    with contextlib.ExitStack() as stack:

        def open_url(address, **options):
            page = stack.enter_context(browser.new_context(reduced_motion="reduce", **options)).new_page()
            page.set_default_timeout(TIMEOUT_MS)
            page.on("pageerror", errors.append)
            page.on("console", lambda message: "Content Security" in message.text and errors.append(message.text))
            page.goto(address)
            return page

        yield open_url
    assert not errors
