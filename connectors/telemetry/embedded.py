"""Reads a video file's duration, creation time and telemetry tracks."""

import functools
import math
import statistics
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from itertools import chain, islice
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import av
from av.container import InputContainer
from av.error import FFmpegError
from av.stream import Discard

from ...geo.flight_log import FlightLog
from ...schemas.errors import InputError, TelemetryError
from ...schemas.pose import TelemetrySettings
from ..media.container import open_container, select_main_stream
from ..media.mp4_recovery import lacks_index
from . import subtitles
from .klv import KlvDecoder
from .validation import MAX_LOG_BYTES

MAX_SAMPLE_BYTES = 1 << 20  # of DJI metadata
SAMPLE_INTERVAL_S = 0.19  # DJI writes a sample for each frame, and each one that is read costs a seek

_DJI_HANDLER_NAMES = ("DJI meta", "CAM meta")
_TOO_LARGE_MESSAGE = f"its telemetry track is larger than the {MAX_LOG_BYTES >> 20} MB that a log may be"
_TEXT_CODECS = ("mov_text", "subrip", "srt", "text", "ass", "ssa", "webvtt")
_MAX_REORDERED_FRAMES = 17  # H.264 and HEVC buffer at most 16


class VideoHeader(NamedTuple):
    duration_s: float | None = None
    started_at: datetime | None = None


def read_video_header(path: Path) -> VideoHeader:
    """Returns the duration and creation time. Both are None if the file does not open, which the decoder reports."""
    try:
        with _open_path(path) as container:
            duration_s = container.duration / av.time_base if container.duration else None
            if duration_s and container.streams.data and container.format.name == "mpegts":  # metadata may start first
                duration_s -= max(_find_first_frame_s(container) - (container.start_time or 0) / av.time_base, 0)
            creation_tag = container.metadata.get("creation_time", "")
    except (FFmpegError, OSError):
        return VideoHeader()
    try:
        creation_time = datetime.fromisoformat(creation_tag)
    except ValueError:
        return VideoHeader(duration_s)
    return VideoHeader(
        duration_s, creation_time.replace(tzinfo=creation_time.tzinfo or UTC) if creation_time.year > 2000 else None
    )


def read_portrait_ratio(path: Path) -> float:
    """Returns the displayed frame's long side divided by its width, which exceeds 1 for portrait video."""
    try:
        with _open_path(path) as container:
            stream = select_main_stream(container)
            frame, pixel_aspect = next(container.decode(stream)), float(stream.sample_aspect_ratio or 1)
    except (FFmpegError, OSError, InputError, StopIteration):
        return 1.0
    display_width = frame.width * pixel_aspect
    return max(display_width, frame.height) / (frame.height if frame.rotation % 180 else display_width)


def read_embedded_telemetry(path: Path, settings: TelemetrySettings) -> list[FlightLog]:
    """Returns a log for each kind of telemetry track: that of its first track with poses, or else of its first.

    Without a candidate track, only the header is read. Raises `TelemetryError` if the file's index is missing.
    """
    with path.open("rb") as file:
        if lacks_index(file):
            raise TelemetryError(
                "it was cut off, so any flight log inside it was lost with its index (see --telemetry)"
            )
    with _open_path(path) as container:
        data_streams, is_mp4 = container.streams.data, "mp4" in container.format.name
        tracks = {
            _read_klv: [s.index for s in data_streams if s.name == "klv"],
            _read_subtitles: [s.index for s in container.streams.subtitles if _get_codec_name(s) in _TEXT_CODECS],
            functools.partial(_read_dji_metadata, path): [s.index for s in data_streams if is_mp4 and not s.name],
        }
        start_s = _find_first_frame_s(container) if any(tracks.values()) else 0.0
    logs = []
    for read_track, indices in tracks.items():
        selected_log = None
        for index in indices:
            with _open_path(path) as container:
                log = read_track(container, container.streams[index], start_s, settings)
            if log and log.poses:
                selected_log = log
                break
            selected_log = selected_log or log
        logs += [selected_log] if selected_log else []
    return logs


def _find_first_frame_s(container: InputContainer) -> float:
    """Returns the presentation time of the first frame, in seconds.

    Where metadata starts long before the video, FFmpeg gives the video stream the metadata's `start_time`.
    """
    if not (streams := _list_main_stream(container)):
        return 0.0
    packets = (packet for packet in _demux_packets(container, streams, []) if not packet.is_discard)
    timestamps = [packet.pts for packet in islice(packets, _MAX_REORDERED_FRAMES) if packet.pts is not None]
    return float(min(timestamps, default=streams[0].start_time or 0) * (streams[0].time_base or 0))


@contextmanager
def _open_path(path: Path) -> Iterator[InputContainer]:
    with path.open("rb") as file, open_container(file) as container:
        yield container


def _list_main_stream(container: InputContainer) -> list[Any]:
    """Returns the video stream whose clock a scan uses, or an empty list."""
    try:
        return [select_main_stream(container)]
    except InputError:
        return []


def _get_codec_name(stream: Any) -> str | None:
    return stream.codec_context and stream.codec_context.name


def _demux_packets(container: InputContainer, streams: list[Any], problems: list[str]) -> Iterator[Any]:
    for stream in container.streams:
        if stream not in streams:
            stream.discard = Discard.all
    try:
        byte_count = 0
        for packet in container.demux(streams):
            byte_count += 0 if packet.stream in container.streams.video else packet.size
            if byte_count > MAX_LOG_BYTES:
                raise TelemetryError(_TOO_LARGE_MESSAGE)
            if packet.size:
                yield packet
    except FFmpegError as error:
        problems.append(f"the telemetry track ends early: {error.strerror}")


def _read_subtitles(container: InputContainer, stream: Any, start_s: float, settings: TelemetrySettings) -> FlightLog:
    cues, problems = [], []
    prefix_length = 2 if _get_codec_name(stream) == "mov_text" else 0  # mov_text starts with a 16-bit length
    for packet in _demux_packets(container, [stream], problems):
        if packet.pts is not None and (
            text := subtitles.normalize_text(bytes(packet)[prefix_length:].decode(errors="replace"))
        ):
            time_s, duration_s = float(packet.pts * packet.time_base), float((packet.duration or 0) * packet.time_base)
            cues.append((round(time_s - start_s, 6), duration_s, text + "\n"))
    return _prepend_problems(subtitles.parse_cues(cues, settings, is_sampled=True), problems)


def _read_dji_metadata(
    path: Path, container: InputContainer, stream: Any, start_s: float, settings: TelemetrySettings
) -> FlightLog | None:
    """Returns None unless `stream` is a `djmd` track. FFmpeg has no name for one, so its first sample identifies it."""
    from . import dji_metadata

    problems = []
    with path.open("rb") as file:
        # A buffer, FFmpeg's or Python's, would also read most of the video that lies between the samples.
        samples = _iter_samples(getattr(file, "raw", file), stream, start_s, problems)
        first_samples = list(islice(samples, 1))
        if schema_name := dji_metadata.find_schema_name(b"".join(sample for _, sample in first_samples)):
            log = dji_metadata.parse_samples(schema_name, chain(first_samples, samples), settings)
            return _prepend_problems(log, problems)
    if stream.metadata.get("handler_name", "").strip() in _DJI_HANDLER_NAMES:
        return FlightLog(problems=("its DJI metadata names no model: use the original video from the card",))
    return None


def _iter_samples(file: BinaryIO, stream: Any, start_s: float, problems: list[str]) -> Iterator[tuple[float, bytes]]:
    """Yields an MP4 track's samples, `SAMPLE_INTERVAL_S` apart, each with its time in seconds after `start_s`."""
    time_base_s, next_time_s, byte_count = float(stream.time_base or 0), -math.inf, 0
    for entry in stream.index_entries:
        if (time_s := round(entry.timestamp * time_base_s - start_s, 6)) < next_time_s:
            continue
        next_time_s = time_s + SAMPLE_INTERVAL_S
        if entry.size > MAX_SAMPLE_BYTES or entry.pos < 0:
            problems[:] = [f"DJI metadata samples of over {MAX_SAMPLE_BYTES >> 20} MB were skipped as damaged"]
            continue
        if (byte_count := byte_count + entry.size) > MAX_LOG_BYTES:
            raise TelemetryError(_TOO_LARGE_MESSAGE)
        file.seek(entry.pos)
        if len(sample := file.read(entry.size)) < entry.size:
            problems.append("the telemetry track ends early: copy the video from the card again")
            return
        yield time_s, sample


def _read_klv(container: InputContainer, stream: Any, start_s: float, settings: TelemetrySettings) -> FlightLog:
    decoder = KlvDecoder(settings)
    poses, untimed_poses, frames, problems = [], [], [], []
    for packet in _demux_packets(container, [stream, *_list_main_stream(container)], problems):
        time_s = None if packet.pts is None else float(packet.pts * packet.time_base) - start_s
        if packet.stream.index != stream.index:
            if time_s is not None and packet.pos is not None:
                frames.append((packet.pos, time_s))
        elif time_s is None:
            untimed_poses += [(packet.pos or 0, pose) for pose in decoder.feed(bytes(packet))]
        else:
            poses += decoder.feed(bytes(packet), round(time_s, 6))
    decoder.close()
    # Packets without a presentation time keep their own clock, offset to match the adjacent frames in the file.
    adjacent_times_s = [
        frames[max(bisect_right(frames, (offset,)) - 1, 0)][1] if frames else p.time_s for offset, p in untimed_poses
    ]
    lags_s = [time_s - pose.time_s for time_s, (_, pose) in zip(adjacent_times_s, untimed_poses, strict=True)]
    median_lag_s = statistics.median(lags_s or [0])
    for lag_s, (_, pose) in zip(lags_s, untimed_poses, strict=True):
        has_clock_jumped = abs(lag_s - median_lag_s) > 2
        poses.append(replace(pose, time_s=round(pose.time_s + (lag_s if has_clock_jumped else median_lag_s), 6)))
    return _prepend_problems(decoder.validator.build_log(poses), problems)


def _prepend_problems(log: FlightLog, problems: list[str]) -> FlightLog:
    return replace(log, problems=(*problems, *log.problems), is_damaged=log.is_damaged or bool(problems))
