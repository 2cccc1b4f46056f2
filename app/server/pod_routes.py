"""The HTTP routes of the POD map, its target and the assigned area."""

import hashlib
import time
from typing import Any

import flask
import msgspec
from flask import g, request

from ...connectors.area_file import MAX_FILE_BYTES, parse_area
from ...geo.search_area import AreaError, AreaFault, SearchArea, build_search_area
from ...mission.pod import read_pod_map
from ...mission.store.connection import begin_read_transaction, connect_store
from ...mission.store.pod import read_pod_change_token
from ...mission.store.search_area import save_search_area
from ...mission.store.search_target import save_search_target
from ..views.pod import build_pod_view

DRIFT_REFRESH_S = 30

pod = flask.Blueprint("pod", __name__, url_prefix="/pod")


class _TargetRequest(msgspec.Struct):
    target: str


class _AreaFileRequest(msgspec.Struct):
    file_name: str
    content: bytes  # base64 in JSON, which no form on another site can send
    area_name: str | None = None


class _DrawnAreaRequest(msgspec.Struct):
    coordinates: list[list[tuple[float, float]]] | None  # of a GeoJSON Polygon; None removes the area


@pod.get("")
def get_pod_view() -> flask.Response:
    """Responds with 204 if `change_token` is that of the current map, as the map is slow to compute."""
    with begin_read_transaction(g.store):
        inputs = flask.current_app.config["SERVER_STATE"].run + read_pod_change_token(g.store)
        static_token = hashlib.sha256(inputs.encode()).hexdigest()[:16]
        drifting_token = f"{static_token}-{time.time() // DRIFT_REFRESH_S:.0f}"
        if request.args.get("change_token") in (static_token, drifting_token):
            return flask.Response(status=204)
        pod_map = read_pod_map(g.store)
    token = drifting_token if pod_map.valid_at else static_token
    return flask.jsonify(build_pod_view(pod_map)._asdict() | {"token": token})


@pod.post("/target")
def post_target() -> flask.Response:
    save_search_target(g.store, msgspec.convert(request.get_json(), _TargetRequest).target)
    return _respond_to_change()


@pod.post("/area")
def post_drawn_area() -> flask.Response:
    coordinates = msgspec.convert(request.get_json(), _DrawnAreaRequest).coordinates
    return _save_area(None if coordinates is None else build_search_area([coordinates]))


@pod.post("/area-file")
def post_area_file() -> Any:
    request.max_content_length = 2 * MAX_FILE_BYTES
    body = msgspec.convert(request.get_json(), _AreaFileRequest)
    try:
        return _save_area(parse_area(body.content, body.file_name, body.area_name))
    except AreaError as error:
        if error.code is not AreaFault.AMBIGUOUS:
            raise
        return {"message": str(error), "choices": list(error.choices)}, 409


@pod.before_request
def open_connection() -> None:
    g.store = connect_store(flask.current_app.config["SERVER_STATE"].directory)


@pod.teardown_request
def close_connection(_: BaseException | None) -> None:
    if "store" in g:
        g.store.close()


def _save_area(area: SearchArea | None) -> flask.Response:
    save_search_area(g.store, area)
    return _respond_to_change()


def _respond_to_change() -> flask.Response:
    flask.current_app.config["SERVER_STATE"].exports.mark_stale()
    return get_pod_view()
