"""Decodes a video in order for playback, which would otherwise seek and decode from a keyframe for every frame."""

import itertools
import math
import threading
from collections.abc import Iterator

from ...connectors.media.clip_schedule import schedule_clips
from ...connectors.media.frame_reader import load_frame_index, read_frame
from ...mission.exports.source_frames import decode_frames
from ...schemas.image import YuvImage

MAX_SKIPPED_FRAME_COUNT = 120  # further ahead, a seek is faster


class PlaybackDecoder:
    """Keeps one video open at the last frame read. It is thread-safe."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._path, self._frame_number = "", 0
        self._frames: Iterator[tuple[int, float, YuvImage]] | None = None

    def read_frame(self, path: str, frame_number: int) -> YuvImage:
        """Returns frame `frame_number` (from 1). Raises InputError if it cannot be read."""
        with self._lock:
            is_ahead = path == self._path and 0 < frame_number - self._frame_number <= MAX_SKIPPED_FRAME_COUNT
            if not (self._frames and is_ahead):
                clips = schedule_clips("", path, load_frame_index(path), math.inf)
                self._frames = decode_frames([clip for clip in clips if clip.window_boundaries[-1] >= frame_number])
            frame = next(itertools.dropwhile(lambda frame: frame[0] < frame_number, self._frames), None)
            self._path, self._frame_number = path, frame[0] if frame else 0
        return frame[2] if frame and frame[0] == frame_number else read_frame(path, frame_number)

    def close(self) -> None:
        """Closes the file, so that its card can be ejected."""
        with self._lock:
            self._frames = None
