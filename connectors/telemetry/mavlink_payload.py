"""The state of one MAVLink vehicle's gimbals and cameras, which may be several and may disagree."""

import math
from collections import deque
from dataclasses import dataclass
from itertools import combinations, pairwise
from typing import Any

from pymavlink.dialects.v20 import ardupilotmega as dialect

from ...geo.geodesy import compute_angle_difference_deg
from ...geo.rotation import to_angles
from .validation import NO_ANGLES, OptionalAngles, PoseValidator

REPORT_TIMEOUT_S = 2.0  # a gimbal whose last report is older may point anywhere
GIMBAL_MESSAGES = ("GIMBAL_DEVICE_ATTITUDE_STATUS", "MOUNT_ORIENTATION", "MOUNT_STATUS")  # in order of preference
PAYLOAD_MESSAGES = (*GIMBAL_MESSAGES, "CAMERA_FOV_STATUS", "CAMERA_SETTINGS")
MAX_ANGLE_DIFFERENCE_DEG = 3.0  # an autopilot repeats its gimbal's report under its own id
MAX_FOV_RATIO = 1.03
MIN_REPORT_INTERVAL_MS = 20  # reports that are closer in time come from different cameras
FOV_HISTORY_LENGTH = 8

# A gimbal that is at a mechanical limit, or has no manager, still reports its true attitude.
_FAILURE_FLAGS = (
    dialect.GIMBAL_DEVICE_ERROR_FLAGS_ENCODER_ERROR
    | dialect.GIMBAL_DEVICE_ERROR_FLAGS_POWER_ERROR
    | dialect.GIMBAL_DEVICE_ERROR_FLAGS_MOTOR_ERROR
    | dialect.GIMBAL_DEVICE_ERROR_FLAGS_SOFTWARE_ERROR
    | dialect.GIMBAL_DEVICE_ERROR_FLAGS_COMMS_ERROR
    | dialect.GIMBAL_DEVICE_ERROR_FLAGS_CALIBRATION_RUNNING
)


@dataclass
class _Report:
    message: Any
    received_s: float | None  # on the autopilot's clock; None before the first position


class Payload:
    """Gives a camera's angles and field of view only where the reports are unambiguous. Warnings go to `validator`."""

    def __init__(self, validator: PoseValidator) -> None:
        self._validator = validator
        self._time_s: float | None = None
        self._gimbals: dict[int, dict[str, _Report]] = {}  # by device id, then by message type
        self._fov_reports: deque[_Report] = deque(maxlen=FOV_HISTORY_LENGTH)
        self._zoom_levels: dict[tuple[int, int], float] = {}  # sent only on request or change, so never stale
        self._max_fov_deg = 0.0

    @property
    def has_gimbal(self) -> bool:
        return bool(self._gimbals)

    @property
    def is_zoomed(self) -> bool:
        """The level is a percentage of the camera's range. Some cameras start it at 1."""
        return any(level > 1 for level in self._zoom_levels.values())

    def add_message(self, message: Any) -> None:
        """Records a message whose type is in `PAYLOAD_MESSAGES`."""
        message_type, report = message.get_type(), _Report(message, self._time_s)
        if message_type == "CAMERA_SETTINGS":
            self._zoom_levels[_get_camera_id(message)] = message.zoomLevel
        elif message_type == "CAMERA_FOV_STATUS":
            if message.hfov > 0:
                self._fov_reports.append(report)
                self._max_fov_deg = max(self._max_fov_deg, message.hfov)
        else:
            device_id = getattr(message, "gimbal_device_id", 0) or message.get_srcComponent()
            self._gimbals.setdefault(device_id, {})[message_type] = report

    def set_time(self, time_s: float) -> None:
        """Advances the clock to that of the autopilot's latest position."""
        if self._time_s is None:
            gimbal_reports = [report for reports in self._gimbals.values() for report in reports.values()]
            for report in (*gimbal_reports, *self._fov_reports):
                report.received_s = time_s
        self._time_s = time_s

    def get_gimbal_angles(self, heading_deg: float | None) -> OptionalAngles:
        """The angles of the gimbal that --mavlink-gimbal selects, or else those on which all gimbals agree."""
        selected_id = self._validator.settings.mavlink_gimbal
        device_ids = list(self._gimbals) if selected_id is None else [selected_id]
        angles = [self._read_gimbal(device_id, heading_deg) for device_id in device_ids]
        if not self._gimbals:
            return NO_ANGLES
        if selected_id not in (None, *self._gimbals):
            cause = f"no gimbal {selected_id}"
        elif all(_are_angles_equal(angles[0], other) for other in angles[1:]):
            return angles[0]
        else:
            cause = "several gimbals"
        self._validator.warnings[f"{cause}: give --mavlink-gimbal {' or '.join(map(str, sorted(self._gimbals)))}"] += 1
        return NO_ANGLES

    def get_fov_deg(self) -> float | None:
        """The horizontal field of view, or None if it is not reported, is ambiguous, or ignores the zoom."""
        messages = [report.message for report in self._fov_reports if self._is_recent(report)]
        if _are_from_several_cameras(messages):
            if self._validator.settings.fov is None:
                self._validator.warnings["several cameras' fields of view: give the video's as --fov"] += 1
            return None
        latest = messages[-1] if messages else None
        # ArduPilot reports a fixed parameter, whatever the zoom. A camera component reports its current value.
        follows_zoom = latest and (
            latest.get_srcComponent() > dialect.MAV_COMP_ID_AUTOPILOT1
            or latest.hfov * MAX_FOV_RATIO < self._max_fov_deg
        )
        if self.is_zoomed and not follows_zoom:
            self._validator.warnings["a zoom whose field of view is not reported: zoom out to get sea positions"] += 1
            return None
        return latest and latest.hfov

    def _read_gimbal(self, device_id: int, heading_deg: float | None) -> OptionalAngles:
        reports = self._gimbals.get(device_id, {})
        status, orientation, mount = (
            report.message if (report := reports.get(message_type)) and self._is_recent(report) else None
            for message_type in GIMBAL_MESSAGES
        )
        if status and status.failure_flags & _FAILURE_FLAGS:
            self._validator.warnings["a gimbal that reports a failure, so its angles were not used"] += 1
            return NO_ANGLES
        if status and sum(component * component for component in status.q) > 0.5:
            yaw, pitch, roll = to_angles(status.q)
            is_from_north = not status.flags & dialect.GIMBAL_DEVICE_FLAGS_YAW_IN_VEHICLE_FRAME and status.flags & (
                dialect.GIMBAL_DEVICE_FLAGS_YAW_IN_EARTH_FRAME | dialect.GIMBAL_DEVICE_FLAGS_YAW_LOCK
            )
        elif orientation:
            is_from_north = abs(orientation.yaw_absolute) > 0  # a sender that lacks the field leaves it 0 or NaN
            yaw = orientation.yaw_absolute if is_from_north else orientation.yaw
            pitch, roll = orientation.pitch, orientation.roll
        elif mount:
            is_from_north = False
            yaw, pitch, roll = mount.pointing_c / 100, mount.pointing_a / 100, mount.pointing_b / 100
        else:
            return NO_ANGLES
        if not is_from_north and (yaw or pitch or roll):  # all zeros are left for the validator to report
            yaw = math.nan if heading_deg is None else (yaw + heading_deg) % 360
        yaw, pitch, roll = (angle if math.isfinite(angle) else None for angle in (yaw, pitch, roll))
        return yaw, pitch, roll

    def _is_recent(self, report: _Report) -> bool:
        return abs((self._time_s or 0) - (report.received_s or 0)) <= REPORT_TIMEOUT_S


def _get_camera_id(message: Any) -> tuple[int, int]:
    return message.get_srcComponent(), getattr(message, "camera_device_id", 0)


def _are_angles_equal(first: OptionalAngles, second: OptionalAngles) -> bool:
    return all(
        a == b if a is None or b is None else abs(compute_angle_difference_deg(a, b)) <= MAX_ANGLE_DIFFERENCE_DEG
        for a, b in zip(first, second, strict=True)
    )


def _are_from_several_cameras(messages: list[Any]) -> bool:
    """Distinguishes several cameras from one that zooms. Senders may leave every camera's device id at 0."""

    def have_different_fov(a: Any, b: Any) -> bool:
        return max(a.hfov, b.hfov) > MAX_FOV_RATIO * min(a.hfov, b.hfov)

    latest_by_camera = {_get_camera_id(message): message for message in messages}
    return (
        any(have_different_fov(a, b) for a, b in combinations(latest_by_camera.values(), 2))
        or any(
            have_different_fov(a, b) and abs(b.time_boot_ms - a.time_boot_ms) < MIN_REPORT_INTERVAL_MS
            for a, b in pairwise(messages)
        )
        or any(
            have_different_fov(a, b) and a.hfov == c.hfov
            for a, b, c in zip(messages, messages[1:], messages[2:], strict=False)
        )
    )
