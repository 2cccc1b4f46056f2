"""Formats forecasts for the page, the exports and the alerts, so that all of them agree."""

import math
from datetime import UTC, datetime

from ...geo.formatting import format_position, format_time
from ...geo.geodesy import compute_offset_m
from ...schemas.forecast import KNOT_MPS, Conditions, Forecast, NoForecastReason
from ...schemas.position import LatLon, Notation

_REASON_TEXTS = {
    NoForecastReason.NO_POSITION: "it has no position",
    NoForecastReason.NO_TIME: "the flight log has no time of day",
    NoForecastReason.NO_TIME_ZONE: "in which time zone is the aircraft's clock? "
    "Enter it under Drift on the page, or with: seaspot relocate DIR --time-zone ZONE",
    NoForecastReason.FIX_IN_FUTURE: "the fix is later than this computer's clock. Check the clock and the time zone",
    NoForecastReason.FIX_TOO_OLD: "over 72 hours after the fix",
    NoForecastReason.NEAR_POLE: "too near the pole",
}


def format_forecast(forecast: Forecast | NoForecastReason, notation: Notation = "ddm") -> str:
    """Returns self-contained text with the time, the position, its radius and the assumptions."""
    if isinstance(forecast, NoForecastReason):
        return f"No prediction: {_REASON_TEXTS[forecast]}"
    when = format_time(forecast.valid_at) if forecast.valid_at else f"{forecast.duration_s / 60:g} min later"
    position = format_position(*forecast.position, notation)
    return f"PREDICTED for {when}: {position} ±{math.ceil(forecast.radius_m)} m (95%; {format_assumptions(forecast)})"


def format_assumptions(forecast: Forecast) -> str:
    missing = [name for name, is_set in [("wind", forecast.has_wind), ("current", forecast.has_current)] if not is_set]
    return ", ".join(
        [
            f"drifting as {forecast.target}",
            *(["adjusted by its motion in the footage"] if forecast.has_measured_drift else []),
            *([f"no {' or '.join(missing)} entered"] if missing else []),
        ]
    )


def format_conditions(entry: Conditions) -> str:
    parts = [
        f"{name} {flow.speed_mps / KNOT_MPS:.3g} kn {preposition} {round(flow.towards_deg + turn_deg) % 360:03}°T"
        for name, flow, preposition, turn_deg in [
            ("wind", entry.wind, "from", 180),
            ("current", entry.current, "towards", 0),
        ]
        if flow
    ]
    return f"Since {format_time(datetime.fromtimestamp(entry.start_s, UTC))}: {', '.join(parts)}"


def compute_range_and_bearing(origin: LatLon, forecast: Forecast) -> tuple[float, float]:
    """Returns the length in meters and the true bearing of the rhumb line from `origin` to the predicted position."""
    east_m, north_m = compute_offset_m(origin, forecast.position)
    return math.hypot(east_m, north_m), math.degrees(math.atan2(east_m, north_m)) % 360


def format_range_and_bearing(origin: LatLon, forecast: Forecast) -> str:
    range_m, bearing_deg = compute_range_and_bearing(origin, forecast)
    return f"{range_m / 1852:.2f} NM ({range_m:.0f} m), bearing {round(bearing_deg) % 360:03}°T"


def format_age(taken_at: datetime | None, now: datetime) -> str:
    """Returns text such as "12 min ago", or "" if `taken_at` is unknown, naive or in the future."""
    if not (taken_at and taken_at.tzinfo) or (minutes := int((now - taken_at).total_seconds() / 60)) < 0:
        return ""
    if minutes >= 48 * 60:
        return f"{minutes // (24 * 60)} days ago"
    return f"{minutes // 60} h {minutes % 60} min ago" if minutes >= 60 else f"{minutes} min ago"
