"""Decodes object maps into scored boxes."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import cv2
import numpy as np

from ...schemas.detection import KINDS, Kind
from ..ops.probability import logit, softmax
from .outputs import KIND, LOG_SIZE, OFFSET, SCORE, SIZE_UNIT_PX

MAX_DETECTIONS = 1000  # in one frame
PADDING_PX = 2  # keeps one pixel of jitter from splitting a very small object in two


class Candidates(NamedTuple):
    """One row for each box."""

    boxes: np.ndarray  # left, top, width, height
    logits: np.ndarray
    kind_logits: np.ndarray

    @classmethod
    def concatenate(cls, parts: Sequence["Candidates"]) -> "Candidates":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    @property
    def centers(self) -> np.ndarray:
        return self.boxes[:, :2] + self.boxes[:, 2:] / 2

    @property
    def sizes(self) -> np.ndarray:
        return np.sqrt(self.boxes[:, 2] * self.boxes[:, 3])

    def select(self, indexes: np.ndarray | np.intp) -> "Candidates":
        return Candidates(*(column[indexes] for column in self))

    def transform(self, scale: float, left: float, top: float) -> "Candidates":
        return self._replace(boxes=self.boxes * scale + [left, top, 0, 0])


def decode_object_map(objects: np.ndarray, stride: int, min_score: float) -> Candidates:
    """Returns a box for every cell over `min_score`. `objects` has rows, columns and channels.

    A map with two more axes holds a block of cells at each position. There is no search for local maxima, which
    would lose one of two adjacent swimmers.
    """
    indexes = np.unravel_index(np.flatnonzero(objects[..., SCORE] > logit(min_score)), objects.shape[:-1])
    cells, positions = objects[indexes].astype(float), np.column_stack(indexes[1::-1])
    if len(indexes) == 4:
        positions = positions * objects.shape[3:1:-1] + np.column_stack(indexes[:1:-1])
    sides = SIZE_UNIT_PX * np.exp(cells[:, LOG_SIZE].clip(-2, 4))
    centers = (positions + 0.5 + cells[:, OFFSET]) * stride
    return Candidates(np.hstack([centers - sides / 2, sides]), cells[:, SCORE], cells[:, KIND])


def decode_kind(logits: np.ndarray, min_probability: float) -> Kind:
    """Returns the likeliest kind, or "object" if its probability is under `min_probability`."""
    return KINDS[logits.argmax()] if softmax(logits).max() >= min_probability else "object"


def pad_boxes(boxes: Any) -> Any:
    return np.reshape(boxes, (-1, 4)) + np.array([-1, -1, 2, 2]) * PADDING_PX


def apply_nms(candidates: Candidates, max_iou: float) -> Candidates:
    """Greedy non-maximum suppression. The result is sorted by descending score."""
    padded = pad_boxes(candidates.boxes)
    ranks = candidates.logits - candidates.logits.min(initial=0) + 1  # OpenCV needs positive scores
    indexes = cv2.dnn.NMSBoxes(padded.tolist(), ranks.tolist(), 0, max_iou, top_k=8 * MAX_DETECTIONS)
    return candidates.select(np.array(indexes[:MAX_DETECTIONS], int))
