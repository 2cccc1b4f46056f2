"""Drift forecasts, and the wind, current and target that they depend on."""

from datetime import datetime
from enum import StrEnum, auto
from typing import NamedTuple

import msgspec

from .errors import InvalidSettingError
from .position import LatLon

KNOT_MPS = 1852 / 3600


class LeewayAxis(NamedTuple):
    """The leeway on one axis, in cm/s, is `slope_percent` times the 10 m wind in m/s, plus `offset_cmps`."""

    slope_percent: float
    offset_cmps: float
    sigma_cmps: float


class LeewayCoefficients(NamedTuple):
    downwind: LeewayAxis
    crosswind: LeewayAxis  # to the right or to the left, with equal probability


# From the US Coast Guard's field studies: Allen and Plourde (1999), and Allen (2005).
_PERSON = LeewayCoefficients(LeewayAxis(0.96, 0, 12.0), LeewayAxis(0.54, 0, 9.4))
TARGETS = {
    "head": _PERSON,  # a person of whom only the head is visible
    "person": _PERSON,
    "person-lifejacket": LeewayCoefficients(LeewayAxis(0.48, 0, 8.3), LeewayAxis(0.15, 0, 6.7)),
    "surfboard": LeewayCoefficients(LeewayAxis(1.93, 0, 8.3), LeewayAxis(0.51, 0, 6.7)),
    "kayak": LeewayCoefficients(LeewayAxis(1.16, 11.12, 4.12), LeewayAxis(0.41, 0, 4.39)),
    "life-raft": LeewayCoefficients(LeewayAxis(3.70, 0, 12.0), LeewayAxis(1.98, 0, 9.4)),
    "skiff": LeewayCoefficients(LeewayAxis(3.15, 0, 2.2), LeewayAxis(1.29, 0, 2.2)),
    "fishing-vessel": LeewayCoefficients(LeewayAxis(2.47, 0, 12.0), LeewayAxis(2.76, 0, 9.4)),
    "debris": LeewayCoefficients(LeewayAxis(1.97, 0, 8.3), LeewayAxis(0.36, 0, 6.7)),
}


class Flow(msgspec.Struct, frozen=True):
    """The velocity of the air or of the water."""

    speed_mps: float
    towards_deg: float  # clockwise from true north; for a wind this is opposite to the direction that names it


class Conditions(msgspec.Struct, frozen=True):
    """The wind and current from `start_s` on. None keeps the previous value."""

    start_s: float  # Unix time in a mission
    wind: Flow | None = None
    current: Flow | None = None


class Forecast(msgspec.Struct, frozen=True):
    """A predicted position."""

    latitude: float
    longitude: float
    radius_m: float  # holds 95% of the simulated positions
    target: str  # a key of TARGETS
    duration_s: float  # since the target was seen
    has_wind: bool
    has_current: bool
    has_measured_drift: bool
    valid_at: datetime | None = None  # None if the start has no time

    @property
    def position(self) -> LatLon:
        return LatLon(self.latitude, self.longitude)


class NoForecastReason(StrEnum):
    """Why a contact has no forecast."""

    NO_POSITION = auto()
    NO_TIME = auto()
    NO_TIME_ZONE = auto()
    FIX_IN_FUTURE = auto()
    FIX_TOO_OLD = auto()
    NEAR_POLE = auto()


def validate_target(target: str) -> str:
    """Returns `target`. Raises InvalidSettingError if it is not a key of TARGETS."""
    if target not in TARGETS:
        raise InvalidSettingError(f"target {target!r} must be one of {', '.join(TARGETS)}")
    return target
