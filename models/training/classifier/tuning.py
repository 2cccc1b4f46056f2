"""One trial of the architecture search, and the ranking of many."""

import contextlib
import tempfile
import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from statistics import fmean

import msgspec
from tensorflow.python.framework.ops import gradient_registry

from ....schemas.metrics import ConfusionMatrix, FoldResult
from ....schemas.settings.classifier import Architecture
from .data import TileSet
from .trainer import TrainingConfig, evaluate_network, train_network

BYTES_PER_WEIGHT = 4  # in a model directory: half precision, once for Keras and once as ONNX
_KERAS_LOCK = threading.Lock()


class Trial(msgspec.Struct, frozen=True):
    architecture: Architecture
    weight_count: int = msgspec.field(name="weights")
    result: FoldResult


class RankedArchitecture(msgspec.Struct, frozen=True):
    architecture: Architecture
    megabytes: float
    fold_count: int = msgspec.field(name="folds")
    loss: float
    accuracy: float
    f1: float


def run_trial(config: TrainingConfig, fold: int, training: TileSet, validation: TileSet) -> Trial:
    with _isolate_trial(), tempfile.TemporaryDirectory() as checkpoint_directory:
        network = train_network(config, training, Path(checkpoint_directory))
        return Trial(
            config.architecture, network.count_params(), FoldResult(fold, *evaluate_network(network, validation))
        )


def rank_trials(trials: Iterable[Trial]) -> list[RankedArchitecture]:
    """Sorts architectures by pooled accuracy, then loss. F1 would give 0.67 to a constant positive prediction."""
    by_architecture = defaultdict(list)
    for trial in trials:
        by_architecture[trial.architecture].append(trial)
    ranking = []
    for architecture, fold_trials in by_architecture.items():
        pooled = ConfusionMatrix.pool(trial.result.confusion for trial in fold_trials)
        loss = fmean(trial.result.loss for trial in fold_trials)
        megabytes = fold_trials[0].weight_count * BYTES_PER_WEIGHT / 1e6
        ranking.append(RankedArchitecture(architecture, megabytes, len(fold_trials), loss, pooled.accuracy, pooled.f1))
    return sorted(ranking, key=lambda row: (-row.accuracy, row.loss, row.megabytes))


@contextlib.contextmanager
def _isolate_trial() -> Iterator[None]:
    """Serializes a worker's trials, because Keras's seed, session and precision are global, and frees their graphs.

    TensorFlow registers a gradient for each optimizer that it traces, which retains the trial's graphs: 15 MB each, or
    15 GB over a whole search.
    """
    with _KERAS_LOCK:
        existing_names = set(gradient_registry.list())
        try:
            yield
        finally:
            for name in set(gradient_registry.list()) - existing_names:
                if name.startswith("CustomGradient"):
                    del gradient_registry._registry[name]
