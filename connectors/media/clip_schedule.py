"""Selects the frames to analyze, and groups them into windows and clips."""

import bisect
import itertools
import math

import numpy as np

from ...schemas.clip import Keyframe, VideoClip
from ...schemas.window import WINDOW_S
from .frame_index import FrameIndex
from .sampling import compute_grid_cell, find_holes, split_window

CLIP_S = 30.0  # shorter clips balance better over a cluster, but each boundary decodes about 0.5 s twice


def schedule_clips(feed: str, source: str, frame_index: FrameIndex, fps: float) -> list[VideoClip]:
    """Returns clips whose windows tile the video's duration. A hole is a separate window with no frames."""
    times = frame_index.times_s
    hole_starts_s = find_holes(times[:-1], frame_index.period_s)
    after_holes = np.fromiter(hole_starts_s, int)
    sampled_frames = (
        np.arange(len(times) - 1)
        if fps == math.inf
        else np.union1d(_find_first_indices(compute_grid_cell(times[:-1], fps)), after_holes)
    )
    boundaries, boundaries_s = [], []
    for group in np.split(
        sampled_frames, _find_first_indices(compute_grid_cell(times[sampled_frames], 1 / WINDOW_S))[1:]
    ):
        for index in group[split_window(len(group), frame_index.pixel_count)].tolist():
            starts_s = [hole_starts_s[index], times[index]] if index in hole_starts_s else [times[index]]
            boundaries += [index] * len(starts_s)
            boundaries_s += map(float, starts_s)
    boundaries.append(len(times) - 1)
    boundaries_s.append(float(times[-1]))

    clips = []
    for (first, start), (last, _) in itertools.pairwise(_find_clip_starts(frame_index, boundaries, sampled_frames)):
        low, high = np.searchsorted(sampled_frames, [boundaries[first], boundaries[last]])
        packet, keyframe = start
        packets = None
        if (order := frame_index.packets) is not None:
            packets = _slice_packets(order, packet, np.flatnonzero((order >= 0) & (order < boundaries[last]))[-1])
        clips.append(
            VideoClip(
                feed,
                source,
                first,
                tuple(boundaries[first : last + 1]),
                tuple(boundaries_s[first : last + 1]),
                tuple(times[boundaries[first] : boundaries[last] + 1].tolist()),
                tuple(sampled_frames[low:high].tolist()),
                (int(sampled_frames[low - 1]), float(times[sampled_frames[low - 1]])) if low else None,
                keyframe,
                packets,
                projection=frame_index.projection,
            )
        )
    return clips


def make_single_frame_clip(source: str, frame_index: FrameIndex, index: int) -> VideoClip:
    """Returns a clip that decodes only the packets that frame `index` needs."""
    keyframe, packets = Keyframe(None, 0), None
    if (order := frame_index.packets) is not None:
        earlier_keyframes = [
            (packet_index, keyframe) for packet_index, keyframe in frame_index.keyframes if order[packet_index] <= index
        ]
        first, keyframe = earlier_keyframes[-1] if earlier_keyframes else (0, keyframe)
        packets = _slice_packets(order, first, int(np.argmax(order == index)))
    times_s = tuple(frame_index.times_s[index : index + 2])
    return VideoClip("", source, 0, (index, index + 1), times_s, times_s, (index,), None, keyframe, packets)


def _slice_packets(order: np.ndarray, first: int, last: int) -> tuple[int, ...]:
    """Includes the packet after `last` if it is no frame of its own, as it may be the second field of `last`."""
    has_second_field = last + 1 < len(order) and order[last + 1] < 0
    return tuple(order[first : last + 1 + has_second_field].tolist())


def _find_first_indices(cells: np.ndarray) -> np.ndarray:
    return np.flatnonzero(np.diff(cells, prepend=-1))


def _find_clip_starts(
    frame_index: FrameIndex, boundaries: list[int], sampled_frames: np.ndarray
) -> list[tuple[int, tuple[int, Keyframe]]]:
    """Returns the windows that start a clip, each with a keyframe that also precedes the previous sampled frame."""
    starts = [(0, (0, Keyframe(None, 0)))]
    for start in frame_index.keyframes:
        assert frame_index.packets is not None
        overlap = np.searchsorted(sampled_frames, frame_index.packets[start[0]])
        window = (
            bisect.bisect_right(boundaries, sampled_frames[overlap])
            if overlap < len(sampled_frames)
            else len(boundaries)
        )
        if (
            window < len(boundaries) - 1
            and frame_index.times_s[boundaries[window]] >= frame_index.times_s[boundaries[starts[-1][0]]] + CLIP_S
        ):
            starts.append((window, start))
    return [*starts, (len(boundaries) - 1, starts[0][1])]
