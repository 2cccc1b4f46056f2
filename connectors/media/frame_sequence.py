"""Joins a video's frames, stored as images, into a video file."""

from collections.abc import Sequence
from fractions import Fraction
from pathlib import Path

import av
import numpy as np

from ...schemas.errors import UnreadableMediaError
from .photo import read_photo


def write_lossless_video(frame_paths: Sequence[Path], frame_rate: float, path: Path) -> None:
    """Writes the frames to the MP4 file `path`. Raises UnreadableMediaError if one is damaged or differs in size."""
    options = {"preset": "ultrafast", "qp": "0", "x264-params": "colormatrix=smpte170m"}
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", Fraction(frame_rate).limit_denominator(1001), options)
        assert isinstance(stream, av.VideoStream)
        for index, frame_path in enumerate(frame_paths):
            try:
                with frame_path.open("rb") as file:
                    image, damage = read_photo(file)
            except UnreadableMediaError as error:
                raise UnreadableMediaError(f"{frame_path}: {error}", error.code) from error
            if not index:
                stream.cctx.width, stream.cctx.height = image.width, image.height
            if damage or (image.width, image.height) != (stream.cctx.width, stream.cctx.height):
                raise UnreadableMediaError(f"{frame_path}: {damage or 'its size differs from that of the first frame'}")
            planes = np.concatenate([image.y, image.u, image.v], axis=None).reshape(-1, image.width)
            frame = av.VideoFrame.from_ndarray(planes, "yuv420p")
            frame.pts = index
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
