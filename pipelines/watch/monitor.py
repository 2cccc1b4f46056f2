"""Monitors a running graph: announces what it has stored, and writes each feed's heartbeat."""

import contextlib
import math
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Protocol

from ...mission.exports.formats import EXPORT_FILE_NAMES
from ...mission.exports.refresh import lock_exports
from ...mission.exports.registry import write_export
from ...mission.ingest import apply_events
from ...mission.store.connection import Store, open_store
from ...mission.store.contacts import read_contact
from ...mission.store.deliveries import read_contact_ids_after
from ...mission.store.feed_origins import FeedOrigin, save_feed_origin
from ...mission.store.health import ANY_FEED, delete_health, write_health
from ...mission.store.live_feeds import read_notices_after
from ...schemas.contact import Contact
from ...schemas.errors import InputError
from ...schemas.events import InputSkipped, Notice
from ...schemas.health import FeedHealth
from ...streaming.feed_registry import FeedRegistry
from ...streaming.health import FeedCounters, compute_feed_health

POLL_INTERVAL_S = 0.04
HEARTBEAT_INTERVAL_S = 0.5
MAX_EXPORT_TIME_FRACTION = 0.1  # of the wall time, that rewriting contacts.geojson may take from the search


class WatchObserver(Protocol):
    """Receives a watch's output: the terminal, or a `WatchSession`. Neither method may block."""

    def notify(self, event: Contact | FeedHealth | Notice | InputSkipped, /) -> None: ...

    def show_status(self, feeds: Sequence[FeedHealth], /) -> None: ...


class SearchProgress(Protocol):
    """The progress of the graph, on this machine or on a cluster."""

    def wait_until_finished(self, timeout_s: float) -> bool: ...

    def read_counters(self, feed_name: str) -> FeedCounters: ...


class WatchMonitor:
    def __init__(self, store: Store, registry: FeedRegistry, observer: WatchObserver) -> None:
        self.notices: deque[Notice | InputSkipped] = deque()  # any thread may append
        self._store, self._registry, self._observer = store, registry, observer
        self._health: dict[str, FeedHealth] = {}
        self._origins: dict[str, FeedOrigin] = {}
        self._failure: Exception | None = None
        self._export_due = threading.Event()
        self._last_contact_id = max(read_contact_ids_after(store, 0), default=0)
        self._last_notice_id = max(read_notices_after(store, 0), default=0)
        self._reported_notices: set[tuple[str, str]] = set()

    def start_thread(self, target: Callable[..., None], *arguments: Any) -> threading.Thread:
        """Runs `target` on a daemon thread. An exception is re-raised by `run_until_stopped`."""

        def run_target() -> None:
            try:
                target(*arguments)
            except Exception as error:
                self._failure = error

        thread = threading.Thread(target=run_target, daemon=True)
        thread.start()
        return thread

    @contextlib.contextmanager
    def export_in_background(self) -> Iterator[None]:
        """Rewrites contacts.geojson after new contacts, on another thread, so that no alert waits for it."""
        stop = threading.Event()
        thread = self.start_thread(self._export_contacts, stop)
        try:
            yield
        finally:
            stop.set()
            self._export_due.set()
            thread.join()

    def run_until_stopped(
        self, progress: SearchProgress, stop: threading.Event | None = None, timeout_s: float | None = None
    ) -> None:
        """Monitors until the graph finishes, `stop` is set, or `timeout_s` has passed."""
        deadline, heartbeat_at = time.monotonic() + (math.inf if timeout_s is None else timeout_s), 0.0
        while time.monotonic() < deadline and not (stop and stop.is_set()):
            is_finished = progress.wait_until_finished(POLL_INTERVAL_S)
            self._announce_contacts()
            self._announce_queued_notices()
            self._announce_stored_notices()
            if is_finished or time.monotonic() - heartbeat_at > HEARTBEAT_INTERVAL_S:
                heartbeat_at = time.monotonic()
                self._write_heartbeats(progress, is_finished)
            if self._failure:
                raise self._failure
            if is_finished:
                return

    def _announce_contacts(self) -> None:
        """Reads them from the store, so that no announced contact can be lost."""
        for contact_id in read_contact_ids_after(self._store, self._last_contact_id):
            self._last_contact_id = contact_id
            if contact := read_contact(self._store, contact_id):
                self._observer.notify(contact)
            self._export_due.set()

    def _announce_queued_notices(self) -> None:
        for queue in (self.notices, *(feed.notices for feed in list(self._registry.feeds))):
            while queue:
                apply_events(self._store, [event := queue.popleft()])
                self._observer.notify(event)
                if isinstance(event, Notice):
                    self._reported_notices.add((event.source, event.note))

    def _announce_stored_notices(self) -> None:
        """Reports the urgent notices that the graph wrote directly to the store."""
        for notice_id, notice in read_notices_after(self._store, self._last_notice_id).items():
            self._last_notice_id = notice_id
            if notice.is_urgent and (notice.source, notice.note) not in self._reported_notices:
                self._observer.notify(notice)

    def _export_contacts(self, stop: threading.Event) -> None:
        directory = self._registry.directory
        with open_store(directory) as store:
            while self._export_due.wait():
                self._export_due.clear()
                if stop.is_set():
                    return
                started_s = time.thread_time()
                # Another program may hold the file open. The final export reports that.
                with contextlib.suppress(InputError), lock_exports(directory):
                    write_export(store, "geojson", directory / EXPORT_FILE_NAMES["geojson"])
                stop.wait((time.thread_time() - started_s) / MAX_EXPORT_TIME_FRACTION)

    def _write_heartbeats(self, progress: SearchProgress, is_finished: bool) -> None:
        if not (feeds := list(self._registry.feeds)):
            state = "ended" if is_finished else "connecting"
            write_health(self._store, FeedHealth(ANY_FEED, state, time.time(), "no feed has arrived from the broker"))
        elif not self._health:
            delete_health(self._store, ANY_FEED)
        for feed in feeds:
            if (origin := FeedOrigin(feed.source, feed.started_at)) != self._origins.get(feed.name):
                save_feed_origin(self._store, feed.name, origin)
                self._origins[feed.name] = origin
            previous = self._health.get(feed.name)
            if previous and previous.state == "ended":
                continue
            health = self._health[feed.name] = compute_feed_health(self._store, feed, progress.read_counters(feed.name))
            write_health(self._store, health)
            if not previous or _get_announced_fields(previous) != _get_announced_fields(health):
                self._observer.notify(health)
        self._observer.show_status([health for health in self._health.values() if health.state != "ended"])


def _get_announced_fields(health: FeedHealth) -> tuple[str, str]:
    return health.state, health.detail if health.state == "connecting" else ""
