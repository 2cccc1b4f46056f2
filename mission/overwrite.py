"""Backs up a mission before `--overwrite`, because the new run can still fail, as when a port is in use."""

import contextlib
import logging
import sqlite3
from collections.abc import Iterator
from pathlib import Path

from ..schemas.errors import InputError
from ..schemas.scan import ExistingMissionPolicy
from .directory import acquire_mission
from .store.connection import STORE_FILE_NAME, Store, copy_store, delete_store_logs, open_store
from .store.windows import has_results

BACKUP_DIRECTORY_NAME = "mission.overwritten"


@contextlib.contextmanager
def acquire_with_backup(directory: Path, policy: ExistingMissionPolicy) -> Iterator[Store]:
    """As `acquire_mission`, but keeps a backup of an overwritten store until the new one has results."""
    backup_directory = directory / BACKUP_DIRECTORY_NAME
    try:
        if policy.overwrite and _directory_has_results(directory):
            backup_directory.mkdir(exist_ok=True)
            copy_store(directory / STORE_FILE_NAME, backup_directory / STORE_FILE_NAME)
        with acquire_mission(directory, policy) as store:
            yield store
    finally:
        if (backup_directory / STORE_FILE_NAME).exists() and _directory_has_results(directory):
            with contextlib.suppress(OSError):  # the directory stays if a user has put files in it
                (backup_directory / STORE_FILE_NAME).unlink()
                delete_store_logs(backup_directory)
                backup_directory.rmdir()
        elif (backup_directory / STORE_FILE_NAME).exists():
            logging.getLogger(__name__).warning(
                "until a run searches something, the old mission is kept in %s", backup_directory
            )


def _directory_has_results(directory: Path) -> bool:
    with contextlib.suppress(InputError, sqlite3.DatabaseError), open_store(directory) as store:
        return has_results(store)
    return False
