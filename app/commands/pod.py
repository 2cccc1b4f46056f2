"""Give a mission's probability of detection (POD) in its assigned area, and set that area and the target."""

import argparse
import dataclasses
import json
from pathlib import Path

from ...schemas.errors import InvalidSettingError
from ...schemas.forecast import TARGETS


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("mission", type=Path, metavar="DIR", help="a mission folder that scan or watch wrote")
    area = parser.add_mutually_exclusive_group()
    area.add_argument(
        "--area", type=Path, metavar="FILE", help="assign this area to the mission: a GeoJSON, KML, KMZ or GPX file"
    )
    area.add_argument("--remove-area", action="store_true", help="remove the mission's assigned area")
    parser.add_argument("--area-name", metavar="NAME", help="which area to take from a file that holds several")
    parser.add_argument(
        "--target",
        choices=TARGETS,
        type=str.lower,
        help="what the search is for; the page and the report follow it (default: the mission's, at first person)",
    )
    parser.add_argument(
        "--at",
        metavar="TIME",
        help="the time that the searched water drifts to, such as '2026-06-14 14:05 UTC' (default: now)",
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def run(args: argparse.Namespace) -> int:
    from ...mission.forecast import validate_aware_time
    from ...mission.pod_text import describe_assumptions, describe_pod
    from ..api import open_mission

    if args.area_name and not args.area:
        raise InvalidSettingError("--area-name needs --area")
    at = validate_aware_time(args.at) if args.at else None
    with open_mission(args.mission) as mission:
        if args.area or args.remove_area:
            mission.set_search_area(args.area, args.area_name)
        if args.target:
            mission.set_search_target(args.target)
        pod_map = mission.read_pod_map(at=at)
    assumptions = describe_assumptions(pod_map)
    if not args.json:
        print(describe_pod(pod_map), *assumptions, sep="\n")
        return 0
    fields = {
        "target": pod_map.target,
        "is_known": pod_map.is_known,
        "pod": pod_map.area_percent and pod_map.area_percent / 100,
        "area": pod_map.area and {"name": pod_map.area.name, "km2": round(pod_map.area.km2, 6)},
        "valid_at": pod_map.valid_at and pod_map.valid_at.isoformat(timespec="seconds"),
        "frames": dataclasses.asdict(pod_map.frames),
        "assumptions": assumptions,
    }
    print(json.dumps(fields))
    return 0
