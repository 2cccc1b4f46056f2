"""A fake camera, a command runner and a webhook server, shared by the live tests and benchmarks.

Run as `python live_rig.py FILE URL EPOCH [START]`, it is a camera in a process of its own, which can be killed. It
connects at the Unix time START.
"""

import contextlib
import http.server
import itertools
import json
import math
import os
import signal
import ssl
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterable
from fractions import Fraction
from pathlib import Path
from typing import Any, Self

import av
import numpy as np

from seaspot.connectors.telemetry.klv import UNIVERSAL_KEY
from seaspot.schemas.pose import Pose, TelemetrySettings
from seaspot.streaming.address import STREAM_SCHEMES, parse_sources
from seaspot.streaming.segment import StreamSegment
from seaspot.streaming.sources.network import receive_stream

TIMEOUT_S = 180.0
CONTAINER_FORMATS = {"rtsp": "rtsp", "rtmp": "flv", "udp": "mpegts", "rtp": "rtp", "rtp+mpegts": "rtp_mpegts"}
DJI_REPORT = {  # an aircraft's properties, from the Cloud API's thing model
    "latitude": 43.2,
    "longitude": 7.6,
    "elevation": 60.5,
    "height": 110.2,
    "attitude_head": -20,
    "attitude_pitch": -8.5,
    "attitude_roll": 1.5,
    "mode_code": 3,
    "position_state": {"gps_number": 17, "is_fixed": 0, "quality": 5, "rtk_number": 0},
    "cameras": [{"payload_index": "67-0-0", "zoom_factor": 7.0}],
    "67-0-0": {"payload_index": "67-0-0", "gimbal_yaw": -21.5, "gimbal_pitch": -70.0, "gimbal_roll": 0},
}


def wait_until(condition: Callable[[], Any], describe_failure: Callable[[], str] = str) -> Any:
    deadline = time.monotonic() + TIMEOUT_S
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(describe_failure())
        time.sleep(0.05)
    return result


def write_video(path: Path, frames: Iterable[np.ndarray], fps: int, codec: str = "libx264", **options: str) -> Path:
    """Encodes BGR frames, with a keyframe each second."""
    default_options = {"g": str(fps), "bf": "0"} | (
        {"preset": "superfast", "sc_threshold": "0"} if codec == "libx264" else {}
    )
    with av.open(str(path), "w") as container:
        stream: Any = container.add_stream(codec, fps, default_options | options)
        for index, bgr in enumerate(frames):
            if not index:
                stream.cctx.height, stream.cctx.width = bgr.shape[:2]
            frame = av.VideoFrame.from_ndarray(bgr, "bgr24")
            frame.pts = index
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def encode_klv_pose(padding_bytes: int = 0) -> bytes:
    """Returns a MISB ST 0601 packet at 43.2°N 7.6°E, with a mission id of `padding_bytes`."""
    position = {13: round(43.2 / 90 * (2**31 - 1)).to_bytes(4), 14: round(7.6 / 180 * (2**31 - 1)).to_bytes(4)}
    items = position | {3: bytes(padding_bytes)}
    body = b"".join(bytes([tag, 0x82]) + len(raw).to_bytes(2) + raw for tag, raw in items.items()) + b"\x01\x02"
    data = UNIVERSAL_KEY + b"\x82" + (len(body) + 2).to_bytes(2) + body
    return data + (sum(byte << 8 * (1 - index % 2) for index, byte in enumerate(data)) % 65536).to_bytes(2)


def encode_dji_message(data: dict[str, Any], time_s: float | None = None, **envelope: str) -> bytes:
    """Wraps `data` as DJI's Cloud API specifies."""
    timestamp = round(1000 * (time.time() if time_s is None else time_s))
    return json.dumps(
        {"tid": "t", "bid": "b", "timestamp": timestamp, "gateway": "RC1", "data": data} | envelope
    ).encode()


class Camera:
    """Sends a file in a loop and in real time, as if it had begun at `epoch`. It reconnects indefinitely."""

    def __init__(self, path: Path, url: str, epoch: float | None = None, klv: bytes = b"") -> None:
        self._path, self._url, self._epoch, self._klv = path, url, epoch, klv
        self._stop, self._thread = threading.Event(), threading.Thread(target=self.run, daemon=True)
        self.frames = 0

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        self._thread.join()

    def run(self) -> None:
        while not self._stop.is_set():
            with contextlib.suppress(av.FFmpegError, OSError):
                self._send_packets()
            self._stop.wait(0.2)

    def _send_packets(self) -> None:
        container_format = CONTAINER_FORMATS[self._url.partition(":")[0]]
        options = {"rtsp_transport": "tcp"} if container_format == "rtsp" else {"flush_packets": "1"}
        with (
            av.open(str(self._path)) as source,
            av.open(self._url.replace("+mpegts", ""), "w", container_format, container_options=options) as sink,
        ):
            video = source.streams.video[0]
            stream, fps = sink.add_stream_from_template(video), round(float(video.guessed_rate or 0))
            data = sink.add_data_stream("klv") if self._klv else None
            packets = [(bytes(packet), packet.is_keyframe) for packet in source.demux(video) if packet.size]
            epoch = self._epoch or time.time()
            first_index = math.ceil(max(time.time() - epoch - 0.1, 0)) * fps
            for index in itertools.count(first_index):
                if self._stop.wait(max(epoch + index / fps - time.time(), 0)):
                    return
                for output_stream, (body, is_keyframe) in [
                    (stream, packets[index % len(packets)]),
                    (data, (self._klv, True)),
                ]:
                    if output_stream:
                        packet = av.Packet(body)
                        packet.stream, packet.time_base, packet.is_keyframe = (
                            output_stream,
                            Fraction(1, fps),
                            is_keyframe,
                        )
                        packet.pts = packet.dts = index - first_index
                        sink.mux(packet)
                self.frames += 1


class Receiver:
    """Collects a source's segments on a thread, as `watch` and `uplink` receive them."""

    def __init__(self, url: str, pose_url: str | None = None, **telemetry: Any) -> None:
        (source,) = parse_sources([url], [pose_url] if pose_url else [], None, STREAM_SCHEMES)
        self.segments: list[StreamSegment] = []
        self._stop = threading.Event()
        segments = receive_stream(source, TelemetrySettings(**telemetry), self._stop)
        self._thread = threading.Thread(target=self.segments.extend, args=(segments,), daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()

    @property
    def packet_count(self) -> int:
        return sum(len(segment.packets) for segment in self.segments)

    @property
    def poses(self) -> list[Pose]:
        return [pose for segment in self.segments for pose in segment.poses]

    @property
    def text(self) -> str:
        """Every note, fault and cause of a gap."""
        causes = [segment.gap.cause for segment in self.segments if segment.gap]
        return "\n".join([*causes, *(line for segment in self.segments for line in segment.notes + segment.faults)])

    def wait_until(self, condition: Callable[[], Any]) -> None:
        wait_until(condition, lambda: self.text)

    def wait_for_text(self, text: str) -> None:
        self.wait_until(lambda: text in self.text)


class SeaspotProcess:
    """Runs a seaspot command in a subprocess. `lines` holds its output, each line with its Unix time."""

    def __init__(self, *arguments: object) -> None:
        command = [sys.executable, "-c", "import sys; from seaspot.app.cli import main; sys.exit(main())"]
        self.process = subprocess.Popen(
            [*command, *map(str, arguments)],
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            env=os.environ | {"PYTHONUTF8": "1", "WAKEPY_FAKE_SUCCESS": "1"},
        )
        self.lines: list[tuple[float, str]] = []
        self._reader = threading.Thread(target=self._read_output, daemon=True)
        self._reader.start()

    def _read_output(self) -> None:
        assert self.process.stdout
        with self.process.stdout as output:
            for line in output:
                self.lines.append((time.time(), line))

    @property
    def text(self) -> str:
        return "".join(line for _, line in self.lines)

    def wait_until(self, condition: Callable[[], Any]) -> None:
        wait_until(lambda: not self._reader.is_alive() or condition(), lambda: self.text)
        assert condition(), self.text

    def wait_for_output(self, text: str, count: int = 1) -> None:
        self.wait_until(lambda: self.text.count(text) >= count)

    def wait(self) -> int:
        wait_until(lambda: not self._reader.is_alive(), lambda: self.text)
        return self.process.wait()

    def stop(self, signal_number: int = signal.SIGTERM) -> int:
        self.process.send_signal(signal_number)
        return self.wait()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.wait()


class Webhook:
    """Records posted alerts. With `status` None it closes the connection without a response.

    It answers 422 to the contacts in `refused_numbers`. With `tls_context` it serves HTTPS.
    """

    def __init__(self, tls_context: ssl.SSLContext | None = None) -> None:
        self.last_path = ""
        self.alerts: list[dict[str, Any]] = []
        self.status: int | None = 204
        self.refused_numbers: set[int] = set()
        webhook = self

        class Handler(http.server.BaseHTTPRequestHandler):
            def do_POST(self) -> None:
                body, status = self.rfile.read(int(self.headers["Content-Length"])), webhook.status
                if json.loads(body).get("number") in webhook.refused_numbers:
                    status = 422
                webhook.last_path = self.path
                if status == 204:
                    webhook.alerts.append(json.loads(body))
                if status:
                    self.send_response(status)
                    self.send_header("Location", "/elsewhere")
                    self.end_headers()

            def log_message(self, format: str, *args: Any) -> None:
                pass

        self._server = http.server.HTTPServer(("127.0.0.1", 0), Handler)
        if tls_context:
            self._server.socket = tls_context.wrap_socket(self._server.socket, server_side=True)
        self.url = f"{'https' if tls_context else 'http'}://127.0.0.1:{self._server.server_port}/k3y_s3cret"

    @property
    def contacts(self) -> dict[str, dict[str, Any]]:
        """The latest alert for each id."""
        return {alert["id"]: alert for alert in list(self.alerts) if alert["type"] == "contact"}

    def __enter__(self) -> Self:
        threading.Thread(target=self._server.serve_forever, args=(0.1,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.shutdown()
        self._server.server_close()


if __name__ == "__main__":
    if sys.argv[4:]:
        time.sleep(max(float(sys.argv[4]) - time.time(), 0))
    Camera(Path(sys.argv[1]), sys.argv[2], float(sys.argv[3])).run()
