"""Runs the search's trials, one for each element."""

import json
import logging
from dataclasses import dataclass, replace
from typing import Any

import apache_beam as beam
import msgspec
from apache_beam.io.filesystems import FileSystems
from apache_beam.metrics.metric import Metrics
from apache_beam.pvalue import PCollection

from ...connectors.storage.filesystem import write_bytes
from ...connectors.storage.object_store import download_files, is_remote, list_files
from ...models.training.classifier.trainer import TrainingConfig
from ...models.training.classifier.tuning import run_trial
from ...models.training.datasets.errors import InvalidDatasetError
from ...models.training.datasets.tfrecord import Dataset
from ...schemas.dataset import MANIFEST_FILE
from ...schemas.settings.classifier import Architecture, ClassifierTraining

logger = logging.getLogger(__name__)


def open_dataset(directory: str) -> Dataset:
    if not is_remote(directory):
        return Dataset.open(directory)
    if FileSystems.join(directory, MANIFEST_FILE) not in list_files(FileSystems.join(directory, MANIFEST_FILE)):
        raise InvalidDatasetError(
            f"{directory}: not a finished dataset, as it has no {MANIFEST_FILE}; `seaspot dataset` makes one"
        )
    return replace(Dataset.open(str(download_files(directory, [MANIFEST_FILE]))), directory=directory)


def get_trial_path(directory: str, architecture: Architecture, fold: int) -> str:
    name = f"{architecture.factor}-{architecture.pairs}-{architecture.activation}-{architecture.compression}"
    return FileSystems.join(directory, "trials", f"{name}-fold-{fold}.json")


@dataclass
class RunTrials(beam.PTransform):
    """(Architecture, fold) → one file per trial, written on completion, so a crash loses only running trials."""

    dataset: Dataset
    settings: ClassifierTraining
    directory: str

    def expand(self, input_or_inputs: PCollection) -> Any:
        return input_or_inputs | beam.ParDo(_RunTrial(self.dataset, self.settings, self.directory))


class _RunTrial(beam.DoFn):
    def __init__(self, dataset: Dataset, settings: ClassifierTraining, directory: str) -> None:
        self._dataset, self._settings, self._directory = dataset, settings, directory
        self._samples = {}  # of the latest fold only

    def setup(self) -> None:
        if is_remote(directory := self._dataset.directory):  # every trial reads it all, and TensorFlow cannot read S3
            names = [f"grey/{shard.name}" for shard in self._dataset.manifest.shards]
            self._dataset = replace(self._dataset, directory=str(download_files(directory, names)))

    def process(self, element: tuple[Architecture, int]) -> None:  # pyright: ignore[reportIncompatibleMethodOverride]
        architecture, fold = element
        config = TrainingConfig(self._dataset, architecture, self._settings)
        if fold not in self._samples:
            self._samples.clear()
            self._samples[fold] = config.load_samples(fold)
        trial = run_trial(config, fold, *self._samples[fold])
        write_bytes(
            get_trial_path(self._directory, architecture, fold), json.dumps(msgspec.to_builtins(trial)).encode()
        )
        Metrics.counter("seaspot", "trials").inc()
        logger.info("fold %d %s: accuracy %.3f", fold, architecture.flags, trial.result.confusion.accuracy)
