"""The graph's output events. Each has a key that a retry repeats, so storing it twice is harmless."""

from dataclasses import dataclass

import msgspec

from .detection import Detection, Kind
from .pose import Pose
from .position import Fix, LatLon
from .unsearched import UnsearchedReason
from .window import Frame, Window


@dataclass(frozen=True)
class Thumbnail:
    """A full-resolution JPEG crop of one sighting in one frame."""

    sighting: int  # index into the window's sightings
    frame: int
    jpeg: bytes


class WindowAnalyzed(msgspec.Struct, frozen=True):
    """A window was analyzed. Key: feed and sequence."""

    window: Window
    thumbnails: tuple[Thumbnail, ...] = msgspec.field(default=(), name="closeups")
    frame_preview: bytes | None = msgspec.field(default=None, name="overview")  # a small JPEG of the middle frame


@dataclass(frozen=True)
class WindowGeolocated:
    """The geographic positions of a window that has a pose. Key: feed and sequence."""

    feed: str
    sequence: int
    aircraft: LatLon
    footprint: tuple[LatLon, ...]  # the water in view where a person could be found; may be empty
    fixes: tuple[Fix | None, ...]  # of each sighting's best detection
    pose: Pose | None = None  # the calibrated pose of `footprint`


@dataclass(frozen=True)
class TrackUpdated:
    """A track was seen in a window, or ended there. Key: feed, track and sequence."""

    feed: str
    track: int  # counts a feed's tracks from 1
    sequence: int  # of the window
    is_contact: bool  # the track is confirmed; once true, always true
    score: float  # 0 to 1, from all the evidence so far
    kind: Kind
    first_seen_s: float
    last_seen_s: float
    sighting: int | None = None  # index into the window's sightings; None when the track has ended
    detection: Detection | None = None  # that sighting's best
    frame: Frame | None = None  # the frame of that detection
    predecessor: int | None = None  # a confirmed track of this feed that this one probably continues


@dataclass(frozen=True)
class InputSkipped:
    """An input, or part of one, could not be read. Key: source and reason."""

    source: str
    reason: str  # for people; code compares `code`
    code: UnsearchedReason = UnsearchedReason.UNREADABLE
    start_s: float | None = None  # on the source's clock; None where the whole input is meant, or the time is unknown
    end_s: float | None = None


@dataclass(frozen=True)
class Notice:
    """Something users should know that did not stop the search, such as a gap in a flight log. Key: source, note."""

    source: str
    note: str
    is_urgent: bool = False  # expected positions are lost, so the terminal shows it


@dataclass(frozen=True)
class TelemetryNotice(Notice):
    """A notice that derives from a flight log and the telemetry settings, so that a relocation replaces it."""


@dataclass(frozen=True)
class PreviewUpdated:
    """A live feed's latest preview image, for the operator's page. Key: feed."""

    feed: str
    sequence: int  # of the window
    width: int
    height: int
    jpeg: bytes


@dataclass(frozen=True)
class FeedEnded:
    """A feed's end-of-feed marker has passed the tracker, so it yields no more contacts. Key: feed."""

    feed: str


Event = (
    WindowAnalyzed
    | WindowGeolocated
    | TrackUpdated
    | PreviewUpdated
    | FeedEnded
    | InputSkipped
    | Notice
    | TelemetryNotice
)


def make_end_of_feed_marker(feed: str, source: str, sequence: int, end_s: float) -> Window:
    """Returns a window with no duration and no frames, which ends one feed while the graph continues with others."""
    return Window(feed, source, sequence, end_s, end_s)


def is_end_of_feed_marker(window: Window) -> bool:
    return window == make_end_of_feed_marker(window.feed, window.source, window.sequence, window.end_s)
