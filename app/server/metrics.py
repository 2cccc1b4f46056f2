"""The Prometheus metrics and the health of a mission and of an uplink. They hold no position and no secret."""

import time
import typing
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from ...mission.store.connection import Store, open_store
from ...mission.store.deliveries import DeliveryStatus, read_delivery_statuses
from ...mission.store.feed_origins import read_feed_sources
from ...mission.store.feed_totals import read_recorded_frame_totals
from ...mission.store.health import ANY_FEED, read_health
from ...mission.store.live_feeds import REMOTE_IDENTITY_PREFIX, count_feed_contacts, read_base_names, read_feed_identity
from ...schemas.health import FeedHealth, FeedState, UplinkStatus
from ...streaming.address import BROKER_SCHEMES, Address
from ...streaming.retry import get_connection_states

_FRAME_COUNTERS = {
    "frames_read": "Frames received: analysed, skipped by --fps, or dropped",
    "frames_analysed": "Frames searched",
    "frames_dropped": "Frames that were due and not searched",
}


class HealthStatus(StrEnum):
    OK = "ok"
    DEGRADED = "degraded"  # a feed or a peer has a fault, which a restart would not fix
    FAILED = "failed"


@dataclass(frozen=True)
class MissionMetrics:
    """Reads the mission's store at each scrape, so it also describes a watch that another process runs.

    The `feed` label is a feed's base name, so a series continues after a restart. Feeds that share it are combined:
    counts are summed, and gauges take the worst value.
    """

    directory: Path
    started_at: float = field(default_factory=time.time)  # a feed that failed before it was an earlier watch's

    def collect(self) -> Iterator[Metric]:
        with open_store(self.directory) as store:
            heartbeats, destinations = read_health(store), _index_by_label(read_delivery_statuses(store))
            totals = read_recorded_frame_totals(store) | {
                health.feed: (health.frames_read, health.frames_analysed, health.frames_dropped)
                for health in heartbeats
                if health.feed != ANY_FEED
            }
            contact_counts = {feed: count_feed_contacts(store, feed) for feed in totals}
            failed_feeds, base_names = self._find_failed_feeds(store, heartbeats), read_base_names(store)

        def combine_feeds[T, R](values: Mapping[str, T], combine: Callable[[Iterable[T]], R]) -> dict[str, R]:
            groups = defaultdict(list)
            for feed, value in values.items():
                groups[base_names.get(feed, feed)].append(value)
            return {base_name: combine(group) for base_name, group in groups.items()}

        for index, (name, text) in enumerate(_FRAME_COUNTERS.items()):
            frame_counts = combine_feeds({feed: counts[index] for feed, counts in totals.items()}, sum)
            yield _build_metric(name, text, frame_counts, is_counter=True)
        yield _build_metric("contacts", "Contacts that the feed has seen", combine_feeds(contact_counts, sum))
        running = {health.feed: health for health in heartbeats if health.state != "ended"}
        yield _build_state_metric(combine_feeds({feed: health.state for feed, health in running.items()}, set))
        is_failed = combine_feeds(dict.fromkeys(failed_feeds, 1), max)
        yield _build_metric("feed_failed", "1 if a fault has ended the feed", is_failed)
        ages_s = combine_feeds(
            {feed: max(time.time() - health.heartbeat_at, 0) for feed, health in running.items()}, max
        )
        yield _build_metric("feed_heartbeat_age_seconds", "Time since the feed's watch last reported", ages_s)
        running.pop(ANY_FEED, None)
        lags_s = combine_feeds({feed: health.lag_s for feed, health in running.items()}, max)
        yield _build_metric("feed_lag_seconds", "Time from a frame's arrival until its results are stored", lags_s)
        has_poses = combine_feeds({feed: health.has_poses for feed, health in running.items()}, all)
        yield _build_metric("feed_has_poses", "1 if the feed has had a position", has_poses)
        pending = {name: status.pending_count for name, status in destinations.items()}
        yield _build_metric("alerts_undelivered", "Contacts whose latest state it lacks", pending, "destination")
        is_up = {name: status.is_running and not status.error for name, status in destinations.items()}
        yield _build_metric("alert_destination_up", "1 if its latest delivery succeeded", is_up, "destination")
        yield _build_connection_metric()

    def check_health(self) -> HealthStatus:
        with open_store(self.directory) as store:
            heartbeats = read_health(store)
            running = [health for health in heartbeats if health.state != "ended"]
            stale = [health for health in running if health.is_stale(time.time())]
            if not all(_is_remote(store, health) for health in stale):
                return HealthStatus.FAILED
            has_delivery_fault = any(status.warning for status in read_delivery_statuses(store))
            failed_feeds = self._find_failed_feeds(store, heartbeats)
        has_feed_fault = stale or any(health.state != "live" and health.feed != ANY_FEED for health in running)
        return _get_running_status(bool(has_feed_fault or failed_feeds or has_delivery_fault))

    def _find_failed_feeds(self, store: Store, heartbeats: list[FeedHealth]) -> list[str]:
        """Returns the direct feeds that ended with a fault, such as a refused password. The watch does not retry them.

        A broker's feeds are omitted, as an uplink that restarts continues in a new feed.
        """
        sources = read_feed_sources(store)
        return [
            health.feed
            for health in heartbeats
            if health.state == "ended" and health.detail and health.heartbeat_at >= self.started_at
            if health.feed in sources and Address.parse(sources[health.feed]).scheme not in BROKER_SCHEMES
        ]


@dataclass(frozen=True, eq=False)  # a registry hashes it
class UplinkMetrics:
    feed: str
    status: UplinkStatus

    def collect(self) -> Iterator[Metric]:
        status = self.status
        for name, text, value, is_counter in (
            ("frames_read", "Frames received", status.frame_count, True),
            ("uplink_clips_published", "Clips that the broker has", status.published_clip_count, True),
            ("uplink_clips_evicted", "Clips lost to --disk-gb", status.evicted_clip_count, True),
            ("uplink_clips_pending", "Clips that wait on disk", status.pending_clip_count, False),
        ):
            yield _build_metric(name, text, {self.feed: value}, is_counter=is_counter)
        yield _build_state_metric({self.feed: {status.state}})
        yield _build_connection_metric()

    def check_health(self) -> HealthStatus:
        return (
            HealthStatus.FAILED if self.status.has_sender_failed else _get_running_status(self.status.state != "live")
        )


def _get_running_status(has_fault: bool) -> HealthStatus:
    return HealthStatus.DEGRADED if has_fault or not all(get_connection_states().values()) else HealthStatus.OK


def _is_remote(store: Store, health: FeedHealth) -> bool:
    return health.feed != ANY_FEED and read_feed_identity(store, health.feed).startswith(REMOTE_IDENTITY_PREFIX)


def _index_by_label(statuses: list[DeliveryStatus]) -> dict[str, DeliveryStatus]:
    """Numbers destinations of one name, such as two webhooks on one host: Prometheus drops a duplicate series."""
    counts, statuses_by_label = Counter(), {}
    for status in statuses:
        counts[name := status.destination] += 1
        statuses_by_label[name if counts[name] == 1 else f"{name} ({counts[name]})"] = status
    return statuses_by_label


def _build_metric(
    name: str, text: str, values: Mapping[str, float], label: str = "feed", is_counter: bool = False
) -> Metric:
    metric = (CounterMetricFamily if is_counter else GaugeMetricFamily)(f"seaspot_{name}", text, labels=[label])
    for label_value, value in values.items():
        metric.add_metric([label_value], value)
    return metric


def _build_state_metric(states: Mapping[str, Collection[str]]) -> Metric:
    metric = GaugeMetricFamily("seaspot_feed_state", "1 for the feed's current state", labels=["feed", "state"])
    for feed, current_states in states.items():
        for state in typing.get_args(FeedState):
            if state != "ended":
                metric.add_metric([feed, state], state in current_states)
    return metric


def _build_connection_metric() -> Metric:
    text = "0 while this process cannot reach a broker, a bucket or a destination"
    return _build_metric("connection_up", text, get_connection_states(), "peer")
