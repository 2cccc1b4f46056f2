"""The architecture search: every configuration on every fold, a trial for each element."""

import json
import logging
from collections.abc import Sequence

import msgspec
from apache_beam.io.filesystems import FileSystems
from apache_beam.options.pipeline_options import PipelineOptions

from ..connectors.storage.filesystem import delete_path, read_bytes, write_bytes
from ..models.training.classifier.tuning import RankedArchitecture, Trial, rank_trials
from ..models.training.datasets.tfrecord import Dataset
from ..models.training.resume import check_resumable
from ..schemas.errors import InputError
from ..schemas.settings.classifier import Architecture, ClassifierTraining
from ..transforms.dataset.trials import RunTrials, get_trial_path
from ..transforms.distribute import DistributeItems
from .runner import batch_pipeline, require_shared
from .runners.job import run_job

FORMAT_VERSION = 1
SETTINGS_FILE = "search.json"
RANKING_FILE = "ranking.json"

logger = logging.getLogger(__name__)


def tune(
    dataset: Dataset,
    architectures: Sequence[Architecture],
    folds: Sequence[int],
    settings: ClassifierTraining,
    output_directory: str,
    options: PipelineOptions,
) -> list[RankedArchitecture]:
    """Runs the trials that `output_directory` does not hold yet, and returns the ranking of all of them."""
    require_shared(options, [dataset.directory, output_directory])
    _save_or_check_settings(
        output_directory, {"format_version": FORMAT_VERSION, "dataset": dataset.manifest.fingerprint, **vars(settings)}
    )
    paths = {
        (architecture, fold): get_trial_path(output_directory, architecture, fold)
        for fold in folds
        for architecture in architectures
    }
    pending_trials = [trial for trial, path in paths.items() if not FileSystems.exists(path)]
    logger.info("%d of %d trials are done already", len(paths) - len(pending_trials), len(paths))
    ranking_path = FileSystems.join(output_directory, RANKING_FILE)
    if pending_trials:
        delete_path(ranking_path)
        pipeline = batch_pipeline(options)
        _ = pipeline | DistributeItems(pending_trials) | RunTrials(dataset, settings, output_directory)
        with run_job(pipeline) as job:
            job.wait()
    ranking = rank_trials(msgspec.convert(json.loads(read_bytes(path)), Trial) for path in paths.values())
    document = {"format_version": FORMAT_VERSION, "ranking": msgspec.to_builtins(ranking)}
    write_bytes(ranking_path, json.dumps(document, indent=1).encode())
    return ranking


def read_ranking(directory: str) -> list[RankedArchitecture]:
    try:
        rows = json.loads(read_bytes(FileSystems.join(directory, RANKING_FILE)))["ranking"]
        return msgspec.convert(rows, list[RankedArchitecture])
    except (OSError, msgspec.ValidationError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{directory}: not a finished search, as it has no readable {RANKING_FILE}") from error


def _save_or_check_settings(output_directory: str, settings: dict) -> None:
    """Saves a new search's settings, or checks a resumed one's: trials are comparable only with equal settings."""
    path = FileSystems.join(output_directory, SETTINGS_FILE)
    if not FileSystems.exists(path):
        write_bytes(path, json.dumps(settings, indent=1).encode())
    check_resumable(output_directory, json.loads(read_bytes(path)), settings)
