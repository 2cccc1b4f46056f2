"""Records a direct feed without re-encoding, in one-minute files that `seaspot scan` reads, with their poses."""

import contextlib
import csv
import threading
from datetime import UTC, datetime
from pathlib import Path

import av
from av.error import FFmpegError
from av.video.stream import VideoStream

from .brokers.disk_queue import is_disk_low
from .segment import CodecParameters, StreamSegment

RECORDINGS_DIRECTORY = "recordings"
MAX_FILE_DURATION_S = 60.0
MIN_FILE_COUNT = 20  # that fit in the quota, which limits the size of each
_MPEGTS_CODECS = ("h264", "hevc", "mpeg2video")  # both containers can be read after a crash
_POSE_COLUMNS = ("latitude", "longitude", "height_m", "yaw_deg", "pitch_deg", "roll_deg", "fov_deg", "heading_deg")


class RecordingQuota:
    """Limits the total size of all feeds' recordings."""

    def __init__(self, mission_directory: Path, max_bytes: float) -> None:
        self.directory, self.max_file_bytes, self._max_bytes = (
            mission_directory / RECORDINGS_DIRECTORY,
            max_bytes / MIN_FILE_COUNT,
            max_bytes,
        )
        self._open_paths: set[Path] = set()
        self._lock = threading.Lock()

    def reserve(self, path: Path) -> bool:
        """Makes room for one more file, and returns whether it deleted others. Raises OSError if the disk is low."""
        with self._lock:
            path.parent.mkdir(parents=True, exist_ok=True)
            self._open_paths.add(path)
            closed_paths = {
                other for pattern in ("*/*Z.ts", "*/*Z.mkv") for other in self.directory.glob(pattern)
            } - self._open_paths
            files = sorted((other.stat().st_mtime, other.stat().st_size, other) for other in closed_paths)
            excess_bytes = (
                sum(size for _, size, _ in files) + len(self._open_paths) * self.max_file_bytes - self._max_bytes
            )
            has_deleted = excess_bytes > 0 and bool(files)
            for _, size, oldest in files:
                if excess_bytes > 0:
                    oldest.unlink()
                    oldest.with_suffix(".csv").unlink(missing_ok=True)
                    excess_bytes -= size
            if is_disk_low(self.directory):
                raise OSError(0, "the disk is nearly full")
            return has_deleted

    def release(self, path: Path) -> None:
        with self._lock:
            self._open_paths.discard(path)


class Recorder:
    """Records one feed. A failure is returned as a note for the operator, and never stops the search."""

    def __init__(self, quota: RecordingQuota, feed: str) -> None:
        self._quota, self._feed = quota, feed
        self._file: _RecordingFile | None = None
        self._lock = threading.RLock()  # the watch may stop while the receiver is waiting on a dead link
        self._is_closed = False

    def write(self, video: VideoStream, packet: av.Packet, segment: StreamSegment) -> tuple[str, ...]:
        with self._lock:
            try:
                return () if self._is_closed else self._write_packet(video, packet, segment)
            except (FFmpegError, OSError, ValueError) as error:
                self.close_file()
                return (f"some of it is not being recorded: {getattr(error, 'strerror', None) or error}",)

    def close_file(self) -> None:
        with self._lock:
            recording_file, self._file = self._file, None
            if recording_file:
                with contextlib.suppress(FFmpegError, OSError):
                    recording_file.resources.close()

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            self.close_file()

    def _write_packet(self, video: VideoStream, packet: av.Packet, segment: StreamSegment) -> tuple[str, ...]:
        (time_s,), has_deleted = segment.times_s, False
        assert segment.format
        if self._file and packet.is_keyframe and self._file.is_complete(segment, self._quota.max_file_bytes):
            self.close_file()
        if not self._file and packet.is_keyframe:
            name = f"{datetime.now(UTC):%Y%m%dT%H%M%S%f}"[:-3] + (
                "Z.ts" if video.cctx.name in _MPEGTS_CODECS else "Z.mkv"
            )
            path = self._quota.directory / self._feed / name
            self._file = _RecordingFile(time_s, segment.format)
            self._file.resources.callback(self._quota.release, path)
            has_deleted = self._quota.reserve(path)
            self._file.open(path, video)
        if self._file:
            self._file.write(packet, segment)
        return ("the oldest recordings are being deleted, to stay within --disk-gb",) if has_deleted else ()


class _RecordingFile:
    def __init__(self, start_s: float, parameters: CodecParameters) -> None:
        self.resources = contextlib.ExitStack()
        self._start_s, self._parameters, self._byte_count, self._dts, self._pose_writer = (
            start_s,
            parameters,
            0,
            -1,
            None,
        )

    def open(self, path: Path, video: VideoStream) -> None:
        self._path = path
        self._output = self.resources.enter_context(av.open(str(path), "w", container_options={"flush_packets": "1"}))
        self._stream = self._output.add_stream_from_template(video, opaque=True)

    def is_complete(self, segment: StreamSegment, max_bytes: float) -> bool:
        is_full = self._byte_count >= max_bytes or segment.times_s[0] - self._start_s >= MAX_FILE_DURATION_S
        return is_full or segment.format != self._parameters or segment.gap is not None

    def write(self, packet: av.Packet, segment: StreamSegment) -> None:
        """Timestamps are feed time plus one second, so that none is negative. DTS need only increase."""
        delay = 0 if packet.pts is None or packet.dts is None else max(packet.pts - packet.dts, 0)
        pts = round((segment.times_s[0] - self._start_s + 1) / packet.time_base)
        self._dts = max(pts - delay, self._dts + 1)
        self._byte_count += packet.size
        packet.stream, packet.dts, packet.pts = self._stream, self._dts, max(pts, self._dts)
        self._output.mux_one(packet)
        for pose in segment.poses:
            if not self._pose_writer:
                file = self._path.with_suffix(".csv").open("w", buffering=1, encoding="utf-8", newline="")
                self._pose_writer = csv.writer(self.resources.enter_context(file))
                self._pose_writer.writerow(("time_s", "taken_at", *_POSE_COLUMNS))
            time_columns = f"{pose.time_s - self._start_s:.3f}", pose.taken_at and pose.taken_at.isoformat()
            self._pose_writer.writerow((*time_columns, *(getattr(pose, name) for name in _POSE_COLUMNS)))
