"""Scores the bundled model on real clips and degraded photos that it was not trained on.

    python benchmarks/accuracy.py DATA [--model DIR]

DATA holds the COCO sets `mobdrone_dev` and `surf_dev`, and `clips`: DJI_NAME.mp4 with each frame's boxes in
DJI_NAME.csv, and empty_NAME.mp4.
"""

import argparse
import csv
import math
import tempfile
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path

import av
import cv2
import numpy as np
from inputs import encode_video, read_frames

from seaspot.mission.store.connection import open_store
from seaspot.models.detector.api import Detector
from seaspot.models.image_quality.assessment import assess_image_quality
from seaspot.models.ops.boxes import contains_center
from seaspot.models.simulation.contact_matching import read_mot_tracks
from seaspot.models.simulation.sampling import sample_choice
from seaspot.models.training.augmentation.copy_paste import (
    augment_sprite,
    cut_out_object,
    find_points_beside,
    paste_sprite,
    rotate_sprite,
)
from seaspot.models.training.augmentation.geometric import Canvas, Photo
from seaspot.models.training.datasets.coco import read_coco
from seaspot.models.training.evaluation.detection_metrics import SLACK_PX, is_optional, match_detections
from seaspot.pipelines.scan import scan
from seaspot.schemas.detection import Box, Kind
from seaspot.schemas.image import YuvImage
from seaspot.schemas.labels import Label
from seaspot.schemas.model_card import BUNDLED_MODELS_DIRECTORY, ModelCard
from seaspot.schemas.scan import ScanSettings
from seaspot.schemas.window import WINDOW_S

MIN_VISIBLE_S = 2
_NOISE_RNG = np.random.default_rng(0)
DEGRADATIONS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "as taken": lambda bgr: bgr,
    **{f"light × {k}": lambda bgr, k=k: bgr * k + _NOISE_RNG.normal(0, 2, bgr.shape) for k in (0.5, 0.25, 0.12)},
    **{f"haze, contrast × {k}": lambda bgr, k=k: 190 + (bgr - 190.0) * k for k in (0.5, 0.25, 0.12)},
    **{f"blur, σ = {k} px": lambda bgr, k=k: cv2.GaussianBlur(bgr, (0, 0), k) for k in (1, 2, 4)},
}
Trajectory = dict[int, Box]  # one object's box in each frame


def evaluate_degradations(photos: list[Photo], model: Path) -> None:
    detect, threshold = Detector(model, device="cpu").detect_all, ModelCard.load(model).threshold
    for name, degrade in DEGRADATIONS.items():
        images = [YuvImage.from_bgr(degrade(photo.pyramid[0]).clip(0, 255).astype(np.uint8)) for photo in photos]
        metrics = match_detections(zip((photo.labelled.labels for photo in photos), map(detect, images), strict=True))
        unsearched_fraction = np.mean(
            [assess_image_quality(image, is_photo=True).failure is not None for image in images]
        )
        recall = metrics.compute_rates(threshold)["recall"]
        print(
            f"{name}: recall {recall:.2f}, reported as not searched {unsearched_fraction:.0%}",
            flush=True,
        )


def evaluate_swimmers_beside_hulls(photos: list[Photo], model: Path) -> None:
    """Pastes a swimmer into each photo, alone and then beside a boat at a random heading, and prints the recall."""
    detect, threshold, rng = (
        Detector(model, device="cpu").detect_all,
        ModelCard.load(model).threshold,
        np.random.default_rng(0),
    )
    swimmers, boats, hits_by_gap = extract_cutouts(photos, "person"), extract_cutouts(photos, "boat"), defaultdict(list)
    for photo in photos:
        side, swimmer = min(photo.size), sample_choice(rng, swimmers)
        box = Box.from_center(side / 2, side / 2, *swimmer.shape[1::-1])
        if any(math.dist(label.box.center, box.center) < 100 + label.box.size for label in photo.labels):
            continue
        hull = rotate_sprite(
            augment_sprite(rng, sample_choice(rng, boats), box.size * rng.uniform(3, 7), recolor=False),
            rng.uniform(0, 360),
        )
        for gap in (None, 0.7, 1.5):  # in swimmer sizes, from its center to the hull
            bgr = photo.pyramid[0][:side, :side].copy()
            if gap:
                paste_sprite(
                    Canvas(bgr, []), hull, box.center - rng.choice(find_points_beside(hull, gap * box.size)), "boat", 1
                )
            paste_sprite(Canvas(bgr, []), swimmer, box.center, "person", 1)
            confident_boxes = [
                detection.box for detection in detect(YuvImage.from_bgr(bgr)) if detection.score >= threshold
            ]
            hits_by_gap[gap].append(
                contains_center(
                    [other for other in confident_boxes if other.size < 2 * box.size], [box], SLACK_PX
                ).any()
            )
    for gap, hits in hits_by_gap.items():
        print(f"swimmers {f'{gap} sizes from a hull' if gap else 'alone'}: {sum(hits)} of {len(hits)} found")


def read_trajectories(labels_path: Path) -> list[Trajectory]:
    """Links the boxes, which have no identities, each to the nearest object of the last half second."""
    by_frame, objects = defaultdict(list), []
    for row in csv.DictReader(labels_path.read_text().splitlines()):
        by_frame[int(row["frame"])].append(Label(Box(*(float(row[side]) for side in Box._fields)), row["kind"]))
    for frame, labels in sorted(by_frame.items()):
        for box in (label.box for label, optional in zip(labels, is_optional(labels), strict=True) if not optional):
            recent = [
                (math.dist(trajectory[max(trajectory)].center, box.center), trajectory)
                for trajectory in objects
                if 0 < frame - max(trajectory) < 15
            ]
            distance, nearest = min(recent, key=lambda pair: pair[0], default=(math.inf, {}))
            if distance > 20 + box.size:
                objects.append(nearest := {})
            nearest[frame] = box
    return objects


def evaluate_clip(video: Path, objects: list[Trajectory], model: Path) -> None:
    with tempfile.TemporaryDirectory() as mission_directory:
        summary = scan([str(video)], Path(mission_directory), ScanSettings(model=model))
        boxes = read_mot_tracks(Path(mission_directory, "tracks", f"{video.stem}.txt"))
        with open_store(Path(mission_directory)) as store:
            confirmed_at_sequence = dict(store.execute("SELECT contact, min(sure_at) FROM tracks GROUP BY contact"))
    rate, matched_contact_ids = summary.frames_read / summary.footage_s, set()
    for trajectory in objects:
        box_counts = Counter(
            contact_id
            for frame, contact_id, box in boxes
            if frame in trajectory and contains_center([box], [trajectory[frame]], SLACK_PX).any()
        )
        matched_contact_ids |= box_counts.keys()
        if len(trajectory) >= MIN_VISIBLE_S * rate:
            delay_s = min(
                (
                    (confirmed_at_sequence[contact_id] + 1) * WINDOW_S - (min(trajectory) - 1) / rate
                    for contact_id in box_counts
                ),
                default=math.inf,
            )
            print(
                f"  in view {len(trajectory) / rate:.1f} s: a contact after {delay_s:.1f} s; "
                f"boxes for each id {dict(box_counts)}"
            )
    print(
        f"{video.name}: {summary.contacts} contacts, {summary.contacts - len(matched_contact_ids)} on no object",
        flush=True,
    )


def paste_swimmer(video: Path, sprite: np.ndarray, trajectory: Trajectory) -> Iterator[av.VideoFrame]:
    """Yields the frames with `sprite` drifting across their center, and records its boxes in `trajectory`."""
    for frame_number, frame in enumerate(read_frames(video), 1):
        bgr, side = frame.to_ndarray(format="bgr24"), min(frame.width, frame.height)
        center = side * (0.6 + 0.1 * math.sin(frame_number / 90)), side * 0.6 + 2 * math.sin(frame_number / 8)
        paste_sprite(Canvas(bgr[:side, :side], []), sprite, center, "person", 1)
        trajectory[frame_number] = Box.from_center(*center, *sprite.shape[1::-1])
        yield av.VideoFrame.from_ndarray(bgr, "bgr24")


def extract_cutouts(photos: list[Photo], kind: Kind) -> list[np.ndarray]:
    boxes = [(photo, label.box) for photo in photos for label in photo.labels if label.kind == kind]
    return [cutout.bgra for pair in boxes if (cutout := cut_out_object(*pair))]


def select_three_swimmers(photos: list[Photo]) -> list[np.ndarray]:
    swimmers = extract_cutouts(photos, "person")
    return swimmers[:: len(swimmers) // 3 + 1]


def evaluate_clips(directory: Path, swimmers: list[np.ndarray], model: Path) -> None:
    for video in sorted([*directory.glob("DJI_*.mp4"), *directory.glob("empty_*.mp4")]):
        labels_path = video.with_suffix(".csv")
        evaluate_clip(video, read_trajectories(labels_path) if labels_path.exists() else [], model)
        for sprite in () if labels_path.exists() else swimmers:
            with tempfile.TemporaryDirectory() as temp_directory, av.open(video) as source:
                frames, rate = paste_swimmer(video, sprite, trajectory := {}), source.streams.video[0].average_rate
                evaluate_clip(
                    encode_video(frames, Path(temp_directory, "pasted.mp4"), round(float(rate)), "libx264", crf="20"),
                    [trajectory],
                    model,
                )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", type=Path, default=BUNDLED_MODELS_DIRECTORY / "default")
    args = parser.parse_args()
    mobdrone, surf = (list(map(Photo, read_coco(args.data / name))) for name in ("mobdrone_dev", "surf_dev"))
    evaluate_clips(args.data / "clips", select_three_swimmers(mobdrone) + select_three_swimmers(surf), args.model)
    evaluate_swimmers_beside_hulls(mobdrone, args.model)
    evaluate_degradations(mobdrone[::2], args.model)
