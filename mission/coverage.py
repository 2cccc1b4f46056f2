"""Computes the area that was searched: with usable image quality, and at a range where a person is detectable."""

from dataclasses import dataclass, field
from typing import Any

from .store.connection import Store
from .store.windows import read_footprints

Geometry = dict[str, Any]  # a GeoJSON MultiPolygon


def _make_empty_geometry() -> Geometry:
    return {"type": "MultiPolygon", "coordinates": []}


@dataclass(frozen=True)
class Coverage:
    searched: Geometry = field(default_factory=_make_empty_geometry)
    gaps: Geometry = field(default_factory=_make_empty_geometry)  # between sweeps, and in view but too dark or blurred
    searched_km2: float = 0.0
    gaps_km2: float = 0.0
    uncharted_frames: int = 0  # searched, but with no pose, or at too long a range to detect a person


def read_coverage(store: Store) -> Coverage:
    """Returns the searched area and its gaps. It reads every window, so cache the result when polling."""
    footprints = read_footprints(store)
    uncharted_count = sum(row.frame_count for row in footprints if row.is_searched and not row.vertices)
    searched_polygons = [row.vertices for row in footprints if row.vertices and row.is_searched]
    unsearched_polygons = [row.vertices for row in footprints if row.vertices and not row.is_searched]
    if not (searched_polygons or unsearched_polygons):
        return Coverage(uncharted_frames=uncharted_count)
    from ..geo.coverage_polygons import compute_coverage_areas
    from .contacts.zones import read_ignored_rings

    searched, gaps = compute_coverage_areas(searched_polygons, unsearched_polygons, read_ignored_rings(store))
    return Coverage(searched.geometry, gaps.geometry, searched.km2, gaps.km2, uncharted_count)
