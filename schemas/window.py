"""A window (not a Beam window): half a second of one feed, or one photo, with its sightings and no pixels."""

from dataclasses import dataclass
from typing import NamedTuple

import msgspec

from .detection import Box, Sighting
from .horizon import Horizon
from .pose import Pose
from .unsearched import UnsearchedReason

Affine = tuple[float, float, float, float, float, float]  # the rows of a 2×3 matrix
# The (x, y) vertices of a simple polygon in frame pixels, not always convex. It runs down its left side first.
Ring = tuple[tuple[float, float], ...]
IDENTITY_AFFINE: Affine = (1.0, 0.0, 0.0, 0.0, 1.0, 0.0)


class Motion(msgspec.Struct, frozen=True):
    """The image motion of a point on the water since the feed's previous analyzed frame."""

    affine: Affine = IDENTITY_AFFINE
    is_reliable: bool = msgspec.field(default=False, name="trusted")


class ImageConditions(NamedTuple):
    """What an image shows of the difficulty of a search. The probability of detection depends on it."""

    clutter: float  # the RMS, in gray levels, of detail at a swimmer's scale: waves, foam and glint
    sharpness: float  # the RMS of the finest detail, relative to `clutter`
    contrast: float  # 0 to 1: the fraction of a target's contrast that haze or poor light may leave


@dataclass(frozen=True)
class Frame:
    """The record of a frame that was analyzed."""

    number: int  # from 1, in its source file
    time_s: float  # presentation time, from the start of its source file
    motion: Motion = Motion()
    pose: Pose | None = None


@dataclass(frozen=True)
class Window:
    feed: str
    source: str  # the file's path
    sequence: int  # counts a feed's windows from 0, consecutively
    start_s: float
    end_s: float
    width: int = 0
    height: int = 0
    frames: tuple[Frame, ...] = ()
    frames_read: int = 0  # analyzed + skipped by rate + dropped
    frames_dropped: int = 0  # sampled, but lost
    is_photo: bool = False
    sightings: tuple[Sighting, ...] = ()
    unsearched_reason: UnsearchedReason | None = None  # None if the interval counts as searched
    unsearched_detail: str | None = None  # replaces the reason's description, where there is more to say
    content_box: Box | None = None  # the camera's image inside letterbox or pillarbox bars; None for the whole frame
    usable_region: Ring | None = None  # the part of `content_box` that could be searched; None for all of it
    pixel_aspect: float = 1.0  # a pixel's displayed width divided by its height
    is_equirectangular: bool = False  # the container says that the image is a 360° panorama
    masked_reason: UnsearchedReason | None = None  # the reason that applies if other poses lift TOO_HIGH
    estimated_angles: tuple[str, ...] = ()  # "heading" and "pitch", where pose calibration supplied them
    conditions: ImageConditions | None = None  # None if they were not measured
    horizon: Horizon | None = None  # looked for only where the poses lack an angle

    @property
    def middle_pose(self) -> Pose | None:
        """The middle one of the frames' poses, or None if no frame has a pose."""
        poses = [frame.pose for frame in self.frames if frame.pose]
        return poses[len(poses) // 2] if poses else None

    @property
    def unsearched_text(self) -> str | None:
        """The reason in words for crews."""
        return self.unsearched_reason and (self.unsearched_detail or self.unsearched_reason.description)


WINDOW_S = 0.5
