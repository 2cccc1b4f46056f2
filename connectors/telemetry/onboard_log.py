"""Converts the records of an autopilot's own log to poses.

The records become MAVLink messages, so that `MavlinkDecoder` applies one set of rules to gimbals, fixes and clocks.
Every `time_us` counts from the autopilot's boot.
"""

import math
from collections.abc import Iterable
from dataclasses import replace
from itertools import pairwise
from typing import Any

from pymavlink.dialects.v20 import ardupilotmega as dialect

from ...geo.flight_log import MAX_GAP_S, FlightLog
from ...geo.rotation import Angles, Quaternion
from ...schemas.pose import TelemetrySettings
from .mavlink import MavlinkDecoder

Record = tuple[int, Any]  # `time_us` and a MAVLink message

RECORD_INTERVAL_US = 100_000  # autopilots log attitude at up to 400 Hz; one record in each interval is used
_UNKNOWN_HEADING = 0xFFFF
_MAX_ATTITUDE_AGE_US = 2_000_000


def make_position_record(time_us: int, latitude: float, longitude: float, altitude_m: float, height_m: float) -> Record:
    """Returns a position. `height_m` counts from the take-off point, and is NaN if unknown."""
    scaled: list[Any] = [time_us / 1000, latitude * 1e7, longitude * 1e7, altitude_m * 1000, height_m * 1000]
    return time_us, dialect.MAVLink_global_position_int_message(*scaled, vx=0, vy=0, vz=0, hdg=_UNKNOWN_HEADING)


def make_attitude_record(time_us: int, angles: Angles) -> Record:
    """Returns the aircraft's attitude."""
    yaw, pitch, roll = map(math.radians, angles)
    return time_us, dialect.MAVLink_attitude_message(time_us // 1000, roll, pitch, yaw, 0, 0, 0)


def make_gimbal_record(time_us: int, device_id: int, attitude: Quaternion, flags: int, failure_flags: int) -> Record:
    """Returns a gimbal's attitude. The flags are MAVLink's."""
    return time_us, dialect.MAVLink_gimbal_device_attitude_status_message(
        0, 0, time_us // 1000, flags, attitude, 0, 0, 0, failure_flags, gimbal_device_id=device_id
    )


def make_gps_records(time_us: int, fix_type: int, unix_time_us: int) -> list[Record]:
    """Returns the receiver's status and its clock. `fix_type` is MAVLink's."""
    return [
        (time_us, dialect.MAVLink_gps_raw_int_message(time_us, fix_type, 0, 0, 0, 0, 0, 0, 0, 0)),
        (time_us, dialect.MAVLink_system_time_message(unix_time_us, time_us // 1000)),
    ]


def build_flight_log(records: Iterable[Record], damaged_count: int, settings: TelemetrySettings) -> FlightLog:
    """Builds a log on the autopilot's clock. `damaged_count` is the number of unreadable sections in the file."""
    decoder = MavlinkDecoder(replace(settings, mavlink_system=None))
    decoder.validator.record_rejection("damaged data", damaged_count)
    poses, heading_cdeg, attitude_time_us = [], _UNKNOWN_HEADING, -math.inf
    # A position follows the other records of its time, which it needs.
    for time_us, message in sorted(records, key=lambda record: (record[0], _is_position(record[1]))):
        if message.get_type() == "ATTITUDE" and math.isfinite(message.yaw):
            heading_cdeg, attitude_time_us = round(math.degrees(message.yaw) % 360 * 100), time_us
        elif _is_position(message) and time_us - attitude_time_us <= _MAX_ATTITUDE_AGE_US:
            message.hdg = heading_cdeg
        poses.append(decoder.apply_message(message))
    # These logs have no checksum, so a position counts only if it passed the check for jumps against a neighbor.
    poses = decoder.validator.build_log(poses).poses
    pairs = (pair for pair in pairwise(poses) if pair[1].time_s - pair[0].time_s <= MAX_GAP_S)
    confirmed_poses = {pose.time_s: pose for pair in pairs for pose in pair}
    decoder.validator.record_rejection("a position that no other confirms", len(poses) - len(confirmed_poses))
    return decoder.validator.build_log(confirmed_poses.values(), has_own_clock=True)


def _is_position(message: Any) -> bool:
    return message.get_type() == "GLOBAL_POSITION_INT"
