"""The HTTP routes of the operator's page."""

import contextlib
import io
import sqlite3
import time
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, urlencode

import flask
import msgspec
from flask import g, request
from werkzeug.exceptions import HTTPException

from ...geo.drift_api import parse_conditions
from ...geo.parsing import parse_position
from ...mission.contacts.aggregation import summarize_track
from ...mission.contacts.repeats import find_likely_repeats
from ...mission.contacts.review import (
    MAX_NOTE_LENGTH,
    require_contact,
)
from ...mission.exports.forecast_fields import format_conditions
from ...mission.forecast import ContactForecaster, validate_aware_time
from ...mission.store.conditions import add_conditions, delete_conditions, read_conditions
from ...mission.store.connection import connect_store, open_store
from ...mission.store.contacts import read_contact
from ...mission.store.health import read_preview
from ...schemas.errors import InputError
from ...schemas.forecast import TARGETS
from ...schemas.settings.export import ExportSettings
from ..views.contact_card import ImageKey, read_contact_card
from ..views.forecast import build_forecast_view
from ..views.templating import APP_DIRECTORY, TEMPLATES
from . import bundles, chart, incident, request_models
from .decision_routes import blueprint as decision_blueprint
from .downloads import DOWNLOADS, render_download
from .export_refresher import ExportRefresher
from .metrics import MissionMetrics
from .monitoring import create_monitoring_blueprint
from .plan_routes import plan_blueprint
from .pod_routes import pod
from .request_context import ServerState, get_operator, get_state, parse_request, respond_with_jpeg, respond_with_json
from .security import install_request_guards
from .time_zone_routes import time_zone_blueprint
from .updates import (
    build_contact_row,
    read_colors,
    read_operator_updates,
    read_search_summary,
    read_track_lists,
    read_updates,
)

if TYPE_CHECKING:
    from .frame_browser import FrameBrowser

page = flask.Blueprint("page", __name__)
page.register_blueprint(decision_blueprint)


@contextlib.contextmanager
def open_app(
    directory: Path, token: str | None = None, tiles: str | None = None, outages: Sequence[str] = ()
) -> Iterator[flask.Flask]:
    """Yields the WSGI application for the mission in `directory`. On exit, stale exports are refreshed."""
    # An open connection saves each request from creating and checkpointing the write-ahead log.
    with open_store(directory) as store, contextlib.closing(ExportRefresher(directory)) as exports:
        tiles = chart.apply_tile_source(store, tiles)
        state = ServerState(directory.resolve(), tiles, outages, exports)
        state.row_cache.read_changes(store, state.run, 0)
        app = flask.Flask(__name__, root_path=str(APP_DIRECTORY))
        app.config.update(SERVER_STATE=state, MAX_CONTENT_LENGTH=2**16)
        install_request_guards(app, token, tiles)
        app.register_blueprint(page)
        app.register_blueprint(bundles.blueprint)
        app.register_blueprint(pod)
        app.register_blueprint(create_monitoring_blueprint(MissionMetrics(state.directory)))
        app.register_blueprint(chart.blueprint)
        app.register_blueprint(plan_blueprint)
        app.register_blueprint(time_zone_blueprint)
        app.register_blueprint(incident.blueprint)
        yield app


@page.get("/")
def get_page() -> bytes:
    values = {
        "name": get_state().directory.name,
        "targets": TARGETS,
        "max_note_length": MAX_NOTE_LENGTH,
        "max_name_length": request_models.MAX_NAME_LENGTH,
    }
    return TEMPLATES.get_template("page.html").render(values, downloads=DOWNLOADS).encode(errors="replace")


@page.get("/updates")
def get_updates() -> flask.Response:
    query, state = parse_request(request_models.UpdatesRequest), get_state()
    updates = read_updates(g.store, state.row_cache, run := state.run, query.since if query.run == run else None)
    updates |= read_operator_updates(g.store, query.operator_id)
    return respond_with_json(updates | {"outages": list(state.outages), "export_failure": state.exports.failure})


@page.get("/search-summary")
def get_search_summary() -> flask.Response:
    return _respond_with_cpu_time(lambda: read_search_summary(g.store))


@page.get("/tracks")
def get_tracks() -> flask.Response:
    list_name = parse_request(request_models.ListRequest).list
    return _respond_with_cpu_time(lambda: read_track_lists(g.store, list_name))


@page.get("/colors")
def get_colors() -> flask.Response:
    state = get_state()
    return respond_with_json(
        read_colors(g.store, parse_request(request_models.ListRequest).list, state.color_cache, state.run)
    )


@page.get("/repeats")
def get_repeats() -> flask.Response:
    repeats = find_likely_repeats(g.store, require_contact(g.store, parse_request(request_models.CardRequest).id))
    return respond_with_json([{"id": repeat.contact.id, "distance_m": repeat.distance_m} for repeat in repeats])


@page.get("/card")
def get_card() -> str:
    query = parse_request(request_models.CardRequest)
    subject = read_contact(g.store, query.id) if query.id else summarize_track(g.store, query.feed, query.track)
    macros: Any = TEMPLATES.get_template("parts.html").module
    card = read_contact_card(g.store, subject or flask.abort(404), with_repeats=True)
    forecaster, boat = (
        ContactForecaster(g.store, query.minutes, query.target),
        query.boat and parse_position(query.boat),
    )
    forecast = build_forecast_view(forecaster, card.subject, query.notation, boat or None)
    return macros.render_card(card, forecast, _build_image_url, query.notation, is_interactive=True)


@page.get("/conditions")
def get_conditions() -> flask.Response:
    """Lists the wind and current. It rejects an invalid `boat`, so that the page can check one before using it."""
    if boat := request.args.get("boat"):
        parse_position(boat)
    entries = read_conditions(g.store).items()
    return respond_with_json([{"id": entry_id, "text": format_conditions(entry)} for entry_id, entry in entries])


@page.post("/conditions")
def post_conditions() -> flask.Response:
    body = parse_request(request_models.ConditionsRequest)
    start_s = validate_aware_time(body.since or datetime.now(UTC)).timestamp()
    entries = parse_conditions(body.wind, body.current, start_s)
    add_conditions(g.store, entries or flask.abort(400, "Enter a wind or a current."))
    get_state().exports.mark_stale()
    return get_conditions()


@page.post("/conditions/delete")
def post_conditions_deletion() -> flask.Response:
    delete_conditions(g.store, parse_request(request_models.DeleteConditionsRequest).id)
    get_state().exports.mark_stale()
    return get_conditions()


@page.get("/image")
def get_image() -> flask.Response:
    query = parse_request(request_models.ImageRequest)
    response = respond_with_jpeg(ImageKey(query.feed, query.sequence, query.sighting, query.frame).read_jpeg(g.store))
    response.headers["Cache-Control"] = "private, max-age=3600"
    return response


@page.get("/preview")
def get_live_preview() -> flask.Response:
    preview = read_preview(g.store, request.args["feed"])
    return respond_with_jpeg(preview and preview.jpeg)


@page.get("/frame-info")
def get_frame_info() -> flask.Response:
    query = parse_request(request_models.FrameRequest)
    browser = _open_frame_browser(query.feed)
    index = query.index or browser.find_index(query.sequence, query.frame)
    if query.is_playing:
        index = browser.find_next_analyzed_index(g.store, index)
    return respond_with_json(browser.describe_frame(g.store, index))


@page.get("/frame")
def get_frame() -> flask.Response:
    query = parse_request(request_models.FrameRequest)
    browser, decoder = _open_frame_browser(query.feed), get_state().playback
    if not query.is_playing:
        decoder.close()
    return respond_with_jpeg(browser.read_jpeg(g.store, query.index, decoder if query.is_playing else None))


@page.post("/add")
def post_manual_contact() -> flask.Response:
    body = parse_request(request_models.ManualContactRequest)
    browser = _open_frame_browser(body.feed)
    if browser.describe_frame(g.store, body.index)["frame_key"] != body.frame_key:
        flask.abort(409, "The footage has changed. Step to the frame again.")
    contact = browser.add_contact(g.store, body, get_operator(body))
    get_state().exports.mark_stale()
    return respond_with_json(build_contact_row(contact))


@page.get("/export/<name>")
def get_download(name: str) -> flask.Response:
    file_name, *_ = DOWNLOADS.get(name) or flask.abort(404)
    data, warnings = render_download(
        g.store, get_state().directory, name, ExportSettings(parse_request(request_models.CardRequest).notation)
    )
    response = flask.send_file(io.BytesIO(data), as_attachment=True, download_name=file_name)
    if warnings:
        response.headers["Seaspot-Warning"] = quote("; ".join(warnings))
    return response


@page.before_request
def open_connection() -> None:
    g.store = connect_store(get_state().directory)


@page.teardown_request
def close_connection(_: BaseException | None) -> None:
    if "store" in g:
        g.store.close()


@page.app_errorhandler(HTTPException)
@page.app_errorhandler(InputError)
@page.app_errorhandler(sqlite3.OperationalError)  # such as a full disk
@page.app_errorhandler(OSError)  # such as a removed SD card
@page.app_errorhandler(msgspec.ValidationError)
def describe_error(error: Exception) -> flask.Response:
    text, status = (error.description, error.code) if isinstance(error, HTTPException) else (str(error), 400)
    return flask.Response(text, status, mimetype="text/plain")


def _respond_with_cpu_time(read_values: Callable[[], dict[str, Any]]) -> flask.Response:
    """Adds the CPU time of `read_values`, by which the page limits how often it asks."""
    start_s = time.thread_time()
    return respond_with_json(read_values() | {"cpu_time_s": time.thread_time() - start_s})


def _open_frame_browser(feed: str) -> "FrameBrowser":
    from .frame_browser import FrameBrowser

    return FrameBrowser.from_feed(g.store, feed)


def _build_image_url(image_key: ImageKey) -> str:
    key = {name: value for name, value in image_key._asdict().items() if value is not None}
    return f"image?{urlencode(key | {'run': get_state().run})}"
