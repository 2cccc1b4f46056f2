"""Compares seaspot's HOTA with TrackEval's, on seeded crowds with misses, false boxes and identity switches.

    python benchmarks/hota_reference.py

It needs `pip install --no-deps trackeval tabulate`: trackeval asks for a second OpenCV.
"""

import sys

import numpy as np
from trackeval.metrics import HOTA

from seaspot.models.ops.boxes import compute_iou
from seaspot.models.training.evaluation.hota import FrameOverlaps, compute_hota, compute_hota_sums

OBJECT_COUNT, TRACK_COUNT, FRAME_COUNT = 6, 9, 30
NAMES = {"hota": "HOTA", "det_a": "DetA", "ass_a": "AssA", "loc_a": "LocA"}


def generate_frames(rng: np.random.Generator) -> list[FrameOverlaps]:
    boxes, track_ids, frames = rng.uniform(15, 60, (TRACK_COUNT, 4)), np.arange(TRACK_COUNT), []
    object_rate, track_rate = rng.choice([0, 0.2, 0.9, 1], 2)
    for _ in range(FRAME_COUNT):
        boxes[:, :2] += rng.normal(0, 2, (TRACK_COUNT, 2))
        track_ids = rng.permutation(track_ids) if rng.random() < 0.05 else track_ids
        objects = np.flatnonzero(rng.random(OBJECT_COUNT) < object_rate)
        tracks = np.flatnonzero(rng.random(TRACK_COUNT) < track_rate)
        iou = compute_iou(boxes[objects], boxes[tracks] + rng.normal(0, 3, (len(tracks), 4)))
        frames.append(FrameOverlaps(objects, track_ids[tracks], iou))
    return frames


def run_trackeval(frames: list[FrameOverlaps]) -> dict:
    object_ids, track_ids, iou = zip(*frames, strict=True)
    counts = {"num_gt_dets": sum(map(len, object_ids)), "num_tracker_dets": sum(map(len, track_ids))}
    data = {"gt_ids": object_ids, "tracker_ids": track_ids, "similarity_scores": iou}
    return HOTA().eval_sequence(data | counts | {"num_gt_ids": OBJECT_COUNT, "num_tracker_ids": TRACK_COUNT})


if __name__ == "__main__":
    errors, values = [], []
    for seed in range(40):
        rng = np.random.default_rng(seed)
        videos = [generate_frames(rng) for _ in range(3)]
        expected = HOTA().combine_sequences(dict(enumerate(map(run_trackeval, videos))))
        actual = compute_hota(list(map(compute_hota_sums, videos)))
        errors += [abs(actual[name] - expected[their_name].mean()) for name, their_name in NAMES.items()]
        values.append(actual["hota"])
    print(f"40 sets of 3 videos, HOTA {min(values):.2f} to {max(values):.2f}: largest difference {max(errors):.1e}")
    sys.exit(int(max(errors) > 1e-9))
