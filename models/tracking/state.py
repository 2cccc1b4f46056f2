"""The tracker's state as Beam stores it: versioned MessagePack. The configuration is not part of it."""

import msgspec

from ...schemas import serialization
from ...schemas.position import Fix

FORMAT_VERSION = 2

Point = tuple[float, float]


class TrackerHistory(msgspec.Struct, frozen=True):
    """A summary of the windows so far."""

    time_s: float | None = None  # of the last analyzed frame
    scene_duration_s: float = 0.0  # of analyzed footage, since unknown camera motion last ended every track
    had_unknown_motion: bool = False  # in the last step
    unknown_clock_s: float = 0.0  # the total time of unknown camera motion
    stale_s: float = 0.0  # how long the image has been frozen or damaged
    pan_px_per_s: float = 0.0
    transient_count: float = 0.0  # an exponentially decayed count of the tracks that behaved like whitecaps


class ScoreState(msgspec.Struct):
    """The fields of a `TrackScore`."""

    log_odds: float
    peak_log_odds: float
    mean_log_strength: float = 0.0  # a running mean over its sightings
    detection_count: int = 0
    detected_s: float = 0.0
    missed_s: float = 0.0  # in all, while predicted inside the frame
    occluded_s: float = 0.0  # the same, since the last detection
    deferred_log_odds: float = 0.0  # counts only once the track has outlasted a whitecap
    is_confirmed: bool = False


class LastDetection(msgspec.Struct, frozen=True):
    """A track's latest detection. Pixels are those of its own frame, with no camera motion compensation."""

    time_s: float
    unknown_clock_s: float
    center: Point
    image_velocity: Point | None  # in pixels a second; None after a single detection
    fix: Fix | None  # the latest sea fix


class TrackState(msgspec.Struct, frozen=True):
    track_id: int
    predecessor_id: int | None
    mean: list[list[float]]
    covariance: list[list[float]]
    size_px: float
    first_seen_s: float
    last_detection: LastDetection
    kind_votes: list[float]
    score: ScoreState


class TrackerState(msgspec.Struct, frozen=True):
    feed: str
    sequence: int
    track_count: int
    history: TrackerHistory
    tracks: list[TrackState]


def encode_state(state: TrackerState) -> bytes:
    return serialization.encode((FORMAT_VERSION, state))


def decode_state(data: bytes) -> TrackerState:
    """Raises ValueError if `data` is not a state of `FORMAT_VERSION`."""
    version, body = serialization.decode(data, tuple[int, msgspec.Raw])
    if version != FORMAT_VERSION:
        raise ValueError(f"tracker state has format version {version}, expected {FORMAT_VERSION}")
    return serialization.decode(body, TrackerState)
