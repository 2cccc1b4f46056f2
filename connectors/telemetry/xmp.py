"""Reads the XMP properties that drones add to a photo. To add a vendor, add its names to the two tables."""

import math
import re
from datetime import datetime
from typing import NamedTuple

from ...geo.rotation import multiply_quaternions, to_angles, to_quaternion
from .validation import NO_ANGLES, OptionalAngles


class AttitudeSchema(NamedTuple):
    template: str  # the property's path, with {} in place of Yaw, Pitch or Roll
    is_zero_at_nadir: bool = False  # the angles rotate a camera that looks straight down, not one that is level


# In both tables the first entry that is present is used, and `a/b` is the field `b` of the structure `a`.
_ATTITUDE_SCHEMAS = (
    AttitudeSchema("drone-dji:Gimbal{}Degree"),
    AttitudeSchema("drone:Gimbal{}Degree"),  # Autel's later firmware
    AttitudeSchema("drone-parrot:Camera{}Degree"),
    AttitudeSchema("drone-skydio:CameraOrientationNED/drone-skydio:{}"),
    AttitudeSchema("Camera:{}", is_zero_at_nadir=True),  # Pix4D's schema, which Autel's earlier firmware writes
)
_PROPERTY_PATHS = {
    "latitude": ("drone-dji:GpsLatitude", "drone:GpsLatitude", "drone-skydio:Latitude"),
    "longitude": (
        *("drone-dji:GpsLongitude", "drone-dji:GpsLongtitude"),
        *("drone:GpsLongitude", "drone:GpsLongtitude", "drone-skydio:Longitude"),
    ),
    "height_m": (
        *("drone-dji:RelativeAltitude", "drone:RelativeAltitude"),
        *("drone-skydio:RelativeAltitude", "Camera:AboveGroundAltitude"),
    ),
    "altitude_m": ("drone-dji:AbsoluteAltitude", "drone:AbsoluteAltitude", "drone-skydio:AbsoluteAltitude"),
    "heading_deg": (
        *("drone-dji:FlightYawDegree", "drone:FlightYawDegree"),
        *("drone-parrot:DroneYawDegree", "drone-skydio:VehicleOrientationNED/drone-skydio:Yaw"),
    ),
}
# A lower pitch would look backwards, so the writer more probably counts it from the horizon.
_MIN_PITCH_FROM_NADIR_DEG = -30.0
_MAX_STRUCTURE_CHARS = 2000
_NUMBER = re.compile(r"([-+]?\d{1,12}(?:\.\d+)?)(?:/([1-9]\d{0,11}))?")  # a decimal or a rational


def read_number(packet: str, field: str) -> float | None:
    """Returns the value of a field in `_PROPERTY_PATHS`, or None if `packet` lacks it."""
    values = (_find_number(packet, path) for path in _PROPERTY_PATHS[field])
    return next((value for value in values if value is not None), None)


def read_camera_angles(packet: str) -> OptionalAngles:
    """Returns the camera's yaw, pitch and roll in degrees, with the conventions of `Pose`."""
    for schema in _ATTITUDE_SCHEMAS:
        yaw, pitch, roll = (_find_number(packet, schema.template.format(axis)) for axis in ("Yaw", "Pitch", "Roll"))
        if yaw is None and pitch is None:
            continue
        if not schema.is_zero_at_nadir:
            return yaw, pitch, roll
        if yaw is None or pitch is None or not (yaw or pitch or roll):  # all zeros are written when there is no IMU
            return NO_ANGLES
        if pitch < _MIN_PITCH_FROM_NADIR_DEG or math.hypot(yaw, pitch, roll or 0) > 720:
            return NO_ANGLES
        return to_angles(multiply_quaternions(to_quaternion(yaw, pitch, roll or 0), to_quaternion(0, -90, 0)))
    return NO_ANGLES


def read_creation_time(packet: str) -> datetime | None:
    """Returns `xmp:CreateDate`, or None if it is absent or has no time of day."""
    text = _find_text(packet, "xmp:CreateDate")
    try:
        return datetime.fromisoformat(text) if "T" in text else None
    except ValueError:
        return None


def _find_number(packet: str, path: str) -> float | None:
    match = _NUMBER.fullmatch(_find_text(packet, path))
    return float(match[1]) / float(match[2] or 1) if match else None


def _find_text(packet: str, path: str) -> str:
    """Returns an attribute's or an element's text, or "". Cameras' XMP is not always well-formed XML."""
    structure, _, name = path.rpartition("/")
    if structure:
        content = packet.partition(f"<{structure}")[2][:_MAX_STRUCTURE_CHARS]
        # Sibling structures have fields of the same names. One whose fields are attributes has no end tag.
        packet = re.split(f"</{structure}|/>", content, maxsplit=1)[0]
    match = re.search(rf"""(?<![\w/-]){name}(?:\s?=\s?["']|>)([^"'<]{{1,80}})["'<]""", packet)
    return match[1].strip() if match else ""
