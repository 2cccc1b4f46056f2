"""Send a mission's undelivered alerts, as after a watch that ended while a destination was down."""

import argparse
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from pathlib import Path

from .watch import add_alert_flag


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("mission", type=Path, metavar="DIR", help="a mission folder, from watch or scan")
    add_alert_flag(parser, is_required=True)
    parser.add_argument(
        "--follow",
        action="store_true",
        help="keep running until Ctrl-C: retry, send later decisions, and keep TAK's markers from going stale",
    )


def run(args: argparse.Namespace) -> int:
    from ...mission.store.connection import open_store
    from ...streaming.address import Address
    from ...streaming.alerts.dispatcher import AlertDispatcher
    from ..console.signals import handle_shutdown_signals

    dispatchers = [AlertDispatcher(Address.parse(url)) for url in args.alert]
    with (
        open_store(args.mission) as store,
        handle_shutdown_signals() as (terminal, stop),
        ThreadPoolExecutor(len(dispatchers)) as pool,
    ):
        if not args.follow:
            stop.set()
        futures = [pool.submit(dispatcher.run, args.mission, stop, terminal.notify) for dispatcher in dispatchers]
        wait(futures, return_when=FIRST_EXCEPTION)
        stop.set()
        for future in futures:
            future.result()
        counts = [dispatcher.count_undelivered(store) for dispatcher in dispatchers]
        for dispatcher, count in zip(dispatchers, counts, strict=True):
            outcome = f"alerts not delivered: {count}" if count else "no alert is waiting"
            terminal.write_line(f"{dispatcher.address}: {outcome}", is_result=True)
    return 3 if any(counts) else 0
