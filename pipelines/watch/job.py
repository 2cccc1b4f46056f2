"""The validated arguments of a watch, shared by the command and the Python interface."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from ...schemas.errors import InputError
from ...schemas.pose import TelemetrySettings
from ...schemas.scan import ExistingMissionPolicy, ScanSettings
from ...schemas.settings.streaming import WatchSettings
from ...streaming.address import BROKER_SCHEMES, STREAM_SCHEMES, Address, Source, parse_sources


@dataclass(frozen=True)
class WatchJob:
    sources: Sequence[Source]
    output_directory: Path
    alerts: Sequence[Address]
    watch_settings: WatchSettings
    scan_settings: ScanSettings
    telemetry: TelemetrySettings
    existing_mission: ExistingMissionPolicy
    beam_args: Sequence[str]

    @classmethod
    def from_urls(
        cls,
        sources: Sequence[str],
        output_directory: Path,
        alerts: Sequence[str],
        poses: Sequence[str],
        watch_settings: WatchSettings,
        scan_settings: ScanSettings,
        telemetry: TelemetrySettings,
        existing_mission: ExistingMissionPolicy,
        beam_args: Sequence[str],
    ) -> Self:
        """Parses addresses as users type them. Raises InputError for an invalid source or pose link."""
        if not sources:
            raise InputError("sources is empty: a watch needs at least one")
        return cls(
            parse_sources(sources, poses, telemetry.telemetry, STREAM_SCHEMES + BROKER_SCHEMES),
            output_directory,
            [Address.parse(url) for url in alerts],
            watch_settings,
            scan_settings,
            telemetry,
            existing_mission,
            beam_args,
        )
