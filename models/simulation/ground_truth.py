"""The ground truth of a simulated flight."""

from dataclasses import dataclass
from typing import Literal

from ...schemas.detection import Box, Kind
from ...schemas.pose import Pose

Route = Literal["hover", "straight", "search"]
MIN_VIEW_S = 2.0  # every object is fully visible for at least this long


@dataclass(frozen=True)
class GroundTruthBox:
    """One object in one frame."""

    id: int
    kind: Kind
    box: Box  # clipped to the frame
    visible: float  # 1 in plain view, less at the frame's edge, down to 0 under a wave
    latitude: float  # in this frame, since objects drift
    longitude: float


@dataclass(frozen=True)
class GroundTruthFrame:
    frame: int  # from 1
    pose: Pose
    boxes: tuple[GroundTruthBox, ...]


@dataclass(frozen=True)
class GroundTruthObject:
    """One object, which has a box in every frame from `first_frame` to `last_frame` and in no other."""

    id: int  # from 1, in order of appearance
    kind: Kind
    first_frame: int
    last_frame: int
    latitude: float  # in its last frame
    longitude: float
    drift_mps: tuple[float, float]  # east, north


@dataclass(frozen=True)
class GroundTruth:
    objects: tuple[GroundTruthObject, ...]
    frames: tuple[GroundTruthFrame, ...]
