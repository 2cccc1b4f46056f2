"""Recall for each kind of object and each size in pixels, with confidence intervals."""

import itertools
import math
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ....schemas.detection import KINDS
from ....schemas.labels import Label
from .detection_metrics import DetectionMatches, is_optional
from .intervals import Interval, compute_proportion_interval

ALL_OBJECTS = "all"
SIZE_EDGES_PX = 0, 8, 16, 32, 96, math.inf  # of the square root of a box's area; COCO's edges are 32 and 96
SIZE_NAMES = {
    high: f"under {high} px" if not low else f"{low} px and over" if high == math.inf else f"{low} to {high} px"
    for low, high in itertools.pairwise(SIZE_EDGES_PX)
}


class GroupRecall(NamedTuple):
    group: str  # ALL_OBJECTS, a kind, or one of SIZE_NAMES
    objects: int
    found: int
    interval: Interval


def compute_recall_by_group(
    labels_by_photo: Iterable[Sequence[Label]], scores: DetectionMatches, threshold: float
) -> list[GroupRecall]:
    """Returns a row for each group that has objects. An object is found whatever kind its detection has."""
    object_counts = _count_groups(
        label for labels in labels_by_photo for label in itertools.compress(labels, ~is_optional(labels))
    )
    found_counts = _count_groups(
        match.label for match in scores.matches if match.label and match.detection.score >= threshold
    )
    return [
        GroupRecall(group, count, found_counts[group], compute_proportion_interval(found_counts[group], count))
        for group in (ALL_OBJECTS, *KINDS, *SIZE_NAMES.values())
        if (count := object_counts[group])
    ]


def _count_groups(labels: Iterable[Label]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for label in labels:
        size_name = next(name for high, name in SIZE_NAMES.items() if label.box.size < high)
        counts.update((ALL_OBJECTS, label.kind, size_name))
    return counts
