"""The mission's layers on the chart, for the page and the report. docs/chart.md gives their format."""

from typing import Any

from ...mission.coverage import Coverage
from ...mission.store.connection import Store
from ...mission.store.windows import read_flight_paths
from .zones import build_zone_layers

type Layer = dict[str, Any]

SEARCHED_STYLE = {"color": "#1f5f8f", "weight": 1.5, "fill": False}  # the POD map colors the water
GAP_STYLE = {"weight": 1, "fillColor": "url(#gap-pattern)", "fillOpacity": 1}
FLIGHT_PATH_STYLE = {"color": "#0a4fa8", "fill": False}


def build_map_layers(store: Store, coverage: Coverage) -> list[Layer]:
    """Returns the layers in the form that chart.js takes."""
    lines = [line for lines in read_flight_paths(store).values() for line in lines]
    # Repeating the last vertex makes a line of one position a dot.
    paths = [[(round(lon, 7), round(lat, 7)) for lat, lon in (*line, line[-1])] for line in lines]
    return [
        *_build_layer("searched", coverage.searched, SEARCHED_STYLE, "edge of the footage"),
        *_build_layer("gaps", coverage.gaps, GAP_STYLE, "NOT searched: missed or unclear"),
        *build_zone_layers(store),
        *_build_layer("flight-path", {"type": "MultiLineString", "coordinates": paths}, FLIGHT_PATH_STYLE, "flight"),
    ]


def _build_layer(name: str, geometry: dict[str, Any], style: dict[str, Any], label: str) -> list[Layer]:
    """Returns one layer, or none if `geometry` is empty."""
    layer = {"name": name, "geojson": geometry, "style": style, "legend": [{"label": label}], "is_fitted": True}
    return [layer] if geometry["coordinates"] else []
