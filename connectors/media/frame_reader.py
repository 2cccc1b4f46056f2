"""Reads a single frame or photo, with frames numbered as in a scan."""

import functools
from pathlib import Path
from typing import BinaryIO

from ...schemas.clip import PhotoClip
from ...schemas.errors import InputError
from ...schemas.image import YuvImage
from .clip_schedule import make_single_frame_clip
from .decoder import decode_clip
from .frame_index import FrameIndex, read_frame_index


def read_frame(path: str, frame: int | None) -> YuvImage:
    """Returns frame number `frame` (from 1) of a video, or the photo if it is None. Raises `InputError`."""
    if frame is None:
        clip = PhotoClip("", (path,), 0, (None,))
    elif 1 <= frame < len((frame_index := load_frame_index(path)).times_s):
        clip = make_single_frame_clip(path, frame_index, frame - 1)
    else:
        raise InputError(f"The video has no frame {frame}.")
    batch = next(decode_clip(clip, open_local))
    if not batch.images:
        raise InputError(f"This frame cannot be read: {batch.window.unsearched_text}.")
    return batch.images[0]


def load_frame_index(path: str) -> FrameIndex:
    """Returns the index of a local video, cached until the file changes."""
    return _read_cached_frame_index(path, Path(path).stat().st_mtime_ns)


def open_local(path: str) -> BinaryIO:
    return Path(path).open("rb")


@functools.lru_cache(maxsize=8)
def _read_cached_frame_index(path: str, _modified_ns: int) -> FrameIndex:
    with open_local(path) as file:
        return read_frame_index(file)
