"""Converts a forecast to GeoJSON."""

from typing import Any

import numpy as np
import shapely
from shapely import affinity

from ..schemas.forecast import Forecast
from ..schemas.position import LatLon
from .geodesy import apply_offset_m, compute_angle_difference_deg

VERTEX_COUNT = 72


def build_area_polygon(forecast: Forecast, min_radius_m: float = 1) -> shapely.Polygon:
    """Returns a polygon that circumscribes the 95% circle. Its longitudes are continuous, so they may pass ±180."""
    radius_m = max(forecast.radius_m, min_radius_m) / np.cos(np.pi / VERTEX_COUNT)
    offsets_m = radius_m * np.exp(2j * np.pi * np.arange(VERTEX_COUNT) / VERTEX_COUNT)
    vertices = [apply_offset_m(forecast.position, (offset.real, offset.imag)) for offset in offsets_m]
    return shapely.Polygon(
        (forecast.longitude + compute_angle_difference_deg(forecast.longitude, longitude), latitude)
        for latitude, longitude in vertices
    )


def build_area_geojson(origin: LatLon, forecast: Forecast) -> dict[str, Any]:
    """Returns the 95% circle, its center and `origin`. The circle is cut at the antimeridian, as RFC 7946 requires."""
    circle = build_area_polygon(forecast)
    parts = [affinity.translate(circle, shift) & shapely.box(-180, -90, 180, 90) for shift in (-360, 0, 360)]
    area = shapely.orient_polygons(shapely.union_all([part for part in parts if part.area]))
    predicted = {"target": forecast.target, "minutes": forecast.duration_s / 60, "radius_m": round(forecast.radius_m)}
    features = [
        (area, {"name": "PREDICTED area (95%)", **predicted}),
        (shapely.Point(forecast.position[::-1]), {"name": "PREDICTED position", **predicted}),
        (shapely.Point(origin[::-1]), {"name": "Last known position"}),
    ]
    return {
        "type": "FeatureCollection",
        "features": [
            {"type": "Feature", "geometry": geometry.__geo_interface__, "properties": properties}
            for geometry, properties in features
        ],
    }
