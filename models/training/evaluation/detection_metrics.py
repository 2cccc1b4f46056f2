"""Center-hit metrics: a hit is a detection whose center is on an object, which is what a rescuer needs."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ....schemas.detection import Detection, Surface
from ....schemas.labels import Label
from ...ops.boxes import compute_iou, contains_center

SLACK_PX = 4


class MatchResult(NamedTuple):
    photo_index: int
    detection: Detection
    label: Label | None  # None for a false alarm


@dataclass(frozen=True)
class DetectionMatches:
    photo_count: int
    object_count: int
    matches: Sequence[MatchResult]  # best score first

    def compute_curve(self) -> tuple[np.ndarray, np.ndarray]:
        """Returns the recall and the precision after each match."""
        hit_counts = np.cumsum([match.label is not None for match in self.matches])
        return hit_counts / max(self.object_count, 1), hit_counts / np.arange(1, len(hit_counts) + 1)

    @property
    def center_hit_ap(self) -> float:
        recall, precision = self.compute_curve()
        return float(np.diff(recall, prepend=0) @ np.maximum.accumulate(precision[::-1])[::-1])

    def compute_rates(self, threshold: float) -> dict[str, float]:
        accepted = [match for match in self.matches if match.detection.score >= threshold]
        false_photo_indexes = [match.photo_index for match in accepted if match.label is None]
        return {
            "recall": (len(accepted) - len(false_photo_indexes)) / max(self.object_count, 1),
            "false_per_photo": len(false_photo_indexes) / self.photo_count,
            "photos_with_false": len(set(false_photo_indexes)) / self.photo_count,
        }


def match_detections(results: Iterable[tuple[Sequence[Label], Sequence[Detection]]]) -> DetectionMatches:
    """Matches each photo's detections to its labels. A label can be hit once, and a second hit is a false positive."""
    photo_count, object_count, matches = 0, 0, []
    for labels, detections in results:
        optional = is_optional(labels)
        object_count += int((~optional).sum())
        matches += [MatchResult(photo_count, *pair) for pair in _match_photo(labels, optional, detections)]
        photo_count += 1
    return DetectionMatches(photo_count, object_count, sorted(matches, key=lambda match: -match.detection.score))


def select_afloat(detections: Iterable[Detection]) -> list[Detection]:
    """Returns the detections on water. The others raise no alarm, so they are neither hits nor false positives."""
    return [detection for detection in detections if detection.surface == Surface.WATER]


def is_optional(labels: Sequence[Label]) -> np.ndarray:
    """Returns which labels count as neither hit nor miss: ignored areas, and people aboard a boat."""
    is_aboard = contains_center(
        [label.box for label in labels], [label.box for label in labels if label.kind == "boat"]
    )
    return np.array(
        [
            label.ignore or (label.kind == "person" and in_boats.any())
            for label, in_boats in zip(labels, is_aboard, strict=True)
        ],
        bool,
    )


def _match_photo(
    labels: Sequence[Label], optional: np.ndarray, detections: Sequence[Detection]
) -> Iterable[tuple[Detection, Label | None]]:
    ranked = sorted(select_afloat(detections), key=lambda detection: -detection.score)
    boxes, label_boxes = [detection.box for detection in ranked], [label.box for label in labels]
    is_unmatched = np.ones(len(labels), bool)
    for detection, has_center_in, overlap in zip(
        ranked, contains_center(boxes, label_boxes, SLACK_PX), compute_iou(boxes, label_boxes), strict=True
    ):
        if not (has_center_in & is_unmatched).any():
            yield detection, None
        elif not optional[best := int(np.where(has_center_in & is_unmatched, overlap, -1).argmax())]:
            is_unmatched[best] = False
            yield detection, labels[best]
