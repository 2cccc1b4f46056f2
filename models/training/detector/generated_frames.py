"""Frames of simulated flights. Unlike photos, they show a video codec's artifacts on foam and on small objects."""

import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import av
import cv2
import numpy as np

from ....schemas.labels import Label, LabeledPhoto
from ...detector.outputs import SurfaceClass
from ...simulation import SimulationConfig, write_flight
from ...simulation.sampling import sample_log_uniform
from ..augmentation.geometric import Photo

FIRST_SEED = 1_000_000  # far from the seeds of the tests and benchmarks


def generate_frames(flight_count: int) -> list[Photo]:
    """Returns six frames of each flight. Every second flight, starting with the first, is over empty sea."""
    with ThreadPoolExecutor(cv2.getNumberOfCPUs()) as threads:
        flights = threads.map(_render_flight, range(FIRST_SEED, FIRST_SEED + flight_count))
        return [photo for frames in flights for photo in frames]


def _render_flight(seed: int) -> list[Photo]:
    rng, has_objects = np.random.default_rng(seed), seed % 2
    flight = SimulationConfig(
        seed=seed,
        seconds=4,
        width=800,
        height=448,
        fps=3,
        sea_state=rng.uniform(2 if has_objects else 3.5, 6),
        people=4 * has_objects,
        boats=has_objects,
        debris=3 * has_objects,
        speed_mps=3,
        height_m=rng.uniform(25, 60),
        bits_per_pixel=sample_log_uniform(rng, 0.1 if has_objects else 0.06, 0.6),
    )
    with tempfile.TemporaryDirectory() as temp_directory:
        truth = write_flight(flight, path := Path(temp_directory, "flight.mp4"))
        with av.open(path) as video:
            frames = [frame.to_ndarray(format="bgr24") for frame in video.decode(video=0)]
    photos = []
    for bgr, frame in zip(frames[1::2], truth.frames[1::2], strict=True):
        encoded = cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, 98])[1].tobytes()
        labels = tuple(Label(box.box, box.kind, box.visible < 0.6) for box in frame.boxes if box.box.size > 1)
        surface = np.full((14, 25), SurfaceClass.WATER, np.uint8)
        photos.append(Photo(LabeledPhoto("", "generated", str(seed), encoded, labels), surface))
    return photos
