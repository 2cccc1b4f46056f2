"""Times `seaspot scan` on generated seas, whose objects are known, beside decoding alone and YOLO26n's network.

    python benchmarks/scan.py [--only speed|paper|shares] [--work DIR] [--peer PYTHON] [--rounds N]

Every figure is a ratio within this one run. The videos are generated, and cached in the --work directory.
"""

import argparse
import contextlib
import json
import os
import re
import shutil
import subprocess
import sys
import time
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

import psutil
from inputs import generate_video, read_frames, repeat_video
from peer import export_peer_graph, measure_peer_fps

from seaspot.models.simulation import SimulationConfig, compute_ground_truth
from seaspot.models.simulation.contact_matching import match_contacts_to_objects

SEASPOT, PY_SPY = (shutil.which(name, path=Path(sys.executable).parent) or name for name in ("seaspot", "py-spy"))
SEASPOT_FRAME_PATTERN = r"[/\\](api|app|pipelines|transforms|streaming|mission|models|connectors|geo|schemas)[/\\]"
TILES_IN_1080P, PAPER_TILES_PER_S = 135, 37
MINUTE_FLIGHT = SimulationConfig(
    seed=41,
    seconds=60,
    width=1920,
    height=1080,
    people=6,
    boats=1,
    debris=2,
    person_px=(10, 10),
    debris_px=(10, 10),
    min_contrast=70,
)


@dataclass(frozen=True)
class Measurement:
    duration_s: float
    cpu_s: float
    peak_mb: float


def get_children_cpu_s() -> float:
    return (times := os.times()).children_user + times.children_system


def measure_command(*command: object) -> Measurement:
    start_s, start_cpu_s = time.perf_counter(), get_children_cpu_s()
    process, peak_bytes = psutil.Popen(list(map(str, command)), stdout=subprocess.DEVNULL), 0
    while process.poll() is None:
        with contextlib.suppress(psutil.Error):
            peak_bytes = max(peak_bytes, process.memory_info().rss)
        time.sleep(0.02)
    if process.returncode:
        sys.exit(f"{command} failed")
    return Measurement(time.perf_counter() - start_s, get_children_cpu_s() - start_cpu_s, peak_bytes / 2**20)


def measure_scan(source: Path, work_directory: Path, *flags: str) -> Measurement:
    return measure_command(SEASPOT, "scan", source, "--out", work_directory / "mission", "--overwrite", *flags)


def measure_decoding_s(video: Path) -> float:
    """Returns the time to decode every pixel, which is the lower bound for a scan."""
    start_s = time.perf_counter()
    for _ in read_frames(video):
        pass
    return time.perf_counter() - start_s


def describe_contacts(flight: SimulationConfig, feed: str, work_directory: Path) -> str:
    truth = compute_ground_truth(flight)
    object_ids = list(match_contacts_to_objects(work_directory / "mission" / "tracks" / f"{feed}.txt", truth).values())
    found_count, false_count = len(set(object_ids) - {None}), object_ids.count(None)
    return f"{found_count} of {len(truth.objects)} objects in {len(object_ids)} contacts, {false_count} false"


def benchmark_speed(work_directory: Path, peer_python: Path | None) -> None:
    for name, flight in (("minute", MINUTE_FLIGHT), ("link", replace(MINUTE_FLIGHT, bits_per_pixel=0.1))):
        video = generate_video(flight, work_directory / f"{name}.mp4")
        yolo_fps, decoding_s = (
            measure_peer_fps(export_peer_graph(work_directory, peer_python)),
            measure_decoding_s(video),
        )
        print(
            f"{8e-6 * video.stat().st_size / flight.seconds:.0f} Mbit/s. "
            f"YOLO26n's network alone: {yolo_fps:.1f} frames/s. "
            f"Decoding alone: {flight.frame_count / decoding_s:.0f} frames/s"
        )
        for flags in (("--fps", "all"), ()):
            measurement = measure_scan(video, work_directory, *flags)
            rate = flight.frame_count / measurement.duration_s
            print(
                f"scan {' '.join(flags)}: {measurement.duration_s:.1f} s, {rate:.0f} frames/s, "
                f"{rate / yolo_fps:.1f}× YOLO26n, "
                f"{measurement.duration_s / decoding_s:.1f}× the time of decoding, {measurement.peak_mb:.0f} MB; "
                + describe_contacts(flight, name, work_directory)
            )


def benchmark_paper_preset(work_directory: Path, _: Path | None) -> None:
    empty = replace(MINUTE_FLIGHT, seed=42, seconds=4, path="hover", people=0, boats=0, debris=0)
    video = repeat_video(generate_video(empty, work_directory / "empty.mp4"), 5)
    measurement = measure_scan(video, work_directory, "--preset", "paper")
    frame_count = json.loads((work_directory / "mission" / "summary.json").read_bytes())["frames_analysed"]
    rate = frame_count * TILES_IN_1080P / measurement.duration_s
    print(f"--preset paper: {rate:.0f} tiles/s, {rate / PAPER_TILES_PER_S:.0f}× the paper's")
    print(f"--help: {measure_command(SEASPOT, '--help').duration_s:.2f} s")


def benchmark_beam_overhead(work_directory: Path, _: Path | None) -> None:
    """Profiles the main thread. A sample counts as Beam's if no seaspot frame is deeper in its stack."""
    video, samples_path = generate_video(MINUTE_FLIGHT, work_directory / "minute.mp4"), work_directory / "samples.txt"
    for flags in (("--fps", "all"), ()):
        command = SEASPOT, "scan", video, "--out", work_directory / "mission", "--overwrite", *flags
        profiler_flags = "--idle", "--nonblocking", "--full-filenames", "-f", "raw", "-o", samples_path
        measure_command(PY_SPY, "record", *profiler_flags, "--", *command)
        counts = Counter()
        for stack, count in (line.rsplit(" ", 1) for line in samples_path.read_text().splitlines() if "cli.py" in line):
            callers = [
                call for call in stack.split(";") if "apache_beam" in call or re.search(SEASPOT_FRAME_PATTERN, call)
            ]
            is_beam = "apache_beam" in callers[-1]
            counts["seaspot" if not is_beam else "importing Beam" if "importlib" in stack else "Beam"] += int(count)
        print(f"scan {' '.join(flags)}:", ", ".join(f"{k} {n / counts.total():.1%}" for k, n in counts.most_common()))


if __name__ == "__main__":
    benchmarks = {
        "speed": benchmark_speed,
        "paper": benchmark_paper_preset,
        "shares": benchmark_beam_overhead,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=benchmarks)
    parser.add_argument("--work", type=Path, default=Path("out/bench"))
    parser.add_argument("--peer", type=Path, help="a Python that has ultralytics and onnx")
    parser.add_argument("--rounds", type=int, default=1, help="a noisy machine needs several")
    args = parser.parse_args()
    args.work.mkdir(parents=True, exist_ok=True)
    for name in [args.only] if args.only else benchmarks:
        for _ in range(args.rounds):
            benchmarks[name](args.work.resolve(), args.peer)
