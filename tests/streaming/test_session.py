import random
from copy import replace

import pytest

from seaspot.schemas import serialization
from seaspot.schemas.events import InputSkipped, Notice, is_end_of_feed_marker
from seaspot.schemas.frame_batch import FrameBatch
from seaspot.schemas.unsearched import UnsearchedReason
from seaspot.streaming.brokers.messages import decode_chunk, encode_messages, split_into_clips
from seaspot.streaming.brokers.session import UplinkSession
from seaspot.streaming.brokers.skip_log import SkipLog
from seaspot.streaming.sampler import LiveSampler


@pytest.fixture
def skip_log(tmp_path):
    return SkipLog(str(tmp_path / "skips"))


def split_into_chunks(clips):
    return [
        list(map(decode_chunk, encode_messages("a", "1", clip_index, clip, 2000)))
        for clip_index, clip in enumerate(clips)
    ]


def run_session(chunks, skip_log, fps=6, restore_state=False, session=None):
    """With `restore_state`, every chunk goes to a new worker, which has only the stored state."""
    session, decoders, outputs, history_lengths = session or UplinkSession("a/1", "a", fps), [], [], []
    for chunk in chunks:
        session.add(chunk)
        outputs += session.advance(decoders, skip_log)
        history_lengths.append(len(session.history))
        if restore_state:
            session, decoders = serialization.decode(serialization.encode(session), UplinkSession), []
    return [output for output in outputs if not isinstance(output, Notice)], session, history_lengths


def get_content(batch):
    return batch.window, [image.y.tobytes() for image in batch.images]


@pytest.mark.parametrize(
    ("fps", "rate", "gop", "b_frames"), [(6, 30, 20, 2), (6, 25, 13, 0), (1, 30, 30, 3), (30, 30, 15, 2)]
)
def test_session_resumes_from_its_state_on_any_worker(
    write_test_video, read_segments, skip_log, fps, rate, gop, b_frames
):
    clips = list(
        split_into_clips(read_segments(write_test_video(frame_count=200, rate=rate, g=str(gop), bf=str(b_frames))))
    )
    sampler = LiveSampler("a/1/0", "a", fps)
    expected = [*(batch for clip in clips for batch in sampler.decode_segment(clip)), *sampler.finish()]
    chunks = [chunk for clip in split_into_chunks(clips) for chunk in clip]
    (*cached, end), session, history_lengths = run_session(chunks, skip_log, fps)
    (*restored, _), _, _ = run_session(chunks, skip_log, fps, restore_state=True)
    assert list(map(get_content, cached)) == list(map(get_content, restored)) == list(map(get_content, expected))
    assert [output.previous and output.previous[1] for output in restored] == [
        output.previous and output.previous[1] for output in cached
    ]
    assert is_end_of_feed_marker(end.window)
    assert max(history_lengths) <= 5 < len(clips)
    assert len(serialization.encode(session)) < 200


def test_session_ignores_duplicates_and_restores_order(write_test_video, read_segments, skip_log):
    chunks = [
        chunk
        for clip in split_into_chunks(split_into_clips(read_segments(write_test_video(frame_count=100))))
        for chunk in clip
    ]
    shuffled = random.Random(0).sample(chunks * 2, 2 * len(chunks))
    assert list(map(get_content, run_session(shuffled, skip_log)[0])) == list(
        map(get_content, run_session(chunks, skip_log)[0])
    )


def test_session_reports_a_skipped_clip_as_a_gap_and_searches_it_when_it_arrives(
    write_test_video, read_segments, skip_log
):
    first, late, *rest = split_into_chunks(split_into_clips(read_segments(write_test_video(frame_count=100))))
    before, session, _ = run_session([*first, *(chunk for clip in rest for chunk in clip)], skip_log)
    assert session.is_blocked
    windows = [
        output.window
        for output in [*before, *session.advance([], skip_log, skip_missing=True)]
        if isinstance(output, FrameBatch)
    ]
    assert [output.unsearched_reason for output in windows if output.unsearched_reason] == [UnsearchedReason.NO_FRAMES]
    afterwards = [output.window for output in run_session(late * 2, skip_log, session=session)[0]]
    assert {output.feed for output in afterwards} == {"a/1/1"}
    assert sum(output.frames_read for output in windows + afterwards) == 100


def test_session_reports_a_damaged_clip_and_continues(write_test_video, read_segments, skip_log):
    clips = split_into_chunks(split_into_clips(read_segments(write_test_video(frame_count=100))))
    clips[1] = [replace(clips[1][0], chunk_count=1, data=b"\xc1")]
    outputs = run_session([chunk for clip in clips for chunk in clip], skip_log)[0]
    assert [output.code for output in outputs if isinstance(output, InputSkipped)] == ["damaged"]
    windows = [output.window for output in outputs if isinstance(output, FrameBatch)]
    assert sum(window.frames_read - window.frames_dropped for window in windows) == 80
    assert [window.frames_dropped for window in windows if window.unsearched_reason] == [4]


def test_replay_repeats_the_windows_of_the_first_attempt_whenever_its_timers_fire(
    write_test_video, read_segments, tmp_path
):
    clips = split_into_chunks(split_into_clips(read_segments(write_test_video(frame_count=120))))

    def run_attempt(order, timer_steps, skip_log):
        session, decoders, outputs = UplinkSession("a/1", "a", 6), [], []
        for step, clip_index in enumerate(order):
            for chunk in clips[clip_index]:
                session.add(chunk)
            outputs += session.advance(decoders, skip_log)
            if step in timer_steps:
                outputs += session.advance(decoders, skip_log, skip_missing=True)
        windows = [output.window for output in outputs if isinstance(output, FrameBatch)]
        return {(window.feed, window.sequence): window for window in windows}

    for seed in range(6):
        rng, skip_log = random.Random(seed), SkipLog(str(tmp_path / str(seed)))
        order = sorted(range(len(clips)), key=lambda index: index + rng.uniform(0, 4))
        first, replay = (run_attempt(order, rng.sample(range(len(clips)), 3), skip_log) for _ in range(2))
        assert first == replay
        assert sum(window.frames_read - window.frames_dropped for window in first.values()) == 120
