"""The composite transform of the pixel stage."""

import hashlib
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

import apache_beam as beam
import numpy as np
from apache_beam.pvalue import PCollection

from ..connectors.media.arrays import split_array_into_batches
from ..models.model import Model
from ..schemas.events import Thumbnail, WindowAnalyzed
from ..schemas.frame_batch import FrameBatch
from ..schemas.scan import ModelSource, ScanSettings
from ..schemas.window import Window
from .detect import ExtractThumbnails, RunDetectorStages

# Of the threshold. Every sighting that repeated detections could confirm as a contact then has a thumbnail.
THUMBNAIL_SCORE_FRACTION = 0.6


class DetectionOutputs(NamedTuple):
    """The PCollections that `DetectObjects` returns."""

    windows: PCollection  # every `Window`, searched or not, with its sightings and no pixels
    unsearched: PCollection  # the windows that have an `unsearched_reason`
    thumbnails: PCollection  # ((feed, sequence), `Thumbnail`)
    events: PCollection  # `WindowAnalyzed`: a window together with its JPEGs, as a mission stores it


class DetectObjects(beam.PTransform):
    """Runs the detector on each window, and returns `DetectionOutputs`.

    Its steps fuse with the one before it, so that pixels stay on their worker: put no shuffle, Flatten or state
    between `ReadVideo` and this transform. An input element is a `FrameBatch`, a uint8 BGR array as `ReadVideo`
    accepts, or a `(feed_name, array)` pair. Each array is a feed, named after its content if it has no name.

    Args:
        model: A model directory or an .onnx file that every worker can read, a picklable `ObjectDetector`, or None for
            the bundled model. A `Model` is used as it is, and the other settings are then ignored.
        preset, device, sensitivity, model_classes, model_threshold, model_tile: As in `ScanSettings`.
        fps: The frame rate of video arrays.

    Raises:
        InvalidSettingError, ModelError, DeviceUnavailableError: An argument cannot be used.
    """

    def __init__(
        self,
        model: Model | ModelSource = None,
        *,
        preset: Literal["default", "paper"] = ScanSettings.preset,
        device: Literal["auto", "cpu", "gpu"] = ScanSettings.device,
        sensitivity: Literal["low", "normal", "high"] = ScanSettings.sensitivity,
        fps: float = ScanSettings.fps,
        **model_settings: Any,
    ) -> None:
        super().__init__()
        self._model = resolve_model(model, preset=preset, device=device, sensitivity=sensitivity, **model_settings)
        self._fps = ScanSettings(fps=fps).fps

    def expand(self, input_or_inputs: PCollection) -> Any:
        model = self._model
        min_thumbnail_score = 0 if model.card.kind == "classifier" else THUMBNAIL_SCORE_FRACTION * model.threshold
        events: Any = (
            input_or_inputs
            | "ToFrameBatches" >> beam.FlatMap(_to_frame_batches, self._fps)
            | RunDetectorStages(model)
            | ExtractThumbnails(min_thumbnail_score)
        )
        windows = events | "Windows" >> beam.Map(_get_window)
        unsearched = windows | "Unsearched" >> beam.Filter(_is_unsearched)
        return DetectionOutputs(windows, unsearched, events | "Thumbnails" >> beam.FlatMap(_iter_thumbnails), events)


def resolve_model(model: Model | ModelSource, **settings: Any) -> Model:
    """Returns `model` if it is loaded already, and otherwise loads it with those fields of `ScanSettings`."""
    if isinstance(model, Model):
        return model
    return Model.from_settings(ScanSettings(model=model, **settings))


def _to_frame_batches(element: Any, fps: float) -> Iterator[FrameBatch]:
    match element:
        case FrameBatch():
            yield element
        case np.ndarray():
            digest = hashlib.sha256(element.tobytes()).hexdigest()[:16]
            yield from split_array_into_batches(f"array-{digest}", element, fps)
        case (str(feed), np.ndarray() as array):
            yield from split_array_into_batches(feed, array, fps)
        case _:
            expected = "a FrameBatch, an array or a (feed_name, array) pair; read files with ReadVideo"
            raise TypeError(f"DetectObjects got a {type(element).__name__}; expected {expected}")


def _get_window(event: WindowAnalyzed) -> Window:
    return event.window


def _is_unsearched(window: Window) -> bool:
    return window.unsearched_reason is not None


def _iter_thumbnails(event: WindowAnalyzed) -> Iterator[tuple[tuple[str, int], Thumbnail]]:
    for thumbnail in event.thumbnails:
        yield (event.window.feed, event.window.sequence), thumbnail
