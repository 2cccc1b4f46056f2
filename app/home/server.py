"""Assembles and runs the home page's server."""

import contextlib
import functools
import secrets
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import flask
from werkzeug.middleware.dispatcher import DispatcherMiddleware

from ...schemas.errors import InvalidSettingError
from ...schemas.settings.serve import ServeSettings
from ..server.routes import open_app
from ..server.security import install_request_guards, is_loopback
from ..server.wsgi import WILDCARD_HOSTS, build_page_url, create_access_token, serve_app
from ..views.templating import APP_DIRECTORY
from .access import LaptopAccess
from .catalog import MissionCatalog
from .preferences import PreferenceStore
from .routes import HomeState, controls, views
from .tasks import JobSettings


@dataclass(frozen=True)
class HomeServer:
    url: str  # on the loopback interface, with no credentials
    key: str  # grants the laptop's rights
    shared_url: str | None  # with the page token, if other devices can connect
    quit_requested: threading.Event


@contextlib.contextmanager
def open_home_app(
    missions_directory: Path,
    config_directory: Path,
    key: str,
    token: str,
    tiles: str | None = None,
    job_settings: JobSettings = JobSettings(),
) -> Iterator[flask.Flask]:
    """Yields the application, which also dispatches to each mission's. On exit it stops every job."""
    preferences, access = PreferenceStore(config_directory), LaptopAccess(key, token)
    open_mission_app = functools.partial(open_app, token=token, tiles=tiles)
    catalog = MissionCatalog(missions_directory, preferences, open_mission_app, job_settings)
    app = flask.Flask(__name__, root_path=str(APP_DIRECTORY))
    app.config.update(HOME_STATE=HomeState(catalog, preferences, access, threading.Event()), MAX_CONTENT_LENGTH=2**16)
    app.before_request(access.log_in)  # before the token check, as it sets the token's cookie
    install_request_guards(app, token, tiles=None)
    app.register_blueprint(views)
    app.register_blueprint(controls)
    with contextlib.closing(catalog):
        dispatcher = DispatcherMiddleware(app.wsgi_app)
        dispatcher.mounts = catalog.mounts  # the constructor would replace an empty dict
        app.wsgi_app = dispatcher
        yield app


@contextlib.contextmanager
def run_home_server(
    missions_directory: Path, config_directory: Path, settings: ServeSettings, job_settings: JobSettings = JobSettings()
) -> Iterator[HomeServer]:
    """Serves the home page on background threads. Raises InputError if `settings` cannot be used."""
    is_shared = settings.host in WILDCARD_HOSTS
    if not (is_shared or is_loopback(settings.host)):
        raise InvalidSettingError(
            f"--host {settings.host}: the laptop must reach its home page on loopback. To let in tablets, give 0.0.0.0"
        )
    key = secrets.token_urlsafe(24)
    token = create_access_token(settings.host, settings.token_file) or secrets.token_urlsafe(12)
    with (
        open_home_app(missions_directory, config_directory, key, token, settings.tiles, job_settings) as app,
        serve_app(app, settings) as port,
    ):
        state: HomeState = app.config["HOME_STATE"]
        state.shared_url = build_page_url(settings, settings.host, port, token) if is_shared else None
        url = build_page_url(settings, "localhost" if is_shared else settings.host, port)
        yield HomeServer(url, key, state.shared_url, state.quit_requested)
