"""Serves /healthz and /metrics on a port of their own, for a command with no page."""

import contextlib
from collections.abc import Iterator

import flask

from ...schemas.settings.serve import ServeSettings
from ...schemas.settings.service import MetricsSettings
from .metrics import MissionMetrics, UplinkMetrics
from .monitoring import create_monitoring_blueprint
from .security import install_request_guards, is_loopback
from .wsgi import build_page_url, serve_app


@contextlib.contextmanager
def run_metrics_server(source: MissionMetrics | UplinkMetrics, settings: MetricsSettings) -> Iterator[str]:
    """Serves `source` on background threads, and yields the URL of /metrics. Raises InputError if it cannot listen."""
    host, app = settings.metrics_host, flask.Flask(__name__, static_folder=None)
    if is_loopback(host):
        install_request_guards(app, None, None)
    app.register_blueprint(create_monitoring_blueprint(source))
    serve_settings = ServeSettings(port=settings.metrics_port or 0, host=host)
    with serve_app(app, serve_settings) as port:
        yield build_page_url(serve_settings, host, port) + "metrics"
