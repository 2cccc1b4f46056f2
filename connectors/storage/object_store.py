"""Opens, lists and validates object stores through Beam's file systems, and downloads files for local-only readers."""

import atexit
import contextlib
import errno
import functools
import importlib
import io
import os
import shutil
import tempfile
import threading
import uuid
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, BinaryIO

from apache_beam.io.aws import s3io
from apache_beam.io.aws.clients.s3 import messages
from apache_beam.io.filesystem import CompressionTypes
from apache_beam.io.filesystems import FileSystems

from ...schemas.errors import InputError, MissingDependencyError, StorageError
from .atomic import stage_path
from .filesystem import delete_path, describe_storage_error, get_scheme, open_uncompressed

RANGE_BYTES = 2**20  # Beam would read 16 MB at each seek, which is more than most clips
HTTP_ERRNOS: dict[Any, int] = {401: errno.EACCES, 403: errno.EACCES, 404: errno.ENOENT}
_download_lock = threading.Lock()


def is_remote(path: object) -> bool:
    """Returns whether `path` is a URL with a Beam file system scheme."""
    return isinstance(path, str) and bool(get_scheme(path))


@contextlib.contextmanager
def _raise_as_os_error(path: str) -> Iterator[None]:
    """Each store's client has errors of its own, and readers of media expect only OSError."""
    try:
        yield
    except OSError:
        raise
    except Exception as error:
        if (code := HTTP_ERRNOS.get(getattr(error, "code", None))) is None:
            raise OSError(errno.EIO, describe_storage_error(error), path) from error
        raise OSError(code, os.strerror(code), path) from error


class _BucketReader(io.RawIOBase):
    """An object in a bucket, which raises OSError as a local file does. It may be deleted or forbidden at any read."""

    def __init__(self, path: str, stream: Any) -> None:
        self._path, self._stream = path, stream
        self.seek(0)  # GCS makes no request before this, so a missing object would open

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        with _raise_as_os_error(self._path):
            content = self._stream.read(len(buffer))
        buffer[: len(content)] = content
        return len(content)

    def readall(self) -> bytes:
        return b"".join(iter(lambda: self.read(RANGE_BYTES), b""))

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        with _raise_as_os_error(self._path):
            return self._stream.seek(offset, whence)

    def tell(self) -> int:
        return self._stream.tell()


def open_file(path: str) -> BinaryIO:
    """Opens a local file or a bucket object, which is read in ranges. Opening and reading raise only OSError."""
    with _raise_as_os_error(path):
        file: Any = open_uncompressed(path)
        if (scheme := get_scheme(path)) not in ("s3", "gs"):
            return file
        return io.BufferedReader(_BucketReader(path, file.detach() if scheme == "s3" else file), RANGE_BYTES)


def read_ranges(path: str, ranges: Iterable[range]) -> bytes:
    """Returns those byte ranges of a file, concatenated, with no read-ahead in a bucket. Raises OSError."""
    with _raise_as_os_error(path):
        system: Any = FileSystems.get_filesystem(path)
        file = system._gcsIO().open(path, read_buffer_size=1) if system.scheme() == "gs" else open_file(path)
        with file:
            unbuffered = file.raw if system.scheme() == "s3" else file  # pyright: ignore[reportAttributeAccessIssue]
            parts = []
            for byte_range in ranges:
                unbuffered.seek(byte_range.start)
                parts.append(unbuffered.read(len(byte_range)))
            return b"".join(parts)


def list_files(url: str) -> dict[str, tuple[int, float]]:
    """Returns the size and modification time of each file at `url`: an object, or else a directory, or else a glob."""
    require_bucket(url)
    with translate_storage_errors(url):
        directory = FileSystems.join(url, "")
        candidates = list(FileSystems.get_filesystem(url)._list(url if url.count("/") > 2 else directory))
        files = [file for file in candidates if file.path == url] or [
            file for file in candidates if file.path.startswith(directory)
        ]
        files = files or FileSystems.match([url])[0].metadata_list
    return dict(sorted((file.path, (file.size_in_bytes, file.last_updated_in_seconds)) for file in files))


@contextlib.contextmanager
def translate_storage_errors(url: str) -> Iterator[None]:
    """Converts an error in accessing the URL `url` to a one-line `StorageError`."""
    if (scheme := get_scheme(url)) == "s3" and not s3io.BOTO3_INSTALLED:
        raise MissingDependencyError(f"{url}: this needs the 'aws' extra: pip install 'seaspot[aws]'")
    if scheme == "gs":
        importlib.import_module("google.cloud.storage")  # so that a missing extra is named
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        raise StorageError(f"{url}: it cannot be used: {describe_storage_error(error)}") from error


def require_bucket(url: str) -> None:
    """Raises `StorageError` unless the bucket can be listed.

    Beam would list a missing bucket as empty, and retry for ten minutes without S3 credentials.
    """
    with translate_storage_errors(url):
        system: Any = FileSystems.get_filesystem(url)
        if system.scheme() == "s3":
            bucket, prefix = s3io.parse_s3_path(FileSystems.join(url, ""), object_optional=True)
            try:
                s3io.S3IO(options=system._options).client.list(messages.ListRequest(bucket, prefix))
            except messages.S3ClientError as error:
                if error.code != 404 or "NoSuchBucket" in str(error.message):
                    raise


def require_writable(directory: str) -> None:
    """Raises `StorageError` unless a file can be created in `directory`."""
    require_bucket(directory)
    with translate_storage_errors(directory):
        probe = FileSystems.join(directory, f"{uuid.uuid4().hex}.partial")
        with FileSystems.create(probe) as file:
            file.write(b"seaspot")
        delete_path(probe)


def copy_file(source: str, target: str) -> None:
    """Copies a file between any two file systems."""
    get_scheme(target)
    with (
        open_file(source) as file,
        FileSystems.create(target, compression_type=CompressionTypes.UNCOMPRESSED) as target_file,
    ):
        shutil.copyfileobj(file, target_file, RANGE_BYTES)


def download_files(directory: str, names: Iterable[str]) -> Path:
    """Returns a local directory with copies of `names` from `directory`. They are cached until the process exits."""
    with _download_lock:
        cache_directory = _get_cache_directory(directory)
        for name in (name for name in names if not (cache_directory / name).exists()):
            with stage_path(cache_directory / name) as staged_path:
                copy_file(FileSystems.join(directory, name), str(staged_path))
    return cache_directory


@functools.cache
def _get_cache_directory(directory: str) -> Path:
    cache_directory = tempfile.mkdtemp(prefix="seaspot-")
    atexit.register(shutil.rmtree, cache_directory, ignore_errors=True)
    return Path(cache_directory)
