"""Distinguishes the files that seaspot generated in a mission directory from a user's files with the same names.

The content decides, because version 1 kept no list of what it wrote, and a user can replace a file at any time.
"""

import itertools
import logging
import re
import zipfile
from pathlib import Path

from ..connectors.media.filenames import get_feed_file_stem
from ..schemas.errors import StorageError
from .exports.formats import EXPORT_FILE_NAMES, EXPORT_FORMATS

TRACKS_DIRECTORY = "tracks"
HEAD_BYTES = 2**16

# Regular expressions that the start of each generated file matches, in every version.
_FIXED_SIGNATURES = {
    "summary.json": rb'\{\s*"format_version": \d+,\s*"frames_read"',
    "detections.jsonl": rb'\{"feed": .*"source": ',
    "report.html": rb"\s*<!doctype html>.*seaspot report</title>",
}
_SIGNATURES = _FIXED_SIGNATURES | {row.file_name: row.signature for row in EXPORT_FORMATS.values() if row.file_name}
_TRACKS_SIGNATURE = rb"\d+,\d+,(-?\d+\.\d,){4}\d\.\d{3},-1,-1,-1\n"
GENERATED_FILES = tuple(_SIGNATURES)
REQUIRED_FILES = (
    *_FIXED_SIGNATURES,
    *(EXPORT_FILE_NAMES[name] for name, row in EXPORT_FORMATS.items() if row.is_required),
)


def get_tracks_path(directory: Path, feed: str) -> Path:
    return directory / TRACKS_DIRECTORY / f"{get_feed_file_stem(feed)}.txt"


def is_user_file(path: Path) -> bool:
    """Whether `path` has the name of a generated file, but content that seaspot did not write or cannot read."""
    is_tracks_file = path.parent.name == TRACKS_DIRECTORY and path.suffix == ".txt"
    signature = _TRACKS_SIGNATURE if is_tracks_file else _SIGNATURES.get(path.name)
    try:
        if not (signature and path.is_file() and path.stat().st_size):
            return False
        if path.name == EXPORT_FILE_NAMES["kmz"]:
            with zipfile.ZipFile(path) as archive, archive.open("doc.kml") as file:
                return not re.match(signature, file.read(HEAD_BYTES), re.DOTALL)
        with path.open("rb") as file:
            return not re.match(signature, file.read(HEAD_BYTES), re.DOTALL)
    except (OSError, KeyError, zipfile.BadZipFile):
        return True


def rename_user_file(path: Path) -> None:
    """Frees `path` for a generated file: a user's `report.html` becomes `report.user-1.html`."""
    if not is_user_file(path):
        return
    candidates = (path.with_stem(f"{path.stem}.user-{number}") for number in itertools.count(1))
    new_path = next(candidate for candidate in candidates if not candidate.exists())
    try:
        path.rename(new_path)
    except OSError as error:
        raise StorageError(f"{path}: seaspot did not write it, and cannot rename it: {error.strerror}") from error
    logging.getLogger(__name__).warning("%s was not written by seaspot, so it is now %s", path, new_path.name)
