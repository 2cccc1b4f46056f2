"""Parses MISB ST 0601, the KLV metadata of STANAG 4609 video."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from enum import IntEnum

from ...geo.flight_log import FlightLog
from ...geo.rotation import multiply_quaternions, to_angles, to_quaternion
from ...schemas.errors import TelemetryError
from ...schemas.pose import Accuracy, Ambiguity, Pose, TelemetrySettings
from .validation import MAX_CLIFF_HEIGHT_M, NO_FIX, PoseValidator

UNIVERSAL_KEY = bytes.fromhex("060e2b34020b01010e01030101000000")
EG_0104_KEY = bytes.fromhex("060e2b34020101010e01010201010000")  # the retired standard that ST 0601 replaced
MAX_PACKET_BYTES = 1 << 16
VALUE_TIMEOUT_S = 30.0  # senders repeat every value at least this often

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_ACCURACY = Accuracy(height_m=5.0)  # the altitude is from GPS
_ELLIPSOID_ACCURACY = Accuracy(height_m=50.0)  # sea level is from 106 m below the ellipsoid to 85 m above it


class Tag(IntEnum):
    """The items of the UAS Datalink Local Set that a pose needs."""

    TIMESTAMP = 2
    PLATFORM_HEADING = 5
    PLATFORM_PITCH = 6
    PLATFORM_ROLL = 7
    SENSOR_LATITUDE = 13
    SENSOR_LONGITUDE = 14
    SENSOR_ALTITUDE = 15  # above sea level
    HORIZONTAL_FOV = 16
    SENSOR_AZIMUTH = 18  # this and the next two are relative to the platform
    SENSOR_ELEVATION = 19
    SENSOR_ROLL = 20
    FRAME_CENTER_ELEVATION = 25  # above sea level
    SENSOR_ELLIPSOID_HEIGHT = 75
    FRAME_CENTER_ELLIPSOID_HEIGHT = 78
    PLATFORM_PITCH_FULL = 90
    PLATFORM_ROLL_FULL = 91


# Size in bytes, minimum and maximum. A range that is symmetric about zero is encoded as a signed integer.
_ENCODINGS: dict[int, tuple[int, float, float]] = {
    Tag.PLATFORM_HEADING: (2, 0, 360),
    Tag.PLATFORM_PITCH: (2, -20, 20),
    Tag.PLATFORM_ROLL: (2, -50, 50),
    Tag.SENSOR_LATITUDE: (4, -90, 90),
    Tag.SENSOR_LONGITUDE: (4, -180, 180),
    Tag.SENSOR_ALTITUDE: (2, -900, 19000),
    Tag.HORIZONTAL_FOV: (2, 0, 180),
    Tag.SENSOR_AZIMUTH: (4, 0, 360),
    Tag.SENSOR_ELEVATION: (4, -180, 180),
    Tag.SENSOR_ROLL: (4, 0, 360),
    Tag.FRAME_CENTER_ELEVATION: (2, -900, 19000),
    Tag.SENSOR_ELLIPSOID_HEIGHT: (2, -900, 19000),
    Tag.FRAME_CENTER_ELLIPSOID_HEIGHT: (2, -900, 19000),
    Tag.PLATFORM_PITCH_FULL: (4, -90, 90),
    Tag.PLATFORM_ROLL_FULL: (4, -90, 90),
}


class KlvDecoder:
    """Decodes poses from a byte stream in arbitrary chunks. A packet may hold only changes, so values persist."""

    def __init__(self, settings: TelemetrySettings) -> None:
        self.validator = PoseValidator(settings)
        self._pending = b""
        self._values: dict[int, tuple[float | None, float]] = {}  # by tag: the value and its time in seconds
        self._first_us: int | None = None
        self._has_eg_0104_packets = False

    def feed(self, data: bytes, time_s: float | None = None) -> list[Pose]:
        """Returns the poses that `data` completes, at `time_s` or else at their time since the first packet."""
        self._has_eg_0104_packets = self._has_eg_0104_packets or EG_0104_KEY in data
        return [pose for items in self._split_packets(data) if (pose := self._decode_pose(items, time_s))]

    def close(self) -> None:
        """Records a rejection if the stream ended inside a packet, or held only EG 0104."""
        if self._has_eg_0104_packets and not self._values:
            self.validator.record_rejection(
                "MISB EG 0104 metadata, which is not supported: set the encoder to MISB ST 0601, or use --telemetry"
            )
        if UNIVERSAL_KEY in self._pending:
            self.validator.record_rejection("a KLV packet cut short")

    def _split_packets(self, data: bytes) -> Iterator[dict[int, bytes]]:
        data, offset = self._pending + data, 0
        while (start := data.find(UNIVERSAL_KEY, offset)) >= 0:
            offset = start + len(UNIVERSAL_KEY)
            length, body = _read_ber_length(data, offset)
            end = body + length
            # A packet that contains the next key is truncated, whatever its length field says.
            is_length_valid = length <= MAX_PACKET_BYTES and data.find(UNIVERSAL_KEY, offset, end) < 0
            if is_length_valid and end > len(data):
                self._pending = data[start:]
                return
            packet = data[start:end] if is_length_valid else b""
            checksum = (sum(packet[:-2:2]) * 256 + sum(packet[1:-2:2])) & 0xFFFF
            if packet[-4:] == b"\x01\x02" + checksum.to_bytes(2):
                offset = end
                yield dict(_split_items(data[body:end]))
            else:
                self._values.clear()  # the lost packet may have changed any value
                self.validator.record_rejection("a wrong KLV checksum")
        self._pending = data[max(offset, len(data) - len(UNIVERSAL_KEY) + 1) :]

    def _decode_pose(self, items: dict[int, bytes], time_s: float | None) -> Pose | None:
        timestamp = items.get(Tag.TIMESTAMP, b"")
        timestamp_us = int.from_bytes(timestamp)
        has_timestamp = len(timestamp) == 8 and timestamp_us < 1 << 54
        if time_s is None:
            if not has_timestamp:
                return self.validator.record_rejection("no time stamp")
            self._first_us = timestamp_us if self._first_us is None else self._first_us
            time_s = (timestamp_us - self._first_us) / 1e6
        self._values |= {
            tag: (_decode_value(raw, *_ENCODINGS[tag]), time_s) for tag, raw in items.items() if tag in _ENCODINGS
        }
        values = {
            tag: value
            for tag, (value, updated_s) in self._values.items()
            if value is not None and abs(time_s - updated_s) <= VALUE_TIMEOUT_S
        }
        if Tag.SENSOR_LATITUDE not in values or Tag.SENSOR_LONGITUDE not in values:
            return self.validator.record_rejection(NO_FIX)
        height_m, accuracy, ambiguity = _compute_height(values)
        pose = Pose(
            time_s,
            values[Tag.SENSOR_LATITUDE],
            values[Tag.SENSOR_LONGITUDE],
            height_m,
            *_compute_camera_angles(values),
            fov_deg=values.get(Tag.HORIZONTAL_FOV) or None,
            taken_at=_EPOCH + timedelta(microseconds=timestamp_us) if has_timestamp else None,
            heading_deg=values.get(Tag.PLATFORM_HEADING),
            altitude_m=values.get(Tag.SENSOR_ALTITUDE),
            accuracy=accuracy,
            ambiguity=ambiguity,
        )
        return self.validator.validate_pose(pose)


def parse_klv(data: bytes, settings: TelemetrySettings) -> FlightLog:
    """Parses a file of KLV packets. Raises `TelemetryError` if it has none."""
    if UNIVERSAL_KEY not in data and EG_0104_KEY not in data:
        raise TelemetryError("no MISB ST 0601 packets in it, and not an ArduPilot log: give another with --telemetry")
    decoder = KlvDecoder(settings)
    poses = decoder.feed(data)
    decoder.close()
    return decoder.validator.build_log(poses, has_own_clock=True)


def _compute_height(values: dict[int, float]) -> tuple[float | None, Accuracy, Ambiguity]:
    """Returns the height above the water in meters. The frame center's elevation may be a lake's or a cliff's."""
    altitude_m, accuracy = values.get(Tag.SENSOR_ALTITUDE), _ACCURACY
    elevation_m = values.get(Tag.FRAME_CENTER_ELEVATION)
    if altitude_m is None and (sensor_m := values.get(Tag.SENSOR_ELLIPSOID_HEIGHT)) is not None:
        if (center_m := values.get(Tag.FRAME_CENTER_ELLIPSOID_HEIGHT)) is not None:
            return sensor_m - center_m, accuracy, Ambiguity(is_water_level_assumed=True)
        if elevation_m is not None:
            altitude_m, accuracy = sensor_m, _ELLIPSOID_ACCURACY
    if altitude_m is None or elevation_m is None:
        return altitude_m, accuracy, Ambiguity()
    if abs(elevation_m) <= MAX_CLIFF_HEIGHT_M:
        return altitude_m, accuracy, Ambiguity(height_offset_m=-elevation_m)
    return altitude_m - elevation_m, accuracy, Ambiguity(is_water_level_assumed=True)


def _compute_camera_angles(values: dict[int, float]) -> tuple[float | None, float | None, float | None]:
    pitch = values.get(Tag.PLATFORM_PITCH_FULL, values.get(Tag.PLATFORM_PITCH))
    roll = values.get(Tag.PLATFORM_ROLL_FULL, values.get(Tag.PLATFORM_ROLL))
    if pitch is None or roll is None or Tag.SENSOR_AZIMUTH not in values or Tag.SENSOR_ELEVATION not in values:
        return None, None, None
    platform = to_quaternion(values.get(Tag.PLATFORM_HEADING, 0), pitch, roll)
    sensor = to_quaternion(values[Tag.SENSOR_AZIMUTH], values[Tag.SENSOR_ELEVATION], values.get(Tag.SENSOR_ROLL, 0))
    yaw, pitch, roll = to_angles(multiply_quaternions(platform, sensor))
    return yaw if Tag.PLATFORM_HEADING in values else None, pitch, roll


def _decode_value(raw: bytes, size: int, low: float, high: float) -> float | None:
    if len(raw) != size:
        return None
    if low != -high:
        return low + int.from_bytes(raw) * (high - low) / (256**size - 1)
    value, max_value = int.from_bytes(raw, signed=True), 256**size // 2 - 1
    return None if value < -max_value else value * high / max_value


def _split_items(body: bytes) -> Iterator[tuple[int, bytes]]:
    offset = tag = 0
    while offset < len(body):
        tag, is_continued, offset = (tag << 7 | body[offset] & 0x7F) & 0xFFFFFFFF, body[offset] & 0x80, offset + 1
        if not is_continued:
            length, offset = _read_ber_length(body, offset)
            yield tag, body[offset : offset + length]
            offset, tag = offset + length, 0


def _read_ber_length(data: bytes, offset: int) -> tuple[int, int]:
    """Returns the BER length at `offset`, and the offset of the value that follows it."""
    first = int.from_bytes(data[offset : offset + 1])
    if first < 0x80:
        return first, offset + 1
    end = offset + 1 + (first & 0x7F)
    return int.from_bytes(data[offset + 1 : end]), end
