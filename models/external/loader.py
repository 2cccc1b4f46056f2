"""Resolves the settings of an external model, and loads its detector on each worker."""

import functools
import weakref
from collections.abc import Callable
from copy import replace
from dataclasses import dataclass
from pathlib import Path

from ...schemas.errors import DeviceUnavailableError
from ...schemas.object_detector import DetectorReference, ObjectDetector
from ...schemas.scan import ScanSettings
from ..detector.stages import NetworkStage, Stage
from .class_table import ClassTable
from .engine import ExternalEngine
from .layouts import OnnxFormat, Scoring
from .onnx_detector import OnnxDetector, identify_format, list_weight_files
from .stages import build_external_stages

DEFAULT_THRESHOLD, DEFAULT_TILE_PX = 0.5, 640  # of a Python detector
MIN_SCORE = 0.05  # fainter boxes do not help the tracker
ANCHOR_NMS_IOU = 0.5  # for a model that gives many boxes for each object
DUPLICATE_NMS_IOU = 0.9  # for one that gives one, which may be repeated with a second class

_references: weakref.WeakValueDictionary[int, DetectorReference] = weakref.WeakValueDictionary()


@dataclass(frozen=True)
class ExternalModel:
    """A picklable reference to an ONNX export or a Python detector."""

    name: str
    load_detector: Callable[[], ObjectDetector]
    classes: ClassTable
    threshold: float  # at normal sensitivity
    tile_size: tuple[int, int] | None  # width and height; None runs on whole frames only
    onnx_format: OnnxFormat | None = None

    @classmethod
    def from_settings(cls, settings: ScanSettings) -> "ExternalModel":
        """Resolves `model`, `model_classes`, `model_threshold` and `model_tile`.

        Raises:
            ModelError: The file is missing, damaged or of an unknown layout.
            InvalidSettingError: `model_classes` does not fit the model.
            DeviceUnavailableError: `device` is "gpu" for an ONNX file.
        """
        if isinstance(source := settings.model, DetectorReference):
            onnx_format, load_detector = None, functools.partial(getattr, source, "detector")
            names, threshold, tile_size = source.detector.class_names, DEFAULT_THRESHOLD, (DEFAULT_TILE_PX,) * 2
        else:
            if settings.device == "gpu":
                raise DeviceUnavailableError("--device gpu: an ONNX model runs on the CPU; omit the flag")
            onnx_format = identify_format(path := Path(str(source)))
            load_detector = functools.partial(OnnxDetector, path, onnx_format)
            names, threshold = onnx_format.class_names, onnx_format.layout.default_threshold
            tile_size = onnx_format.preprocessing.width, onnx_format.preprocessing.height
        if settings.model_tile is not None:
            scale = settings.model_tile / max(tile_size)
            tile_size = (round(scale * tile_size[0]), round(scale * tile_size[1])) if scale else None
        # Ultralytics keeps its names in a dict by id.
        names = [str(names[class_id]) for class_id in range(len(names))]
        classes = ClassTable.from_names(names, settings.model_classes)
        size = (tile_size[0], tile_size[1]) if tile_size else None
        return cls(str(source), load_detector, classes, settings.model_threshold or threshold, size, onnx_format)

    @property
    def stages(self) -> tuple[Stage | NetworkStage, ...]:
        return build_external_stages(self.tile_size)

    def load_engine(self) -> ExternalEngine:
        layout = self.onnx_format and self.onnx_format.layout
        has_anchors = layout and not layout.is_normalized and layout.scoring is not Scoring.SCORE_AND_CLASS
        nms_iou = ANCHOR_NMS_IOU if has_anchors else DUPLICATE_NMS_IOU
        min_score = min(MIN_SCORE, self.threshold / 4)
        return ExternalEngine(self.name, self.load_detector(), self.classes, min_score, nms_iou)

    def describe(self) -> str:
        """Returns the layout, the settings in force and the class table, on several lines."""
        layout = self.onnx_format.layout.name if self.onnx_format else "Python detector"
        views = "whole frames" + (" and {}x{} px tiles".format(*self.tile_size) if self.tile_size else "")
        heading = f"{self.name}: {layout}, on {views}, threshold {self.threshold:g}. Its POD is unknown."
        return "\n  ".join([f"{heading} Kinds (--model-classes):", *self.classes.format_rows()])

    def bind_to_process(self, reference: DetectorReference) -> "ExternalModel":
        """Returns a copy that is pickled without its detector, and works in this process while `reference` lives.

        Beam pickles a graph even to run it locally, and a detector may hold a session that cannot be pickled.
        """
        _references[id(reference)] = reference
        return replace(self, load_detector=functools.partial(_get_bound_detector, id(reference)))

    def stage_for_workers(self, stage_files: Callable[[list[Path]], Callable[[], Path]]) -> "ExternalModel":
        """Returns a copy that loads its graph from the directory that `stage_files` provides on each worker."""
        if not self.onnx_format:
            return self
        get_directory = stage_files(list_weight_files(path := Path(self.name)))
        return replace(self, load_detector=functools.partial(_load_staged, get_directory, path.name, self.onnx_format))


def _get_bound_detector(key: int) -> ObjectDetector:
    return _references[key].detector


def _load_staged(get_directory: Callable[[], Path], name: str, onnx_format: OnnxFormat) -> OnnxDetector:
    return OnnxDetector(get_directory() / name, onnx_format)
