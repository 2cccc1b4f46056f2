"""How a cluster's launcher collects its workers' result files."""

import itertools
import threading
from types import SimpleNamespace

import apache_beam as beam
import pytest

from seaspot.mission.store.connection import create_store, open_store
from seaspot.pipelines.runner import batch_pipeline, parse_options
from seaspot.pipelines.runners import results
from seaspot.pipelines.runners.results import collect_results
from seaspot.pipelines.watch.cluster_collector import REPLAY_MISMATCH, ClusterResultCollector
from seaspot.schemas import serialization
from seaspot.schemas.errors import StorageError
from seaspot.schemas.events import WindowAnalyzed
from seaspot.schemas.health import FeedHealth
from seaspot.schemas.window import Window
from seaspot.streaming.address import Address
from seaspot.streaming.alerts.builder import build_heartbeat
from seaspot.streaming.feed_registry import FeedRegistry
from seaspot.transforms.result_files import RESULT_FILE_SUFFIX


def collect_with_failures(directory, monkeypatch, step, failure_count):
    operation, calls = getattr(results, step), itertools.count()

    def fail_then_succeed(argument):
        if next(calls) < failure_count:
            raise RuntimeError("Service Unavailable")
        return operation(argument)

    monkeypatch.setattr(results, step, fail_then_succeed)
    monkeypatch.setattr(results, "POLL_INTERVAL_S", 0)
    pipeline = batch_pipeline(parse_options([]))
    return sorted(collect_results(pipeline, pipeline | beam.Create([1, 2]), str(directory)))


@pytest.mark.parametrize("step", ["list_files_recursively", "read_bytes", "delete_result_files"])
def test_collect_results_retries_a_transient_storage_error(tmp_path, monkeypatch, step):
    assert collect_with_failures(tmp_path, monkeypatch, step, 2) == [1, 2]


def test_collect_results_raises_after_the_outage_timeout(tmp_path, monkeypatch):
    monkeypatch.setattr(results, "OUTAGE_TIMEOUT_S", 0)
    with pytest.raises(StorageError, match="Service Unavailable"):
        collect_with_failures(tmp_path, monkeypatch, "list_files_recursively", 1)


def run_collector(mission, ends_s):
    """Collects a session's first window once for each of `ends_s`. Returns the gaps, and the feed's id in alerts."""
    (result_directory := mission / "posts").mkdir(parents=True)
    create_store(mission)
    events = [
        serialization.encode_events([WindowAnalyzed(Window("a/1/0", "a", 0, 0, end_s, frames_read=1))])
        for end_s in ends_s
    ]
    (result_directory / f"1{RESULT_FILE_SUFFIX}").write_bytes(serialization.encode(events))
    stop, notices = threading.Event(), []
    stop.set()
    collector = ClusterResultCollector(
        str(result_directory), Address.parse("kafka://broker:1/clips"), FeedRegistry(mission, 6, 0), notices.append
    )
    collector.run(SimpleNamespace(cancel=lambda: None), stop)
    with open_store(mission) as store:
        return [gap.reason for gap in notices], build_heartbeat(store, FeedHealth("a", "live", 0)).feed_id


def test_collector_reports_a_gap_when_a_replay_gives_other_windows(tmp_path):
    assert REPLAY_MISMATCH not in run_collector(tmp_path / "same", [0.5, 0.5])[0]
    assert REPLAY_MISMATCH in run_collector(tmp_path / "other", [0.5, 0.4])[0]


def test_collector_gives_one_session_different_ids_in_two_missions(tmp_path):
    assert run_collector(tmp_path / "a", [0.5])[1] != run_collector(tmp_path / "b", [0.5])[1]
