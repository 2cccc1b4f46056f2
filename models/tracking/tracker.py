"""The tracking loop: predict, associate, update, initiate, delete."""

import copy
from collections.abc import Iterable
from dataclasses import dataclass, field

from ...schemas.events import TrackUpdated
from ...schemas.window import Window
from .association import Match, associate, associate_single_target, estimate_switch_probability
from .config import TrackerConfig
from .context import StepContext, advance_history, build_step_context
from .deletion import has_timed_out, select_excess_tracks
from .identity import MatchConfidence
from .measurement import Measurement, build_measurements
from .state import TrackerHistory, TrackerState, decode_state, encode_state
from .track import Track
from .track_score import exceeds_threshold


@dataclass
class Tracker:
    """Tracks one feed. `step` must receive every window, in sequence order."""

    feed: str
    config: TrackerConfig = TrackerConfig()
    tracks: list[Track] = field(default_factory=list)
    track_count: int = 0  # of the ids assigned so far
    sequence: int = -1
    history: TrackerHistory = TrackerHistory()

    def step(self, window: Window) -> list[TrackUpdated]:
        """Returns one event for each track that was detected or deleted in the window."""
        self.sequence = window.sequence
        if window.is_photo:
            return self._process_photo(window)
        events = self._delete_expired_tracks(window)
        if not window.frames:
            return events

        context = build_step_context(window, self.history, self.config)
        if not self.config.single_target:
            min_clock_s = min(context.unknown_clock_s.values()) - self.config.identity.max_unknown_motion_s
            events += self._delete_tracks(t for t in self.tracks if t.last_detection.unknown_clock_s < min_clock_s)
        detected, superseded = self._update_tracks(window, context)
        # A superseded track has passed its evidence on, so it is neither confirmed by it nor counted as a whitecap.
        events += map(self._build_event, superseded)
        events += self._delete_tracks(select_excess_tracks(self.tracks, self.config.max_tracks))
        for track in self.tracks:
            track.track_id = track.track_id or self._allocate_track_id()
        return events + [self._build_event(track, detected[track]) for track in self.tracks if track in detected]

    def finish(self) -> list[TrackUpdated]:
        """Deletes every track. The events take the sequence after the last window's, so that their keys are new."""
        self.sequence += 1
        return self._delete_tracks(self.tracks)

    def to_bytes(self) -> bytes:
        tracks = [track.to_state() for track in self.tracks]
        return encode_state(TrackerState(self.feed, self.sequence, self.track_count, self.history, tracks))

    @classmethod
    def from_bytes(cls, data: bytes, config: TrackerConfig = TrackerConfig()) -> "Tracker":
        state = decode_state(data)
        tracks = [Track.from_state(track) for track in state.tracks]
        return cls(state.feed, config, tracks, state.track_count, state.sequence, state.history)

    def _delete_expired_tracks(self, window: Window) -> list[TrackUpdated]:
        if self.history.time_s is not None:
            gap_s = (window.frames[0].time_s if window.frames else window.end_s) - self.history.time_s
            if window.frames and gap_s < 0:  # the clock went back, so this is other footage
                events, self.history = self._delete_tracks(self.tracks), TrackerHistory()
                return events
            if gap_s > self.config.identity.max_frame_gap_s:
                return self._delete_tracks(self.tracks)
        return self._delete_tracks(t for t in self.tracks if has_timed_out(t, window.start_s, self.config.deletion))

    def _update_tracks(self, window: Window, context: StepContext) -> tuple[dict[Track, Measurement], list[Track]]:
        """Returns each detected track's measurement, and the tracks that successors replaced."""
        measurements = build_measurements(window, context)
        for track in self.tracks:
            track.predict(context)
        self.history = advance_history(self.history, context)
        if self.config.single_target:
            association = associate_single_target(self.tracks, measurements)
        else:
            association = associate(self.tracks, measurements, context)

        clutter_count = association.clutter_count
        updated = {match.track: _apply_match(match, clutter_count, context) for match in association.matches}
        detected = {updated[match.track]: match.measurement for match in association.matches}
        for track in self.tracks:
            if track not in updated and not (window.unsearched_reason and track.score.is_confirmed):
                track.mark_missed(context)
        self.tracks = [updated.get(track, track) for track in self.tracks]
        for measurement in association.unmatched_measurements:
            self.tracks.append(Track.from_measurement(measurement, context))
            detected[self.tracks[-1]] = measurement
        for measurement in association.extra_measurements:
            self.tracks[0].fuse_position(measurement, context)
        return detected, [track for track, successor in updated.items() if successor is not track]

    def _process_photo(self, window: Window) -> list[TrackUpdated]:
        """A photo has no next frame, so each sighting's one event is also its last."""
        ranked = sorted(enumerate(window.sightings), key=lambda item: -item[1].score)
        return [
            TrackUpdated(
                self.feed,
                self._allocate_track_id(),
                self.sequence,
                is_contact=exceeds_threshold(sighting, self.config),
                score=sighting.score,
                kind=sighting.best.kind,
                first_seen_s=window.frames[0].time_s,
                last_seen_s=window.frames[0].time_s,
                sighting=index,
                detection=sighting.best,
                frame=window.frames[0],
            )
            for index, sighting in (ranked[:1] if self.config.single_target else ranked)
        ]

    def _allocate_track_id(self) -> int:
        self.track_count += 1
        return self.track_count

    def _delete_tracks(self, tracks: Iterable[Track]) -> list[TrackUpdated]:
        deleted, config = set(tracks), self.config.score
        reported = [track for track in self.tracks if track in deleted and track.track_id]
        self.tracks = [track for track in self.tracks if track not in deleted]
        for track in reported:
            track.score.finalize(self.history.scene_duration_s, config)
        if transient_count := sum(track.score.was_transient(config) for track in reported):
            self.history = copy.replace(self.history, transient_count=self.history.transient_count + transient_count)
        return [self._build_event(track) for track in reported]

    def _build_event(self, track: Track, measurement: Measurement | None = None) -> TrackUpdated:
        return TrackUpdated(
            self.feed,
            track.track_id,
            self.sequence,
            is_contact=track.score.is_confirmed,
            score=track.score.compute_probability(self.config.threshold),
            kind=track.kind,
            first_seen_s=track.first_seen_s,
            last_seen_s=track.last_detection.time_s,
            sighting=measurement.index if measurement else None,
            detection=measurement.sighting.best if measurement else None,
            frame=measurement.frame if measurement else None,
            predecessor=track.predecessor_id,
        )


def _apply_match(match: Match, clutter_count: int, context: StepContext) -> Track:
    """Updates and returns the matched track, or its successor if the match may be of another object."""
    track, is_probable = match.track, match.confidence is MatchConfidence.PROBABLE
    if match.confidence is MatchConfidence.DOUBTFUL or (is_probable and track.score.is_confirmed):
        track = track.create_successor(match.measurement, context, is_probable)
    track.score.discount(estimate_switch_probability(match, clutter_count, context), context.config.score)
    track.update(match.measurement, match.mismatch_odds, context)
    return track
