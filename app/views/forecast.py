"""A contact's forecast as text and as a layer of the chart, for the page and the report."""

from dataclasses import dataclass
from typing import Any

from ...geo.forecast_area import build_area_geojson
from ...mission.exports.forecast_fields import format_age, format_forecast, format_range_and_bearing
from ...mission.forecast import ContactForecaster
from ...schemas.contact import Contact, TrackSummary
from ...schemas.forecast import Forecast, NoForecastReason
from ...schemas.position import LatLon, Notation

# No fill: it would turn unsearched water gray, which means searched.
AREA_STYLE = {"color": "#0b1b2b", "weight": 2, "dashArray": "2 5", "fillOpacity": 0}
CENTER_STYLE = {"dashArray": None, "fillOpacity": 1, "radius": 3}


@dataclass(frozen=True)
class ForecastView:
    age_text: str  # of the fix; empty if it is unknown
    text: str  # the prediction, or why there is none
    is_expired: bool
    range_text: str  # from the operator's position; empty without one
    seen_position: LatLon | None
    forecast: Forecast | None

    @property
    def is_predicted(self) -> bool:
        return self.forecast is not None

    def build_layer(self) -> dict[str, Any] | None:
        """Returns the 95% area and its center in the form that chart.js takes, or None without a prediction."""
        if not (self.forecast and self.forecast.valid_at and self.seen_position):
            return None
        geojson = build_area_geojson(self.seen_position, self.forecast)
        geojson["features"].pop()  # the seen position has the contact's marker
        geojson["features"][1]["properties"]["style"] = CENTER_STYLE
        legend = [{"label": f"PREDICTED for {self.forecast.valid_at:%H:%M} UTC (95%)"}]
        return {"name": "forecast", "geojson": geojson, "style": AREA_STYLE, "legend": legend, "is_line": True}


def build_forecast_view(
    forecaster: ContactForecaster,
    subject: Contact | TrackSummary,
    notation: Notation = "ddm",
    boat: LatLon | None = None,
) -> ForecastView:
    result = forecaster.forecast_contact(subject)
    return ForecastView(
        format_age(subject.fix and subject.fix.taken_at, forecaster.now),
        format_forecast(result, notation),
        result is NoForecastReason.FIX_TOO_OLD,
        format_range_and_bearing(boat, result) if boat and isinstance(result, Forecast) else "",
        subject.fix and subject.fix.place,
        result if isinstance(result, Forecast) else None,
    )
