import json
import shutil
from pathlib import Path

import cv2
import flink_parts
import numpy as np
import psutil
import pytest
import requests
from apache_beam.io.aws.clients.s3 import boto3_client
from live_rig import SeaspotProcess, write_video

from seaspot.connectors.media.decoder import decode_clip
from seaspot.connectors.storage.filesystem import list_files_recursively, read_bytes
from seaspot.connectors.storage.object_store import open_file
from seaspot.pipelines.runner import parse_options
from seaspot.schemas.feed import Feed
from seaspot.schemas.model_card import BUNDLED_MODELS_DIRECTORY
from seaspot.schemas.pose import TelemetrySettings
from seaspot.transforms.plan_clips import plan_feeds

pytestmark = pytest.mark.live


def test_every_server_listens_on_loopback_only(flink, bucket):
    servers = [psutil.Process(part.process.pid) for part in (bucket, *flink.parts)]
    hosts = {
        connection.laddr.ip
        for server in servers
        for connection in server.net_connections()
        if connection.status == "LISTEN"
    }
    assert {host.removeprefix("::ffff:") for host in hosts} == {"127.0.0.1"}


def test_scan_with_worker_crash_matches_local_scan(flink, bucket, video_directory, scan, read_results, tmp_path):
    inputs, model, out = shutil.copytree(video_directory, tmp_path / "card"), tmp_path / "model", tmp_path / "mission"
    (inputs / "broken.mp4").write_bytes(b"not a video")
    cv2.imwrite(str(inputs / "photo.jpg"), cv2.VideoCapture(str(video_directory / "south.mp4")).read()[1])
    shutil.copytree(BUNDLED_MODELS_DIRECTORY / "default", model)
    shutil.copy(Path(__file__).with_name("crash_plugin.py"), flink_parts.PACKAGE)
    cluster = scan(bucket.put(inputs, "card"), "--model", model, *flink.options, "--beam_plugin=crash_plugin", out=out)
    local = scan(inputs, "--model", model)

    job = max(flink.get_json("jobs/overview")["jobs"], key=lambda job: job["start-time"])["jid"]
    assert flink.get_json(f"jobs/{job}/exceptions")["exceptionHistory"]["entries"]
    assert read_results(cluster.directory) == read_results(local.directory)
    assert {contact["feed"] for contact in cluster.contacts} >= {"long", "north", "south"}
    assert any(fix for *_, fix in read_results(cluster.directory)[0])
    assert [row | {"source": ""} for row in cluster.detections] == [row | {"source": ""} for row in local.detections]
    assert cluster.summary["frames_read"] == local.summary["frames_read"]
    assert (cluster.status, [gap["source"] for gap in cluster.summary["skipped"]]) == (3, ["s3://sea/card/broken.mp4"])
    assert not [path for path in list_files_recursively("s3://sea/temp") if "/files/" not in path]

    with SeaspotProcess("serve", out, "--port", 0) as serve:
        serve.wait_for_output("Open http")
        address = next(word for word in serve.text.split() if word.startswith("http"))
        assert "north" in requests.get(f"{address.rstrip('/')}/export/geojson", timeout=60).text


def test_remote_video_is_planned_and_decoded_with_range_requests(bucket, tmp_path, monkeypatch):
    noise = np.random.default_rng(0).integers(0, 255, (5, 240, 320, 3), np.uint8)  # 6 would look frozen at 1 fps
    size = write_video(tmp_path / "a.mp4", [*noise] * 180, 6, preset="ultrafast", qp="10").stat().st_size
    url, range_sizes, get_range = f"{bucket.put(tmp_path, 'ranges')}/a.mp4", [], boto3_client.Client.get_range
    monkeypatch.setattr(
        boto3_client.Client, "get_range", lambda *args: range_sizes.append(args[3] - args[2]) or get_range(*args)
    )
    parse_options([])
    ((clips, _),) = plan_feeds([Feed("a", (url,))], 1, TelemetrySettings(), False)
    assert 0 < sum(range_sizes) < size / 4
    range_sizes.clear()
    assert sum(len(batch.images) for batch in decode_clip(clips[3], open_file)) == 30
    assert size / len(clips) < sum(range_sizes) < 1.5 * size / len(clips) < size / 3


def test_dataset_and_tune_match_local_runs(flink, bucket, run_cli, photos):
    trials = ["--validate", 0, "--factors", 1, "--pairs", 3, "--activations", "relu,softmax", "--epochs", 1]
    outputs = []
    for location, options in ((photos, []), (bucket.put(photos, "photos"), flink.options)):
        classes = "--positive", f"{location}/ships", "--negative", f"{location}/sea"
        dataset, search = f"{location}-dataset", f"{location}-search"
        assert run_cli("dataset", *classes, "--folds", 2, "--out", dataset, *options) == 0
        assert run_cli("tune", dataset, "--out", search, *trials, *options) == 0
        ranking = json.loads(read_bytes(f"{search}/ranking.json"))["ranking"]
        outputs.append(
            ({path.removeprefix(dataset): read_bytes(path) for path in list_files_recursively(dataset)}, ranking)
        )
    (records, ranking), (cluster_records, cluster_ranking) = outputs
    assert cluster_records == records
    assert len(records) > 6
    assert len(cluster_ranking) == 2
    for local, cluster in zip(ranking, cluster_ranking, strict=True):
        assert (cluster["architecture"], cluster["loss"]) == (
            local["architecture"],
            pytest.approx(local["loss"], abs=1e-3),
        )


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        (["--temp_location=s3://missing/temp"], "s3://missing/temp: it cannot be used"),
        (["--checkpointing_intervall=5"], "unknown option: --checkpointing_intervall=5"),
        (["s3://missing/card"], "bucket does not exist"),
        ([__file__], "the cluster's workers cannot reach it"),
    ],
)
def test_scan_reports_invalid_cluster_option_before_writing(
    flink, run_cli, options, expected_message, tmp_path, capsys
):
    inputs = [option for option in options if not option.startswith("--")] or ["s3://sea/card"]
    flags = [option for option in options if option.startswith("--")]
    assert run_cli("scan", *inputs, "--out", tmp_path / "m", *flink.options, *flags) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert expected_message in line
    assert not (tmp_path / "m").exists()
