"""Parses MAVLink 1 and 2, from a live stream or from a ground station's .tlog."""

import math
import re
import statistics
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import Any

from pymavlink.dialects.v20 import ardupilotmega as dialect

from ...geo.flight_log import FlightLog
from ...geo.rotation import multiply_quaternions, to_angles, to_quaternion
from ...schemas.pose import Accuracy, Pose, TelemetrySettings
from .mavlink_payload import PAYLOAD_MESSAGES, REPORT_TIMEOUT_S, Payload
from .validation import NO_ANGLES, NO_FIX, STATED_PITCH_ERROR_DEG, OptionalAngles, PoseValidator

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_ACCURACY = Accuracy(clock_s=0.3)  # the gimbal and the position are reported at different times
_TIMESTAMP_BYTES = 8
_SYSTEM_FLAG = "--mavlink-system"
# The headers of the messages in use. Searching for these skips all others, and resynchronizes after damage.
_HEADER = re.compile(
    rb"\xfd.[\x00\x01]....(?:[\x02\x18\x1e\x21\x9e]\x00|[\x04\x09\x0f\x1d]\x01)\x00"
    rb"|\xfe[\x0c\x1e\x1c\x0e]...[\x02\x18\x1e\x21\x9e]",
    re.DOTALL,
)


class MavlinkDecoder:
    """Decodes one aircraft's poses from a byte stream in arbitrary chunks: `mavlink_system`'s, or else the first's."""

    def __init__(self, settings: TelemetrySettings) -> None:
        self.validator = PoseValidator(settings)
        self._parser = dialect.MAVLink(None)
        self._pending = b""
        self._system_id = settings.mavlink_system
        self.vehicles: set[int] = set()  # the systems that have reported a position
        self.payloads: defaultdict[int, Payload] = defaultdict(lambda: Payload(self.validator))  # by system id
        self._latest_messages: dict[
            tuple[int, str], tuple[Any, float | None]
        ] = {}  # by system and message type, with the receipt time
        self._boot_s: float | None = None

    def feed(self, data: bytes, time_s: float | None = None) -> list[Pose]:
        """Returns the poses that `data` completes, at `time_s` or else at the time since the autopilot booted."""
        return [pose for _, message in self.parse_messages(data) if (pose := self.apply_message(message, time_s))]

    def parse_messages(self, data: bytes) -> Iterator[tuple[bytes, Any]]:
        """Yields each message that passes its checksum, paired with the preceding bytes: a .tlog's timestamp."""
        data, offset = self._pending + data, 0
        while header := _HEADER.search(data, offset):
            start = header.start()
            end = start + data[start + 1] + (8 if data[start] == 0xFE else 12 + 13 * data[start + 2])
            if end > len(data):
                self._pending = data[start:]
                return
            try:
                message = self._parser.decode(bytearray(data[start:end]))
            except dialect.MAVError:
                offset = start + 1
                continue
            offset = end
            yield data[max(start - _TIMESTAMP_BYTES, 0) : start], message
        self._pending = data[max(offset, len(data) - 9) :]

    def apply_message(self, message: Any, time_s: float | None = None) -> Pose | None:
        """Updates the state from `message`, and returns a pose if it is the aircraft's position."""
        system, name = message.get_srcSystem(), message.get_type()
        if name in PAYLOAD_MESSAGES:
            self.payloads[system].add_message(message)
            return None
        if name in ("SYSTEM_TIME", "ATTITUDE") and message.get_srcComponent() > dialect.MAV_COMP_ID_AUTOPILOT1:
            return None  # a camera or a companion computer has its own start time and attitude
        if name != "GLOBAL_POSITION_INT":
            self._latest_messages[system, name] = message, self._boot_s
            return None
        self.vehicles.add(system)
        if self._system_id not in (None, system):
            if self.validator.settings.mavlink_system is None:
                self.validator.record_rejection(
                    f"a second aircraft's position (system {self._system_id} was used: see {_SYSTEM_FLAG})"
                )
            return None
        self._system_id, self._boot_s = system, message.time_boot_ms / 1000
        self._latest_messages = {
            key: (latest, self._boot_s if received_s is None else received_s)
            for key, (latest, received_s) in self._latest_messages.items()
        }
        payload = self.payloads[system]
        payload.set_time(message.time_boot_ms / 1000)
        if (gps := self._get_recent_message("GPS_RAW_INT")) and gps.fix_type < dialect.GPS_FIX_TYPE_2D_FIX:
            return self.validator.record_rejection(NO_FIX)
        heading = None if message.hdg == 0xFFFF else message.hdg / 100
        clock, taken_at = self._get_recent_message("SYSTEM_TIME", 60), None
        # Before its first fix, an autopilot may count from 1970.
        if clock and 1e15 < clock.time_unix_usec < 4e15 and message.time_boot_ms < 1 << 32:
            elapsed_ms = message.time_boot_ms - clock.time_boot_ms
            taken_at = _EPOCH + timedelta(microseconds=clock.time_unix_usec, milliseconds=elapsed_ms)
        angles, accuracy = self._get_camera_angles(payload, heading)
        pose = Pose(
            message.time_boot_ms / 1000 if time_s is None else time_s,
            message.lat / 1e7,
            message.lon / 1e7,
            None if math.isnan(message.relative_alt) else message.relative_alt / 1000,  # NaN is from an onboard log
            *angles,
            fov_deg=payload.get_fov_deg(),
            taken_at=taken_at,
            heading_deg=heading,
            altitude_m=message.alt / 1000,
            accuracy=accuracy,
        )
        return self.validator.validate_relative_pose(pose, is_yaw_independent=False, is_zoomed=payload.is_zoomed)

    def _get_camera_angles(self, payload: Payload, heading_deg: float | None) -> tuple[OptionalAngles, Accuracy]:
        """Returns the gimbal's angles or, if no gimbal reports, --camera-pitch rotated by the aircraft's attitude."""
        camera_pitch_deg, attitude = self.validator.settings.camera_pitch, self._get_recent_message("ATTITUDE")
        if payload.has_gimbal or camera_pitch_deg is None or not attitude:
            return payload.get_gimbal_angles(heading_deg), _ACCURACY
        yaw, pitch, roll = map(math.degrees, (attitude.yaw, attitude.pitch, attitude.roll))
        if not math.isfinite(yaw + pitch + roll):
            return NO_ANGLES, _ACCURACY
        # The camera may instead be on a gimbal that does not report, so two standard deviations reach level.
        tilt_error_deg = math.hypot(STATED_PITCH_ERROR_DEG, math.hypot(pitch, roll) / 2)
        angles = to_angles(multiply_quaternions(to_quaternion(yaw, pitch, roll), to_quaternion(0, camera_pitch_deg, 0)))
        return angles, _ACCURACY._replace(yaw_deg=6.0, tilt_deg=tilt_error_deg)

    def _get_recent_message(self, name: str, max_age_s: float = REPORT_TIMEOUT_S) -> Any:
        message, received_s = self._latest_messages.get((self._system_id or 0, name), (None, None))
        return message if abs((self._boot_s or 0) - (received_s or 0)) <= max_age_s else None


def parse_tlog(data: bytes, settings: TelemetrySettings) -> FlightLog:
    """Parses a .tlog. Times are the ground station's, which survive a reboot, corrected by the aircraft's GPS clock."""
    decoder = MavlinkDecoder(settings)
    poses = []
    for timestamp, message in decoder.parse_messages(data):
        timestamp_s = int.from_bytes(timestamp) / 1e6
        if not 1e9 < timestamp_s < 4e9:
            decoder.validator.record_rejection("no .tlog time stamp")
        elif pose := decoder.apply_message(message, timestamp_s):
            poses.append(pose)
    vehicles = decoder.vehicles
    if len(vehicles) > 1 and settings.mavlink_system is None:
        # A ground station also logs the other aircraft, and the antenna tracker on the shore.
        if len(systems_with_gimbal := {system for system in vehicles if decoder.payloads[system].has_gimbal}) == 1:
            return parse_tlog(data, replace(settings, mavlink_system=systems_with_gimbal.pop()))
        return _make_system_selection_problem(vehicles, "it holds several vehicles")
    if vehicles and settings.mavlink_system not in (None, *vehicles):
        return _make_system_selection_problem(vehicles, f"it has no system {settings.mavlink_system}")
    errors_s = [pose.taken_at.timestamp() - pose.time_s for pose in poses if pose.taken_at]
    error_s = statistics.median(errors_s or [0])
    first_s = min((pose.time_s for pose in poses), default=0)
    retimed_poses = (
        replace(pose, time_s=round(pose.time_s - first_s, 6), taken_at=_EPOCH + timedelta(0, pose.time_s + error_s))
        for pose in poses
    )
    return decoder.validator.build_log(retimed_poses, has_own_clock=True)


def _make_system_selection_problem(vehicles: set[int], cause: str) -> FlightLog:
    return FlightLog(
        problems=(f"{cause}: give {_SYSTEM_FLAG} {' or '.join(map(str, sorted(vehicles)))}",), is_damaged=True
    )
