"""Delivers a mission's alerts to one destination, at least once each.

The mission's store is the outbox: it holds the revision of each contact that each destination has. So an outage takes
no more disk, a restart loses nothing, and after either only the latest state of each contact is sent.
"""

import itertools
import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import tenacity

from ...mission.store import deliveries
from ...mission.store.connection import Store, open_store
from ...mission.store.contacts import read_contact
from ...mission.store.health import ANY_FEED, read_health
from ...schemas.events import Notice
from ...schemas.health import FeedHealth
from ..address import Address
from ..retry import BACKOFF, NoticeCallback, OutageReporter, TransientConnectionError
from .builder import build_contact_alert, build_heartbeat
from .sinks import open_destination

POLL_INTERVAL_S = 0.1
UPDATE_INTERVAL_S = 5.0  # between a contact's updates, and between heartbeats; a new contact or state goes at once
# After this many failures in a row, contacts that have failed before wait for the next attempt. So do all others if the
# failures took longer than the timeout, as the destination is then probably unreachable.
MAX_CONSECUTIVE_FAILURES = 2
CONSECUTIVE_FAILURES_TIMEOUT_S = 5.0
FLUSH_TIMEOUT_S = 10.0  # how long a watch that is stopping waits for its destinations

_logger = logging.getLogger(__name__)


class AlertDispatcher:
    def __init__(self, address: Address) -> None:
        """Raises InputError if `address` is not a valid destination."""
        self.address, self.destination = address, open_destination(address)
        self._last_contact_id = 0
        self._last_update_at = -UPDATE_INTERVAL_S
        self._failure_order: dict[int, int] = {}  # by contact id; the contact that failed longest ago is retried first
        self._failure_counter = itertools.count(1)
        self._unlocated_ids: set[int] = set()  # the contacts that the operator was told have no marker
        self._seen_feed_states: dict[str, str] = {}
        self._sent_feed_states: dict[str, str] = {}

    def run(self, directory: Path, stop: threading.Event, notify: NoticeCallback) -> None:
        """Sends until `stop` is set, and then tries everything that is due once more."""
        reporter = OutageReporter(str(self.address), "alerts wait in the mission", notify)
        with open_store(directory) as store:
            retrying = tenacity.Retrying(
                retry=tenacity.retry_if_exception_type(TransientConnectionError),
                wait=BACKOFF,
                sleep=lambda delay_s: self._wait_for_changes(store, stop, delay_s),
                stop=tenacity.stop_when_event_set(stop),
                reraise=True,
            )
            self._write_state(store, "", is_running=True)
            while True:
                is_final = stop.is_set()
                if is_final:
                    self._failure_order.clear()
                try:
                    for attempt in retrying:
                        with attempt:
                            self._attempt_delivery(store, reporter, is_final, attempt.retry_state.attempt_number > 1)
                except TransientConnectionError:
                    pass  # `stop` is set, and the error is stored
                if is_final:
                    return
                self._wait_for_changes(store, stop, self._last_update_at + UPDATE_INTERVAL_S - time.monotonic())

    def count_undelivered(self, store: Store) -> int:
        return deliveries.count_undelivered(store, self.destination.key)

    def _attempt_delivery(self, store: Store, reporter: OutageReporter, is_final: bool, is_retry: bool) -> None:
        with_updates = is_final or is_retry or time.monotonic() - self._last_update_at >= UPDATE_INTERVAL_S
        feeds = read_health(store)
        self._seen_feed_states = {health.feed: health.state for health in feeds}
        errors = self._send_contacts(store, with_updates, reporter.notify)
        try:
            self._send_heartbeats(store, feeds, with_updates)
        except TransientConnectionError as error:
            errors.append(error)
        if with_updates:
            self._last_update_at = time.monotonic()
        self._write_state(store, str(errors[0]) if errors else "", is_running=not is_final)
        if errors:
            reporter.report_failure(errors[0])
            raise errors[0]
        reporter.report_success()

    def _send_contacts(
        self, store: Store, with_updates: bool, notify: NoticeCallback
    ) -> list[TransientConnectionError]:
        """Returns the errors. A new contact goes ahead of all others, also while a backlog is being sent."""
        key, errors = self.destination.key, []
        contact_ids = self._poll_new_contact_ids(store)
        if with_updates:
            due_ids = deliveries.read_due_contact_ids(store, key, self.destination.refresh_interval_s)
            contact_ids = [contact_id for contact_id in due_ids if contact_id <= self._last_contact_id]
        queue = deque(sorted(contact_ids, key=lambda contact_id: self._failure_order.get(contact_id, 0)))
        consecutive_failures, last_success_at = 0, time.monotonic()
        while queue:
            is_timed_out = time.monotonic() - last_success_at > CONSECUTIVE_FAILURES_TIMEOUT_S
            if consecutive_failures >= MAX_CONSECUTIVE_FAILURES and (is_timed_out or queue[0] in self._failure_order):
                break
            contact = read_contact(store, queue.popleft())
            assert contact  # contacts are never deleted
            if self.destination.needs_position and not contact.fix and contact.id not in self._unlocated_ids:
                self._unlocated_ids.add(contact.id)
                text = f"contact {contact.id} has no position, so it has no marker: pass it on another way"
                notify(Notice(str(self.address), text, is_urgent=True))
            try:
                self.destination.send(build_contact_alert(store, contact))
            except TransientConnectionError as error:
                errors.append(error)
                consecutive_failures += 1
                self._failure_order[contact.id] = next(self._failure_counter)
            else:
                consecutive_failures, last_success_at = 0, time.monotonic()
                self._failure_order.pop(contact.id, None)
                deliveries.record_delivery(store, key, contact.id, contact.revision)
                _logger.debug("%s: delivered contact %d, revision %d", self.address, contact.id, contact.revision)
            queue.extendleft(reversed(self._poll_new_contact_ids(store)))
        return errors

    def _send_heartbeats(self, store: Store, feeds: Sequence[FeedHealth], with_updates: bool) -> None:
        for health in feeds:
            is_due = self._sent_feed_states.get(health.feed) != health.state or (
                with_updates and health.state != "ended"
            )
            # A stale heartbeat is from a watch that was killed.
            if is_due and health.feed != ANY_FEED and not health.is_stale(time.time()):
                self.destination.send(build_heartbeat(store, health))
                self._sent_feed_states[health.feed] = health.state

    def _poll_new_contact_ids(self, store: Store) -> list[int]:
        new_ids = deliveries.read_contact_ids_after(store, self._last_contact_id)
        self._last_contact_id = max(new_ids, default=self._last_contact_id)
        return new_ids

    def _wait_for_changes(self, store: Store, stop: threading.Event, timeout_s: float) -> None:
        """Returns early for a new contact, a feed's new state, or `stop`."""
        deadline = time.monotonic() + timeout_s
        while not stop.wait(POLL_INTERVAL_S) and time.monotonic() < deadline:
            feed_states = {health.feed: health.state for health in read_health(store)}
            if feed_states != self._seen_feed_states or deliveries.read_contact_ids_after(store, self._last_contact_id):
                return

    def _write_state(self, store: Store, error: str, is_running: bool) -> None:
        deliveries.write_destination_state(store, self.destination.key, str(self.address), error, is_running)


@contextmanager
def run_dispatchers(
    dispatchers: Sequence[AlertDispatcher],
    store: Store,
    directory: Path,
    start_thread: Callable[..., threading.Thread],
    notify: NoticeCallback,
) -> Iterator[None]:
    """Runs a watch's dispatchers, and on exit reports what they could not deliver."""

    def report_undelivered(name: str, count: int) -> None:
        if count:
            notify(
                Notice(
                    name, f'alerts not delivered: {count}. Send them with: seaspot deliver "{directory}" --alert URL'
                )
            )

    keys = [dispatcher.destination.key for dispatcher in dispatchers]
    for name, count in deliveries.remove_other_destinations(store, keys):
        report_undelivered(name, count)
    stop = threading.Event()
    threads = [start_thread(dispatcher.run, directory, stop, notify) for dispatcher in dispatchers]
    try:
        yield
    finally:
        stop.set()
        deadline = time.monotonic() + FLUSH_TIMEOUT_S
        for dispatcher, thread in zip(dispatchers, threads, strict=True):
            thread.join(max(deadline - time.monotonic(), 0))
            report_undelivered(str(dispatcher.address), dispatcher.count_undelivered(store))
            if dispatcher.destination.has_expiring_markers and deliveries.read_contact_ids_after(store, 0):
                command = f'seaspot deliver "{directory}" --alert URL --follow'
                notify(
                    Notice(str(dispatcher.address), f"its markers leave the map in an hour. To keep them: {command}")
                )
