"""Write a mission's hand-over report again, with an incident header, another notation or your own map."""

import argparse
import dataclasses
from pathlib import Path

from ...schemas.incident import IncidentSettings
from ..arguments import add_flags, read_flags


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("mission", type=Path, metavar="DIR", help="a mission folder that scan or watch wrote")
    add_incident_flags(parser)
    parser.add_argument(
        "--map",
        metavar="FILE",
        help="a raster .mbtiles or .pmtiles file, for the chart in the report and on the page; '' removes it",
    )


def add_incident_flags(parser: argparse.ArgumentParser) -> None:
    add_flags(parser, IncidentSettings, "the report (a flag that is not given keeps its earlier value)")


def save_incident(mission: Path, settings: IncidentSettings) -> None:
    """Stores the fields of `settings` that are set in the mission at `mission`."""
    from ...mission.store.connection import open_store
    from ...mission.store.incident import update_incident

    with open_store(mission) as store:
        update_incident(store, **dataclasses.asdict(settings))


def run(args: argparse.Namespace) -> int:
    from ...mission.base_map import save_base_map
    from ...mission.store.connection import open_store
    from ..report import write_report

    if args.map is not None:
        with open_store(args.mission) as store:
            save_base_map(store, Path(args.map) if args.map else None)
    save_incident(args.mission, read_flags(args, IncidentSettings))
    print(write_report(args.mission))
    return 0
