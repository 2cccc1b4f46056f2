"""Check a flight log: print the camera's positions and angles from a log, video or photo, as JSON lines."""

import argparse
import json
import os
import sys

from ...schemas.pose import Pose, TelemetrySettings
from ..arguments import add_flags, read_flags

_OPTIONAL_FIELDS = ("height_m", "yaw_deg", "pitch_deg", "roll_deg", "fov_deg", "heading_deg", "altitude_m")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="a video, a photo, or a flight log")
    add_flags(parser, TelemetrySettings)


def run(args: argparse.Namespace) -> int:
    from ...connectors.telemetry import load_flight_log

    log = load_flight_log(args.file, read_flags(args, TelemetrySettings))
    try:
        for pose in log.poses:
            print(_encode_pose(pose))
        sys.stdout.flush()
    except BrokenPipeError:  # as with `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    for problem in log.problems:
        print(f"seaspot: {args.file}: {problem}", file=sys.stderr)
    return 2 if not log.poses else 3 if log.is_damaged else 0


def _encode_pose(pose: Pose) -> str:
    position = {"time_s": pose.time_s, "latitude": round(pose.latitude, 9), "longitude": round(pose.longitude, 9)}
    optional_values = {name: (value := getattr(pose, name)) and round(value, 4) for name in _OPTIONAL_FIELDS}
    return json.dumps(position | optional_values | {"taken_at": pose.taken_at and pose.taken_at.isoformat()})
