"""Receives a stream's poses: embedded KLV, or MAVLink, JSON or DJI's Cloud API over a separate link."""

import threading
from collections import deque
from collections.abc import Iterator
from copy import replace
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from ...connectors.telemetry.klv import KlvDecoder
from ...connectors.telemetry.validation import is_jump
from ...schemas.pose import Pose, TelemetrySettings
from ..address import MQTT_PORTS, Address
from .stream_clock import StreamClock

if TYPE_CHECKING:
    from .dji_link import DjiLink
    from .socket_links import SocketLink

MIN_POSES_AFTER_JUMP = 5  # mutually consistent poses, after which a jump in position is accepted
POSE_TIMEOUT_S = 5.0
NO_KLV_ADVICE = "turn on the camera's MISB ST 0601 metadata and check its GPS fix, or give --poses"

_MISSING_FIELD_ADVICE = {
    "height_m": "no height: have the sender include it",
    "pitch_deg": "no camera pitch: have the gimbal report it or, if the camera is fixed, give --camera-pitch",
    "fov_deg": "no field of view: give --fov, and do not zoom",
}


class PoseListener:
    """Queues validated poses on the stream's clock. A `link` takes precedence over KLV."""

    def __init__(
        self, link: Address | None, settings: TelemetrySettings, clock: StreamClock, stop: threading.Event
    ) -> None:
        self.has_link, self._clock, self._delay_s = link is not None, clock, settings.clock_offset or 0
        self._queue: deque[Pose] = deque(maxlen=1000)
        self._last_pose: Pose | None = None
        self._jumped_poses: list[Pose] = []
        self._link, self._expects_poses = _open_link(link, settings) if link else None, self.has_link
        self._decoder = self._link.decoder if self._link else KlvDecoder(settings)
        self._reported_problems: set[str] = set()
        self._field_seen_s: dict[str, float] = {}  # when a pose last had the field, or else when the first arrived
        if self._link:
            threading.Thread(
                target=self._listen, args=(self._link.iter_chunks(stop),), name="poses", daemon=True
            ).start()

    def expect_klv(self) -> None:
        """Records that the stream has a track that may be KLV, so that an absence of poses is reported."""
        self._expects_poses = True

    def feed_klv(self, data: bytes, time_s: float) -> None:
        if not self.has_link:
            self._decode_poses(data, time_s)

    def drain(self) -> tuple[Pose, ...]:
        return tuple(self._queue.popleft() for _ in range(len(self._queue)))

    def drain_notices(self) -> tuple[str, ...]:
        """Returns the problems with the poses that have appeared since the last call."""
        validator = self._decoder.validator
        problems = {f"a pose came with {fault}" for fault in (*list(validator.rejections), *list(validator.warnings))}
        problems |= {f"poses: {notice}" for notice in (list(self._link.notices) if self._link else ())}
        last_pose_s = self._last_pose.time_s if self._last_pose else 0
        if self._expects_poses and self._clock.get_time_s() - self._delay_s - last_pose_s > POSE_TIMEOUT_S:
            advice = self._link.get_advice() if self._link else NO_KLV_ADVICE
            problems.add(f"no poses are arriving, so alerts give the place in the picture: {advice}")
        for name, seen_s in list(self._field_seen_s.items()):
            if last_pose_s - seen_s > POSE_TIMEOUT_S:
                problems.add(f"alerts give the aircraft's position, as its poses have {_MISSING_FIELD_ADVICE[name]}")
        new_problems, self._reported_problems = problems - self._reported_problems, problems
        return tuple(sorted(new_problems))

    def _listen(self, chunks: Iterator[bytes]) -> None:
        for data in chunks:
            if self._clock.last_s is not None:
                self._decode_poses(data, self._clock.get_time_s())

    def _decode_poses(self, data: bytes, time_s: float) -> None:
        for pose in self._decoder.feed(data, time_s - self._delay_s):
            if self._last_pose and is_jump(self._last_pose, pose):
                self._jumped_poses = [*(other for other in self._jumped_poses if not is_jump(other, pose)), pose]
                if len(self._jumped_poses) < MIN_POSES_AFTER_JUMP:
                    self._decoder.validator.record_rejection("an impossible jump in position")
                    continue
            for name in _MISSING_FIELD_ADVICE:
                if getattr(pose, name) is not None or name not in self._field_seen_s:
                    self._field_seen_s[name] = pose.time_s
            self._last_pose, self._jumped_poses = pose, []
            self._queue.append(replace(pose, taken_at=pose.taken_at or datetime.now(UTC)))


def _open_link(address: Address, settings: TelemetrySettings) -> "DjiLink | SocketLink":
    """Imports only the client library that `address` needs."""
    if address.scheme in MQTT_PORTS:
        from .dji_link import DjiLink

        return DjiLink(address, settings)
    from .socket_links import SocketLink

    return SocketLink(address, settings)
