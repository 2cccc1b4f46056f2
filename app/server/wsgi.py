"""Starts and stops the server."""

import contextlib
import mimetypes
import os
import secrets
import socket
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlencode

from ...schemas.errors import InputError
from ...schemas.settings.serve import DEFAULT_PORT, ServeSettings
from ..secret_references import read_secret_file

if TYPE_CHECKING:
    from cheroot.wsgi import Server
    from flask import Flask

WILDCARD_HOSTS = ("0.0.0.0", "::")
THREAD_COUNT = 32  # each open page occupies one with a long poll


@contextlib.contextmanager
def run_server(
    directory: Path, settings: ServeSettings = ServeSettings(), outages: Sequence[str] = ()
) -> Iterator[str]:
    """Runs the page for a mission that already exists, on background threads, and yields its URL.

    The page shows an alarm for each message that is in `outages` at the time. Raises InputError if `directory` is not
    a mission, or if the port cannot be bound.
    """
    from .routes import open_app

    token = create_access_token(settings.host, settings.token_file)
    with open_app(directory, token, settings.tiles, outages) as app, serve_app(app, settings) as port:
        yield build_page_url(settings, settings.host, port, token)


@contextlib.contextmanager
def serve_app(app: "Flask", settings: ServeSettings) -> Iterator[int | str]:
    """Serves `app` on background threads, and yields the port. Raises InputError if `settings` cannot be used."""
    from .tls import create_ssl_adapter

    mimetypes.add_type("text/javascript", ".js")  # Windows may map it to text/plain, which browsers do not run
    ssl_adapter = create_ssl_adapter(settings)
    server = _bind_server(app, settings.host, [DEFAULT_PORT, 0] if settings.port is None else [settings.port])
    server.ssl_adapter = ssl_adapter
    thread = threading.Thread(target=server.serve, name="page", daemon=True)
    thread.start()
    try:
        yield server.bind_addr[1]
    finally:
        server.stop()
        thread.join()


def create_access_token(host: str, token_file: Path | None = None) -> str | None:
    """Returns the text of `token_file` or SEASPOT_TOKEN, else None for a loopback `host`, else a random token."""
    from .security import is_loopback

    if token_file:
        try:
            return read_secret_file(token_file)
        except ValueError as error:
            raise InputError(f"--token-file {error}") from error
    return os.environ.get("SEASPOT_TOKEN") or (None if is_loopback(host) else secrets.token_urlsafe(12))


def build_page_url(settings: ServeSettings, host: str, port: int | str, token: str | None = None) -> str:
    """Returns the URL at `host`, or at this machine's name if that is a wildcard."""
    name = socket.gethostname() if host in WILDCARD_HOSTS else f"[{host}]" if ":" in host else host
    return f"{settings.scheme}://{name}:{port}/" + (f"?{urlencode({'token': token})}" if token else "")


def _bind_server(app: "Flask", host: str, ports: list[int]) -> "Server":
    """Returns a server that is bound to the first available of `ports`."""
    from cheroot.server import HTTPConnection
    from cheroot.wsgi import Server

    class Connection(HTTPConnection):
        def close(self) -> None:
            """Discards unsent output: after a disconnection, the finalizer's flush would print a traceback."""
            super().close()
            self.wfile.raw.close()

    server = Server((host, ports[0]), app, numthreads=THREAD_COUNT, request_queue_size=64, shutdown_timeout=2)
    server.ConnectionClass = Connection
    server.max_request_header_size = 2**16
    try:
        server.prepare()
    except OSError as error:
        if ports[1:]:
            return _bind_server(app, host, ports[1:])
        raise InputError(f"cannot listen on {host} port {ports[0]}: it is taken, or is not this machine's") from error
    return server
