"""Tracks and geolocates objects, with each feed's Kalman filters and pose calibration in Beam state."""

import copy
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import apache_beam as beam
from apache_beam.coders.coders import Coder, VarIntCoder
from apache_beam.transforms.userstate import BagStateSpec, ReadModifyWriteStateSpec, TimerSpec, on_timer

from ..geo.pose_calibration import PoseCalibrator
from ..geo.projection import locate_window
from ..models.tracking import Tracker, TrackerConfig
from ..schemas import serialization
from ..schemas.events import Event, FeedEnded, is_end_of_feed_marker
from ..schemas.window import Window
from .coders import RecordCoder

# Both are in event time, which for live feeds is the time of arrival. For recorded ones they fire when the input ends.
LATENESS_S = 5.0  # how long later windows wait for a missing one
SILENCE_S = 600.0  # tracks outlast a broker's outage: the backlog then continues them


@dataclass(eq=False)
class TrackTargets(beam.PTransform):
    """Outputs a list of events for each window: its `WindowGeolocated`, if it has a pose, and each `TrackUpdated`.

    Windows may be duplicated or reordered. Poses are calibrated first, and a `Notice` reports any doubt about them.
    """

    config: TrackerConfig

    def expand(self, input_or_inputs: Any) -> Any:
        return input_or_inputs | beam.Map(_key_by_feed) | beam.ParDo(_TrackFeedFn(self.config))


def _key_by_feed(window: Window) -> tuple[str, Window]:
    return window.feed, window


@dataclass
class _FeedState:
    tracker: Tracker
    calibrator: PoseCalibrator = field(default_factory=PoseCalibrator)

    def process_window(self, window: Window) -> list[Event]:
        if is_end_of_feed_marker(window):
            return [*self.tracker.finish(), FeedEnded(self.tracker.feed)]
        calibrated, notices = self.calibrator.calibrate_window(window)
        return [*notices, *self._locate_window(calibrated), *self.tracker.step(calibrated)]

    def locate_late_window(self, window: Window) -> list[Event]:
        """Geolocates a window that is too late to be tracked, and leaves the state unchanged."""
        calibrated, _ = copy.deepcopy(self.calibrator).calibrate_window(window)
        return self._locate_window(calibrated)

    def _locate_window(self, window: Window) -> list[Event]:
        event = locate_window(window, self.tracker.config.threshold)
        return [event] if event else []


class _FeedStateCoder(Coder):
    def encode(self, value: _FeedState) -> bytes:
        return serialization.encode((value.tracker.to_bytes(), value.calibrator))

    def decode(self, encoded: bytes) -> _FeedState:
        tracker_bytes, calibrator = serialization.decode(encoded, tuple[bytes, PoseCalibrator])
        return _FeedState(Tracker.from_bytes(tracker_bytes), calibrator)

    def is_deterministic(self) -> bool:
        return True


class _TrackFeedFn(beam.DoFn):
    FEED = ReadModifyWriteStateSpec("tracker", _FeedStateCoder())
    BUFFER = BagStateSpec("buffer", RecordCoder(Window))
    MIN_BUFFERED_SEQUENCE = ReadModifyWriteStateSpec(
        "min_sequence", VarIntCoder()
    )  # avoids reading the bag for every window
    LATENESS = TimerSpec("lateness", beam.TimeDomain.WATERMARK)
    SILENCE = TimerSpec("silence", beam.TimeDomain.WATERMARK)

    def __init__(self, config: TrackerConfig) -> None:
        self._config = config

    def process(  # pyright: ignore[reportIncompatibleMethodOverride]
        self,
        element: tuple[str, Window],
        timestamp: Any = beam.DoFn.TimestampParam,
        state_cell: Any = beam.DoFn.StateParam(FEED),
        buffer: Any = beam.DoFn.StateParam(BUFFER),
        min_sequence: Any = beam.DoFn.StateParam(MIN_BUFFERED_SEQUENCE),
        lateness: Any = beam.DoFn.TimerParam(LATENESS),
        silence: Any = beam.DoFn.TimerParam(SILENCE),
    ) -> Iterator[list[Event]]:
        feed, window = element
        state = self._read_state(state_cell, feed)
        silence.set(timestamp + SILENCE_S)
        if window.sequence > state.tracker.sequence + 1:
            if not min_sequence.read():
                lateness.set(timestamp + LATENESS_S)
            buffer.add(window)
            min_sequence.write(min(window.sequence, min_sequence.read() or window.sequence))
        elif window.sequence == state.tracker.sequence + 1:
            yield state.process_window(window)
            if min_sequence.read() == state.tracker.sequence + 1:
                yield from _drain_buffer(state, buffer, min_sequence, skip_gaps=False)
            state_cell.write(state)
        elif events := state.locate_late_window(window):
            yield events

    @on_timer(LATENESS)
    def skip_missing_windows(
        self,
        feed: Any = beam.DoFn.KeyParam,
        state_cell: Any = beam.DoFn.StateParam(FEED),
        buffer: Any = beam.DoFn.StateParam(BUFFER),
        min_sequence: Any = beam.DoFn.StateParam(MIN_BUFFERED_SEQUENCE),
    ) -> Iterator[list[Event]]:
        if min_sequence.read():
            state = self._read_state(state_cell, feed)
            yield from _drain_buffer(state, buffer, min_sequence, skip_gaps=True)
            state_cell.write(state)

    @on_timer(SILENCE)
    def end_feed(
        self,
        feed: Any = beam.DoFn.KeyParam,
        state_cell: Any = beam.DoFn.StateParam(FEED),
        buffer: Any = beam.DoFn.StateParam(BUFFER),
        min_sequence: Any = beam.DoFn.StateParam(MIN_BUFFERED_SEQUENCE),
    ) -> Iterator[list[Event]]:
        """Ends the tracks. Two counters remain, so that a feed that resumes repeats no track id and loses no window."""
        state = self._read_state(state_cell, feed)
        yield from _drain_buffer(state, buffer, min_sequence, skip_gaps=True)
        tracker = state.tracker
        empty_tracker = Tracker(feed, self._config, track_count=tracker.track_count, sequence=tracker.sequence)
        yield [*tracker.finish()]
        state_cell.write(_FeedState(empty_tracker))

    def _read_state(self, state_cell: Any, feed: str) -> _FeedState:
        state = state_cell.read() or _FeedState(Tracker(feed))
        state.tracker.config = self._config  # the stored state does not hold it
        return state


def _drain_buffer(state: _FeedState, buffer: Any, min_sequence: Any, skip_gaps: bool) -> Iterator[list[Event]]:
    """Processes buffered windows in order. Without `skip_gaps`, those after a missing window stay buffered."""
    buffered = sorted(buffer.read(), key=lambda window: window.sequence)
    buffer.clear()
    min_sequence.clear()
    for window in buffered:
        if window.sequence > state.tracker.sequence + 1 and not skip_gaps:
            buffer.add(window)
            min_sequence.write(min_sequence.read() or window.sequence)
        elif window.sequence > state.tracker.sequence:
            yield state.process_window(window)
