"""Scores a detector on photos that it was not trained on, and reruns the ablations of docs/model.md.

    python benchmarks/detector.py DATA [--model DIR] [--only test-sets|shores|ablations]

DATA holds the test sets, and the training sets, of which only the two held-out folds are read.
`make model` ends on all folds, so give its hold-out model, `--model out/holdout`, for `shores` and `ablations`.
"""

import argparse
import contextlib
import functools
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any
from unittest import mock

import cv2
import msgspec
import numpy as np

from seaspot.models.detector import scene
from seaspot.models.detector.api import Detector, build_photo_batch
from seaspot.models.detector.config import DetectorConfig
from seaspot.models.detector.outputs import SurfaceClass
from seaspot.models.detector.stages import run_stages
from seaspot.models.model import Model
from seaspot.models.ops.boxes import contains_center
from seaspot.models.runtime.engine import Engine, NetworkInput, build_batch
from seaspot.models.simulation.sampling import sample_choice
from seaspot.models.training.augmentation.copy_paste import cut_out_object, paste_sprite
from seaspot.models.training.augmentation.geometric import Canvas, Photo, decode_bgr
from seaspot.models.training.datasets.coco import read_coco
from seaspot.models.training.datasets.folds import REPORT_FOLD, THRESHOLD_FOLD
from seaspot.models.training.detector.default_sets import assign_photo_folds, read_sets
from seaspot.models.training.evaluation.detection_metrics import SLACK_PX, match_detections
from seaspot.schemas.detection import Box, Surface
from seaspot.schemas.image import YuvImage
from seaspot.schemas.scan import ScanSettings

TEST_SETS = "mobdrone_dev", "surf_dev", "swimmers_dev", "debris_dev", "shore_dev"
ABLATION_SETS = "seadronessee", "mobdrone_train", "vessels", "coast"
OVERVIEW_PROPOSALS = "the overviews' proposals"  # no value of the config turns them off
ABLATIONS: dict[str, dict[str, Any]] = {
    "nothing": {},
    "score fusion": {"logit_weights": [1, 0, 0]},
    "the verifier": {"photo": {"max_crops": 0}},
    "the flipped crop": {"photo": {"max_flipped_crops": 0}},
    "the second overview": {"photo": {"overview_sides_px": [640]}},
    OVERVIEW_PROPOSALS: {},
    "the mask": {"min_water_probability": 0},
    "Soft-NMS": {"photo": {"duplicate_decay": 0}},
    "the suppression of nested boxes": {"nms_ios": 1},
}


def format_figures(results: Sequence[Any], threshold: float) -> str:
    scores = match_detections(results)
    rates = scores.compute_rates(threshold)
    hits = [match for match in scores.matches if match.label and match.detection.score >= threshold]
    right_count = sum(match.label.kind == match.detection.kind for match in hits)
    return (
        f"AP {scores.center_hit_ap:.3f}, recall {rates['recall']:.3f}, {rates['false_per_photo']:.2f} false a photo, "
        f"kind right in {right_count} of {len(hits)}"
    )


def score_test_sets(data_directory: Path, model: Model) -> None:
    detect = Detector.from_model(model).detect_all
    for name in TEST_SETS:
        photos = read_coco(data_directory / name)
        results = [(photo.labels, detect(YuvImage.from_bgr(decode_bgr(photo.encoded)))) for photo in photos]
        print(f"{name}: {format_figures(results, model.threshold)}", flush=True)


def read_held_out_photos(data_directory: Path, source: str) -> list[Photo]:
    pairs = zip(*_read_photos_and_folds(data_directory), strict=True)
    return [photo for photo, fold in pairs if photo.labelled.source == source and fold in (REPORT_FOLD, THRESHOLD_FOLD)]


@functools.cache
def _read_photos_and_folds(data_directory: Path) -> tuple[list[Photo], list[int]]:
    return (photos := read_sets(data_directory)), assign_photo_folds(photos)


def score_swimmers_near_shores(data_directory: Path, model: Model) -> None:
    """Pastes a real swimmer into the water of each held-out coast photo, within a body length of its true shore."""
    detect, rng, outcomes = Detector.from_model(model).detect_all, np.random.default_rng(0), []
    sources = [Photo(photo) for name in ("mobdrone_dev", "surf_dev") for photo in read_coco(data_directory / name)[::4]]
    cutouts = (cut_out_object(photo, item.box) for photo in sources for item in photo.labels if item.kind == "person")
    swimmers = list(filter(None, cutouts))
    for photo in read_held_out_photos(data_directory, "coast"):
        side, swimmer = min(photo.size), sample_choice(rng, swimmers).bgra
        bgr, mask, length = photo.pyramid[0].copy(), photo.surface[-side:, :side], max(swimmer.shape[:2])
        in_water, from_land = (
            cv2.distanceTransform(cells.astype(np.uint8), cv2.DIST_L2, 5)[length:-length, length:-length]
            for cells in (mask == SurfaceClass.WATER, mask != SurfaceClass.LAND)
        )
        if not len(points := np.argwhere((in_water > length / 2) & (from_land < length))):
            continue
        y, x = rng.choice(points) + length
        paste_sprite(Canvas(bgr[-side:, :side], []), swimmer, (x, y), "person")
        box = Box.from_center(x, y + len(bgr) - side, *swimmer.shape[1::-1])
        surfaces = {
            item.surface
            for item in detect(YuvImage.from_bgr(bgr))
            if item.score >= model.threshold
            and item.box.size < 2 * box.size
            and contains_center([item.box], [box], SLACK_PX).all()
        }
        outcomes.append("alert" if Surface.WATER in surfaces else "silent" if surfaces else "missed")
    print("swimmers beside a shore:", {name: outcomes.count(name) for name in ("alert", "silent", "missed")})


def memoize_engine(engine: Engine) -> Engine:
    """The ablations mostly give a network the same inputs."""
    outputs: dict[bytes, Any] = {}

    def run_engine(inputs: Sequence[NetworkInput]) -> list[Any]:
        keys = [build_batch([item]).tobytes() for item in inputs]
        missing = {key: item for key, item in zip(keys, inputs, strict=True) if key not in outputs}
        outputs.update(zip(missing, engine(list(missing.values())), strict=True))
        return [outputs[key] for key in keys]

    return run_engine


def override_config(config: DetectorConfig, overrides: dict[str, Any]) -> DetectorConfig:
    fields = msgspec.to_builtins(config)
    changed = {name: fields[name] | value if isinstance(value, dict) else value for name, value in overrides.items()}
    return msgspec.convert(fields | changed, DetectorConfig)


def run_ablations(data_directory: Path, model: Model) -> None:
    configs = {name: override_config(model.config, overrides) for name, overrides in ABLATIONS.items()}
    load_engine = functools.cache(model.load_engine)
    skip_proposals = mock.patch.object(scene, "merge_proposals", lambda batch, _: batch.window.sightings)
    for source in ABLATION_SETS:
        photos, results = read_held_out_photos(data_directory, source), {name: [] for name in configs}
        for photo in photos[:: 1 + len(photos) // 50]:
            batch = build_photo_batch(YuvImage.from_bgr(photo.pyramid[0]))
            get_engine = functools.cache(lambda role: memoize_engine(load_engine(role)))
            for name, config in configs.items():
                with skip_proposals if name == OVERVIEW_PROPOSALS else contextlib.nullcontext():
                    sightings = run_stages(batch, config, get_engine).window.sightings
                results[name].append((photo.labelled.labels, [sighting.best for sighting in sightings]))
        for name, pairs in results.items():
            print(f"{source}, without {name}: {format_figures(pairs, model.threshold)}", flush=True)


if __name__ == "__main__":
    benchmarks: dict[str, Callable[[Path, Model], None]] = {
        "test-sets": score_test_sets,
        "shores": score_swimmers_near_shores,
        "ablations": run_ablations,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", type=Path)
    parser.add_argument("--only", choices=benchmarks)
    args = parser.parse_args()
    for name in [args.only] if args.only else benchmarks:
        benchmarks[name](args.data, Model.from_settings(ScanSettings(model=args.model, device="cpu")))
