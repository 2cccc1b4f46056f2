import re
import shutil
from pathlib import Path

import cv2
import pytest

API_PAGE = (Path(__file__).parents[2] / "docs/api.md").read_text("utf-8")


@pytest.fixture
def api_page():
    return API_PAGE


@pytest.fixture
def examples():
    """The page's Python examples, by name."""
    blocks = re.findall(r"```python\n(.*?)```", API_PAGE, re.DOTALL)
    return dict(zip(("detect", "own_detector", "scan", "watch", "pipeline"), blocks, strict=True))


@pytest.fixture
def example_directory(short_flight, tmp_path, monkeypatch):
    """The working directory, with a video and a photo of one person and one boat."""
    shutil.copy(short_flight[0], tmp_path / "flight.mp4")
    cv2.imwrite(str(tmp_path / "photo.jpg"), cv2.VideoCapture(str(short_flight[0])).read()[1])
    monkeypatch.chdir(tmp_path)
    return tmp_path
