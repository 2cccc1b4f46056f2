"""Opens a video file, and converts its frames to upright YUV images."""

from typing import BinaryIO

import av
import cv2
import numpy as np
from av.container import InputContainer
from av.error import FFmpegError
from av.video.reformatter import ColorRange

from ...schemas.errors import UnreadableMediaError
from ...schemas.image import YuvImage
from ...schemas.unsearched import UnsearchedReason
from .container import open_container, select_main_stream
from .mp4_recovery import lacks_index, recover_mp4
from .nal_units import AnnexBStream

NO_INDEX_MESSAGE = "the recording was cut off before its index was written"


def open_video(file: BinaryIO, start: int = 0) -> InputContainer:
    """Opens `file`, recovering it if it has no index. Raises `InputError`.

    A recovered stream is not seekable, so it opens at the byte offset `start`.
    """
    try:
        if recovery := recover_mp4(file):
            return open_container(
                AnnexBStream(file, recovery.units, start), recovery.codec, framerate=str(recovery.rate)
            )
        container = open_container(file)
        if all(stream.cctx.width for stream in container.streams.video if stream.cctx):
            return container
        container.close()
        # A decoder discards a frame size that it rejects, so the header is read without one to report that cause.
        with open_container(file, codec_whitelist="none") as undecoded:
            select_main_stream(undecoded)
        return open_container(file)
    except (FFmpegError, OSError) as error:
        if lacks_index(file):
            advice = "put it in a folder with a whole video that this camera took in the same mode"
            raise UnreadableMediaError(
                f"{NO_INDEX_MESSAGE}: to recover it, {advice}", UnsearchedReason.TRUNCATED
            ) from error
        raise UnreadableMediaError("not a video or a photo" if file.seek(0, 2) else "the file is empty") from error


def get_quarter_turns(frame: av.VideoFrame) -> int:
    return round(frame.rotation / 90) % 4


def to_yuv_image(frame: av.VideoFrame, quarter_turns: int | None = None) -> YuvImage:
    """Converts `frame`, without a copy if it is upright limited-range YUV 4:2:0. `quarter_turns` overrides its own."""
    quarter_turns = get_quarter_turns(frame) if quarter_turns is None else quarter_turns
    is_interlaced = frame.interlaced_frame
    if frame.format.name != "yuv420p" or frame.color_range == ColorRange.JPEG:
        frame = frame.reformat(format="yuv420p", src_color_range=frame.color_range, dst_color_range=ColorRange.MPEG)
    rows, columns = frame.height // 2, frame.width // 2
    planes = [
        np.frombuffer(memoryview(plane), np.uint8).reshape(-1, plane.line_size)[: rows * step, : columns * step]
        for plane, step in zip(frame.planes, (2, 1, 1), strict=True)
    ]
    if is_interlaced:  # odd rows are from another instant, which distorts a small swimmer when the camera pans
        planes = [_deinterlace(plane) for plane in planes]
    return YuvImage(*(np.rot90(plane, quarter_turns).copy() if quarter_turns else plane for plane in planes))


def _deinterlace(plane: np.ndarray) -> np.ndarray:
    progressive = plane.copy()
    if len(plane) > 2:
        progressive[1:-1:2] = cv2.addWeighted(plane[:-2:2], 0.5, plane[2::2], 0.5, 0)
    return progressive
