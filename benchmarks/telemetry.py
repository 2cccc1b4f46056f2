"""Times a scan with and without its flight log, and a large mission's reads.

    python benchmarks/telemetry.py [--work DIR]

Scans run in this process after one to warm up, so start-up does not dilute the ratio. The log has a record for each
frame, and the aircraft hovers, so that every object is located and its drift fitted throughout.
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from copy import replace
from pathlib import Path

from seaspot.connectors.telemetry import load_flight_log
from seaspot.geo.projection import locate_window
from seaspot.mission.coverage import read_coverage
from seaspot.mission.ingest import apply_events
from seaspot.mission.store.connection import create_store, open_store
from seaspot.mission.store.contacts import read_contacts
from seaspot.mission.store.windows import read_windows
from seaspot.models.simulation import SimulationConfig, write_flight
from seaspot.pipelines.scan import scan
from seaspot.schemas import serialization
from seaspot.schemas.detection import Box, Detection, Sighting
from seaspot.schemas.events import Event, TrackUpdated, WindowAnalyzed
from seaspot.schemas.pose import Pose, TelemetrySettings
from seaspot.schemas.scan import ExistingMissionPolicy
from seaspot.schemas.window import Frame, Window

FLIGHT = SimulationConfig(
    seed=41, seconds=8, width=1920, height=1080, path="hover", person_px=(14, 30), min_contrast=70
)
ROUND_COUNT = 10
WINDOW_COUNT = 5000


def measure_cpu_s(function: Callable[[], object]) -> float:
    start_s = time.process_time()
    function()
    return time.process_time() - start_s


def time_scans(work_directory: Path, temp_directory: Path) -> None:
    video, log = work_directory / "hover.mp4", work_directory / "log.srt"
    if not log.exists():
        write_flight(FLIGHT, video, sidecar=True)
        video.with_suffix(".SRT").rename(log)

    def time_scan(telemetry: str | None) -> float:
        settings, reuse = TelemetrySettings(telemetry), ExistingMissionPolicy(overwrite=True)
        return measure_cpu_s(lambda: scan([str(video)], temp_directory / "scanned", telemetry=settings, reuse=reuse))

    time_scan(str(log))
    without_log_s, with_log_s = zip(*((time_scan(None), time_scan(str(log))) for _ in range(ROUND_COUNT)), strict=True)
    for name, times in (("without a log", without_log_s), ("with a log", with_log_s)):
        print(f"{name}: {min(times):.3f} to {max(times):.3f} CPU seconds")
    print(f"telemetry adds {min(with_log_s) / min(without_log_s) - 1:+.1%}, best against best")
    steps = [
        [time_steps(temp_directory / "scanned", video, telemetry) for telemetry in (None, str(log))]
        for _ in range(ROUND_COUNT)
    ]
    without_s, with_s = map(min, zip(*steps, strict=True))
    print(f"its steps alone take {with_s - without_s:.3f} s, or {(with_s - without_s) / min(without_log_s):.1%}")


def time_steps(mission: Path, video: Path, telemetry: str | None) -> float:
    """Times only the steps that a log changes, replayed from the scan, since whole scans vary by more than that."""
    with open_store(mission) as store:
        windows, (threshold,) = list(read_windows(store, video.stem)), store.execute("SELECT min_score FROM feeds")
        track_updates = [
            serialization.decode(record, TrackUpdated) for (record,) in store.execute("SELECT record FROM sightings")
        ]
    create_store(directory := Path(tempfile.mkdtemp(dir=mission.parent)))

    def replay_events() -> None:
        log = load_flight_log(str(video), TelemetrySettings(telemetry))
        with open_store(directory) as store:
            for window in windows:
                window = replace(
                    window,
                    frames=tuple(replace(frame, pose=log.interpolate_pose(frame.time_s)) for frame in window.frames),
                )
                apply_events(store, [WindowAnalyzed(window)])
                apply_events(store, filter(None, [locate_window(window, threshold[0])]))
                apply_events(store, [event for event in track_updates if event.sequence == window.sequence])
            read_coverage(store)

    return measure_cpu_s(replay_events)


def make_sweep_events(sequence: int) -> list[Event]:
    """Returns the events of one window, with a new contact, on parallel legs a kilometer long."""
    leg, step = divmod(sequence, 200)
    frame = Frame(
        sequence + 1, sequence / 2, pose=Pose(sequence / 2, 50 + step * 4.5e-5, leg * 2e-3, 60, 0, -90, 0, 80)
    )
    detection = Detection(frame.number, Box(sequence * 701 % 1900, 500, 20, 20), 0.9, "person")
    times = frame.time_s, frame.time_s
    window = Window(
        "sweep", "sweep.mp4", sequence, *times, 1920, 1080, (frame,), sightings=(Sighting((detection,), 1),)
    )
    located = locate_window(window)
    assert located
    return [
        WindowAnalyzed(window),
        located,
        TrackUpdated("sweep", sequence + 1, sequence, True, 0.9, "person", *times, 0, detection, frame),
    ]


def time_store(temp_directory: Path) -> None:
    create_store(temp_directory)
    with open_store(temp_directory) as store:
        for first in (0, WINDOW_COUNT // 2):
            batches = [make_sweep_events(sequence) for sequence in range(first, first + WINDOW_COUNT // 2)]
            cpu_s = measure_cpu_s(lambda batches=batches: [apply_events(store, events) for events in batches])
            print(f"storing contacts {first + 1} to {first + len(batches)}: {1000 * cpu_s / len(batches):.2f} ms each")
        print(f"reading {WINDOW_COUNT} contacts: {measure_cpu_s(lambda: read_contacts(store)):.3f} s")
        print(f"coverage of {WINDOW_COUNT} windows: {measure_cpu_s(lambda: read_coverage(store)):.3f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", type=Path, help="a directory that caches the generated video")
    work_directory = parser.parse_args().work
    with tempfile.TemporaryDirectory() as directory:
        (work_directory := work_directory or Path(directory)).mkdir(parents=True, exist_ok=True)
        time_scans(work_directory, Path(directory))
        time_store(Path(directory))
