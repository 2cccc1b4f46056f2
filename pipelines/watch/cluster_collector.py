"""Stores the result files of a watch on a cluster in the mission, and derives each feed's status from them."""

import contextlib
import functools
import itertools
import math
import threading
from collections.abc import Callable, Iterator
from copy import replace

from ...connectors.storage.object_store import translate_storage_errors
from ...mission.ingest import apply_events
from ...mission.store import live_feeds
from ...mission.store.connection import Store, open_store
from ...mission.store.pod import save_pod_profile
from ...schemas.errors import ClusterError, InputError
from ...schemas.events import Event, FeedEnded, InputSkipped, Notice, WindowAnalyzed, is_end_of_feed_marker
from ...schemas.unsearched import UnsearchedReason
from ...schemas.window import Window
from ...streaming.address import Address
from ...streaming.feed import LiveFeed
from ...streaming.feed_registry import FeedRegistry
from ...streaming.health import FeedCounters
from ...streaming.retry import OutageReporter, Retrier, TransientConnectionError
from ...streaming.sources.stream_clock import get_monotonic_time
from ...transforms.mission_io import read_events
from ..runners.job import Job
from ..runners.results import delete_result_files, read_result_files

RESULT_POLL_INTERVAL_S = 0.2
STOPPED_EARLY = "the watch stopped before its flight ended; watch again to search the rest"
REPLAY_MISMATCH = "the job was restarted while a clip was missing, and its results from there on may be incomplete"


class _RemoteFeed(LiveFeed):
    """A feed that the cluster decodes. It is never started, and its status comes from its windows."""

    def __init__(self, name: str, source: str) -> None:
        super().__init__(name, source, 1, None, threading.Event())
        self.counters, self.end_s = FeedCounters(), 0.0
        self.has_last_window = self.has_last_track = self.is_finished = False
        self._min_clock_offset_s = math.inf

    @property
    def has_ended(self) -> bool:
        return self.is_finished

    def record_window(self, window: Window) -> None:
        self.counters.frames_read += window.frames_read
        self.counters.frames_analysed += len(window.frames)
        self.counters.frames_dropped += window.frames_dropped
        self.has_poses |= any(frame.pose for frame in window.frames)
        self.has_last_window |= is_end_of_feed_marker(window)
        self.end_s, self.last_received_at = max(self.end_s, window.end_s), get_monotonic_time()
        is_outage = window.unsearched_reason == UnsearchedReason.NO_FRAMES
        self.outage_cause = (window.unsearched_text or "") if is_outage else ""
        # The clocks are not synchronized, so lag is relative to the window with the least delay.
        clock_offset_s = self.last_received_at - window.end_s
        self._min_clock_offset_s = min(self._min_clock_offset_s, clock_offset_s)
        self.counters.lag_ms = round(1000 * (clock_offset_s - self._min_clock_offset_s))


class ClusterResultCollector:
    """The mission's only writer during a watch on a cluster. It implements the monitor's `SearchProgress`."""

    def __init__(
        self,
        result_directory: str,
        broker: Address,
        registry: FeedRegistry,
        notify: Callable[[Notice | InputSkipped], None],
    ) -> None:
        self._result_directory, self._broker, self._registry, self._notify = result_directory, broker, registry, notify
        self._feeds: dict[str, _RemoteFeed] = {}  # by the graph's name for the feed
        self._reported: set[Notice | InputSkipped] = set()
        self._finished = threading.Event()

    def run(self, job: Job, stop: threading.Event) -> None:
        """Collects until `stop` is set, then cancels the job and collects the rest.

        Raises ClusterError if the job ends by itself.
        """
        retrier = Retrier(OutageReporter(self._result_directory, "no results are arriving", self._notify), stop)

        def poll_cluster(store: Store) -> None:
            if job.has_ended():
                self._drain_results(store, retrier)
                raise ClusterError("the job has ended on the cluster")
            if failure := job.failure_message:
                self._notify_once(Notice("the cluster", f"the job was restarted after: {failure}", is_urgent=True))
            if not self._collect_results(store):
                stop.wait(RESULT_POLL_INTERVAL_S)

        with open_store(self._registry.directory) as store:
            retrier.repeat_until_stopped(functools.partial(poll_cluster, store))
            job.cancel()
            self._drain_results(store, retrier)
        for feed in (feed for feed in self._feeds.values() if not feed.is_finished):
            feed.is_finished = True
            reason = f"after {feed.end_s:.1f} s: {STOPPED_EARLY}"
            self._notify(InputSkipped(feed.source, reason, UnsearchedReason.INTERRUPTED))
        if not self._feeds:
            self._notify(InputSkipped(str(self._broker), "no feed arrived", UnsearchedReason.NO_FRAMES))
        self._finished.set()

    def wait_until_finished(self, timeout_s: float) -> bool:
        return self._finished.wait(timeout_s)

    def read_counters(self, feed_name: str) -> FeedCounters:
        return next(feed.counters for feed in list(self._feeds.values()) if feed.name == feed_name)

    def _drain_results(self, store: Store, retrier: Retrier) -> None:
        """Makes one attempt. The next watch collects whatever an outage leaves."""

        def collect_all() -> None:
            while self._collect_results(store):
                pass

        with contextlib.suppress(TransientConnectionError):
            retrier.call_once(collect_all)

    def _collect_results(self, store: Store) -> bool:
        """Stores one batch of result files and deletes them. Returns whether there were any."""
        with _translate_to_transient_errors(self._result_directory):
            files = read_result_files(self._result_directory)
        for element in itertools.chain(*files.values()):
            self._store_events(store, read_events(element))
        if files:
            for feed in self._feeds.values():
                feed.counters.contacts = live_feeds.count_feed_contacts(store, feed.name)
                feed.is_finished = feed.has_last_window and feed.has_last_track
        with _translate_to_transient_errors(self._result_directory):
            delete_result_files(list(files))
        return bool(files)

    def _store_events(self, store: Store, events: list[Event]) -> None:
        """Replaces the graph's name for each feed, which is its identity, with the mission's short name."""
        renamed_events, new_windows = [], []
        for event in events:
            if isinstance(event, Notice | InputSkipped):
                self._notify_once(event)
            elif isinstance(event, WindowAnalyzed):
                feed, window = self._get_or_register_feed(store, event.window.feed), event.window
                if not (stored_interval := live_feeds.read_window_interval(store, feed.name, window.sequence)):
                    new_windows.append((feed, window))
                elif stored_interval != (window.start_s, window.end_s):  # only one of the attempts skipped a clip
                    self._notify_once(InputSkipped(feed.source, REPLAY_MISMATCH, UnsearchedReason.INTERRUPTED))
                event = replace(event, window=replace(window, feed=feed.name))
            else:
                feed = self._get_or_register_feed(store, event.feed)
                feed.has_last_track |= isinstance(event, FeedEnded)
                event = replace(event, feed=feed.name)
            renamed_events.append(event)
        apply_events(store, renamed_events)
        for feed, window in new_windows:
            feed.record_window(window)

    def _notify_once(self, event: Notice | InputSkipped) -> None:
        if event not in self._reported:
            self._reported.add(event)
            self._notify(event)

    def _get_or_register_feed(self, store: Store, key: str) -> _RemoteFeed:
        if key not in self._feeds:
            # Alert ids derive from the identity, and another mission may be watching the same session.
            identity = f"{self._broker.key}/{self._registry.consumer_group}/{key}"
            sender_name = key.partition("/")[0]
            name = live_feeds.find_feed_name(store, identity) or live_feeds.register_live_feed(
                store, sender_name, identity, self._registry.min_score
            )
            save_pod_profile(store, [name], self._registry.pod_profile)
            self._feeds[key] = _RemoteFeed(name, f"{self._broker}#{sender_name}")
            self._registry.feeds.append(self._feeds[key])
        return self._feeds[key]


@contextlib.contextmanager
def _translate_to_transient_errors(directory: str) -> Iterator[None]:
    try:
        with translate_storage_errors(directory):
            yield
    except InputError as error:
        raise TransientConnectionError(str(error).removeprefix(f"{directory}: ")) from error
