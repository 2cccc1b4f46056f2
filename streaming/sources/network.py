"""Receives a network stream or a camera, and reconnects indefinitely."""

import contextlib
import sys
import threading
from collections.abc import Generator, Iterator
from copy import replace
from pathlib import Path

import av
import tenacity
from av.container import InputContainer
from av.error import ExitError, HTTPForbiddenError, HTTPNotFoundError, HTTPUnauthorizedError
from av.video.stream import VideoStream

from ...connectors.media.container import describe_other_stream, list_video_streams, select_main_stream
from ...schemas.errors import InputError
from ...schemas.pose import TelemetrySettings
from ...schemas.unsearched import UnsearchedReason
from ..address import Address, Source
from ..recorder import Recorder
from ..retry import PermanentConnectionError, iter_connection_attempts
from ..segment import CodecParameters, Packet, StreamGap, StreamSegment
from . import rtmp, srt, tls_stream, udp
from .file_replay import replay_file
from .pose_listener import PoseListener
from .sender_filter import RECEIVE_BUFFER_BYTES
from .stream_clock import StreamClock, get_monotonic_time
from .udp_relay import UdpRelay

READ_TIMEOUT_S = 5.0  # a connection that delivers no video for this long is reopened
CONNECT_TIMEOUT_S = 10.0
MIN_RECONNECT_DELAY_S, MAX_RECONNECT_DELAY_S = 0.25, 2.0
LISTEN_DELAY_S = 0.1  # a listener needs no backoff, and refuses senders while it waits
NO_POSES = (
    "it carries no position, so its alerts give the place in the picture: "
    "give --poses mqtt://HOST/SERIAL for a DJI aircraft, or mavlink+udp://0.0.0.0:14550 for ArduPilot or PX4"
)

_TIMEOUTS_S = CONNECT_TIMEOUT_S, READ_TIMEOUT_S
_CONTAINER_FORMATS = {"rtsp": "rtsp", "rtsps": "rtsp"}
_CONNECTIONLESS_SCHEMES = ("udp", "srt")  # whose sender can change with no new connection
_CAMERA_DRIVERS = {"linux": ("v4l2", "{}"), "darwin": ("avfoundation", "{}"), "win32": ("dshow", "video={}")}
_DEMUXER_OPTIONS = {
    "protocol_whitelist": "rtsp,rtp,rtmp,rtmps,udp,tcp,tls",
    "analyzeduration": "1000000",
    "fpsprobesize": "0",
}
_OPTIONS_BY_SCHEME = {
    # UDP only if the server refuses TCP, as packet loss corrupts frames.
    "rtsp": {"rtsp_transport": "tcp+udp", "rtsp_flags": "prefer_tcp", "buffer_size": str(RECEIVE_BUFFER_BYTES)},
    "rtmp+listen": {"listen": "1", "rw_timeout": f"{READ_TIMEOUT_S * 1e6:.0f}"},
}
_AUTHENTICATION_ERRORS = (HTTPUnauthorizedError, HTTPForbiddenError)


def receive_stream(
    source: Source, telemetry: TelemetrySettings, stop: threading.Event, recorder: Recorder | None = None
) -> Iterator[StreamSegment]:
    """Yields the segments of `source` until its file ends, `stop` is set, or the first connection fails permanently."""
    address = source.address
    if not address.scheme:
        return replay_file(Path(address.location), telemetry, stop)
    return _Receiver(source, telemetry, stop, recorder).run()


class _Receiver:
    def __init__(
        self, source: Source, telemetry: TelemetrySettings, stop: threading.Event, recorder: Recorder | None
    ) -> None:
        self._address, self._stop, self._recorder = source.address, stop, recorder
        self._clock = StreamClock()
        self._pose_listener = PoseListener(source.poses, telemetry, self._clock, stop)
        self._relay = UdpRelay(source.address)  # started only for udp://

    def run(self) -> Iterator[StreamSegment]:
        with contextlib.closing(self._relay):
            yield from self._run_connections()

    def _run_connections(self) -> Iterator[StreamSegment]:
        min_delay_s, max_delay_s = MIN_RECONNECT_DELAY_S, MAX_RECONNECT_DELAY_S
        if _is_listening(self._address):
            min_delay_s = max_delay_s = LISTEN_DELAY_S
        while not self._stop.is_set():
            for _ in iter_connection_attempts(tenacity.wait_exponential(min_delay_s, max_delay_s), self._stop):
                started_at = get_monotonic_time()
                if not (yield from self._run_connection()):
                    return
                if get_monotonic_time() - started_at > READ_TIMEOUT_S:
                    break  # resets the backoff
            self._stop.wait(min_delay_s)

    def _run_connection(self) -> Generator[StreamSegment, None, bool]:
        """Yields one connection's segments, and then the gap that its end starts. Returns whether to reconnect."""
        try:
            address = self._relay.start() if self._address.scheme == "udp" else self._address
            with _open_stream(address, self._stop) as container:
                yield from self._read_segments(container)
            cause = "the stream ended"
        except Exception as error:  # whatever a corrupt stream does to the demuxer, the next connection may work
            cause = _describe_error(error)
            if isinstance(error, (*_AUTHENTICATION_ERRORS, PermanentConnectionError)) and self._clock.last_s is None:
                yield StreamSegment(faults=(cause,))
                return False
        finally:
            if self._recorder:
                self._recorder.close_file()
        if self._stop.is_set():
            return False
        yield StreamSegment(gap=StreamGap(self._clock.mark_link_lost(), cause), notes=self._relay.drain_notices())
        return True

    def _read_segments(self, container: InputContainer) -> Iterator[StreamSegment]:
        video, clock = select_main_stream(container), self._clock
        parameters, opened_at = _read_codec_parameters(video), get_monotonic_time()
        # FFmpeg does not know RTP's KLV format (RFC 6597), and leaves its track unnamed. The decoder skips other data.
        klv_streams = {stream.index: stream.name for stream in container.streams.data if stream.name in ("klv", None)}
        if klv_streams:
            self._pose_listener.expect_klv()
        elif not self._pose_listener.has_link:
            yield StreamSegment(notes=(NO_POSES,))
        for stream in list_video_streams(container):
            if stream.index != video.index:
                yield StreamSegment().with_fault(describe_other_stream(stream), UnsearchedReason.UNSUPPORTED)
        last_received_at, has_started = opened_at, False
        for packet in container.demux():
            if self._stop.is_set():
                return
            pts_s = None if packet.pts is None else float(packet.pts * packet.time_base)
            if packet.stream_index in klv_streams and has_started:
                # RTP tracks count from their own first packets until a sender report aligns them, so arrival is used.
                klv_pts_s = pts_s if klv_streams[packet.stream_index] else None
                self._pose_listener.feed_klv(bytes(packet), clock.to_feed_time(klv_pts_s))
            if packet.stream_index != video.index or not packet.size:
                if get_monotonic_time() - last_received_at > READ_TIMEOUT_S:
                    raise InputError("the stream goes on without a picture")
                continue
            last_received_at = get_monotonic_time()
            if not has_started and container.format.name == "sdp":
                pts_s = None  # FFmpeg gives RTP's first frame the timestamp of the last frame that it probed
            if (
                has_started
                and clock.has_jumped(pts_s, packet.is_keyframe)
                and self._address.scheme in _CONNECTIONLESS_SCHEMES
            ):
                raise InputError("the sender started again")  # its codec may differ, so the stream is probed again
            if packet.has_sidedata("new_extradata"):
                parameters = replace(parameters, extradata=bytes(packet.get_sidedata("new_extradata")))
            has_reconnected, has_started = not has_started and clock.last_s is not None, True
            time_s = clock.register_packet(pts_s, packet.is_keyframe, parameters.period_s)
            segment = StreamSegment(
                parameters,
                (Packet(time_s, packet.is_keyframe, bytes(packet)),),
                self._pose_listener.drain(),
                StreamGap(time_s, "the stream paused") if has_reconnected else None,
                self._pose_listener.drain_notices() + self._relay.drain_notices(),
            )
            recorder_notes = self._recorder.write(video, packet, segment) if self._recorder else ()
            yield replace(segment, notes=(*segment.notes, *recorder_notes))


def _is_listening(address: Address) -> bool:
    return address.scheme == "rtmp+listen" or (address.scheme == "srt" and address.settings.get("mode") == "listener")


@contextlib.contextmanager
def _open_stream(address: Address, stop: threading.Event) -> Iterator[InputContainer]:
    if address.scheme == "srt":
        with (
            srt.connect(address, READ_TIMEOUT_S, stop) as stream,
            av.open(stream, "r", "mpegts", container_options=_DEMUXER_OPTIONS) as container,
        ):
            yield container
    elif address.scheme == "rtmp+listen":
        with (
            rtmp.accept_push(address, READ_TIMEOUT_S, stop) as url,
            _open_url(url, address.scheme, _OPTIONS_BY_SCHEME[address.scheme]) as container,
        ):
            yield container
    elif address.scheme in tls_stream.DEFAULT_PORTS:
        with contextlib.ExitStack() as stack:
            with tls_stream.configure_verification(address, READ_TIMEOUT_S) as (url, options):
                container = stack.enter_context(_open_url(url, address.scheme, options))
            yield container
    else:
        with _open_address(address) as container:
            yield container


def _open_address(address: Address) -> InputContainer:
    if address.scheme == "camera":
        driver, name = _CAMERA_DRIVERS.get(sys.platform, _CAMERA_DRIVERS["linux"])
        return av.open(name.format(address.location), "r", driver)
    if address.scheme == "udp":
        return udp.open_udp(address, _DEMUXER_OPTIONS, _TIMEOUTS_S)
    return _open_url(address.to_url(), address.scheme, _OPTIONS_BY_SCHEME.get(address.scheme, {}))


def _open_url(url: str, scheme: str, options: dict[str, str]) -> InputContainer:
    container_format = _CONTAINER_FORMATS.get(scheme, "flv")
    return av.open(url, "r", container_format, container_options=_DEMUXER_OPTIONS | options, timeout=_TIMEOUTS_S)


def _read_codec_parameters(video: VideoStream) -> CodecParameters:
    rate = float(video.guessed_rate or 0)
    return CodecParameters.from_stream(video, 1 / rate if 0.1 <= rate <= 240 else 1 / 30)


def _describe_error(error: Exception) -> str:
    """Describes `error` without FFmpeg's message, which includes the URL and its password."""
    if isinstance(error, _AUTHENTICATION_ERRORS):
        return "the user name or password was refused"
    if isinstance(error, HTTPNotFoundError):
        return "the server has no stream at this path"
    if isinstance(error, ExitError):
        return "nothing arrives"
    return str(error) if isinstance(error, InputError) else str(getattr(error, "strerror", None) or "it broke off")
