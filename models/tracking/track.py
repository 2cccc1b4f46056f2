"""One target's Kalman filter, size, kind and score."""

import copy
import math
from dataclasses import dataclass, field

from msgspec.structs import astuple

from ...schemas.detection import KINDS, Kind
from . import kalman
from .context import StepContext
from .measurement import Measurement
from .state import LastDetection, Point, TrackState
from .track_score import TrackScore

MIN_VELOCITY_INTERVAL_S = 0.1  # over less time, box noise dominates the velocity


@dataclass(eq=False)
class Track:
    filter: kalman.Filter
    size_px: float
    first_seen_s: float
    last_detection: LastDetection
    score: TrackScore
    kind_votes: list[float] = field(default_factory=lambda: [0.0] * len(KINDS))
    track_id: int = 0  # assigned once the track is known to fit in `max_tracks`
    predecessor_id: int | None = None  # the confirmed track that this one probably continues

    @classmethod
    def from_measurement(cls, measurement: Measurement, context: StepContext) -> "Track":
        track = cls(
            kalman.initiate_filter(measurement, context.config.kalman),
            measurement.size_px,
            measurement.first_s,
            _build_last_detection(measurement, None),
            TrackScore.from_prior(context.config.score),
        )
        track._add_evidence(measurement, context)
        return track

    @classmethod
    def from_state(cls, state: TrackState) -> "Track":
        return cls(
            kalman.create_filter(state.mean, state.covariance),
            state.size_px,
            state.first_seen_s,
            state.last_detection,
            TrackScore(*astuple(state.score)),
            state.kind_votes,
            state.track_id,
            state.predecessor_id,
        )

    def to_state(self) -> TrackState:
        return TrackState(
            track_id=self.track_id,
            predecessor_id=self.predecessor_id,
            mean=self.filter.x.tolist(),
            covariance=self.filter.P.tolist(),
            size_px=self.size_px,
            first_seen_s=self.first_seen_s,
            last_detection=self.last_detection,
            kind_votes=self.kind_votes,
            score=self.score,
        )

    @property
    def position(self) -> complex:
        return kalman.get_position(self.filter)

    @property
    def kind(self) -> Kind:
        return KINDS[self.kind_votes.index(max(self.kind_votes))]

    def predict(self, context: StepContext) -> None:
        self.size_px *= context.camera_motion.zoom
        kalman.predict_filter(self.filter, self.size_px, context)

    def update(self, measurement: Measurement, mismatch_odds: float, context: StepContext) -> None:
        config = context.config.kalman
        kalman.update_filter(self.filter, measurement, self.size_px, config, mismatch_odds)
        self.size_px *= math.pow(measurement.size_px / self.size_px, config.size_gain / (1 + mismatch_odds))
        self.last_detection = _build_last_detection(measurement, self.last_detection)
        self._add_evidence(measurement, context)

    def fuse_position(self, measurement: Measurement, context: StepContext) -> None:
        """Updates only the filter, with a second detector's measurement."""
        kalman.update_filter(self.filter, measurement, self.size_px, context.config.kalman)

    def mark_missed(self, context: StepContext) -> None:
        if context.contains(self.position):
            self.score.add_miss(context.frame_count * context.frame_interval_s, context.config.score)

    def create_successor(self, measurement: Measurement, context: StepContext, is_probable: bool) -> "Track":
        """A new track that replaces this one, for a `measurement` that may be of another object.

        A probable successor stays confirmed, and names this track. A doubtful one must be confirmed anew, but a
        tentative score carries over, so that an object whose every match is doubtful still raises a contact.
        """
        keeps_score = is_probable or not self.score.is_confirmed
        score = copy.copy(self.score) if keeps_score else TrackScore.from_prior(context.config.score)
        # A doubtful successor gets its own filter, or it would go on predicting this track's object.
        track_filter = self.filter if is_probable else kalman.initiate_filter(measurement, context.config.kalman)
        successor = Track(track_filter, self.size_px, measurement.first_s, self.last_detection, score)
        if is_probable:
            successor.predecessor_id = self.track_id
            if measurement.sighting.best.kind != "person":  # a person must not inherit another kind
                successor.kind_votes = list(self.kind_votes)
        return successor

    def _add_evidence(self, measurement: Measurement, context: StepContext) -> None:
        self.score.add_measurement(measurement, context, is_in_view=context.contains(self.position, self.size_px / 2))
        for detection in measurement.sighting.detections:
            if detection.detector == "fusion":
                self.kind_votes[KINDS.index(detection.kind)] += detection.score
        # A contour's kind holds only until the network gives one.
        self.kind_votes[KINDS.index(measurement.sighting.best.kind)] += 1e-6


def _build_last_detection(measurement: Measurement, previous: LastDetection | None) -> LastDetection:
    origin, origin_s = measurement.first_center, measurement.first_s
    if previous and measurement.last_s - origin_s < MIN_VELOCITY_INTERVAL_S:
        origin, origin_s = complex(*previous.center), previous.time_s
    interval_s = measurement.last_s - origin_s
    has_velocity = interval_s >= MIN_VELOCITY_INTERVAL_S
    return LastDetection(
        time_s=measurement.last_s,
        unknown_clock_s=measurement.last_clock_s,
        center=_to_point(measurement.last_center),
        image_velocity=_to_point((measurement.last_center - origin) / interval_s) if has_velocity else None,
        fix=measurement.fix or (previous.fix if previous else None),
    )


def _to_point(value: complex) -> Point:
    return value.real, value.imag
