"""Uses the Python API from a wheel that is installed outside the checkout. Run with `pytest -m install`."""

import json
import re
import shutil
from pathlib import Path

import cv2
import pytest

pytestmark = pytest.mark.install

TESTS_DIRECTORY = Path(__file__).parents[1]


@pytest.fixture
def run_python(installed, run, short_flight, tmp_path):
    """Runs the environment's Python beside a video and a photo, and returns its standard output."""
    shutil.copy(short_flight[0], tmp_path / "flight.mp4")
    cv2.imwrite(str(tmp_path / "photo.jpg"), cv2.VideoCapture(str(short_flight[0])).read()[1])
    return lambda *arguments: run(installed("wheel") / "python", *arguments, cwd=tmp_path).stdout


def test_documented_examples_run(run_python, tmp_path):
    page = (TESTS_DIRECTORY.parent / "docs/api.md").read_text("utf-8")
    for example in re.findall(r"```python\n(.*?)```", page, re.DOTALL):
        run_python("-c", example)
    assert json.loads((tmp_path / "mission/summary.json").read_bytes())["contacts"] == 2
    for name in ("annotated.jpg", "live/summary.json", "contacts.jsonl"):
        assert (tmp_path / name).stat().st_size


def test_detect_imports_neither_beam_nor_tensorflow(run_python):
    output = run_python("-c", "import sys, seaspot; print(len(seaspot.detect('photo.jpg')), *sys.modules)")
    detection_count, *modules = output.split()
    assert detection_count == "2"
    assert not {"apache_beam", "tensorflow", "keras"} & set(modules)


def test_imports_print_nothing_and_change_no_global_state(run_python, tmp_path):
    assert run_python(shutil.copy(TESTS_DIRECTORY / "install/check_imports.py", tmp_path)) == ""


def test_wheel_has_version_and_type_marker(run_python):
    code = (
        "import importlib.metadata, importlib.resources, seaspot;"
        "print(importlib.metadata.version('seaspot') == seaspot.__version__,"
        " importlib.resources.files('seaspot').joinpath('py.typed').is_file())"
    )
    assert run_python("-c", code).split() == ["True", "True"]
