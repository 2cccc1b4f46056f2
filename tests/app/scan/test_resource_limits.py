"""Scans in a subprocess that is killed or has resource limits, and scans of hostile files."""

import filecmp
import io
import json
import multiprocessing
import os
import pickle
import random
import shutil
import socket
import sqlite3
import struct
import subprocess
import sys
import textwrap
import zlib
from pathlib import Path

import av
import numpy as np
import pytest

from seaspot.mission.directory import acquire_mission
from seaspot.schemas.model_card import BUNDLED_MODELS_DIRECTORY
from seaspot.schemas.scan import ExistingMissionPolicy

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's resource limits")

# With the libraries that a scan imports on first use, which each fork would import again.
PRELOADED_MODULES = ["seaspot.app.cli", "seaspot.app.report", "seaspot.pipelines.scan", "filterpy.kalman"]

PROGRAM_TEMPLATE = """
import os, resource, sys
from seaspot.app.cli import main
sys.stdout = sys.stderr = open(log, "w", buffering=1)
{}
sys.exit(main(arguments))
"""

# Sends itself SIGKILL at the first SQL statement, rename or removal that satisfies the condition.
KILL_SETUP = """
    import itertools, signal, sqlite3
    from seaspot.connectors.media import clip_schedule
    clip_schedule.CLIP_S, counter, connect = 0.5, itertools.count(), sqlite3.connect

    def check_operation(operation):
        if {}:
            os.kill(os.getpid(), signal.SIGKILL)

    def connect_with_trace(*args, **options):
        store = connect(*args, **options)
        store.set_trace_callback(check_operation)
        return store

    sqlite3.connect = connect_with_trace
    sys.addaudithook(lambda event, details: event in ("os.rename", "os.remove") and check_operation(str(details)))
"""


@pytest.fixture
def run_in_subprocess(tmp_path):
    """Runs `setup_code`, then the command, in a fork with preloaded imports. Returns the exit status and the output."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(PRELOADED_MODULES)

    def run(setup_code, *arguments):
        namespace = {"log": str(tmp_path / "log"), "arguments": list(map(str, arguments))}
        process = context.Process(target=exec, args=(PROGRAM_TEMPLATE.format(textwrap.dedent(setup_code)), namespace))
        process.start()
        process.join()
        return process.exitcode, (tmp_path / "log").read_text()

    return run


@pytest.fixture(scope="module")
def uninterrupted_scan(scan, short_flight):
    return scan(short_flight[0], "--fps", 2)


def passes_integrity_check(directory):
    with sqlite3.connect(directory / "mission.sqlite") as store:
        return store.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


def assert_same_result(mission, uninterrupted_scan):
    assert (mission.status, mission.contacts, mission.detections) == (
        0,
        uninterrupted_scan.contacts,
        uninterrupted_scan.detections,
    )
    assert mission.summary | {"seconds": 0} == uninterrupted_scan.summary | {"seconds": 0}
    assert filecmp.cmp(
        *(result.directory / "tracks" / "flight.txt" for result in (mission, uninterrupted_scan)), shallow=False
    )
    assert "</html>" in mission.read_report()
    assert not list(mission.directory.rglob("*.partial"))


def test_repeatedly_killed_scan_resumes_to_same_result(
    run_in_subprocess, scan, short_flight, uninterrupted_scan, tmp_path
):
    rng = random.Random(1)
    kill_conditions = [
        "'CREATE TABLE tracks' in operation",
        *(f"'INTO windows' in operation and next(counter) == {rng.randrange(1, 4)}" for _ in range(2)),
        *(f"'tracks' in operation and next(counter) == {rng.randrange(10, 60)}" for _ in range(2)),
        "'contacts.geojson' in operation",
        "'report.html' in operation",
    ]
    for kill_condition in kill_conditions:
        status, _ = run_in_subprocess(
            KILL_SETUP.format(kill_condition), "scan", short_flight[0], "--fps", 2, "--out", tmp_path / "out"
        )
        assert status == -9, kill_condition
    assert passes_integrity_check(tmp_path / "out")
    assert_same_result(scan(short_flight[0], "--fps", 2, out=tmp_path / "out"), uninterrupted_scan)


@pytest.mark.parametrize("max_file_bytes", [20_000, 300_000])
def test_scan_reports_full_disk_and_resumes(
    run_in_subprocess, scan, short_flight, uninterrupted_scan, tmp_path, max_file_bytes
):
    setup_code = f"resource.setrlimit(resource.RLIMIT_FSIZE, ({max_file_bytes}, {max_file_bytes}))"
    status, output = run_in_subprocess(setup_code, "scan", short_flight[0], "--fps", 2, "--out", tmp_path / "out")
    assert status == 2
    (line,) = output.splitlines()
    assert line.startswith("seaspot: the mission cannot be")
    assert_same_result(scan(short_flight[0], "--fps", 2, out=tmp_path / "out"), uninterrupted_scan)


def test_commands_report_read_only_mission_and_leave_it_unchanged(short_flight, uninterrupted_scan, tmp_path):
    directory = shutil.copytree(uninterrupted_scan.directory, tmp_path / "locked")
    before = {path: path.read_bytes() for path in directory.rglob("*.*")}
    for path in [*before, directory]:
        path.chmod(0o555)
    if not os.geteuid() and not shutil.which("setpriv"):
        pytest.skip("nothing is read-only to root")
    privilege_prefix = [] if os.geteuid() else ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-all"]
    calls = [
        ["scan", short_flight[0], "--out", directory / "new"],
        ["scan", short_flight[0], "--out", directory, "--overwrite"],
        ["export", directory, "--format", "gpx"],
        ["serve", directory, "--port", 0],
    ]
    program = f"from seaspot.app.cli import main; print([main(argv) for argv in {[[*map(str, c)] for c in calls]}])"
    run = subprocess.run(
        [*privilege_prefix, sys.executable, "-c", program], capture_output=True, text=True, timeout=120
    )
    assert run.stdout == "[2, 2, 2, 2]\n"
    assert ["written" in line for line in run.stderr.splitlines()] == [True] * 4, run.stderr
    assert {path: path.read_bytes() for path in directory.rglob("*.*")} == before


def test_overwrite_rejects_mission_locked_by_other_process(
    run_in_subprocess, short_flight, uninterrupted_scan, tmp_path
):
    directory = shutil.copytree(uninterrupted_scan.directory, tmp_path / "busy")
    with acquire_mission(directory, ExistingMissionPolicy(add=True)):
        status, output = run_in_subprocess("", "scan", short_flight[0], "--out", directory, "--overwrite")
    assert (status, "another seaspot" in output) == (2, True)
    assert filecmp.cmp(directory / "mission.sqlite", uninterrupted_scan.directory / "mission.sqlite", shallow=False)


def build_oversized_png(side):
    def encode_chunk(content):
        return struct.pack(">I", len(content) - 4) + content + struct.pack(">I", zlib.crc32(content))

    header = b"IHDR" + struct.pack(">2I5B", side, side, 8, 2, 0, 0, 0)
    return b"\x89PNG\r\n\x1a\n" + b"".join(map(encode_chunk, (header, b"IDAT" + zlib.compress(bytes(10**6)), b"IEND")))


def build_mjpeg(*stated_sides, header_side=64):
    """Returns a MOV of 64 px JPEGs whose headers claim the sizes in `stated_sides`."""
    file, noise = io.BytesIO(), np.random.default_rng(0).integers(90, 110, (64, 64, 3), np.uint8)
    with av.open(file, "w", "mov") as container:
        stream = container.add_stream("mjpeg", 1)
        stream.cctx.width, stream.cctx.height, stream.cctx.pix_fmt = 64, 64, "yuvj420p"
        for _ in stated_sides:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(noise)))
    start, *frames = file.getvalue().split(b"\xff\xc0\0\x11\x08\0\x40\0\x40")
    sizes = (b"\xff\xc0\0\x11\x08" + struct.pack(">2H", side, side) for side in stated_sides)
    content = start + b"".join(size + frame for size, frame in zip(sizes, frames, strict=True))
    return content.replace(b"\0\x40\0\x40\0\x48", struct.pack(">3H", header_side, header_side, 0x48))


def test_scan_rejects_oversized_inputs_within_cpu_and_memory_limits(run_in_subprocess, tmp_path):
    (sd_card := tmp_path / "card").mkdir()
    files = {
        "large.png": (build_oversized_png(11_000), "unsupported", "120 megapixels"),
        "vast.png": (build_oversized_png(60_000), "unsupported", "120 megapixels"),
        "large.mov": (build_mjpeg(16_000, 16_000, header_side=16_000), "unsupported", "120 megapixels"),
        "grows.mov": (build_mjpeg(64, 64, 16_000, 64), "damaged", "2.0 to 3.0 s"),
        "logged.mov": (build_mjpeg(64, 64), None, "512 MB"),
        "zeros.mp4": (b"\0\0\0\x0cftypisom\0\0\0\0mdat", "truncated", "before its index"),
    }
    for name, (content, *_) in files.items():
        (sd_card / name).write_bytes(content)
    for name in ("logged.srt", "zeros.mp4"):
        with (sd_card / name).open("ab") as file:
            file.truncate(3 << 30)  # sparse
    setup_code = """
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:1])  # thread stacks count as data
        resource.setrlimit(resource.RLIMIT_CPU, (10, 10))
        used = int(open("/proc/self/statm").read().split()[5]) * resource.getpagesize()
        # A scan needs about 300 MB, and decoding an oversized image would need at least 360 MB more.
        resource.setrlimit(resource.RLIMIT_DATA, (used + (400 << 20),) * 2)
    """
    status, output = run_in_subprocess(setup_code, "scan", sd_card, "--out", tmp_path / "out")
    assert status == 3, output
    gaps = json.loads((tmp_path / "out" / "summary.json").read_text())["skipped"]
    expected_codes = {(name, code) for name, (_, code, _) in files.items() if code}
    assert expected_codes <= {(Path(gap["source"]).name, gap["code"]) for gap in gaps}
    for name, (_, _, expected_text) in files.items():
        assert any(f"{name}: " in line and expected_text in line for line in output.splitlines()), (name, output)
    status, output = run_in_subprocess(setup_code, "watch", *[sd_card / "logged.mov"] * 65, "--out", tmp_path / "live")
    assert (status, "at most 64" in output) == (2, True)


def test_scan_does_not_follow_playlists(scan, short_flight, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(short_flight[0], "other.mp4")
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        playlists = []
        for location in ("other.mp4", tmp_path / "other.mp4", f"http://127.0.0.1:{server.getsockname()[1]}/a.mp4"):
            for suffix, text in (
                (".ffconcat", f"ffconcat version 1.0\nfile '{location}'\n"),
                (".m3u8", f"#EXTM3U\n#EXT-X-TARGETDURATION:3\n#EXTINF:3,\n{location}\n#EXT-X-ENDLIST\n"),
            ):
                for file_suffix in (suffix, ".mp4"):
                    playlists.append(tmp_path / f"list{len(playlists)}{file_suffix}")
                    playlists[-1].write_text(text)
        mission = scan(*playlists)
        with pytest.raises(BlockingIOError):
            server.accept()
    assert (mission.status, mission.summary["frames_read"]) == (2, 0)
    assert mission.gap_codes == ["unreadable"] * len(playlists)


class DirectoryCreatingPickle:
    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return os.mkdir, (self.path,)


def test_loading_model_does_not_unpickle(scan, short_flight, tmp_path):
    model, payload = (
        shutil.copytree(BUNDLED_MODELS_DIRECTORY / "default", tmp_path / "model"),
        DirectoryCreatingPickle(tmp_path / "ran"),
    )
    for path in sorted(model.iterdir()):
        if path.suffix in (".json", ".onnx"):
            content = path.read_bytes()
            path.write_bytes(pickle.dumps(payload))
            assert scan(short_flight[0], "--model", model).status == 2
            path.write_bytes(content)
    keras = pytest.importorskip("keras")
    from seaspot.models.runtime.keras_weights import load_weights

    np.savez(model / "finder.npz", np.array([payload]))
    with pytest.raises(ValueError, match="allow_pickle"):
        load_weights(keras.Sequential(name="finder"), model)
    assert not (tmp_path / "ran").exists()
    pickle.loads(pickle.dumps(payload))
    assert (tmp_path / "ran").exists()  # the payload does run when it is unpickled
