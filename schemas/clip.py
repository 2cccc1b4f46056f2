"""Clips: references to a time range of a recorded feed, small enough to shuffle."""

from dataclasses import dataclass

from .pose import Pose


@dataclass(frozen=True)
class Keyframe:
    """A packet that decoding can start from."""

    position: int | None  # in bytes; None for the start of the file
    pts: int | None  # in the stream's time base; None in a recovered recording


@dataclass(frozen=True)
class Projection:
    """The image geometry that a video's container declares. `Window` has the same fields."""

    pixel_aspect: float = 1.0
    is_equirectangular: bool = False


@dataclass(frozen=True)
class VideoClip:
    """Consecutive windows of one video. Frame indices start at 0, in presentation order."""

    feed: str
    source: str
    sequence: int  # of its first window
    # The first frame of each window, and the frame after the last. A window that spans a timestamp gap has no frames.
    window_boundaries: tuple[int, ...]
    boundaries_s: tuple[float, ...]  # the start of each window, and the end of the last
    times_s: tuple[float, ...]  # of each frame from `window_boundaries[0]`, and of the end of the last
    sampled_frames: tuple[int, ...]  # the frames to analyze
    previous: tuple[int, float] | None  # the sampled frame before this clip, and its time
    keyframe: Keyframe
    packets: tuple[int, ...] | None  # the frame in each packet from the keyframe on; None if the file has no index
    poses: tuple[Pose, ...] = ()
    projection: Projection = Projection()

    @property
    def window_count(self) -> int:
        return len(self.window_boundaries) - 1

    @property
    def frame_count(self) -> int:
        return self.window_boundaries[-1] - self.window_boundaries[0]


@dataclass(frozen=True)
class PhotoClip:
    """Consecutive photos of one directory. Each is a window, and a frame of the feed."""

    feed: str
    sources: tuple[str, ...]
    sequence: int  # of the first
    poses: tuple[Pose | None, ...]

    @property
    def window_count(self) -> int:
        return len(self.sources)

    @property
    def frame_count(self) -> int:
        return len(self.sources)


Clip = VideoClip | PhotoClip
