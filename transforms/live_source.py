"""The source and sink of a watch on one machine, with Beam metrics for each feed."""

import weakref
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import apache_beam as beam
from apache_beam.io.unbounded_source import CheckpointMark, ReadFromUnboundedSource, UnboundedReader, UnboundedSource
from apache_beam.metrics.metric import Metrics
from apache_beam.utils.timestamp import MAX_TIMESTAMP, Timestamp

from ..mission.store.connection import connect_store
from ..mission.store.live_feeds import count_feed_contacts
from ..schemas.events import Event, PreviewUpdated, TrackUpdated, WindowAnalyzed
from ..schemas.frame_batch import FrameBatch
from ..schemas.image import encode_jpeg
from ..streaming.feed import LiveFeed, QueuedBatch
from ..streaming.feed_registry import FeedRegistry
from ..streaming.sources.stream_clock import get_monotonic_time
from .mission_io import WriteMission

PREVIEW_SIDE_PX = 960
PREVIEW_JPEG_QUALITY = 60
IDLE_WAIT_S = 0.05

# A job graph holds only a registry's id, so that no connection or password is pickled into it.
_REGISTRIES: weakref.WeakValueDictionary[int, FeedRegistry] = weakref.WeakValueDictionary()


def get_metrics_namespace(feed: str) -> str:
    """Returns the Beam namespace of a feed's metrics."""
    return f"seaspot/{feed}"


class ReadFeeds(beam.PTransform):
    """Reads the feeds' frame batches round-robin. Timestamps come from this machine's clock, never a sender's."""

    def __init__(self, registry: FeedRegistry) -> None:
        super().__init__()
        _REGISTRIES[id(registry)] = registry
        self._source = _FeedSource(id(registry))

    def expand(self, input_or_inputs: Any) -> Any:
        return input_or_inputs | ReadFromUnboundedSource(self._source, poll_interval=0)


@dataclass(eq=False)
class WriteMissionWithMetrics(beam.PTransform):
    """Stores each list of events, and then updates the feeds' metrics."""

    directory: Path

    def expand(self, input_or_inputs: Any) -> Any:
        return input_or_inputs | WriteMission(self.directory) | beam.ParDo(_UpdateMetricsFn(self.directory))


class EncodePreviews(beam.PTransform):
    """Frame batches → a list of one `PreviewUpdated` for every other window, for the operator's page."""

    def expand(self, input_or_inputs: Any) -> Any:
        return input_or_inputs | beam.FlatMap(_encode_preview)


class _FeedSource(UnboundedSource):
    def __init__(self, registry_id: int) -> None:
        self._registry_id = registry_id

    def split(self, desired_num_splits: int, options: Any = None) -> list[UnboundedSource]:
        return [self]

    def create_reader(self, options: Any, checkpoint_mark: CheckpointMark | None) -> UnboundedReader:
        return _FeedReader(_REGISTRIES[self._registry_id])


class _FeedReader(UnboundedReader):
    def __init__(self, registry: FeedRegistry) -> None:
        self._registry, self._feed_index = registry, 0
        self._current: tuple[LiveFeed, QueuedBatch] | None = None

    def start(self) -> bool:
        self._registry.graph_ready.set()
        return self.advance()

    def advance(self) -> bool:
        self._current, feeds, was_idle = None, list(self._registry.feeds), self._current is None
        self._registry.batch_ready.clear()
        for _ in feeds:
            self._feed_index = (self._feed_index + 1) % len(feeds)
            if queued := feeds[self._feed_index].pop_batch():
                self._current = feeds[self._feed_index], queued
                return True
        if was_idle:  # otherwise the wait would delay the open bundle
            self._registry.batch_ready.wait(IDLE_WAIT_S)
        return False

    def get_current(self) -> FrameBatch:
        assert self._current
        return self._current[1].frame_batch

    def get_current_timestamp(self) -> Timestamp:
        assert self._current
        return Timestamp.of(self._current[1].decoded_at)

    def get_watermark(self) -> Timestamp:
        """Returns the timestamp of the oldest unstored batch. An idle feed does not hold the watermark back."""
        if self._registry.is_done:
            return MAX_TIMESTAMP
        now = get_monotonic_time()  # read first: a batch that is queued after this has a later timestamp
        timestamps = [oldest.decoded_at for feed in list(self._registry.feeds) if (oldest := feed.oldest_batch)]
        return Timestamp.of(min([now, *timestamps]))

    def get_checkpoint_mark(self) -> CheckpointMark:
        assert self._current
        return _BatchCheckpoint(self._current[0], self._current[1].arrived_at)


@dataclass
class _BatchCheckpoint(CheckpointMark):
    feed: LiveFeed
    arrived_at: float

    def finalize_checkpoint(self) -> None:
        Metrics.gauge(get_metrics_namespace(self.feed.name), "lag_ms").set(
            round(1000 * (get_monotonic_time() - self.arrived_at))
        )
        self.feed.mark_stored()


class _UpdateMetricsFn(beam.DoFn):
    def __init__(self, directory: Path) -> None:
        self._directory = directory

    def setup(self) -> None:
        self._store = connect_store(self._directory)

    def teardown(self) -> None:
        self._store.close()

    def process(self, element: Sequence[Event]) -> None:  # pyright: ignore[reportIncompatibleMethodOverride]
        for window in (event.window for event in element if isinstance(event, WindowAnalyzed)):
            counts = {"read": window.frames_read, "analysed": len(window.frames), "dropped": window.frames_dropped}
            for name, count in counts.items():
                Metrics.counter(get_metrics_namespace(window.feed), f"frames_{name}").inc(count)
        for feed in {event.feed for event in element if isinstance(event, TrackUpdated) and event.is_contact}:
            Metrics.gauge(get_metrics_namespace(feed), "contacts").set(count_feed_contacts(self._store, feed))


def _encode_preview(batch: FrameBatch) -> Iterator[list[PreviewUpdated]]:
    window = batch.window
    if batch.images and window.sequence % 2 == 0:
        preview, _ = batch.images[len(batch.images) // 2].get_pyramid_level(PREVIEW_SIDE_PX)
        jpeg = encode_jpeg(preview.to_bgr(), PREVIEW_JPEG_QUALITY)
        yield [PreviewUpdated(window.feed, window.sequence, window.width, window.height, jpeg)]
