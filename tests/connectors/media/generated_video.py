"""Writes small videos with faults, and reads their windows by each path that video can take."""

import itertools
import math
import threading
from fractions import Fraction

import av
import cv2
import numpy as np

from seaspot.connectors.media import clip_schedule
from seaspot.connectors.media.decoder import decode_clip
from seaspot.connectors.media.frame_reader import load_frame_index, open_local
from seaspot.schemas.pose import TelemetrySettings
from seaspot.streaming.brokers.messages import decode_chunk, encode_messages, split_into_clips
from seaspot.streaming.brokers.session import UplinkSession
from seaspot.streaming.brokers.skip_log import SkipLog
from seaspot.streaming.sampler import LiveSampler
from seaspot.streaming.sources.file_replay import replay_file


class NonBlockingEvent(threading.Event):
    """Makes `replay_file` run without waiting, and is set after `wait_count` waits."""

    def __init__(self, wait_count=math.inf):
        super().__init__()
        self.wait_count = wait_count

    def wait(self, timeout=None):
        self.wait_count -= 1
        return self.wait_count < 0


def render_water(time_s, size=(96, 64), contrast=25.0):
    """Returns a gray image of ripples. Each has its own frequency, so the image never recurs."""
    rng, shape = np.random.default_rng(0), (size[1] // 4, size[0] // 4)
    ripples = 2 * np.sin(rng.uniform(3, 6, shape) * time_s + rng.uniform(0, 2 * math.pi, shape))
    return 110 + contrast * cv2.resize(ripples, size)


def write_video(path, times_s, render=render_water, rate=30, is_lost=lambda time_s: False, configure=None, **options):
    """Encodes `render(time_s)` for each time, and leaves out the packets for which `is_lost(time_s)` holds."""
    with av.open(path, "w") as container:
        defaults = {"preset": "veryfast", "g": str(math.ceil(rate)), "sc_threshold": "0", "bf": "0", "threads": "1"}
        stream = container.add_stream("libx264", Fraction(rate), defaults | options)
        stream.cctx.height, stream.cctx.width = render(0).shape
        stream.cctx.time_base = Fraction(1, 600)
        if configure:
            configure(stream)
        for time_s in [*times_s, None]:
            frame = None
            if time_s is not None:
                frame = av.VideoFrame.from_ndarray(render(time_s).clip(0, 255).round().astype(np.uint8), "gray")
                frame.pts, frame.time_base = round(600 * time_s), Fraction(1, 600)
            container.mux([packet for packet in stream.encode(frame) if not is_lost(packet.pts * packet.time_base)])
    return path


def make_times(duration_s, rate=30):
    return np.arange(round(duration_s * rate)) / rate


def scan_windows(path, fps=6):
    clips = clip_schedule.schedule_clips("feed", str(path), load_frame_index(str(path)), fps)
    return [batch.window for clip in clips for batch in decode_clip(clip, open_local)]


def watch_windows(path, fps=6, stop=None):
    sampler, segments = (
        LiveSampler("feed", str(path), fps),
        replay_file(path, TelemetrySettings(), stop or NonBlockingEvent()),
    )
    batch = [batch for segment in segments for batch in sampler.decode_segment(segment)]
    return [batch.window for batch in (*batch, *sampler.finish())]


def relay_windows(path, fps=6):
    """Sends the video through a broker's messages to a cluster, where every clip goes to a new worker."""
    session, outputs = UplinkSession("feed/1", str(path), fps), []
    for number, clip in enumerate(split_into_clips(replay_file(path, TelemetrySettings(), NonBlockingEvent()))):
        session.add(decode_chunk(*encode_messages("feed", "1", number, clip, 10**6)))
        outputs += session.advance([], SkipLog(f"{path}.skips"))
    return [output.window for output in outputs if hasattr(output, "window")]


def list_gaps(windows):
    """Returns (reason, start_s, end_s) for each run of unsearched windows, having checked that windows tile time."""
    assert [window.start_s for window in windows] == [0, *(window.end_s for window in windows[:-1])]
    assert [window.sequence for window in windows] == list(range(len(windows)))
    assert all(window.frames or window.unsearched_reason or window.start_s == window.end_s for window in windows)
    runs = [list(run) for reason, run in itertools.groupby(windows, lambda window: window.unsearched_reason) if reason]
    return [(run[0].unsearched_reason, round(run[0].start_s, 2), round(run[-1].end_s, 2)) for run in runs]
