"""Each export is parsed by an independent library."""

import csv
import json
import zipfile
from datetime import UTC, datetime

import fastkml
import gpxpy
import lxml.html
import mgrs
import numpy as np
import pyogrio.raw
import pytest
import shapely
from pycocotools.coco import COCO
from pyproj import Geod

from seaspot.app.cli import main
from seaspot.mission.contacts.manual import add_manual_contact
from seaspot.mission.contacts.review import review_contact
from seaspot.mission.exports.formats import EXPORT_FILE_NAMES
from seaspot.mission.exports.refresh import refresh_exports
from seaspot.schemas.detection import Box

FEED = "=1+1<b>&'x'"
NOTE = '@SUM(A1)\x07 <script>alert("x")</script> ]]>\nÅ'


@pytest.fixture
def export(builder):
    """Contacts 1 to 5: confirmed, dismissed, with the aircraft's position, with none, and in an unknown zone."""
    builder.observe(builder.Target(), builder.Target(east_m=30, kind="boat", size_m=6), feed=FEED)
    builder.observe(builder.Target(), start_s=5, aircraft_offset_m=(0, 5), pitch_deg=None)
    builder.observe(builder.Target(), start_s=9, without_pose=True)
    builder.observe(builder.Target(east_m=150), aircraft_offset_m=(150, 0), taken_at=datetime(2026, 6, 14, 14))
    review_contact(builder.store, 1, "confirmed", NOTE)
    review_contact(builder.store, 2, "dismissed")

    def run(name, *flags):
        assert main(["export", str(builder.directory), "--format", name, *map(str, flags)]) == 0
        return builder.directory / EXPORT_FILE_NAMES.get(name, "")

    return run


def read_with_gdal(path, **options):
    """Rows as QGIS gets them."""
    meta, _, shapes, columns = pyogrio.raw.read(path, **options)
    return [
        dict(zip(meta["fields"], row, strict=True), shape=shape)
        for shape, *row in zip(shapely.from_wkb(shapes), *columns, strict=True)
    ]


def test_geojson_omits_dismissed_geometry_and_states_position_kind(builder, export):
    rows = read_with_gdal(export("geojson"))
    assert [bool(row["shape"]) for row in rows] == [True, False, True, False, True]
    assert [row["position_kind"] for row in rows] == ["sea", "sea", "aircraft", None, "sea"]
    assert rows[4]["shape"].coords[0] == pytest.approx(builder.get_position(150, 0)[::-1], abs=1e-6)
    assert (rows[0]["feed"], rows[0]["note"], rows[0]["position"]) == (FEED, NOTE, "50°00.000'N 004°00.000'W")
    assert (rows[2]["title"], rows[2]["class"]) == ("3 person (aircraft position)", "Marker")
    assert rows[0]["time_utc"] == np.datetime64("2026-06-14T12:00:00")
    assert np.isnat(rows[4]["time_utc"])
    assert "14:00:00 (aircraft's clock)" in rows[4]["description"]
    assert read_with_gdal(export("geojson", "--dismissed"))[1]["shape"]


def test_coverage_geojson_area_matches_its_totals(export):
    rows, stated = read_with_gdal(path := export("coverage")), json.loads(path.read_bytes())
    for is_searched, km2 in ((True, stated["searched_km2"]), (False, stated["gaps_km2"])):
        shapes = [row["shape"] for row in rows if row["searched"] == is_searched]
        area_m2 = sum(Geod(ellps="WGS84").geometry_area_perimeter(shape)[0] for shape in shapes)
        assert area_m2 / 1e6 == pytest.approx(km2, rel=0.002) and km2 > 0


def test_gpx_flags_aircraft_position_and_writes_only_utc_times(builder, export, capsys):
    points = gpxpy.parse(export("gpx").read_text("utf-8")).waypoints
    assert [point.name for point in points] == ["P1", "ACFT P3", "P5"]
    assert (points[2].latitude, points[2].longitude) == pytest.approx(builder.get_position(150, 0), abs=1e-6)
    assert (points[0].time, points[2].time) == (datetime(2026, 6, 14, 12, tzinfo=UTC), None)
    assert FEED in points[0].description
    assert "no position: 1" in capsys.readouterr().err


def test_kmz_is_valid_with_thumbnails_and_circles_and_escapes_text(builder, export):
    with zipfile.ZipFile(export("kmz")) as archive:
        fastkml.validate(file_to_validate=archive.open("doc.kml"))
        contacts, coverage, _ = fastkml.KML.parse(archive.open("doc.kml")).features[0].features
        first, aircraft, unlocated, _ = contacts.features
        description = lxml.html.fromstring(first.description)
        assert archive.read(description.find("img").get("src")) == builder.Target().encode_thumbnail()
    assert {element.tag for element in description.iterdescendants()} == {"img", "br"}
    assert FEED in description.text_content() and "<script>" in description.text_content()
    point, circle = shapely.geometry.shape(first.geometry).geoms
    assert point.coords[0] == pytest.approx((-4, 50), abs=1e-6)
    radii_m = [Geod(ellps="WGS84").inv(point.x, point.y, *vertex)[2] for vertex in circle.coords]
    assert radii_m == pytest.approx([builder.contacts[0].fix.radius_m] * 37, abs=0.02)
    assert ("aircraft position" in aircraft.name, unlocated.geometry, len(coverage.features)) == (True, None, 3)


@pytest.mark.parametrize("notation", ["ddm", "dd", "dms", "mgrs"])
def test_csv_escapes_formulas_and_uses_notation(export, notation):
    with export("csv", "--notation", notation).open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [(row["id"], row["position_kind"]) for row in rows] == [
        ("1", "sea"),
        ("3", "aircraft"),
        ("4", ""),
        ("5", "sea"),
    ]
    assert (rows[0]["feed"], rows[0]["note"], float(rows[0]["longitude"])) == (f"'{FEED}", f"'{NOTE}", -4)
    assert (rows[0]["time_utc"], rows[3]["time_zone_unknown"]) == ("2026-06-14T12:00:00Z", "2026-06-14T14:00:00")
    written = {"ddm": "50°00.000'N 004°00.000'W", "dd": "50.000000, -4.000000", "dms": "50°00'00.0\"N 004°00'00.0\"W"}
    if notation in written:
        assert rows[0]["position"] == written[notation]
    else:
        assert mgrs.MGRS().toLatLon(rows[0]["position"].replace(" ", "")) == pytest.approx((50, -4), abs=2e-5)


def test_coco_results_use_label_ids_and_omit_dismissed(export, tmp_path):
    images = [{"id": 70, "file_name": "val/2.jpg"}, {"id": 71, "file_name": "other.jpg"}]
    labels = {"info": {}, "images": images, "annotations": [], "categories": [{"id": 5, "name": "swimmer"}]}
    (path := tmp_path / "labels.json").write_text(json.dumps(labels))
    (result,) = COCO(path).loadRes(str(export("coco", "--labels", path))).anns.values()
    assert (result["image_id"], result["category_id"], result["bbox"]) == (70, 5, [948, 528, 24, 24])
    plain = json.loads(export("coco").read_bytes())
    assert [(item["image_id"], item["contact"]) for item in plain] == [(1, 1), (2, 3), (3, 4), (4, 5)]


def test_training_set_uses_thumbnails_without_source_files(export, tmp_path, capsys):
    export("training", "--out", tmp_path / "set")
    coco = COCO(tmp_path / "set" / "labels.json")
    assert [[item["bbox"] for item in coco.imgToAnns[image]] for image in coco.imgs] == [[[20, 20, 24, 24]], []]
    assert "only close-ups" in capsys.readouterr().err


def test_training_set_ignores_the_region_of_a_manual_contact(builder, tmp_path, capsys):
    builder.observe()
    thumbnail = builder.Target().encode_thumbnail()
    add_manual_contact(builder.store, "a", 0, Box.from_center(500, 400, 24, 24), thumbnail=thumbnail)
    assert main(["export", str(builder.directory), "--format", "training", "--out", str(tmp_path / "set")]) == 0
    (label,) = COCO(tmp_path / "set" / "labels.json").anns.values()
    assert (label["bbox"], label["iscrowd"]) == ([0, 0, 64, 64], 1)
    assert "added by hand" in capsys.readouterr().err


def test_refresh_exports_updates_existing_export(builder, export):
    path = export("gpx")
    review_contact(builder.store, 1, "dismissed")
    refresh_exports(builder.store, builder.directory)
    assert [point.name for point in gpxpy.parse(path.read_text("utf-8")).waypoints] == ["ACFT P3", "P5"]


def test_export_command_accepts_empty_mission(builder):
    assert main(["export", str(builder.directory), "--format", *EXPORT_FILE_NAMES]) == 0
    assert read_with_gdal(builder.directory / "contacts.geojson") == []
    assert (builder.directory / "contacts.csv").read_text("utf-8-sig").startswith('"id",')


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("video", "needs --out"),
        ("video --out {}/new.mp4", "no video"),
        ("gpx csv --out {}/new", "one --format"),
        ("csv --out {}/mission.sqlite", "already exists"),
        ("csv --out {}/mission.sqlite/new", "cannot be written"),
        ("coco --labels {}/mission.sqlite", "not readable as COCO"),
    ],
)
def test_export_command_reports_invalid_flags_and_writes_nothing(builder, export, capsys, flags, cause):
    before = set(builder.directory.iterdir())
    assert (
        main(
            ["export", str(builder.directory), "--format", *(flag.format(builder.directory) for flag in flags.split())]
        )
        == 2
    )
    assert cause in capsys.readouterr().err
    assert set(builder.directory.iterdir()) - before <= {builder.directory / "files.lock"}
    assert before <= set(builder.directory.iterdir())
