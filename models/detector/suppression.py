"""Non-maximum suppression of sightings, by intersection over union and over the smaller box."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from ...schemas.detection import Detection, Sighting, Surface
from ..ops.assignment import MAX_PERSON_SIZE_RATIO, MAX_SIZE_RATIO
from ..ops.boxes import compute_ioa, compute_iou
from .config import DetectorConfig


def suppress_duplicates(sightings: Sequence[Sighting], config: DetectorConfig, decay: float) -> list[Sighting]:
    """Returns the sightings, best first. One that is a duplicate in half of its frames has its score decayed.

    The factor is `decay` × (1 - IoU), as in linear Soft-NMS. A sighting ashore never suppresses one on water.
    """
    ranked = sorted(sightings, key=lambda sighting: (sighting.surface != Surface.WATER, -sighting.weight))
    by_frame: dict[int, dict[int, Detection]] = defaultdict(dict)
    for index, sighting in enumerate(ranked):
        for detection in sighting.detections:
            by_frame[detection.frame][index] = detection
    votes, overlaps = np.zeros(len(ranked)), np.zeros(len(ranked))
    for detections in by_frame.values():
        if len(indexes := list(detections)) > 1:
            is_duplicate, overlap = _find_duplicates(list(detections.values()), config)
            votes[indexes] += is_duplicate
            overlaps[indexes] = np.maximum(overlaps[indexes], overlap)
    results = [
        sighting.map_scores((decay * (1 - overlap)).__mul__) if 2 * count >= len(sighting.detections) else sighting
        for sighting, count, overlap in zip(ranked, votes, overlaps.tolist(), strict=True)
    ]
    results = [sighting for sighting in results if sighting.best.score >= config.min_output_score]
    return sorted(results, key=lambda sighting: -sighting.weight)


def _find_duplicates(ranked: Sequence[Detection], config: DetectorConfig) -> tuple[np.ndarray, np.ndarray]:
    """Greedy suppression in one frame. Also returns each box's greatest IoU with a better one.

    Anywhere in a vessel's box may be water, so a person in it, or anything far smaller, is not one of its parts.
    """
    boxes = [detection.box for detection in ranked]
    sizes, is_person = np.array([box.size for box in boxes]), np.array([item.kind == "person" for item in ranked])
    iou, ioa, ratio = compute_iou(boxes, boxes), compute_ioa(boxes, boxes), sizes / sizes[:, None]
    max_ratio = np.where(is_person, MAX_PERSON_SIZE_RATIO, MAX_SIZE_RATIO)
    may_be_swimmer = is_person[:, None] & ~is_person & (ratio > 1)
    may_be_same = ~may_be_swimmer & (ratio < max_ratio) & (ratio > 1 / MAX_PERSON_SIZE_RATIO)
    is_match = (iou > config.nms_iou) | (may_be_same & (np.maximum(ioa, ioa.T) > config.nms_ios))
    is_duplicate = np.zeros(len(ranked), bool)
    for worse, better in zip(*np.nonzero(np.tril(is_match, -1)), strict=True):
        is_duplicate[worse] |= not is_duplicate[better]
    return is_duplicate, np.tril(iou, -1).max(axis=1)
