"""The data of the report's chart, which has no server to ask: the coastline and the base map around the search."""

import base64
import functools
import io
import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from PIL import Image

from ...geo.coastline import Bounds, read_shorelines
from ...mission.base_map import BaseMap, BaseMapError, open_base_map
from .map_layers import Layer

MIN_MARGIN_DEG = 0.25  # of latitude, about 28 km: enough to recognize the coast
COASTLINE_RESOLUTION_PX = 8000
MAX_LATITUDE_DEG = 85.0  # of Web Mercator
TILE_SIDE_PX = 256
MOSAIC_TILE_COUNT = 7  # along the longer side, at most
MAX_MOSAIC_ZOOM = 19


@dataclass(frozen=True)
class ReportChart:
    layers: list[Layer]
    markers: list[dict[str, Any]]
    bounds: Bounds  # of the coastline, and so of panning
    coastline: list[list[list[float]]]
    base_map_credit: str


def build_report_chart(layers: list[Layer], markers: list[dict[str, Any]], base_map: Path | None) -> ReportChart | None:
    """Returns None if there is no position to show."""
    positions = [marker["coordinates"][::-1] for marker in markers if "coordinates" in marker]
    positions += _iter_positions([layer.get("geojson") for layer in layers if layer.get("is_fitted")])
    if not positions:
        return None
    extent = _compute_extent(positions)
    bounds = _pad_bounds(extent, 2, MIN_MARGIN_DEG)
    bounds = Bounds(*(round(value, 2) for value in bounds))  # so that the cache holds while a search goes on
    credit = ""
    if base_map:
        try:
            images, credit = _render_base_map(base_map, base_map.exists() and base_map.stat().st_mtime_ns, extent)
            layers = [*layers, {"name": "base-map", "image": images}]
        except BaseMapError as error:
            credit = f"No map: {base_map.name} {error.code}."
    coastline = read_shorelines(bounds, (bounds.north - bounds.south) / COASTLINE_RESOLUTION_PX)
    return ReportChart(layers, markers, bounds, coastline, credit)


def _iter_positions(value: Any) -> Iterator[tuple[float, float]]:
    """Yields each (longitude, latitude) of a GeoJSON object, or of a list of them."""
    if isinstance(value, dict):
        yield from _iter_positions([value.get(key) for key in ("features", "geometry", "geometries", "coordinates")])
    elif value and isinstance(value[0], int | float):
        yield value[0], value[1]
    elif value:
        for item in value:
            yield from _iter_positions(item)


def _compute_extent(positions: list[tuple[float, float]]) -> Bounds:
    reference = positions[0][0]
    longitudes = [reference + math.remainder(longitude - reference, 360) for longitude, _ in positions]
    latitudes = [latitude for _, latitude in positions]
    return Bounds(min(longitudes), min(latitudes), max(longitudes), max(latitudes))


def _pad_bounds(bounds: Bounds, factor: float, min_margin_deg: float) -> Bounds:
    """Adds `factor` times the longer side to each side, and at least `min_margin_deg` of latitude."""
    scale = math.cos(math.radians(min(MAX_LATITUDE_DEG, abs(bounds.south + bounds.north) / 2)))
    margin_deg = max(min_margin_deg, factor * max(bounds.north - bounds.south, (bounds.east - bounds.west) * scale))
    east_margin_deg = min(180, margin_deg / scale)
    south, north = (
        max(-MAX_LATITUDE_DEG, min(MAX_LATITUDE_DEG, latitude))
        for latitude in (bounds.south - margin_deg, bounds.north + margin_deg)
    )
    return Bounds(bounds.west - east_margin_deg, south, bounds.east + east_margin_deg, north)


@functools.lru_cache(maxsize=1)
def _render_base_map(path: Path, _modified_ns: int, extent: Bounds) -> tuple[list[dict[str, Any]], str]:
    """Returns a coarse image of the surroundings and a fine one of the search, and the map's credit."""
    with open_base_map(path) as base_map:
        views = _pad_bounds(extent, 4, 0.02), _pad_bounds(extent, 0.5, 0.001)
        images = [image for view in views if (image := _render_mosaic(base_map, view))]
        return images, base_map.credit if images else f"No map: {path.name} has no tiles for this area at this scale."


def _render_mosaic(base_map: BaseMap, bounds: Bounds) -> dict[str, Any] | None:
    """Returns the tiles that cover `bounds` as one image, which prints without loading, or None if there are none."""
    left, right = ((longitude + 180) / 360 for longitude in (bounds.west, bounds.east))
    top, bottom = (0.5 - math.asinh(math.tan(math.radians(lat))) / math.tau for lat in (bounds.north, bounds.south))
    zoom = int(math.log2((MOSAIC_TILE_COUNT - 1) / max(right - left, bottom - top)))
    zoom = min(zoom, base_map.max_zoom, MAX_MOSAIC_ZOOM)
    if zoom < base_map.min_zoom - 1:
        return None
    zoom = max(zoom, base_map.min_zoom)
    tile_count = 2**zoom
    columns, rows = (
        range(math.floor(a * tile_count), math.ceil(b * tile_count)) for a, b in ((left, right), (top, bottom))
    )
    mosaic = Image.new("RGBA", (len(columns) * TILE_SIDE_PX, len(rows) * TILE_SIDE_PX))
    for x, y in itertools.product(columns, rows):
        if tile := base_map.read_tile(zoom, x % tile_count, y):
            corner = (x - columns.start) * TILE_SIDE_PX, (y - rows.start) * TILE_SIDE_PX
            mosaic.paste(tile.resize((TILE_SIDE_PX, TILE_SIDE_PX)), corner)
    if not mosaic.getbbox():
        return None
    mosaic.save(buffer := io.BytesIO(), "WEBP", quality=80, method=0)
    west, east = (x / tile_count * 360 - 180 for x in (columns.start, columns.stop))
    north, south = (
        math.degrees(math.atan(math.sinh(math.pi - math.tau * y / tile_count))) for y in (rows.start, rows.stop)
    )
    url = "data:image/webp;base64," + base64.b64encode(buffer.getvalue()).decode()
    return {"url": url, "bounds": [[south, west], [north, east]]}
