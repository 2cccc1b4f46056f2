"""Installs the working tree as users do, into clean environments outside it. Run with `pytest -m install`."""

import json
import re
import shlex
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import requests

from seaspot.models.simulation.contact_matching import match_contacts_to_objects

pytestmark = pytest.mark.install

LAYERS = ("schemas", "geo", "connectors", "models", "mission", "streaming", "transforms", "pipelines", "app")
# tests/app/scan runs the whole flight. A short one imports the same libraries.
RUN_SHORT_DEMO = (
    "import sys; from seaspot.app.cli import main; from seaspot.app.commands import demo;"
    "demo.FLIGHT_DURATION_S = 4; sys.exit(main(['demo', '--out', 'demo']))"
)


def test_wheel_runs_demo_and_scan(installed, run, short_flight, tmp_path):
    """The sdist and the git URL install the same files, which the next test checks."""
    seaspot, (video, truth) = installed("wheel") / "seaspot", short_flight
    assert "Warning" not in run(installed("wheel") / "python", "-c", RUN_SHORT_DEMO, cwd=tmp_path).stderr
    assert json.loads((tmp_path / "demo/summary.json").read_bytes())["contacts"]
    assert (tmp_path / "demo/report.html").stat().st_size
    run(seaspot, "scan", video, "--out", "mission", cwd=tmp_path)
    assert len(match_contacts_to_objects(tmp_path / "mission/tracks/flight.txt", truth)) == 2


@pytest.mark.parametrize("kind", ["wheel", "sdist", "git"])
def test_distribution_installs_every_file_and_no_tensorflow(installed, run, kind, source, tmp_path):
    code = (
        "import importlib.util as u, seaspot; print(*seaspot.__path__);"
        "print(*filter(u.find_spec, ['tensorflow', 'keras', 'models', 'schemas', 'app', 'tests']))"
    )
    package, unexpected_modules = run(installed(kind) / "python", "-c", code, cwd=tmp_path).stdout.splitlines()
    assert not unexpected_modules
    assert Path(package).is_relative_to(installed(kind).parent)
    assert list_package_files(Path(package)) == list_package_files(source)
    run(installed(kind) / "seaspot", "scan", "--help", cwd=tmp_path)


def test_readme_install_line_gives_a_command_and_a_working_shortcut(run, source, tmp_path, monkeypatch):
    line = re.search(r"(?m)^uv tool install .*", (source / "README.md").read_text("utf-8"))[0]
    monkeypatch.setenv("UV_TOOL_DIR", str(tmp_path / "tools"))
    monkeypatch.setenv("UV_TOOL_BIN_DIR", str(tmp_path / "bin"))
    run(sys.executable, "-m", *line.split(), cwd=source)
    for name in ("HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME"):
        monkeypatch.setenv(name, str(tmp_path))
    run(tmp_path / "bin/seaspot", "shortcut", cwd=tmp_path)
    command = shlex.split(re.search(r"Exec=(.*)", (tmp_path / "applications/seaspot.desktop").read_text())[1])
    assert Path(command[0]).is_relative_to(tmp_path / "tools")
    with subprocess.Popen([*command, "home", "--no-browser"], stdout=subprocess.PIPE, text=True) as process:
        try:
            assert "New search" in requests.get(process.stdout.readline().split()[1], timeout=60).text
        finally:
            process.terminate()


def list_package_files(directory):
    paths = (path for layer in LAYERS for path in (directory / layer).rglob("*"))
    return {path.relative_to(directory) for path in paths if path.is_file() and path.suffix != ".pyc"}


def test_base_install_scans_with_paper_preset_and_exports(installed, run, short_flight, tmp_path):
    seaspot = installed("wheel") / "seaspot"
    run(seaspot, "scan", short_flight[0], "--out", "mission", "--preset", "paper", "--fps", 1, cwd=tmp_path)
    run(seaspot, "export", "mission", "--format", "gpx", "kmz", "csv", cwd=tmp_path)
    assert all(any((tmp_path / "mission").glob(f"*.{suffix}")) for suffix in ("gpx", "kmz", "csv"))


@pytest.mark.parametrize(
    ("command", "extra"),
    [
        ("dataset --positive ships --negative sea --out data", "train"),
        ("train data --out model", "train"),
        ("tune data --out search", "train"),
        ("evaluate photos --out report", "train"),
        ("explain ships/a.jpg --out pictures", "train"),
        ("watch kafka://{broker}/clips --out live --duration 1", "kafka"),
        ("watch pubsub://project/clips --out live --duration 1", "gcp"),
    ],
)
def test_command_names_missing_extra(installed, run, command, extra, tmp_path, monkeypatch):
    for name in ("ships", "sea"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "a.jpg").touch()
    (tmp_path / "photos").mkdir()
    (tmp_path / "photos" / "manifest.json").touch()  # a dataset; evaluating videos needs no extra
    seaspot = installed("wheel") / "seaspot"
    with socket.create_server(("127.0.0.1", 0)) as listener:  # if a client is installed, it reaches only this
        broker = f"127.0.0.1:{listener.getsockname()[1]}"
        monkeypatch.setenv("PUBSUB_EMULATOR_HOST", broker)
        stderr = run(seaspot, *command.format(broker=broker).split(), cwd=tmp_path, status=2).stderr
    assert f"seaspot[{extra}]" in stderr and "Traceback" not in stderr
