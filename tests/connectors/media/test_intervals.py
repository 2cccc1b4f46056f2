"""The windows of a feed tile its time, and only intact, changing frames make one searched: recorded and live alike."""

import math
import threading
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest
from generated_video import (
    NonBlockingEvent,
    list_gaps,
    make_times,
    relay_windows,
    render_water,
    scan_windows,
    watch_windows,
    write_video,
)

from seaspot.connectors.media import clip_schedule
from seaspot.connectors.media.frame_reader import load_frame_index, read_frame
from seaspot.schemas.pose import TelemetrySettings
from seaspot.schemas.unsearched import UnsearchedReason
from seaspot.schemas.window import WINDOW_S
from seaspot.streaming.feed import LiveFeed
from seaspot.streaming.sources.file_replay import replay_file


@pytest.fixture(params=[scan_windows, watch_windows])
def read_windows(request):
    return request.param


@pytest.mark.parametrize("fps", [0.2, 6, math.inf])
def test_hole_is_a_gap_with_exact_ends(tmp_path, read_windows, fps):
    path = write_video(tmp_path / "a.mp4", [time_s for time_s in make_times(9) if not 2.2 <= time_s < 4.4])
    [(reason, start_s, end_s)] = list_gaps(read_windows(path, fps))
    assert (reason, end_s) == (UnsearchedReason.NO_FRAMES, 4.4)
    assert start_s == pytest.approx(2.2, abs=0 if read_windows is scan_windows else 1 / 6)


@pytest.mark.parametrize("fps", [0.3, 6])
@pytest.mark.parametrize(
    ("rate", "times_s"),
    [
        (1, make_times(12, 1)),
        (1, np.append(0, np.arange(8) + 1 / 3)),  # the first interval is short
        (2, make_times(8, 2)),
        (Fraction(1, 5), make_times(40, 0.2)),
        (30, make_times(12, 1)),  # the header's rate is wrong
        (30, np.random.default_rng(0).choice([1, 1, 2, 4, 8], 50).cumsum() / 30),
    ],
)
def test_low_or_variable_frame_rate_is_no_gap(tmp_path, read_windows, rate, times_s, fps):
    assert list_gaps(read_windows(write_video(tmp_path / "a.mkv", times_s, rate=rate), fps)) == []


def test_short_live_losses_are_gaps_and_count_as_dropped(tmp_path):
    path = write_video(tmp_path / "a.ts", make_times(6.5), is_lost=lambda time_s: time_s % 2 >= 0.5, g="15")
    windows = watch_windows(path)
    assert list_gaps(windows) == [(UnsearchedReason.NO_FRAMES, start_s + 0.5, start_s + 2) for start_s in (0, 2, 4)]
    assert sum(window.frames_dropped for window in windows) == 3 * 9
    assert sum(window.frames_read for window in windows) == 60 + 3 * 9


@pytest.mark.parametrize("name", ["a.ts", "a.mp4"])
def test_frames_predicted_from_a_lost_frame_are_damaged_until_the_next_keyframe(tmp_path, read_windows, name):
    path = write_video(tmp_path / name, make_times(4), is_lost=lambda time_s: 0.55 < time_s < 0.65, g="60")
    assert list_gaps(read_windows(path)) == [(UnsearchedReason.DAMAGED, 0.5, 2.0)]


def test_stream_joined_before_its_keyframe_starts_with_a_gap(tmp_path, read_windows):
    path = write_video(tmp_path / "a.ts", make_times(4), is_lost=lambda time_s: time_s < 0.5, g="60")
    assert [gap[1:] for gap in list_gaps(read_windows(path))] == [(0, 1.5)]


@pytest.mark.parametrize("is_at_start", [True, False])
def test_unreadable_start_or_end_of_a_file_is_listed(tmp_path, is_at_start):
    path = write_video(tmp_path / "a.ts", make_times(4), crf="5")
    data = path.read_bytes()
    lost_bytes = len(data) // 2 // 188 * 188
    null_packets = b"\x47\x1f\xff\x10".ljust(188) * (lost_bytes // 188)
    assert load_frame_index(str(path)).gaps == ()
    parts = (
        (data[: 3 * 188], null_packets, data[lost_bytes:]) if is_at_start else (data[:lost_bytes], bytes(lost_bytes))
    )
    (damaged_path := tmp_path / "b.ts").write_bytes(b"".join(parts))
    assert [gap.code for gap in load_frame_index(str(damaged_path)).gaps] == [UnsearchedReason.DAMAGED]


def test_stopped_playback_leaves_the_rest_of_the_file_as_a_gap(tmp_path):
    windows = watch_windows(write_video(tmp_path / "a.mp4", make_times(4)), stop=NonBlockingEvent(wait_count=30))
    assert list_gaps(windows) == [(UnsearchedReason.INTERRUPTED, 1.0, 4.0)]


def test_file_shorter_than_its_header_has_a_gap_to_the_stated_end(tmp_path):
    data = write_video(tmp_path / "whole.mkv", make_times(4)).read_bytes()
    (path := tmp_path / "cut.mkv").write_bytes(data[: len(data) // 2])
    [gap] = load_frame_index(str(path)).gaps
    assert (gap.code, gap.start_s) == (UnsearchedReason.TRUNCATED, scan_windows(path)[-1].end_s)
    assert gap.end_s == pytest.approx(4, abs=0.05)
    assert list_gaps(watch_windows(path)) == [pytest.approx((gap.code, gap.start_s, gap.end_s), abs=1 / 6)]


@pytest.mark.parametrize("disturbance", ["none", "noise", "clock", "keyframes"])
def test_frozen_video_is_a_gap_and_is_not_analyzed(tmp_path, read_windows, disturbance):
    rng = np.random.default_rng(0)

    def render(time_s):
        image = render_water(1.15 if 1.15 <= time_s < 4 else time_s, (384, 216), contrast=8).astype(np.float32)
        if disturbance == "noise":
            image += rng.normal(0, 2, image.shape)
        image = image.clip(0, 255).astype(np.uint8)
        if disturbance == "clock":
            cv2.putText(image, f"12:00:{time_s:06.3f}", (8, 26), cv2.FONT_HERSHEY_SIMPLEX, 0.7, 255, 2)
        return image

    options = {"crf": "32", "g": "7"} if disturbance == "keyframes" else {}
    windows = read_windows(write_video(tmp_path / "a.mp4", make_times(5, 12), render, rate=12, **options))
    [(reason, start_s, end_s)] = list_gaps(windows)
    assert (reason, end_s) == (UnsearchedReason.FROZEN, 4)
    assert start_s == (1 if read_windows is scan_windows else 1.5)  # a live window does not wait for the next frame
    assert not [frame for window in windows for frame in window.frames if 1.5 <= frame.time_s < 4]


@pytest.mark.parametrize("fps", [1, 6, math.inf])
@pytest.mark.parametrize(
    ("rate", "render"),
    [
        (15, lambda time_s: render_water(time_s, (384, 216), contrast=1.5)),
        (12, lambda time_s: render_water(math.floor(time_s * 6 + 0.01) / 6)),
        (30, lambda time_s: render_water(math.floor(time_s * 5 + 0.01) / 5)),
        (2, lambda time_s: render_water(math.floor(time_s))),
    ],
    ids=["calm water", "each frame twice", "each frame six times", "each frame twice at a low rate"],
)
def test_calm_water_and_doubled_frames_are_not_frozen(tmp_path, read_windows, rate, render, fps):
    assert list_gaps(read_windows(write_video(tmp_path / "a.mp4", make_times(3, rate), render, rate=rate), fps)) == []


def test_still_image_is_analyzed_for_one_window_and_can_be_read_again(tmp_path, read_windows):
    path = write_video(tmp_path / "a.mp4", make_times(2), lambda time_s: render_water(0))
    windows = read_windows(path)
    assert list_gaps(windows) == [(UnsearchedReason.FROZEN, 0, 2)]
    assert [len(window.frames) for window in windows if window.frames] == [3]
    assert read_frame(str(path), 50).width == 96


@pytest.mark.parametrize(("rotation", "expected"), [(0, 4 / 3), (90, 3 / 4)])
def test_pixel_aspect_is_that_of_the_upright_image(tmp_path, read_windows, rotation, expected):
    def configure(stream):
        stream.cctx.sample_aspect_ratio = Fraction(4, 3)
        stream.set_display_rotation(rotation)

    [window] = read_windows(write_video(tmp_path / "a.mp4", make_times(0.5), configure=configure))
    assert (window.pixel_aspect, window.is_equirectangular) == (pytest.approx(expected), False)


def test_second_video_stream_is_listed_and_a_thumbnail_is_not(tmp_path):
    with av.open(path := tmp_path / "a.mkv", "w") as container:
        streams = [container.add_stream("mjpeg", 10, width=side, height=side) for side in (64, 32, 32)]
        for stream in streams:
            stream.cctx.pix_fmt = "yuvj420p"
        for stream, frame_count in zip(streams, (5, 1, 5), strict=True):
            for index in range(frame_count):
                frame = av.VideoFrame.from_ndarray(np.zeros((32, 32), np.uint8), "gray")
                frame.pts = index
                container.mux(stream.encode(frame))
    [gap] = load_frame_index(str(path)).gaps
    assert gap.code == UnsearchedReason.UNSUPPORTED
    assert "-map 0:2" in gap.reason


def test_clean_real_video_has_no_gap(real_data_directory):
    for name in ("DJI_0915_0002_40m_2", "empty_glint", "lake_with_log"):
        assert list_gaps(scan_windows(real_data_directory / "clips" / f"{name}.mp4")) == []


@pytest.mark.parametrize("seed", [*range(12), 36])  # in 36, a clip starts at the last frame of a freeze
def test_faulty_intervals_are_gaps_to_within_a_window(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(clip_schedule, "CLIP_S", 4)
    rng = np.random.default_rng(seed)
    rate, fps = int(rng.choice([1, 2, 5, 12, 25])), float(rng.choice([2, 4, 6, math.inf]))
    # One fault in each 8 s, so that the stream recovers between them.
    faults = {
        str(kind): (start_s := 8 * index + rng.uniform(2, 3), start_s + rng.uniform(0.3, 3.5))
        for index, kind in enumerate(rng.permutation(["dropout", "loss", "freeze"]))
    }

    def is_during(kind, time_s):
        return faults[kind][0] <= time_s < faults[kind][1]

    def render(time_s):
        return render_water(faults["freeze"][0] if is_during("freeze", time_s) else time_s)

    times_s = make_times(24, rate)
    lost_s = {t for t in times_s if is_during("dropout", t) or (is_during("loss", t) and rng.random() < 0.5)}
    path = write_video(
        tmp_path / str(rng.choice(["a.ts", "a.mkv"])),
        times_s,
        render,
        rate=rate,
        is_lost=lambda time_s: round(time_s * rate) / rate in lost_s,
        bf=str(rng.choice([0, 2])),
    )
    repeats_s = [time_s for time_s in times_s if is_during("freeze", time_s)][1:]
    fresh_s = np.array(sorted(set(times_s) - lost_s - set(repeats_s)))
    for windows in (scan_windows(path, fps), watch_windows(path, fps), relay_windows(path, fps)):
        gaps = list_gaps(windows)
        assert windows[-1].end_s == pytest.approx(24, abs=WINDOW_S)
        for window in (window for window in windows if not window.unsearched_reason):
            for time_s in np.linspace(window.start_s, window.end_s, 10):
                latest_fresh_s = fresh_s[fresh_s <= time_s + 0.002][-1]
                assert time_s - latest_fresh_s <= 1 / rate + WINDOW_S + 1 / fps + 0.002
        for _, start_s, end_s in gaps:  # damage lasts until the next keyframe, a second later
            assert any(first_s - 1 <= start_s and end_s <= last_s + 1 + WINDOW_S for first_s, last_s in faults.values())


def test_spherical_metadata_marks_a_window_as_equirectangular(tmp_path, read_windows):
    data = bytearray(write_video(path := tmp_path / "a.mp4", make_times(0.5)).read_bytes())
    tags = {"Spherical": "true", "Stitched": "true", "StitchingSoftware": "test", "ProjectionType": "equirectangular"}
    xml = "".join(f"<GSpherical:{name}>{value}</GSpherical:{name}>" for name, value in tags.items())
    payload = b"uuid" + bytes.fromhex("ffcc8263f8554a938814587a02521fdd") + xml.encode()
    box = (len(payload) + 4).to_bytes(4) + payload
    for parent in (b"moov", b"trak"):
        start = data.rindex(parent) - 4
        size = int.from_bytes(data[start : start + 4])
        data[start : start + 4] = (size + len(box)).to_bytes(4)
    path.write_bytes(data[: start + size] + box + data[start + size :])
    assert [window.is_equirectangular for window in read_windows(path)] == [True]


def test_direct_feed_that_is_silent_when_the_watch_stops_ends_with_a_gap(tmp_path):
    segments = replay_file(write_video(tmp_path / "a.mp4", make_times(1)), TelemetrySettings(), NonBlockingEvent())
    feed, windows = LiveFeed("feed", "source", 6, math.inf, threading.Event()), []
    feed.start([*((100.0, segment) for segment in segments), (104.0, None)], lambda: None)
    while not feed.has_ended:
        if waiting := feed.pop_batch():
            windows.append(waiting.frame_batch.window)
            feed.mark_stored()
    assert list_gaps(windows) == [(UnsearchedReason.NO_FRAMES, 1, 4.97)]
