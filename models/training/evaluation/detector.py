"""Evaluates detectors on box-annotated photos: center-hit AP, COCO AP, and their worst errors."""

import contextlib
import io
from collections.abc import Sequence
from dataclasses import dataclass
from time import process_time
from typing import Any, NamedTuple

import cv2
import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from ....schemas.contact import get_thumbnail_box
from ....schemas.detection import Box, Detection
from ....schemas.errors import DatasetError
from ....schemas.image import YuvImage, encode_jpeg
from ....schemas.labels import LabeledPhoto
from ...detector.api import Detector
from ...model import Model
from ..datasets.folds import REPORT_FOLD, assign_folds
from ..datasets.tfrecord import Dataset
from ..datasets.tiles import decode_image
from .detection_metrics import DetectionMatches, is_optional, match_detections, select_afloat
from .intervals import compute_proportion_interval, compute_rate_interval
from .leakage import find_leaked_images
from .recall import GroupRecall, compute_recall_by_group

MAX_ERROR_COUNT = 12  # of each kind of error
THUMBNAIL_SIDE_PX = 160


class DetectionError(NamedTuple):
    photo: str
    box: Box
    score: float  # of the false alarm, or of the best detection on the missed object
    jpeg: bytes


@dataclass(frozen=True)
class DetectorEvaluation:
    name: str
    method: str
    threshold: float
    figures: dict[str, dict[str, Any]]  # for each source, and for "all"
    recall_by_group: list[GroupRecall]
    recall: list[float]
    precision: list[float]
    photos_per_s: float  # of CPU time
    false_alarms: list[DetectionError]
    misses: list[DetectionError]

    def to_json(self) -> dict[str, Any]:
        errors = {
            kind: [{"photo": error.photo, "box": error.box, "score": error.score} for error in getattr(self, kind)]
            for kind in ("false_alarms", "misses")
        }
        return vars(self) | errors | {"recall_by_group": [row._asdict() for row in self.recall_by_group]}


def get_report_photos(photos: Sequence[LabeledPhoto]) -> list[LabeledPhoto]:
    """Returns the photos that training on `photos` holds out for reporting."""
    folds = assign_folds((photo.source, photo.group) for photo in photos)
    return [photo for photo in photos if folds[photo.source, photo.group] == REPORT_FOLD]


def evaluate_detectors(models: dict[str, Model], dataset: Dataset) -> list[DetectorEvaluation]:
    """Evaluates every model on the same photos, so that their metrics compare: those that none was trained on."""
    if not models:
        return []
    photos = all_photos = dataset.read_photos(dataset.folds)
    own_models = [model for model in models.values() if not model.external]
    for model in own_models:
        directory, training = model.directory, model.card.training
        if training.get("dataset") == dataset.manifest.fingerprint:
            photos = get_report_photos(all_photos) if training["settings"]["hold_back"] else []
        if not photos:
            raise DatasetError(
                f"{directory}: it was trained on all of {dataset.directory}; evaluate it on another dataset"
            )
    leaked = find_leaked_images([model.directory for model in own_models], dataset)
    if not (photos := [photo for photo in photos if (photo.source, photo.name) not in leaked]):
        raise DatasetError(
            f"{dataset.directory}: {' or '.join(models)} learnt from all of its photos; use another dataset"
        )
    method = (
        f"Run on the {len(photos):,} of {len(all_photos):,} photos that no detector here is known to have learnt from."
    )
    return [_evaluate_detector(name, model, photos, method) for name, model in models.items()]


def _evaluate_detector(name: str, model: Model, photos: Sequence[LabeledPhoto], method: str) -> DetectorEvaluation:
    threshold = round(model.threshold, 6)
    detector, predictions, cpu_time_s = Detector.from_model(model).detect_all, [], 0.0
    for photo in photos:
        image, start = YuvImage.from_bgr(decode_image(photo.encoded)), process_time()
        predictions.append(select_afloat(detector(image)))
        cpu_time_s += process_time() - start
    pairs = list(zip(photos, predictions, strict=True))
    sources = sorted({photo.source for photo in photos})
    parts = {source: [pair for pair in pairs if pair[0].source == source] for source in sources if len(sources) > 1}
    figures = {source: _compute_metrics(subset, threshold) for source, subset in ({"all": pairs} | parts).items()}
    scores = match_detections((photo.labels, detections) for photo, detections in pairs)
    recall, precision = (values.round(4).tolist() for values in scores.compute_curve())
    speed = len(photos) / max(cpu_time_s, 1e-3)
    errors = _find_worst_errors(photos, scores, threshold)
    groups = compute_recall_by_group([photo.labels for photo in photos], scores, threshold)
    return DetectorEvaluation(name, method, threshold, figures, groups, recall, precision, speed, *errors)


def compute_coco_ap(pairs: Sequence[tuple[LabeledPhoto, Sequence[Detection]]]) -> tuple[float, float]:
    """Returns AP over IoU 0.5 to 0.95, and at 0.5. There is one class, and optional boxes are crowds."""
    annotations = [
        _build_annotation(image, label.box, iscrowd=int(optional))
        for image, (photo, _) in enumerate(pairs)
        for label, optional in zip(photo.labels, is_optional(photo.labels), strict=True)
    ]
    predictions = [
        _build_annotation(image, detection.box, score=detection.score)
        for image, (_, subset) in enumerate(pairs)
        for detection in subset
    ]
    with contextlib.redirect_stdout(io.StringIO()):  # pycocotools prints each step
        evaluation = COCOeval(_build_coco(annotations, len(pairs)), _build_coco(predictions, len(pairs)), "bbox")
        evaluation.evaluate()
        evaluation.accumulate()
        evaluation.summarize()
    return float(evaluation.stats[0]), float(evaluation.stats[1])


def _compute_metrics(pairs: Sequence[tuple[LabeledPhoto, Sequence[Detection]]], threshold: float) -> dict[str, Any]:
    scores = match_detections((photo.labels, detections) for photo, detections in pairs)
    counts = {"photos": scores.photo_count, "objects": scores.object_count, **scores.compute_rates(threshold)}
    is_hit = [match.label is not None for match in scores.matches if match.detection.score >= threshold]
    counts |= {
        "recall_interval": compute_proportion_interval(sum(is_hit), scores.object_count),
        "false_per_photo_interval": compute_rate_interval(is_hit.count(False), scores.photo_count),
    }
    if not scores.object_count:
        return counts | dict.fromkeys(("recall", "recall_interval", "find_ap", "coco_ap", "coco_ap50"))
    return counts | dict(
        zip(("find_ap", "coco_ap", "coco_ap50"), (scores.center_hit_ap, *compute_coco_ap(pairs)), strict=True)
    )


def _build_annotation(image: int, box: Box, **extra_fields: float) -> dict[str, Any]:
    return {"image_id": image, "category_id": 1, "bbox": list(box), "area": box.width * box.height, **extra_fields}


def _build_coco(annotations: list[dict[str, Any]], images: int) -> COCO:
    coco = COCO()
    coco.dataset = {  # pyright: ignore[reportAttributeAccessIssue]
        "images": [{"id": image} for image in range(images)],
        "categories": [{"id": 1}],
        "annotations": [annotation | {"id": number} for number, annotation in enumerate(annotations, 1)],
    }
    coco.createIndex()
    return coco


def _find_worst_errors(
    photos: Sequence[LabeledPhoto], scores: DetectionMatches, threshold: float
) -> tuple[list[DetectionError], list[DetectionError]]:
    """Returns the highest-scoring false positives, and the lowest-scoring missed objects, largest first."""
    false_positives = [
        (match.photo_index, match.detection.box, match.detection.score)
        for match in scores.matches
        if match.label is None and match.detection.score >= threshold
    ]
    hits = {(match.photo_index, match.label): match.detection.score for match in scores.matches}
    missed = [
        (index, label.box, best)
        for index, photo in enumerate(photos)
        for label, optional in zip(photo.labels, is_optional(photo.labels), strict=True)
        if not optional and (best := hits.get((index, label), 0.0)) < threshold
    ]
    missed.sort(key=lambda miss: (miss[2], -miss[1].size))
    false_alarms, misses = (
        [
            DetectionError(photos[index].name, box, best, _encode_thumbnail(photos[index], box))
            for index, box, best in errors[:MAX_ERROR_COUNT]
        ]
        for errors in (false_positives, missed)
    )
    return false_alarms, misses


def _encode_thumbnail(photo: LabeledPhoto, box: Box) -> bytes:
    region, center_px = get_thumbnail_box(box), THUMBNAIL_SIDE_PX / 2
    bgr = YuvImage.from_bgr(decode_image(photo.encoded)).crop(region, THUMBNAIL_SIDE_PX)
    outline = Box.from_center(center_px, center_px, *(np.array(box[2:]) * THUMBNAIL_SIDE_PX / region.width))
    cv2.rectangle(bgr, [round(value) for value in outline], (0, 255, 255))
    return encode_jpeg(bgr)
