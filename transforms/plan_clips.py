"""Lists recorded media in buckets, and splits local or remote feeds into clips."""

import contextlib
import functools
import io
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from types import SimpleNamespace
from typing import Any, BinaryIO

import apache_beam as beam
from apache_beam.pvalue import PCollection

from ..connectors.clip_planner import Plan, plan_all_clips
from ..connectors.media.discovery import NOT_FOUND_MESSAGE, is_in_searched_directory, is_photo, select_media_files
from ..connectors.storage.filesystem import read_bytes
from ..connectors.storage.object_store import copy_file, download_files, is_remote, list_files, open_file
from ..connectors.telemetry import load_flight_log
from ..connectors.telemetry.loader import DirectoryIndexer, index_directory
from ..geo.flight_log import FlightLog
from ..schemas.events import InputSkipped
from ..schemas.feed import Feed, Listing
from ..schemas.pose import TelemetrySettings
from ..schemas.unsearched import UnsearchedReason


def find_remote_files(urls: Sequence[str]) -> tuple[Listing, list[InputSkipped]]:
    """Returns the media files under `urls` (files, directories or globs), and a gap for each unusable one."""
    files: Listing = {}
    skipped = []
    for url in urls:
        listing = list_files(url)
        candidates = (file for file in listing if is_in_searched_directory(file, url))
        selected, unsupported = ([url], []) if url in listing else select_media_files(candidates, open_file)
        files |= {file: listing[file] for file in selected}
        skipped += (
            unsupported
            if selected or unsupported
            else [InputSkipped(url, NOT_FOUND_MESSAGE, UnsearchedReason.NOT_FOUND)]
        )
    return files, skipped


def download_flight_log(telemetry: TelemetrySettings) -> TelemetrySettings:
    """Returns `telemetry` with a flight log in a bucket replaced by a local copy."""
    if not (telemetry.telemetry and is_remote(telemetry.telemetry)):
        return telemetry
    directory, _, name = telemetry.telemetry.rpartition("/")
    return replace(telemetry, telemetry=str(download_files(directory, [name]) / name))


@dataclass(eq=False)
class PlanFeeds(beam.PTransform):
    """Plans each `Feed` on a worker, and outputs its name and its `Plan`."""

    fps: float
    telemetry: TelemetrySettings
    log_directory: Callable[[], Path] | None  # returns the flight log's local directory, if one was named
    is_log_shared: bool

    def expand(self, input_or_inputs: PCollection) -> Any:
        return input_or_inputs | beam.Map(_plan_feed, self.fps, self.telemetry, self.log_directory, self.is_log_shared)


def plan_feeds(feeds: Sequence[Feed], fps: float, telemetry: TelemetrySettings, is_log_shared: bool) -> list[Plan]:
    read_poses = functools.partial(_read_poses, get_index=functools.cache(index_directory))  # lists each directory once
    return list(plan_all_clips(feeds, fps, telemetry, open_file, read_poses, is_log_shared))


def _plan_feed(
    feed: Feed, fps: float, telemetry: TelemetrySettings, log_directory: Callable[[], Path] | None, is_log_shared: bool
) -> tuple[str, Plan]:
    if log_directory and telemetry.telemetry:
        telemetry = replace(telemetry, telemetry=str(log_directory() / Path(telemetry.telemetry).name))
    return feed.name, plan_feeds([feed], fps, telemetry, is_log_shared)[0]


def _read_poses(source: str, telemetry: TelemetrySettings, get_index: DirectoryIndexer) -> FlightLog:
    if not is_remote(source):
        return load_flight_log(source, telemetry, get_index)
    file: Any = _BucketFile(source)
    if not is_photo(file):
        return load_flight_log(file, telemetry, get_index)
    with tempfile.TemporaryDirectory() as directory, contextlib.suppress(OSError):  # decoding reports the error
        copy_file(source, copy := str(Path(directory, file.name)))
        return load_flight_log(copy, telemetry)
    return FlightLog()


@dataclass(frozen=True)
class _BucketFile:
    """The subset of `Path` that locating a video's flight log needs, so that the video is not downloaded."""

    url: str
    size: int = field(default=0, compare=False)

    def __getattr__(self, name: str) -> Any:
        return getattr(PurePosixPath(self.url), name)

    @property
    def parent(self) -> "_BucketFile":
        return _BucketFile(self.url.rpartition("/")[0])

    def iterdir(self) -> list["_BucketFile"]:
        descendants = (_BucketFile(url, size) for url, (size, _) in list_files(f"{self.url}/").items())
        return [file for file in descendants if file.parent == self]

    def is_file(self) -> bool:
        return True

    def stat(self) -> SimpleNamespace:
        return SimpleNamespace(st_size=self.size)

    def open(self, mode: str = "rb") -> BinaryIO:
        return open_file(self.url)

    def read_bytes(self) -> bytes:
        return read_bytes(self.url)

    def read_text(self, encoding: str, errors: str) -> str:
        with io.TextIOWrapper(self.open(), encoding, errors) as text:
            return text.read()
