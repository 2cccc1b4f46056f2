"""Positions on WGS84, with their uncertainty, and drift."""

from datetime import datetime
from typing import Literal, NamedTuple

import msgspec

Notation = Literal["ddm", "dd", "dms", "mgrs"]
EastNorthOffset = tuple[float, float]  # meters east and north
Covariance = tuple[float, float, float]  # a covariance in m²: east-east, east-north, north-north


class LatLon(NamedTuple):
    latitude: float
    longitude: float


class Fix(msgspec.Struct, frozen=True):
    """Where an object was at one moment."""

    latitude: float
    longitude: float
    radius_m: float  # holds the object 95% of the time
    kind: Literal["sea", "aircraft"]  # the object's own position, or only that of the aircraft that saw it
    time_s: float
    taken_at: datetime | None = None  # naive where the zone is unknown
    size_m: float | None = None
    reason: str | None = None  # why only the aircraft's position is known, or what a sea fix estimates
    # How far one standard deviation of each of the flight's biases (GPS, compass...) moves this fix. Every sea fix
    # lists them in the same order, so the error between two fixes of one flight follows from their differences.
    bias_offsets: tuple[EastNorthOffset, ...] = msgspec.field(default=(), name="shared")
    noise: Covariance = (0.0, 0.0, 0.0)  # the remaining error, which is independent between fixes

    @property
    def place(self) -> LatLon:
        return LatLon(self.latitude, self.longitude)

    @property
    def is_estimate(self) -> bool:
        """Whether it is a sea fix from camera angles that were estimated, not logged."""
        return self.kind == "sea" and self.reason is not None

    def seconds_since(self, other: "Fix", same_feed: bool) -> float | None:
        """Returns None if the two clocks are not comparable. Each video has its own media clock."""
        if self.taken_at and other.taken_at and bool(self.taken_at.tzinfo) == bool(other.taken_at.tzinfo):
            return (self.taken_at - other.taken_at).total_seconds()
        return self.time_s - other.time_s if same_feed else None


class Drift(msgspec.Struct, frozen=True):
    """An object's velocity over the ground, in meters per second."""

    speed_mps: float = msgspec.field(name="speed_ms")
    towards_deg: float  # clockwise from true north
    error_mps: float = msgspec.field(name="error_ms")  # bounds the velocity's error with 95% confidence

    @property
    def is_moving(self) -> bool:
        """Whether the speed exceeds its error. Otherwise `towards_deg` is not meaningful."""
        return self.speed_mps > self.error_mps
