"""Parses the names that a DJI camera with several lenses gives to the files of one recording."""

import re
from datetime import datetime
from enum import StrEnum
from typing import NamedTuple

# DJI_20260614120000_0001_W.MP4, DJI_0001_T.JPG, DJI_20260614120000_0001_THRM.JPG, or with a waypoint's name appended.
_NAME_PATTERN = re.compile(
    r"(?:^|[/\\])(?P<prefix>[^/\\]+?)_(?:(?P<timestamp>\d{14})_)?(?P<number>\d{4})"
    r"_(?P<lens>[WVZST]|WIDE|ZOOM|THRM)(?:_[^/\\]*)?\.\w+$",
    re.IGNORECASE,
)


class Lens(StrEnum):
    WIDE = "W"
    VISIBLE = "V"  # the wide or the zoom camera, whichever the pilot selected
    ZOOM = "Z"
    SCREEN = "S"  # what the controller showed, which may be any lens or two side by side
    THERMAL = "T"


class LensName(NamedTuple):
    prefix: str
    number: str  # the same for every lens. It restarts in each directory
    lens: Lens
    timestamp: datetime | None  # may differ by a second between lenses


def parse_lens_name(source: str) -> LensName | None:
    """Returns the parts of the file name in the path or URL `source`, or None if it names no lens."""
    if not (match := _NAME_PATTERN.search(source)):
        return None
    digits = match["timestamp"]
    try:
        timestamp = datetime.fromisoformat(f"{digits[:8]}T{digits[8:]}") if digits else None
    except ValueError:
        return None
    return LensName(match["prefix"].upper(), match["number"], Lens(match["lens"][0].upper()), timestamp)


def is_thermal_lens(source: str) -> bool:
    """Returns whether `source` is named as the thermal file of a recording."""
    name = parse_lens_name(source)
    return name is not None and name.lens is Lens.THERMAL
