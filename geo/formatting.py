"""Formats positions and times."""

from datetime import UTC, datetime

from ..schemas.position import Notation


def format_time(taken_at: datetime | None) -> str:
    """Formats `taken_at` in UTC. A naive time has an unknown time zone, and is labeled as the aircraft's."""
    if taken_at is None:
        return "time unknown"
    if taken_at.tzinfo is None:
        return f"{taken_at:%Y-%m-%d %H:%M:%S} (aircraft's clock)"
    return f"{taken_at.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC"


def format_position(latitude: float, longitude: float, notation: Notation = "ddm") -> str:
    """Formats as degrees and decimal minutes (ddm), decimal degrees (dd), degrees, minutes and seconds, or MGRS."""
    if notation == "dd":
        return f"{latitude:z.6f}, {longitude:z.6f}"
    if notation == "mgrs":
        import mgrs

        grid = mgrs.MGRS().toMGRS(latitude, longitude)
        return f"{grid[:-12]} {grid[-12:-10]} {grid[-10:-5]} {grid[-5:]}"
    return f"{_format_sexagesimal(latitude, 2, 'NS', notation)} {_format_sexagesimal(longitude, 3, 'EW', notation)}"


def _format_sexagesimal(angle: float, digits: int, sides: str, notation: Notation) -> str:
    # Rounding comes first, so that 59.9999' carries into the degrees.
    per_minute = 1000 if notation == "ddm" else 600
    steps = round(angle * 60 * per_minute)
    degrees, rest = divmod(abs(steps), 60 * per_minute)
    minutes = f"{rest / 1000:06.3f}'" if notation == "ddm" else f"{rest // 600:02}'{rest % 600 / 10:04.1f}\""
    return f"{degrees:0{digits}}°{minutes}{sides[steps < 0]}"
