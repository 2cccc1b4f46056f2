"""Adds and removes ignore zones. A function that takes a `request_id` is idempotent."""

import time
from collections.abc import Sequence
from copy import replace

import shapely

from ...geo.geodesy import compute_angle_difference_deg
from ...geo.projection import compute_footprint
from ...schemas.decision import PROGRAM_OPERATOR, Operator
from ...schemas.errors import InputError, NotFoundError
from ...schemas.position import LatLon
from ...schemas.zone import IgnoreZone, ImagePoint
from ..camera_view import is_camera_stationary
from ..store.connection import Store, begin_write_transaction
from ..store.decisions import find_request, find_undoable
from ..store.window_keys import WindowKey
from ..store.windows import read_windows
from ..store.zones import find_zone_request, read_ignore_zones, read_next_zone_id, save_zone
from .silencing import reapply_rules, release_tracks
from .zone_matching import build_local_polygon

MAX_VERTEX_COUNT = 500
MAX_EXTENT_M = 50_000  # the polygon is tested in a local plane


class InvalidZoneError(InputError):
    """The ring is not a simple polygon, or is out of range."""


class MovingCameraError(InputError):
    """An image position was given for a camera that is not stationary."""


def add_chart_zone(
    store: Store, operator: Operator, ring: Sequence[tuple[float, float]], request_id: str | None = None
) -> IgnoreZone:
    """Adds a zone with the (latitude, longitude) vertices of `ring`, and silences the undecided contacts in it."""
    if not all(abs(latitude) <= 90 and abs(longitude) <= 360 for latitude, longitude in ring):
        raise InvalidZoneError("a corner of the zone is not a latitude and a longitude")
    vertices = tuple(LatLon(lat, compute_angle_difference_deg(0, lon)) for lat, lon in _open_ring(ring))
    polygon = _validate_polygon(build_local_polygon(vertices))
    west_m, south_m, east_m, north_m = polygon.bounds
    if max(east_m - west_m, north_m - south_m) > MAX_EXTENT_M:
        raise InvalidZoneError(f"a zone may be at most {MAX_EXTENT_M // 1000} km across: zoom in, and draw it again")
    return _add_zone(store, IgnoreZone(0, time.time(), *operator, ring=vertices), request_id)


def add_image_zone(
    store: Store, operator: Operator, window_key: WindowKey, ring: Sequence[ImagePoint], request_id: str | None = None
) -> IgnoreZone:
    """Adds a zone on the image of a stationary camera. It holds wherever `is_same_view` as `window_key`."""
    feed, sequence = window_key
    if not any(window.sequence == sequence for window in read_windows(store, feed, sequence, 1)):
        raise NotFoundError(f"{feed} has no window {sequence}")
    if not is_camera_stationary(store, window_key):
        raise MovingCameraError("the camera is moving here, so the zone would cover other water: draw it on the chart")
    if not all(0 <= value <= 1 for point in ring for value in point):
        raise InvalidZoneError("a corner of the zone is outside the picture")
    vertices = _open_ring(ring)
    _validate_polygon(shapely.Polygon(vertices))
    zone = IgnoreZone(0, time.time(), *operator, image_ring=vertices, feed=feed, sequence=sequence)
    return _add_zone(store, zone, request_id)


def remove_zone(
    store: Store, zone_id: int, operator: Operator = PROGRAM_OPERATOR, request_id: str | None = None
) -> IgnoreZone:
    """Ends a zone. The tracks that only it silenced become contacts."""
    with begin_write_transaction(store):
        zone = next((zone for zone in read_ignore_zones(store, include_removed=True) if zone.id == zone_id), None)
        if zone is None:
            raise NotFoundError(f"there is no ignore zone {zone_id}")
        if zone.removed_at is None:
            save_zone(store, zone := replace(zone, removed_at=time.time(), removed_by=operator.name), request_id)
            release_tracks(store)
        return zone


def find_undoable_zone(store: Store, operator: Operator, request_id: str | None = None) -> IgnoreZone | None:
    """Returns the zone that an undo removes: the operator's newest, unless they have made a decision since."""
    if (zone := find_zone_request(store, request_id)) or find_request(store, operator, request_id):
        return zone
    zone = next((zone for zone in reversed(read_ignore_zones(store)) if zone.operator_id == operator.id), None)
    decision = find_undoable(store, operator.id)
    return None if zone and decision and (decision.decided_at or 0) > zone.created_at else zone


def read_ignored_rings(store: Store) -> list[tuple[LatLon, ...]]:
    """Returns the water of each zone as an open ring. A zone on an image has one only if that window has a pose."""
    return [ring for zone in read_ignore_zones(store) if (ring := locate_zone(store, zone))]


def locate_zone(store: Store, zone: IgnoreZone) -> tuple[LatLon, ...]:
    """Returns the zone's ring on the chart. That of a zone on an image ends at the range of the searched water."""
    if zone.feed is None or zone.sequence is None:
        return zone.ring
    window = next(read_windows(store, zone.feed, zone.sequence, 1), None)
    if window is None or window.middle_pose is None:
        return ()
    region = tuple((x * window.width, y * window.height) for x, y in zone.image_ring)
    return compute_footprint(replace(window, usable_region=region), window.middle_pose)


def _add_zone(store: Store, zone: IgnoreZone, request_id: str | None) -> IgnoreZone:
    with begin_write_transaction(store):
        if previous := find_zone_request(store, request_id):
            return previous
        save_zone(store, zone := replace(zone, id=read_next_zone_id(store)), request_id)
        reapply_rules(store)
        return zone


def _open_ring(ring: Sequence[tuple[float, float]]) -> tuple[tuple[float, float], ...]:
    """Removes repeated vertices, such as the closing one."""
    vertices = tuple(dict.fromkeys((first, second) for first, second in ring))
    if not 3 <= len(vertices) <= MAX_VERTEX_COUNT:
        raise InvalidZoneError(f"a zone needs from 3 to {MAX_VERTEX_COUNT} corners, and this has {len(vertices)}")
    return vertices


def _validate_polygon(polygon: shapely.Polygon) -> shapely.Polygon:
    if not polygon.is_valid:
        raise InvalidZoneError("the zone's edges cross: give its corners in order around it")
    return polygon
