"""Watch live feeds, and raise an alert while the drone is still over the target."""

import argparse
import contextlib
import logging
import threading
from collections.abc import Iterator
from pathlib import Path

from ...schemas.incident import IncidentSettings
from ...schemas.pose import TelemetrySettings
from ...schemas.scan import ExistingMissionPolicy, ScanSettings
from ...schemas.settings.serve import ServeSettings
from ...schemas.settings.service import MetricsSettings
from ...schemas.settings.streaming import WatchSettings
from ..arguments import add_flags, read_flags
from .report import add_incident_flags, save_incident


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "sources",
        nargs="+",
        metavar="[NAME=]SOURCE",
        help="rtsp(s)://, rtmp(s)://, srt://, udp://, rtmp+listen://, camera://, kafka://, pubsub://, "
        "or a file to play in real time",
    )
    parser.add_argument(
        "--out",
        type=Path,
        required=True,
        metavar="DIR",
        help="the mission directory, which is created if it does not exist",
    )
    add_alert_flag(parser)
    parser.add_argument(
        "--serve",
        action="store_true",
        help="also serve the operator's page, as `seaspot serve` does. "
        "Without --duration, it stays up after the last feed has ended, until Ctrl+C",
    )
    add_flags(parser, ExistingMissionPolicy)
    add_flags(parser, WatchSettings, "watching")
    add_flags(parser, ScanSettings, "searching")
    add_pose_flags(parser)
    add_flags(parser, ServeSettings, "the page")
    add_incident_flags(parser)
    add_flags(parser, MetricsSettings, "monitoring")
    parser.set_defaults(beam_args=[])


def add_alert_flag(parser: argparse.ArgumentParser, is_required: bool = False) -> None:
    parser.add_argument(
        "--alert",
        action="append",
        default=[],
        required=is_required,
        metavar="URL",
        help="send alerts to cot+udp://, cot+tcp://, cot+tls://, http(s)://, kafka:// or pubsub://; may be repeated",
    )


def add_pose_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--poses",
        action="append",
        default=[],
        metavar="[NAME=]URL",
        help="where a stream's poses come from: mavlink+udp://, mavlink+tcp://, json+udp://, "
        "or mqtt://HOST/SERIAL for a DJI aircraft",
    )
    add_flags(parser, TelemetrySettings, "positions")


def run(args: argparse.Namespace) -> int:
    from ...pipelines.watch.job import WatchJob
    from ..console.links import format_page_link, serve_metrics
    from ..console.signals import handle_shutdown_signals
    from ..server import run_server
    from ..server.metrics import MissionMetrics
    from ..views import formatting

    job = WatchJob.from_urls(
        args.sources,
        args.out,
        args.alert,
        args.poses,
        read_flags(args, WatchSettings),
        read_flags(args, ScanSettings),
        read_flags(args, TelemetrySettings),
        read_flags(args, ExistingMissionPolicy),
        args.beam_args,
    )
    with handle_shutdown_signals() as (terminal, interrupted), contextlib.ExitStack() as page_stack:
        from ...pipelines.watch.pipeline import run_watch
        from ..console.model_table import print_model_table
        from ..report import write_report

        print_model_table(job.scan_settings, lambda line: terminal.write_line(line, is_result=True, event="model"))

        @contextlib.contextmanager
        def run_servers() -> Iterator[None]:
            save_incident(args.out, read_flags(args, IncidentSettings))
            metrics_settings, settings = read_flags(args, MetricsSettings), read_flags(args, ServeSettings)
            page_stack.enter_context(serve_metrics(MissionMetrics(args.out), metrics_settings, terminal))
            if args.serve:
                link = format_page_link(page_stack.enter_context(run_server(args.out, settings)), settings)
                terminal.write_line(f"The operator's page: {link}", is_result=True)
            yield

        stop = threading.Event()  # the watch also sets it when it ends, so it cannot tell whether a signal came
        threading.Thread(target=lambda: interrupted.wait() and stop.set(), daemon=True).start()
        summary = run_watch(job, terminal, stop, run_servers)
        report = write_report(args.out)
        if not summary.frames_analysed:
            terminal.log("nothing was searched", logging.ERROR)
        else:
            contacts = formatting.format_count(summary.contacts, "contact")
            device = formatting.format_device(job.scan_settings, job.beam_args)
            frames = f"{summary.frames_analysed} frames analysed on {device}, {summary.frames_dropped} dropped"
            gaps = ", but some footage was NOT searched" if summary.skipped else ""
            terminal.write_line(f"{contacts} in {frames}{gaps}. Report: {report}", is_result=True)
        if args.serve and job.watch_settings.duration is None and not interrupted.is_set():
            terminal.write_line("Every feed has ended. The page stays up for the review (Ctrl+C stops)", is_result=True)
            while not interrupted.wait(1):  # on Windows, a wait with no timeout defers signal handlers
                pass
        interrupted.set()  # ends the forwarding thread
    return summary.exit_status
