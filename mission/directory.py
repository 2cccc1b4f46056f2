"""Locks and prepares a mission directory for one run, without damaging its existing content."""

import contextlib
import re
from collections.abc import Iterator
from pathlib import Path

import filelock

from ..schemas.errors import InvalidSettingError, MissionLockedError, OutputExistsError, StorageError
from ..schemas.scan import ExistingMissionPolicy
from .exports.refresh import remove_partial_files
from .ownership import (
    GENERATED_FILES,
    REQUIRED_FILES,
    TRACKS_DIRECTORY,
    get_tracks_path,
    is_user_file,
    rename_user_file,
)
from .store.connection import (
    LOCK_FILE_NAME,
    STORE_FILE_NAME,
    Store,
    connect_store,
    create_store,
    get_backup_path,
    open_store,
)
from .store.feeds import read_feed_names_unmigrated
from .store.gaps import has_file_records
from .store.migrations import VERSIONS
from .store.windows import has_results


@contextlib.contextmanager
def acquire_mission(directory: Path, policy: ExistingMissionPolicy) -> Iterator[Store]:
    """Creates or opens the mission as `policy` allows, and locks it against other runs.

    Raises InvalidSettingError, MissionLockedError, OutputExistsError or StorageError.
    """
    if re.match(r"\w\w+:/", directory.as_posix()):
        raise InvalidSettingError(
            "--out: a mission is a folder on this machine; a cluster reaches it through --temp_location"
        )
    if policy.add and policy.overwrite:
        raise InvalidSettingError("--add and --overwrite cannot both be given")
    with contextlib.ExitStack() as stack:
        try:
            directory.mkdir(parents=True, exist_ok=True)
            if (directory / STORE_FILE_NAME).exists() and not policy.overwrite:
                connect_store(directory).close()  # a migration needs the lock that is acquired next
            stack.enter_context(lock_mission(directory))
            _prepare_directory(directory, policy)
            remove_partial_files(directory)
        except OSError as error:
            raise StorageError(f"{directory}: a mission cannot be written here: {error.strerror}") from error
        yield stack.enter_context(open_store(directory))


def lock_mission(directory: Path) -> contextlib.AbstractContextManager:
    """Acquires the lock of a mission's one writer until the result is exited. Raises MissionLockedError."""
    try:
        return filelock.FileLock(directory / LOCK_FILE_NAME).acquire(blocking=False)
    except filelock.Timeout as error:
        raise MissionLockedError(f"{directory}: another seaspot is writing to this mission") from error


def _prepare_directory(directory: Path, policy: ExistingMissionPolicy) -> None:
    if policy.overwrite:
        _delete_mission(directory)
    elif not (directory / STORE_FILE_NAME).exists():
        if existing_name := next(
            (name for name in (*GENERATED_FILES, TRACKS_DIRECTORY) if (directory / name).exists()), None
        ):
            raise OutputExistsError(
                f"{directory}: it already has a {existing_name}: use another --out, or --overwrite it"
            )
    elif not policy.add and _is_empty(directory):
        _delete_mission(directory)
    for name in REQUIRED_FILES:
        rename_user_file(directory / name)
    if not (directory / STORE_FILE_NAME).exists():
        create_store(directory)


def _delete_mission(directory: Path) -> None:
    """Deletes the store, its migration backups and the files that were generated from it, and nothing else."""
    feeds = read_feed_names_unmigrated(directory / STORE_FILE_NAME)
    # The store goes first: Windows denies this while the store is served, and then nothing is lost.
    (directory / STORE_FILE_NAME).unlink(missing_ok=True)
    for version in VERSIONS:
        get_backup_path(directory, version).unlink(missing_ok=True)
    for path in (
        *(directory / name for name in GENERATED_FILES),
        *(get_tracks_path(directory, feed) for feed in feeds),
    ):
        if path.is_file() and not is_user_file(path):
            path.unlink()


def _is_empty(directory: Path) -> bool:
    """Whether the mission has neither results nor a gap in a file, as after a mistyped input."""
    with open_store(directory) as store:
        return not (has_results(store) or has_file_records(store))
