"""An ONNX export as an `ObjectDetector`."""

import functools
from pathlib import Path

import numpy as np

from ...schemas.errors import ModelError
from .detr import identify_deployed_format, identify_transformers_format
from .layouts import OnnxFormat, Prediction
from .onnx_graph import OnnxGraph, summarize_error
from .yolo import identify_yolo_format

EXTERNAL_DATA_SUFFIXES = ".data", "_data"


class OnnxDetector:
    def __init__(self, path: Path, onnx_format: OnnxFormat) -> None:
        self._graph, self._format, self.class_names = _load_graph(path), onnx_format, onnx_format.class_names

    def predict(self, image: np.ndarray, /) -> Prediction:
        """Returns every row of the graph's output, before non-maximum suppression."""
        prepared = self._format.preprocessing.prepare_image(image)
        prediction = self._format.decode_outputs(self._graph.run(prepared.tensor), prepared.size)
        return prediction._replace(xyxy=prepared.to_image_pixels(prediction.xyxy))


def identify_format(path: Path) -> OnnxFormat:
    """Returns the format of the export at `path`. Raises ModelError, with its shapes, if that is not a known one."""
    graph = _load_graph(path)
    try:
        for identify in (identify_deployed_format, identify_transformers_format, identify_yolo_format):
            if graph.image_shape and (onnx_format := identify(graph)):
                return onnx_format
    except RuntimeError as error:
        raise ModelError(f"{path}: it cannot be run: {summarize_error(error)} ({graph.describe_shapes()})") from error
    raise ModelError(
        f"{path}: this is not a YOLO or DETR layout that seaspot knows: {graph.describe_shapes()}. "
        "Export it as docs/own-model.md describes, or wrap it in a Python detector"
    )


def list_weight_files(path: Path) -> list[Path]:
    """Returns the graph, and the files beside it in which PyTorch or Optimum stored its weights."""
    candidates = path, *(path.with_name(path.name + suffix) for suffix in EXTERNAL_DATA_SUFFIXES)
    return [candidate for candidate in candidates if candidate.is_file()]


def _load_graph(path: Path) -> OnnxGraph:
    return _load_graph_version(path, path.is_file() and (path.resolve(), path.stat().st_mtime_ns))


@functools.lru_cache(maxsize=1)  # a scan asks again for each batch of files
def _load_graph_version(path: Path, version: object) -> OnnxGraph:
    return OnnxGraph(path)
