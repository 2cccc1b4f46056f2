"""Computes a live feed's heartbeat."""

import time
from dataclasses import dataclass

from ..mission.store.connection import Store
from ..mission.store.live_feeds import read_latest_unsearched_reasons
from ..schemas.health import FeedHealth, FeedState
from ..schemas.unsearched import UnsearchedReason
from .feed import LiveFeed
from .sources.stream_clock import get_monotonic_time

DIRECT_IDLE_TIMEOUT_S = 3.0
BROKER_IDLE_TIMEOUT_S = 12.0  # a clip may be five seconds long
MIN_BLIND_WINDOWS = 4  # consecutive, so that brief corruption raises no alert
_NON_BLIND_REASONS = {UnsearchedReason.NO_FRAMES, UnsearchedReason.LAND}


@dataclass
class FeedCounters:
    """A feed's progress. The fields are named as its Beam metrics are."""

    frames_read: int = 0
    frames_analysed: int = 0
    frames_dropped: int = 0
    contacts: int = 0
    lag_ms: int = 0


def compute_feed_health(store: Store, feed: LiveFeed, counters: FeedCounters) -> FeedHealth:
    state, detail = _compute_state(store, feed)
    oldest = feed.oldest_batch  # its age reveals a stalled graph, which updates no metric
    lag_s = max(counters.lag_ms / 1000, get_monotonic_time() - oldest.arrived_at if oldest else 0)
    counts = counters.frames_read, counters.frames_analysed, counters.frames_dropped, counters.contacts
    return FeedHealth(feed.name, state, time.time(), detail, round(lag_s, 2), *counts, feed.has_poses)


def _compute_state(store: Store, feed: LiveFeed) -> tuple[FeedState, str]:
    if feed.has_ended:
        return "ended", feed.outage_cause
    if feed.last_received_at is None:
        return "connecting", feed.outage_cause
    timeout_s = DIRECT_IDLE_TIMEOUT_S if feed.max_lag_s else BROKER_IDLE_TIMEOUT_S
    if feed.outage_cause or (get_monotonic_time() - feed.last_received_at > timeout_s and not feed.oldest_batch):
        return "silent", feed.outage_cause or "nothing arrives"
    reasons = read_latest_unsearched_reasons(store, feed.name, MIN_BLIND_WINDOWS)
    blind_reasons = [reason for reason in reasons if reason and reason not in _NON_BLIND_REASONS]
    if len(blind_reasons) == MIN_BLIND_WINDOWS:
        return "blind", blind_reasons[0].description
    return "live", ""
