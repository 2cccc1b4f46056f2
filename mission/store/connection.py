"""Creates and opens a mission's store, and migrates one that an earlier version wrote."""

import contextlib
import sqlite3
from collections.abc import Iterator
from pathlib import Path

import filelock

from ...connectors.storage.atomic import stage_path
from ...schemas.errors import MissionLockedError, NotAMissionError, StorageError, UnsupportedVersionError
from .migrations import LATEST_VERSION, apply_migrations, read_version

STORE_FILE_NAME = "mission.sqlite"
LOCK_FILE_NAME = "mission.lock"  # held by the scan or watch that writes to the mission
BUSY_TIMEOUT_S = 60
Store = sqlite3.Connection


def create_store(directory: Path) -> None:
    """Creates an empty store atomically."""
    delete_store_logs(directory)  # SQLite would apply an old store's log to the new one
    with (
        stage_path(directory / STORE_FILE_NAME) as staged_path,
        contextlib.closing(sqlite3.connect(staged_path, autocommit=True)) as store,
    ):
        store.execute("BEGIN")
        apply_migrations(store)
        store.executescript("COMMIT; PRAGMA journal_mode = WAL;")


def delete_store_logs(directory: Path) -> None:
    """Deletes the files that SQLite keeps beside the store."""
    for suffix in ("-wal", "-shm", "-journal"):
        (directory / f"{STORE_FILE_NAME}{suffix}").unlink(missing_ok=True)


def connect_store(directory: Path) -> Store:
    """Opens the store, after migrating it if it is old. `with store:` is a transaction."""
    path = directory / STORE_FILE_NAME
    if not path.is_file():
        raise NotAMissionError(f"{directory}: not a mission, as it has no {STORE_FILE_NAME}")
    with contextlib.ExitStack() as cleanup:
        try:
            store = sqlite3.connect(path, timeout=BUSY_TIMEOUT_S, isolation_level="IMMEDIATE", check_same_thread=False)
            cleanup.callback(store.close)
            if 0 < read_version(store) < LATEST_VERSION:
                _migrate_store(directory)
            version = read_version(store)
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorname.startswith("SQLITE_READONLY"):  # even reading needs the write-ahead log
                advice = "copy this mission to a folder that can be written, and open that"
                raise StorageError(f"{directory}: {advice}") from error
            raise NotAMissionError(f"{path}: {error}") from error
        if version > LATEST_VERSION:
            raise UnsupportedVersionError(f"{directory}: this mission was made by a newer seaspot; upgrade to open it")
        if version < LATEST_VERSION:
            raise NotAMissionError(f"{directory}: not a mission")
        store.execute("PRAGMA synchronous = NORMAL")  # with a write-ahead log, a crash cannot corrupt it
        cleanup.pop_all()
    return store


@contextlib.contextmanager
def open_store(directory: Path) -> Iterator[Store]:
    """Opens the store as `connect_store` does, and closes it after the block."""
    with contextlib.closing(connect_store(directory)) as store:
        yield store


@contextlib.contextmanager
def begin_write_transaction(store: Store) -> Iterator[None]:
    """Takes the write lock before the first read, so that what was read still holds at the commit."""
    with store:
        store.execute("BEGIN IMMEDIATE")
        yield


@contextlib.contextmanager
def begin_read_transaction(store: Store) -> Iterator[None]:
    """Makes the block read one snapshot of the store, even while a search writes."""
    with store:
        store.execute("BEGIN")
        yield


def get_backup_path(directory: Path, version: int) -> Path:
    """Returns the path of the copy that is made before a store of `version` is migrated."""
    return directory / f"mission.v{version}.backup.sqlite"


def copy_store(source: Path, destination: Path) -> None:
    """Copies the committed content of the database at `source`, including its write-ahead log, atomically."""
    with (
        stage_path(destination) as staged_path,
        contextlib.closing(sqlite3.connect(source, timeout=BUSY_TIMEOUT_S)) as original,
        contextlib.closing(sqlite3.connect(staged_path)) as copy,
    ):
        original.backup(copy)


def _migrate_store(directory: Path) -> None:
    """Backs up the store and applies all pending migrations in one transaction, which an error or crash rolls back."""
    path = directory / STORE_FILE_NAME
    with contextlib.closing(sqlite3.connect(path, timeout=BUSY_TIMEOUT_S, autocommit=True)) as store:
        store.execute("BEGIN IMMEDIATE")
        if (version := read_version(store)) >= LATEST_VERSION:
            return  # another process migrated it while this one waited for the write lock
        try:
            # A run migrates before it acquires this, so a holder is an earlier version, whose writes would then fail.
            with filelock.FileLock(directory / LOCK_FILE_NAME, blocking=False):
                copy_store(path, get_backup_path(directory, version))
                apply_migrations(store)
        except filelock.Timeout as error:
            raise MissionLockedError(
                f"{directory}: an older seaspot is writing to this mission; stop it first"
            ) from error
        except OSError as error:
            raise StorageError(
                f"{directory}: the mission cannot be backed up to upgrade it: {error.strerror}"
            ) from error
        store.execute("COMMIT")
