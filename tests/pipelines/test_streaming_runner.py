"""Tests the streaming runner, and the state and timers of TrackTargets on it."""

import apache_beam as beam
import pytest
from apache_beam.io.unbounded_source import CheckpointMark, ReadFromUnboundedSource, UnboundedReader, UnboundedSource
from apache_beam.metrics import Metrics
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.utils.timestamp import MAX_TIMESTAMP, Timestamp

from seaspot.models.tracking import TrackerConfig
from seaspot.pipelines.runners import fused_graph, streaming_runner
from seaspot.schemas.detection import Box, Detection, Sighting
from seaspot.schemas.window import Frame, Window
from seaspot.transforms.track import LATENESS_S, SILENCE_S, TrackTargets, _FeedStateCoder


class ScriptedSource(UnboundedSource):
    """Emits each (time, element). If the element is None, only the watermark advances."""

    def __init__(self, steps):
        self.steps = steps

    def create_reader(self, options, checkpoint_mark):
        return ScriptedReader(self.steps)


class ScriptedReader(UnboundedReader):
    def __init__(self, steps):
        self._steps = iter(steps)

    def advance(self):
        self._time, self._element = next(self._steps, (MAX_TIMESTAMP, None))
        return self._element is not None

    start = advance

    def get_current(self):
        return self._element

    def get_current_timestamp(self):
        return Timestamp.of(self._time)

    get_watermark = get_current_timestamp

    def get_checkpoint_mark(self):
        return CheckpointMark()


@pytest.fixture
def run(monkeypatch):
    """Runs a transform, and returns the result and each output with counter timestamp."""

    def run(steps, transform):
        pipeline, outputs = beam.Pipeline(streaming_runner.StreamingRunner(), PipelineOptions([])), []
        # A DoFn is copied by pickling, so counter outputs must be reached through a module.
        monkeypatch.setattr(streaming_runner, "recorded_outputs", outputs, raising=False)

        def record_output(element, timestamp=beam.DoFn.TimestampParam):
            streaming_runner.recorded_outputs.append((float(timestamp), element))

        _ = (
            pipeline
            | ReadFromUnboundedSource(ScriptedSource(steps), poll_interval=0)
            | transform
            | beam.Map(record_output)
        )
        result = pipeline.run(test_runner_api=False)
        result.wait_until_finish()
        return result, outputs

    return run


def make_window(sequence, feed="a"):
    sighting = Sighting((Detection(sequence + 1, Box(50, 50, 20, 20), 0.95, "boat"),), 1.0)
    frames = (Frame(sequence + 1, sequence / 2),)
    return Window(feed, feed, sequence, sequence / 2, (sequence + 1) / 2, 320, 240, frames, 1, sightings=(sighting,))


def track_windows(run, steps):
    """Returns each event's timestamp, feed, track and sequence. The sequence is None for the end of a track."""
    _, outputs = run(steps, TrackTargets(TrackerConfig()))
    return [
        (time_s, event.feed, event.track, event.sequence if event.detection else None)
        for time_s, events in outputs
        for event in events
    ]


def test_track_targets_deduplicates_and_orders_windows(run):
    events = track_windows(run, list(enumerate(map(make_window, [0, 2, 0, 1, 2, 3]))))
    assert [event[3] for event in events] == [0, 1, 2, 3, None]


def test_track_targets_skips_missing_window_after_timeout_without_blocking_other_feeds(run):
    steps = [
        (0, make_window(0)),
        (1, make_window(2)),
        (2, make_window(0, "b")),
        (3, make_window(3)),
        (20, None),
        (21, make_window(1)),
    ]
    assert track_windows(run, [*steps, (22, make_window(4))])[:5] == [
        (0, "a", 1, 0),
        (2, "b", 1, 0),
        (1 + LATENESS_S, "a", 1, 2),
        (1 + LATENESS_S, "a", 1, 3),
        (22, "a", 1, 4),
    ]


def test_track_targets_ends_tracks_on_silence_and_resumes_with_new_ids(run):
    events = track_windows(run, [(0, make_window(0)), (SILENCE_S + 1, None), (SILENCE_S + 2, make_window(1))])
    assert events[:3] == [(0, "a", 1, 0), (SILENCE_S, "a", 1, None), (SILENCE_S + 2, "a", 2, 1)]


def test_track_targets_clears_state_of_ended_feed(run, monkeypatch):
    states, state_type = [], fused_graph.MemoryState
    monkeypatch.setattr(fused_graph, "MemoryState", lambda: states.append(state_type()) or states[-1])
    track_windows(run, [(time_s, make_window(2 * time_s)) for time_s in range(20)])
    assert not any(state.timers for state in states)
    ((feed_state,),) = (cell for state in states for cell in state.cells.values())
    assert _FeedStateCoder().decode(_FeedStateCoder().encode(feed_state)).tracker.tracks == []


class CountingFn(beam.DoFn):
    def setup(self):
        Metrics.counter("test", "setups").inc()

    def process(self, element):
        Metrics.counter("test", "elements").inc()
        yield 1 / element


def test_runner_sets_up_step_once_and_reports_metrics(run):
    result, outputs = run([(5, 1), (6, 2)], beam.ParDo(CountingFn()))
    assert outputs == [(5, 1), (6, 0.5)]
    counters = result.metrics().query()["counters"]
    assert {counter.key.metric.name: counter.result for counter in counters} == {"setups": 1, "elements": 2}


def test_runner_reraises_failure(run):
    with pytest.raises(ZeroDivisionError):
        run([(5, 0)], beam.ParDo(CountingFn()))


def test_runner_rejects_unsupported_graph(run):
    with pytest.raises(NotImplementedError):
        run([(5, ("a", 1))], beam.WindowInto(beam.window.FixedWindows(1)) | beam.GroupByKey())
