import math
import threading
from copy import replace
from fractions import Fraction
from itertools import pairwise

import av
import numpy as np
import pytest

from seaspot.connectors.clip_planner import plan_clips
from seaspot.connectors.media import frame_decoder
from seaspot.connectors.media.decoder import decode_clip
from seaspot.schemas.feed import Feed
from seaspot.schemas.pose import Pose, TelemetrySettings
from seaspot.schemas.unsearched import UnsearchedReason
from seaspot.streaming import feed
from seaspot.streaming.feed import LiveFeed
from seaspot.streaming.sampler import LiveSampler
from seaspot.streaming.segment import CodecParameters, Packet, StreamSegment
from seaspot.streaming.sources import stream_clock
from seaspot.streaming.sources.stream_clock import StreamClock


def sample_segments(segments, fps=6, source="source", behind_indexes=()):
    sampler = LiveSampler("feed", source, fps)
    batches = [
        batch
        for index, segment in enumerate(segments)
        for batch in sampler.decode_segment(segment, index in behind_indexes)
    ]
    return [*batches, *sampler.finish()]


def count_frames(batches):
    windows = [batch.window for batch in batches]
    return tuple(
        map(
            sum,
            zip(*((window.frames_read, len(window.frames), window.frames_dropped) for window in windows), strict=True),
        )
    )


@pytest.mark.parametrize(
    ("fps", "video"),
    [
        (6, {"bf": "3"}),
        (7, {"name": "a.ts", "rate": Fraction(30000, 1001), "bf": "2", "x264-params": "open-gop=1"}),
        (0.7, {"name": "a.mkv", "rate": 25}),
        (math.inf, {"name": "a.mov", "rotation": 90}),
        (6, {"name": "a.avi", "codec": "mpeg4", "bf": "2"}),
        (6, {"name": "a.avi", "codec": "rawvideo"}),
        (6, {"name": "a.wmv", "codec": "wmv2"}),
        (6, {"name": "a.mkv", "codec": "libx265", "x265-params": "log-level=none:pools=none"}),
        (6, {"rate": Fraction(1, 3), "frame_count": 8}),
    ],
)
def test_sampler_matches_the_frames_windows_and_poses_of_a_scan(write_test_video, read_segments, fps, video):
    path = write_test_video(**video)
    path.with_suffix(".csv").write_text("time_s,lat,lon\n" + "".join(f"{t},43.{t:04},7.6\n" for t in range(25)))

    def open_file(name):
        return path.open("rb")

    clips, _ = plan_clips(Feed("feed", (str(path),)), fps, TelemetrySettings(), open_file)
    scanned, watched = (
        [batch for clip in clips for batch in decode_clip(clip, open_file)],
        sample_segments(read_segments(path), fps, str(path)),
    )
    assert scanned[-1].window.frames[0].pose
    assert count_frames(watched) == count_frames(scanned)
    for live, recorded in zip((batch for batch in watched if batch.images), scanned, strict=True):
        assert recorded is scanned[-1] or live.window.end_s == pytest.approx(recorded.window.end_s, abs=0.04)
        assert -0.04 < live.window.start_s - recorded.window.start_s < 0.005
        approximate = {"start_s": 0, "end_s": 0, "frames_read": 0}
        assert replace(live.window, **approximate) == replace(recorded.window, **approximate)
        assert all(np.array_equal(a.y, b.y) for a, b in zip(live.images, recorded.images, strict=True))


def test_sampler_closes_a_window_without_waiting_for_unsampled_frames(write_test_video, read_segments):
    sampler = LiveSampler("feed", "source", 6)
    closed = [
        index
        for index, segment in enumerate(read_segments(write_test_video(bf="0")))
        for _ in sampler.decode_segment(segment)
    ]
    assert closed[:3] == [16, 26, 41]


def test_sampler_counts_corrupt_packets_and_continues(write_test_video, read_segments):
    segments = read_segments(write_test_video(bf="0"))
    for index in range(21, 41):
        segments[index] = replace(segments[index], packets=(replace(segments[index].packets[0], data=b"\xff" * 40),))
    batches = sample_segments(segments)
    assert count_frames(batches) == (90, 14, 4)
    assert [batch.window.unsearched_reason for batch in batches] == [
        None,
        UnsearchedReason.DAMAGED,
        UnsearchedReason.DAMAGED,
        None,
        None,
        None,
        None,
    ]


def test_sampler_skips_to_a_keyframe_when_behind_and_counts_dropped_frames(write_test_video, read_segments):
    batches = sample_segments(read_segments(write_test_video(bf="0")), behind_indexes={24})
    assert count_frames(batches) == (90, 15, 3)
    assert {batch.window.unsearched_reason for batch in batches} == {None, UnsearchedReason.OVERLOADED}


def test_sampler_resumes_after_overload_without_keyframes(write_test_video, read_segments):
    segments = read_segments(write_test_video(frame_count=90, rate=6, bf="0"))[1:]
    batches = sample_segments(
        [replace(segment, packets=(replace(segment.packets[0], is_keyframe=False),)) for segment in segments],
        behind_indexes={3},
    )
    assert batches[-1].images


def test_sampler_does_not_decode_unsampled_non_reference_frames(write_test_video, read_segments, monkeypatch):
    decoded, is_damaged = set(), frame_decoder.is_damaged
    monkeypatch.setattr(frame_decoder, "is_damaged", lambda frame: decoded.add(frame.pts) or is_damaged(frame))
    assert count_frames(sample_segments(read_segments(write_test_video(bf="3", b_strategy="0")))) == (90, 18, 0)
    assert 18 <= len(decoded) < 65


def test_sampler_marks_a_tiny_stream_unsearched(write_test_video):
    with av.open(write_test_video(frame_count=10, side=2, bf="0")) as container:
        packets = [
            Packet(index / 30, not index, bytes(packet))
            for index, packet in enumerate(container.demux())
            if packet.size
        ]
        batches = sample_segments(
            [StreamSegment(CodecParameters.from_stream(container.streams.video[0], 1 / 30), tuple(packets))]
        )
    assert count_frames(batches) == (10, 0, 2)
    assert batches[0].window.unsearched_reason == UnsearchedReason.TOO_SMALL


def test_sampler_starts_a_window_when_the_frame_size_changes(write_test_video, read_segments):
    first, second = (
        read_segments(write_test_video("a.ts", 10, bf="0")),
        read_segments(write_test_video("b.ts", 10, side=48, bf="0"))[1:],
    )
    second = [
        replace(segment, packets=(replace(segment.packets[0], time_s=segment.times_s[0] + 1 / 3),))
        for segment in second
    ]
    batches = sample_segments(first + second)
    assert count_frames(batches) == (20, 4, 0)
    assert [{image.height for image in batch.images} for batch in batches] == [{32}, {48}, {48}]


@pytest.mark.parametrize("capacity_fps", [4, 2, 1])
def test_live_feed_decimates_evenly_under_overload_and_bounds_lag(
    write_test_video, read_segments, monkeypatch, capacity_fps
):
    time_s, free_s, windows, lags = 0.0, 0.0, [], []
    monkeypatch.setattr(feed, "get_monotonic_time", lambda: time_s)
    live, done = LiveFeed("feed", "source", 6, 1.0, threading.Event()), threading.Event()

    def analyze_batches():
        nonlocal free_s
        while free_s <= time_s and (queued := live.pop_batch()):
            windows.append(queued.frame_batch.window)
            free_s = time_s + len(windows[-1].frames) / capacity_fps
            lags.append(free_s - queued.arrived_at)
            live.mark_stored()

    def iter_arrivals():
        nonlocal time_s
        for segment in read_segments(write_test_video(frame_count=720, rate=12, side=16, bf="0"))[1:]:
            time_s = segment.times_s[0]
            analyze_batches()
            yield time_s, segment
        done.set()

    live.start(iter_arrivals(), lambda: None)
    assert done.wait(120)
    times = [frame.time_s for window in windows for frame in window.frames]
    assert len(times) > 0.8 * capacity_fps * times[-1]
    assert max(b - a for a, b in pairwise(times)) <= 2.5 / capacity_fps + 0.5
    assert max(lags) < 2 + 3 / capacity_fps
    assert all(len(window.frames) + window.frames_dropped == 3 for window in windows)
    assert all((window.unsearched_reason == UnsearchedReason.OVERLOADED) == (not window.frames) for window in windows)


@pytest.mark.parametrize(
    "timestamps", [[5, 5.1, 0, 0.1], [5, 5.1, 9e4, 9e4 + 0.1], [None, 7, 7.1, 7.2], [3, 3, 3, 3], [None] * 4]
)
def test_stream_clock_is_continuous_across_timestamp_jumps(timestamps, monkeypatch):
    monkeypatch.setattr(stream_clock, "get_monotonic_time", lambda: 0)
    clock = StreamClock()
    assert [clock.register_packet(timestamp, True, 0.1) for timestamp in timestamps] == pytest.approx(
        [0, 0.1, 0.2, 0.3]
    )


def test_stream_clock_counts_the_whole_outage_when_a_timeout_flushes_the_last_frame(monkeypatch):
    clock, wall_time_s = StreamClock(), 0
    monkeypatch.setattr(stream_clock, "get_monotonic_time", lambda: wall_time_s)
    clock.register_packet(0, True, 0.1)
    wall_time_s = 5
    clock.register_packet(0.1, False, 0.1)
    wall_time_s = 10
    assert clock.mark_link_lost() == pytest.approx(10, abs=0.2)


def test_sampler_holds_a_pose_until_the_next_report_is_overdue(write_test_video, read_segments):
    first_segment, *segments = read_segments(write_test_video(frame_count=40, rate=10, bf="0"))
    batches = sample_segments([replace(first_segment, poses=(Pose(0, 43.2, 7.6),)), *segments], fps=2)
    poses = {round(frame.time_s, 1): frame.pose for batch in batches for frame in batch.window.frames}
    assert poses[2].accuracy.clock_s > 2
    assert poses[3] is None
