"""Prints the addresses that a command serves."""

import contextlib
import os
from collections.abc import Iterator
from typing import TYPE_CHECKING

from ...schemas.settings.serve import ServeSettings
from ...schemas.settings.service import MetricsSettings
from .terminal import STDOUT_FD, Terminal

if TYPE_CHECKING:
    from ..server.metrics import MissionMetrics, UplinkMetrics


def format_page_link(url: str, settings: ServeSettings) -> str:
    """Omits a token that the user chose, unless the output is a terminal: it would stay valid in a service's log."""
    has_own_token = settings.token_file or os.environ.get("SEASPOT_TOKEN")
    return url.partition("?")[0] if has_own_token and not os.isatty(STDOUT_FD) else url


@contextlib.contextmanager
def serve_metrics(
    source: "MissionMetrics | UplinkMetrics", settings: MetricsSettings, terminal: Terminal
) -> Iterator[None]:
    """Runs the metrics server if `settings` names a port."""
    with contextlib.ExitStack() as stack:
        if settings.metrics_port is not None:
            from ..server.metrics_server import run_metrics_server

            url = stack.enter_context(run_metrics_server(source, settings))
            terminal.write_line(f"Metrics: {url}", event="metrics", url=url)
        yield
