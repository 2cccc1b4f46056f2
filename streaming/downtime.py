"""Accounts for the time between two watches of one stream, in which its video was lost."""

import time
from copy import replace

from ..mission.ingest import apply_events
from ..mission.store.connection import Store
from ..mission.store.health import read_health, write_health
from ..mission.store.live_feeds import mark_live_feed_finished, read_last_windows
from ..schemas.events import WindowAnalyzed
from ..schemas.unsearched import UnsearchedReason
from ..schemas.window import Window

DOWNTIME = "no watch was running"


def record_downtime(store: Store, address_key: str) -> None:
    """Extends the last feed that was watched at `address_key` to the present, with an unsearched window.

    That feed's last heartbeat, less its lag, is the wall-clock time of the end of its last window.
    """
    last_windows = read_last_windows(store, address_key)
    ended = [health for health in read_health(store) if health.feed in last_windows and health.state == "ended"]
    if not ended:
        return
    health, restarted_at = ended[-1], time.time()
    source, sequence, end_s = last_windows[health.feed]
    downtime_s = max(restarted_at - health.heartbeat_at + health.lag_s, 0)
    window = Window(health.feed, source, sequence + 1, end_s, end_s + downtime_s)
    apply_events(
        store,
        [WindowAnalyzed(replace(window, unsearched_reason=UnsearchedReason.INTERRUPTED, unsearched_detail=DOWNTIME))],
    )
    # If this watch gets no frame, the next one continues the gap from here.
    write_health(store, replace(health, heartbeat_at=restarted_at, lag_s=0))
    mark_live_feed_finished(store, health.feed)
