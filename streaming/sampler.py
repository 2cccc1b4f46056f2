"""Cuts a live feed into windows that tile its time, choosing the frames that a scan of the same video would."""

import bisect
import itertools
import math
from collections.abc import Iterable, Iterator

from ..connectors.media.assembly import Sample, assemble_frame_batch, make_sample
from ..connectors.media.freeze import FreezeDetector
from ..connectors.media.sampling import (
    PERIOD_HISTORY_LENGTH,
    ROUNDING_S,
    compute_grid_cell,
    compute_hole_start_s,
    estimate_period_s,
    is_hole,
    split_window,
)
from ..geo.flight_log import FlightLog
from ..schemas.clip import Projection
from ..schemas.frame_batch import FrameBatch
from ..schemas.pose import Pose
from ..schemas.unsearched import UnsearchedReason
from ..schemas.window import WINDOW_S, Window
from .decoder import LiveDecoder, TimedFrame
from .segment import StreamGap, StreamSegment

POSE_RETENTION_S = 15.0
POSE_HOLD_S = 2.5  # the next pose is still to come, and DJI's Cloud API sends one every 2 s
PERIOD_ROUNDING = 0.1  # in periods: the error of a predicted frame time, where timestamps are whole milliseconds


class LiveSampler:
    """Frames read are those that arrived, decodable or not, and the due frames that timestamps show to be missing."""

    def __init__(self, feed: str, source: str, fps: float) -> None:
        self._feed, self._source, self._fps = feed, source, fps
        self._decoder: LiveDecoder | None = None
        self._freeze_detector = FreezeDetector()
        self._sequences = itertools.count()
        self.frame_count = 0  # that arrived
        self._assigned_frame_count = 0  # of those, in closed windows
        self._missing_frame_count = 0  # due and never received, since the last window was closed
        self._samples: list[Sample] = []  # of the open window
        self._poses: list[Pose] = []
        self._times_s: list[float] = []  # of the latest frames
        self.end_s: float | None = None  # of the last window

    @property
    def history_start_s(self) -> float:
        """A new sampler that is given the feed from this time on reaches the state of this one.

        That takes two windows, as a first window is cut differently, and the frame times that set the frame period.
        """
        if self.end_s is None:
            return -1
        return min(self.end_s - 2 * WINDOW_S - 1 / self._fps, self._times_s[0])

    def decode_segment(self, segment: StreamSegment, is_behind: bool = False) -> Iterator[FrameBatch]:
        """With `is_behind`, packets are only counted, up to the next keyframe."""
        for pose in segment.poses:
            if not self._poses or pose.time_s > self._poses[-1].time_s:
                self._poses.append(pose)
        if segment.gap:
            yield from self._add_stream_gap(segment.gap)
        if segment.format and not (self._decoder and self._decoder.format == segment.format):
            yield from self._flush_decoder()
            self._decoder = LiveDecoder(segment.format, self._fps)
        if self._decoder:
            for packet in segment.packets:
                yield from self._add_frames(self._decoder.decode_packet(packet, is_behind))

    def finish(self, idle_s: float = 0) -> Iterator[FrameBatch]:
        """Closes the last window. `idle_s` is how long the feed has been waited for since its last packet."""
        yield from self._flush_decoder()
        yield from self.close_window()
        if self._times_s and is_hole(idle_s, self._estimate_period_s()):
            yield from self._add_gap(self._times_s[-1] + idle_s)
        if self.frame_count > self._assigned_frame_count:  # skipped by rate, after a window that did not wait for them
            assert self.end_s is not None
            yield FrameBatch(self._create_window(self.end_s, self.end_s, self.frame_count))

    def close_window(self, end_s: float | None = None, next_sample: Sample | None = None) -> Iterator[FrameBatch]:
        """Ends the open window at `end_s`, by default the end of the latest frame."""
        samples, self._samples = self._samples, []
        if not samples:
            return
        end_s = compute_hole_start_s(self._times_s[-1], self._estimate_period_s()) if end_s is None else end_s
        pixel_count = max((sample.image.y.size for sample in samples if sample.image), default=1)
        flight_log = FlightLog(tuple(self._poses), hold_s=POSE_HOLD_S)
        for first, stop in itertools.pairwise([*split_window(len(samples), pixel_count), len(samples)]):
            start_s = samples[0].time_s if self.end_s is None else self.end_s
            following_sample, part_end = next_sample, (end_s, self.frame_count)
            if stop < len(samples):
                following_sample, part_end = samples[stop], (samples[stop].time_s, samples[stop].number - 1)
            window = self._create_window(start_s, *part_end)
            yield assemble_frame_batch(window, samples[first:stop], flight_log, following_sample)
        del self._poses[: bisect.bisect(self._poses, end_s - POSE_RETENTION_S, key=lambda pose: pose.time_s)]

    def _flush_decoder(self) -> Iterator[FrameBatch]:
        if self._decoder:
            yield from self._add_frames(self._decoder.flush_frames())

    def _add_stream_gap(self, gap: StreamGap) -> Iterator[FrameBatch]:
        yield from self.finish()
        yield from self._add_gap(gap.until_s, gap.reason, gap.cause if gap.reason else None)

    def _add_gap(
        self, end_s: float, reason: UnsearchedReason | None = None, detail: str | None = None
    ) -> Iterator[FrameBatch]:
        if self.end_s is not None and end_s > self.end_s + ROUNDING_S:
            window = self._create_window(self.end_s, end_s, self.frame_count)
            yield FrameBatch(window).mark_unsearched(reason or UnsearchedReason.NO_FRAMES, detail)

    def _add_frames(self, frames: Iterable[TimedFrame]) -> Iterator[FrameBatch]:
        for frame in frames:
            time_s, is_sampled = frame.time_s, True
            if self._times_s:
                last_s, period_s = self._times_s[-1], self._estimate_period_s()
                time_s = max(time_s, last_s)
                follows_hole = is_hole(time_s - last_s, period_s)
                if follows_hole:
                    yield from self.close_window()
                self._missing_frame_count += self._count_missing_frames(last_s, time_s, period_s)
                if follows_hole:
                    yield from self._add_gap(time_s)
                elif self._fps != math.inf:
                    is_sampled = compute_grid_cell(time_s, self._fps) > compute_grid_cell(last_s, self._fps)
            sample = self._make_sample(frame, time_s) if is_sampled else None
            if sample and self._starts_window(sample):
                yield from self.close_window(time_s, sample)
            self._times_s = [*self._times_s[-2 * PERIOD_HISTORY_LENGTH :], time_s]
            self.frame_count += 1
            if sample:
                self._samples.append(sample)
            # The tracker reads the first window's length, so that one waits until it is known exactly.
            if self._samples and self.end_s is not None and (end_s := self._predict_end_s(time_s)):
                yield from self.close_window(end_s)

    def _count_missing_frames(self, last_s: float, time_s: float, period_s: float) -> int:
        """Counts the frames that were due between two that arrived, unless a stream gap has accounted for that time."""
        if self.end_s is not None and self.end_s >= time_s - ROUNDING_S:
            return 0
        missing_count = round((time_s - last_s) / period_s) - 1
        if missing_count > 0 and self._fps != math.inf:
            missing_count = min(
                missing_count, int(compute_grid_cell(time_s, self._fps) - compute_grid_cell(last_s, self._fps)) - 1
            )
        return max(missing_count, 0)

    def _make_sample(self, frame: TimedFrame, time_s: float) -> Sample:
        if isinstance(frame.content, UnsearchedReason):
            return Sample(self.frame_count + 1, time_s, frame.content)
        assert self._decoder
        stream_format = self._decoder.format
        projection = Projection(self._decoder.pixel_aspect, stream_format.is_equirectangular)
        return make_sample(
            frame.content, self.frame_count + 1, time_s, projection, self._freeze_detector, stream_format.quarter_turns
        )

    def _starts_window(self, sample: Sample) -> bool:
        if not self._samples:
            return False
        shapes = {other.image.y.shape for other in (sample, *self._samples) if other.image}
        first_cell = compute_grid_cell(self._samples[0].time_s, 1 / WINDOW_S)
        return len(shapes) > 1 or bool(compute_grid_cell(sample.time_s, 1 / WINDOW_S) > first_cell)

    def _predict_end_s(self, time_s: float) -> float | None:
        """Returns when the next frame will be due, if that is soon and in another window: an alert need not wait."""
        if self._fps == math.inf:
            return None
        cell_end_s = float(compute_grid_cell(time_s, self._fps) + 1) / self._fps - ROUNDING_S
        if compute_grid_cell(cell_end_s + 1e-9, 1 / WINDOW_S) == compute_grid_cell(
            self._samples[0].time_s, 1 / WINDOW_S
        ):
            return None
        period_s = self._estimate_period_s()
        if cell_end_s - time_s > max(WINDOW_S, period_s):  # a hole may begin before then
            return None
        return time_s + max(1, math.ceil((cell_end_s - time_s) / period_s - PERIOD_ROUNDING)) * period_s

    def _estimate_period_s(self) -> float:
        assert self._decoder
        return estimate_period_s(self._times_s, self._decoder.format.period_s)

    def _create_window(self, start_s: float, end_s: float, last_frame_number: int) -> Window:
        missing_count, arrived_count = self._missing_frame_count, last_frame_number - self._assigned_frame_count
        self._missing_frame_count, self._assigned_frame_count, self.end_s = 0, last_frame_number, max(start_s, end_s)
        return Window(
            self._feed,
            self._source,
            next(self._sequences),
            start_s,
            self.end_s,
            frames_read=arrived_count + missing_count,
            frames_dropped=missing_count,
        )
