"""The output layouts of exported detectors, and the decoding of each."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

import numpy as np
from scipy.special import expit, softmax

from .preprocessing import Preprocessing


class Prediction(NamedTuple):
    xyxy: np.ndarray
    scores: np.ndarray
    class_ids: np.ndarray


class Scoring(Enum):
    """What follows the four box values in each row of a layout's table."""

    CLASS_SCORES = auto()
    OBJECTNESS = auto()  # objectness, then class scores that it multiplies
    SCORE_AND_CLASS = auto()  # one score, then a class id
    SIGMOID = auto()  # class logits
    SOFTMAX = auto()  # class logits, then one for "no object"


@dataclass(frozen=True)
class Layout:
    name: str
    scoring: Scoring
    default_threshold: float  # that of the exporter's own library
    has_corners: bool = False  # boxes are x1, y1, x2, y2, and otherwise center x, center y, width, height
    is_normalized: bool = False  # boxes are fractions of the input's size, and otherwise its pixels
    is_transposed: bool = False  # each box is a column


YOLO_V5 = Layout("YOLOv5", Scoring.OBJECTNESS, 0.25)
YOLO_V8 = Layout("YOLOv8 or YOLO11", Scoring.CLASS_SCORES, 0.25, is_transposed=True)
YOLO_END_TO_END = Layout("end-to-end YOLO", Scoring.SCORE_AND_CLASS, 0.25, has_corners=True)
ULTRALYTICS_RT_DETR = Layout("Ultralytics RT-DETR", Scoring.SCORE_AND_CLASS, 0.25, is_normalized=True)
ULTRALYTICS_RT_DETR_SCORES = Layout("Ultralytics RT-DETR", Scoring.CLASS_SCORES, 0.25, is_normalized=True)
DETR = Layout("DETR", Scoring.SOFTMAX, 0.5, is_normalized=True)
RT_DETR = Layout("RT-DETR or D-FINE", Scoring.SIGMOID, 0.5, is_normalized=True)
RT_DETR_DEPLOYED = Layout("RT-DETR or D-FINE with its postprocessor", Scoring.SCORE_AND_CLASS, 0.5, has_corners=True)


@dataclass(frozen=True)
class OnnxFormat:
    """Everything but the graph that is needed to run an export."""

    layout: Layout
    preprocessing: Preprocessing
    output_indexes: tuple[int, ...]  # the outputs that form the table, in the order of its columns
    class_names: tuple[str, ...]  # by class id; "" for a class without a name
    class_count: int | None = None  # mask coefficients or keypoints may follow the classes; None if none do

    def decode_outputs(self, outputs: Sequence[np.ndarray], input_size: tuple[int, int]) -> Prediction:
        """Returns each row's best class, and its box in input pixels. `outputs` are those of the graph."""
        layout, parts = self.layout, [outputs[index][0].astype(np.float32) for index in self.output_indexes]
        table = parts[0].T if layout.is_transposed else np.column_stack(parts)
        boxes, columns = table[:, :4], table[:, 4:]
        if not layout.has_corners:
            boxes = np.hstack([boxes[:, :2] - boxes[:, 2:] / 2, boxes[:, :2] + boxes[:, 2:] / 2])
        if layout.is_normalized:
            boxes = boxes * np.tile(input_size, 2)
        match layout.scoring:
            case Scoring.SCORE_AND_CLASS:
                return Prediction(boxes, columns[:, 0], columns[:, 1])
            case Scoring.CLASS_SCORES:
                scores = columns[:, : self.class_count]
            case Scoring.OBJECTNESS:
                scores = columns[:, :1] * columns[:, 1:][:, : self.class_count]
            case Scoring.SIGMOID:
                scores = expit(columns)
            case Scoring.SOFTMAX:
                scores = softmax(columns, axis=1)[:, :-1]
        return Prediction(boxes, scores.max(axis=1), scores.argmax(axis=1))
