"""The output of `TrackObjects`."""

from dataclasses import dataclass

from .detection import Detection, Kind
from .position import Fix
from .window import Frame


@dataclass(frozen=True)
class TrackUpdate:
    """A track was detected in a window, or ended there. A retry repeats the same `feed`, `track` and `sequence`."""

    feed: str
    track: int  # counts a feed's tracks from 1
    sequence: int  # of the window
    is_contact: bool  # confirmed; once true, always true. It should alert unless `detection.surface` is ashore
    score: float  # 0 to 1, from all the evidence so far
    kind: Kind
    first_seen_s: float
    last_seen_s: float
    detection: Detection | None  # the best in this window; None if the track has ended
    frame: Frame | None  # the frame of that detection
    fix: Fix | None  # None without a pose, and for a detection that scores too low to add evidence

    @property
    def has_ended(self) -> bool:
        return self.detection is None
