"""Recovers an MP4 or MOV whose camera crashed or lost power before it wrote the index, which comes last.

The frames are intact. The parameter sets may be missing, and then come from a reference video in the same directory.
"""

import contextlib
import functools
import itertools
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, NamedTuple

import av
import numpy as np
from av.bitstream import BitStreamFilterContext
from av.error import FFmpegError
from av.video.codeccontext import VideoCodecContext

from ...schemas.errors import InputError
from .container import DECODER_OPTIONS, is_damaged, open_container, select_main_stream
from .nal_units import START_CODE, SYNTAX, AnnexBStream, NalUnitIndex, extract_parameter_sets, find_nal_units

FIRST_BOXES = (b"ftyp", b"wide", b"free", b"mdat")
MAX_BOXES = 100
MAX_REFERENCE_FILES = 20
TRIAL_BYTES = 16 << 20
TRIAL_UNITS = 100
TRIAL_FRAMES = 4
MIN_CHROMA = 32  # undecoded pixels have zero chroma, which no camera records
DEFAULT_RATE = 30.0


class _Reference(NamedTuple):
    codec: str
    parameter_sets: bytes = b""
    rate: float | None = None
    name: str | None = None  # None for the file itself


@dataclass(frozen=True)
class Recovery:
    codec: str
    units: NalUnitIndex
    rate: float
    is_timed: bool  # the file itself states the frame rate
    reference_name: str | None


def iter_mp4_boxes(file: BinaryIO) -> Iterator[tuple[bytes, range]]:
    """Yields the type and byte range of each leading box. A truncated box is last; a truncated index has no type."""
    size, position = file.seek(0, 2), 0
    for _ in range(MAX_BOXES):
        file.seek(position)
        header = file.read(16)
        box_type, length = header[4:8], int.from_bytes(header[:4])
        length = int.from_bytes(header[8:]) if length == 1 else length or size - position
        if length < 8 or not (position or box_type in FIRST_BOXES):
            return
        yield (
            b"" if box_type == b"moov" and position + length > size else box_type,
            range(position, min(position + length, size)),
        )
        if (position := position + length) >= size:
            return


def lacks_index(file: BinaryIO) -> bool:
    """Returns whether `file` is an MP4 without a complete `moov` box."""
    box_types = [box_type for box_type, _ in iter_mp4_boxes(file)]
    return 0 < len(box_types) < MAX_BOXES and b"moov" not in box_types


def recover_mp4(file: BinaryIO) -> Recovery | None:
    """Returns the recovered stream, or None if `file` has its index or cannot be recovered."""
    path = getattr(file, "name", None)
    if not (isinstance(path, str) and lacks_index(file) and os.path.isfile(path)):  # noqa: PTH113
        return None
    return _recover(
        resolved_path := Path(path).resolve(), resolved_path.stat().st_mtime_ns, resolved_path.parent.stat().st_mtime_ns
    )


@functools.lru_cache(maxsize=8)
def _recover(path: Path, *_modified_ns: int) -> Recovery | None:
    with path.open("rb") as file:
        for reference in itertools.chain(map(_Reference, SYNTAX), _iter_references(path)):
            first_units = itertools.islice(find_nal_units(file, reference.codec, 0, TRIAL_BYTES), TRIAL_UNITS)
            stream_start = AnnexBStream(file, NalUnitIndex(reference.parameter_sets, first_units)).readall()
            if decoder := _try_decoding(reference.codec, stream_start):
                units = NalUnitIndex(
                    extract_parameter_sets(stream_start, reference.codec),
                    find_nal_units(file, reference.codec, 0, path.stat().st_size),
                )
                if not reference.name and decoder.framerate:
                    return Recovery(reference.codec, units, float(decoder.framerate), True, None)
                rate = (
                    reference.rate
                    or next((candidate.rate for candidate in _iter_references(path)), None)
                    or DEFAULT_RATE
                )
                return Recovery(reference.codec, units, rate, False, reference.name)
    return None


def _try_decoding(codec: str, stream: bytes) -> VideoCodecContext | None:
    """Returns a decoder if the parameter sets fit `stream`. Those of another size may decode wrongly with no error."""
    packets = [bytes(packet) for packet in av.CodecContext.create(codec, "r").parse(stream)]
    decoder, frames = _decode(codec, packets)
    if not frames or any(map(is_damaged, frames)):
        return None
    pixels, data = frames[0].to_ndarray(format="yuv444p"), max(packets[0].split(START_CODE[1:]), key=len).rstrip(b"\0")

    def decodes_identically(other: bytes) -> bool:
        _, altered_frames = _decode(codec, [packets[0].replace(data, other)])
        return bool(altered_frames) and np.array_equal(altered_frames[0].to_ndarray(format="yuv444p"), pixels)

    # Correct parameter sets fill the image to its last pixel, and consume exactly the slice's data.
    filler = b"U" * (8 + len(data) // 100)
    is_filled = pixels[1:, -1, -1].max() >= MIN_CHROMA
    is_exact = not decodes_identically(data[: -len(filler)] + filler) and (
        codec == "h264" or decodes_identically(data + filler)
    )
    return decoder if is_filled and is_exact else None


def _decode(codec: str, packets: list[bytes]) -> tuple[VideoCodecContext, list[av.VideoFrame]]:
    """Returns the decoder and its first frames, or no frames if any packet has an error."""
    decoder = av.CodecContext.create(codec, "r")
    assert isinstance(decoder, VideoCodecContext)
    decoder.options, decoder.thread_count = {**DECODER_OPTIONS, "err_detect": "explode"}, 1
    try:
        frames = (frame for packet in [*map(av.Packet, packets), None] for frame in decoder.decode(packet))
        return decoder, list(itertools.islice(frames, TRIAL_FRAMES))
    except FFmpegError:
        return decoder, []


def _iter_references(path: Path) -> Iterator[_Reference]:
    """Yields the videos in the same directory, nearest by name first, and the preceding one before the following."""
    others = sorted(
        candidate for candidate in path.parent.iterdir() if candidate.suffix.lower() in (".mp4", ".mov", ".m4v")
    )
    others = [
        candidate
        for candidate in others
        if candidate != path and candidate.is_file() and not candidate.name.startswith("._")
    ]
    preceding_count = sum(candidate < path for candidate in others)
    for _, other in sorted(enumerate(others), key=lambda candidate: abs(candidate[0] - preceding_count + 0.75))[
        :MAX_REFERENCE_FILES
    ]:
        with contextlib.suppress(FFmpegError, InputError, OSError, StopIteration):
            yield from filter(None, [_read_reference(other)])


def _read_reference(path: Path) -> _Reference | None:
    with path.open("rb") as file, open_container(file) as container:
        stream = select_main_stream(container)
        if (codec := stream.cctx.name) not in SYNTAX:
            return None
        packets = BitStreamFilterContext(f"{codec}_mp4toannexb", stream).filter(next(container.demux(stream)))
        return _Reference(
            codec,
            extract_parameter_sets(b"".join(map(bytes, packets)), codec),
            float(stream.guessed_rate or 0),
            path.name,
        )
