"""Reads a photo's pose from its EXIF tags and from the XMP that drones add."""

import math
from datetime import datetime
from pathlib import Path
from typing import Any

from PIL.ExifTags import GPS, IFD, Base
from PIL.Image import Image

from ...geo.flight_log import FlightLog
from ...geo.lens import SENSOR_WIDTH_MM, compute_fov_deg, estimate_focal_length_error
from ...schemas.pose import Accuracy, Pose, TelemetrySettings
from ..media.photo import open_image
from . import xmp
from .validation import NO_FIX, PoseValidator


def read_photo_telemetry(path: Path, settings: TelemetrySettings) -> FlightLog:
    """Returns a log with at most one pose, at time 0. Pillow's errors propagate."""
    validator = PoseValidator(settings)
    with open_image(path) as image:
        exif = image.getexif()
        gps, camera = exif.get_ifd(IFD.GPSInfo), exif.get_ifd(IFD.Exif)
        packet = _read_xmp_packet(image)
        width, height = image.size[::-1] if exif.get(Base.Orientation) in (5, 6, 7, 8) else image.size

    latitude = _parse_coordinate(gps.get(GPS.GPSLatitude), gps.get(GPS.GPSLatitudeRef), "N", "S")
    longitude = _parse_coordinate(gps.get(GPS.GPSLongitude), gps.get(GPS.GPSLongitudeRef), "E", "W")
    if latitude is None or longitude is None:
        latitude, longitude = xmp.read_number(packet, "latitude"), xmp.read_number(packet, "longitude")
    if latitude is None or longitude is None:
        return FlightLog(
            problems=(
                "no position in the photo's EXIF or XMP: use the card's original, or give a log with --telemetry",
            )
        )
    if gps.get(GPS.GPSStatus) == "V" or 'GpsStatus="Invalid"' in packet:
        return validator.build_log([validator.record_rejection(NO_FIX)])

    focal_mm = _parse_positive_float(camera.get(Base.FocalLengthIn35mmFilm))
    zoom = max(_parse_positive_float(camera.get(Base.DigitalZoomRatio)) or 1.0, 1.0)
    long_side = max(width, height)
    # A 3:2 photo is from a 3:2 sensor. Other aspect ratios are cropped from 4:3, and keep its width.
    long_side_mm = 36.0 if abs(long_side / min(width, height) - 1.5) < 0.02 else SENSOR_WIDTH_MM
    pose = Pose(
        0.0,
        latitude,
        longitude,
        xmp.read_number(packet, "height_m"),
        *xmp.read_camera_angles(packet),
        compute_fov_deg(focal_mm * zoom, long_side_mm * width / long_side) if focal_mm else None,
        _parse_capture_time(camera) or xmp.read_creation_time(packet),
        xmp.read_number(packet, "heading_deg"),
        xmp.read_number(packet, "altitude_m"),
        zoom,
        Accuracy(lens=estimate_focal_length_error(zoom)) if focal_mm else Accuracy(),
    )
    return validator.build_log([validator.validate_relative_pose(pose)])


def read_capture_time(path: Path) -> datetime | None:
    """Returns the capture time, which is naive if the photo names no zone."""
    with open_image(path) as image:
        return _parse_capture_time(image.getexif().get_ifd(IFD.Exif)) or xmp.read_creation_time(_read_xmp_packet(image))


def _read_xmp_packet(image: Image) -> str:
    packet = image.info.get("xmp") or ""
    return packet if isinstance(packet, str) else packet.decode(errors="replace")


def _parse_capture_time(camera: dict[int, Any]) -> datetime | None:
    date, fraction, zone = (
        str(camera.get(tag, "")).strip("\0 ")
        for tag in (Base.DateTimeOriginal, Base.SubsecTimeOriginal, Base.OffsetTimeOriginal)
    )
    day, time_of_day = date[:10].replace(":", "-"), date[10:]  # some cameras write the day with dashes
    try:
        return datetime.fromisoformat(f"{day}{time_of_day}.{fraction or 0}{zone.strip(': ')}")
    except ValueError:
        return None


def _parse_coordinate(parts: Any, hemisphere: Any, positive: str, negative: str) -> float | None:
    """Returns signed degrees, or None if the hemisphere is missing or a component is negative."""
    sign = {positive: 1, negative: -1}.get(str(hemisphere).strip("\0 ").upper())
    if not sign or not isinstance(parts, tuple) or len(parts) != 3 or min(parts) < 0:
        return None
    return sign * sum(float(part) / 60**index for index, part in enumerate(parts))


def _parse_positive_float(value: Any) -> float | None:
    try:
        return float(value) if 0 < float(value) < math.inf else None
    except (TypeError, ValueError):
        return None
