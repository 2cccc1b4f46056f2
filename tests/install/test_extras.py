"""Runs each extra's commands in an environment that has that extra alone. Run with `pytest -m install`."""

import http.server
import json
import shlex
import threading
import tomllib
from pathlib import Path

import cv2
import numpy as np
import pytest

pytestmark = pytest.mark.install

# One process for several commands, as TensorFlow takes seconds to import. It prints their exit statuses last.
RUN_COMMANDS = "import json, sys; from seaspot.app.cli import main; print([*map(main, json.loads(sys.argv[1]))])"


@pytest.fixture
def run_seaspot(install_extra, run, tmp_path):
    """Returns the exit statuses and the standard error of command lines, run in `tmp_path`."""

    def run_commands(extra, *command_lines, uv_options=(), preamble=""):
        python = install_extra(extra, *uv_options) / "python"
        arguments = json.dumps([shlex.split(line) for line in command_lines])
        result = run(python, "-c", preamble + RUN_COMMANDS, arguments, cwd=tmp_path)
        return json.loads(result.stdout.splitlines()[-1]), result.stderr

    return run_commands


@pytest.fixture
def empty_cloud(monkeypatch):
    """Points every cloud client at a loopback server that answers 404, and returns the paths that it was asked for."""
    requested_paths = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            requested_paths.append(self.path)
            self.send_error(404)

        do_HEAD = do_GET

        def log_message(self, format, *args):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        endpoint = f"127.0.0.1:{server.server_port}"
        environment = {
            "AWS_ENDPOINT_URL": f"http://{endpoint}",
            "AWS_ACCESS_KEY_ID": "dummy",
            "AWS_SECRET_ACCESS_KEY": "dummy",
            "AWS_EC2_METADATA_DISABLED": "true",
            "STORAGE_EMULATOR_HOST": f"http://{endpoint}",
            "PUBSUB_EMULATOR_HOST": endpoint,
            "NO_GCE_CHECK": "true",
            "GCE_METADATA_HOST": endpoint,
            "GCE_METADATA_IP": endpoint,
        }
        for name, value in environment.items():
            monkeypatch.setenv(name, value)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield requested_paths
        server.shutdown()


def write_coco_dataset(directory):
    """Writes a COCO set of four groups, each one photo of a bright box on noise."""
    (directory / "images").mkdir(parents=True)
    coco = {"images": [], "annotations": [], "categories": [{"id": 1, "name": "boat"}]}
    for index in range(4):
        box, name = (16 + 8 * index, 20, 64, 32), f"{index}.png"
        image = np.random.default_rng(index).integers(50, 110, (256, 384, 3), np.uint8)
        cv2.imwrite(str(directory / "images" / name), cv2.rectangle(image, box, (245, 245, 245), cv2.FILLED))
        coco["images"].append({"id": index, "file_name": name, "width": 384, "height": 256, "group": str(index)})
        coco["annotations"].append({"id": index, "image_id": index, "category_id": 1, "bbox": box})
    (directory / "labels.json").write_text(json.dumps(coco))


def test_every_extra_has_a_test():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text("utf-8"))["project"]
    assert all(f"test_{extra}_extra" in globals() for extra in project["optional-dependencies"].keys() - {"dev"})


def test_train_extra(run_seaspot, tmp_path):
    write_coco_dataset(tmp_path / "lake")
    training_flags = "--validate 0 --epochs 1 --batch-images 4 --pairs 3"
    statuses, errors = run_seaspot(
        "train",
        "dataset --boxed lake --folds 4 --tiles 2 --out data",
        f"train data --out classifier --network fusion --factor 1 {training_flags}",
        f"tune data --out search --factors 1 --activations relu {training_flags}",
        "train data --out detector --start-from shipped --finder-steps 0 --checker-steps 0 --dense-steps 1",
        "evaluate data classifier detector --out report",
        "explain lake/images/0.png --model classifier --out pictures",
    )
    assert statuses == [0] * 6, errors


def test_gpu_extra(run_seaspot, short_flight, tmp_path):
    """The CUDA libraries are gigabytes and need a GPU, so they are left out, and the GPU's engine runs on the CPU."""
    (tmp_path / "overrides.txt").write_text("tensorflow")
    statuses, errors = run_seaspot(
        "gpu",
        f"scan '{short_flight[0]}' --out mission --device gpu --fps 0.3",
        uv_options=("--overrides", tmp_path / "overrides.txt"),
        preamble="import seaspot.models.runtime.device as device; device.has_gpu = lambda: True; ",
    )
    assert statuses == [0], errors


def test_kafka_extra(run_seaspot, short_flight):
    import confluent_kafka

    cluster = confluent_kafka.Producer({"test.mock.num.brokers": 1, "log_level": 0})
    (broker,) = cluster.list_topics("clips", timeout=90).brokers.values()
    url = f"kafka://127.0.0.1:{broker.port}"
    statuses, errors = run_seaspot(
        "kafka",
        f"uplink '{short_flight[0]}' --to {url}/clips --spool spool",
        f"watch {url}/alerts --alert {url}/alerts --out mission --duration 1",
    )
    assert statuses == [0, 2], errors
    assert "no feed arrived" in errors


def test_aws_extra(run_seaspot, empty_cloud):
    statuses, errors = run_seaspot("aws", "scan s3://sea/card --out mission")
    assert statuses == [2], errors
    assert any(path.startswith("/sea") for path in empty_cloud), errors


def test_gcp_extra(run_seaspot, empty_cloud):
    statuses, errors = run_seaspot(
        "gcp",
        "scan gs://sea/card --out scanned",
        "watch pubsub://project/clips --out watched --duration 1",
        # Without credentials, Beam would look for them for half a minute.
        preamble="import google.auth.credentials as c, google.auth; "
        "google.auth.default = lambda **_: (c.AnonymousCredentials(), 'project'); ",
    )
    assert statuses == [2, 2], errors
    assert any("/b/sea" in path for path in empty_cloud), errors
    assert "no feed arrived" in errors
