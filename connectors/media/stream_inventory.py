"""Finds the video in a file that lies outside its main stream's timeline."""

import contextlib
import math
from collections import Counter
from collections.abc import Iterator

import av
from av.container import InputContainer
from av.error import FFmpegError
from av.video.stream import VideoStream

from ...schemas.events import InputSkipped
from ...schemas.unsearched import UnsearchedReason
from ...schemas.window import WINDOW_S
from .container import describe_other_stream, list_video_streams

HEADERLESS_FORMATS = {"mpegts", "mpeg"}  # they state no length, and their demuxers skip bad bytes without an error
MAX_EDGE_BYTES = 16_384  # of tables and partial packets, before the first packet or after the last
MAX_MUX_OVERHEAD = 1.5  # a packet's size in the file, divided by the size of its payload
MAX_STREAM_LEAD_S = 2.0  # by which audio or telemetry may precede the video, as an encoder takes time to start


class StreamInventory:
    """Counts the packets of all streams while the main stream is read."""

    def __init__(self, container: InputContainer, stream: VideoStream) -> None:
        self._container, self._stream = container, stream
        self._packet_counts: Counter[int] = Counter()  # by stream index
        self._first_byte, self._end_byte = math.inf, 0.0  # of the packets of all streams
        self._first_s = math.inf

    def iter_main_packets(self) -> Iterator[av.Packet]:
        """Ends without an error where the file becomes unreadable."""
        with contextlib.suppress(FFmpegError, OSError, IndexError):  # IndexError: a stream that the header lacks
            for packet in filter(lambda packet: packet.size, self._container.demux()):
                if not self._packet_counts[packet.stream_index] and packet.pts is not None and not packet.is_discard:
                    self._first_s = min(self._first_s, float(packet.pts * packet.time_base))
                if packet.pos is not None:
                    self._first_byte = min(self._first_byte, packet.pos)
                    self._end_byte = max(self._end_byte, packet.pos + MAX_MUX_OVERHEAD * packet.size)
                self._packet_counts[packet.stream_index] += 1
                if packet.stream_index == self._stream.index:
                    yield packet

    def find_gaps(self, first_frame_s: float, duration_s: float, file_bytes: int) -> Iterator[InputSkipped]:
        """Yields gaps with no source. `first_frame_s` is on the container's clock."""
        if self._container.format.name in HEADERLESS_FORMATS and self._first_byte < self._end_byte:
            bytes_per_s = (self._end_byte - self._first_byte) / duration_s
            for edge, byte_count in (("first", self._first_byte), ("last", file_bytes - self._end_byte)):
                if byte_count > max(MAX_EDGE_BYTES, WINDOW_S * bytes_per_s):
                    reason = f"about {byte_count / bytes_per_s:.1f} s are lost: its {edge} bytes are not readable video"
                    yield InputSkipped("", reason, UnsearchedReason.DAMAGED)
        if (lead_s := first_frame_s - self._first_s) > MAX_STREAM_LEAD_S:
            reason = f"its recording starts {lead_s:.1f} s before its first picture"
            yield InputSkipped("", reason, UnsearchedReason.NO_FRAMES, -lead_s, 0.0)
        for stream in list_video_streams(self._container):
            if stream.index != self._stream.index and self._packet_counts[stream.index] > 1:  # one is a thumbnail
                advice = f"copy it to a file of its own with `ffmpeg -i FILE -map 0:{stream.index} -c copy NEW.mkv`"
                yield InputSkipped("", f"{describe_other_stream(stream)}: {advice}", UnsearchedReason.UNSUPPORTED)
