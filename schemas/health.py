"""A live feed's heartbeat and preview."""

from dataclasses import dataclass
from typing import Literal

from .detection import Box

# The values are stored. silent: nothing arrives. blind: frames arrive, but they are frozen, dark or damaged.
# Both raise an alert.
FeedState = Literal["connecting", "live", "silent", "blind", "ended"]
HEARTBEAT_TIMEOUT_S = 15.0  # a heartbeat older than this means that its watch, or the link to it, is down


@dataclass(frozen=True)
class FeedHealth:
    feed: str
    state: FeedState
    heartbeat_at: float  # Unix time, by the clock of the machine that stored it
    detail: str = ""  # the cause, for people
    lag_s: float = 0.0  # from a frame's arrival until its results are stored
    frames_read: int = 0  # analysed + skipped by rate + dropped
    frames_analysed: int = 0
    frames_dropped: int = 0
    contacts: int = 0
    has_poses: bool = False

    def is_stale(self, now: float) -> bool:
        return self.state != "ended" and now - self.heartbeat_at > HEARTBEAT_TIMEOUT_S


@dataclass
class UplinkStatus:
    """An uplink's progress, which it updates as it runs."""

    state: FeedState = "connecting"
    frame_count: int = 0
    published_clip_count: int = 0
    pending_clip_count: int = 0  # on disk; the next run sends what this one leaves
    evicted_clip_count: int = 0  # lost to the disk limit
    has_faults: bool = False
    has_sender_failed: bool = False

    @property
    def exit_status(self) -> int:
        is_incomplete = self.pending_clip_count or self.evicted_clip_count or self.has_faults
        return 2 if not self.frame_count else 3 if is_incomplete else 0


@dataclass(frozen=True)
class FeedPreview:
    """A feed's latest preview image. Boxes are in the pixels of the source frame, which is `width` by `height`."""

    sequence: int  # of the window: it changes when the image does
    width: int
    height: int
    jpeg: bytes
    boxes: tuple[tuple[int, Box], ...] = ()  # each with its contact's id
