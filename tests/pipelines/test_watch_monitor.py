from types import SimpleNamespace

import pytest

from seaspot.mission.ingest import apply_events
from seaspot.mission.store.connection import create_store, open_store
from seaspot.mission.store.health import ANY_FEED, read_health
from seaspot.pipelines.watch.monitor import WatchMonitor
from seaspot.schemas.events import Notice
from seaspot.streaming.feed_registry import FeedRegistry
from seaspot.streaming.health import FeedCounters

FINISHED_SEARCH = SimpleNamespace(wait_until_finished=lambda _: True, read_counters=lambda _: FeedCounters())


@pytest.fixture
def store(tmp_path):
    create_store(tmp_path)
    with open_store(tmp_path) as connection:
        yield connection


def create_monitor(store, registry, reported):
    return WatchMonitor(store, registry, SimpleNamespace(notify=reported.append, show_status=lambda _: None))


def test_monitor_reports_each_urgent_notice_once(store, tmp_path):
    queued, stored, reported = Notice("a", "queued", is_urgent=True), Notice("a", "stored", is_urgent=True), []
    monitor = create_monitor(store, FeedRegistry(tmp_path, 6, 0.1), reported)
    monitor.notices.append(queued)
    apply_events(store, [stored, Notice("a", "not urgent")])
    for _ in range(2):
        monitor.run_until_stopped(FINISHED_SEARCH)
    assert reported == [queued, stored]


def test_monitor_stores_a_heartbeat_until_the_first_feed_arrives(store, tmp_path):
    registry = FeedRegistry(tmp_path, 6, 0.1)
    monitor = create_monitor(store, registry, [])
    monitor.run_until_stopped(FINISHED_SEARCH)
    assert [health.feed for health in read_health(store)] == [ANY_FEED]
    registry.add_feed("north", "kafka://broker/clips#north", "key", None)
    monitor.run_until_stopped(FINISHED_SEARCH)
    assert [health.feed for health in read_health(store)] == ["north"]
