"""Correct the positions in a mission with other flags or another flight log, without scanning it again."""

import argparse
import dataclasses
import sys
from collections import Counter
from pathlib import Path

from ...schemas.errors import InvalidSettingError
from ...schemas.pose import TelemetrySettings
from ..arguments import add_flags
from .scan import print_notes

_SETTING_NAMES = {field.name.replace("_", "-"): field.name for field in dataclasses.fields(TelemetrySettings)}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("mission", type=Path, metavar="DIR", help="a mission folder that scan or watch wrote")
    parser.add_argument("--feed", help="the one feed to correct, as the report names it (default: every feed)")
    parser.add_argument(
        "--unset",
        action="append",
        default=[],
        choices=_SETTING_NAMES,
        metavar="FLAG",
        help="forget a flag that was given earlier, such as clock-offset",
    )
    add_flags(parser, TelemetrySettings, "positions (a flag that is not given keeps its earlier value)")


def run(args: argparse.Namespace) -> int:
    from ..api import open_mission
    from ..report import REPORT_FILE_NAME

    changes = {name: value for name in _SETTING_NAMES.values() if (value := getattr(args, name)) is not None}
    if conflicts := [flag for flag in args.unset if _SETTING_NAMES[flag] in changes]:
        raise InvalidSettingError(f"--{conflicts[0]} and --unset {conflicts[0]} cannot both be given")
    with open_mission(args.mission) as mission:
        result = mission.relocate(args.feed, **changes, **{_SETTING_NAMES[flag]: None for flag in args.unset})
        counts = Counter(contact.fix and contact.fix.kind for contact in mission.read_contacts())
        gaps = mission.read_summary().skipped
    for feed, cause in result.skipped.items():
        print(f"seaspot: {feed} was NOT changed: {cause}", file=sys.stderr)
    for feed, cause in result.without_log.items():
        print(f"seaspot: {feed}: corrected from the mission's own record of the flight: {cause}", file=sys.stderr)
    print_notes(result.notes)
    if gaps:
        print(f"seaspot: some footage was NOT searched. Gaps in the report: {len(gaps)}", file=sys.stderr)
    for contact_id, new_ids in result.split_contacts.items():
        print(f"Contact {contact_id} may be several objects. Review the new contacts: {', '.join(map(str, new_ids))}")
    print(f"Feeds relocated: {len(result.feeds)}. Contacts changed: {len(result.changed_contacts)}")
    print(f"Sea positions: {counts['sea']}, aircraft positions: {counts['aircraft']}, no position: {counts[None]}")
    print(f"Report: {args.mission / REPORT_FILE_NAME}")
    return 3 if result.skipped else 0
