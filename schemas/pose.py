"""Where a camera is and how it points."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from typing import Any, Literal, NamedTuple, Self
from zoneinfo import ZoneInfo

from .settings.fields import Settings, define_setting, make_range_parser


class Accuracy(NamedTuple):
    """One standard deviation of each error in a pose. The defaults suit a consumer drone."""

    gps_m: float = 1.5  # east and north alike
    height_m: float = 2.0  # the barometer, the tide, and a launch a little above the water
    yaw_deg: float = 3.0  # the compass
    tilt_deg: float = 0.7  # pitch and roll alike
    lens: float = 0.02  # a fraction of the focal length
    clock_s: float = 0.1  # between the log and the video
    coarse_m: float = 0.0  # from rounded coordinates or sparse records; the only one here that is noise


class Rates(NamedTuple):
    """How fast a pose is changing, which says what a clock error costs."""

    east_mps: float = 0.0
    north_mps: float = 0.0
    yaw_deg_s: float = 0.0
    pitch_deg_s: float = 0.0


class Ambiguity(NamedTuple):
    """Errors that a log cannot rule out, and that are far larger than its `Accuracy`. Image motion can resolve them."""

    is_water_level_assumed: bool = False  # the water may be well below the level that `height_m` counts from
    height_offset_m: float | None = None  # a second source's height minus `height_m`
    yaw_offset_deg: float | None = None  # the aircraft's heading minus `yaw_deg`, if the gimbal's north may be wrong


@dataclass(frozen=True)
class Pose:
    """Whatever a log does not hold is None: nothing is guessed."""

    time_s: float  # on the media clock of the video that it belongs to
    latitude: float  # WGS84 degrees
    longitude: float
    height_m: float | None = None  # above the water
    yaw_deg: float | None = None  # of the camera, clockwise from true north
    pitch_deg: float | None = None  # of the camera: 0 is the horizon, -90 straight down
    roll_deg: float | None = None  # of the camera, positive with its right side down
    fov_deg: float | None = None  # across the width of the upright image, zoom included
    taken_at: datetime | None = None  # naive where the zone is unknown
    heading_deg: float | None = None  # of the aircraft
    altitude_m: float | None = None  # above sea level, as logged: often inaccurate, so it only widens a radius
    zoom: float = 1.0  # digital; already in `fov_deg`
    accuracy: Accuracy = Accuracy()
    rates: Rates = Rates()
    ambiguity: Ambiguity = Ambiguity()

    def __replace__(self, /, **changes: Any) -> Self:
        """Implements `copy.replace` without `__init__`, whose cost dominates the parsing of per-frame logs."""
        if unknown_names := [name for name in changes if name not in self.__dataclass_fields__]:
            raise TypeError(f"unknown fields of Pose: {', '.join(unknown_names)}")
        pose = object.__new__(type(self))
        vars(pose).update(vars(self), **changes)
        return pose

    @property
    def has_nominal_lens(self) -> bool:
        """Whether `fov_deg` is derived from an equivalent focal length, which applies to the image's long side."""
        return self.accuracy.lens > Accuracy().lens


def parse_zone(text: str) -> tzinfo:
    """Parses `Europe/Athens`, `UTC`, `+02:00` or `UTC-3`. Raises ValueError for any other text."""
    if text.upper() in ("UTC", "GMT", "Z"):
        return UTC
    if match := re.fullmatch(r"(?:UTC|GMT)?([-+])(\d\d?)(?::?([0-5]\d))?", text.upper()):
        offset = timedelta(hours=int(match[2]), minutes=int(match[3] or 0))
        return timezone(-offset if match[1] == "-" else offset)
    try:
        return ZoneInfo(text)
    except (KeyError, ValueError, OSError):
        raise ValueError("must be a name such as Europe/Athens, or an offset such as UTC+2") from None


@dataclass(frozen=True)
class TelemetrySettings(Settings):
    telemetry: str | None = define_setting(
        None,
        "the flight log: a .srt, .ass, .csv, .tlog, .ulg, .bin or .klv file (default: the logs beside and inside "
        "each video)",
    )
    fov: float | None = define_setting(
        None,
        "the camera's horizontal field of view in degrees, without digital zoom; used only where the flight log has"
        " none, and not for the _T, _Z and _S files of a camera with several lenses",
        make_range_parser(0.1, 170),
    )
    camera_pitch: float | None = define_setting(
        None,
        "the camera's tilt in degrees, from 0 (the horizon) to -90 (straight down); used only where the flight log "
        "has none",
        make_range_parser(-90, 0),
    )
    launch_height: float | None = define_setting(
        None,
        "the height of the take-off point above the water, in metres (default: estimated, which widens each "
        "position's radius)",
        make_range_parser(-100, 5000),
    )
    clock_offset: float | None = define_setting(
        None,
        "seconds to add to a time in the video to get the same moment in the flight log (default: worked out from "
        "their timestamps)",
        make_range_parser(-4e9, 4e9),
    )
    time_zone: tzinfo | None = define_setting(
        None,
        "the time zone of flight logs and photos that name none, such as Europe/Athens or UTC+2 (default: such "
        "times are shown as recorded, and not converted to UTC)",
        parse_zone,
    )
    coordinate_order: Literal["lat-lon", "lon-lat"] | None = define_setting(
        None,
        "whether GPS(a,b) in a DJI subtitle file has latitude or longitude first (default: detected; needed only if"
        " seaspot asks)",
    )
    mavlink_system: int | None = define_setting(
        None,
        "the aircraft's MAVLink system id, 1 to 255; needed only if the log or link carries several vehicles",
        make_range_parser(1, 255, int),
    )
    mavlink_gimbal: int | None = define_setting(
        None,
        "the MAVLink device id of the camera's gimbal, 1 to 255; needed only if the aircraft reports several",
        make_range_parser(1, 255, int),
    )
    thermal_fov: float | None = define_setting(
        None, "as --fov, for the thermal (_T) files of a camera with several lenses", make_range_parser(0.1, 170)
    )
    zoom_fov: float | None = define_setting(
        None,
        "as --fov, for the zoom (_Z) files of a camera with several lenses; give it only if the zoom did not change",
        make_range_parser(0.1, 170),
    )
