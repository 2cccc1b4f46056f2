"""Evaluates classifiers and the region detector on a dataset, never on a fold that they were trained on."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from ....schemas.metrics import ConfusionMatrix, FoldResult
from ....schemas.model_card import ModelCard
from ...paper.detection import GrayTile
from ...paper.networks import NETWORK_NAME
from ...runtime.engine import OnnxEngine
from ..classifier.data import TileSet, load_tile_set
from ..classifier.region_thresholds import evaluate_region_detector, fit_region_thresholds
from ..datasets.errors import InsufficientDataError
from ..datasets.tfrecord import Dataset
from .leakage import find_leaked_images

TIMING_IMAGE_COUNT = 256
FITTING_IMAGE_COUNT = 2000
RECORDED_METHOD = "From its training record: each fold was scored by a network that had not seen it."
CROSS_DATASET_METHOD = "Trained on another dataset, and run on this one."
FITTED_METHOD = "For each fold, the Canny pair, perimeter and area were fitted on the other folds."


@dataclass(frozen=True)
class ClassifierEvaluation:
    name: str
    network: str
    method: str  # a sentence on where the figures come from
    folds: list[FoldResult]
    images_per_s: float  # of CPU time, so for one core
    details: dict[str, Any] = field(default_factory=dict)

    @property
    def pooled(self) -> ConfusionMatrix:
        return ConfusionMatrix.pool(fold.confusion for fold in self.folds)


def evaluate_classifiers(
    models: dict[str, Path], dataset: Dataset, max_image_count: int | None
) -> list[ClassifierEvaluation]:
    """Evaluates each model, then the region detector, on up to `max_image_count` images per fold.

    Models trained on this dataset report their recorded results. The others run on the same held-out folds.
    """
    if not models:
        return []
    recorded = {
        name: folds for name, directory in models.items() if (folds := _read_recorded_results(directory, dataset))
    }
    folds = sorted({result.fold for results in recorded.values() for result in results}) or dataset.folds
    unrecorded_models = {name: directory for name, directory in models.items() if name not in recorded}
    leaked_photos = find_leaked_images(unrecorded_models.values(), dataset)
    samples = {fold: load_tile_set(dataset, [fold], max_image_count, excluded_photos=leaked_photos) for fold in folds}
    if not (samples := {fold: sample for fold, sample in samples.items() if len(sample.gray)}):
        raise InsufficientDataError(
            f"{dataset.directory}: {' or '.join(unrecorded_models)} was trained on all photos; use other data"
        )
    exclusion_note = f" Excluded: {len(leaked_photos):,} photos that a model was trained on." if leaked_photos else ""
    timing_sample, evaluations = load_tile_set(dataset, [0], TIMING_IMAGE_COUNT), []
    for name, directory in models.items():
        card, evaluate = (
            ModelCard.load(directory),
            partial(_evaluate_engine, OnnxEngine((directory / f"{NETWORK_NAME}.onnx").read_bytes())),
        )
        results = recorded.get(name) or [FoldResult(fold, evaluate(sample)) for fold, sample in samples.items()]
        method = RECORDED_METHOD if name in recorded else CROSS_DATASET_METHOD + exclusion_note
        details = {"architecture": card.architecture, "training": card.training.get("settings")}
        throughput = _measure_throughput(evaluate, timing_sample)
        evaluations.append(
            ClassifierEvaluation(name, card.architecture["network"], method, results, throughput, details)
        )
    return [*evaluations, _evaluate_regions(dataset, samples, timing_sample, FITTED_METHOD + exclusion_note)]


def _read_recorded_results(directory: Path, dataset: Dataset) -> list[FoldResult]:
    training = ModelCard.load(directory, "classifier").training
    if training.get("dataset") != dataset.manifest.fingerprint:
        return []
    if not training["folds"]:
        raise InsufficientDataError(
            f"{directory}: it was trained on all of {dataset.directory}; evaluate it on another dataset"
        )
    return msgspec.convert(training["folds"], list[FoldResult])


def _evaluate_engine(engine: OnnxEngine, sample: TileSet) -> ConfusionMatrix:
    predictions = [logit.item() > 0 for logit in engine([GrayTile(gray) for gray in sample.gray])]
    return ConfusionMatrix.from_predictions(predictions, sample.positive.tolist())


def _evaluate_regions(
    dataset: Dataset, samples: dict[int, TileSet], timing_sample: TileSet, method: str
) -> ClassifierEvaluation:
    fitting_samples = [
        load_tile_set(dataset, [fold], FITTING_IMAGE_COUNT // len(dataset.folds), seed=1) for fold in dataset.folds
    ]
    results, fitted_thresholds = [], []
    for fold, sample in samples.items():
        training = TileSet.concatenate(fitting_samples[:fold] + fitting_samples[fold + 1 :])
        fitted_thresholds.append(
            fit_region_thresholds(training, [cell for cell in dataset.manifest.sweep if cell.fold != fold])
        )
        results.append(FoldResult(fold, evaluate_region_detector(sample, fitted_thresholds[-1])))
    throughput = _measure_throughput(
        lambda sample: evaluate_region_detector(sample, fitted_thresholds[0]), timing_sample
    )
    return ClassifierEvaluation(
        "region detector",
        "region",
        method,
        results,
        throughput,
        {"limits": [vars(thresholds) for thresholds in fitted_thresholds]},
    )


def _measure_throughput(evaluate: Callable[[TileSet], ConfusionMatrix], sample: TileSet) -> float:
    evaluate(sample.head(2))
    start, image_count = time.process_time(), 0
    while (elapsed := time.process_time() - start) < 0.2:  # some systems' CPU clocks tick only every 16 ms
        image_count += evaluate(sample).total
    return image_count / elapsed
