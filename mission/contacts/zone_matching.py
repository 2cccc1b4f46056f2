"""Decides whether a track has stayed inside the ignore zones."""

from collections.abc import Iterable, Sequence

import numpy as np
import shapely

from ...geo.geodesy import compute_offset_m
from ...schemas.position import LatLon
from ...schemas.zone import IgnoreZone
from ..camera_view import is_same_view
from ..store.connection import Store
from ..store.silence import Observation


class ZoneMatcher:
    def __init__(self, store: Store, zones: Sequence[IgnoreZone]) -> None:
        self._store = store
        self._chart_polygons = [(zone.ring[0], build_local_polygon(zone.ring)) for zone in zones if zone.ring]
        self._image_polygons = [
            ((zone.feed, zone.sequence), shapely.Polygon(zone.image_ring))
            for zone in zones
            if zone.feed is not None and zone.sequence is not None
        ]

    def contains_track(self, observations: Iterable[Observation], was_inside: bool = False) -> bool:
        """Whether no observation is outside the zones, and one is certainly inside: with its whole 95% circle.

        `was_inside` says that an earlier observation was certainly inside.
        """
        for observation in observations:
            if self._is_in_image_zone(observation):
                was_inside = True
            elif fix := observation.fix:
                depth_m = self._measure_depth_m(fix.place)
                if depth_m < (0 if fix.kind == "sea" else fix.radius_m):
                    return False
                was_inside = was_inside or depth_m >= fix.radius_m
            elif not (observation.has_pose and self._chart_polygons):  # with a pose, it is faint or not located yet
                return False
        return was_inside

    def _measure_depth_m(self, position: LatLon) -> float:
        """Returns the distance from `position` to the edge of the zone that it is deepest in, or -1 outside all."""
        depths_m = [
            polygon.exterior.distance(shapely.Point(offset_m))
            for origin, polygon in self._chart_polygons
            if shapely.contains_xy(polygon, *(offset_m := compute_offset_m(origin, position)))
        ]
        return max(depths_m, default=-1)

    def _is_in_image_zone(self, observation: Observation) -> bool:
        evidence = observation.evidence
        return any(
            shapely.contains_xy(polygon, *np.divide(evidence.detection.box.center, (evidence.width, evidence.height)))
            and is_same_view(self._store, window_key, (evidence.feed, evidence.sequence))
            for window_key, polygon in self._image_polygons
        )


def build_local_polygon(ring: Sequence[LatLon]) -> shapely.Polygon:
    """Returns the polygon in meters east and north of its first vertex."""
    return shapely.Polygon([compute_offset_m(ring[0], vertex) for vertex in ring])
