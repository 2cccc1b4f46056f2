"""Contacts and the tracks that they consist of."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Literal

from .detection import Box, Detection, Kind
from .position import Drift, Fix

Verdict = Literal["unreviewed", "confirmed", "dismissed"]
Status = Literal["unreviewed", "confirmed", "dismissed", "tasked", "recovered"]
RESCUE_STAGES: tuple[Status, ...] = ("confirmed", "tasked", "recovered")  # in order; "tasked" means that a boat is
TrackKey = tuple[str, int]  # feed and track id
MIN_THUMBNAIL_SIDE_PX = 64


class SilenceReason(StrEnum):
    """Why a track raises no alarm and has no contact. The values are stored."""

    ASHORE = "ashore"  # on land or in the sky
    ZONE = "zone"  # in an ignore zone
    FIXED_OBJECT = "fixed"  # an object that an operator marked as fixed, seen again


def get_verdict(status: Status) -> Verdict:
    """Returns "confirmed" for every stage of a rescue, and any other status unchanged."""
    return "confirmed" if status == "tasked" or status == "recovered" else status


def get_thumbnail_box(box: Box, sized_like: Box | None = None) -> Box:
    """Returns the square of the frame that a thumbnail of `box` shows. `sized_like` fixes the scale across frames.

    Stored thumbnails were cropped by this rule, and re-identification locates the object in them by it.
    """
    reference = sized_like or box
    side = max(MIN_THUMBNAIL_SIDE_PX, 2 * reference.width, 2 * reference.height)
    return Box.from_center(*box.center, side, side)


@dataclass(frozen=True)
class BestDetection:
    """The detection that shows a track best, with the frame that it is in."""

    feed: str
    sequence: int  # of the window
    sighting: int  # negative for a box that an operator drew
    source: str
    time_s: float
    detection: Detection
    width: int  # of the frame
    height: int
    is_photo: bool

    @property
    def thumbnail_box(self) -> Box:
        """The region of the frame that the thumbnail shows."""
        return get_thumbnail_box(self.detection.box)

    @property
    def visible_fraction(self) -> float:
        """The fraction of `thumbnail_box` that is inside the frame."""
        left, top, width, height = self.thumbnail_box
        outside_x = max(-left, 0) + max(left + width - self.width, 0)
        outside_y = max(-top, 0) + max(top + height - self.height, 0)
        return max(1 - outside_x / width, 0) * max(1 - outside_y / height, 0)


@dataclass(frozen=True)
class TrackSummary:
    """One track, which is part of a contact, or is tentative or silent."""

    feed: str
    track: int  # negative for one that an operator added
    score: float
    kind: Kind
    first_seen_s: float
    last_seen_s: float
    evidence: BestDetection
    fix: Fix | None = None  # the latest
    drift: Drift | None = None
    size_m: float | None = None  # its longer side
    silence: SilenceReason | None = None

    @property
    def key(self) -> TrackKey:
        return self.feed, self.track

    @property
    def detector_score(self) -> float | None:
        """None for a track that an operator added, whose `score` only sorts it first."""
        return None if self.track < 0 else self.score


@dataclass(frozen=True)
class Contact:
    """One object that is reported to the operator. It consists of one or more tracks."""

    id: int  # counts a mission's contacts from 1, and never changes
    feed: str  # that saw it first; `first_seen_s` and `last_seen_s` are on this feed's clock
    score: float
    kind: Kind
    first_seen_s: float
    last_seen_s: float
    evidence: BestDetection
    status: Status = "unreviewed"
    note: str = ""
    fix: Fix | None = None  # the latest, with its kind, radius and time: see `geo.formatting.format_time`
    drift: Drift | None = None
    size_m: float | None = None
    tracks: tuple[TrackSummary, ...] = ()  # more than one if it was re-identified
    revision: int = 0  # the mission's, when this last changed
    # A tombstone: its tracks are tentative again, silent, or in another contact. Its status is "dismissed", so that
    # whatever skips dismissed contacts skips it too.
    is_withdrawn: bool = False
    joined_to: int | None = None  # of a tombstone: the contact that an operator joined it to
    joined_ids: tuple[int, ...] = ()  # the contacts that were joined to this one
    is_fixed: bool = False  # dismissed as a fixed object, which stays silent on later passes

    @property
    def verdict(self) -> Verdict:
        """The status, with "tasked" and "recovered" counted as "confirmed"."""
        return get_verdict(self.status)

    @property
    def best_track(self) -> TrackSummary:
        """The track that `evidence` shows, which is the one that an operator reviews."""
        return next(track for track in self.tracks if track.evidence == self.evidence)

    @property
    def detector_score(self) -> float | None:
        """The score to show or export. None for a contact that an operator added, whose `score` only sorts it first."""
        return max((track.score for track in self.tracks if track.detector_score is not None), default=None)
