"""The HTTP routes of the hand-over panel: the report's header, the base map's file, and the viewed Possibles."""

import dataclasses
from pathlib import Path
from typing import Annotated
from urllib.parse import urlsplit

import flask
import msgspec
from flask import g, request

from ...mission.base_map import save_base_map
from ...mission.store.connection import connect_store
from ...mission.store.incident import count_tentative_tracks, mark_track_viewed, read_incident, update_incident
from ...schemas.incident import IncidentSettings
from .security import is_loopback

blueprint = flask.Blueprint("incident", __name__, url_prefix="/incident")


class BaseMapRequest(msgspec.Struct):
    path: str  # "" removes the base map


class ViewedTrackRequest(msgspec.Struct):
    feed: str
    track: Annotated[int, msgspec.Meta(ge=0, lt=2**62)]


@blueprint.get("")
def get_incident() -> dict[str, object]:
    """Only the laptop learns the base map's path."""
    fields = dataclasses.asdict(read_incident(g.store))
    base_map = fields.pop("base_map")
    _, unviewed_count = count_tentative_tracks(g.store)
    return {"fields": fields, "base_map": base_map if _is_laptop() else None, "unviewed_count": unviewed_count}


@blueprint.post("")
def post_incident() -> dict[str, object]:
    update_incident(g.store, **dataclasses.asdict(msgspec.convert(request.get_json(), IncidentSettings)))
    _mark_report_stale()
    return get_incident()


@blueprint.post("/base-map")
def post_base_map() -> dict[str, object]:
    if not _is_laptop():
        flask.abort(403, "A map file can be chosen only on the laptop that runs seaspot.")
    path = msgspec.convert(request.get_json(), BaseMapRequest).path.strip().strip("\"'")  # as "Copy as path" quotes it
    save_base_map(g.store, Path(path) if path else None)
    _mark_report_stale()
    return get_incident()


@blueprint.post("/viewed")
def post_viewed_track() -> dict[str, object]:
    body = msgspec.convert(request.get_json(), ViewedTrackRequest)
    if mark_track_viewed(g.store, (body.feed, body.track)):
        _mark_report_stale()
    return {}


@blueprint.before_request
def open_connection() -> None:
    g.store = connect_store(flask.current_app.config["SERVER_STATE"].directory)


@blueprint.teardown_request
def close_connection(_: BaseException | None) -> None:
    if "store" in g:
        g.store.close()


def _is_laptop() -> bool:
    """Whether the request comes from this machine. A reverse proxy's does, so the Host and its headers count too."""
    is_forwarded = "Forwarded" in request.headers or "X-Forwarded-For" in request.headers
    hosts = request.remote_addr, urlsplit(request.host_url).hostname
    return not is_forwarded and all(is_loopback(host or "") for host in hosts)


def _mark_report_stale() -> None:
    flask.current_app.config["SERVER_STATE"].exports.mark_stale()
