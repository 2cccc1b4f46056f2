"""Export a mission's contacts, with the current decisions, for a chart, a plotter, a spreadsheet or training."""

import argparse
from pathlib import Path

from ...mission.exports.formats import EXPORT_FILE_NAMES, FORMATS
from ...schemas.errors import InputError
from ...schemas.settings.export import ExportSettings
from ..arguments import add_flags, read_flags


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("mission", type=Path, metavar="DIR", help="a mission folder that scan or watch wrote")
    parser.add_argument(
        "--format",
        nargs="+",
        action="extend",
        choices=FORMATS,
        type=str.lower,
        required=True,
        help="one or more of: geojson (contacts) and coverage (searched water) for GIS, kmz for Google Earth and TAK, "
        "pod (the probability of detection, as a GeoTIFF) for QGIS, "
        "gpx for a chart plotter, csv for a spreadsheet, coco (detections) for scoring, "
        "training (reviewed contacts, as a labelled set), and video (the footage with boxes)",
    )
    parser.add_argument(
        "--out",
        type=Path,
        metavar="PATH",
        help="a new file to write, or for training a new folder; video and training need it (default: a file in DIR)",
    )
    add_flags(parser, ExportSettings)


def run(args: argparse.Namespace) -> int:
    from ...mission.exports.refresh import export_mission
    from ...mission.store.connection import open_store

    if args.out and len(args.format) > 1:
        raise InputError("--out names one file, so give one --format with it")
    formats_without_default = [name for name in args.format if name not in EXPORT_FILE_NAMES]
    if formats_without_default and not args.out:
        raise InputError(f"--format {formats_without_default[0]} needs --out")
    settings = read_flags(args, ExportSettings)
    with open_store(args.mission) as store:
        for name in args.format:
            print(export_mission(store, args.mission, name, args.out, settings))
    return 0
