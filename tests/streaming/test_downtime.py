import time

import pytest

from seaspot.mission.directory import acquire_mission
from seaspot.mission.ingest import apply_events
from seaspot.mission.store.health import write_health
from seaspot.mission.store.live_feeds import register_live_feed
from seaspot.mission.store.windows import read_windows
from seaspot.schemas.events import WindowAnalyzed
from seaspot.schemas.health import FeedHealth
from seaspot.schemas.scan import ExistingMissionPolicy
from seaspot.schemas.unsearched import UnsearchedReason
from seaspot.schemas.window import Frame, Window
from seaspot.streaming.downtime import record_downtime


def test_record_downtime_extends_the_last_feed_of_that_stream_only(tmp_path, monkeypatch):
    with acquire_mission(tmp_path, ExistingMissionPolicy()) as store:
        for feed, address_key in [("north", "a"), ("north-2", "a"), ("south", "b")]:
            register_live_feed(store, feed, f"{address_key}/{feed}", 0.5)
            windows = [Window(feed, "udp://", index, index, index + 1, frames=(Frame(1, index),)) for index in range(3)]
            apply_events(store, map(WindowAnalyzed, windows))
            write_health(store, FeedHealth(feed, "ended", heartbeat_at=1000, lag_s=2))
        for restarted_at in (1060, 1070):  # the first restart received no frame
            monkeypatch.setattr(time, "time", lambda restarted_at=restarted_at: restarted_at)
            record_downtime(store, "a")
        gaps = [
            (feed, window.start_s, window.end_s)
            for feed in ("north", "north-2", "south")
            for window in read_windows(store, feed)
            if window.unsearched_reason is UnsearchedReason.INTERRUPTED
        ]
    assert gaps == [("north-2", 3, pytest.approx(65)), ("north-2", pytest.approx(65), pytest.approx(75))]
