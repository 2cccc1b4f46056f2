"""A search plan, and the settings that it is made from."""

import re
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum, auto
from pathlib import Path
from typing import Literal, NamedTuple

from .forecast import TARGETS
from .position import LatLon
from .settings.fields import Settings, define_setting, make_choice_parser, make_range_parser

Pattern = Literal["parallel", "expanding-square", "sector", "remaining"]
MIN_HEIGHT_M = 15  # above the water, and above the take-off point


def _parse_target(text: str) -> str:
    return make_choice_parser(TARGETS)(re.sub("[ _]", "-", text.strip()))


def _parse_probability(text: str) -> float:
    value = float(text.strip().removesuffix("%")) / (100 if text.strip().endswith("%") else 1)
    if not 0 < value <= 1:
        raise ValueError("must be above 0 and at most 1, such as 0.9 or 90%")
    return value


@dataclass(frozen=True)
class AreaSettings(Settings):
    """The area to search: one of `area`, `last_known` and `contact`, or else the mission's assigned area."""

    area: Path | None = define_setting(None, "the area to search, as GeoJSON, KML, KMZ or GPX")
    area_name: str | None = define_setting(None, "which shape in the --area file, if it holds several")
    last_known: str | None = field(default=None)  # LAT,LON. Its flag is --from, as for `seaspot drift`
    contact: int | None = define_setting(
        None, "instead of --area: search where this contact has drifted to", make_range_parser(1, 2**31, int)
    )
    minutes: float | None = define_setting(
        None,
        "with --from, the minutes from that position to the search's start; with --contact, from --start to it",
        make_range_parser(0, 71 * 60),
    )
    position_error: float = define_setting(
        0.0, "the 95% radius of the --from position, in metres", make_range_parser(0, 100_000)
    )


@dataclass(frozen=True)
class PlanSettings(Settings):
    target: str | None = define_setting(
        None, f"what to search for: {', '.join(TARGETS)} (default: the mission's, or person)", _parse_target
    )
    fov: float | None = define_setting(
        None,
        "the camera's horizontal field of view in degrees: about 72 for a 24 mm lens (default: as in the mission's "
        "footage)",
        make_range_parser(1, 120),
    )
    width: int | None = define_setting(
        None,
        "the width of the video in pixels, such as 1920 or 3840 (default: as in the mission's footage)",
        make_range_parser(160, 16384, int),
    )
    pod: float = define_setting(0.9, "the probability of detection to aim for, from 0 to 1", _parse_probability)
    pattern: Pattern | None = define_setting(
        None,
        "'remaining' is a parallel track over the mission's water that is still below --pod (default: that for a "
        "mission's area, otherwise parallel)",
    )
    max_height: float = define_setting(
        120.0, "the height limit, in metres above the water", make_range_parser(MIN_HEIGHT_M, 1500)
    )
    max_speed: float = define_setting(
        10.0, "the highest speed over the ground, in metres a second", make_range_parser(1, 40)
    )
    battery_minutes: float = define_setting(
        20.0, "minutes of flight on one battery, without the reserve", make_range_parser(1, 1440)
    )
    start: str = define_setting(
        "now", "when the flight starts, for the sun's glint: 2026-06-14T14:05Z, 'now', or 'unknown' to ignore the sun"
    )
    launch: str | None = define_setting(
        None, "the take-off position as LAT,LON, so that the batteries allow for the way out and back"
    )
    launch_height: float | None = define_setting(
        None,
        "the height of the take-off point above the water, in metres (default: the mission's, or 0)",
        make_range_parser(0, 1000),
    )
    wind: str | None = define_setting(None, "KNOTS@FROM_DEG, such as 15@270 (default: the mission's)")
    current: str | None = define_setting(None, "KNOTS@TOWARDS_DEG, such as 0.5@90 (default: the mission's)")
    model: Path | None = define_setting(
        None, "the model that will scan the footage, for its POD curve (default: the mission's, or seaspot's own)"
    )

    @property
    def launch_height_m(self) -> float:
        return self.launch_height or 0.0


class SunPosition(NamedTuple):
    azimuth_deg: float  # clockwise from true north
    elevation_deg: float


class PlanWarning(StrEnum):
    """Something that the pilot must know before flying a plan."""

    AIM_NOT_REACHED = auto()
    GLINT_IN_VIEW = auto()
    SUN_UNKNOWN = auto()
    DARKNESS = auto()
    CROSSES_HOLE = auto()
    DRIFT_DURING_SEARCH = auto()
    FORECAST_OUTGROWS_AREA = auto()


class PodLimit(StrEnum):
    """Why a plan cannot reach its aim."""

    DETECTOR = auto()  # it misses some targets at any size, and mostly the same ones on every pass
    TARGET_SIZE = auto()
    CONDITIONS = auto()  # those measured in the mission's footage
    SENSITIVITY = auto()  # the mission's is low


@dataclass(frozen=True)
class SearchPlan:
    """How to fly a search. It knows no obstacles and no airspace."""

    pattern: Pattern
    target: str
    fov_deg: float
    width_px: int
    height_m: float  # above the water
    gimbal_pitch_deg: float  # -90 is straight down; the camera faces along the track
    speed_mps: float  # over the ground
    track_spacing_m: float
    heading_deg: float  # of the first leg, clockwise from true north
    pass_count: int  # how many times `waypoints` goes over the pattern
    length_m: float
    minutes: float  # from the first waypoint to the last, with the turns
    batteries: int
    pod: float  # the mean over the area once the route is flown, from 0 to 1, rounded down
    prior_pod: float  # the part of `pod` that the mission's flights have already reached
    max_repeated_pod: float  # `pod`, if the pattern were flown three times
    pod_limit: PodLimit | None  # None if the aim is reached
    has_measured_conditions: bool  # `pod` is for the sea and the light of the mission's latest footage
    target_size_px: float
    warnings: tuple[PlanWarning, ...]
    waypoints: tuple[LatLon, ...]
    area_rings: tuple[tuple[tuple[LatLon, ...], ...], ...]  # for each polygon, its outer ring and then its holes
    area_name: str
    area_km2: float
    launch: LatLon | None
    starts_at: datetime | None
    sun: SunPosition | None  # at `starts_at`
    drift_m: float | None  # of the target during `minutes`; None without a wind or a current
    is_forecast: bool  # the area is a drift forecast for `starts_at`, and the waypoints move with it
    containment: float | None  # with `is_forecast`, the chance that the area holds the target halfway through
    settings: PlanSettings

    @property
    def is_aim_reached(self) -> bool:
        return PlanWarning.AIM_NOT_REACHED not in self.warnings

    @property
    def relative_altitude_m(self) -> float:
        """The height above the take-off point, which an autopilot and its display use."""
        return self.height_m - self.settings.launch_height_m
