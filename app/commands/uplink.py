"""Publish a live feed and its poses to Kafka or Pub/Sub, for `watch` to analyse elsewhere."""

import argparse

from ...schemas.pose import TelemetrySettings
from ...schemas.settings.service import MetricsSettings
from ...schemas.settings.streaming import UplinkSettings
from ...streaming.address import STREAM_SCHEMES, Address, parse_sources
from ..arguments import add_flags, read_flags
from .watch import add_pose_flags


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "source", metavar="[NAME=]SOURCE", help="a stream, as for watch, or a file to play in real time"
    )
    parser.add_argument("--to", required=True, metavar="URL", help="kafka://HOST:PORT/TOPIC or pubsub://PROJECT/TOPIC")
    add_flags(parser, UplinkSettings)
    add_pose_flags(parser)
    add_flags(parser, MetricsSettings, "monitoring")


def run(args: argparse.Namespace) -> int:
    from ...schemas.health import UplinkStatus
    from ...streaming.uplink import run_uplink
    from ..console.links import serve_metrics
    from ..console.signals import handle_shutdown_signals
    from ..server.metrics import UplinkMetrics

    (source,), broker = parse_sources([args.source], args.poses, args.telemetry, STREAM_SCHEMES), Address.parse(args.to)
    settings, status = (read_flags(args, UplinkSettings), read_flags(args, TelemetrySettings)), UplinkStatus()
    with (
        handle_shutdown_signals() as (terminal, stop),
        serve_metrics(UplinkMetrics(source.name, status), read_flags(args, MetricsSettings), terminal),
    ):
        run_uplink(source, broker, *settings, stop, terminal.notify, status)
        evicted = f"; {status.evicted_clip_count} clips were lost for want of disk" if status.evicted_clip_count else ""
        pending = (
            f"; {status.pending_clip_count} clips wait, and go when this is run again"
            if status.pending_clip_count
            else ""
        )
        sent = f"{status.frame_count} frames of {source.name} for {broker}"
        terminal.write_line(sent + pending + evicted, is_result=True)
    return status.exit_status
