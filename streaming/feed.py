"""One live feed between its source and the graph: a decoding thread, and a queue of frame batches."""

import math
import queue
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from copy import replace
from dataclasses import dataclass

from ..schemas.events import InputSkipped, Notice
from ..schemas.frame_batch import FrameBatch
from ..schemas.image import YuvImage
from ..schemas.unsearched import UnsearchedReason
from .sampler import LiveSampler
from .segment import StreamGap, StreamSegment
from .sources.stream_clock import get_monotonic_time

Arrival = tuple[float, StreamSegment | None]  # the time at which it reached this machine; None if the source is idle
MAX_PREFETCH_BATCHES = 2  # that a feed with a backlog on disk decodes ahead
POLL_INTERVAL_S = 0.2


@dataclass
class QueuedBatch:
    frame_batch: FrameBatch
    arrived_at: float  # of its last packet
    decoded_at: float  # its event time


class LiveFeed:
    """Decodes a feed into frame batches for the graph.

    With `max_lag_s` it drops frames to keep up. With None its source can wait, and nothing is dropped.
    `batch_ready` is set whenever a batch is queued.
    """

    def __init__(
        self, name: str, source: str, fps: float, max_lag_s: float | None, batch_ready: threading.Event
    ) -> None:
        self.name, self.source, self.max_lag_s = name, source, max_lag_s
        self.notices: deque[Notice | InputSkipped] = deque()
        self.last_received_at: float | None = None  # of the last packet
        self.outage_cause = ""  # empty while packets arrive
        self.has_poses = False
        self.started_at: float | None = None  # the Unix time of the feed's time 0; None if its source can wait
        self.stored_until_s = -1.0  # the feed time up to which results are in the mission
        self._sampler, self._batch_ready = LiveSampler(name, source, fps), batch_ready
        self._queue: deque[QueuedBatch] = deque()
        self._queue_changed = threading.Condition()
        self._batch_in_graph: QueuedBatch | None = None
        self._previous_frame: tuple[YuvImage, float] | None = None
        self._latest_notes: tuple[str, ...] = ()
        self._latest_faults: tuple[str, ...] = ()
        self._thread: threading.Thread | None = None

    def start(self, arrivals: Iterable[Arrival], on_finished: Callable[[], None]) -> None:
        """Starts the decoding thread. It calls `on_finished` once the last window is stored."""
        thread = threading.Thread(target=self._run, args=(arrivals, on_finished), name=self.name, daemon=True)
        thread.start()
        self._thread = thread  # not earlier: `is_alive` is also False before a thread starts

    @property
    def has_ended(self) -> bool:
        return self._thread is not None and not self._thread.is_alive()

    @property
    def oldest_batch(self) -> QueuedBatch | None:
        """The oldest batch whose results are not stored yet."""
        with self._queue_changed:
            return self._batch_in_graph or next(iter(self._queue), None)

    def pop_batch(self) -> QueuedBatch | None:
        """Returns the next batch, linked to the last frame that was not dropped. None follows until `mark_stored`."""
        with self._queue_changed:
            if self._batch_in_graph or not self._queue:
                return None
            self._batch_in_graph = queued = self._queue.popleft()
            if images := queued.frame_batch.images:
                queued.frame_batch = link_previous_frame(queued.frame_batch, self._previous_frame)
                self._previous_frame = images[-1], queued.frame_batch.window.frames[-1].time_s
            return queued

    def mark_stored(self) -> None:
        """Records that the results of the last popped batch are in the mission."""
        with self._queue_changed:
            assert self._batch_in_graph
            self.stored_until_s, self._batch_in_graph = self._batch_in_graph.frame_batch.window.end_s, None
            self._queue_changed.notify_all()

    def _run(self, arrivals: Iterable[Arrival], on_finished: Callable[[], None]) -> None:
        try:
            self._decode_arrivals(arrivals)
        except Exception as error:  # one feed's failure must not end the others, nor be mistaken for empty sea
            self.outage_cause = f"decoding failed: {error!r}"
        if self.outage_cause or self.last_received_at is None:
            prefix = "" if self._sampler.end_s is None else f"after {self._sampler.end_s:.1f} s: "
            if (reason := prefix + (self.outage_cause or "no picture ever arrived")) not in self._latest_faults:
                self.notices.append(InputSkipped(self.source, reason, UnsearchedReason.NO_FRAMES))
        with self._queue_changed:
            self._queue_changed.wait_for(lambda: not self.oldest_batch)
        self._previous_frame = None
        on_finished()

    def _decode_arrivals(self, arrivals: Iterable[Arrival]) -> None:
        arrived_at = packet_arrived_at = 0.0
        for arrived_at, segment in arrivals:
            if segment is None:
                self._enqueue_batches(self._sampler.close_window(), arrived_at)
                continue
            if segment.packets:
                packet_arrived_at = arrived_at
            self._update_status(segment)
            self._enqueue_batches(self._sampler.decode_segment(segment, self._exceeds_max_lag(arrived_at)), arrived_at)
        # A source that can wait loses nothing by being idle: the next watch resumes from here.
        idle_s = 0 if self.max_lag_s is None else arrived_at - packet_arrived_at
        self._enqueue_batches(self._sampler.finish(idle_s), get_monotonic_time())

    def _exceeds_max_lag(self, since: float) -> bool:
        return self.max_lag_s is not None and get_monotonic_time() - since > self.max_lag_s

    def _update_status(self, segment: StreamSegment) -> None:
        if segment.notes and segment.notes != self._latest_notes:
            self.notices.extend(Notice(self.source, note, is_urgent=True) for note in segment.notes)
            self._latest_notes = segment.notes
        self.notices.extend(segment.list_gaps(self.source))
        self._latest_faults = segment.faults or self._latest_faults
        self.has_poses |= bool(segment.poses)
        if segment.packets:
            self.last_received_at, self.outage_cause = get_monotonic_time(), ""
        elif segment.gap and not segment.gap.reason:
            self.outage_cause = segment.gap.cause
        elif segment.faults:
            self.outage_cause = segment.faults[-1]

    def _enqueue_batches(self, batches: Iterable[FrameBatch], arrived_at: float) -> None:
        for batch in batches:
            if self.max_lag_s is not None and batch.images:  # the batch with the least delay gives the best estimate
                started_at = time.time() - (get_monotonic_time() - arrived_at) - batch.window.end_s
                self.started_at = min(round(started_at), self.started_at or math.inf)
            with self._queue_changed:
                if self.max_lag_s is None:
                    self._queue_changed.wait_for(lambda: len(self._queue) < MAX_PREFETCH_BATCHES)
                self._queue.append(QueuedBatch(batch, arrived_at, get_monotonic_time()))
                if self._exceeds_max_lag(self._queue[0].decoded_at):
                    self._decimate_queue()
            self._batch_ready.set()

    def _decimate_queue(self) -> None:
        """Drops half of the queued frames, each time the one that leaves the shortest gap, and never the newest."""
        frames = [(frame.time_s, queued) for queued in self._queue for frame in queued.frame_batch.window.frames]
        previous_s = self._previous_frame[1] if self._previous_frame else -math.inf
        for _ in range(len(frames) // 2):
            times_s = [previous_s, *(time_s for time_s, _ in frames)]
            gaps_s = [times_s[index + 2] - times_s[index] for index in range(len(frames) - 1)]
            time_s, queued = frames.pop(gaps_s.index(min(gaps_s)))
            queued.frame_batch = _drop_frame(queued.frame_batch, time_s)


def link_previous_frame(batch: FrameBatch, previous: tuple[YuvImage, float] | None) -> FrameBatch:
    """Sets `batch.previous`, for estimating camera motion, unless the frame size has changed."""
    is_same_size = previous and batch.images and previous[0].y.shape == batch.images[0].y.shape
    return replace(batch, previous=previous) if is_same_size else batch


def _drop_frame(batch: FrameBatch, time_s: float) -> FrameBatch:
    window, images = batch.window, batch.images
    index = [frame.time_s for frame in window.frames].index(time_s)
    frames = window.frames[:index] + window.frames[index + 1 :]
    reason = window.unsearched_reason or (None if frames else UnsearchedReason.OVERLOADED)
    window = replace(window, frames=frames, frames_dropped=window.frames_dropped + 1, unsearched_reason=reason)
    return FrameBatch(window, images[:index] + images[index + 1 :])


def read_in_background(
    segments: Iterable[StreamSegment], stop: threading.Event, idle_timeout_s: float
) -> Iterator[Arrival]:
    """Reads `segments` on another thread, so that slow decoding and a dead connection do not block each other."""
    arrivals: queue.SimpleQueue[Arrival] = queue.SimpleQueue()

    def read_segments() -> None:
        try:
            for segment in segments:
                arrivals.put((get_monotonic_time(), segment))
        except Exception as error:  # its message could hold the URL
            gap = StreamGap(0, f"the receiver failed with {type(error).__name__}")
            arrivals.put((get_monotonic_time(), StreamSegment(gap=gap)))
        arrivals.put((get_monotonic_time(), StreamSegment(is_last=True)))

    threading.Thread(target=read_segments, name="receiver", daemon=True).start()
    arrived_at = get_monotonic_time()
    while True:
        is_stopping = stop.is_set()  # read before the wait, so that the source has all of it to report a final gap
        try:
            arrived_at, segment = arrivals.get(timeout=POLL_INTERVAL_S)
        except queue.Empty:
            if is_stopping:
                return
            if get_monotonic_time() - arrived_at > idle_timeout_s:
                yield get_monotonic_time(), None
        else:
            if segment and segment.is_last:
                return
            yield arrived_at, segment
