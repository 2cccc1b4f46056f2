"""Trains a classifier into a model directory, with cross-validation if asked."""

import json
import logging
import shutil
from collections.abc import Sequence
from pathlib import Path

import keras
import msgspec
import numpy as np

from ....connectors.storage.atomic import write_bytes_atomically
from ....schemas.metrics import FoldResult
from ....schemas.model_card import ModelCard
from ...paper.detection import compute_score
from ..onnx_export import export_network
from .data import load_tile_set
from .trainer import TrainingConfig, predict_logits, train_fold

TARGET_FALSE_POSITIVE_RATE = 0.01
THRESHOLD_RANGE = (0.5, 0.99)

logger = logging.getLogger(__name__)


def train_classifier(config: TrainingConfig, folds: Sequence[int], output_directory: Path) -> ModelCard:
    """Trains once with each of `folds` held out, or once on all data if it is empty, and saves the last network.

    After an interruption, a second call resumes from the checkpoints in `output_directory`.
    """
    checkpoint_directory = output_directory / "checkpoints"
    results = [_validate_fold(config, fold, checkpoint_directory) for fold in folds[:-1]]
    held_out_fold = folds[-1] if folds else None
    trained_network, result = train_fold(config, held_out_fold, checkpoint_directory / "last")
    network = config.build_network()  # in full precision, whatever it was trained in
    network.set_weights(trained_network.get_weights())
    export_network(network, output_directory)

    manifest = config.dataset.manifest
    mean, deviation = config.normalization_stats
    training_record = {
        "dataset": manifest.fingerprint,
        "photos": manifest.sources,
        "settings": vars(config.settings),
        "weights": network.count_params(),
        "held_out_fold": held_out_fold,
        "folds": msgspec.to_builtins([result for result in [*results, result] if result]),
        "started_from": config.parent_model and ModelCard.load(config.parent_model).training,
    }
    architecture = vars(config.architecture) | {"grey_mean": mean, "grey_deviation": deviation}
    card = ModelCard(
        "classifier", _calibrate_threshold(trained_network, config, held_out_fold), architecture, training_record
    )
    card.save(output_directory)
    shutil.rmtree(checkpoint_directory)
    return card


def _calibrate_threshold(network: keras.Model, config: TrainingConfig, held_out_fold: int | None) -> float:
    """Returns the score threshold for scans, from the held-out negative tiles.

    A frame is nearly all negative tiles, and with k = 1 each false positive shifts the cluster center. Accuracy and F1
    are measured at 0.5, never at this threshold.
    """
    if held_out_fold is None:
        return ModelCard.load(config.parent_model).threshold if config.parent_model else THRESHOLD_RANGE[0]
    sample = load_tile_set(config.dataset, [held_out_fold], config.settings.validation_images)
    logit = np.quantile(predict_logits(network, sample.gray[~sample.positive]), 1 - TARGET_FALSE_POSITIVE_RATE)
    return round(float(np.clip(compute_score(logit), *THRESHOLD_RANGE)), 3)


def _validate_fold(config: TrainingConfig, fold: int, checkpoint_directory: Path) -> FoldResult:
    directory, path = checkpoint_directory / f"fold-{fold}", checkpoint_directory / f"fold-{fold}.json"
    if not path.exists():
        _, result = train_fold(config, fold, directory)
        assert result
        write_bytes_atomically(path, json.dumps(msgspec.to_builtins(result)).encode())
        shutil.rmtree(directory)
    result = msgspec.convert(json.loads(path.read_bytes()), FoldResult)
    logger.info("fold %d: accuracy %.3f", fold, result.confusion.accuracy)
    return result
