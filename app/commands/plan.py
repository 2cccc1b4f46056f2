"""Plan a search flight for a probability of detection: height, speed, track spacing, a briefing and the route."""

import argparse
import dataclasses
import json
import re
import sys
from pathlib import Path
from typing import Any

from ...schemas.plan import AreaSettings, PlanSettings, SearchPlan
from ..arguments import add_flags

_JSON_FIELDS = (
    *("height_m", "speed_mps", "track_spacing_m", "minutes", "pod", "batteries", "gimbal_pitch_deg", "heading_deg"),
    *("pattern", "pass_count", "target", "length_m", "area_km2", "prior_pod", "is_aim_reached", "warnings"),
    *("pod_limit", "max_repeated_pod", "containment"),
)


def configure(parser: argparse.ArgumentParser) -> None:
    # Before Python 3.14, argparse takes -33.9,151.2 for a flag.
    parser._negative_number_matcher = re.compile(r"-\.?\d")
    add = parser.add_argument
    add("mission", nargs="?", type=Path, metavar="DIR", help="a mission: plan for the water that it has not searched")
    add("--out", type=Path, metavar="DIR", help="a folder for the briefing, and the route as KML, GPX and a .plan")
    add("--overwrite", action="store_true", help="replace the plan that is already in --out")
    add("--json", action="store_true", help="print one JSON object")
    add(
        "--from",
        dest="last_known",
        metavar="LAT,LON",
        help="instead of --area: search where the target has drifted to from this last known position",
    )
    add_flags(parser, AreaSettings)
    add_flags(parser, PlanSettings, "the flight")


def run(args: argparse.Namespace) -> int:
    from ...mission.planning import plan_text
    from ..planning import BRIEFING_FILE_NAME, plan_search

    fields = (*dataclasses.fields(AreaSettings), *dataclasses.fields(PlanSettings))
    settings = {field.name: getattr(args, field.name) for field in fields}
    plan = plan_search(output_directory=args.out, mission=args.mission, overwrite=args.overwrite, **settings)
    for warning in plan_text.format_warnings(plan):
        print(f"seaspot: {warning}", file=sys.stderr)
    if args.json:
        print(json.dumps(_build_json_fields(plan)))
        return 0
    print(f"{plan_text.format_title(plan)}, with a camera of {plan.fov_deg:g}° and {plan.width_px} px")
    print(*(f"  {line}" for line in plan_text.format_figure_lines(plan)), sep="\n")
    print(plan_text.PILOT_NOTICE, plan_text.POD_NOTICE, sep="\n")
    print(f"Briefing: {args.out / BRIEFING_FILE_NAME}" if args.out else "For the briefing and the route, add --out DIR")
    return 0


def _build_json_fields(plan: SearchPlan) -> dict[str, Any]:
    values = {name: getattr(plan, name) for name in _JSON_FIELDS}
    return {name: round(value, 3) if isinstance(value, float) else value for name, value in values.items()}
