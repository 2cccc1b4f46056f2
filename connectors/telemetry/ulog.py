"""Parses a PX4 ULog file."""

import contextlib
import functools
import io
import math
from bisect import bisect_right
from collections.abc import Iterator
from typing import Any

import numpy as np
from pyulog import ULog

from ...geo.flight_log import FlightLog
from ...geo.rotation import Quaternion, to_angles
from ...schemas.errors import TelemetryError
from ...schemas.pose import TelemetrySettings
from . import onboard_log
from .onboard_log import RECORD_INTERVAL_US, Record

_MAX_FIELD_COUNT = 0xFFFF  # a message has a 16-bit size
_POSITION_TOPIC = "vehicle_global_position"
_QUATERNION_FIELDS = ("q[0]", "q[1]", "q[2]", "q[3]")  # w, x, y, z: from north-east-down to the body
_REQUIRED_FIELDS = {  # by topic; a topic that lacks one has another version's layout, and is not used
    _POSITION_TOPIC: ("lat", "lon", "alt"),  # degrees, and meters above sea level
    "home_position": ("alt",),
    "vehicle_attitude": _QUATERNION_FIELDS,
    "vehicle_gps_position": ("fix_type", "time_utc_usec"),
    "gimbal_device_attitude_status": (*_QUATERNION_FIELDS, "device_flags", "failure_flags"),
}


class _SinglePassReader(io.BytesIO):
    """Stays at the end once it is reached. After a short read, pyulog may seek too far back and loop forever."""

    _has_ended = False

    def read(self, size: int | None = -1, /) -> bytes:
        data = b"" if self._has_ended else super().read(size)
        self._has_ended = self._has_ended or len(data) < (size or 0)
        return data


def parse_ulog(data: bytes, settings: TelemetrySettings) -> FlightLog:
    """Parses a .ulg file. Raises `TelemetryError` if it is unreadable or has no position."""
    try:
        with contextlib.redirect_stdout(io.StringIO()):  # pyulog prints its warnings
            _check_format_sizes(ULog(_SinglePassReader(data), parse_header_only=True).message_formats)
            ulog = ULog(_SinglePassReader(data), list(_REQUIRED_FIELDS))
        records = list(_iter_records(ulog))
    except Exception as error:  # damaged definitions raise many types
        raise TelemetryError(
            f"not readable as a PX4 ULog ({error}): copy it from the aircraft again, or use the ground station's .tlog"
        ) from error
    if not next(_iter_rows(ulog, _POSITION_TOPIC), None):
        raise TelemetryError(
            "a PX4 ULog with no positions: it is cut short or had no GPS fix. Use the ground station's .tlog"
        )
    return onboard_log.build_flight_log(records, int(ulog.file_corruption), settings)


def _check_format_sizes(formats: dict[str, Any]) -> None:
    """Raises `ValueError` if a format cannot fit a message. pyulog would allocate an object for each of its fields."""

    @functools.cache
    def count_fields(type_name: str) -> int:
        fields = formats[type_name].fields if type_name in formats else ()
        return max(sum(max(array_size, 1) * count_fields(field_type) for field_type, array_size, _ in fields), 1)

    if any(count_fields(name) > _MAX_FIELD_COUNT for name in formats):
        raise ValueError(f"a message definition has more than {_MAX_FIELD_COUNT} fields")


def _iter_records(ulog: ULog) -> Iterator[Record]:
    homes = [(time_us, row["alt"]) for time_us, row in _iter_rows(ulog, "home_position") if row.get("valid_alt", True)]
    for time_us, row in _iter_rows(ulog, _POSITION_TOPIC):
        if row.get("lat_lon_valid", True):
            home_index = max(bisect_right(homes, (time_us, math.inf)) - 1, 0)
            altitude_m = row["alt"] if row.get("alt_valid", True) else math.nan
            height_m = altitude_m - homes[home_index][1] if homes else math.nan
            yield onboard_log.make_position_record(time_us, row["lat"], row["lon"], altitude_m, height_m)
    for time_us, row in _iter_rows(ulog, "vehicle_attitude"):
        if abs(math.hypot(*(attitude := _get_quaternion(row))) - 1) < 0.01:
            yield onboard_log.make_attitude_record(time_us, to_angles(attitude))
    for time_us, row in _iter_rows(ulog, "vehicle_gps_position"):
        yield from onboard_log.make_gps_records(time_us, int(row["fix_type"]), int(row["time_utc_usec"]))
    for time_us, row in _iter_rows(ulog, "gimbal_device_attitude_status"):
        device_id, flags = int(row.get("gimbal_device_id", 0)), int(row["device_flags"])
        yield onboard_log.make_gimbal_record(time_us, device_id, _get_quaternion(row), flags, int(row["failure_flags"]))


def _iter_rows(ulog: ULog, topic: str) -> Iterator[tuple[int, dict[str, Any]]]:
    """Yields the time in microseconds and the fields of the topic's first record in each interval."""
    for dataset in ulog.data_list:
        columns = dataset.data
        if (dataset.name, dataset.multi_id) != (topic, 0) or not {"timestamp", *_REQUIRED_FIELDS[topic]} <= {*columns}:
            continue
        keys = [columns["timestamp"] // RECORD_INTERVAL_US]
        if "gimbal_device_id" in columns:  # several gimbals share the topic
            keys.append(columns["gimbal_device_id"])
        indices = np.unique(keys, axis=1, return_index=True)[1]
        for values in zip(*(column[indices].tolist() for column in columns.values()), strict=True):
            row = dict(zip(columns, values, strict=True))
            yield int(row["timestamp"]), row


def _get_quaternion(row: dict[str, Any]) -> Quaternion:
    w, x, y, z = (row[name] for name in _QUATERNION_FIELDS)
    return w, x, y, z
