"""Measures the time and peak memory of a three-hour mission's coverage and report, for several flight patterns.

    python benchmarks/long_mission.py [PATTERN ...]

The missions are generated, with one 1080p window every half second from 60 m, and no contacts.
"""

import math
import resource
import subprocess
import sys
import tempfile
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np

from seaspot.app.report import write_report
from seaspot.geo.projection import locate_window
from seaspot.mission.ingest import apply_events
from seaspot.mission.store.connection import connect_store, create_store
from seaspot.mission.store.feeds import insert_feed
from seaspot.schemas.events import WindowAnalyzed
from seaspot.schemas.pose import Pose
from seaspot.schemas.unsearched import UnsearchedReason
from seaspot.schemas.window import Frame, Window

WINDOW_COUNT = 3 * 3600 * 2
SPEED_MPS = 10
START = datetime(2026, 6, 14, 12, tzinfo=UTC)
# The length of a leg, and the distance between legs, in meters. A footprint is about 120 m wide.
LEGS = {"straight": (36_000, 500), "lawnmower": (2000, 90), "sparse": (2000, 180), "hover": (0, 0)}
# `jittery` adds noise to every pose. `patchy` also blurs one window in ten, and covers part of another.
PATTERNS = [f"{path}{suffix}" for path in LEGS for suffix in ("", "-jittery", "-patchy")]
CONCAVE_REGION = ((0, 0), (0, 400), (900, 400), (900, 1080), (1920, 1080), (1920, 0))


def write_mission(directory: Path, pattern: str) -> None:
    path, _, variant = pattern.partition("-")
    leg_m, spacing_m = LEGS[path]
    random, events = np.random.default_rng(0), []
    for sequence in range(WINDOW_COUNT):
        time_s = sequence / 2
        leg, along_m = divmod(SPEED_MPS * time_s, leg_m) if leg_m else (0, 0)
        along_m, across_m = leg_m - along_m if leg % 2 else along_m, leg * spacing_m
        east, north, height, yaw, pitch = random.normal(0, (1, 1, 0.5, 2, 0.5)) * bool(variant)
        east, north = east + 0.6 * along_m + 0.8 * across_m, north + 0.8 * along_m - 0.6 * across_m
        latitude = 50 + north / 111_229
        longitude = -4 + east / 71_696
        yaw += math.degrees(math.atan2(0.6, 0.8)) + 180 * (leg % 2)
        pose = Pose(
            time_s, latitude, longitude, 60 + height, yaw, -75 + pitch, 0, 84, START + timedelta(seconds=time_s)
        )
        fault = random.integers(10) if variant == "patchy" else None
        frames = tuple(Frame(3 * sequence + step + 1, time_s + step / 6, pose=pose) for step in range(3))
        window = Window(
            *("feed", "flight.mp4", sequence, time_s, time_s + 0.5, 1920, 1080, frames),
            frames_read=3,
            unsearched_reason=UnsearchedReason.BLURRED if fault == 0 else None,
            usable_region=CONCAVE_REGION if fault == 1 else None,
        )
        events += [WindowAnalyzed(window, ()), locate_window(window)]
    create_store(directory)
    store = connect_store(directory)
    insert_feed(store, "feed", "live/1", "live", 0.5)
    apply_events(store, events)
    store.close()


def measure_report(directory: Path) -> None:
    start_s, start_cpu_s = time.perf_counter(), time.process_time()
    size_mb = write_report(directory).stat().st_size / 1e6
    wall_s, cpu_s = time.perf_counter() - start_s, time.process_time() - start_cpu_s
    peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    print(f"{directory.name}: {wall_s:.1f} s, {cpu_s:.1f} s of CPU, {peak_mb:.0f} MB, report of {size_mb:.1f} MB")


def main(arguments: list[str]) -> None:
    if arguments[:1] == ["--measure"]:  # in a process of its own, for a peak memory that is the report's
        measure_report(Path(arguments[1]))
        return
    for pattern in arguments or PATTERNS:
        with tempfile.TemporaryDirectory() as temp_directory:
            directory = Path(temp_directory, pattern)
            directory.mkdir()
            write_mission(directory, pattern)
            subprocess.run([sys.executable, __file__, "--measure", directory], check=True)


if __name__ == "__main__":
    main(sys.argv[1:])
