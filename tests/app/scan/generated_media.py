"""Tiny photos and videos of water-colored noise.

A scan skips a file whose content it already holds, so the default seed is the file's name.
"""

import os

import av
import numpy as np
from PIL import Image


def generate_noise(path, seed, side_px, frame_index=0):
    rng = np.random.default_rng([frame_index, *(os.fsencode(path.name) if seed is None else [seed])])
    return rng.integers((60, 90, 110), (80, 110, 130), (side_px, side_px, 3), np.uint8)


def write_photo(path, seed=None, side_px=64):
    path.parent.mkdir(exist_ok=True)
    Image.fromarray(generate_noise(path, seed, side_px)).save(path)
    return path


def write_video(path, seed=None, side_px=64):
    """Writes 10 frames at 10 fps. An MP4 has its index first, so that it opens even when truncated."""
    path.parent.mkdir(exist_ok=True)
    with av.open(
        path, "w", container_options={"movflags": "faststart"} if path.suffix.lower() == ".mp4" else {}
    ) as container:
        stream = container.add_stream("libx264", 10, options={"qp": "0"})
        stream.cctx.width = stream.cctx.height = side_px
        for index in range(10):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(generate_noise(path, seed, side_px, index))))
        container.mux(stream.encode())
    return path
