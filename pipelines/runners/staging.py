"""Stages models and small files for a cluster, whose workers cannot read the launcher's disk."""

import contextlib
import functools
import hashlib
import re
import uuid
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from apache_beam.io.filesystems import FileSystems
from apache_beam.options.pipeline_options import PipelineOptions

from ...connectors.storage.filesystem import delete_path
from ...connectors.storage.object_store import copy_file, download_files, is_remote, list_files
from ...models.model import Model
from ...schemas.errors import InvalidSettingError, ModelError
from ...schemas.model_card import CARD_FILE_NAME
from ...schemas.object_detector import DetectorReference
from ...schemas.scan import ExistingMissionPolicy, ScanSettings
from ..runner import get_shared_directory, is_local
from .job import is_dry_run

MODEL_FILE_SUFFIXES = (".json", ".onnx", ".npz")


def load_model(settings: ScanSettings, options: PipelineOptions) -> Model:
    """Loads the model, which may be in a bucket. On a cluster, `device` applies to workers, and 'auto' is their CPU."""
    settings = download_model(settings)
    if is_local(options):
        model = Model.from_settings(settings)
        if model.external and isinstance(settings.model, DetectorReference):
            return replace(model, external=model.external.bind_to_process(settings.model))
        return model
    if settings.is_external_model and (model := Model.from_settings(settings)).external:
        return replace(model, external=model.external.stage_for_workers(lambda files: stage_files(files, options)))
    model = replace(Model.from_settings(replace(settings, device="cpu")), on_gpu=settings.device == "gpu")
    if not model.get_custom_directory:
        return model
    return replace(
        model,
        get_custom_directory=stage_files(
            [path for path in model.directory.iterdir() if path.suffix in MODEL_FILE_SUFFIXES], options
        ),
    )


def download_model(settings: ScanSettings) -> ScanSettings:
    """Returns `settings` with a model in a bucket replaced by a local copy."""
    if not is_remote(settings.model):
        return settings
    if settings.is_external_model:
        url, _, name = str(settings.model).rpartition("/")
        names = [other for other in _list_names(url) if other.startswith(name) or other.endswith("config.json")]
        if name not in names:
            raise ModelError(f"{settings.model}: no such file")
        return replace(settings, model=download_files(url, names) / name)
    url = str(settings.model).rstrip("/")
    if CARD_FILE_NAME not in (names := [name for name in _list_names(url) if name.endswith(MODEL_FILE_SUFFIXES)]):
        raise ModelError(f"{url}: not a model directory, as it has no {CARD_FILE_NAME}")
    return replace(settings, model=download_files(url, names))


def _list_names(url: str) -> list[str]:
    relative_paths = (path[len(url) + 1 :] for path in list_files(url))
    return [name for name in relative_paths if re.fullmatch(r"[\w.-]+", name)]  # a key may hold "../"


def reject_dry_run_overwrite(policy: ExistingMissionPolicy, options: PipelineOptions) -> None:
    if policy.overwrite and is_dry_run(options):
        raise InvalidSettingError("--overwrite with --dry_run would delete the mission and search nothing")


def stage_files(files: list[Path], options: PipelineOptions) -> Callable[[], Path]:
    """Copies small files to the shared directory. Returns a function that downloads them on any worker."""
    digest = hashlib.sha256(b"".join(file.name.encode() + file.read_bytes() for file in sorted(files)))
    directory = get_shared_directory(options, "files", digest.hexdigest()[:16])
    for file in [] if is_dry_run(options) else files:
        copy_file(str(file), FileSystems.join(directory, file.name))
    return functools.partial(download_files, directory, [file.name for file in files])


@contextlib.contextmanager
def create_temp_directory(options: PipelineOptions) -> Iterator[str]:
    directory = get_shared_directory(options, uuid.uuid4().hex)
    try:
        yield directory
    finally:
        if not is_dry_run(options):
            with contextlib.suppress(Exception):  # a failed cleanup must not discard the results
                delete_path(directory)
