"""The files that the operator's page offers for download."""

import shutil
import tempfile
from pathlib import Path

from ...mission.exports.formats import EXPORT_FILE_NAMES
from ...mission.exports.registry import write_export
from ...mission.store.connection import Store
from ...schemas.settings.export import ExportSettings
from ..report import render_report

# The file name, the label and the description of each download.
DOWNLOADS = {
    "report": ("report.html", "Hand-over report", "one file, printable"),
    "gpx": (EXPORT_FILE_NAMES["gpx"], "GPX", "for a chart plotter"),
    "kmz": (EXPORT_FILE_NAMES["kmz"], "KMZ", "for Google Earth and TAK"),
    "csv": (EXPORT_FILE_NAMES["csv"], "CSV", "for a spreadsheet"),
    "geojson": (EXPORT_FILE_NAMES["geojson"], "GeoJSON", "contacts, for GIS"),
    "coverage": (EXPORT_FILE_NAMES["coverage"], "Coverage", "water searched, as GeoJSON"),
    "pod": (EXPORT_FILE_NAMES["pod"], "POD map", "a GeoTIFF, for QGIS"),
    "training": ("reviewed.zip", "COCO", "reviewed contacts, for training"),
}


def render_download(store: Store, directory: Path, name: str, settings: ExportSettings) -> tuple[bytes, list[str]]:
    """Returns the content and its warnings. It is rendered anew, so it is current even if `directory` is read-only."""
    if name == "report":
        return "".join(render_report(store, directory.name, settings.notation)).encode(errors="replace"), []
    with tempfile.TemporaryDirectory() as temp_directory:
        warnings = write_export(store, name, path := Path(temp_directory, name), settings)
        if path.is_dir():
            path = Path(shutil.make_archive(str(path), "zip", path))
        return path.read_bytes(), warnings
