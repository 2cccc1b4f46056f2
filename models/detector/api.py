"""The detector on single images. It runs the same stages as a scan, without Beam or TensorFlow."""

import functools
import os
from pathlib import Path
from typing import Any, Literal

import numpy as np
from PIL import Image, ImageOps

from ...connectors.media.limits import MIN_SIDE_PX
from ...connectors.media.photo import has_thermal_metadata, read_photo
from ...schemas.detection import Detection, Surface
from ...schemas.errors import InvalidSettingError, NotFoundError, UnreadableMediaError
from ...schemas.frame_batch import FrameBatch
from ...schemas.image import YuvImage
from ...schemas.scan import ModelSource, ScanSettings
from ...schemas.unsearched import UnsearchedReason
from ...schemas.window import Frame, Window
from ..model import Model
from ..tracking import TrackerConfig
from ..tracking.track_score import exceeds_threshold
from .detections import Detections
from .stages import run_stages

ImageSource = str | os.PathLike[str] | Image.Image | np.ndarray


class Detector:
    """Finds people, boats and other objects on water in single images. One instance may serve several threads.

    Args:
        model: a directory made by `seaspot train`, an .onnx file, an `ObjectDetector`, or None for the bundled model.
        device: "auto" uses a GPU if there is one.
        sensitivity: "high" finds fainter objects, with more false detections.
        **model_settings: `model_classes`, `model_threshold` and `model_tile`, as in `ScanSettings`.

    Raises:
        ModelError: `model` is not a complete detector.
        DeviceUnavailableError: `device` is "gpu" and there is none.
        InvalidSettingError: `device` or `sensitivity` has another value.
    """

    def __init__(
        self,
        model: ModelSource = None,
        device: Literal["auto", "cpu", "gpu"] = "auto",
        sensitivity: Literal["low", "normal", "high"] = "normal",
        **model_settings: Any,
    ) -> None:
        settings = ScanSettings(model=model, device=device, sensitivity=sensitivity, **model_settings)
        self._set_model(Model.from_settings(settings))

    @classmethod
    def from_model(cls, model: Model) -> "Detector":
        """Wraps a resolved `model`. Training uses it before the model card is saved."""
        detector = cls.__new__(cls)
        detector._set_model(model)
        return detector

    def _set_model(self, model: Model) -> None:
        self._model, self._config, self._get_engine = model, model.config, functools.cache(model.load_engine)

    @property
    def threshold(self) -> float:
        """The score from which a detection raises a contact in a scan of photos."""
        return self._model.threshold

    def detect(self, image: ImageSource, min_score: float | None = None) -> Detections:
        """Returns the objects in `image` that would raise an alarm.

        With `min_score` it returns all that reach that score, those on land and in the sky too.
        `image` is a photo's path, a PIL image, or a uint8 BGR array of shape (height, width, 3).

        Raises:
            NotFoundError: the path does not exist.
            UnreadableMediaError: `image` is not a photo, is too small or too large, or has another shape or dtype.
        """
        if min_score is not None and not 0 <= min_score <= 1:
            raise InvalidSettingError(f"min_score must be from 0 to 1, not {min_score}")
        window = self._analyze(*_load_image(image))
        config = TrackerConfig(self.threshold)
        sightings = (
            [item for item in window.sightings if item.surface == Surface.WATER and exceeds_threshold(item, config)]
            if min_score is None
            else [item for item in window.sightings if item.score >= min_score]
        )
        return Detections.from_records([sighting.best for sighting in sightings], window.unsearched_reason)

    __call__ = detect

    def detect_all(self, image: YuvImage) -> list[Detection]:
        """Returns every detection in a decoded image, at any score. Evaluation and calibration use it."""
        return [sighting.best for sighting in self._analyze(image, "", None).sightings]

    def _analyze(self, image: YuvImage, source: str, unsearched_reason: UnsearchedReason | None) -> Window:
        batch = build_photo_batch(image, source).mark_unsearched(unsearched_reason)
        return run_stages(batch, self._config, self._get_engine, self._model.stages).window


def detect(image: ImageSource, min_score: float | None = None) -> Detections:
    """Runs `Detector.detect` with the bundled model and default settings. The model is loaded once."""
    return _get_default_detector().detect(image, min_score)


def build_photo_batch(image: YuvImage, source: str = "") -> FrameBatch:
    return FrameBatch(Window("", source, 0, 0, 0, image.width, image.height, (Frame(1, 0),), is_photo=True), (image,))


@functools.cache
def _get_default_detector() -> Detector:
    return Detector()


def _load_image(image: ImageSource) -> tuple[YuvImage, str, UnsearchedReason | None]:
    """Returns the upright image, its path if it has one, and any reason from its file not to count it as searched."""
    if isinstance(image, str | os.PathLike):
        return _read_file(Path(image))
    if isinstance(image, Image.Image):
        image = np.asarray(ImageOps.exif_transpose(image).convert("RGB"))[..., ::-1]
    if not isinstance(image, np.ndarray):
        raise UnreadableMediaError(f"image must be a path, a PIL image or a NumPy array, not {type(image).__name__}")
    if image.dtype != np.uint8 or image.shape[2:] != (3,) or min(image.shape[:2]) < MIN_SIDE_PX:
        expected = f"dtype uint8 and shape (height, width, 3), with sides of at least {MIN_SIDE_PX}"
        raise UnreadableMediaError(f"image must have {expected}, not {image.dtype} and {image.shape}")
    return YuvImage.from_bgr(np.ascontiguousarray(image)), "", None


def _read_file(path: Path) -> tuple[YuvImage, str, UnsearchedReason | None]:
    try:
        with path.open("rb") as file:
            is_thermal = has_thermal_metadata(file)
            file.seek(0)
            image, damage = read_photo(file)
    except FileNotFoundError as error:
        raise NotFoundError(f"{path}: no such photo") from error
    except UnreadableMediaError as error:
        raise UnreadableMediaError(f"{path}: {error}", error.code) from error
    except OSError as error:
        raise UnreadableMediaError(f"{path}: {error}") from error
    return image, str(path), UnsearchedReason.DAMAGED if damage else UnsearchedReason.THERMAL if is_thermal else None
