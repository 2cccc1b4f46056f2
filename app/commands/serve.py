"""Open a mission's page, to review its contacts and pass their positions on."""

import argparse
import contextlib
import signal
import time
from collections.abc import Iterator
from pathlib import Path

from ...schemas.settings.serve import ServeSettings
from ..arguments import add_flags, read_flags


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "mission", type=Path, metavar="DIR", help="a mission folder that scan or watch wrote, or is writing"
    )
    parser.add_argument(
        "--receive",
        metavar="BROKER_URL",
        help="also receive the contacts that `watch --alert` publishes to this kafka:// or pubsub:// URL. "
        "DIR may then be a new folder",
    )
    add_flags(parser, ServeSettings)


def run(args: argparse.Namespace) -> int:
    from ..console.links import format_page_link
    from ..server import run_server

    settings = read_flags(args, ServeSettings)
    with contextlib.ExitStack() as stack:
        outages = stack.enter_context(_receive_alerts(args.mission, args.receive)) if args.receive else []
        address = stack.enter_context(run_server(args.mission, settings, outages))
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the last decisions reach the exports
        with contextlib.suppress(KeyboardInterrupt):
            print(f"Open {format_page_link(address, settings)} (Ctrl+C stops)", flush=True)
            while True:
                time.sleep(60)
    return 0


@contextlib.contextmanager
def _receive_alerts(mission: Path, url: str) -> Iterator[list[str]]:
    """Stores the alerts from the broker at `url`. Yields a list with a message while the broker is unreachable."""
    from ...mission.directory import acquire_mission
    from ...mission.store.connection import STORE_FILE_NAME
    from ...schemas.events import Notice
    from ...schemas.scan import ExistingMissionPolicy
    from ...streaming.address import BROKER_SCHEMES, Address
    from ...streaming.alerts.receiver import run_alert_receiver
    from ...streaming.retry import get_connection_states
    from ..console.log_output import print_log_line

    outages: list[str] = []

    def notify(notice: Notice) -> None:  # for each cause of an outage, and for the recovery
        print_log_line(message := f"{notice.source}: {notice.note}")
        outages[:] = [] if get_connection_states()[notice.source] else [message]

    Address.parse(url).require_scheme(BROKER_SCHEMES, "a broker")
    if not (mission / STORE_FILE_NAME).exists():
        # Creates the store, or raises if the mission's files would replace the user's.
        with acquire_mission(mission, ExistingMissionPolicy()):
            pass
    with run_alert_receiver(mission, url, notify):
        yield outages
