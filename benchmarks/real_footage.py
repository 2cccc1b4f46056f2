"""Prints the tables of docs/performance.md: scans of real footage, as ratios to baselines from the same run.

    SEASPOT_DATA=DIR python benchmarks/real_footage.py [--quick] [--only SECTION ...] [--work DIR] [--peer PYTHON]

Scans run through the command line, start-up included, on two cores. Inputs are cached in the --work directory.
`--quick` uses shorter inputs, in which start-up weighs more, and omits two rows that have no target. It needs Linux,
for CPU affinity.
"""

import argparse
import compileall
import functools
import os
import platform
import re
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import cv2
import psutil
from peer import export_peer_graph, measure_peer_fps
from real_inputs import FPS, FULL_HD, LOOP_S, RealInputs, Scene
from scan import Measurement, measure_decoding_s, measure_scan
from stage_profile import format_profile, make_photo_clip, make_video_clip

import seaspot

ALL_CORES = sorted(os.sched_getaffinity(0))
LARGE_PHOTO_FRAME_COUNT = 8000 * 6000 / (FULL_HD[0] * FULL_HD[1])  # in 1080p frames of pixels
DISTINCT_PHOTO_COUNT = 52
DECODING_SAMPLE_S = 12  # a video repeats, so the time to decode more of it is proportional


class InputSizes(NamedTuple):
    video_s: int
    long_video_s: int
    photo_count: int
    resolutions: dict[int, int]  # the duration in seconds for each height other than 1080
    scenes: tuple[Scene, ...]  # that are compared with empty sea


FULL_SIZES = InputSizes(60, 600, 1000, {720: 60, 2160: 60}, (Scene.GLINT, Scene.SHORE, Scene.CROWD))
QUICK_SIZES = InputSizes(21, 42, DISTINCT_PHOTO_COUNT, {2160: 9}, (Scene.SHORE, Scene.CROWD))


class Row(NamedTuple):
    path: str
    result: str
    target: str = ""
    measurement: Measurement | None = None

    def format_markdown(self) -> str:
        cells = ["", "", ""]
        if measured := self.measurement:
            busy_cores = measured.cpu_s / measured.duration_s
            cells = [f"{measured.duration_s:.1f}", f"{busy_cores:.1f}", f"{measured.peak_mb:.0f}"]
        return f"| {' | '.join([self.path, self.result, self.target, *cells])} |"


@dataclass(frozen=True, eq=False)
class Benchmark:
    inputs: RealInputs
    sizes: InputSizes
    peer_graph: Path

    @functools.cached_property
    def peer_fps(self) -> float:
        return measure_peer_fps(self.peer_graph)

    def get_video(self, scene: Scene = Scene.OPEN_WATER) -> Path:
        return self.inputs.build_video(scene, self.sizes.video_s)

    def get_photo_sample(self) -> list[Path]:
        return sorted(self.inputs.build_photos(self.sizes.photo_count).iterdir())[:DISTINCT_PHOTO_COUNT:4]

    @functools.cache  # noqa: B019 (one instance, for the life of the process)
    def measure_decoding_speed(self, height: int) -> float:
        """Returns the seconds of video that are decoded in one second."""
        duration_s = DECODING_SAMPLE_S if height <= 1080 else LOOP_S
        return duration_s / measure_decoding_s(self.inputs.build_video(Scene.OPEN_WATER, duration_s, height))

    @functools.cache  # noqa: B019 (one instance, for the life of the process)
    def measure_default_scan(self, source: Path) -> Measurement:
        return measure_scan(source, self.inputs.work_directory)

    def measure_photos(self) -> Iterator[Row]:
        count = self.sizes.photo_count
        scan = self.measure_default_scan(self.inputs.build_photos(count))
        yield Row(f"{count:,} photos, 1080p", self._compare_with_peer(count, scan.duration_s), "2×", scan)
        scan = self.measure_default_scan(self.inputs.build_large_photo())
        yield Row("one 48-megapixel photo", self._compare_with_peer(LARGE_PHOTO_FRAME_COUNT, scan.duration_s), "", scan)

    def measure_every_frame(self) -> Iterator[Row]:
        scan = measure_scan(self.get_video(), self.inputs.work_directory, "--fps", "all")
        result = self._compare_with_peer(self.sizes.video_s * FPS, scan.duration_s)
        yield Row(f"`scan --fps all`, {self.sizes.video_s} s of 1080p30, open water", result, "20×", scan)

    def measure_resolutions(self) -> Iterator[Row]:
        sizes = self.sizes
        for height, duration_s in ((1080, sizes.video_s), (1080, sizes.long_video_s), *sizes.resolutions.items()):
            scan = self.measure_default_scan(self.inputs.build_video(Scene.OPEN_WATER, duration_s, height))
            result = f"{scan.duration_s * self.measure_decoding_speed(height) / duration_s:.1f}× the time of decoding"
            target = "at most 2.5×" if height == 1080 else ""
            yield Row(f"`scan`, {duration_s} s of {height}p30, open water", result, target, scan)

    def measure_scenes(self) -> Iterator[Row]:
        empty_scan = self.measure_default_scan(self.get_video(Scene.EMPTY_SEA))
        for scene in (Scene.EMPTY_SEA, *self.sizes.scenes):
            scan = self.measure_default_scan(self.get_video(scene))
            result = f"{scan.duration_s / empty_scan.duration_s:.1f}× the time of empty sea"
            target = "at most 1.5×" if scene in (Scene.SHORE, Scene.CROWD) else ""
            yield Row(f"`scan`, {self.sizes.video_s} s of 1080p30, {scene}", result, target, scan)

    def measure_memory(self) -> Iterator[Row]:
        short_scan, duration_s = self.measure_default_scan(self.get_video()), self.sizes.long_video_s
        scan = self.measure_default_scan(self.inputs.build_video(Scene.OPEN_WATER, duration_s))
        result = f"{scan.peak_mb / short_scan.peak_mb:.2f}× the memory of {self.sizes.video_s} s"
        yield Row(f"memory of `scan`, {duration_s} s of 1080p30", result, "flat, under 1 GB", scan)

    def measure_detect(self) -> Iterator[Row]:
        paths, durations_s = self.get_photo_sample(), []
        for image in [cv2.imread(str(path)) for path in paths] * 2:  # the first pass warms it up
            start_s = time.perf_counter()
            seaspot.detect(image)
            durations_s.append(time.perf_counter() - start_s)
        result = self._compare_with_peer(1, statistics.mean(durations_s[len(paths) :]))
        yield Row("`seaspot.detect`, 1080p arrays, warm", result, "2×")

    def measure_cores(self) -> Iterator[Row]:
        path = "`scan --fps all`, eight cores"
        if len(ALL_CORES) < 8:
            yield Row(path, f"not measured: the machine has {len(ALL_CORES)} cores", "3×")
            return
        scans = []
        for core_count in (8, 2):  # in this order, two cores stay selected
            psutil.Process().cpu_affinity(ALL_CORES[:core_count])
            scans.append(measure_scan(self.get_video(), self.inputs.work_directory, "--fps", "all"))
        yield Row(path, f"{scans[1].duration_s / scans[0].duration_s:.1f}× the rate on two", "3×", scans[0])

    def measure_live_feeds(self) -> Iterator[Row]:
        """Uses a generated sea, as the latency needs the time at which each object appears."""
        import live_latency

        live_latency.live_parts.install_conda_program("mediamtx", "mediamtx")
        with tempfile.TemporaryDirectory() as directory:
            video = live_latency.load_loop_video(self.inputs.work_directory, 1080)
            results = live_latency.measure_latency(Path(directory), video, 4, 1080, 6)
        result = f"{results['frames dropped']} frames dropped; alerts in {results['95th percentile s']} s (p95)"
        yield Row("`watch`, four 1080p30 feeds of generated sea", result, "none; 1.5 s")

    def format_profile(self) -> str:
        scenes = Scene.OPEN_WATER, Scene.EMPTY_SEA, Scene.SHORE, Scene.CROWD
        clips = {str(scene): make_video_clip(self.inputs.build_video(scene, 2 * LOOP_S)) for scene in scenes}
        return format_profile(clips | {"photo": make_photo_clip(self.get_photo_sample())})

    def _compare_with_peer(self, frame_count: float, duration_s: float) -> str:
        return f"{frame_count / duration_s / self.peer_fps:.1f}× YOLO26n's rate"


def compile_package() -> None:
    """Writes seaspot's bytecode, as pip does. Under PYTHONDONTWRITEBYTECODE, each scan would compile it again."""
    for directory in Path(seaspot.__path__[0]).iterdir():
        if directory.is_dir():
            compileall.compile_dir(directory, quiet=1)


def describe_machine() -> str:
    name = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return f"Python {platform.python_version()} on two cores of {name[1] if name else platform.machine()}"


SECTIONS = {
    "photos": Benchmark.measure_photos,
    "every-frame": Benchmark.measure_every_frame,
    "resolutions": Benchmark.measure_resolutions,
    "scenes": Benchmark.measure_scenes,
    "memory": Benchmark.measure_memory,
    "detect": Benchmark.measure_detect,
    "cores": Benchmark.measure_cores,
    "live": Benchmark.measure_live_feeds,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--only", nargs="+", choices=[*SECTIONS, "profile"], default=[*SECTIONS, "profile"])
    parser.add_argument("--work", type=Path, default=Path("out/bench"))
    parser.add_argument("--peer", type=Path, help="a Python that has ultralytics and onnx")
    args = parser.parse_args()
    if not (data_directory := Path(os.environ.get("SEASPOT_DATA", "../shared/data"))).is_dir():
        print(f"Real footage is not timed: {data_directory} is absent. Set SEASPOT_DATA.")
        sys.exit()
    psutil.Process().cpu_affinity(ALL_CORES[:2])  # later threads and child processes inherit it
    (work_directory := args.work.resolve()).mkdir(parents=True, exist_ok=True)
    inputs, sizes = RealInputs(data_directory, work_directory), QUICK_SIZES if args.quick else FULL_SIZES
    benchmark = Benchmark(inputs, sizes, export_peer_graph(work_directory, args.peer))
    compile_package()
    print(f"{describe_machine()}. YOLO26n's network alone: {benchmark.peer_fps:.1f} frames a second\n")
    print("| path | result | target | seconds | busy cores | peak MB |\n|---|---|---|---|---|---|")
    for measure in (SECTIONS[name] for name in args.only if name in SECTIONS):
        for row in measure(benchmark):
            print(row.format_markdown(), flush=True)
    if "profile" in args.only:
        print(f"\n{benchmark.format_profile()}")
