"""What heads a mission's report, and how the report is presented. Both are stored with the mission."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from .position import Notation
from .settings.fields import Settings, define_setting
from .text import escape_surrogates

MAX_FIELD_LENGTH = 200


def _parse_field(text: str) -> str:
    if len(text) > MAX_FIELD_LENGTH:
        raise ValueError(f"must have at most {MAX_FIELD_LENGTH} characters")
    return " ".join(escape_surrogates(text).split())


@dataclass(frozen=True)
class IncidentSettings(Settings):
    """None leaves the stored value as it is, and "" clears it."""

    reference: str | None = define_setting(None, "the incident's reference, for the report's header", _parse_field)
    pilot: str | None = define_setting(None, "the pilot's name, for the report's header", _parse_field)
    aircraft: str | None = define_setting(None, "the aircraft or its call sign, for the report's header", _parse_field)
    call_out_time: str | None = define_setting(
        None, "when the team was called out, as the report's header should give it", _parse_field
    )
    notation: Notation | None = define_setting(None, "how the report writes positions (default: as before, or ddm)")


@dataclass(frozen=True)
class Incident:
    """The field names are stored."""

    reference: str = ""
    pilot: str = ""
    aircraft: str = ""
    call_out_time: str = ""
    notation: Notation = "ddm"
    base_map: str = ""  # the absolute path of an MBTiles or PMTiles file

    @property
    def base_map_path(self) -> Path | None:
        return Path(self.base_map) if self.base_map else None


class DetectorRecord(NamedTuple):
    """What searched a feed."""

    version: str  # of seaspot; "" if it was not recorded
    model: str  # the name of a bundled model, or of the user's directory, file or class
    sensitivity: str
