"""Recognizes the exports of Ultralytics' packages: one table of boxes, with class names in the file's metadata."""

import ast
import math
from copy import replace
from typing import Any

import msgspec
import numpy as np

from ...schemas.errors import ModelError
from . import layouts
from .class_table import list_class_names
from .layouts import Layout, OnnxFormat
from .onnx_graph import OnnxGraph
from .preprocessing import Preprocessing, Resize

DEFAULT_SIDE_PX = 640
STRIDE_SETS = (8, 16, 32), (4, 8, 16, 32), (8, 16, 32, 64), (16, 32)  # the standard, P2, P6 and tiny heads
V5_ANCHORS_PER_CELL = 3
MAX_NORMALIZED_VALUE = 1.5
TASKS_WITH_BOXES = "detect", "segment", "pose"


def identify_yolo_format(graph: OnnxGraph) -> OnnxFormat | None:
    """Returns the format of `graph`, or None if its output for a blank image fits no known layout.

    Raises:
        ModelError: The metadata is malformed, or names a task that gives no upright boxes.
    """
    if (task := graph.metadata.get("task", "detect")) not in TASKS_WITH_BOXES:
        raise ModelError(f"{graph.path}: its task is {task!r}; export a 'detect' model ({graph.describe_shapes()})")
    names = _read_metadata(graph, "names", dict[int, str] | list[str], [])
    preprocessing = _get_preprocessing(graph)
    blank = preprocessing.prepare_image(np.full((preprocessing.height, preprocessing.width, 3), 128, np.uint8))
    outputs = graph.run(blank.tensor)
    if outputs[0].ndim != 3:
        return None
    has_extra_columns = bool(names) and (task != "detect" or any(output.ndim == 4 for output in outputs))
    if not (layout := _identify_layout(outputs[0][0], len(names), has_extra_columns, blank.size)):
        return None
    if layout.is_normalized:
        preprocessing = replace(preprocessing, resize=Resize.STRETCH)
    class_count = len(names) or _count_classes(layout, outputs[0][0])
    onnx_format = OnnxFormat(layout, preprocessing, (0,), list_class_names(names, class_count), class_count or None)
    scores = onnx_format.decode_outputs(outputs, blank.size).scores
    return onnx_format if np.all((scores >= 0) & (scores <= 1)) else None


def _get_preprocessing(graph: OnnxGraph) -> Preprocessing:
    assert graph.image_shape
    height, width = graph.image_shape[2:]
    if height and width:
        return Preprocessing(Resize.LETTERBOX, width, height)
    stride = _read_metadata(graph, "stride", int, 32)
    sides = _read_metadata(graph, "imgsz", tuple[int, int], (DEFAULT_SIDE_PX, DEFAULT_SIDE_PX))
    height, width = (math.ceil(side / stride) * stride for side in sides)
    return Preprocessing(Resize.LETTERBOX, width, height, stride)


def _identify_layout(table: np.ndarray, name_count: int, has_extra: bool, size: tuple[int, int]) -> Layout | None:
    """Shapes alone are ambiguous: six columns fit a one-class YOLOv5, a two-class RT-DETR and any end-to-end model."""
    row_count, column_count = table.shape
    cell_counts = {sum((size[0] // stride) * (size[1] // stride) for stride in strides) for strides in STRIDE_SETS}

    def fits(length: int, expected: int) -> bool:
        return length >= expected if has_extra else length == expected

    has_cell_columns = column_count in cell_counts and 4 < row_count < column_count
    if has_cell_columns and (not name_count or fits(row_count, 4 + name_count)):
        return layouts.YOLO_V8
    is_normalized = 0 < np.abs(table[:, :4]).max(initial=0) <= MAX_NORMALIZED_VALUE
    has_anchor_rows = row_count / V5_ANCHORS_PER_CELL in cell_counts
    if fits(column_count, 6) and not has_anchor_rows and np.isin(table[:, 5], range(name_count or 10_000)).all():
        return layouts.ULTRALYTICS_RT_DETR if is_normalized else layouts.YOLO_END_TO_END
    if not name_count:
        return layouts.YOLO_V5 if has_anchor_rows and column_count > 5 and not is_normalized else None
    if is_normalized and column_count == 4 + name_count:
        return layouts.ULTRALYTICS_RT_DETR_SCORES
    if fits(column_count, 5 + name_count):
        return layouts.YOLO_V5
    return layouts.YOLO_V8 if row_count == 4 + name_count else None  # a head with other strides


def _count_classes(layout: Layout, table: np.ndarray) -> int:
    """Returns 0 if the layout does not show the number."""
    return {layouts.YOLO_V8: table.shape[0] - 4, layouts.YOLO_V5: table.shape[1] - 5}.get(layout, 0)


def _read_metadata(graph: OnnxGraph, key: str, value_type: Any, default: Any) -> Any:
    """The exporters store each value as its Python literal."""
    if key not in graph.metadata:
        return default
    try:
        return msgspec.convert(ast.literal_eval(graph.metadata[key]), value_type, str_keys=False, strict=False)
    except (ValueError, SyntaxError) as error:
        raise ModelError(f"{graph.path}: its metadata {key!r} is malformed: {error}") from error
