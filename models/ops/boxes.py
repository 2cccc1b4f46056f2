"""Pairwise overlap of boxes. Each result has a row for each of `boxes` and a column for each of `other_boxes`."""

from collections.abc import Sequence

import numpy as np

from ...schemas.detection import Box


def compute_ioa(boxes: Sequence[Box], other_boxes: Sequence[Box]) -> np.ndarray:
    """Returns the intersection over area: the fraction of each box that lies inside each other box."""
    intersection, area, _ = _compute_areas(boxes, other_boxes)
    return intersection / area


def compute_iou(boxes: Sequence[Box], other_boxes: Sequence[Box]) -> np.ndarray:
    """Returns the intersection over union."""
    intersection, area, other_area = _compute_areas(boxes, other_boxes)
    return intersection / (area + other_area - intersection)


def contains_center(boxes: Sequence[Box], other_boxes: Sequence[Box], slack: float = 0) -> np.ndarray:
    """Returns whether each box's center lies inside each other box, enlarged by `slack` pixels on every side."""
    a, b = _broadcast_pairs(boxes, other_boxes)
    offset = a[..., :2] + a[..., 2:] / 2 - b[..., :2] - b[..., 2:] / 2
    is_within = np.abs(offset) <= b[..., 2:] / 2 + slack
    return is_within[..., 0] & is_within[..., 1]


def _compute_areas(boxes: Sequence[Box], other_boxes: Sequence[Box]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Returns the areas of the intersections, of `boxes` and of `other_boxes`."""
    a, b = _broadcast_pairs(boxes, other_boxes)
    width, height = (
        (np.minimum(a[..., i] + a[..., i + 2], b[..., i] + b[..., i + 2]) - np.maximum(a[..., i], b[..., i])).clip(0)
        for i in (0, 1)
    )
    return width * height, (a[..., 2] * a[..., 3]).clip(1e-9), b[..., 2] * b[..., 3]


def _broadcast_pairs(boxes: Sequence[Box], other_boxes: Sequence[Box]) -> tuple[np.ndarray, np.ndarray]:
    return np.array(boxes, float).reshape(-1, 1, 4), np.array(other_boxes, float).reshape(1, -1, 4)
