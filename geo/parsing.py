"""Parses positions, winds and currents as crews type or paste them."""

import re
import unicodedata

from ..schemas.errors import InvalidSettingError
from ..schemas.forecast import KNOT_MPS, Flow
from ..schemas.position import LatLon

MAX_WIND_KN, MAX_CURRENT_KN = 120, 15
_SPEED_UNITS_MPS = {"M/S": 1.0, "KM/H": 1 / 3.6, "MPH": 0.44704} | dict.fromkeys(
    ("", "KN", "KT", "KTS", "KNOT", "KNOTS"), KNOT_MPS
)
_COMPASS_POINTS = ("N", "NNE", "NE", "ENE", "E", "ESE", "SE", "SSE", "S", "SSW", "SW", "WSW", "W", "WNW", "NW", "NNW")
_NUMBER = r"(?:\d+(?:\.\d*)?|\.\d+)"
_MAX_TEXT_LENGTH = 300


def parse_wind(text: str) -> Flow:
    """Parses KNOTS@FROM_DEG, such as `15@270`, `15 kn @ W` or `8m/s@270`. Raises InvalidSettingError."""
    speed_mps, from_deg = _parse_velocity(text, "wind", "KNOTS@FROM_DEG, such as 15@270", MAX_WIND_KN)
    return Flow(speed_mps, (from_deg + 180) % 360)


def parse_current(text: str) -> Flow:
    """Parses KNOTS@TOWARDS_DEG, with the variants of `parse_wind`. Raises InvalidSettingError."""
    return Flow(*_parse_velocity(text, "current", "KNOTS@TOWARDS_DEG, such as 0.5@90", MAX_CURRENT_KN))


def parse_position(text: str) -> LatLon:
    """Parses signed decimal degrees, degrees with minutes, seconds and hemispheres, or MGRS.

    Raises InvalidSettingError if `text` is ambiguous or out of range.
    """
    try:
        if len(text) > _MAX_TEXT_LENGTH or text.count("±") > 1:
            raise ValueError("give one position only")
        # A position that was copied from the page has a label before it, and a radius and a time after it.
        normalized = _normalize_text(text.replace("º", "°").replace("˚", "°")).partition("±")[0]
        normalized = normalized.removeprefix("SEEN").strip(" ()[]")
        if re.fullmatch(r"\d\d?[C-X][A-Z]{2}(\d\d){2,5}", grid_reference := normalized.replace(" ", "")):
            return _parse_mgrs(grid_reference)
        latitude, longitude = _parse_coordinates(normalized)
        if abs(latitude) > 90 or abs(longitude) > 180:
            raise ValueError("the latitude comes first and is within ±90°, and the longitude is within ±180°")
    except ValueError as error:
        raise InvalidSettingError(f"position {text[:_MAX_TEXT_LENGTH]!r}: {error}") from error
    return LatLon(latitude, longitude)


def _normalize_text(text: str) -> str:
    """Returns upper case, with ASCII minus signs and spaces, and without invisible formatting characters."""
    visible = "".join(character for character in text if unicodedata.category(character) != "Cf")
    return " ".join(re.sub("[\u2010-\u2015\u2212]", "-", unicodedata.normalize("NFKC", visible)).upper().split())


def _parse_velocity(text: str, name: str, syntax: str, max_speed_kn: float) -> tuple[float, float]:
    normalized = _normalize_text(text).replace(",", ".")
    pattern = rf"(-?{_NUMBER}) ?([A-Z/]*) ?@ ?(?:(-?{_NUMBER}) ?°? ?T?|({'|'.join(_COMPASS_POINTS)}))"
    match = re.fullmatch(pattern, "0@0" if normalized in ("0", "CALM") else normalized)
    if not match or match[2] not in _SPEED_UNITS_MPS:
        raise InvalidSettingError(f"{name} {text!r} must be {syntax}, in degrees true")
    speed_mps = float(match[1]) * _SPEED_UNITS_MPS[match[2]]
    direction_deg = 22.5 * _COMPASS_POINTS.index(match[4]) if match[4] else float(match[3])
    if not 0 <= speed_mps <= max_speed_kn * KNOT_MPS:
        raise InvalidSettingError(f"{name} {text!r}: the speed comes first, and must be from 0 to {max_speed_kn} knots")
    if not 0 <= direction_deg <= 360:
        raise InvalidSettingError(f"{name} {text!r}: the direction must be from 0 to 360 degrees")
    return speed_mps, direction_deg % 360


def _parse_mgrs(grid_reference: str) -> LatLon:
    import mgrs
    from mgrs.core import MGRSError

    try:
        return LatLon(*mgrs.MGRS().toLatLon(grid_reference))
    except MGRSError as error:
        raise ValueError("not a valid MGRS reference") from error


def _parse_coordinates(text: str) -> tuple[float, float]:
    # Two commas between digits are decimal commas. A single one separates the latitude from the longitude.
    if "." not in text and len(re.findall(r"\d,\d", text)) == 2:
        text = re.sub(r"(?<=\d),(?=\d)", ".", text)
    text = re.sub(r"\b(LAT(ITUDE)?|LON(G|GITUDE)?)\b[:=]?", "", text) if text.startswith("LAT") else text
    text = " ".join(text.split())
    if match := re.fullmatch(r"([^A-Z]+)([NSEW])[ ,;/]*([^A-Z]+)([NSEW])", text):
        angles = {match[2]: match[1], match[4]: match[3]}
    elif match := re.fullmatch(r"([NSEW])([^A-Z]+?)[ ,;/]*([NSEW])([^A-Z]+)", text):
        angles = {match[1]: match[2], match[3]: match[4]}
    elif match := re.fullmatch(rf"([-+]?{_NUMBER})°?(?: ?[,;/] ?| )([-+]?{_NUMBER})°?", text):
        return float(match[1]), float(match[2])
    else:
        raise ValueError("give LAT,LON such as 54.1,-4.5, or with hemispheres, such as 54°06.0'N 4°30.0'W")
    signed = {side in "NS": _parse_angle(angle) * (-1 if side in "SW" else 1) for side, angle in angles.items()}
    if len(signed) != 2:
        raise ValueError("it needs one of N and S, and one of E and W")
    return signed[True], signed[False]


def _parse_angle(text: str) -> float:
    """Parses unsigned degrees, with optional minutes and seconds."""
    parts = re.split("[-°:'\"\u2018\u2019\u201c\u201d\u2032 ]+", text.strip())
    parts = parts if parts[-1] else parts[:-1]
    if not (1 <= len(parts) <= 3 and all(map(str.isdecimal, parts[:-1])) and re.fullmatch(_NUMBER, parts[-1])):
        raise ValueError("give degrees, minutes and seconds, with a hemisphere and no sign")
    if any(float(part) >= 60 for part in parts[1:]):
        raise ValueError("minutes and seconds must be under 60")
    return sum(float(part) / 60**index for index, part in enumerate(parts))
