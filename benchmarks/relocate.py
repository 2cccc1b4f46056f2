"""Measures `seaspot relocate` on a generated one-hour mission, from the start of the process to its exit.

    python benchmarks/relocate.py [MINUTES]

The mission has five-minute videos that were analyzed at 6 frames a second, each with a DJI subtitle file of 30 cues a
second. Every window has two weak sightings, and a contact is in view for 5 s of every minute. A tiny video of the
same length stands in for each, as relocation reads only a video's header.
"""

import resource
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import numpy as np

from seaspot.connectors.storage.digest import read_local_ranges
from seaspot.connectors.telemetry import load_flight_log
from seaspot.geo.similarity_transform import SimilarityTransform
from seaspot.mission.ingest import apply_events
from seaspot.mission.store.connection import Store, create_store, open_store
from seaspot.mission.store.feeds import insert_feed, mark_feeds_finished
from seaspot.mission.store.source_files import inspect_files, save_file
from seaspot.models.simulation import SimulationConfig, write_flight
from seaspot.models.simulation.camera import simulate_camera
from seaspot.models.simulation.dji_srt import render_dji_srt
from seaspot.schemas.detection import Box, Detection, Sighting
from seaspot.schemas.events import Event, TrackUpdated, WindowAnalyzed
from seaspot.schemas.feed import Feed
from seaspot.schemas.pose import TelemetrySettings
from seaspot.schemas.window import Frame, Motion, Window

VIDEO_MINUTES = 5
FLIGHT = SimulationConfig(
    seconds=60 * VIDEO_MINUTES, width=1920, height=1080, people=0, boats=0, debris=0, path="search"
)
FRAMES_PER_WINDOW, FRAME_STEP = 3, 5
CONTACT_PERIOD, CONTACT_WINDOW_COUNT = 120, 10  # in windows
THRESHOLD = 0.5


def add_video(store: Store, path: Path, index: int) -> None:
    """Writes a video's stub and subtitles, and stores its windows and tracks with no positions."""
    started_at = FLIGHT.started_at + timedelta(minutes=index * VIDEO_MINUTES)
    flight = replace(FLIGHT, seed=index, latitude=FLIGHT.latitude + 0.004 * index, started_at=started_at)
    rng, feed = np.random.default_rng(index), path.stem
    write_flight(replace(flight, width=128, height=72, fps=0.1, bits_per_pixel=30), path)
    path.with_suffix(".SRT").write_text(render_dji_srt(rng, simulate_camera(rng, flight)))
    log = load_flight_log(path, TelemetrySettings())
    with store:
        insert_feed(store, feed, feed, "{}", THRESHOLD)
        save_file(store, feed, 0, inspect_files([Feed(feed, (str(path),))], read_local_ranges)[0])
    step_px = flight.speed_mps * FRAME_STEP / flight.fps / flight.meters_per_px
    motion, events = Motion(SimilarityTransform(1, 1j * step_px).affine, True), list[Event]()
    for sequence in range(round(2 * flight.seconds)):
        numbers = (FRAME_STEP * (FRAMES_PER_WINDOW * sequence + step) for step in range(FRAMES_PER_WINDOW))
        frames = tuple(Frame(n + 1, n / flight.fps, motion, log.interpolate_pose(n / flight.fps)) for n in numbers)
        boxes = [(Box(x, y, 20, 20), 0.2) for x, y in rng.uniform(0, 1000, (2, 2)).tolist()]
        track_index, age = divmod(sequence, CONTACT_PERIOD)
        if age < CONTACT_WINDOW_COUNT:
            boxes.insert(0, (Box(900, age * FRAMES_PER_WINDOW * step_px, 20, 20), 0.9))
        sightings = tuple(
            Sighting(tuple(Detection(frame.number, box, score, "person") for frame in frames), 1)
            for box, score in boxes
        )
        span_s = sequence / 2, sequence / 2 + 0.5
        window = Window(
            feed, str(path), sequence, *span_s, flight.width, flight.height, frames, 15, sightings=sightings
        )
        events.append(WindowAnalyzed(window))
        if age < CONTACT_WINDOW_COUNT:
            state = True, 0.9, "person", (sequence - age) / 2, span_s[0]
            frame = replace(frames[0], pose=None)
            events.append(TrackUpdated(feed, track_index + 1, sequence, *state, 0, sightings[0].detections[0], frame))
    apply_events(store, events)
    mark_feeds_finished(store, [feed], time.time())


def main(minutes: int = 60) -> None:
    with tempfile.TemporaryDirectory() as temp_directory:
        directory = Path(temp_directory)
        create_store(directory)
        with open_store(directory) as store:
            for index in range(minutes // VIDEO_MINUTES):
                add_video(store, directory / f"DJI_{index:04}.mp4", index)
        start_s = time.perf_counter()
        subprocess.run(
            [Path(sys.executable).with_name("seaspot"), "relocate", directory, "--launch-height", "12"], check=True
        )
        wall_s, usage = time.perf_counter() - start_s, resource.getrusage(resource.RUSAGE_CHILDREN)
        print(f"{minutes} minutes of video: {wall_s:.1f} s, {usage.ru_utime + usage.ru_stime:.1f} s of CPU")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
