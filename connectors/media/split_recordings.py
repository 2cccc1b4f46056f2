"""Finds the files that a camera split from one recording, by matching the wave texture across the split."""

import itertools
import re
from collections import deque
from collections.abc import Iterator, Sequence
from pathlib import Path

import av
import cv2
import numpy as np
from av.error import FFmpegError

from ...schemas.errors import InputError
from ...schemas.feed import Feed
from .container import select_main_stream
from .decoder import Opener
from .video import open_video, to_yuv_image

WORKING_SIDE_PX = 480
PATCH_COUNT = 4  # along each axis
MIN_SIMILARITY = 0.55


def find_continuations(feeds: Sequence[Feed], open_file: Opener) -> Iterator[tuple[str, str]]:
    """Yields the names of each pair of feeds in which the second continues the first."""
    videos = sorted((_get_series_key(feed), feed.name, feed.sources[0]) for feed in feeds if not feed.is_photos)
    for (key, earlier, earlier_source), (next_key, later, later_source) in itertools.pairwise(videos):
        if key[0] == next_key[0] and key[2] != next_key[2]:
            last, first = (
                _read_boundary_frame(earlier_source, open_file, is_end=True),
                _read_boundary_frame(later_source, open_file, is_end=False),
            )
            if last is not None and first is not None and compute_similarity(last, first) >= MIN_SIMILARITY:
                yield earlier, later


def compute_similarity(before: np.ndarray, after: np.ndarray) -> float:
    """Returns the median correlation of patches, allowing for motion. The median discounts on-screen text."""
    rows, columns = before.shape[0] // PATCH_COUNT, before.shape[1] // PATCH_COUNT
    if before.shape != after.shape or min(rows, columns) < 16:
        return 0
    scores = []
    for top, left in itertools.product(range(0, PATCH_COUNT * rows, rows), range(0, PATCH_COUNT * columns, columns)):
        search_region = after[top : top + rows, left : left + columns]
        template = before[top + rows // 4 : top + rows * 3 // 4, left + columns // 4 : left + columns * 3 // 4]
        scores.append(cv2.matchTemplate(search_region, template, cv2.TM_CCOEFF_NORMED).max() if template.any() else 0)
    return float(np.median(scores))


def _get_series_key(feed: Feed) -> tuple[list[str], str, list[int]]:
    """Returns a sort key. A camera's file names differ only in numbers; GoPro puts the chapter number first."""
    path = Path(feed.sources[0])
    name = re.sub(r"^(g[hx])(\d\d)(\d{4})", r"\1\3-\2", path.name.lower())
    return re.split(r"\d+", name), str(path.parent), [int(number) for number in re.findall(r"\d+", name)]


def _read_boundary_frame(source: str, open_file: Opener, is_end: bool) -> np.ndarray | None:
    """Returns the band-pass filtered first or last frame, or None if it cannot be read."""
    try:
        with open_file(source) as file, open_video(file) as container:
            stream = select_main_stream(container)
            if is_end:
                if not container.duration:
                    return None
                container.seek((container.start_time or 0) + max(container.duration - av.time_base // 2, 0))
            frames = container.decode(stream)
            frame = deque(frames, 1).pop() if is_end else next(frames)
    except (InputError, FFmpegError, OSError, IndexError, StopIteration):
        return None
    gray = to_yuv_image(frame).get_pyramid_level(WORKING_SIDE_PX)[0].y.astype(np.float32)
    return cv2.blur(gray, (3, 3)) - cv2.blur(gray, (9, 9))
