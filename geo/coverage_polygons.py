"""Unions camera footprints into coverage polygons.

The cost of simplifying or buffering a jagged outline grows with the square of its vertex count. So both are applied to
batches of consecutive footprints, and the results are then joined.
"""

import itertools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from ..schemas.position import LatLon
from .geodesy import compute_angle_difference_deg, compute_meters_per_degree

MAX_GAP_WIDTH_M = 200.0  # water between two sweeps that are further apart is not part of the search area
MIN_GAP_WIDTH_M = 1.0
BATCH_SIZE = 100
MAX_VERTEX_COUNT = 60  # of a batch's outline; a larger one is simplified with the least tolerance that suffices
TOLERANCES_M = (0.25, 0.5, 1.0, 2.0)
ENCLOSURE_TOLERANCE_M = 5.0


class Area(NamedTuple):
    geometry: dict[str, Any]  # a GeoJSON MultiPolygon, cut at the antimeridian
    km2: float


def compute_coverage_areas(
    searched_footprints: Sequence[Sequence[LatLon]],
    unsearched_footprints: Sequence[Sequence[LatLon]],
    ignored_rings: Sequence[Sequence[LatLon]] = (),
) -> tuple[Area, Area]:
    """Returns the searched area and its gaps. `unsearched_footprints` holds the footprints of unsearched windows.

    The searched area never includes water outside `searched_footprints`. Water in `ignored_rings` is in neither.
    """
    plane = _LocalPlane((searched_footprints or unsearched_footprints)[0][0])
    batches = [
        _simplify_inward(plane.union(batch))
        for batch in itertools.batched(searched_footprints, BATCH_SIZE, strict=False)
    ]
    searched = shapely.union_all(batches)
    unsearched_batches = [
        _simplify_inward(plane.union(batch))
        for batch in itertools.batched(unsearched_footprints, BATCH_SIZE, strict=False)
    ]
    gaps = shapely.union_all([*_find_enclosures(batches), *unsearched_batches]).difference(searched)
    eroded = shapely.buffer(_list_polygons(gaps), -MIN_GAP_WIDTH_M / 2, join_style="mitre")
    gaps = shapely.union_all(shapely.buffer(eroded, MIN_GAP_WIDTH_M / 2, join_style="mitre"))
    if ignored_rings:
        searched, gaps = shapely.difference([searched, gaps], plane.union(ignored_rings))
    return plane.area(searched), plane.area(gaps)


def _simplify_inward(shape: BaseGeometry) -> BaseGeometry:
    """Returns a subset of `shape` with fewer vertices: it is eroded by as much as simplifying can move an edge."""
    if shapely.get_num_coordinates(shape) <= MAX_VERTEX_COUNT:
        return shape

    def is_sufficient(tolerance_m: float) -> bool:
        boundary = shape.boundary.simplify(tolerance_m, preserve_topology=False)
        return int(shapely.get_num_coordinates(boundary)) <= MAX_VERTEX_COUNT

    tolerance_m = next(filter(is_sufficient, TOLERANCES_M), TOLERANCES_M[-1])
    simplified = shape.buffer(-1.05 * tolerance_m, join_style="mitre").simplify(tolerance_m, preserve_topology=False)
    return simplified if shape.covers(simplified) else simplified.intersection(shape)


def _find_enclosures(batches: Sequence[BaseGeometry]) -> list[shapely.Polygon]:
    """Returns the filled outlines of the morphological closing of `batches`: the water meant to be searched."""
    tolerance_m = ENCLOSURE_TOLERANCE_M if len(batches) > 1 else 0
    parts = shapely.simplify([part for batch in batches for part in _list_polygons(batch)], tolerance_m)
    dilated = shapely.union_all(shapely.buffer(parts, MAX_GAP_WIDTH_M / 2, join_style="mitre"))
    closed = dilated.buffer(-MAX_GAP_WIDTH_M / 2 - tolerance_m, join_style="mitre")
    return [shapely.Polygon(part.exterior) for part in _list_polygons(closed)]


class _LocalPlane:
    """A local equirectangular projection in meters, true to scale at the origin."""

    def __init__(self, origin: LatLon) -> None:
        self._origin = np.array([origin.longitude, origin.latitude])
        self._scale = np.array(compute_meters_per_degree(origin.latitude))

    def union(self, footprints: Sequence[Sequence[LatLon]]) -> BaseGeometry:
        if not footprints:
            return shapely.Polygon()
        longitude, latitude = self._origin.tolist()
        corners = [
            (compute_angle_difference_deg(longitude, lon), lat - latitude)
            for footprint in footprints
            for lat, lon in footprint
        ]
        footprint_indices = np.repeat(np.arange(len(footprints)), list(map(len, footprints)))
        polygons = np.asarray(shapely.polygons(shapely.linearrings(corners * self._scale, indices=footprint_indices)))
        # Clipping a concave usable region at the range limit can leave edges that overlap.
        is_invalid = ~shapely.is_valid(polygons)
        polygons[is_invalid] = shapely.make_valid(polygons[is_invalid], method="structure", keep_collapsed=False)
        return shapely.union_all(polygons)

    def area(self, shape: BaseGeometry) -> Area:
        geographic = shapely.transform(shape, lambda points: points / self._scale + self._origin)
        km2 = (
            sum(
                part.area * math.prod(compute_meters_per_degree(part.centroid.y)) for part in _list_polygons(geographic)
            )
            / 1e6
        )
        parts = [
            shapely.transform(part, lambda points, wrap_deg=wrap_deg: np.round(points - (wrap_deg, 0), 7))
            for wrap_deg in (-360, 0, 360)
            for part in _list_polygons(geographic.intersection(shapely.box(wrap_deg - 180, -90, wrap_deg + 180, 90)))
        ]
        rings = [[part.exterior, *part.interiors] for part in map(shapely.orient_polygons, parts)]
        coordinates = [[shapely.get_coordinates(ring).tolist() for ring in polygon_rings] for polygon_rings in rings]
        return Area({"type": "MultiPolygon", "coordinates": coordinates}, float(km2))


def _list_polygons(shape: BaseGeometry) -> list[shapely.Polygon]:
    return [part for part in shapely.get_parts(shape) if isinstance(part, shapely.Polygon) and not part.is_empty]
