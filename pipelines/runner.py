"""Selects the Beam runner, and validates a cluster's options before a job is submitted."""

import argparse
import contextlib
import copy
import functools
import logging
import os
import shutil
from collections.abc import Iterable, Sequence
from typing import Any

import apache_beam as beam
import grpc
import requests
from apache_beam.io.filesystems import FileSystems
from apache_beam.options import pipeline_options as views
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.portability.api import beam_job_api_pb2
from apache_beam.runners.portability.fn_api_runner.fn_runner import FnApiRunner
from apache_beam.runners.portability.job_server import ExternalJobServer
from apache_beam.runners.portability.portable_runner import PortableRunner
from apache_beam.runners.runner import create_runner

from ..connectors.storage.object_store import is_remote, require_writable
from ..schemas.errors import ClusterError, InvalidSettingError, MissingDependencyError, StorageError
from ..streaming.address import redact_credentials
from .runners.job import get_flink_master, is_dataflow, is_dry_run

LOCAL_RUNNERS = {"direct", "directrunner", "fnapirunner", "switchingdirectrunner"}
CONNECT_TIMEOUT_S = 10  # for a job server, Flink or an expansion service
# Keyed by `streaming`. Without them, one lost worker fails a batch job, and loses a streaming job's tracks.
FLINK_DEFAULTS = {False: "--number_of_execution_retries=3", True: "--checkpointing_interval=10000"}

_logger = logging.getLogger(__name__)


class _CachingOptions(PipelineOptions):
    """Keeps its TypeOptions view. Beam asks for one at each type check, and would build an argument parser for each."""

    def view_as(self, cls: type[PipelineOptions]) -> Any:
        return self._type_options if cls is views.TypeOptions else super().view_as(cls)

    @functools.cached_property
    def _type_options(self) -> views.TypeOptions:
        return super().view_as(views.TypeOptions)


def parse_options(beam_args: Sequence[str], streaming: bool = False) -> PipelineOptions:
    """Parses Beam's flags, and checks that the cluster that they name is usable.

    Raises:
        InvalidSettingError: a flag is unknown or missing. Beam itself would only warn, and run without it.
        ClusterError: the cluster is unreachable.
    """
    parser = argparse.ArgumentParser(allow_abbrev=False, conflict_handler="resolve", add_help=False, prog="seaspot")
    for view in PipelineOptions.__subclasses__():
        view._add_argparse_args(parser)  # pyright: ignore[reportArgumentType]
    options, defaults = PipelineOptions(list(beam_args)), []
    if not is_local(options):
        runner_flags = _get_runner_flags(options)
        for flag in runner_flags - parser._option_string_actions.keys():
            parser.add_argument(flag, nargs="?")
        defaults = ["--streaming"] if streaming else []
        if "--checkpointing_interval" in runner_flags:
            _check_flink(options)
            _warn_if_workers_lack_keys(options)
            defaults.append(FLINK_DEFAULTS[streaming])
        logging.getLogger(views.__name__).setLevel(logging.ERROR)  # it would warn about `runner_flags`
    if unknown := parser.parse_known_args(beam_args)[1]:
        raise InvalidSettingError(f"unknown option: {' '.join(map(redact_credentials, unknown))}")
    options = _CachingOptions([*defaults, *beam_args])
    FileSystems.set_options(options)
    if not is_local(options):
        _check_cluster(options)
    return options


def is_local(options: PipelineOptions) -> bool:
    return (options.view_as(views.StandardOptions).runner or "direct").lower() in LOCAL_RUNNERS


def selects_local_runner(beam_args: Sequence[str]) -> bool:
    """Returns whether Beam's flags run the graph on this machine. Unlike `parse_options`, it contacts no cluster."""
    return is_local(PipelineOptions(list(beam_args)))


def batch_pipeline(options: PipelineOptions) -> beam.Pipeline:
    """Returns an empty batch pipeline. Locally it uses FnApiRunner, as Beam's default needs a download."""
    if not is_local(options):
        return create_cluster_pipeline(options)
    os.environ.setdefault("NO_GCE_CHECK", "true")
    return beam.Pipeline(FnApiRunner(), options)


def get_local_options(options: PipelineOptions) -> PipelineOptions:
    local_options = copy.deepcopy(options)
    local_options.view_as(views.StandardOptions).runner = "direct"
    return local_options


def create_cluster_pipeline(options: PipelineOptions) -> beam.Pipeline:
    try:
        return beam.Pipeline(options=options)
    except ValueError as error:  # Dataflow's options are incomplete
        raise InvalidSettingError(" ".join(str(error).splitlines()[1:]) or str(error)) from error


def get_shared_directory(options: PipelineOptions, *names: str) -> str:
    """Returns a directory under --temp_location, which the launcher and every worker can reach."""
    return FileSystems.join(options.view_as(views.GoogleCloudOptions).temp_location, "seaspot", *names)


def require_shared(options: PipelineOptions, paths: Iterable[str]) -> None:
    """Raises StorageError if workers cannot reach one of `paths`.

    A --temp_location that is not a bucket implies that workers mount this machine's disk at the same paths.
    """
    if is_local(options) or is_dry_run(options):
        return
    is_mounted = not is_remote(options.view_as(views.GoogleCloudOptions).temp_location)
    for path in paths:
        if not (is_remote(path) or (is_mounted and os.path.isabs(path))):  # noqa: PTH117
            advice = "give its full path" if is_mounted else "use a bucket's URL"
            raise StorageError(f"{path}: the cluster's workers cannot reach it: {advice}")


def require_java(purpose: str, launcher: str = "java") -> None:
    if not shutil.which(launcher):
        raise MissingDependencyError(f"no Java was found, and {purpose} needs it: install Java 25")


def _get_runner_flags(options: PipelineOptions) -> set[str]:
    """Returns the flags that only the runner's job server defines."""
    name, portable = options.view_as(views.StandardOptions).runner, options.view_as(views.PortableOptions)
    if is_dataflow(options):
        import google.cloud.storage  # noqa: F401 (so that a missing extra is named)
    try:
        runner: Any = create_runner(name)
    except (ValueError, ImportError, AttributeError) as error:
        raise InvalidSettingError(
            f"--runner {name}: use DirectRunner, FlinkRunner, PortableRunner or DataflowRunner"
        ) from error
    if not isinstance(runner, PortableRunner):
        return set()
    if portable.job_endpoint:
        server = ExternalJobServer(portable.job_endpoint, CONNECT_TIMEOUT_S)
    elif type(runner) is PortableRunner:
        raise InvalidSettingError(
            "--runner PortableRunner needs --job_endpoint HOST:PORT, the address of Beam's job server"
        )
    else:
        require_java("Beam's job server", options.view_as(views.JobServerOptions).job_server_java_launcher)
        server = runner.default_job_server(options)
    try:
        with contextlib.ExitStack() as stack:
            service = server.start()
            stack.callback(server.stop)
            response = service.DescribePipelineOptions(beam_job_api_pb2.DescribePipelineOptionsRequest(), timeout=60)
    except (grpc.FutureTimeoutError, grpc.RpcError) as error:
        raise ClusterError(f"--job_endpoint {portable.job_endpoint}: no Beam job server answers there") from error
    except (RuntimeError, ValueError, OSError) as error:
        raise ClusterError(f"Beam's job server did not start: {str(error).strip().splitlines()[0]}") from error
    return {f"--{option.name}" for option in response.options}


def _check_flink(options: PipelineOptions) -> None:
    if master := get_flink_master(options):
        try:
            requests.get(f"{master}/overview", timeout=CONNECT_TIMEOUT_S).raise_for_status()
        except requests.RequestException as error:
            raise ClusterError(f"--flink_master {redact_credentials(master)}: no Flink answers there") from error
    elif options.view_as(views.PortableOptions).job_endpoint:
        raise InvalidSettingError(
            "give --flink_master HOST:PORT too: Beam's job server cannot cancel a job, and Flink can"
        )


def _warn_if_workers_lack_keys(options: PipelineOptions) -> None:
    """Beam starts a DOCKER worker without the task manager's AWS_ variables. It may still have a machine's role."""
    is_docker = (options.view_as(views.PortableOptions).environment_type or "DOCKER") == "DOCKER"
    uses_s3 = (options.view_as(views.GoogleCloudOptions).temp_location or "").startswith("s3://")
    if is_docker and uses_s3 and "AWS_ACCESS_KEY_ID" in os.environ:
        _logger.warning("DOCKER workers get no AWS_ variables: to give them keys, use --environment_type EXTERNAL")


def _check_cluster(options: PipelineOptions) -> None:
    if not (directory := options.view_as(views.GoogleCloudOptions).temp_location):
        raise InvalidSettingError(
            "a cluster needs --temp_location: a directory in a bucket that it and this machine can reach"
        )
    setup, worker = options.view_as(views.SetupOptions), options.view_as(views.WorkerOptions)
    if is_dataflow(options) and not (setup.setup_file or setup.extra_packages or worker.sdk_container_image):
        raise InvalidSettingError(
            "Dataflow's workers need seaspot: give --sdk_container_image, or --setup_file ./setup.py"
        )
    require_shared(options, [directory])
    if not is_dry_run(options):
        require_writable(directory)
