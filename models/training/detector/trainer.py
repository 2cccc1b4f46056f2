"""Trains a detector and writes its model directory: the networks, their threshold and the model card."""

import dataclasses
import shutil
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ....schemas.errors import DatasetError, InvalidSettingError
from ....schemas.image import YuvImage
from ....schemas.labels import LabeledPhoto
from ....schemas.model_card import BUNDLED_MODELS_DIRECTORY, ModelCard, NetworkRole
from ....schemas.settings.detector_training import DetectorTraining
from ...detector.api import Detector
from ...detector.config import DetectorConfig
from ...detector.outputs import SURFACES, SurfaceClass
from ...detector.surfaces import SurfaceMap
from ...detector.views import build_overview
from ...model import ROLES, Model, find_network_directory, load_onnx_engine
from ..augmentation.geometric import Photo, decode_bgr
from ..datasets.folds import REPORT_FOLD, THRESHOLD_FOLD, assign_folds
from .calibration import MIN_THRESHOLD, choose_threshold, detect_by_source, measure_by_source
from .networks import train_networks

BUNDLED_DETECTOR = BUNDLED_MODELS_DIRECTORY / "default"
MIN_SURFACE_PROBABILITY = 0.8  # of a predicted mask's cells; the rest are UNKNOWN


class Split(NamedTuple):
    training: list[Photo]
    calibration: list[Photo]  # sets the threshold
    report: list[Photo]

    @classmethod
    def from_folds(cls, photos: Sequence[Photo], folds: Sequence[int]) -> "Split":
        split = cls([], [], [])
        for photo, fold in zip(photos, folds, strict=True):
            {THRESHOLD_FOLD: split.calibration, REPORT_FOLD: split.report}.get(fold, split.training).append(photo)
        return split


def train_detector(photos: Sequence[LabeledPhoto], settings: DetectorTraining, output_directory: Path) -> ModelCard:
    """Writes a model directory. After an interruption, the same call continues from its checkpoints.

    The photos need no masks: the initial model, or else the bundled one, says where their water is.
    """
    start = BUNDLED_DETECTOR if settings.start_from == Path("shipped") else settings.start_from
    parent = ModelCard.load(start, "detector") if start else None
    keys = [(photo.source, photo.group) for photo in photos]
    folds = list(map(assign_folds(keys).__getitem__, keys))
    if settings.hold_back and not {THRESHOLD_FOLD, REPORT_FOLD} <= set(folds):
        raise DatasetError(f"holding folds back needs a source with at least {THRESHOLD_FOLD + 1} groups of photos")
    if not (settings.hold_back or parent):
        raise InvalidSettingError("--no-hold-back leaves nothing to set the threshold on, so it needs --start-from")
    if not (parent or (settings.finder_steps and settings.checker_steps and settings.dense_steps)):
        raise InvalidSettingError("0 steps keep a network as it is, so they need --start-from")
    initial_directories = {}
    if start and parent:
        settings = dataclasses.replace(settings, start_from=start, sobel=parent.architecture["sobel"])
        initial_directories = {role: find_network_directory(start, parent, role) for role in ROLES["detector"]}
    masked = _add_predicted_masks(photos, initial_directories.get(NetworkRole.DENSE, BUNDLED_DETECTOR))
    split = Split.from_folds(masked, folds) if settings.hold_back else Split(masked, [], [])
    return train_on_split(split, settings, initial_directories, parent, output_directory)


def train_on_split(
    split: Split,
    settings: DetectorTraining,
    initial_directories: Mapping[NetworkRole, Path],
    parent: ModelCard | None,
    output_directory: Path,
) -> ModelCard:
    """`parent` is the card of the model that is fine-tuned. Its threshold stays unless `split` supports another."""
    train_networks(split.training, settings, initial_directories, output_directory)
    return finish_model(split, settings, parent, output_directory)


def finish_model(split: Split, settings: DetectorTraining, parent: ModelCard | None, directory: Path) -> ModelCard:
    """Sets the threshold of the networks in `directory`, measures them, and saves the model card."""
    card = ModelCard("detector", MIN_THRESHOLD, {"sobel": settings.sobel}, config=parent.config if parent else {})
    detect = Detector.from_model(Model(card, "default", card.threshold, lambda: directory)).detect_all
    # A threshold that was high enough for harbors would lose swimmers at sea, so photos with land count only where
    # nothing else gives a threshold.
    exhaustive = [photo for photo in split.calibration if photo.is_exhaustive]
    calibration = [photo for photo in exhaustive if not photo.has_land] or ([] if parent else exhaustive)
    threshold = choose_threshold(detect_by_source(detect, calibration), parent and parent.threshold)
    record = {
        "settings": dataclasses.asdict(settings) | {"start_from": settings.start_from and settings.start_from.name},
        "photos": dict(Counter(photo.labelled.source for photo in split.training)),
        "held_back": measure_by_source(detect, split.report, threshold) or None,
        "started_from": parent and parent.training,
    }
    card = dataclasses.replace(card, threshold=threshold, training=record)
    card.save(directory)
    shutil.rmtree(directory / "checkpoints", ignore_errors=True)
    return card


def _add_predicted_masks(photos: Sequence[LabeledPhoto], model_directory: Path) -> list[Photo]:
    engine, config = load_onnx_engine(model_directory, NetworkRole.DENSE), DetectorConfig()

    def predict_mask(photo: LabeledPhoto) -> np.ndarray:
        overview = build_overview(YuvImage.from_bgr(decode_bgr(photo.encoded)), config.photo.overview_sides_px[0])
        logits = engine([overview])[0][SURFACES]
        probabilities = SurfaceMap.from_logits(overview, logits, config.min_water_probability).probabilities
        is_confident = probabilities.max(axis=-1) >= MIN_SURFACE_PROBABILITY
        return np.where(is_confident, probabilities.argmax(axis=-1), SurfaceClass.UNKNOWN).astype(np.uint8)

    return [Photo(photo, predict_mask(photo)) for photo in photos]
