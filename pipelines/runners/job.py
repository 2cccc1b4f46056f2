"""Monitors and cancels a running pipeline, on any runner."""

import contextlib
import logging
import re
import threading
import time
import uuid
from collections.abc import Iterator
from typing import Any

import apache_beam as beam
import requests
from apache_beam.options.pipeline_options import (
    FlinkRunnerOptions,
    GoogleCloudOptions,
    PipelineOptions,
    StandardOptions,
    TestOptions,
)
from apache_beam.runners.portability.flink_runner import MAGIC_HOST_NAMES, FlinkRunner
from apache_beam.runners.runner import PipelineState

from ...schemas.errors import ClusterError, InputError

POLL_INTERVAL_S = 0.5
FLINK_POLL_INTERVAL_S, DATAFLOW_POLL_INTERVAL_S = 1.0, 5.0  # Dataflow's requests count against a quota
CANCEL_TIMEOUT_S = 45
REQUEST_TIMEOUT_S = 30
FLINK_TERMINAL_STATES = {
    "FINISHED": PipelineState.DONE,
    "FAILED": PipelineState.FAILED,
    "CANCELED": PipelineState.CANCELLED,
}

_logger = logging.getLogger(__name__)


def is_dataflow(options: PipelineOptions) -> bool:
    return "dataflow" in (options.view_as(StandardOptions).runner or "").lower()


def is_dry_run(options: PipelineOptions) -> bool:
    return is_dataflow(options) and bool(options.view_as(TestOptions).dry_run)


def get_flink_master(options: PipelineOptions) -> str | None:
    """Returns the URL of Flink's REST API, or None if --flink_master was not given."""
    master = options.view_as(FlinkRunnerOptions).flink_master
    return None if master in MAGIC_HOST_NAMES else FlinkRunner.add_http_scheme(master)


class Job:
    """Starts a pipeline. Flink is queried directly: Beam's job server reports no restarts and forwards no cancel.

    The cluster is polled on a background thread, as Beam's Dataflow client retries one request for many minutes.
    """

    def __init__(self, pipeline: beam.Pipeline) -> None:
        self._flink_url, self._name = get_flink_master(pipeline.options), ""
        if self._flink_url:
            cloud_options = pipeline.options.view_as(GoogleCloudOptions)
            self._name = cloud_options.job_name = f"{cloud_options.job_name or 'seaspot'}-{uuid.uuid4().hex[:8]}"
        self._result = pipeline.run()
        self._state = PipelineState.UNKNOWN
        self.failure_message: str | None = None  # the root cause of Flink's latest restart of the job
        self._is_cancelled, self._is_unreachable = threading.Event(), False
        interval_s = DATAFLOW_POLL_INTERVAL_S if is_dataflow(pipeline.options) else FLINK_POLL_INTERVAL_S
        self._poller = threading.Thread(target=self._poll_until_ended, args=(interval_s,), name="job", daemon=True)
        self._poller.start()

    def has_ended(self) -> bool:
        """Returns whether the job has succeeded, as of the last poll. Raises ClusterError if it ended otherwise."""
        if (state := self._state) == PipelineState.FAILED:
            raise ClusterError(
                f"the job failed on the cluster: {self.failure_message or self._wait_for_error_message()}"
            )
        if PipelineState.is_terminal(state) and state != PipelineState.DONE:
            raise ClusterError(f"the job was {state.lower()} on the cluster")
        return state == PipelineState.DONE

    def wait(self) -> None:
        while not self.has_ended():
            self._poller.join(POLL_INTERVAL_S)

    def cancel(self) -> None:
        """Waits at most CANCEL_TIMEOUT_S. A second call does nothing."""
        if self._is_cancelled.is_set():
            return
        self._is_cancelled.set()
        thread = threading.Thread(target=self._cancel_with_retry, name="cancel", daemon=True)
        thread.start()
        thread.join(CANCEL_TIMEOUT_S)
        if thread.is_alive():
            _logger.warning("the job may still be running: cancel it on the cluster")

    def _poll_until_ended(self, interval_s: float) -> None:
        while True:
            self._update_state()
            if PipelineState.is_terminal(self._state) or self._is_cancelled.wait(interval_s):
                return

    def _update_state(self) -> None:
        try:
            self._state, self._is_unreachable = self._query_state(), False
        except Exception as error:  # each runner's client has errors of its own, and none implies a failed job
            if not self._is_unreachable:
                cause = str(error).strip().partition("\n")[0][:200]
                _logger.warning("the job's state cannot be read, but its results are still collected: %s", cause)
            self._is_unreachable = True

    def _query_state(self) -> str:
        with contextlib.suppress(requests.RequestException):
            if job := self._find_flink_job():
                self.failure_message = self._query_flink_failure(job["jid"]) or self.failure_message
                return FLINK_TERMINAL_STATES.get(job["state"], PipelineState.RUNNING)
        return self._result.state

    def _query_flink_failure(self, job_id: str) -> str | None:
        with contextlib.suppress(requests.RequestException, LookupError):
            trace = self._query_flink(f"jobs/{job_id}/exceptions")["exceptionHistory"]["entries"][0]["stacktrace"]
            return re.findall(r"(?m)^(?:Caused by: )?(\S.*)", trace)[-1][:300]
        return None

    def _cancel_with_retry(self) -> None:
        """Retries, as the job may not have reached Flink yet, and Dataflow may refuse a request for its quota."""
        while not PipelineState.is_terminal(self._state):
            with contextlib.suppress(Exception):
                if not self._flink_url:
                    self._result.cancel()
                    return
                if job := self._find_flink_job():
                    requests.patch(f"{self._flink_url}/jobs/{job['jid']}", timeout=CANCEL_TIMEOUT_S)
            time.sleep(FLINK_POLL_INTERVAL_S)
            self._update_state()

    def _wait_for_error_message(self) -> str:
        try:
            self._result.wait_until_finish()
        except Exception as error:  # the runner has logged it in full
            return str(error).strip().splitlines()[-1]
        return "see its log"

    def _find_flink_job(self) -> dict[str, Any] | None:
        jobs = self._query_flink("jobs/overview")["jobs"] if self._flink_url else []
        return next((job for job in jobs if job["name"] == self._name), None)

    def _query_flink(self, path: str) -> Any:
        response = requests.get(f"{self._flink_url}/{path}", timeout=REQUEST_TIMEOUT_S)
        response.raise_for_status()
        return response.json()


@contextlib.contextmanager
def run_job(pipeline: beam.Pipeline) -> Iterator[Job]:
    """Starts the pipeline, and cancels it on exit if it is still running."""
    job = Job(pipeline)
    if is_dry_run(pipeline.options):
        raise InputError("--dry_run: the job's graph is valid, and nothing was run")
    try:
        yield job
    finally:
        job.cancel()
