"""The sink of a cluster job: result files in a directory that the launcher reads."""

import time
import uuid
from dataclasses import dataclass
from typing import Any

import apache_beam as beam
from apache_beam.io.filesystems import FileSystems
from apache_beam.pvalue import PCollection

from ..connectors.storage.filesystem import write_bytes
from ..schemas import serialization

RESULT_FILE_SUFFIX = ".post1"  # with the format's version
FLUSH_INTERVAL_S, FLUSH_SIZE_BYTES = 2.0, 4_000_000  # within a long bundle


@dataclass(eq=False)
class WriteResultFiles(beam.PTransform):
    """Writes each `bytes` element to a file before its bundle ends. A retried bundle writes its elements again."""

    directory: str

    def expand(self, input_or_inputs: PCollection) -> Any:
        return input_or_inputs | beam.ParDo(_WriteResultFilesFn(self.directory))


class _WriteResultFilesFn(beam.DoFn):
    def __init__(self, directory: str) -> None:
        self._directory = directory

    def start_bundle(self) -> None:
        self._buffer: list[bytes] = []
        self._size_bytes, self._started_at = 0, time.monotonic()

    def process(self, element: bytes) -> None:  # pyright: ignore[reportIncompatibleMethodOverride]
        self._buffer.append(element)
        self._size_bytes += len(element)
        if self._size_bytes > FLUSH_SIZE_BYTES or time.monotonic() - self._started_at > FLUSH_INTERVAL_S:
            self.finish_bundle()
            self.start_bundle()

    def finish_bundle(self) -> None:
        if self._buffer:
            name = f"{time.time_ns()}-{uuid.uuid4().hex}{RESULT_FILE_SUFFIX}"
            write_bytes(FileSystems.join(self._directory, name), serialization.encode(self._buffer))
