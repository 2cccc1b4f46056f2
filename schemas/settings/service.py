"""Settings for logs and metrics."""

from dataclasses import dataclass
from typing import Literal

from .fields import Settings, define_setting, make_range_parser


@dataclass(frozen=True)
class LogSettings(Settings):
    log_level: Literal["debug", "info", "warning", "error"] = define_setting(
        "info", "the least severe log messages to print. Contacts and other results are always printed"
    )
    log_format: Literal["text", "json"] = define_setting(
        "text", "'json' prints each log message as one JSON object on a line"
    )


@dataclass(frozen=True)
class MetricsSettings(Settings):
    metrics_port: int | None = define_setting(
        None,
        "serve /healthz and Prometheus's /metrics on this TCP port (default: only on the page's port, if any)",
        make_range_parser(0, 65535, int),
    )
    metrics_host: str = define_setting(
        "127.0.0.1", "the address that --metrics-port listens on. 0.0.0.0 lets in other machines, with no token"
    )
