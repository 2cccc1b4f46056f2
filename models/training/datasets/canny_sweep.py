"""The sweep that chooses Canny's thresholds."""

from collections.abc import Iterable
from typing import NamedTuple

import cv2
import numpy as np

from ....schemas.dataset import EdgeMean

THRESHOLD_STEP = 50  # between pairs, and between the two thresholds of a pair
LOW_THRESHOLDS = range(THRESHOLD_STEP, 501, THRESHOLD_STEP)
MAX_NEGATIVE_MEAN = 1.0  # of 255
MIN_POSITIVE_FRACTION = 0.25  # of the positives' first mean


class SweepRow(NamedTuple):
    canny_low: int
    canny_high: int
    positive: float
    negative: float


def compute_edge_means(gray: np.ndarray) -> np.ndarray:
    """Returns the mean value of the edge image at each of `LOW_THRESHOLDS`."""
    gradient_x, gradient_y = cv2.spatialGradient(gray, borderType=cv2.BORDER_REPLICATE)
    return np.array(
        [cv2.mean(cv2.Canny(gradient_x, gradient_y, low, low + THRESHOLD_STEP))[0] for low in LOW_THRESHOLDS]
    )


def build_sweep_table(cells: Iterable[EdgeMean]) -> list[SweepRow]:
    """Returns one row per threshold pair, with each class's mean pooled over the folds in `cells`."""
    cells = list(cells)

    def compute_mean(low: int, positive: bool) -> float:
        pooled = [cell for cell in cells if (cell.canny_low, cell.positive) == (low, positive)]
        return sum(cell.mean * cell.image_count for cell in pooled) / sum(cell.image_count for cell in pooled)

    return [
        SweepRow(low, low + THRESHOLD_STEP, compute_mean(low, True), compute_mean(low, False)) for low in LOW_THRESHOLDS
    ]


def select_canny_thresholds(table: list[SweepRow]) -> SweepRow:
    """Returns the first pair that leaves negatives almost edge-free, or the last that retains the positives' edges."""
    usable = [row for row in table if row.positive >= MIN_POSITIVE_FRACTION * table[0].positive]
    return next((row for row in usable if row.negative <= MAX_NEGATIVE_MEAN), usable[-1])
