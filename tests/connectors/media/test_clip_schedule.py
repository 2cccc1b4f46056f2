import math

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from seaspot.connectors.media.clip_schedule import schedule_clips
from seaspot.connectors.media.frame_index import FrameIndex
from seaspot.connectors.media.sampling import WINDOW_PIXELS, find_holes
from seaspot.schemas.clip import Keyframe


@given(
    seed=st.integers(0, 1000),
    frames=st.integers(1, 3000),
    period_s=st.sampled_from([1 / 60, 1 / 29.97, 0.2, 1]),
    keyframe_every=st.integers(1, 400),
    fps=st.sampled_from([0.3, 2, 6, 25, math.inf]),
    pixels=st.sampled_from([10**5, 8 * 10**6, 10**8]),
)
def test_schedule_clips_covers_each_frame_once_with_independent_clips(
    seed, frames, period_s, keyframe_every, fps, pixels
):
    times = np.append(0, np.random.default_rng(seed).uniform(0.5, 1.5, frames).cumsum() * period_s)
    keyframes = [(index, Keyframe(index, index)) for index in range(0, frames, keyframe_every)]
    frame_index = FrameIndex(times, np.arange(frames), keyframes, pixels)
    clips = schedule_clips("feed", "file", frame_index, fps)

    assert [frame for clip in clips for frame in range(clip.window_boundaries[0], clip.window_boundaries[-1])] == list(
        range(frames)
    )
    assert [clip.sequence for clip in clips] == np.cumsum([0, *(clip.window_count for clip in clips[:-1])]).tolist()
    sampled_frames = [frame for clip in clips for frame in clip.sampled_frames]
    hole_count = len(find_holes(times[:-1], frame_index.period_s))  # the frame after a hole is always sampled
    assert (
        sampled_frames == list(range(frames))
        if fps == math.inf
        else len(sampled_frames) <= times[-1] * fps + 2 + hole_count
    )
    assert np.diff(times[sampled_frames]).max(initial=0) <= 1 / fps + 1.5 * period_s
    for clip in clips:
        assert {*clip.sampled_frames, *(clip.previous or ())[:1]} <= set(clip.packets)
        in_each_window = np.diff(np.searchsorted(clip.sampled_frames, clip.window_boundaries))
        assert in_each_window.max() <= max(1, WINDOW_PIXELS // pixels)
        assert ((in_each_window == 0) == (np.diff(clip.window_boundaries) == 0)).all()  # only a hole has no due frame
        assert (np.diff(clip.boundaries_s) > 0).all()
    assert [clip.boundaries_s[0] for clip in clips] == [0, *(clip.boundaries_s[-1] for clip in clips[:-1])]
    assert clips[-1].boundaries_s[-1] == times[-1]


def test_find_holes_tells_heavy_loss_from_a_time_lapse():
    assert find_holes(np.arange(0, 40, 2.0), nominal_period_s=2.0) == {}
    assert find_holes(np.array([0, 2, 6, 8, 11, 13, 16.0]), nominal_period_s=2.5)[6] == 14
