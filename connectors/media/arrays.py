"""Converts NumPy arrays into frame batches."""

import itertools
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ...schemas.frame_batch import FrameBatch
from ...schemas.image import MAX_PIXELS, YuvImage
from ...schemas.unsearched import UnsearchedReason
from ...schemas.window import WINDOW_S, Frame, Window
from .limits import MIN_SIDE_PX


def split_array_into_batches(feed: str, bgr: np.ndarray, fps: float) -> Iterator[FrameBatch]:
    """Yields the windows of a uint8 BGR array. An unusable array yields one unsearched window.

    Args:
        feed: The name of the windows' feed and source.
        bgr: A photo of shape (height, width, 3), or a video of shape (frame_count, height, width, 3).
        fps: The video's frame rate. Every frame is analyzed.
    """
    window = Window(feed, feed, 0, 0.0, 0.0)
    if failure := _find_failure(bgr, fps):
        yield FrameBatch(window).mark_unsearched(*failure)
        return
    is_photo = bgr.ndim == 3
    arrays = bgr[np.newaxis] if is_photo else bgr
    all_frames = (Frame(index + 1, index / fps if index else 0.0) for index in range(len(arrays)))
    previous = None
    for sequence, (_, group) in enumerate(itertools.groupby(all_frames, lambda frame: frame.time_s // WINDOW_S)):
        frames = tuple(group)
        images = tuple(YuvImage.from_bgr(np.ascontiguousarray(arrays[frame.number - 1])) for frame in frames)
        window = replace(
            window,
            sequence=sequence,
            start_s=frames[0].time_s,
            end_s=0.0 if is_photo else frames[-1].number / fps,
            width=images[0].width,
            height=images[0].height,
            frames=frames,
            frames_read=len(frames),
            is_photo=is_photo,
        )
        yield FrameBatch(window, images, previous)
        previous = images[-1], frames[-1].time_s


def _find_failure(bgr: np.ndarray, fps: float) -> tuple[UnsearchedReason, str] | None:
    if bgr.dtype != np.uint8 or bgr.ndim not in (3, 4) or bgr.shape[-1] != 3:
        expected = "uint8 with shape (height, width, 3) or (frame_count, height, width, 3)"
        return UnsearchedReason.UNSUPPORTED, f"the array is {bgr.dtype} with shape {bgr.shape}; expected {expected}"
    height, width = bgr.shape[-3:-1]
    if min(height, width) < MIN_SIDE_PX:
        return UnsearchedReason.TOO_SMALL, f"the image is {width}×{height}; each side must be at least {MIN_SIDE_PX}"
    if height * width > MAX_PIXELS:
        return UnsearchedReason.UNSUPPORTED, f"the image has more than {MAX_PIXELS // 10**6} megapixels"
    if not len(bgr):
        return UnsearchedReason.NO_FRAMES, "the array has no frames"
    if bgr.ndim == 4 and not np.isfinite(fps):
        return UnsearchedReason.UNSUPPORTED, "fps must be a number: it is the frame rate of a video array"
    return None
