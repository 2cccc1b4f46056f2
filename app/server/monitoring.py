"""The routes /healthz and /metrics."""

import sqlite3

import flask
import prometheus_client

from ...schemas.errors import InputError
from .metrics import HealthStatus, MissionMetrics, UplinkMetrics

_STORE_ERRORS = (InputError, OSError, sqlite3.Error)


def create_monitoring_blueprint(source: MissionMetrics | UplinkMetrics) -> flask.Blueprint:
    blueprint, registry = flask.Blueprint("monitoring", __name__), prometheus_client.CollectorRegistry()
    registry.register(source)
    prometheus_client.ProcessCollector(registry=registry)

    @blueprint.get("/healthz")
    def get_health() -> tuple[dict[str, str], int]:
        """Needs no token, so the response holds only the status."""
        try:
            status = source.check_health()
        except _STORE_ERRORS:
            status = HealthStatus.FAILED
        return {"status": status}, 503 if status == HealthStatus.FAILED else 200

    @blueprint.get("/metrics")
    def get_metrics() -> flask.Response:
        try:
            body = prometheus_client.generate_latest(registry)
        except _STORE_ERRORS:
            return flask.Response("the mission cannot be read", 503, mimetype="text/plain")
        return flask.Response(body, content_type=prometheus_client.CONTENT_TYPE_PLAIN_0_0_4)

    return blueprint
