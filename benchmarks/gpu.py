"""Checks a GPU scan's contacts against the CPU's, and times the inference transform, a whole scan and training.

    python benchmarks/gpu.py [--work DIR] [--peer PYTHON] [--dry-run] [--train DATASET [FLAG ...]]

It needs no network: the video is generated. The exit status is 1 if the two devices' contacts differ.
"""

import argparse
import itertools
import json
import sys
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from copy import replace
from pathlib import Path

import apache_beam as beam
import numpy as np
from inputs import generate_video, read_frames, repeat_video
from peer import measure_peer_gpu_fps
from scan import SEASPOT, measure_command, measure_decoding_s

import seaspot
from seaspot.connectors.media.video import to_yuv_image
from seaspot.models.detector.stages import DETECTOR_STAGES
from seaspot.models.model import Model
from seaspot.models.ops.boxes import compute_iou
from seaspot.models.runtime import device as device_module
from seaspot.models.simulation import SimulationConfig, compute_ground_truth
from seaspot.models.simulation.contact_matching import match_contacts_to_objects
from seaspot.pipelines.runner import batch_pipeline, parse_options
from seaspot.pipelines.runners.bounded_runner import run_bounded_pipeline
from seaspot.schemas.detection import Box
from seaspot.schemas.frame_batch import FrameBatch
from seaspot.schemas.scan import ScanSettings
from seaspot.schemas.window import Frame, Window
from seaspot.transforms.detect_objects import DetectObjects

FLIGHT = SimulationConfig(seed=41, seconds=8, width=1920, height=1080, people=6, boats=1, debris=2, person_px=(10, 24))
DRY_RUN_FLIGHT = replace(FLIGHT, seconds=2, width=480, height=270, fps=6, path="hover", people=2, debris=0)
INFERENCE_STAGES = "SplitIntoTiles", "RunFusionNetwork"
FRAMES_PER_WINDOW = 8


class ProposalModel(Model):
    """Limits `DetectObjects` to the inference transform."""

    @property
    def stages(self) -> tuple:
        return tuple(stage for stage in DETECTOR_STAGES if stage.name in INFERENCE_STAGES)


def generate_batches(video: Path, window_count: int) -> Iterator[FrameBatch]:
    """Yields windows of copied images, so that no cached pyramid is reused."""
    images = list(map(to_yuv_image, itertools.islice(read_frames(video), FRAMES_PER_WINDOW)))
    frames = tuple(Frame(index + 1, index / FLIGHT.fps) for index in range(len(images)))
    for sequence in range(window_count):
        yield FrameBatch(Window("", "", sequence, 0, 0.5, frames=frames), tuple(map(replace, images)))


def measure_inference_fps(video: Path, window_count: int) -> float:
    """Returns the rate of decoded frames through tiling, the fusion network and non-maximum suppression."""
    model, durations_s = ProposalModel.from_settings(ScanSettings(device="gpu")), []
    for _ in range(2):  # the first pass compiles the network
        pipeline = batch_pipeline(parse_options([]))
        _ = pipeline | beam.Create([video]) | beam.FlatMap(generate_batches, window_count) | DetectObjects(model)
        start_s = time.perf_counter()
        run_bounded_pipeline(pipeline)
        durations_s.append(time.perf_counter() - start_s)
    return window_count * FRAMES_PER_WINDOW / durations_s[-1]


def measure_scan_s(video: Path, mission: Path, device: str) -> float:
    """Scans in this process, where the networks stay compiled from one scan to the next."""
    start_s = time.perf_counter()
    seaspot.scan([video], mission, device=device, overwrite=True)
    return time.perf_counter() - start_s


def read_detections(mission: Path) -> dict[int, list[dict]]:
    by_frame = defaultdict(list)
    for line in map(json.loads, (mission / "detections.jsonl").read_text().splitlines()):
        by_frame[line["frame"]].append(line)
    return by_frame


def describe_detection_difference(cpu_mission: Path, gpu_mission: Path) -> str:
    cpu_detections, gpu_detections, pairs = read_detections(cpu_mission), read_detections(gpu_mission), []
    for frame, lines in cpu_detections.items():
        overlaps = compute_iou(
            *([Box(*line["box"]) for line in device_lines] for device_lines in (lines, gpu_detections[frame]))
        )
        for row, column in zip(*np.nonzero(overlaps > 0.5), strict=True):
            pairs.append((overlaps[row, column], abs(lines[row]["score"] - gpu_detections[frame][column]["score"])))
    counts = [sum(map(len, by_frame.values())) for by_frame in (cpu_detections, gpu_detections)]
    overlap, score_difference = np.reshape(pairs, (-1, 2)).mean(axis=0)
    return (
        f"{counts[0]} and {counts[1]} detections, {len(pairs)} paired: "
        f"IoU {overlap:.2f}, scores {score_difference:.3f} apart"
    )


def compare_devices(flight: SimulationConfig, video: Path, work_directory: Path) -> bool:
    """Returns whether each object has as many contacts on both devices, and whether there is any."""
    truth, contact_counts = compute_ground_truth(flight), []
    for device in ("cpu", "gpu"):
        measure_scan_s(video, mission := work_directory / device, device)
        counts = Counter(match_contacts_to_objects(mission / "tracks" / f"{video.stem}.txt", truth).values())
        print(f"{device}: contacts for each of {len(truth.objects)} objects (None is false): {dict(counts)}")
        contact_counts.append(counts)
    print(describe_detection_difference(work_directory / "cpu", work_directory / "gpu"))
    return contact_counts[0] == contact_counts[1] != Counter()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", type=Path, default=Path("out/bench"))
    parser.add_argument("--peer", type=Path, help="a Python that has ultralytics and PyTorch with CUDA")
    parser.add_argument("--dry-run", action="store_true", help="run the GPU's code on the CPU, with a small video")
    parser.add_argument("--train", nargs=argparse.REMAINDER, help="the arguments of `seaspot train`, without --out")
    args = parser.parse_args()
    work_directory, flight = args.work.resolve(), DRY_RUN_FLIGHT if args.dry_run else FLIGHT
    if args.dry_run:
        device_module.has_gpu = lambda: True
    video = generate_video(flight, work_directory / f"gpu-{flight.height}.mp4")
    do_devices_agree = compare_devices(flight, video, work_directory)
    fps = measure_inference_fps(video, 2 if args.dry_run else 1000)
    print(f"inference transform: {fps:.0f} frames a second (target on an H100: 2,000)")
    long_video = repeat_video(video, 1 if args.dry_run else 15)
    scan_s = min(measure_scan_s(long_video, work_directory / "gpu", "gpu") for _ in range(2))
    print(f"whole scan: {measure_decoding_s(long_video) / scan_s:.0%} of the rate of decoding alone (target: 80%)")
    if args.peer:
        print(f"YOLO26n's network alone: {measure_peer_gpu_fps(work_directory, args.peer):.0f} frames a second")
    if args.train:
        with tempfile.TemporaryDirectory() as directory:
            print(f"training: {measure_command(SEASPOT, 'train', *args.train, '--out', directory).duration_s:.0f} s")
    sys.exit(not do_devices_agree)
