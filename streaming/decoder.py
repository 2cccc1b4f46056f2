"""Decodes a live feed's packets. Each packet that has a time gives one result, whether or not it can be decoded."""

import contextlib
import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass

import av
from av.error import FFmpegError
from av.video.codeccontext import VideoCodecContext

from ..connectors.media.container import DECODER_OPTIONS
from ..connectors.media.frame_decoder import DecodedFrame, FrameDecoder
from ..connectors.media.sampling import compute_grid_cell
from ..schemas.unsearched import UnsearchedReason
from ..schemas.window import WINDOW_S
from .segment import CodecParameters, Packet

MAX_PENDING_FRAMES = 64  # that a decoder may hold back, or skip before its next output
MAX_SKIP_S = 10.0  # spent waiting for a keyframe after an overload, as some cameras mark none
SINGLE_THREAD_PIXELS = 2_500_000  # larger frames need threads to keep up, each of which delays the output by a frame


@dataclass(frozen=True)
class TimedFrame:
    time_s: float
    content: DecodedFrame | UnsearchedReason  # the frame, or why there is none


class LiveDecoder:
    """Yields the frames of one stream in presentation order. Frames that `fps` cannot sample may be left undecoded."""

    def __init__(self, stream_format: CodecParameters, fps: float) -> None:
        self.format, self._fps = stream_format, fps
        self._decoder: FrameDecoder | None = None
        self._packet_indexes = itertools.count()
        self._pending: dict[int, TimedFrame] = {}  # by packet index, each with the reason to give if it is not decoded
        self._skip_until_s = -math.inf
        self._last_s: float | None = None

    @property
    def pixel_aspect(self) -> float:
        """The container's value, or else the bitstream's, which is unknown until a keyframe has arrived."""
        return self.format.pixel_aspect or float((self._decoder and self._decoder.context.sample_aspect_ratio) or 1)

    def decode_packet(self, packet: Packet, is_behind: bool) -> Iterator[TimedFrame]:
        """From a packet with `is_behind` to the next keyframe, packets are only counted."""
        time_s = packet.time_s or self._last_s or 0
        if is_behind or packet.is_keyframe:
            self._skip_until_s = time_s + MAX_SKIP_S if is_behind else -math.inf
        if time_s > self._skip_until_s:
            yield from self._decode(packet)
        elif packet.time_s is not None:
            yield from self.flush_frames()
            self._last_s = packet.time_s
            yield TimedFrame(packet.time_s, UnsearchedReason.OVERLOADED)

    def flush_frames(self) -> Iterator[TimedFrame]:
        yield from self._match_frames(self._decoder.flush_frames() if self._decoder else [])
        self._decoder = None
        while self._pending:
            yield self._pop_pending(self._find_earliest())

    def _decode(self, packet: Packet) -> Iterator[TimedFrame]:
        index, frames = next(self._packet_indexes), []
        with contextlib.suppress(FFmpegError, ValueError):
            self._decoder = self._decoder or _create_decoder(self.format)
        if (decoder := self._decoder) and packet.data:
            av_packet = av.Packet(packet.data)
            av_packet.is_keyframe = packet.is_keyframe
            frames = decoder.decode_packet(av_packet, index, self._may_be_sampled(packet.time_s))
        if packet.time_s is not None and not (decoder and decoder.is_second_field):
            is_lead_in = decoder and decoder.is_awaiting_keyframe
            reason = UnsearchedReason.NO_FRAMES if is_lead_in else UnsearchedReason.DAMAGED
            self._pending[index] = TimedFrame(packet.time_s, reason)
        yield from self._match_frames(frames)
        while len(self._pending) > MAX_PENDING_FRAMES:
            yield self._pop_pending(self._find_earliest())

    def _may_be_sampled(self, time_s: float | None) -> bool:
        """False if an earlier frame is in the same grid cell. Packets are reordered, so True is not certain."""
        if time_s is None or self._fps == math.inf or not self.format.has_timestamps:
            return True
        known_s = (self._last_s, *(pending.time_s for pending in self._pending.values()))
        previous_s = max((other_s for other_s in known_s if other_s is not None and other_s < time_s), default=None)
        if previous_s is None or time_s - previous_s > WINDOW_S:  # the frame after a hole is always sampled
            return True
        return bool(compute_grid_cell(previous_s, self._fps) < compute_grid_cell(time_s, self._fps))

    def _match_frames(self, frames: list[DecodedFrame]) -> Iterator[TimedFrame]:
        for frame in frames:
            is_by_index = self.format.has_timestamps or not self._pending
            if (index := frame.packet_index if is_by_index else self._find_earliest()) in self._pending:
                time_s = self._pending[index].time_s
                while self._pending[earliest := self._find_earliest()].time_s < time_s:
                    yield self._pop_pending(earliest)
                yield TimedFrame(self._pop_pending(index).time_s, frame)

    def _find_earliest(self) -> int:
        return min(self._pending, key=lambda index: self._pending[index].time_s)

    def _pop_pending(self, index: int) -> TimedFrame:
        self._last_s = self._pending[index].time_s
        return self._pending.pop(index)


def _create_decoder(stream_format: CodecParameters) -> FrameDecoder:
    context = av.CodecContext.create(stream_format.codec, "r")
    if not isinstance(context, VideoCodecContext):
        raise ValueError(f"{stream_format.codec} is not a video codec")
    context.extradata, context.options = stream_format.extradata or None, dict(DECODER_OPTIONS)
    is_small = 0 < stream_format.width * stream_format.height <= SINGLE_THREAD_PIXELS  # 0 if the probe had no keyframe
    context.thread_type, context.thread_count = "FRAME", 1 if is_small else 4
    if stream_format.pixel_format:
        context.width, context.height, context.pix_fmt = (
            stream_format.width,
            stream_format.height,
            stream_format.pixel_format,
        )
    return FrameDecoder(context)
