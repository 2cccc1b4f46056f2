"""The region detector as a tile classifier. The published minimum area exceeds a tile, so thresholds are fitted."""

import dataclasses
from collections.abc import Iterable

import cv2
import numpy as np

from ....schemas.dataset import EdgeMean
from ....schemas.metrics import ConfusionMatrix
from ...regions import PUBLISHED_THRESHOLDS, RegionThresholds, find_polygons
from ..datasets.canny_sweep import build_sweep_table, select_canny_thresholds
from .data import TileSet

PERIMETERS_PX = np.array([0, 8, 16, 32, 64, 125, 250, 500])
AREAS_PX2 = np.array([0, 5, 10, 20, 40, 80, 160, 320, 640, 1250, 2500, 5000])


def fit_region_thresholds(training: TileSet, sweep: Iterable[EdgeMean]) -> RegionThresholds:
    """Returns the sweep's Canny thresholds, with the minimum perimeter and area that maximize training accuracy."""
    low, high, *_ = select_canny_thresholds(build_sweep_table(sweep))
    unbounded = RegionThresholds(low, high, 0, PUBLISHED_THRESHOLDS.min_sides, 0)
    correct_counts = np.zeros((len(PERIMETERS_PX), len(AREAS_PX2)), int)
    for gray, positive in zip(training.gray[..., 0], training.positive, strict=True):
        sizes = [(cv2.arcLength(polygon, True), cv2.contourArea(polygon)) for polygon in find_polygons(gray, unbounded)]
        perimeters, areas = np.reshape(sizes, (-1, 2)).T
        passes = (perimeters >= PERIMETERS_PX[:, None, None]) & (areas >= AREAS_PX2[:, None])
        correct_counts += passes.any(axis=-1) == positive
    row, column = np.unravel_index(correct_counts.argmax(), correct_counts.shape)
    return dataclasses.replace(unbounded, min_perimeter_px=int(PERIMETERS_PX[row]), min_area_px2=int(AREAS_PX2[column]))


def evaluate_region_detector(sample: TileSet, thresholds: RegionThresholds) -> ConfusionMatrix:
    return ConfusionMatrix.from_predictions(
        [bool(find_polygons(gray, thresholds)) for gray in sample.gray[..., 0]], sample.positive.tolist()
    )
