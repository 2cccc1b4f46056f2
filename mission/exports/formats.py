"""The table of export formats. To add one, write its function in this package and add a row here."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ExportFormat:
    # "module:function" in mission/exports. It takes the store, a path and ExportSettings, and may return warnings.
    writer: str
    file_name: str | None = None  # in the mission directory; None if it is large or must outlive the mission
    signature: bytes = b""  # a regular expression for the file's start in every version, to tell it from a user's
    is_refreshed: bool = False  # once it exists, it is rewritten whenever the mission changes
    is_required: bool = False  # every mission has it


EXPORT_FORMATS = {
    "geojson": ExportFormat(
        "geojson:write_contacts_geojson",
        "contacts.geojson",
        rb'\{"type": "FeatureCollection", "features": \[(\]\}\Z|.*"position_kind")',
        is_refreshed=True,
        is_required=True,
    ),
    "coverage": ExportFormat(
        "geojson:write_coverage_geojson",
        "coverage.geojson",
        rb'\{"type": "FeatureCollection", "searched_km2"',
        is_refreshed=True,
        is_required=True,
    ),
    "kmz": ExportFormat("kml:write_kmz", "contacts.kmz", rb".*<Document><name>seaspot</name>", is_refreshed=True),
    "gpx": ExportFormat(
        "gpx:write_gpx", "contacts.gpx", rb'<\?xml[^>]*>\s*<gpx [^>]*creator="seaspot"', is_refreshed=True
    ),
    "csv": ExportFormat(
        "csv:write_csv", "contacts.csv", rb'\xef\xbb\xbf"id","kind","status","score"', is_refreshed=True
    ),
    # Not refreshed, because its ids may come from the user's labels.
    "coco": ExportFormat("coco_results:write_coco_results", "coco-results.json", rb'\[(\]\Z|\{"image_id".*"contact")'),
    # Not refreshed, because it is for one target and one time.
    "pod": ExportFormat("pod_geotiff:write_pod_geotiff", "pod.tif", rb"II\*\x00.*seaspot probability"),
    "training": ExportFormat("training_set:write_training_set"),
    "video": ExportFormat("annotated_video:write_annotated_video"),
}
EXPORT_FILE_NAMES = {name: row.file_name for name, row in EXPORT_FORMATS.items() if row.file_name}
FORMATS = tuple(EXPORT_FORMATS)
