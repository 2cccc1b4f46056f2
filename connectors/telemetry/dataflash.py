"""Parses an ArduPilot DataFlash log, the .bin file on the autopilot's card.

pymavlink decodes each record. Its file reader is not used: it needs a local path, and prints on damaged input.
"""

import math
import struct
from collections.abc import Iterator
from typing import Any

from pymavlink.DFReader import FORMAT_TO_STRUCT, DFFormat, DFMessage, null_term
from pymavlink.dialects.v20 import ardupilotmega as dialect

from ...geo.flight_log import FlightLog
from ...geo.rotation import to_quaternion
from ...schemas.errors import TelemetryError
from ...schemas.pose import TelemetrySettings
from . import onboard_log
from .onboard_log import RECORD_INTERVAL_US, Record

_SYNC = b"\xa3\x95"
_HEADER_BYTES = 3  # `_SYNC` and the message type
_FORMAT_TYPE = 0x80
_FORMAT_BODY = struct.Struct("<BB4s16s64s")  # type, length, name, field types and field names
_REQUIRED_FIELDS = {  # by message; one that lacks a field has another version's layout, and is not used
    "POS": ("Lat", "Lng", "Alt", "RelHomeAlt"),  # degrees and meters
    "ATT": ("Yaw", "Pitch", "Roll"),  # degrees
    "GPS": ("Status", "GWk", "GMS"),  # MAVLink's fix type, the GPS week, and milliseconds into it
    "MNT": ("I", "YawE", "YawB", "Pitch", "Roll"),  # degrees: yaw from north and from the nose; NaN if unknown
}
_GPS_EPOCH_UNIX_S = 315_964_800 - 18  # GPS time has been 18 leap seconds ahead of UTC since 2017
_WEEK_S = 604_800


def parse_dataflash(data: bytes, settings: TelemetrySettings) -> FlightLog:
    """Parses a DataFlash log. Raises `TelemetryError` if it has no position."""
    records, damaged_count, has_position = [], 0, False
    last_intervals: dict[tuple[str, int], int] = {}  # by message name and instance
    for message in _iter_messages(data):
        if message is None:
            damaged_count += 1
            continue
        name, interval = message.get_type(), message.TimeUS // RECORD_INTERVAL_US
        if last_intervals.get(key := (name, getattr(message, "I", 0))) != interval:
            last_intervals[key] = interval
            records += _convert_message(message)
            has_position = has_position or name == "POS"
    if not has_position:
        raise TelemetryError(
            "an ArduPilot DataFlash log with no positions: it is cut short or had no GPS fix. "
            "Use the ground station's .tlog"
        )
    return onboard_log.build_flight_log(records, damaged_count, settings)


def _convert_message(message: Any) -> list[Record]:
    time_us = message.TimeUS
    match message.get_type():
        case "POS":
            position = message.Lat, message.Lng, message.Alt, message.RelHomeAlt
            return [onboard_log.make_position_record(time_us, *position)]
        case "ATT":
            return [onboard_log.make_attitude_record(time_us, (message.Yaw, message.Pitch, message.Roll))]
        case "GPS" if getattr(message, "U", 1):  # the receiver that is in use
            unix_time_us = (_GPS_EPOCH_UNIX_S + message.GWk * _WEEK_S) * 10**6 + message.GMS * 1000
            return onboard_log.make_gps_records(time_us, message.Status, unix_time_us)
        case "MNT":
            is_from_north = math.isfinite(message.YawE)
            angles = message.YawE if is_from_north else message.YawB, message.Pitch, message.Roll
            flags = dialect.GIMBAL_DEVICE_FLAGS_YAW_IN_EARTH_FRAME if is_from_north else 0
            attitude = to_quaternion(*angles) if math.isfinite(sum(angles)) else (0, 0, 0, 0)
            return [onboard_log.make_gimbal_record(time_us, message.I + 1, attitude, flags, 0)]
    return []


def _iter_messages(data: bytes) -> Iterator[Any]:
    """Yields each message in `_REQUIRED_FIELDS`, and None for each section that is skipped as damaged."""
    lengths = {_FORMAT_TYPE: _HEADER_BYTES + _FORMAT_BODY.size}
    formats: dict[int, DFFormat] = {}
    offset = 0
    while 0 <= offset <= len(data) - _HEADER_BYTES:
        message_type = data[offset + 2]
        end = offset + lengths.get(message_type, 0)
        if end > len(data):  # a log normally ends inside a record, when the power goes off
            return
        # There is no checksum, so a record counts only if the next one starts where it ends.
        if end == offset or not _SYNC.startswith(data[end : end + 2]):
            if (offset := data.find(_SYNC, offset + 1)) >= 0:
                yield None
            continue
        if message_type == _FORMAT_TYPE:
            new_type, length, *labels = _FORMAT_BODY.unpack_from(data, offset + _HEADER_BYTES)
            if new_type not in lengths and length >= _HEADER_BYTES:
                lengths[new_type] = length
                if message_format := _make_format(new_type, length, *(str(null_term(label)) for label in labels)):
                    formats[new_type] = message_format
        elif message_format := formats.get(message_type):
            values = struct.unpack_from(message_format.msg_struct, data, offset + _HEADER_BYTES)
            yield DFMessage(message_format, list(values), True, None)
        offset = end


def _make_format(message_type: int, length: int, name: str, field_types: str, field_names: str) -> DFFormat | None:
    """Returns the format, or None if the message is not needed or its definition is inconsistent."""
    names = field_names.split(",")
    is_numeric = all(code in FORMAT_TO_STRUCT and FORMAT_TO_STRUCT[code][2] is not str for code in field_types)
    if name not in _REQUIRED_FIELDS or not is_numeric or len(names) != len(field_types):
        return None
    if (names[0], field_types[0]) != ("TimeUS", "Q") or not {*_REQUIRED_FIELDS[name]} <= {*names}:
        return None
    message_format = DFFormat(message_type, name, length, field_types, field_names)
    return message_format if struct.calcsize(message_format.msg_struct) + _HEADER_BYTES == length else None
