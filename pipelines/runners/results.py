"""Collects a cluster job's result files on the launcher."""

import hashlib
import hmac
import itertools
import pickle
import secrets
import time
import uuid
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import apache_beam as beam
import msgspec
import tenacity
from apache_beam.io.filesystems import FileSystems

from ...connectors.storage.filesystem import delete_path, describe_storage_error, list_files_recursively, read_bytes
from ...schemas import serialization
from ...schemas.errors import ClusterError, StorageError
from ...transforms.result_files import RESULT_FILE_SUFFIX, WriteResultFiles
from .job import POLL_INTERVAL_S, run_job

MAX_FILES_PER_READ = 64
OUTAGE_TIMEOUT_S = 300.0  # how long a running job's results may be unreachable
_SIGNATURE_BYTES = hashlib.sha256().digest_size


def read_result_files(directory: str) -> dict[str, list[bytes]]:
    """Returns the elements of the oldest files, by path. Call `delete_result_files` once they are stored."""
    paths = [path for path in list_files_recursively(directory) if path.endswith(RESULT_FILE_SUFFIX)]
    oldest_paths = paths[:MAX_FILES_PER_READ]
    with ThreadPoolExecutor(8) as executor:
        return dict(zip(oldest_paths, executor.map(_read_result_file, oldest_paths), strict=True))


def delete_result_files(paths: Sequence[str]) -> None:
    if paths and FileSystems.get_scheme(paths[0]):
        FileSystems.delete(list(paths))
    else:
        for path in paths:
            delete_path(path)


def run_with_result_files(pipeline: beam.Pipeline, directory: str, on_result: Callable[[bytes], object]) -> None:
    """Runs a batch job, and calls `on_result` with each element that it writes to `directory`, as they arrive."""
    with run_job(pipeline) as job:
        while True:
            has_ended, files = job.has_ended(), _call_with_retry(directory, read_result_files, directory)
            for element in itertools.chain(*files.values()):
                on_result(element)
            _call_with_retry(directory, delete_result_files, list(files))
            if not files:
                if has_ended:
                    return
                time.sleep(POLL_INTERVAL_S)


def collect_results(pipeline: beam.Pipeline, results: Any, temp_directory: str) -> list[Any]:
    """Runs the pipeline and returns the elements of `results`. They must be distinct, as retries are deduplicated."""
    directory, key = FileSystems.join(temp_directory, uuid.uuid4().hex), secrets.token_bytes()
    payloads: dict[bytes, None] = {}  # an ordered set
    _ = results | beam.Map(_serialize_result, key) | WriteResultFiles(directory)
    run_with_result_files(pipeline, directory, payloads.setdefault)
    # Others may have write access to the directory, and only this job's own pickles are safe to load.
    if not all(hmac.compare_digest(payload, _sign(payload[_SIGNATURE_BYTES:], key)) for payload in payloads):
        raise ClusterError(f"{temp_directory}: a result in it is damaged, or is not this job's: run it again")
    return [pickle.loads(payload[_SIGNATURE_BYTES:]) for payload in payloads]


def _call_with_retry(directory: str, function: Callable[[Any], Any], argument: Any) -> Any:
    """Retries for OUTAGE_TIMEOUT_S. Beam does not retry a listing, and one failure would cancel the whole job."""
    retrying = tenacity.Retrying(
        stop=tenacity.stop_after_delay(OUTAGE_TIMEOUT_S),
        wait=tenacity.wait_fixed(POLL_INTERVAL_S),
        retry=tenacity.retry_if_exception_type(Exception),  # each storage client has its own error types
        reraise=True,
    )
    try:
        return retrying(function, argument)
    except Exception as error:
        cause = describe_storage_error(error)
        raise StorageError(f"{directory}: the job's results cannot be reached: {cause}") from error


def _serialize_result(result: object, key: bytes) -> bytes:
    return _sign(pickle.dumps(result), key)


def _sign(message: bytes, key: bytes) -> bytes:
    return hmac.digest(key, message, "sha256") + message


def _read_result_file(path: str) -> list[bytes]:
    try:
        return serialization.decode(read_bytes(path), list[bytes])
    except msgspec.DecodeError:
        return [b""]  # the consumer reports it as damaged, and the other files are still read
