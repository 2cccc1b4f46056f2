"""Boxes, detections and sightings.

Coordinates everywhere are pixels of the upright source frame: x to the right, y down, (0, 0) at the top left corner.
"""

import math
from collections.abc import Callable
from copy import replace
from enum import StrEnum
from typing import Any, Literal, NamedTuple

import msgspec

Kind = Literal["person", "boat", "object"]
KINDS: tuple[Kind, ...] = ("person", "boat", "object")

DetectorBranch = Literal["fusion", "region"]


class Surface(StrEnum):
    """What surrounds a detection. Only one on water raises an alarm."""

    WATER = "water"
    LAND = "land"
    SKY = "sky"


class Box(NamedTuple):
    left: float
    top: float
    width: float
    height: float

    @classmethod
    def from_center(cls, x: float, y: float, width: float, height: float) -> "Box":
        return cls(x - width / 2, y - height / 2, width, height)

    @property
    def center(self) -> tuple[float, float]:
        return self.left + self.width / 2, self.top + self.height / 2

    @property
    def size(self) -> float:
        """The side of a square of the same area."""
        return math.sqrt(self.width * self.height)


class Detection(NamedTuple):
    """One box in one frame from one detector."""

    frame: int  # from 1, in its source file
    box: Box
    score: float  # 0 to 1
    kind: Kind  # a hint: it never decides whether something is reported
    detector: DetectorBranch = "fusion"
    surface: Surface = Surface.WATER


class Sighting(msgspec.Struct, frozen=True):
    """One object's detections in one window (a tracklet): at most one per frame, in frame order."""

    detections: tuple[Detection, ...]
    support: float  # the fraction of the window's frames in which it was detected
    has_contour: bool = msgspec.field(default=False, name="outlined")  # the region branch found a contour there too

    @property
    def best(self) -> Detection:
        return max(self.detections, key=lambda detection: detection.score)

    @property
    def score(self) -> float:
        return sum(detection.score for detection in self.detections) / len(self.detections)

    @property
    def surface(self) -> Surface:
        """The surface of its detections, which is the same for all."""
        return self.detections[0].surface

    @property
    def weight(self) -> float:
        """The ranking key: at the same score, an intermittent detection ranks below a persistent one."""
        return self.score * math.sqrt(self.support)

    def map_scores(self, transform: Callable[[float], float]) -> "Sighting":
        return replace(
            self,
            detections=tuple(detection._replace(score=transform(detection.score)) for detection in self.detections),
        )

    def map_fields(self, **values: Any) -> "Sighting":
        """Sets the named fields of every detection."""
        return replace(self, detections=tuple(detection._replace(**values) for detection in self.detections))

    def scale_odds(self, factor: float) -> "Sighting":
        return self.map_scores(lambda score: factor * score / (1 + (factor - 1) * score))
