"""Runs an `ObjectDetector` as an engine, and checks what it returns."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...schemas.errors import ModelError
from ...schemas.object_detector import ObjectDetector
from ..runtime.engine import NetworkInput, build_batch
from .class_table import ClassTable
from .tiling import suppress_non_maxima

_PREDICT_LOCK = threading.Lock()  # a user's detector need not be thread-safe


@dataclass(frozen=True)
class ExternalEngine:
    """Returns, for each BGR input, rows of x1, y1, x2, y2, score and the kind's index."""

    name: str
    detector: ObjectDetector
    classes: ClassTable
    min_score: float
    nms_iou: float

    def __call__(self, inputs: Sequence[NetworkInput]) -> list[np.ndarray]:
        return [self._detect_objects(build_batch([network_input])[0]) for network_input in inputs]

    def _detect_objects(self, bgr: np.ndarray) -> np.ndarray:
        with _PREDICT_LOCK:
            rows = self._validate_prediction(self.detector.predict(bgr))
        rows = rows[rows[:, 4] >= self.min_score]
        rows[:, :4] = rows[:, :4].clip(0, np.tile(bgr.shape[1::-1], 2))
        rows[:, 5] = self.classes.get_kind_indexes(rows[:, 5])
        has_area = (rows[:, 2:4] > rows[:, :2]).all(axis=1)  # a box may lie in a letterbox's padding
        return suppress_non_maxima(rows[has_area & (rows[:, 5] >= 0)], self.nms_iou)

    def _validate_prediction(self, prediction: Any) -> np.ndarray:
        """Returns its rows. Dropping invalid ones would make a faulty model's frames count as searched and empty."""
        try:
            xyxy, scores, class_ids = (np.asarray(values, float) for values in prediction)
            rows = np.column_stack([xyxy.reshape(len(scores), 4), scores, class_ids]).reshape(len(scores), 6)
        except (TypeError, ValueError) as error:
            expected = "(xyxy, scores, class_ids), of shapes (n, 4), (n,) and (n,)"
            raise ModelError(f"{self.name}: predict must return {expected}: {error}") from error
        if not np.isfinite(rows).all():
            raise ModelError(f"{self.name}: its output holds NaN or infinity")
        if len(invalid := scores[(scores < 0) | (scores > 1)]):
            raise ModelError(f"{self.name}: it gave a score of {invalid[0]:g}; scores must be from 0 to 1")
        return rows
