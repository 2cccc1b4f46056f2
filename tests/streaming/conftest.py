import sys
import threading
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest

from seaspot.schemas.pose import TelemetrySettings
from seaspot.streaming.sources.file_replay import replay_file

sys.path.insert(0, str(Path(__file__).parents[2] / "scripts"))


class NonBlockingEvent(threading.Event):
    """A stop event that is never set and never waits, so that a file is replayed at full speed."""

    def wait(self, timeout=None):
        return False


@pytest.fixture
def write_test_video(tmp_path):
    def write(name="a.mp4", frame_count=90, rate=30, side=32, codec="libx264", rotation=0, **options):
        rng = np.random.default_rng(0)
        default_options = {"g": "20"} | ({"sc_threshold": "0"} if codec == "libx264" else {})
        with av.open(tmp_path / name, "w") as container:
            stream = container.add_stream(codec, Fraction(rate), default_options | options)
            stream.cctx.width, stream.cctx.height = 2 * side, side
            if rotation:
                stream.set_display_rotation(rotation)
            texture = rng.integers(0, 255, (side, 2 * side, 3), np.uint8)
            for index in range(frame_count):
                frame = av.VideoFrame.from_ndarray(np.roll(texture, index, 1), "bgr24")
                frame.pts = index
                container.mux(stream.encode(frame))
            container.mux(stream.encode())
        return tmp_path / name

    return write


@pytest.fixture
def read_segments():
    return lambda path: list(replay_file(Path(path), TelemetrySettings(), NonBlockingEvent()))
