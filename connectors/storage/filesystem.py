"""Reads, writes and lists whole files on any of Beam's file systems."""

import io
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from apache_beam.io.filesystem import CompressionTypes
from apache_beam.io.filesystems import FileSystems
from apache_beam.io.tfrecordio import _TFRecordUtil

from .atomic import write_bytes_atomically
from .s3_patch import install_s3_client
from .walk import walk_files


def get_scheme(path: str) -> str | None:
    """Returns the URL scheme of `path`, or None if it is local. For S3, it first installs the corrected client."""
    if (scheme := FileSystems.get_scheme(path)) == "s3":
        install_s3_client()
    return scheme


def join_path(directory: str, *names: str) -> str:
    """Joins with the separator of the file system that `directory` is on."""
    return FileSystems.join(directory, *names)


def split_path(path: str) -> tuple[str, str]:
    """Returns the directory and the name of a local path or a URL."""
    return FileSystems.split(path)


def open_uncompressed(path: str) -> Any:
    """Opens `path` for reading its raw bytes, whatever its suffix."""
    get_scheme(path)
    return FileSystems.open(path, compression_type=CompressionTypes.UNCOMPRESSED)


def read_bytes(path: str) -> bytes:
    with open_uncompressed(path) as file:
        return file.read()


def write_bytes(path: str, content: bytes) -> None:
    """Writes `path` atomically. An upload to a bucket is atomic in itself."""
    if get_scheme(path):
        with FileSystems.create(path) as file:
            file.write(content)
    else:
        write_bytes_atomically(Path(path), content)


def write_records(path: str, records: Iterable[bytes]) -> None:
    """Writes one TFRecord file with `records` in order, which Beam's sink does not guarantee."""
    content = io.BytesIO()
    for record in records:
        _TFRecordUtil.write_record(content, record)
    write_bytes(path, content.getvalue())


def read_records(path: str) -> Iterator[bytes]:
    with open_uncompressed(path) as file:
        yield from iter(lambda: _TFRecordUtil.read_record(file), None)


def delete_path(path: str) -> None:
    """Deletes a file or a directory tree. Beam is bypassed on a local disk, where it would treat `path` as a glob."""
    if get_scheme(path):
        FileSystems.delete([path] if FileSystems.exists(path) else list_files_recursively(path))
    elif Path(path).is_dir():
        shutil.rmtree(path)
    else:
        Path(path).unlink(missing_ok=True)


def glob_files(pattern: str) -> list[str]:
    return sorted(file.path for file in FileSystems.match([pattern])[0].metadata_list)


def list_files_recursively(directory: str) -> list[str]:
    """Returns every file below `directory`, which is not treated as a glob."""
    if not get_scheme(directory):
        # Datasets are often assembled from links to directories, which Beam's listing skips.
        # A staging directory holds a file that is still being written.
        return sorted(map(str, walk_files(directory, lambda name: not name.endswith(".partial"))))
    system = FileSystems.get_filesystem(directory)
    prefix = FileSystems.join(directory, "")
    if not system.has_dirs() or system.exists(prefix):
        return sorted(file.path for file in system._list(prefix))
    return []


def describe_storage_error(error: Exception) -> str:
    """Returns the first line of the innermost message of a Beam file system error."""
    inner = next(iter((getattr(error, "exception_details", None) or {}).values()), error)
    return str(getattr(inner, "message", inner)).strip().partition("\n")[0]
