import io
import json
import zipfile

import pytest
from pyproj import Geod

from seaspot.connectors.area_file import MAX_FILE_BYTES, parse_area, read_area_file
from seaspot.geo.search_area import AreaError, AreaFault, build_search_area
from seaspot.schemas.errors import NotFoundError

CORNERS = [(-4.21, 50.1), (-4.19, 50.1), (-4.19, 50.11), (-4.21, 50.11)]
ACROSS_ANTIMERIDIAN = [(179.99, -16.8), (-179.99, -16.8), (-179.99, -16.79), (179.99, -16.79)]


def compute_reference_km2(corners):
    return abs(Geod(ellps="WGS84").polygon_area_perimeter(*zip(*corners, strict=True))[0]) / 1e6


def make_feature(corners, title="Área 1", kind="Assignment"):
    ring = [[*corner, 0, 0] for corner in (*corners, corners[0])]
    geometry = {"type": "Polygon", "coordinates": [ring]}
    return {"type": "Feature", "geometry": geometry, "properties": {"title": title, "class": kind}}


def encode_features(*features):
    return json.dumps({"type": "FeatureCollection", "features": features}).encode()


def encode_caltopo(corners):
    folder = {"type": "Feature", "geometry": None, "properties": {"title": "Day 1", "class": "Folder"}}
    marker = {"type": "Feature", "geometry": {"type": "Point", "coordinates": [1, 2, 0, 0]}, "properties": None}
    return encode_features(
        folder, marker, make_feature([(0, 0), (0.1, 0), (0, 0.1)], "Car park", "Shape"), make_feature(corners)
    )


def encode_kml(corners, separator=","):
    text = "\n\t\t".join(f"{lon}{separator}{lat}{separator}0" for lon, lat in (*corners, corners[0]))
    return f"""<?xml version="1.0" encoding="UTF-8"?>
        <kml xmlns="http://www.opengis.net/kml/2.2"><Document><name>file</name><Folder>
        <Placemark><name>LKP</name><Point><coordinates>1,2,0</coordinates></Point></Placemark>
        <Placemark><name>Área 1</name><MultiGeometry><Polygon><outerBoundaryIs><LinearRing><coordinates>
        {text} </coordinates></LinearRing></outerBoundaryIs></Polygon></MultiGeometry></Placemark>
        </Folder></Document></kml>""".encode()


def encode_kmz(corners):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("files/icon.png", b"")
        archive.writestr("doc.kml", encode_kml(corners))
    return file.getvalue()


def encode_gpx(body, encoding="utf-8"):
    header = f'<?xml version="1.0" encoding="{encoding}"?><gpx version="1.1" xmlns="http://www.topografix.com/GPX/1/1">'
    return f"{header}{body}</gpx>".encode(encoding)


def format_points(tag, corners):
    return "".join(f'<{tag} lat="{lat}" lon="{lon}"><name>WP</name></{tag}>' for lon, lat in corners)


ENCODERS = {
    "caltopo": encode_caltopo,
    "geojson_with_bom": lambda corners: b"\xef\xbb\xbf" + encode_caltopo(corners),
    "geojson_utf16": lambda corners: (encode_caltopo(corners).decode() + "\n").encode("utf-16"),
    "kml": encode_kml,
    "kml_with_spaces": lambda corners: b"\r\n" + encode_kml(corners, ", "),
    "kmz": encode_kmz,
    "gpx_open_route": lambda corners: encode_gpx(
        f"{format_points('wpt', corners[:3])}<rte><name>Área 1</name>{format_points('rtept', corners)}</rte>",
        "iso-8859-1",
    ),
    "gpx_track": lambda corners: encode_gpx(
        f"<trk><name>Área 1</name><trkseg>{format_points('trkpt', [*corners, corners[0]])}</trkseg></trk>", "utf-16"
    ),
    "gpx_waypoints": lambda corners: encode_gpx(format_points("wpt", corners)),
}


@pytest.mark.parametrize("corners", [CORNERS, CORNERS[::-1], ACROSS_ANTIMERIDIAN])
@pytest.mark.parametrize("file_kind", ENCODERS)
def test_parse_area_gives_the_same_area_for_every_format(file_kind, corners):
    area = parse_area(ENCODERS[file_kind](corners), "Área 1.dat")
    assert area.name == "Área 1"
    assert area.km2 == pytest.approx(compute_reference_km2(corners), rel=1e-3)
    assert abs(area.center.longitude) == pytest.approx(180 if corners is ACROSS_ANTIMERIDIAN else 4.2)


def test_build_search_area_joins_halves_cut_at_the_antimeridian_and_keeps_holes():
    halves = [[[(side * 179.99, 0), (side * 180, 0), (side * 180, 0.01), (side * 179.99, 0.01)]] for side in (1, -1)]
    hole = [(179.992, 0.002), (179.998, 0.002), (179.998, 0.008)]
    area = build_search_area([[*halves[0], hole], halves[1]])
    assert len(area.polygons) == 1
    assert area.km2 == pytest.approx(2 * compute_reference_km2(halves[0][0]) - compute_reference_km2(hole), rel=1e-3)


def test_parse_area_offers_a_choice_between_several_areas():
    content = encode_features(*(make_feature(corners, "A 1") for corners in (CORNERS, ACROSS_ANTIMERIDIAN)))
    with pytest.raises(AreaError) as caught:
        parse_area(content, "map.json")
    assert caught.value.code is AreaFault.AMBIGUOUS
    latitudes = [parse_area(content, "map.json", name.lower()).center.latitude for name in caught.value.choices]
    assert latitudes == pytest.approx([50.105, -16.795])
    with pytest.raises(AreaError) as caught:
        parse_area(content, "map.json", "B")
    assert caught.value.code is AreaFault.NOT_FOUND


BAD_FILES = {
    "bow_tie": (encode_kml([CORNERS[index] for index in (0, 2, 1, 3)]), AreaFault.SELF_CROSSING),
    "no_bytes": (b"", AreaFault.EMPTY),
    "no_features": (encode_features(), AreaFault.EMPTY),
    "no_rings": (b'{"type": "Polygon", "coordinates": []}', AreaFault.EMPTY),
    "two_corners": (encode_kml(CORNERS[:2]), AreaFault.EMPTY),
    "collinear": (encode_kml([(0, 0), (0, 0.01), (0, 0.02)]), AreaFault.EMPTY),
    "open_track": (encode_gpx(f"<trk><trkseg>{format_points('trkpt', CORNERS[:3])}</trkseg></trk>"), AreaFault.EMPTY),
    "large": (encode_kml([(0, 0), (2, 0), (2, 2), (0, 2)]), AreaFault.TOO_LARGE),
    "long": (encode_kml([(0, 0), (20, 0), (20, 0.001)]), AreaFault.TOO_LARGE),
    "many_bytes": (b" " * (MAX_FILE_BYTES + 1), AreaFault.TOO_LARGE),
    "projected": (encode_caltopo([(413e3, 555e4), (414e3, 555e4), (414e3, 556e4)]), AreaFault.OUT_OF_RANGE),
    "not_a_number": (encode_kml([("nan", 0), *CORNERS]), AreaFault.OUT_OF_RANGE),
    "decimal_commas": (encode_kml(CORNERS).replace(b"50.1", b"50,1"), AreaFault.UNREADABLE),
    "truncated_kml": (encode_kml(CORNERS)[:300], AreaFault.UNREADABLE),
    "truncated_kmz": (encode_kmz(CORNERS)[:300], AreaFault.UNREADABLE),
    "other_json": (b"[1, 2]", AreaFault.UNREADABLE),
    "flat_coordinates": (b'{"type": "Polygon", "coordinates": [1, 2, 3]}', AreaFault.UNREADABLE),
    "photo": (b"\xff\xd8\xff\xe0", AreaFault.UNREADABLE),
}


@pytest.mark.parametrize("name", BAD_FILES)
def test_parse_area_names_the_fault(name):
    content, expected_code = BAD_FILES[name]
    with pytest.raises(AreaError) as caught:
        parse_area(content, "area")
    assert caught.value.code is expected_code


def test_read_area_file_rejects_a_missing_file_and_a_directory(tmp_path):
    with pytest.raises(NotFoundError):
        read_area_file(tmp_path / "absent.kml")
    with pytest.raises(AreaError):
        read_area_file(tmp_path)
