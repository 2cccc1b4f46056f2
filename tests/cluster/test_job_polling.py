"""Beam's own Dataflow client, against a REST stand-in that injects faults."""

import http.server
import json
import threading
from types import SimpleNamespace

import pytest
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.runners.dataflow.dataflow_runner import DataflowPipelineResult
from apache_beam.runners.dataflow.internal.apiclient import DataflowApplicationClient
from google.cloud import dataflow
from live_rig import wait_until

from seaspot.connectors.storage.filesystem import write_bytes
from seaspot.mission.store.connection import create_store
from seaspot.pipelines.runners import job as job_module
from seaspot.pipelines.watch.cluster_collector import ClusterResultCollector
from seaspot.schemas import serialization
from seaspot.schemas.errors import ClusterError
from seaspot.schemas.events import WindowAnalyzed
from seaspot.schemas.window import Window
from seaspot.streaming.address import Address
from seaspot.streaming.feed_registry import FeedRegistry
from seaspot.transforms.result_files import RESULT_FILE_SUFFIX

pytestmark = pytest.mark.live


@pytest.fixture
def service(monkeypatch):
    state = SimpleNamespace(status=200, job_state="JOB_STATE_RUNNING", request_count=0)

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            state.request_count += 1
            job = {"id": "1", "currentState": state.job_state}
            self.send_response(status := state.status)
            self.end_headers()
            self.wfile.write(json.dumps(job if status == 200 else {"error": {"message": "injected"}}).encode())

        def log_message(self, *_):
            pass

    monkeypatch.setenv("NO_PROXY", "*")
    monkeypatch.setenv("STORAGE_EMULATOR_HOST", "http://127.0.0.1:1")
    monkeypatch.setattr(job_module, "DATAFLOW_POLL_INTERVAL_S", 0.05)
    monkeypatch.setattr(job_module, "CANCEL_TIMEOUT_S", 0.5)
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.1,), daemon=True).start()
        endpoint = f"--dataflow_endpoint=http://localhost:{server.server_port}"
        options = PipelineOptions(["--runner=DataflowRunner", "--project=agency", "--region=r", "--no_auth", endpoint])
        runner = SimpleNamespace(dataflow_client=DataflowApplicationClient(options))
        result = DataflowPipelineResult(dataflow.Job(id="1", current_state="JOB_STATE_PENDING"), runner, options)
        state.pipeline = SimpleNamespace(options=options, run=lambda: result)
        yield state
        result._job = None  # ends a retry that is still running
        server.shutdown()


@pytest.mark.parametrize("status", [429, 503])  # Beam raises the first, and retries the second for minutes
def test_collector_stores_results_and_stops_while_dataflow_refuses_requests(service, tmp_path, status):
    service.status, stop = status, threading.Event()
    create_store(tmp_path)
    registry = FeedRegistry(tmp_path, 6, 0)
    collector = ClusterResultCollector(str(tmp_path / "results"), Address.parse("pubsub://a/b"), registry, [].append)
    thread = threading.Thread(target=collector.run, args=(job_module.Job(service.pipeline), stop), daemon=True)
    thread.start()
    wait_until(lambda: service.request_count)
    events = serialization.encode_events([WindowAnalyzed(Window("a/1/0", "a", 0, 0, 0.5, frames_read=3))])
    write_bytes(str(tmp_path / "results" / f"1{RESULT_FILE_SUFFIX}"), serialization.encode([events]))
    wait_until(lambda: registry.feeds and collector.read_counters("a").frames_read == 3)
    assert thread.is_alive()
    stop.set()
    assert collector.wait_until_finished(60)


def test_job_reports_its_end_after_a_quota_error(service):
    service.status = 429
    job = job_module.Job(service.pipeline)
    wait_until(lambda: service.request_count > 1)
    assert not job.has_ended()
    service.status, service.job_state = 200, "JOB_STATE_CANCELLED"
    with pytest.raises(ClusterError):
        job.wait()
