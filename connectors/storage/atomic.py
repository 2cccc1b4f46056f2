"""Atomic writes to the local disk: a reader sees the old content or the new, never a part of either."""

import contextlib
import glob
import os
import shutil
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import TextIO

_MAX_NAME_LENGTH = 40  # of the destination's name within the staging directory's, which must fit in 255 bytes
_TOKEN_LENGTH = 8


@contextlib.contextmanager
def stage_path(path: Path) -> Iterator[Path]:
    """Yields a temporary path at which to create a file or a directory, which replaces `path` if the block succeeds.

    The temporary path has the same name as `path`, for writers that select a format by its suffix. Missing parent
    directories are created. Raises OSError.
    """
    staging_directory = path.with_name(f".{path.name[:_MAX_NAME_LENGTH]}-{uuid.uuid4().hex[:_TOKEN_LENGTH]}.partial")
    staging_directory.mkdir(parents=True)
    try:
        yield (staged_path := staging_directory / path.name)
        if staged_path.is_file():
            with staged_path.open("r+b") as file:
                os.fsync(file.fileno())  # otherwise a power failure can leave the new name on an empty file
        staged_path.replace(path)
    finally:
        shutil.rmtree(staging_directory, ignore_errors=True)


@contextlib.contextmanager
def write_atomically(path: Path) -> Iterator[TextIO]:
    """Yields a UTF-8 text file, without newline translation, that replaces `path` if the block succeeds."""
    with stage_path(path) as staged_path, staged_path.open("w", encoding="utf-8", errors="replace", newline="") as file:
        yield file


def write_bytes_atomically(path: Path, content: bytes) -> None:
    """Replaces `path` with a file that holds `content`."""
    with stage_path(path) as staged_path:
        staged_path.write_bytes(content)


def remove_staging_directories(directory: Path, name: str | None = None) -> None:
    """Removes what killed processes left while writing the file `name`, or any file, in `directory`."""
    name_pattern = glob.escape(name[:_MAX_NAME_LENGTH]) if name else "*"
    for staging_directory in directory.glob(f".{name_pattern}-{'?' * _TOKEN_LENGTH}.partial"):
        shutil.rmtree(staging_directory, ignore_errors=True)
