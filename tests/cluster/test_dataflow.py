"""Dataflow's jobs, translated by Beam's own runner and never sent."""

import socket
import tarfile

import pytest
from apache_beam.coders.coders import Coder, FastPrimitivesCoder, LengthPrefixCoder, PickleCoder
from apache_beam.portability import common_urns
from apache_beam.portability.api import beam_runner_api_pb2 as model
from apache_beam.runners.dataflow.dataflow_runner import DataflowRunner
from apache_beam.runners.pipeline_context import PipelineContext
from apache_beam.runners.portability.fn_api_runner.fn_runner import FnApiRunner
from apache_beam.transforms.environments import EmbeddedPythonEnvironment
from flink_parts import ROOT, copy_source_tree

from seaspot.pipelines import runner as seaspot_runner
from seaspot.transforms.coders import FrameBatchCoder

pytestmark = pytest.mark.live
DATAFLOW = [
    *("--runner=DataflowRunner", "--project=agency", "--region=europe-west1", "--temp_location=gs://agency/temp"),
    *("--dry_run=True", "--no_auth", "--experiments=disable_logging_submission_environment"),
]
IMAGE = "--sdk_container_image=registry.example/seaspot"


@pytest.fixture(autouse=True)
def jobs(monkeypatch):
    """Records each job's graph. Any DNS look-up or connection fails the test."""
    graphs, translate = [], DataflowRunner.run_pipeline

    def run_pipeline(runner, pipeline, options, **others):
        result = translate(runner, pipeline, options, **others)
        graphs.append(result.job.proto_pipeline)
        return result

    monkeypatch.setenv("NO_GCE_CHECK", "true")
    monkeypatch.setenv("STORAGE_EMULATOR_HOST", "http://127.0.0.1:1")
    monkeypatch.setattr(socket, "getaddrinfo", lambda *address, **_: pytest.fail(f"looked up {address}"))
    monkeypatch.setattr(socket.socket, "connect", lambda _, address: pytest.fail(f"connected to {address}"))
    monkeypatch.setattr(DataflowRunner, "run_pipeline", run_pipeline)
    return graphs


def iter_stateful_steps(graph):
    """Yields each step that shuffles or keeps state: its name, coders, state kinds and timer domains."""
    parts, coders = graph.components, PipelineContext(graph.components).coders
    for step in parts.transforms.values():
        is_pardo = step.spec.urn == common_urns.primitives.PAR_DO.urn
        pardo = model.ParDoPayload.FromString(step.spec.payload) if is_pardo else model.ParDoPayload()
        if pardo.state_specs or step.spec.urn in (
            common_urns.primitives.GROUP_BY_KEY.urn,
            common_urns.composites.RESHUFFLE.urn,
        ):
            kinds = {spec.WhichOneof("spec"): spec for spec in pardo.state_specs.values()}
            ids = [parts.pcollections[name].coder_id for name in step.inputs.values()]
            for spec in pardo.state_specs.values():
                ids.append(spec.bag_spec.element_coder_id or spec.read_modify_write_spec.coder_id)
            clocks = {timer.time_domain for timer in pardo.timer_family_specs.values()}
            yield (
                step.unique_name,
                [leaf for coder_id in ids for leaf in get_leaf_coders(coders[coder_id])],
                set(kinds),
                clocks,
            )


def get_leaf_coders(coder: Coder):
    inner = [coder._value_coder] if isinstance(coder, LengthPrefixCoder) else coder._get_component_coders()
    return [leaf for component in inner for leaf in get_leaf_coders(component)] or [coder]


def assert_portable(graph, stateful_count):
    steps = [
        step
        for step in iter_stateful_steps(graph)
        if "AnalyzeDataset" not in step[0] and "TransformDataset" not in step[0]
    ]
    for name, coders, kinds, clocks in steps:
        if "ReshufflePerKey" not in name:  # the inside of a step that runners replace with their own
            assert not [
                coder for coder in coders if isinstance(coder, FastPrimitivesCoder | PickleCoder | FrameBatchCoder)
            ], name
            assert all(coder.is_deterministic() for coder in coders), name
        assert kinds <= {"bag_spec", "read_modify_write_spec"}
        assert clocks <= {model.TimeDomain.EVENT_TIME}
    assert steps
    assert sum(bool(kinds) for _, _, kinds, _ in steps) == stateful_count


def test_scan_stages_every_package_and_the_weights(run_cli, video_directory, jobs, tmp_path, capsys):
    source = copy_source_tree(tmp_path / "source")
    assert run_cli("scan", video_directory, "--out", tmp_path / "m", *DATAFLOW, f"--setup_file={source}/setup.py") == 2
    assert "nothing was run" in capsys.readouterr().err
    (graph,) = jobs
    assert_portable(graph, stateful_count=1)
    files = [artifact.type_payload for env in graph.components.environments.values() for artifact in env.dependencies]
    (staged,) = {
        path for payload in files if (path := model.ArtifactFilePayload.FromString(payload).path).endswith(".tar.gz")
    }
    with tarfile.open(staged) as package:
        names = {name.partition("/")[2] for name in package.getnames()}
    assert names >= {f"{path.parent.name}/__init__.py" for path in ROOT.glob("*/__init__.py")}
    assert names >= {
        "setup.py",
        "api/__init__.pyi",
        "transforms/__init__.pyi",
        "transforms/track.py",
        "models/weights/default/finder.onnx",
        "README.md",
    }


def test_watch_reads_pubsub_with_gpu_workers(run_cli, jobs, tmp_path):
    gpu = "--device=gpu", "--dataflow_service_options=worker_accelerator=type:nvidia-l4;count:1;install-nvidia-driver"
    assert run_cli("watch", "pubsub://agency/clips", "--out", tmp_path / "m", *DATAFLOW, IMAGE, *gpu) == 2
    (graph,) = jobs
    assert_portable(graph, stateful_count=2)
    (read,) = (
        transform
        for transform in graph.components.transforms.values()
        if transform.spec.urn == common_urns.composites.PUBSUB_READ.urn
    )
    source = model.PubSubReadPayload.FromString(read.spec.payload)
    assert (source.subscription, source.timestamp_attribute) == ("projects/agency/subscriptions/clips", "")


def test_dataset_submits_valid_job_for_each_pass(run_cli, photos, jobs, tmp_path, monkeypatch):
    translate = DataflowRunner.run_pipeline

    def run_locally_too(runner, pipeline, options):
        graph = pipeline.to_runner_api(default_environment=EmbeddedPythonEnvironment.default())
        translate(runner, pipeline, options)
        return FnApiRunner().run_via_runner_api(graph, options)

    monkeypatch.setattr(DataflowRunner, "run_pipeline", run_locally_too)
    monkeypatch.setattr("seaspot.pipelines.runners.job.is_dry_run", lambda _: False)
    classes = "--positive", photos / "ships", "--negative", photos / "sea"
    assert run_cli("dataset", *classes, "--folds", 2, "--out", tmp_path / "d", *DATAFLOW, IMAGE) == 0
    assert len(jobs) == 3
    for graph in jobs:
        assert_portable(graph, stateful_count=0)


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        (["pubsub://agency/clips", *DATAFLOW], "--sdk_container_image, or --setup_file"),
        (["pubsub://agency/clips", *DATAFLOW, IMAGE, "--project="], "project"),
        (["pubsub://agency/clips", "--runner=DataflowRunner"], "needs --temp_location"),
        (["rtsp://127.0.0.1:1/a", *DATAFLOW, IMAGE], "seaspot uplink"),
        (["kafka://crew:s3cret@127.0.0.1:1/clips", *DATAFLOW, IMAGE], "password would be stored"),
        (["kafka://127.0.0.1:1/clips", *DATAFLOW, IMAGE], "no Java was found"),
        (["kafka://127.0.0.1:1/clips", "--runner=FlinkRunner"], "no Java was found"),
        (["kafka://127.0.0.1:1/clips", "--runner=PortableRunner", "--job_endpoint=127.0.0.1:1"], "no Beam job server"),
        (["kafka://127.0.0.1:1/clips", "--runner=Flank"], "--runner Flank"),
    ],
)
def test_watch_reports_missing_cluster_requirement_in_one_line(
    run_cli, arguments, expected_message, tmp_path, capsys, monkeypatch
):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(seaspot_runner, "CONNECT_TIMEOUT_S", 0.5)
    assert run_cli("watch", *arguments, "--out", tmp_path / "m") == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert expected_message in line
    assert "s3cret" not in line
    assert not (tmp_path / "m").exists()
