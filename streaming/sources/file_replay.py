"""Plays a file in real time, with the frame times and poses that a scan would give it."""

import bisect
import threading
from collections.abc import Iterator
from copy import replace
from pathlib import Path

import av
from av.error import FFmpegError
from av.video.stream import VideoStream

from ...connectors.media.container import select_main_stream
from ...connectors.media.decoder import classify_read_error
from ...connectors.media.frame_index import FrameIndex, iter_video_packets, read_frame_index
from ...connectors.media.h264 import PacketRole, SliceHeaderParser
from ...connectors.media.video import get_quarter_turns, open_video
from ...connectors.telemetry import load_flight_log
from ...schemas.errors import InputError
from ...schemas.pose import TelemetrySettings
from ...schemas.unsearched import UnsearchedReason
from ..segment import CodecParameters, Packet, StreamGap, StreamSegment
from .stream_clock import get_monotonic_time

STOPPED_EARLY = "it was stopped before the end of the file"
POSE_LOOKAHEAD_S = 2.0  # interpolation needs the next record


def replay_file(path: Path, telemetry: TelemetrySettings, stop: threading.Event) -> Iterator[StreamSegment]:
    try:
        yield from _replay_file(path, telemetry, stop)
    except (InputError, OSError) as error:
        code, reason = classify_read_error(error)
        yield StreamSegment().with_fault(reason, code)


def _replay_file(path: Path, telemetry: TelemetrySettings, stop: threading.Event) -> Iterator[StreamSegment]:
    with path.open("rb") as file:
        frame_index, flight_log = read_frame_index(file), load_flight_log(str(path), telemetry)
        times_s = frame_index.times_s.tolist()
        trailing_gaps = [gap for gap in frame_index.gaps if gap.end_s is not None and gap.end_s > times_s[-1]]
        first_segment = StreamSegment(notes=flight_log.problems)
        for gap in frame_index.gaps:
            if gap not in trailing_gaps:
                first_segment = first_segment.with_fault(gap.reason, gap.code)
        yield first_segment
        file.seek(0)
        with open_video(file) as container:
            stream = select_main_stream(container)
            parameters = replace(
                CodecParameters.from_stream(stream, frame_index.period_s),
                has_timestamps=frame_index.packets is not None,
                quarter_turns=_read_quarter_turns(stream, path),
            )
            started_at, sent_pose_count = get_monotonic_time(), 0
            for index, packet in _index_packets(frame_index, stream, iter_video_packets(container, stream)):
                time_s = times_s[max(index, 0)]
                if stop.wait(max(started_at + time_s - get_monotonic_time(), 0)):
                    yield StreamSegment(gap=StreamGap(times_s[-1], STOPPED_EARLY, UnsearchedReason.INTERRUPTED))
                    break
                pose_count = (
                    bisect.bisect(flight_log.poses, time_s + POSE_LOOKAHEAD_S, key=lambda pose: pose.time_s) + 1
                )
                timed_packet = Packet(time_s if index >= 0 else None, packet.is_keyframe, bytes(packet))
                yield StreamSegment(parameters, (timed_packet,), flight_log.poses[sent_pose_count:pose_count])
                sent_pose_count = max(sent_pose_count, pose_count)
        yield from (StreamSegment(gap=StreamGap(gap.end_s or 0, gap.reason, gap.code)) for gap in trailing_gaps)


def _index_packets(
    frame_index: FrameIndex, stream: VideoStream, packets: Iterator[av.Packet]
) -> Iterator[tuple[int, av.Packet]]:
    """Yields each packet after the index of its frame, or -1 if it has none."""
    if frame_index.packets is not None:
        yield from zip(frame_index.packets.tolist(), packets, strict=False)
        return
    headers, indexes = (
        SliceHeaderParser(stream.cctx.name, stream.cctx.extradata),
        iter(range(len(frame_index.times_s) - 1)),
    )
    for packet in packets:
        yield -1 if headers.classify_packet(packet) is PacketRole.SECOND_FIELD else next(indexes, -1), packet


def _read_quarter_turns(stream: VideoStream, path: Path) -> int:
    """Reads the display rotation, which PyAV exposes only on frames that the container itself decodes."""
    if "display_matrix" not in stream.cctx.coded_side_data:
        return 0
    with path.open("rb") as file, open_video(file) as container:
        try:
            return next(map(get_quarter_turns, container.decode(select_main_stream(container))), 0)
        except FFmpegError:
            return 0
