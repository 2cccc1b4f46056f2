"""Predicts where contacts are, from their fixes and the mission's wind and current. Predictions are never stored."""

from copy import replace
from datetime import UTC, datetime, timedelta

from ..geo.leeway import MAX_DURATION_S, Uncertainty, forecast_position
from ..schemas.contact import Contact, TrackSummary
from ..schemas.errors import InvalidSettingError
from ..schemas.forecast import Forecast, NoForecastReason, validate_target
from .store.conditions import read_conditions
from .store.connection import Store

# A kind is only the detector's guess. A boat is taken for the target with the most leeway.
TARGET_BY_KIND = {"person": "person", "boat": "life-raft", "object": "debris"}
MAX_CLOCK_SKEW_S = 60.0  # by which the aircraft's clock may lead this computer's


class ContactForecaster:
    """Predicts positions for `minutes` after `now`. Raises InvalidSettingError for an invalid argument."""

    def __init__(
        self, store: Store, minutes: float = 0.0, target: str | None = None, now: datetime | None = None
    ) -> None:
        if not 0 <= minutes * 60 <= MAX_DURATION_S:
            raise InvalidSettingError(f"minutes must be from 0 to {MAX_DURATION_S // 60}, not {minutes:g}")
        self.now = validate_aware_time(now) if now else datetime.now(UTC)
        self.valid_at = self.now + timedelta(minutes=minutes)
        self.conditions = list(read_conditions(store).values())
        self._target = target and validate_target(target)

    def forecast_contact(self, subject: Contact | TrackSummary) -> Forecast | NoForecastReason:
        if (fix := subject.fix) is None:
            return NoForecastReason.NO_POSITION
        if fix.taken_at is None:
            return NoForecastReason.NO_TIME
        if fix.taken_at.tzinfo is None:
            return NoForecastReason.NO_TIME_ZONE
        duration_s = (self.valid_at - fix.taken_at).total_seconds()
        if (fix.taken_at - self.now).total_seconds() > MAX_CLOCK_SKEW_S:
            return NoForecastReason.FIX_IN_FUTURE
        if duration_s > MAX_DURATION_S:
            return NoForecastReason.FIX_TOO_OLD
        try:
            forecast = forecast_position(
                fix.place,
                self._target or TARGET_BY_KIND[subject.kind],
                max(duration_s, 0),
                self.conditions,
                start_s=fix.taken_at.timestamp(),
                uncertainty=Uncertainty(fix.radius_m),
                measured_drift=subject.drift,
            )
        except InvalidSettingError:  # the target and the duration are already validated
            return NoForecastReason.NEAR_POLE
        return replace(forecast, valid_at=self.valid_at)


def validate_aware_time(value: datetime | str) -> datetime:
    """Returns `value`, which may be ISO 8601 text, in UTC. Raises InvalidSettingError if it has no time zone."""
    example = "2026-06-14 14:05 UTC or 2026-06-14T16:05+02:00"
    try:
        if isinstance(value, str):
            value = datetime.fromisoformat(value.upper().strip().replace(" UTC", "Z"))
        if value.tzinfo:
            return value.astimezone(UTC)
    except (ValueError, OverflowError) as error:
        raise InvalidSettingError(f"time {value!r} must be a date, a time and a zone, such as {example}") from error
    raise InvalidSettingError(f"time {value}: in which time zone? Add it, as in {example}")
