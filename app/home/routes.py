"""The HTTP routes of the home page. Those of `controls` answer only the laptop's own user."""

import dataclasses
import sqlite3
import threading
import zoneinfo
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import flask
import msgspec
from flask import request
from flask.typing import ResponseReturnValue
from werkzeug.exceptions import HTTPException

from ...mission.store.connection import open_store
from ...mission.store.contacts import count_active_contacts
from ...mission.store.feeds import read_feeds
from ...mission.store.pending_scans import read_pending_scans
from ...mission.store.search_target import DEFAULT_TARGET, read_search_target
from ...schemas.errors import InputError
from ..views.templating import TEMPLATES
from . import file_browser
from .access import LaptopAccess
from .catalog import MissionCatalog, get_mission_url
from .forms import MAX_STREAMS, TARGET_LABELS, TELEMETRY_LABELS, CorrectionForm, FormError, PathForm, SearchForm
from .job_status import describe_job, format_path_name
from .preferences import PreferenceStore
from .searches import SearchController, build_search_task, read_feed_answers
from .shortcut import create_shortcut

views = flask.Blueprint("views", __name__)
controls = flask.Blueprint("controls", __name__)


@dataclass
class HomeState:
    catalog: MissionCatalog
    preferences: PreferenceStore
    access: LaptopAccess
    quit_requested: threading.Event
    shared_url: str | None = None  # for other devices, if the server listens to them


@views.get("/")
def get_home_page() -> bytes:
    state = _get_state()
    is_laptop = state.access.is_granted()
    return _render_page(
        "home.html",
        missions=[_summarize_mission(mission) for mission in state.catalog.list_missions()],
        is_laptop=is_laptop,
        root=state.catalog.root,
        shared_url=state.shared_url,
    )


@views.route("/missions/<mission_id>/", methods=["GET", "POST"])
@views.route("/missions/<mission_id>/<path:_>", methods=["GET", "POST"])
def mount_mission_page(mission_id: str, _: str = "") -> ResponseReturnValue:
    """Receives only the first request for a mission. The repeated one goes to the mission's own application."""
    _get_state().catalog.mount_page(_get_mission(mission_id))
    return flask.redirect(request.url, 307)


@views.get("/api/missions/<mission_id>")
def get_job_status(mission_id: str) -> dict[str, Any]:
    mission, is_laptop = _get_mission(mission_id), _get_state().access.is_granted()
    job = mission.job
    with open_store(mission.directory) as store:
        status = job and describe_job(store, job)
        pending_scans = [] if status and not status.outcome else read_pending_scans(store)
    return {
        "is_laptop": is_laptop,
        "job": status and dataclasses.asdict(status),
        "log": job.log if job and is_laptop else "",
        "pending_scans": [{"id": scan.id, "name": format_path_name(scan.path)} for scan in pending_scans],
    }


@controls.before_request
def require_laptop() -> None:
    if not _get_state().access.is_granted():
        flask.abort(403, "Files and searches can be chosen only on the laptop that runs seaspot.")


@controls.get("/new")
def get_new_search_page() -> bytes:
    """The take-off height is offered but not filled in: a stale one would misplace every contact."""
    answers = msgspec.to_builtins(_get_state().preferences.current.answers)
    values = answers | {"target": answers["target"] or DEFAULT_TARGET, "launch_height": ""}
    return _render_form("new", "missions", values)


@controls.get("/add/<mission_id>")
def get_add_flight_page(mission_id: str) -> bytes:
    mission = _get_mission(mission_id)
    with open_store(mission.directory) as store:
        latest = next(reversed(read_feed_answers(store).values()), None)
    values = latest or msgspec.to_builtins(_get_state().preferences.current.answers) | {"launch_height": ""}
    return _render_form("add", f"missions/{mission_id}/flights", values, mission)


@controls.get("/correct/<mission_id>")
def get_correction_page(mission_id: str) -> bytes:
    mission = _get_mission(mission_id)
    with open_store(mission.directory) as store:
        feeds, target, pending_scans = read_feed_answers(store), read_search_target(store), read_pending_scans(store)
    answer_sets = list(feeds.values()) or [vars(scan.telemetry) for scan in pending_scans]
    texts = {
        name: {"" if answers[name] is None else str(answers[name]) for answers in answer_sets}
        for name in TELEMETRY_LABELS
    }
    values = {name: min(choices) if len(choices) == 1 else "" for name, choices in texts.items()}
    return _render_form(
        "correct",
        f"missions/{mission_id}/answers",
        values | {"target": target},
        mission,
        feeds=feeds,
        mixed_names=[name for name, choices in texts.items() if len(choices) > 1],
    )


@controls.get("/api/cards")
def get_cards() -> ResponseReturnValue:
    return flask.jsonify([entry for entry in file_browser.list_volumes() if entry.kind != "directory"])


@controls.post("/api/directory")
def post_directory_query() -> ResponseReturnValue:
    """Lists a directory: by default, the one from which footage was last chosen. POST keeps paths out of logs."""
    state = _get_state()
    default = Path(state.preferences.current.directory or Path.home())
    directory = Path(_parse_body(PathForm).path or (default if default.is_dir() else Path.home())).absolute()
    return flask.jsonify(
        listing=file_browser.list_directory(directory), bookmarks=file_browser.list_bookmarks(state.catalog.root)
    )


@controls.post("/api/missions")
@controls.post("/api/missions/<mission_id>/flights")
def post_search(mission_id: str | None = None) -> dict[str, str]:
    state, form = _get_state(), _parse_body(SearchForm)
    task = build_search_task(form)
    mission = _get_mission(mission_id) if mission_id else state.catalog.create_mission(form.name)
    mission.start_search(task, form.answers.target)
    _remember_answers(form)
    if form.streams:
        state.preferences.save_changes(streams=tuple(stream.redact() for stream in form.streams))
    else:
        state.preferences.save_changes(directory=str(Path(form.path).parent))
    state.preferences.add_recent_mission(mission.directory)
    return {"url": get_mission_url(mission.directory)}


@controls.post("/api/missions/<mission_id>/answers")
def post_correction(mission_id: str) -> dict[str, str]:
    mission, form = _get_mission(mission_id), _parse_body(CorrectionForm)
    mission.correct_answers(form)
    _remember_answers(form)
    return {"url": get_mission_url(mission.directory)}


@controls.post("/api/missions/<mission_id>/stop")
def post_stop(mission_id: str) -> dict[str, Any]:
    if job := _get_mission(mission_id).job:
        job.request_stop()
    return get_job_status(mission_id)


@controls.post("/api/missions/<mission_id>/scans/<int:scan_id>/resume")
def post_resume(mission_id: str, scan_id: int) -> dict[str, Any]:
    _get_mission(mission_id).resume_scan(scan_id)
    return get_job_status(mission_id)


@controls.post("/api/missions/<mission_id>/scans/<int:scan_id>/forget")
def post_forget(mission_id: str, scan_id: int) -> dict[str, Any]:
    _get_mission(mission_id).forget_scan(scan_id)
    return get_job_status(mission_id)


@controls.post("/api/open")
def post_existing_mission() -> dict[str, str]:
    return {"url": get_mission_url(_get_state().catalog.add_mission(Path(_parse_body(PathForm).path)).directory)}


@controls.post("/api/shortcut")
def post_shortcut() -> dict[str, str]:
    return {"path": str(create_shortcut())}


@controls.post("/api/quit")
def post_quit() -> dict[str, str]:
    _get_state().quit_requested.set()
    return {}


@views.app_errorhandler(HTTPException)
@views.app_errorhandler(InputError)
@views.app_errorhandler(sqlite3.DatabaseError)
@views.app_errorhandler(OSError)
@views.app_errorhandler(msgspec.ValidationError)
def describe_error(error: Exception) -> ResponseReturnValue:
    message, status = (error.description, error.code or 400) if isinstance(error, HTTPException) else (str(error), 400)
    if request.path.startswith("/api/"):
        location = {"field": error.field_name, "row": error.row_index} if isinstance(error, FormError) else {}
        return {"message": message} | location, status
    if status == 403:  # the style sheets would be refused too
        return flask.Response(message, status, mimetype="text/plain")
    return _render_page("home_error.html", message=message), status


def _get_state() -> HomeState:
    return flask.current_app.config["HOME_STATE"]


def _get_mission(mission_id: str) -> SearchController:
    return _get_state().catalog.get_mission(mission_id)


def _parse_body[Body](body_type: type[Body]) -> Body:
    return msgspec.convert(request.get_json(), body_type)


def _remember_answers(form: SearchForm | CorrectionForm) -> None:
    preferences = _get_state().preferences
    given = {name: text for name, text in msgspec.structs.asdict(form.answers).items() if text is not None}
    preferences.save_changes(answers=msgspec.structs.replace(preferences.current.answers, **given))


def _summarize_mission(mission: SearchController) -> dict[str, Any]:
    """One mission that cannot be read must not hide the others."""
    summary = {"name": mission.directory.name, "url": get_mission_url(mission.directory), "error": None}
    try:
        with open_store(mission.directory) as store:
            is_unfinished = read_pending_scans(store) or any(
                not (feed.is_finished or feed.is_live) for feed in read_feeds(store).values()
            )
            return summary | {
                "contact_count": count_active_contacts(store),
                "is_unfinished": bool(is_unfinished),
                "job": mission.job and describe_job(store, mission.job),
            }
    except (InputError, sqlite3.DatabaseError) as error:
        return summary | {"error": str(error)}


def _render_form(
    mode: str, action: str, values: dict[str, Any], mission: SearchController | None = None, **extra: Any
) -> bytes:
    return _render_page(
        "home_form.html",
        mode=mode,
        action=action,
        answers=values,
        mission_name=mission and mission.directory.name,
        back_url=get_mission_url(mission.directory) if mission else "/",
        preferences=_get_state().preferences.current,
        targets=TARGET_LABELS,
        time_zones=sorted(zoneinfo.available_timezones()),
        max_streams=MAX_STREAMS,
        **{"feeds": {}, "mixed_names": []} | extra,
    )


def _render_page(template_name: str, **values: Any) -> bytes:
    return TEMPLATES.get_template(template_name).render(values).encode(errors="replace")
