"""Trains one classifier with one fold held out. `train` and `tune` share it."""

import functools
import itertools
import json
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import keras
import numpy as np

from ....connectors.storage.atomic import write_bytes_atomically
from ....schemas.metrics import ConfusionMatrix, EpochMetrics, FoldResult
from ....schemas.model_card import ModelCard
from ....schemas.settings.classifier import Architecture, ClassifierTraining
from ...paper.networks import build_classifier
from ...runtime.keras_weights import load_weights
from ..datasets.tfrecord import Dataset
from ..loop import Batch, fit_network
from .data import TileSet, load_tile_set

MIN_CURVE_IMAGE_COUNT = 128  # per split, for one point on the learning curves
INFERENCE_BATCH_SIZE = 32


@dataclass(frozen=True)
class TrainingConfig:
    """Every input of a classifier's training run except the held-out fold."""

    dataset: Dataset
    architecture: Architecture
    settings: ClassifierTraining
    parent_model: Path | None = None  # a model directory to fine-tune

    @property
    def normalization_stats(self) -> tuple[float, float]:
        """The input mean and standard deviation. A fine-tuned model keeps those of its parent."""
        if self.parent_model:
            architecture = ModelCard.load(self.parent_model).architecture
            return architecture["grey_mean"], architecture["grey_deviation"]
        return self.dataset.manifest.grey_mean, self.dataset.manifest.grey_deviation

    def build_network(self, precision: str = "float32") -> keras.Model:
        previous_policy = keras.config.dtype_policy()
        keras.config.set_dtype_policy(precision)
        try:
            return build_classifier(self.architecture, *self.normalization_stats)
        finally:
            keras.config.set_dtype_policy(previous_policy)

    def load_samples(self, fold: int | None) -> tuple[TileSet, TileSet | None]:
        """Loads the training and validation sets. The latter is independent of the seed, so models are comparable."""
        training_folds = (other for other in self.dataset.folds if other != fold)
        training = load_tile_set(self.dataset, training_folds, self.settings.train_images, self.settings.seed)
        return training, None if fold is None else load_tile_set(self.dataset, [fold], self.settings.validation_images)


def train_network(
    config: TrainingConfig,
    training: TileSet,
    checkpoint_directory: Path,
    on_epoch_end: Callable[[keras.Model, int], None] | None = None,
) -> keras.Model:
    settings = config.settings
    keras.backend.clear_session()
    keras.utils.set_random_seed(settings.seed)
    network = config.build_network(settings.precision)
    if config.parent_model:
        load_weights(network, config.parent_model)
    batch_size = min(settings.batch_images, len(training.gray))
    steps_per_epoch = len(training.gray) // batch_size

    def generate_batches(first_step: int) -> Iterator[Batch]:
        first_epoch, skipped_steps = divmod(first_step, steps_per_epoch)
        for epoch in itertools.count(first_epoch):
            if on_epoch_end and epoch and not skipped_steps:
                on_epoch_end(network, epoch - 1)
            yield from itertools.islice(
                _generate_epoch_batches(training, batch_size, settings, epoch), skipped_steps, None
            )
            skipped_steps = 0

    loss = keras.losses.BinaryCrossentropy(from_logits=True)
    fit_network(
        network, loss, generate_batches, settings.epochs * steps_per_epoch, settings.peak_rate, checkpoint_directory
    )
    if on_epoch_end:
        on_epoch_end(network, settings.epochs - 1)
    return network


def predict_logits(network: keras.Model, gray: np.ndarray) -> np.ndarray:
    chunks = np.array_split(gray, math.ceil(len(gray) / INFERENCE_BATCH_SIZE))
    return np.concatenate([network.predict_on_batch(chunk) for chunk in chunks])[:, 0]


def evaluate_network(network: keras.Model, sample: TileSet) -> tuple[ConfusionMatrix, float]:
    """Returns the confusion matrix at a probability of 0.5, and the mean cross-entropy."""
    logits = predict_logits(network, sample.gray)
    loss = np.logaddexp(0, np.where(sample.positive, -logits, logits)).mean()
    return ConfusionMatrix.from_predictions((logits > 0).tolist(), sample.positive.tolist()), float(loss)


def train_fold(
    config: TrainingConfig, fold: int | None, checkpoint_directory: Path
) -> tuple[keras.Model, FoldResult | None]:
    """Trains on every fold but `fold`, and evaluates on it. With None, trains on all folds and returns no result."""
    training, validation = config.load_samples(fold)
    if fold is None or validation is None:
        return train_network(config, training, checkpoint_directory), None
    checkpoint_directory.mkdir(parents=True, exist_ok=True)
    network = train_network(
        config,
        training,
        checkpoint_directory,
        functools.partial(_save_epoch_metrics, checkpoint_directory, training, validation),
    )
    curve = [EpochMetrics(*json.loads(path.read_bytes())) for path in sorted(checkpoint_directory.glob("epoch-*.json"))]
    return network, FoldResult(fold, *evaluate_network(network, validation), curve)


def _save_epoch_metrics(
    directory: Path, training: TileSet, validation: TileSet, network: keras.Model, epoch: int
) -> None:
    count = max(MIN_CURVE_IMAGE_COUNT, len(training.gray) // 16)
    scores = [evaluate_network(network, sample.head(count)) for sample in (training, validation)]
    point = [round(value, 4) for confusion, loss in scores for value in (loss, confusion.accuracy)]
    write_bytes_atomically(directory / f"epoch-{epoch:05}.json", json.dumps(point).encode())


def _generate_epoch_batches(
    training: TileSet, batch_size: int, settings: ClassifierTraining, epoch: int
) -> Iterator[Batch]:
    """Yields one epoch's batches. Each epoch has its own seed, so a resumed run repeats an uninterrupted one."""
    rng = np.random.default_rng([settings.seed, epoch])
    order = rng.permutation(len(training.gray))
    for indices in order[: len(order) // batch_size * batch_size].reshape(-1, batch_size):
        gray = training.gray[indices]
        if settings.flips:
            gray = np.stack([np.rot90(image[:: rng.choice((1, -1))], int(rng.integers(4))) for image in gray])
        yield gray, training.positive[indices, None].astype(np.float32)
