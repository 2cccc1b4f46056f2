"""Opens a file with FFmpeg, restricted to safe formats and sizes."""

import sys
from typing import Any

import av
from av.container import InputContainer
from av.stream import Disposition
from av.video.stream import VideoStream

from ...schemas.clip import Projection
from ...schemas.errors import UnreadableMediaError
from ...schemas.image import MAX_PIXELS
from ...schemas.unsearched import UnsearchedReason

# No playlists: a file must not be able to name other files or addresses.
CONTAINER_OPTIONS = {
    "format_whitelist": "mov,matroska,mpegts,avi,flv,mpeg,asf,mxf,h264,hevc",
    "protocol_whitelist": "none",
}
DECODER_OPTIONS = {"max_pixels": str(MAX_PIXELS)}  # a header may be wrong, and a stream may change its size
STILL_IMAGE_DISPOSITIONS = Disposition.attached_pic | Disposition.timed_thumbnails
MAX_PIXEL_ASPECT = 16
EQUIRECTANGULAR = 0  # AV_SPHERICAL_EQUIRECTANGULAR, in the first field of an AVSphericalMapping


def open_container(file: Any, format_name: str | None = None, **options: str) -> InputContainer:
    """Opens `file` from its start. `format_name` forces a format, and `options` go to the demuxer."""
    file.seek(0)
    container_options = CONTAINER_OPTIONS | options
    container = av.open(
        file, "r", format_name, options=dict(DECODER_OPTIONS), container_options=container_options, buffer_size=2**18
    )
    assert isinstance(container, InputContainer)
    return container


def list_video_streams(container: InputContainer) -> list[VideoStream]:
    """Returns the video streams that are not marked as cover art or thumbnails."""
    return [stream for stream in container.streams.video if not stream.disposition & STILL_IMAGE_DISPOSITIONS]


def select_main_stream(container: InputContainer) -> VideoStream:
    """Returns the largest video stream, as cameras also store covers and previews. Raises `InputError` if none fits."""
    streams = [stream for stream in list_video_streams(container) if stream.cctx]
    if not streams:
        raise UnreadableMediaError("there is no video in it")
    stream = max(streams, key=lambda s: (s.frames != 1, s.cctx.width * s.cctx.height))
    if stream.cctx.width * stream.cctx.height > MAX_PIXELS:
        raise UnreadableMediaError(
            f"its frames have more than {MAX_PIXELS // 10**6} megapixels", UnsearchedReason.UNSUPPORTED
        )
    return stream


def describe_other_stream(stream: VideoStream) -> str:
    size = f" ({stream.cctx.width}×{stream.cctx.height})" if stream.cctx else ""
    return f"its other video stream, number {stream.index}{size}, was not searched"


def read_projection(stream: VideoStream) -> Projection:
    """Returns the stream's pixel aspect ratio, and whether it is tagged as equirectangular."""
    pixel_aspect = float(stream.sample_aspect_ratio or stream.cctx.sample_aspect_ratio or 1)
    spherical = stream.cctx.coded_side_data.get("spherical")
    is_equirectangular = (
        spherical is not None and int.from_bytes(bytes(spherical)[:4], sys.byteorder) == EQUIRECTANGULAR
    )
    return Projection(
        pixel_aspect if 1 / MAX_PIXEL_ASPECT <= pixel_aspect <= MAX_PIXEL_ASPECT else 1, is_equirectangular
    )


def is_damaged(frame: av.VideoFrame) -> bool:
    return frame.is_corrupt or bool(frame.decode_error_flags)
