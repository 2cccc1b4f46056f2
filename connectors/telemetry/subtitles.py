"""Parses DJI and Autel subtitles. The dialect is detected for each cue, so one file may mix dialects."""

import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from functools import lru_cache

from ...geo.flight_log import FlightLog
from ...geo.lens import compute_fov_deg, estimate_focal_length_error
from ...schemas.pose import Accuracy, Pose, TelemetrySettings
from .sampling import sample_poses
from .validation import NO_FIX, PoseValidator, compute_rounding_error_m

Cue = tuple[float, float, str]  # start in seconds, duration in seconds, and lowercase text

_NUMBER = r"([-+]?\d{1,9}(?:[.,]\d{1,20})?)"
_TIMESTAMP = r"(\d\d?):(\d\d):(\d\d(?:[.,]\d{1,6})?)"
_TIMING = re.compile(rf"\n[ \t]*{_TIMESTAMP}[ \t]*-->[ \t]*{_TIMESTAMP}")
_DATE = re.compile(r"(20\d\d)[-./](\d\d?)[-./](\d\d?)[ t]{1,3}(\d\d?):(\d\d):(\d\d)(?:[.,](\d{1,3}))?")


def _compile_field(name: str) -> re.Pattern[str]:
    # A delimiter must follow the number, or a truncated file would yield a truncated value.
    return re.compile(rf"{name}[ \t]*[:(][ \t]*{_NUMBER}(?=[\]\s)m;]|, )")


_LATITUDE, _LONGITUDE = _compile_field("latitude"), _compile_field("longt?itude")
_HEIGHTS = (
    _compile_field("rel_alt"),
    _compile_field("barometer"),
    _compile_field("hb"),
    _compile_field("reh"),  # Autel
    re.compile(rf"[,;] ?h {_NUMBER}m"),
)
_ALTITUDES = (_compile_field("abs_alt"), _compile_field("altitude"))
_HEADING = _compile_field(r"\[drone: ?yaw")
_FOCAL, _ZOOM = _compile_field("focal_len"), re.compile(rf"dzoom(?:_ratio)? ?:? ?{_NUMBER}")
_DECIMAL_ZOOM_RATIO = re.compile(r"dzoom_ratio ?:? ?\d{1,3}[.,]\d")
_GIMBAL = (_compile_field("gb_yaw"), _compile_field("gb_pitch"), _compile_field("gb_roll"))
_ANGLES = rf"\.pry ?\( ?{_NUMBER}[^\d,;]{{0,2}}[,;] ?{_NUMBER}[^\d,;]{{0,2}}[,;] ?{_NUMBER}[^\d,;]{{0,2}}\)"
_GIMBAL_PRY, _AIRCRAFT_PRY = re.compile("g" + _ANGLES), re.compile("f" + _ANGLES)
_GPS = re.compile(
    r"gps ?\( ?(?P<a>[-+]?\d{1,3}([.,])\d{1,20}) ?[,;] ?(?P<b>[-+]?\d{1,3}\2\d{1,20}) ?(?P<rest>[,;][^)]{0,20})?\)"
)
# Autel names each hemisphere. The first EVO also writes a minus sign, and repeats it after the decimal point.
_HEMISPHERE_GPS = re.compile(
    r"gps ?\( ?(?P<east>[ew]): ?(?P<longitude>-?\d{1,3}[.,](?:\d{1,20}|-\d{4,20})) ?[,;] ?"
    r"(?P<north>[ns]): ?(?P<latitude>-?\d{1,3}[.,](?:\d{1,20}|-\d{4,20})) ?[,;] ?"
    r"(?P<altitude>-?\d{1,5}(?:[.,]\d{1,9})?) ?m?\)"
)
_ASS_EVENT = re.compile(rf"^[ \t]*dialogue:[^,\n]{{0,20}}, ?{_TIMESTAMP}, ?{_TIMESTAMP},(.*)", re.MULTILINE)


def parse_srt(text: str, settings: TelemetrySettings, is_sampled: bool = False) -> FlightLog:
    """Parses the text of an .srt file. `is_sampled` is as for `parse_cues`."""
    return parse_cues(_split_cues("\n" + normalize_text(text)), settings, is_sampled)


def parse_ass(text: str, settings: TelemetrySettings, is_sampled: bool = False) -> FlightLog:
    """Parses the text of an .ass file. `is_sampled` is as for `parse_cues`."""
    return parse_cues(map(_make_cue, _ASS_EVENT.findall(normalize_text(text))), settings, is_sampled)


def normalize_text(text: str) -> str:
    """Returns `text` as a `Cue` holds it. An ASS line break becomes a space."""
    return text.lower().replace("\N{NO-BREAK SPACE}", " ").replace("\\n", " ")


def parse_cues(cues: Iterable[Cue], settings: TelemetrySettings, is_sampled: bool = False) -> FlightLog:
    """Parses cues from an .srt file or from a video's subtitle track.

    If `is_sampled`, a cue is skipped where interpolating its neighbors gives the same pose.
    """
    validator = PoseValidator(settings)
    cues = list(cues)
    if not cues:
        return FlightLog(problems=("no subtitles in it: it is empty or cut short, so copy it from the card again",))
    order = settings.coordinate_order or _infer_order_from_range(cues)

    def parse_cue(index: int) -> Pose | None:
        return _parse_pose(cues[index], order, validator)

    poses = sample_poses([cue[0] for cue in cues], parse_cue) if is_sampled else map(parse_cue, range(len(cues)))
    return validator.build_log(poses)


def _make_cue(parts: Sequence[str]) -> Cue:
    """Converts the hours, minutes and seconds of the start and of the end, followed by the text."""
    start_s = _parse_seconds(parts[0], parts[1], parts[2])
    return start_s, _parse_seconds(parts[3], parts[4], parts[5]) - start_s, parts[6]


def _split_cues(text: str) -> Iterator[Cue]:
    parts = _TIMING.split(text)
    for index in range(1, len(parts), 7):
        yield _make_cue(parts[index : index + 7])
    if len(parts) == 1:  # no timing lines, so times come from the dates
        first_date = None
        for body in re.split(r"\n(?=20\d\d[-./])", text):
            if date := _parse_date(body):
                first_date = first_date or date
                yield (date - first_date).total_seconds(), 1.0, body


def _parse_pose(cue: Cue, order: str | None, validator: PoseValidator) -> Pose | None:
    time_s, duration_s, text = cue
    altitude_m = _find_number(text, *_ALTITUDES)
    if (latitude_match := _LATITUDE.search(text)) and (longitude_match := _LONGITUDE.search(text)):
        latitude, longitude = latitude_match[1], longitude_match[1]
    elif gps := _GPS.search(text):
        order = order or _infer_order_from_dialect(text, gps["rest"] or "")
        if order is None:
            return validator.record_rejection(
                "GPS(a,b) in an order that cannot be told: give --coordinate-order lat-lon or lon-lat"
            )
        latitude, longitude = (gps["a"], gps["b"]) if order == "lat-lon" else (gps["b"], gps["a"])
    elif gps := _HEMISPHERE_GPS.search(text):
        latitude = _apply_hemisphere(gps["latitude"], gps["north"] == "s")
        longitude = _apply_hemisphere(gps["longitude"], gps["east"] == "w")
        altitude_m = _parse_number(gps["altitude"])
        if not (latitude and longitude):
            return validator.record_rejection("a sign that contradicts its hemisphere", example=gps[0])
    else:
        has_no_fix = re.search(r"gps ?\( ?(?:n/a|0[,;] ?0[,;)])", text)
        return validator.record_rejection(NO_FIX if has_no_fix else "no position (not logged, or cut short)")

    yaw, pitch, roll, heading = None, None, None, None
    if "gb_" in text:
        yaw, pitch, roll = (_find_number(text, field) for field in _GIMBAL)
    elif ".pry" in text:
        if angles := _GIMBAL_PRY.search(text):
            pitch, roll, yaw = map(_parse_number, angles.groups())
        if angles := _AIRCRAFT_PRY.search(text):
            heading = _parse_number(angles[3])
    if "[drone" in text:
        heading = _find_number(text, _HEADING)
    zoom = _find_number(text, _ZOOM) or 1.0
    zoom = max(zoom / 10000 if zoom >= 1000 else zoom, 1.0)
    focal = _FOCAL.search(text)
    # Where both `focal_len` and `dzoom_ratio` are decimals, the focal length already includes the digital zoom.
    extra_zoom = 1.0 if focal and not focal[1].isdigit() and _DECIMAL_ZOOM_RATIO.search(text) else zoom
    decimals = max(_count_decimals(latitude), _count_decimals(longitude))
    return validator.validate_relative_pose(
        Pose(
            time_s,
            _parse_number(latitude),
            _parse_number(longitude),
            _find_number(text, *_HEIGHTS),
            yaw,
            pitch,
            roll,
            _parse_fov_deg(focal[1], extra_zoom) if focal else None,
            _parse_date(text),
            heading,
            altitude_m,
            zoom,
            _make_accuracy(decimals, duration_s > 0.5, extra_zoom if focal else None),
        )
    )


def _apply_hemisphere(degrees: str, is_negative: bool) -> str | None:
    """Returns signed degrees, or None if `degrees` is negative and the hemisphere is not."""
    if is_negative:
        return "-" + degrees.replace("-", "")
    return None if "-" in degrees else degrees


def _infer_order_from_range(cues: list[Cue]) -> str | None:
    """Infers the order from values above 90°. It needs a majority, so that one damaged cue cannot swap the rest."""
    pairs = [gps for _, _, text in cues if (gps := _GPS.search(text)) and _parse_number(gps["a"])]
    for group, order in (("a", "lon-lat"), ("b", "lat-lon")):
        if sum(abs(_parse_number(gps[group])) > 90 for gps in pairs) > len(pairs) / 2:
            return order
    return None


def _infer_order_from_dialect(text: str, third_value: str) -> str | None:
    if third_value.endswith("m") or "barometer(" in text:  # Matrice 300, Avata 2
        return "lat-lon"
    if ("home(" in text and ("barometer:" in text or "hb:" in text)) or "h.s " in text:  # Mavic Pro, Phantom, Mini
        return "lon-lat"
    return None


@lru_cache(256)
def _parse_fov_deg(focal: str, zoom: float) -> float | None:
    focal_mm = _parse_number(focal)
    if focal.isdigit() and focal_mm >= 100:  # older models write tenths of a millimeter
        focal_mm /= 10
    return compute_fov_deg(focal_mm * zoom) if focal_mm > 0 else None


@lru_cache(256)
def _make_accuracy(decimals: int, is_once_per_second: bool, zoom: float | None) -> Accuracy:
    accuracy = Accuracy(coarse_m=compute_rounding_error_m(decimals), clock_s=0.5 if is_once_per_second else 0.1)
    return accuracy._replace(lens=estimate_focal_length_error(zoom)) if zoom else accuracy


def _parse_date(text: str) -> datetime | None:
    if not (match := _DATE.search(text)):
        return None
    year, month, day, hour, minute, second, fraction = match.groups("")
    try:
        return datetime(int(year), int(month), int(day), int(hour), int(minute), int(second), int(f"{fraction:0<6}"))
    except ValueError:
        return None


def _find_number(text: str, *fields: re.Pattern[str]) -> float | None:
    for field in fields:
        if match := field.search(text):
            return _parse_number(match[1])
    return None


@lru_cache(4)  # a cue starts at the end of the previous one
def _parse_seconds(hours: str, minutes: str, seconds: str) -> float:
    return round(int(hours) * 3600 + int(minutes) * 60 + _parse_number(seconds), 6)


def _count_decimals(number: str) -> int:
    return len(number.replace(",", ".").partition(".")[2])


def _parse_number(text: str) -> float:
    return float(text.replace(",", "."))
