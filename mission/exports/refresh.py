"""Keeps the generated files in a mission directory consistent with its store."""

import contextlib
import dataclasses
import json
import logging
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TextIO

import filelock

from ...connectors.storage import atomic
from ...schemas.errors import InputError, OutputExistsError
from ...schemas.settings.export import ExportSettings
from ...schemas.summary import Summary
from ..ownership import GENERATED_FILES, TRACKS_DIRECTORY, get_tracks_path, is_user_file, rename_user_file
from ..store.connection import STORE_FILE_NAME, Store
from ..store.feeds import read_min_scores
from ..summary import read_summary
from .detections_jsonl import generate_detection_lines
from .formats import EXPORT_FILE_NAMES, EXPORT_FORMATS
from .mot import generate_mot_lines
from .registry import ExportError, get_export_format, translate_write_errors, write_export

SUMMARY_FILE_NAME = "summary.json"

_logger = logging.getLogger(__name__)


class StaleExportError(InputError):
    """The store is intact, but one of the mission's exports could not be updated."""


def export_mission(store: Store, directory: Path, name: str, path: Path | None, settings: ExportSettings) -> Path:
    """Writes the format `name` to `path`, by default in `directory`. Returns the path, and logs omissions.

    A user's file is never replaced: `path` must not exist, and a user's file at the default path is renamed first.
    """
    file_name = get_export_format(name).file_name
    if path:
        if path.exists():
            raise OutputExistsError(f"{path}: it already exists: choose a new name")
        warnings = write_export(store, name, path, settings)
    elif file_name:
        path = directory / file_name
        with lock_exports(directory):
            rename_user_file(path)
            warnings = write_export(store, name, path, settings)
    else:
        raise ExportError(f"the {name} format has no file in the mission directory, so it needs a path (--out)")
    for warning in warnings:
        _logger.warning("%s: %s", path, warning)
    return path


def refresh_exports(store: Store, directory: Path, summary: Summary | None = None) -> None:
    """Rewrites every generated file but the report.

    Raises StaleExportError, after writing the others, if one cannot be replaced, as when a spreadsheet has it open.
    """
    with lock_exports(directory):
        min_scores = read_min_scores(store)
        with write_generated_file(directory / "detections.jsonl") as file:
            for feed, min_score in min_scores.items():
                file.writelines(generate_detection_lines(store, feed, min_score))
        failures = [*_write_tracks(store, directory, min_scores), *_rewrite_exports(store, directory, EXPORT_FORMATS)]
    write_summary(store, directory, summary)
    if failures:
        raise StaleExportError("; ".join(failures))


def refresh_position_exports(store: Store, directory: Path) -> None:
    """As `refresh_exports`, without the files that hold only boxes."""
    with lock_exports(directory):
        failures = list(_rewrite_exports(store, directory, EXPORT_FORMATS))
    write_summary(store, directory)
    if failures:
        raise StaleExportError("; ".join(failures))


def refresh_contact_exports(store: Store, directory: Path) -> None:
    """As `refresh_exports`, for only the files that show a contact's status or note."""
    with lock_exports(directory):
        failures = list(_rewrite_exports(store, directory, (name for name in EXPORT_FORMATS if name != "coverage")))
    if failures:
        raise StaleExportError("; ".join(failures))


def write_summary(store: Store, directory: Path, summary: Summary | None = None) -> None:
    """Writes summary.json. Passing `summary` avoids reading it again."""
    with lock_exports(directory), write_generated_file(directory / SUMMARY_FILE_NAME) as file:
        json.dump(dataclasses.asdict(summary or read_summary(store)), file, indent=1)


def lock_exports(directory: Path) -> filelock.BaseFileLock:
    """Serializes writers of generated files. Each reads the store under the lock, so the newest state is last."""
    return filelock.FileLock(directory / "files.lock")


@contextlib.contextmanager
def write_generated_file(path: Path) -> Iterator[TextIO]:
    """Writes a generated text file atomically. A user's file at `path` is renamed. Raises ExportError."""
    with translate_write_errors(path), atomic.write_atomically(path) as file:
        yield file
        rename_user_file(path)


def remove_partial_files(directory: Path) -> None:
    """Removes the temporary files of writers that were killed."""
    with lock_exports(directory):
        for name in (STORE_FILE_NAME, *GENERATED_FILES):
            atomic.remove_staging_directories(directory, name)
        atomic.remove_staging_directories(directory / TRACKS_DIRECTORY)
        for parent in (directory, directory / TRACKS_DIRECTORY):
            for path in parent.glob(f".{'[0-9a-f]' * 8}.partial"):  # as version 1 named them
                path.unlink(missing_ok=True)


def _write_tracks(store: Store, directory: Path, feeds: Iterable[str]) -> Iterator[str]:
    """Writes each feed's MOTChallenge file, and yields a message for each failure."""
    for feed in feeds:
        try:
            with write_generated_file(get_tracks_path(directory, feed)) as file:
                file.writelines(generate_mot_lines(store, feed))
        except InputError as error:
            yield str(error)


def _rewrite_exports(store: Store, directory: Path, names: Iterable[str]) -> Iterator[str]:
    """Writes the required exports and updates those that exist, and yields a message for each failure."""
    for name in names:
        export_format = EXPORT_FORMATS[name]
        if not export_format.is_refreshed:
            continue
        path = directory / EXPORT_FILE_NAMES[name]
        if export_format.is_required or (path.exists() and not is_user_file(path)):
            try:
                rename_user_file(path)
                write_export(store, name, path)
            except InputError as error:
                yield str(error)
