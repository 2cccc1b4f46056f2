"""Starts and stops a watch's graph and its sources, on this machine or on a cluster."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

import apache_beam as beam
from apache_beam.metrics.metric import MetricsFilter
from apache_beam.runners.runner import PipelineResult, PipelineState

from ...models.ops.import_lock import K_MEANS_MODULE, TRACKING_MODULES, import_in_background
from ...schemas.events import InputSkipped, Notice
from ...schemas.settings.fields import encode_settings
from ...schemas.unsearched import UnsearchedReason
from ...streaming.address import Address, Source
from ...streaming.brokers.clients import Subscriber
from ...streaming.brokers.consumer import BrokerConsumer
from ...streaming.feed import read_in_background
from ...streaming.feed_registry import FeedRegistry
from ...streaming.health import FeedCounters
from ...streaming.recorder import Recorder, RecordingQuota
from ...streaming.sources.network import receive_stream
from ...transforms.live_source import get_metrics_namespace
from ..runner import get_shared_directory
from ..runners.job import run_job
from .cluster_collector import ClusterResultCollector
from .job import WatchJob
from .monitor import POLL_INTERVAL_S, SearchProgress, WatchMonitor

CONSUMER_STOP_TIMEOUT_S = 10.0
JOB_CANCEL_TIMEOUT_S = 60.0


@dataclass(frozen=True)
class _LocalProgress:
    result: PipelineResult

    def wait_until_finished(self, timeout_s: float) -> bool:
        return self.result.wait_until_finish(round(1000 * timeout_s)) == PipelineState.DONE

    def read_counters(self, feed_name: str) -> FeedCounters:
        metrics: Any = self.result.metrics().query(MetricsFilter().with_namespace(get_metrics_namespace(feed_name)))
        counters = {counter.key.metric.name: counter.result for counter in metrics["counters"]}
        return FeedCounters(**counters, **{gauge.key.metric.name: gauge.result.value for gauge in metrics["gauges"]})


@contextmanager
def run_locally(
    pipeline: beam.Pipeline,
    registry: FeedRegistry,
    job: WatchJob,
    subscribers: dict[Address, Subscriber],
    stop: threading.Event,
    monitor: WatchMonitor,
) -> Iterator[SearchProgress]:
    """Starts the graph and opens the sources. On exit it stops the sources, after which the graph drains."""
    progress = _LocalProgress(pipeline.run(test_runner_api=False))
    _wait_for_graph(registry, progress)
    max_bytes = job.watch_settings.disk_gb * 1e9
    quota = RecordingQuota(job.output_directory, max_bytes)
    with ExitStack() as stack:
        stack.callback(registry.closed.set)
        try:
            for source in job.sources:
                if source.address not in subscribers:
                    _start_direct_feed(source, registry, job, stop, quota)
            for address, subscriber in subscribers.items():
                consumer = BrokerConsumer(address, registry, max_bytes, stop, monitor.notices.append)
                stack.enter_context(_run_consumer(consumer, subscriber, registry, monitor))
            if not subscribers:
                registry.closed.set()
            yield progress
        finally:
            stop.set()


@contextmanager
def run_on_cluster(
    pipeline: beam.Pipeline, registry: FeedRegistry, job: WatchJob, stop: threading.Event, monitor: WatchMonitor
) -> Iterator[SearchProgress]:
    """Submits the graph and collects its results. On exit it cancels the job.

    Every watch of a mission uses the same result directory, so it also collects what an orphaned job wrote.
    """
    result_directory = get_shared_directory(pipeline.options, registry.consumer_group)
    collector = ClusterResultCollector(result_directory, job.sources[0].address, registry, monitor.notices.append)
    with run_job(pipeline) as cluster_job:
        thread = monitor.start_thread(collector.run, cluster_job, stop)
        try:
            yield collector
        finally:
            stop.set()
            thread.join(JOB_CANCEL_TIMEOUT_S)


def _wait_for_graph(registry: FeedRegistry, progress: SearchProgress) -> None:
    """Returns once the models are loaded. A feed that was opened earlier would drop its first frames."""
    with import_in_background(*TRACKING_MODULES, K_MEANS_MODULE):  # the first alert must not wait for them
        while not registry.graph_ready.is_set():
            progress.wait_until_finished(POLL_INTERVAL_S)  # raises the graph's failure


def _start_direct_feed(
    source: Source, registry: FeedRegistry, job: WatchJob, stop: threading.Event, quota: RecordingQuota
) -> None:
    settings = job.watch_settings
    feed = registry.add_feed(
        source.name, str(source.address), source.address.key, settings.max_lag, encode_settings(job.telemetry)
    )
    recorder = Recorder(quota, feed.name)
    segments = receive_stream(source, job.telemetry, stop, recorder if settings.record else None)
    feed.start(read_in_background(segments, stop, max(settings.max_lag, 1)), on_finished=recorder.close)


@contextmanager
def _run_consumer(
    consumer: BrokerConsumer, subscriber: Subscriber, registry: FeedRegistry, monitor: WatchMonitor
) -> Iterator[None]:
    broker, thread = str(consumer.address), monitor.start_thread(consumer.run, subscriber)
    yield
    consumer.close()
    thread.join(CONSUMER_STOP_TIMEOUT_S)
    if rejected_count := consumer.inbox.count_rejected():
        note = f"messages set aside in {consumer.inbox_path.name}: {rejected_count}"
        monitor.notices.append(Notice(broker, note, is_urgent=True))
    if not any(feed.source.startswith(f"{broker}#") for feed in registry.feeds):
        monitor.notices.append(InputSkipped(broker, "no feed arrived", UnsearchedReason.NO_FRAMES))
