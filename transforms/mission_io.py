"""Reads and writes a mission's store: directly on this machine, and through result files from a cluster."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import apache_beam as beam
import msgspec
from apache_beam.pvalue import PCollection

from ..mission.ingest import apply_events
from ..mission.store.connection import connect_store, open_store
from ..mission.store.windows import read_windows
from ..schemas import serialization
from ..schemas.clip import Clip
from ..schemas.events import Event, InputSkipped
from ..schemas.unsearched import UnsearchedReason
from ..schemas.window import Window
from .result_files import WriteResultFiles

UNREADABLE_RESULTS = "some of its results were damaged, or are from another version of seaspot"


@dataclass(eq=False)
class WriteMission(beam.PTransform):
    """Stores each list of events in one transaction, and then outputs it."""

    directory: Path

    def expand(self, input_or_inputs: PCollection) -> Any:
        return input_or_inputs | beam.ParDo(_WriteMissionFn(self.directory))


@dataclass(eq=False)
class WriteEventFiles(beam.PTransform):
    """Writes each list of events to a result file, which the launcher reads and stores."""

    directory: str

    def expand(self, input_or_inputs: PCollection) -> Any:
        return (
            input_or_inputs
            | beam.Filter(bool)
            | beam.Map(serialization.encode_events)
            | WriteResultFiles(self.directory)
        )


def read_events(payload: bytes) -> list[Event]:
    """Decodes one element of a result file. An undecodable one becomes a gap."""
    try:
        return serialization.decode_events(payload)
    except (msgspec.DecodeError, KeyError):
        return [InputSkipped("the cluster", UNREADABLE_RESULTS, UnsearchedReason.DAMAGED)]


@dataclass(eq=False)
class ReadStoredWindows(beam.PTransform):
    """Outputs the windows that an earlier run stored for each clip."""

    directory: Path

    def expand(self, input_or_inputs: PCollection) -> Any:
        return input_or_inputs | beam.FlatMap(_read_clip_windows, self.directory)


class _WriteMissionFn(beam.DoFn):
    def __init__(self, directory: Path) -> None:
        self._directory = directory

    def start_bundle(self) -> None:
        self._store = connect_store(self._directory)

    def process(self, element: Sequence[Event]) -> Iterator[Sequence[Event]]:  # pyright: ignore[reportIncompatibleMethodOverride]
        apply_events(self._store, element)
        yield element

    def finish_bundle(self) -> None:
        self._store.close()


def _read_clip_windows(clip: Clip, directory: Path) -> Iterator[Window]:
    with open_store(directory) as store:
        yield from read_windows(store, clip.feed, clip.sequence, clip.window_count)
