"""The HTTP routes of the chart: Leaflet, the coastline and the base map."""

import contextlib
import io
from pathlib import Path
from typing import Annotated

import flask
import msgspec
from flask import request

from ...geo.coastline import Bounds, read_shorelines
from ...mission.base_map import BaseMapError, open_base_map, save_base_map
from ...mission.store.connection import Store, open_store
from ...mission.store.incident import read_incident
from ...schemas.settings.serve import is_tile_url
from ..views.templating import LEAFLET_DIRECTORY

MAX_TILE_URL_ZOOM = 18  # that most tile servers have
MAX_COASTLINE_SPAN_DEG = 720
COASTLINE_RESOLUTION_PX = 8000  # bounds the size of a response, whatever the request

blueprint = flask.Blueprint("chart", __name__, LEAFLET_DIRECTORY, "/leaflet", url_prefix="/chart")

type Degrees = Annotated[float, msgspec.Meta(ge=-1e5, le=1e5)]


class CoastlineRequest(msgspec.Struct):
    west: Degrees
    south: Degrees
    east: Degrees
    north: Degrees
    zoom: Annotated[float, msgspec.Meta(ge=0, le=30)]


def apply_tile_source(store: Store, tiles: str | None) -> str | None:
    """Returns `tiles` if it is a URL template. If it names a file, that becomes the mission's base map."""
    if tiles and not is_tile_url(tiles):
        save_base_map(store, Path(tiles))
        return None
    return tiles


@blueprint.get("/coastline")
def get_coastline() -> flask.Response:
    query = msgspec.convert(request.args.to_dict(), CoastlineRequest, strict=False)
    excess_deg = max(0, query.east - query.west - MAX_COASTLINE_SPAN_DEG) / 2
    bounds = Bounds(query.west + excess_deg, query.south, query.east - excess_deg, query.north)
    span_deg = max(bounds.east - bounds.west, min(180, bounds.north - bounds.south))
    tolerance_deg = max(0.5 * 360 / (256 * 2**query.zoom), span_deg / COASTLINE_RESOLUTION_PX)
    return flask.Response(msgspec.json.encode(read_shorelines(bounds, tolerance_deg)), mimetype="application/json")


@blueprint.get("/base-map")
def get_base_map() -> dict[str, object]:
    """Describes the tile layer. A stored file that has become unusable leaves the chart working, and says why."""
    if url := flask.current_app.config["SERVER_STATE"].tiles:
        return {"url": url, "min_zoom": 0, "max_zoom": MAX_TILE_URL_ZOOM, "credit": ""}
    if not (path := _read_base_map_path()):
        return {"url": None, "credit": ""}
    try:
        with open_base_map(path) as base_map:
            url = f"chart/tiles/{{z}}/{{x}}/{{y}}?modified={path.stat().st_mtime_ns}"
            return {"url": url, "min_zoom": base_map.min_zoom, "max_zoom": base_map.max_zoom, "credit": base_map.credit}
    except BaseMapError as error:
        return {"url": None, "credit": f"No map: {path.name} {error.code}."}


@blueprint.get("/tiles/<int:zoom>/<int:x>/<int:y>")
def get_tile(zoom: int, x: int, y: int) -> flask.Response:
    tile = None
    # The error's message has the file's path, which only the laptop may learn.
    with contextlib.suppress(BaseMapError), open_base_map(_read_base_map_path() or flask.abort(404)) as base_map:
        tile = base_map.read_tile(zoom, x, y)
    buffer = io.BytesIO()
    (tile or flask.abort(404)).save(buffer, "PNG", compress_level=1)
    return flask.Response(buffer.getvalue(), mimetype="image/png", headers={"Cache-Control": "private, max-age=3600"})


def _read_base_map_path() -> Path | None:
    with open_store(flask.current_app.config["SERVER_STATE"].directory) as store:
        return read_incident(store).base_map_path
