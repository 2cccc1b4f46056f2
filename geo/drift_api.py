"""`seaspot.forecast_drift`: the leeway model, in the units and notations of the command line."""

import math
from collections.abc import Mapping

from ..schemas.errors import InvalidSettingError
from ..schemas.forecast import KNOT_MPS, Conditions, Forecast
from .leeway import MAX_DURATION_S, Uncertainty, forecast_position
from .parsing import MAX_CURRENT_KN, MAX_WIND_KN, parse_current, parse_position, parse_wind

Schedule = str | Mapping[float, str] | None  # one value, or values by the minute from which each applies
MAX_POSITION_ERROR_M = 100_000


def forecast_drift(
    position: str | tuple[float, float],
    target: str = "person",
    *,
    minutes: float,
    wind: Schedule = None,
    current: Schedule = None,
    position_error_m: float = 0.0,
    wind_error_kn: float | None = None,
    current_error_kn: float | None = None,
    seed: int = 0,
) -> Forecast:
    """Predicts where `target` is `minutes` after it was at `position`, as `seaspot drift --from` does.

    Args:
        position: (latitude, longitude), or text in any notation that seaspot writes.
        target: A key of `seaspot.schemas.forecast.TARGETS`, such as "person" or "life-raft".
        wind: "KNOTS@FROM_DEG", or for a wind that changes `{0: "15@270", 60: "25@300"}`. None means unknown.
        current: "KNOTS@TOWARDS_DEG", likewise.
        position_error_m: The 95% radius of `position`.
        wind_error_kn, current_error_kn: Standard deviations on each axis, of a wind or current that is given.

    Raises:
        InvalidSettingError: A value cannot be parsed, or is out of range.
    """
    for name, value, maximum in [
        ("position error (m)", position_error_m, MAX_POSITION_ERROR_M),
        ("wind error (knots)", wind_error_kn, MAX_WIND_KN),
        ("current error (knots)", current_error_kn, MAX_CURRENT_KN),
    ]:
        if value is not None and not 0 <= value <= maximum:
            raise InvalidSettingError(f"{name} must be from 0 to {maximum}, not {value:g}")
    default = Uncertainty()
    uncertainty = Uncertainty(
        position_error_m,
        default.wind_sigma_mps if wind_error_kn is None else wind_error_kn * KNOT_MPS,
        default.current_sigma_mps if current_error_kn is None else current_error_kn * KNOT_MPS,
    )
    origin = parse_position(position if isinstance(position, str) else "{:.9f},{:.9f}".format(*position))
    conditions = parse_conditions(wind, current)
    return forecast_position(origin, target, minutes * 60, conditions, uncertainty=uncertainty, seed=seed)


def parse_conditions(wind: Schedule, current: Schedule, start_s: float = 0.0) -> list[Conditions]:
    """Returns the entries of two schedules whose minute 0 is `start_s`. Raises InvalidSettingError."""
    winds, currents = ({0.0: value} if isinstance(value, str) else value or {} for value in (wind, current))
    entries = []
    for minute in sorted({*winds, *currents}):
        if not (math.isfinite(minute) and 0 <= minute * 60 <= MAX_DURATION_S):
            raise InvalidSettingError(
                f"the minute of a change must be from 0 to {MAX_DURATION_S // 60}, not {minute:g}"
            )
        entries.append(
            Conditions(
                start_s + minute * 60,
                parse_wind(winds[minute]) if minute in winds else None,
                parse_current(currents[minute]) if minute in currents else None,
            )
        )
    return entries
