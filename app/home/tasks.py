"""The messages between the home page and a worker process: one task in, and its progress and outcome out."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum, auto
from pathlib import Path
from typing import Any

from ...schemas.pose import TelemetrySettings
from ...schemas.scan import ScanSettings


@dataclass(frozen=True)
class ScanTask:
    path: Path
    telemetry: TelemetrySettings


@dataclass(frozen=True)
class WatchTask:
    names: list[str]
    sources: list[str] = field(repr=False)  # with their credentials
    poses: list[str] = field(repr=False)
    telemetry: dict[str, Any]


@dataclass(frozen=True)
class RelocateTask:
    feeds: list[str] | None  # None selects all
    changes: dict[str, Any]  # fields of TelemetrySettings


@dataclass(frozen=True)
class JobSettings:
    """What the home page does not ask, and takes from its flags or settings file."""

    scan: ScanSettings = ScanSettings()
    alerts: Sequence[str] = field(default=(), repr=False)  # the URLs to which a watch sends alerts


type Task = ScanTask | WatchTask | RelocateTask


@dataclass(frozen=True)
class ScanPlanned:
    """The scan has `frame_count` frames to read, and stores their windows after `window_rowid`."""

    frame_count: int
    window_rowid: int
    planned_at: float  # Unix time


class OutcomeCode(StrEnum):
    COMPLETE = auto()
    INCOMPLETE = auto()  # it finished, but with gaps, or with feeds that it could not correct
    NOTHING_SEARCHED = auto()
    NOTHING_NEW = auto()
    SETTINGS_CONFLICT = auto()
    LOCKED = auto()
    DISK_FULL = auto()
    FAILED = auto()  # for another cause in the input or the environment
    CRASHED = auto()
    STOPPED = auto()


@dataclass(frozen=True)
class Outcome:
    code: OutcomeCode
    details: tuple[str, ...] = ()
