"""Scan recorded video and photos for people, boats and wreckage."""

import argparse
import contextlib
import functools
import re
import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...schemas.incident import IncidentSettings
from ...schemas.pose import TelemetrySettings
from ...schemas.scan import ExistingMissionPolicy, ScanSettings
from ..arguments import add_flags, read_flags
from .report import add_incident_flags, save_incident

if TYPE_CHECKING:
    from ...schemas.events import Notice

MAX_NOTE_GROUPS = 8


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "inputs",
        nargs="+",
        metavar="INPUT",
        help="video files, photos, folders (with their subfolders), globs, or bucket URLs",
    )
    parser.add_argument(
        "--out", type=Path, required=True, metavar="DIR", help="the mission folder, where the results are written"
    )
    add_flags(parser, ExistingMissionPolicy)
    add_flags(parser, ScanSettings, "searching")
    add_flags(parser, TelemetrySettings, "positions")
    add_incident_flags(parser)
    parser.set_defaults(beam_args=[])


def run(args: argparse.Namespace) -> int:
    return scan_and_report(
        args.inputs,
        args.out,
        read_flags(args, IncidentSettings),
        settings=read_flags(args, ScanSettings),
        telemetry=read_flags(args, TelemetrySettings),
        reuse=read_flags(args, ExistingMissionPolicy),
        beam_args=args.beam_args,
    )


def scan_and_report(
    inputs: Sequence[str], output_directory: Path, incident: IncidentSettings = IncidentSettings(), **options: Any
) -> int:
    """Runs `scan` with `options`, writes the report, prints the outcome, and returns the exit status."""
    from ...mission.store.connection import open_store
    from ...mission.store.contacts import read_contacts
    from ...mission.store.positions import has_urgent_telemetry_notices
    from ...mission.summary import read_summary
    from ...pipelines.scan import scan
    from ..console.model_table import print_model_table
    from ..report import write_report
    from ..views import formatting

    print_model_table(options.get("settings", ScanSettings()))
    summary = scan(
        inputs, output_directory, progress=functools.partial(_show_scan_progress, output_directory), **options
    )
    save_incident(output_directory, incident)
    report_path = write_report(output_directory)
    for gap in summary.skipped:
        print(f"seaspot: {gap.source}: {gap.reason}", file=sys.stderr)
    with open_store(output_directory) as store:
        if earlier_gap_count := len(read_summary(store).skipped) - len(summary.skipped):
            print(f"seaspot: gaps that earlier runs left, listed in the report: {earlier_gap_count}", file=sys.stderr)
        has_telemetry_notices = has_urgent_telemetry_notices(store)
        unlocated_count = sum(not contact.fix for contact in read_contacts(store))
    print_notes(summary.notes)
    if not summary.frames_analysed:
        print("seaspot: nothing was searched", file=sys.stderr)
    else:
        result_text = (
            f"{formatting.format_count(summary.contacts, 'contact')} in {summary.frames_analysed} frames analysed"
        )
        device = formatting.format_device(options.get("settings", ScanSettings()), options.get("beam_args", ()))
        gap_text = ", but some footage was NOT searched" if summary.skipped else ""
        print(f"{result_text}, {summary.seconds:.0f} s on {device}{gap_text}. Report: {report_path}")
        for label, count in (
            ("On land or in the sky", summary.ashore),
            ("Ignored by a zone or a mark", summary.ignored),
        ):
            if count:
                print(f"{label}, so not counted as contacts: {count} (listed on the page)")
        if unlocated_count:
            print(f"Contacts with no position, as no flight log covers them: {unlocated_count} (see --telemetry)")
        quoted_directory = (
            f'"{output_directory}"' if re.search(r"[^\w./\\:-]", str(output_directory)) else output_directory
        )
        if has_telemetry_notices or unlocated_count:
            print(f"To correct positions without a new scan: seaspot relocate {quoted_directory} --help")
        print(
            f"Finding nothing proves nothing. To review the contacts and the footage: seaspot serve {quoted_directory}"
        )
    return summary.exit_status


@contextlib.contextmanager
def _show_scan_progress(output_directory: Path, frame_count: int) -> Iterator[None]:
    from ..console.progress import show_progress
    from ..report import REPORT_FILE_NAME, write_report

    if (output_directory / REPORT_FILE_NAME).exists():  # list the new feeds as unfinished, in case the scan is killed
        write_report(output_directory)
    try:
        with show_progress(output_directory, frame_count):
            yield
    except KeyboardInterrupt:
        print("seaspot: what was scanned is kept, and the same command carries on from there", file=sys.stderr)
        raise


def print_notes(notices: Sequence["Notice"]) -> None:
    """Prints one line for each group of urgent notes that differ only in their numbers and sources."""
    note_groups = defaultdict(list)
    for note in notices:
        if note.is_urgent:
            note_groups[re.sub(r"-?[\d.]+", "", note.note)].append(note)
    for first, *others in list(note_groups.values())[:MAX_NOTE_GROUPS]:
        suffix = f" (and {len(others)} more like it)" if others else ""
        print(f"seaspot: {first.source}: {first.note}{suffix}", file=sys.stderr)
    if len(note_groups) > MAX_NOTE_GROUPS:
        print(f"seaspot: {len(note_groups) - MAX_NOTE_GROUPS} more kinds of note are in summary.json", file=sys.stderr)
