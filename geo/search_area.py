"""An area to search: validated polygons, which may cross the antimeridian."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum, auto
from functools import cached_property
from typing import Any

import numpy as np
import shapely

from ..schemas.errors import InputError
from ..schemas.position import LatLon
from .geodesy import compute_angle_difference_deg, compute_meters_per_degree
from .leeway import MAX_LATITUDE_DEG

MAX_AREA_KM2 = 10_000
MAX_EXTENT_KM = 500
MIN_AREA_M2 = 25
MAX_VERTEX_COUNT = 50_000

Ring = Sequence[Sequence[float]]  # longitude and latitude; further values, such as an altitude, are ignored


class AreaFault(StrEnum):
    UNREADABLE = auto()
    EMPTY = auto()
    SELF_CROSSING = auto()
    TOO_LARGE = auto()
    OUT_OF_RANGE = auto()
    AMBIGUOUS = auto()
    NOT_FOUND = auto()


class AreaError(InputError):
    """An area cannot be used. `code` says why. `choices` names the areas of a file that holds several."""

    def __init__(self, message: str, code: AreaFault = AreaFault.UNREADABLE, choices: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.code, self.choices = code, choices


@dataclass(frozen=True)
class SearchArea:
    """Create one with `build_search_area`. Longitudes are continuous, so they may pass ±180."""

    name: str
    polygons: list[list[list[tuple[float, float]]]]  # the coordinates of a GeoJSON MultiPolygon

    @property
    def geometry(self) -> dict[str, Any]:
        return {"type": "MultiPolygon", "coordinates": self.polygons}

    @cached_property
    def shape(self) -> shapely.MultiPolygon:
        return shapely.MultiPolygon([shapely.Polygon(outer, holes) for outer, *holes in self.polygons])

    @property
    def km2(self) -> float:
        return sum(part.area * math.prod(compute_meters_per_degree(part.centroid.y)) for part in self.shape.geoms) / 1e6

    @property
    def center(self) -> LatLon:
        """The centroid, with its longitude in [-180, 180)."""
        return LatLon(self.shape.centroid.y, compute_angle_difference_deg(0, self.shape.centroid.x))


def build_search_area(polygons: Sequence[Sequence[Ring]], name: str = "") -> SearchArea:
    """Returns the union of `polygons`, each an outer ring and its holes. Each edge takes the shorter way round.

    Raises:
        AreaError: the area is empty, crosses itself, is too large, or has a coordinate that is out of range.
    """
    subject = f"the area {name!r}" if name else "the area"
    if sum(len(ring) for rings in polygons for ring in rings) > MAX_VERTEX_COUNT:
        raise AreaError(f"{subject} has more than {MAX_VERTEX_COUNT:,} corners; simplify it", AreaFault.TOO_LARGE)
    arrays = [[_parse_ring(ring, subject) for ring in rings] for rings in polygons if len(rings)]
    if not arrays:
        raise AreaError(f"{subject} is empty", AreaFault.EMPTY)
    origin_longitude = compute_angle_difference_deg(0, arrays[0][0][0, 0])
    for ring in (ring for rings in arrays for ring in rings):
        ring[:, 0] += 360 * np.round((origin_longitude - ring[:, 0]) / 360)
    parts = [shapely.Polygon(outer, holes) for outer, *holes in arrays]
    west, south, east, north = shapely.total_bounds(parts)
    extent_km = max(np.multiply((east - west, north - south), compute_meters_per_degree((south + north) / 2))) / 1000
    if extent_km > MAX_EXTENT_KM:
        message = f"{subject} is {extent_km:,.0f} km across, and the limit is {MAX_EXTENT_KM} km"
        raise AreaError(message, AreaFault.TOO_LARGE)
    union = shapely.orient_polygons(shapely.union_all([_validate_polygon(part, subject) for part in parts]))
    area = SearchArea(
        name, [[list(ring.coords) for ring in (part.exterior, *part.interiors)] for part in shapely.get_parts(union)]
    )
    if area.km2 > MAX_AREA_KM2:
        message = f"{subject} covers {area.km2:,.0f} km², and the limit is {MAX_AREA_KM2:,} km²"
        raise AreaError(message, AreaFault.TOO_LARGE)
    if area.km2 * 1e6 < MIN_AREA_M2:
        raise AreaError(f"{subject} is empty: it encloses less than {MIN_AREA_M2} m²", AreaFault.EMPTY)
    return area


def _parse_ring(ring: Ring, subject: str) -> np.ndarray:
    try:
        points = np.array([(float(longitude), float(latitude)) for longitude, latitude, *_ in ring]).reshape(-1, 2)
    except (TypeError, ValueError, OverflowError) as error:
        raise AreaError(f"{subject} has a corner that is not a longitude and a latitude: {error}") from error
    if len(invalid := points[~(abs(points) <= (360, MAX_LATITUDE_DEG)).all(axis=1)]):
        raise AreaError(
            f"{subject} has a corner at longitude {invalid[0, 0]:g}, latitude {invalid[0, 1]:g}. Give WGS84 degrees, "
            f"longitude first, within latitude ±{MAX_LATITUDE_DEG:g}°",
            AreaFault.OUT_OF_RANGE,
        )
    if len(np.unique(points, axis=0)) < 3:
        raise AreaError(f"{subject} is empty: it needs at least three different corners", AreaFault.EMPTY)
    return points


def _validate_polygon(polygon: shapely.Polygon, subject: str) -> shapely.Polygon:
    if polygon.is_valid:
        return polygon
    if polygon.convex_hull.area * math.prod(compute_meters_per_degree(polygon.bounds[1])) < MIN_AREA_M2:
        raise AreaError(f"{subject} is empty: its corners lie on one line", AreaFault.EMPTY)
    longitude, latitude = map(float, shapely.is_valid_reason(polygon).rstrip("]").partition("[")[2].split())
    raise AreaError(
        f"{subject} crosses itself at latitude {latitude:.5f}, longitude "
        f"{compute_angle_difference_deg(0, longitude):.5f}; put its corners in order round its edge",
        AreaFault.SELF_CROSSING,
    )
