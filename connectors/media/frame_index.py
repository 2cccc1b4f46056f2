"""Reads the presentation time of each frame of a video file from its packets, without decoding them."""

import contextlib
import re
from array import array
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import BinaryIO, cast

import av
import numpy as np
from av.container import InputContainer
from av.error import FFmpegError
from av.video.stream import VideoStream

from ...schemas.clip import Keyframe, Projection
from ...schemas.errors import UnreadableMediaError
from ...schemas.events import InputSkipped
from ...schemas.unsearched import UnsearchedReason
from .container import read_projection, select_main_stream
from .h264 import PacketRole, SliceHeaderParser
from .limits import MIN_SIDE_PX, TOO_SMALL_MESSAGE
from .mp4_recovery import Recovery, iter_mp4_boxes, recover_mp4
from .stream_inventory import StreamInventory
from .video import NO_INDEX_MESSAGE, open_video

ELEMENTARY_FORMATS = {"h264", "hevc"}
FORMATS_WITHOUT_PTS = {"avi", "asf", *ELEMENTARY_FORMATS}  # these store only the decoding order
TS_PACKET_SIZES = (188, 192, 204)


@dataclass(frozen=True)
class FrameIndex:
    times_s: np.ndarray  # of each frame in presentation order, from 0, and of the end of the last
    packets: np.ndarray | None  # the frame in each packet, or -1 for one that is never shown
    keyframes: list[tuple[int, Keyframe]]  # with the index of each one's packet
    pixel_count: int
    gaps: tuple[InputSkipped, ...] = ()  # video in or missing from the file, but not in `times_s`; with no source
    is_timed: bool = True  # False if the file does not state its frame rate, so that its times are estimates
    projection: Projection = Projection()

    @property
    def period_s(self) -> float:
        """The median frame interval. A header's frame rate may be an average over holes, or a mere time base."""
        intervals_s = np.diff(self.times_s)
        return float(np.quantile(intervals_s[intervals_s > 0], 0.5, method="lower"))

    def list_gaps(self, source: str) -> list[InputSkipped]:
        return [replace(gap, source=source) for gap in self.gaps]


class _IndexOnlyFile:
    """A file whose media data can be skipped. An MP4's index suffices, and reading a whole SD card takes minutes."""

    def __init__(self, file: BinaryIO) -> None:
        self._file, self._media_range = file, range(0)
        self.seek, self.tell, self.name = file.seek, file.tell, getattr(file, "name", None)

    def skip_frames(self) -> None:
        """Makes later reads of the media data return zeros."""
        position = self.tell()
        self._media_range = max(
            (span for kind, span in iter_mp4_boxes(self._file) if kind == b"mdat"), key=len, default=range(0)
        )
        self.seek(position)

    def read(self, size: int) -> bytes:
        if (position := self.tell()) not in self._media_range[16:]:
            return self._file.read(size)
        return bytes(self.seek(min(position + size, self._media_range.stop)) - position)


def read_frame_index(file: BinaryIO) -> FrameIndex:
    """Indexes the main video stream of `file`. Raises `InputError` if it has no readable frames."""
    size = file.seek(0, 2)
    recovery = recover_mp4(file)
    index_only_file = _IndexOnlyFile(file)
    with open_video(file if recovery else cast(BinaryIO, index_only_file)) as container:
        stream = select_main_stream(container)
        keyframe_positions = {entry.pos for entry in stream.index_entries if entry.is_keyframe}
        headers, census = SliceHeaderParser(stream.cctx.name, stream.cctx.extradata), StreamInventory(container, stream)
        is_indexed = container.format.name.startswith("mov") and 0 < len(keyframe_positions) < len(stream.index_entries)
        if is_index_only := is_indexed and not headers.allows_fields:  # only a slice header identifies a second field
            index_only_file.skip_frames()
        if 0 < min(stream.cctx.width, stream.cctx.height) < MIN_SIDE_PX:
            raise UnreadableMediaError(TOO_SMALL_MESSAGE, UnsearchedReason.TOO_SMALL)
        time_base_s = float(stream.time_base or 0)
        period_s = 1 / float(recovery.rate if recovery else stream.guessed_rate or stream.average_rate or 30)
        times, keyframes, latest_s, offset_s = array("d"), [], -period_s, 0.0
        for packet in census.iter_main_packets():
            if not is_index_only and headers.classify_packet(packet) is PacketRole.SECOND_FIELD:
                times.append(np.nan)
                continue
            timestamp = None if recovery else packet.dts if packet.pts is None else packet.pts
            time_s = latest_s + period_s if timestamp is None else timestamp * time_base_s + offset_s
            is_keyframe = packet.pos in keyframe_positions if is_index_only else packet.is_keyframe
            if times and is_keyframe and time_s < latest_s - period_s:  # joined recordings: the clock starts again
                offset_s, time_s = offset_s + latest_s + period_s - time_s, latest_s + period_s
            if is_keyframe and not packet.is_discard and packet.pos is not None:
                if recovery:
                    keyframes.append((len(times), Keyframe(packet.pos, None)))
                elif timestamp is not None:
                    keyframes.append(
                        (len(times), Keyframe(packet.pos, timestamp if packet.dts is None else packet.dts))
                    )
            latest_s = max(latest_s, time_s) if times else time_s
            times.append(np.nan if packet.is_discard else time_s)
        order = np.argsort(times, kind="stable")[: np.isfinite(times).sum()]
        if not len(order):
            raise UnreadableMediaError("it has no readable frames")
        packets = np.full(len(times), -1)
        packets[order] = np.arange(len(order))
        times_s = np.append(np.asarray(times)[order], latest_s + period_s) - times[order[0]]
        has_pts = not stream.cctx.has_b_frames if recovery else container.format.name not in FORMATS_WITHOUT_PTS
        if recovery:
            gaps = [InputSkipped("", _describe_recovery(recovery, times_s[-1]), UnsearchedReason.TRUNCATED)]
        else:
            gaps = [*_find_truncation(container, stream, size, len(times), float(times_s[-1]))]
            gaps += census.find_gaps(times[order[0]], float(times_s[-1]), size)
        return FrameIndex(
            times_s,
            packets if has_pts else None,
            keyframes if has_pts else [],
            stream.cctx.width * stream.cctx.height,
            tuple(gaps),
            recovery.is_timed if recovery else container.format.name not in ELEMENTARY_FORMATS,
            read_projection(stream),
        )


def iter_video_packets(container: InputContainer, stream: VideoStream) -> Iterator[av.Packet]:
    """Yields packets, and stops without an error where the file becomes unreadable. Callers count missing frames."""
    with contextlib.suppress(FFmpegError, OSError):
        yield from (packet for packet in container.demux(stream) if packet.size)


def _describe_recovery(recovery: Recovery, readable_s: float) -> str:
    source_text = f" with the settings of {recovery.reference_name}" if recovery.reference_name else ""
    rate = "" if recovery.is_timed else f", taking it to have {recovery.rate:.4g} frames a second"
    return f"{NO_INDEX_MESSAGE}: {readable_s:.1f} s were recovered{source_text}{rate}; anything after that is lost"


def _find_truncation(
    container: InputContainer, stream: VideoStream, size: int, packet_count: int, readable_s: float
) -> Iterator[InputSkipped]:
    format_name = container.format.name.split(",")[0]
    if format_name == "mpegts":  # it states no length
        if all(size % packet_size for packet_size in TS_PACKET_SIZES):
            yield InputSkipped("", f"the file is cut off after {readable_s:.1f} s", UnsearchedReason.TRUNCATED)
        return
    if format_name == "matroska":
        duration_match = re.fullmatch(r"(\d+):(\d+):(\d+\.?\d*)", stream.metadata.get("DURATION", ""))
        hours, minutes, seconds = map(float, duration_match.groups()) if duration_match else (0, 0, 0)
        stated_s = 3600 * hours + 60 * minutes + seconds or (container.duration or 0) / av.time_base
        is_truncated = stated_s - float((stream.start_time or 0) * (stream.time_base or 0)) > readable_s + 0.2
    else:
        stated_s = float((stream.frames if format_name == "avi" else stream.duration or 0) * (stream.time_base or 0))
        entries = stream.index_entries
        is_truncated = (
            entries[-1].pos + entries[-1].size > size or len(entries) > packet_count if len(entries) else False
        )
        is_truncated = is_truncated if format_name == "mov" else stated_s > readable_s + 0.2
    if is_truncated:
        reason = f"the file is cut off: {readable_s:.1f} s of {stated_s:.1f} s can be read"
        yield InputSkipped("", reason, UnsearchedReason.TRUNCATED, readable_s, max(stated_s, readable_s))
