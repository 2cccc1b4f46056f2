"""Watches live feeds: the search graph, between an unbounded source and a mission."""

import functools
import threading
import time
import uuid
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from copy import replace
from typing import Any

import apache_beam as beam
from apache_beam.options.pipeline_options import PipelineOptions

from ...mission.exports.refresh import refresh_exports
from ...mission.incident import describe_detector
from ...mission.overwrite import acquire_with_backup
from ...mission.store.connection import Store
from ...mission.store.feeds import mark_feeds_finished
from ...mission.store.health import read_health, write_health
from ...mission.store.incident import LIVE_FEEDS, save_detector
from ...mission.store.live_feeds import read_address_keys
from ...mission.summary import read_summary
from ...models.model import Model
from ...schemas.errors import ClusterError, OutputExistsError
from ...schemas.summary import Summary
from ...streaming.address import BROKER_SCHEMES
from ...streaming.alerts.dispatcher import AlertDispatcher, run_dispatchers
from ...streaming.brokers.clients import create_subscriber, save_consumer_group
from ...streaming.brokers.skip_log import SkipLog
from ...streaming.downtime import record_downtime
from ...streaming.feed_registry import FeedRegistry
from ...transforms.decode_stream import DecodeBrokerMessages
from ...transforms.live_source import EncodePreviews, ReadFeeds, WriteMissionWithMetrics
from ...transforms.mission_io import WriteEventFiles
from ..graph import build_graph
from ..runner import create_cluster_pipeline, get_shared_directory, is_local, parse_options
from ..runners.broker_source import read_messages
from ..runners.staging import load_model, reject_dry_run_overwrite
from ..runners.streaming_runner import StreamingRunner
from .job import WatchJob
from .lifecycle import run_locally, run_on_cluster
from .monitor import WatchMonitor, WatchObserver


def run_watch(
    job: WatchJob,
    observer: WatchObserver,
    stop: threading.Event,
    server_context: Callable[[], AbstractContextManager] = nullcontext,
) -> Summary:
    """Runs until `stop` is set, the duration is over or every feed has ended, and returns the mission's summary.

    `server_context` is entered once the mission exists, and may read it. Raises InputError for an unusable `job`.
    """
    started_at, options = time.time(), parse_options(job.beam_args, streaming=True)
    directory, settings = job.output_directory, job.scan_settings
    reject_dry_run_overwrite(job.existing_mission, options)
    model, dispatchers = load_model(settings, options), list(map(AlertDispatcher, job.alerts))
    registry = FeedRegistry(
        directory, settings.fps, settings.get_min_written_score(model.threshold), model.read_pod_profile()
    )
    addresses = [source.address for source in job.sources]
    brokers = [address for address in addresses if address.scheme in BROKER_SCHEMES]
    direct_streams = [address for address in addresses if address.scheme and address not in brokers]
    if is_local(options):
        subscribers = {broker: create_subscriber(broker, registry.consumer_group) for broker in brokers}
        pipeline = _build_local_pipeline(registry, model, job, options)
        run_search = functools.partial(run_locally, pipeline, registry, job, subscribers)
    else:
        pipeline = _build_cluster_pipeline(registry, model, job, options)
        run_search = functools.partial(run_on_cluster, pipeline, registry, job)
    with acquire_with_backup(directory, job.existing_mission) as store, server_context():
        _resume_mission(store, job)
        save_detector(store, [LIVE_FEEDS], describe_detector(settings))
        if brokers:
            save_consumer_group(directory, registry.consumer_group)
        monitor = WatchMonitor(store, registry, observer)
        with (
            run_dispatchers(dispatchers, store, directory, monitor.start_thread, observer.notify),
            monitor.export_in_background(),
        ):
            with run_search(stop, monitor) as progress:
                for address in direct_streams:  # a file or a broker retains its video between two watches
                    record_downtime(store, address.key)
                monitor.run_until_stopped(progress, stop, job.watch_settings.duration)
            monitor.run_until_stopped(progress)  # the graph drains
        mark_feeds_finished(store, [feed.name for feed in registry.feeds], started_at)
        refresh_exports(store, directory, summary := read_summary(store))
        return summary


def _attach_search(frame_batches: Any, model: Model, sink: beam.PTransform) -> None:
    build_graph(frame_batches, model, sink)
    _ = frame_batches | EncodePreviews() | "StorePreviews" >> sink


def _build_local_pipeline(
    registry: FeedRegistry, model: Model, job: WatchJob, options: PipelineOptions
) -> beam.Pipeline:
    pipeline, sink = beam.Pipeline(StreamingRunner(), options), WriteMissionWithMetrics(job.output_directory)
    _attach_search(pipeline | ReadFeeds(registry), model, sink)
    return pipeline


def _build_cluster_pipeline(
    registry: FeedRegistry, model: Model, job: WatchJob, options: PipelineOptions
) -> beam.Pipeline:
    if len(job.sources) > 1 or (broker := job.sources[0].address).scheme not in BROKER_SCHEMES:
        raise ClusterError(
            "a cluster watches one kafka:// or pubsub:// source: send each feed there with seaspot uplink"
        )
    pipeline = create_cluster_pipeline(options)
    sink = WriteEventFiles(get_shared_directory(options, registry.consumer_group))
    messages = read_messages(pipeline, broker, registry.consumer_group)
    skip_log = SkipLog(get_shared_directory(options, "skipped-clips", uuid.uuid4().hex))
    decode = DecodeBrokerMessages(str(broker), job.scan_settings.fps, skip_log)
    frame_batches, rejections, session_events = messages | decode
    _ = rejections | "StoreRejections" >> sink, session_events | "StoreSessionEvents" >> sink
    _attach_search(frame_batches, model, sink)
    return pipeline


def _resume_mission(store: Store, job: WatchJob) -> None:
    """Ends the heartbeats that a killed watch left. A stream that the mission already knows needs no `--add`."""
    known_keys = read_address_keys(store)
    is_restart = any(source.address.scheme and source.address.key in known_keys for source in job.sources)
    if known_keys and not (job.existing_mission.add or is_restart):
        raise OutputExistsError(
            "this folder already holds a mission: use another --out, --add to it, or --overwrite it"
        )
    for health in read_health(store):
        if health.state != "ended":
            write_health(store, replace(health, state="ended", detail="its watch was cut off"))
