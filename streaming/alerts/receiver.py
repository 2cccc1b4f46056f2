"""Merges the contacts and heartbeats that several aircraft publish into one mission."""

import contextlib
import functools
import sqlite3
import threading
import time
from collections.abc import Iterator
from copy import replace
from pathlib import Path

import msgspec

from ...connectors.media.filenames import sanitize_file_name
from ...mission.ingest import apply_events
from ...mission.store.connection import STORE_FILE_NAME, Store, create_store, open_store
from ...mission.store.health import write_health
from ...mission.store.live_feeds import (
    REMOTE_IDENTITY_PREFIX,
    find_feed_name,
    mark_live_feed_finished,
    register_live_feed,
)
from ...schemas.detection import Detection, Sighting
from ...schemas.events import Event, Notice, Thumbnail, TrackUpdated, WindowAnalyzed, WindowGeolocated
from ...schemas.window import Frame, Window
from ..address import Address
from ..brokers.clients import create_subscriber, get_consumer_group, save_consumer_group
from ..retry import NoticeCallback, OutageReporter, Retrier, TransientConnectionError
from .builder import Alert, ContactAlert, Heartbeat


@contextlib.contextmanager
def run_alert_receiver(directory: Path, url: str, notify: NoticeCallback = lambda _: None) -> Iterator[None]:
    """Consumes a Kafka topic or a Pub/Sub subscription on a background thread, creating the mission if necessary.

    `notify` receives outages and recoveries. Raises InputError for an invalid `url`.
    """
    address, group, stop = Address.parse(url), get_consumer_group(directory), threading.Event()
    subscriber = create_subscriber(address, group)
    retrier = Retrier(OutageReporter(str(address), "no alerts are arriving", notify), stop)
    if not (directory / STORE_FILE_NAME).exists():
        directory.mkdir(parents=True, exist_ok=True)
        create_store(directory)
    save_consumer_group(directory, group)

    def store_with_retry(receiver: AlertReceiver, messages: list[bytes]) -> None:
        """Blocks while the disk is full, so that the messages are not acknowledged."""

        def store_messages() -> None:
            try:
                receiver.store_alerts(messages)
            except sqlite3.OperationalError as error:
                raise TransientConnectionError(f"the mission cannot be written: {error}") from error

        retrier.call_until_success(store_messages)

    def consume_alerts() -> None:
        with open_store(directory) as store, contextlib.closing(subscriber):
            handler = functools.partial(store_with_retry, AlertReceiver(store, str(address)))
            retrier.repeat_until_stopped(functools.partial(subscriber.poll, handler))

    thread = threading.Thread(target=consume_alerts, name="alert-receiver", daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


class AlertReceiver:
    """Stores alerts, which may be duplicated and reordered."""

    def __init__(self, store: Store, source: str) -> None:
        self._store, self._source = store, source
        self._latest_heartbeat_at: dict[str, float] = {}  # by feed id, on the sender's clock

    def store_alerts(self, messages: list[bytes]) -> None:
        for message in messages:
            try:
                self._store_alert(msgspec.json.decode(message, type=Alert))
            except sqlite3.OperationalError:
                raise  # a storage error, so the message must not be acknowledged
            except Exception:  # or it would be redelivered at every start, and block all others
                note = "messages that are not alerts in this seaspot's format were left out"
                apply_events(self._store, [Notice(self._source, note, is_urgent=True)])

    def _store_alert(self, alert: Alert) -> None:
        if isinstance(alert, ContactAlert):
            alert.validate()
            apply_events(self._store, _convert_to_events(alert, self._get_or_register_feed(alert.feed_id, alert.feed)))
        elif self._record_if_newer(alert):
            feed = self._get_or_register_feed(alert.feed_id, alert.health.feed)
            write_health(self._store, replace(alert.health, feed=feed, heartbeat_at=time.time()))

    def _record_if_newer(self, heartbeat: Heartbeat) -> bool:
        if heartbeat.health.heartbeat_at <= self._latest_heartbeat_at.get(heartbeat.feed_id, 0):
            return False
        self._latest_heartbeat_at[heartbeat.feed_id] = heartbeat.health.heartbeat_at
        return True

    def _get_or_register_feed(self, feed_id: str, name: str) -> str:
        identity = REMOTE_IDENTITY_PREFIX + feed_id
        if not (stored_name := find_feed_name(self._store, identity)):
            stored_name = register_live_feed(self._store, sanitize_file_name(name), identity, 0)
            mark_live_feed_finished(self._store, stored_name)
        return stored_name


def _convert_to_events(alert: ContactAlert, feed: str) -> list[Event]:
    """Represents the contact as one track, and this revision as a window of one frame with one sighting."""
    key, frame = (feed, alert.revision), Frame(alert.frame, alert.time_s)
    detection = Detection(alert.frame, alert.box, alert.score, alert.kind)
    extent = alert.last_seen_s, alert.last_seen_s, alert.width, alert.height
    window = Window(feed, feed, alert.revision, *extent, (frame,), 1, sightings=(Sighting((detection,), 1.0),))
    geolocated = [WindowGeolocated(*key, alert.aircraft or alert.fix.place, (), (alert.fix,))] if alert.fix else []
    track_id = -alert.contact_id if alert.is_manual else alert.contact_id
    history = alert.score, alert.kind, alert.first_seen_s, alert.last_seen_s
    return [
        WindowAnalyzed(window, (Thumbnail(0, alert.frame, alert.thumbnail),) if alert.thumbnail else ()),
        *geolocated,
        TrackUpdated(feed, track_id, alert.revision, True, *history, 0, detection, frame),
    ]
