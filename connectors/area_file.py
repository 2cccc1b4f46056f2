"""Reads an area to search from GeoJSON, KML, KMZ or GPX, as CalTopo, Google Earth and chart plotters save them."""

import io
import itertools
import json
import math
import os
import re
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from enum import IntEnum
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree

from ..geo.geodesy import compute_angle_difference_deg
from ..geo.search_area import AreaError, AreaFault, SearchArea, build_search_area
from ..schemas.errors import NotFoundError

MAX_FILE_BYTES = 20_000_000  # also of a KMZ's content
MAX_LISTED_NAMES = 12
MAX_GAP_FRACTION = 0.1  # of a line's length; with its ends further apart, it outlines no area


class _Rank(IntEnum):
    """How clearly a shape marks an area. Without a name, only a file's shapes of the highest rank count."""

    WAYPOINTS = 0
    OPEN_ROUTE = 1
    CLOSED_LINE = 2
    POLYGON = 3
    ASSIGNMENT = 4  # a CalTopo polygon that is assigned to a team


class _Shape(NamedTuple):
    name: str
    rank: _Rank
    polygons: list


def load_area(area: str | os.PathLike[str] | Mapping[str, Any], name: str | None = None) -> SearchArea:
    """Returns the area of a GeoJSON mapping, or else reads it as `read_area_file` does."""
    return _parse_area(json.dumps(area).encode(), name) if isinstance(area, Mapping) else read_area_file(area, name)


def read_area_file(path: str | os.PathLike[str], name: str | None = None) -> SearchArea:
    """Reads the area in the file at `path`. `name` selects one of several.

    Raises:
        NotFoundError: `path` does not exist.
        AreaError: the file is unreadable, has no area or several, or its area is invalid.
    """
    try:
        with Path(path).open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
    except FileNotFoundError as error:
        raise NotFoundError(f"{path}: no such area file") from error
    except OSError as error:
        raise AreaError(f"{path}: {error.strerror}") from error
    return parse_area(content, str(path), name)


def parse_area(content: bytes, source: str, name: str | None = None) -> SearchArea:
    """Parses a file's `content` as `read_area_file` does. `source` names it in errors, and names an unnamed area."""
    try:
        return _parse_area(content, name, Path(source).stem)
    except AreaError as error:
        raise AreaError(f"{source}: {error}", error.code, error.choices) from error


def _parse_area(content: bytes, name: str | None, default_name: str = "") -> SearchArea:
    shape = _select_shape(_parse_shapes(content), name)
    return build_search_area(shape.polygons, shape.name or default_name)


def _parse_shapes(content: bytes) -> list[_Shape]:
    try:
        if content.startswith(b"PK"):
            content = _extract_kml(content)
        if len(content) > MAX_FILE_BYTES:
            raise AreaError(f"it is over {MAX_FILE_BYTES // 10**6} MB; export the area alone", AreaFault.TOO_LARGE)
        if not (content := content.strip(b" \t\r\n") if b"\0" not in content[:4] else content):
            raise AreaError("it is empty", AreaFault.EMPTY)
        if b"<" not in content[:8]:
            return list(_iter_geojson_shapes(json.loads(content)))
        root = ElementTree.fromstring(content)
        return list(_iter_gpx_shapes(root) if root.tag.rpartition("}")[2] == "gpx" else _iter_kml_shapes(root))
    except (ValueError, SyntaxError, RuntimeError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise AreaError(f"it is damaged, or is not GeoJSON, KML, KMZ or GPX: {error}") from error
    except (AttributeError, LookupError, TypeError) as error:
        raise AreaError(f"a shape in it has a missing or invalid member: {error}") from error


def _select_shape(shapes: list[_Shape], name: str | None) -> _Shape:
    if not shapes:
        raise AreaError("it holds no area: draw a polygon, or a route round its edge", AreaFault.EMPTY)
    labels = _make_unique_labels(shapes)
    if name is not None:
        for key in (str, lambda text: " ".join(text.casefold().split())):
            if matches := [shape for shape, label in zip(shapes, labels, strict=True) if key(label) == key(name)]:
                return matches[0]
        raise AreaError(f"it has no area {name!r}; it has {_list_labels(labels)}", AreaFault.NOT_FOUND, labels)
    top_rank = max(shape.rank for shape in shapes)
    indices = [index for index, shape in enumerate(shapes) if shape.rank == top_rank]
    if len(choices := [labels[index] for index in indices]) > 1:
        message = f"it holds {len(choices)} areas; choose one by its name: {_list_labels(choices)}"
        raise AreaError(message, AreaFault.AMBIGUOUS, choices)
    return shapes[indices[0]]


def _make_unique_labels(shapes: list[_Shape]) -> list[str]:
    labels: dict[str, None] = {}
    for number, shape in enumerate(shapes, 1):
        is_unique = shape.name and shape.name not in labels
        labels[shape.name if is_unique else f"{shape.name} #{number}".strip()] = None
    return list(labels)


def _list_labels(labels: list[str]) -> str:
    return ", ".join(map(repr, labels[:MAX_LISTED_NAMES])) + ", …" * (len(labels) > MAX_LISTED_NAMES)


def _iter_line_shapes(name: str, lines: list[list], is_route: bool = False) -> Iterator[_Shape]:
    """Yields each line that ends near its start. A plotter's route round an area often lacks its whole last leg."""
    for line in (line for line in lines if len(line) >= 3):
        *leg_lengths, gap = (
            math.hypot(compute_angle_difference_deg(start[0], end[0]), end[1] - start[1])
            for start, end in itertools.pairwise([*line, line[0]])
        )
        if gap <= MAX_GAP_FRACTION * sum(leg_lengths):
            yield _Shape(name, _Rank.CLOSED_LINE, [[line]])
        elif is_route:
            yield _Shape(name, _Rank.OPEN_ROUTE, [[line]])


def _iter_geojson_shapes(node: dict[str, Any], inherited: dict[str, Any] | None = None) -> Iterator[_Shape]:
    properties: Any = node.get("properties") or inherited or {}
    name = str(properties.get("title") or properties.get("name") or properties.get("Name") or "").strip()
    match node["type"]:
        case "FeatureCollection" | "GeometryCollection" as kind:
            for child in node["features" if kind == "FeatureCollection" else "geometries"]:
                yield from _iter_geojson_shapes(child, properties)
        case "Feature" if node.get("geometry"):  # CalTopo's folders have none
            yield from _iter_geojson_shapes(node["geometry"], properties)
        case "Polygon" | "MultiPolygon" as kind:
            rank = _Rank.ASSIGNMENT if properties.get("class") == "Assignment" else _Rank.POLYGON
            polygons = [node["coordinates"]] if kind == "Polygon" else node["coordinates"]
            yield _Shape(name, rank, [[list(ring) for ring in rings] for rings in polygons])
        case "LineString":
            yield from _iter_line_shapes(name, [node["coordinates"]])
        case "MultiLineString":
            yield from _iter_line_shapes(name, node["coordinates"])
        case kind if kind not in ("Feature", "Point", "MultiPoint"):
            raise ValueError(f"{kind!r} is not a GeoJSON type")


def _extract_kml(content: bytes) -> bytes:
    """Returns the first KML file of a KMZ archive, which the format defines as its main one."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if not (names := [name for name in archive.namelist() if name.lower().endswith(".kml")]):
            raise AreaError("it is a zip archive with no KML file in it")
        with archive.open(names[0]) as file:
            return file.read(MAX_FILE_BYTES + 1)


def _iter_kml_shapes(root: ElementTree.Element) -> Iterator[_Shape]:
    def parse_rings(element: ElementTree.Element, path: str) -> list[list]:
        texts = (re.sub(r"\s*,\s*", ",", " ".join((child.text or "").split())) for child in element.iterfind(path))
        return [[_parse_kml_point(point) for point in text.split()] for text in texts]

    for placemark in root.iterfind(".//{*}Placemark"):
        name = placemark.findtext("{*}name", "").strip()
        polygons = [
            parse_rings(polygon, "{*}outerBoundaryIs//{*}coordinates")
            + parse_rings(polygon, "{*}innerBoundaryIs//{*}coordinates")
            for polygon in placemark.iterfind(".//{*}Polygon")
        ]
        if polygons:
            yield _Shape(name, _Rank.POLYGON, polygons)
        else:
            for tag in ("LineString", "LinearRing"):
                yield from _iter_line_shapes(name, parse_rings(placemark, f".//{{*}}{tag}/{{*}}coordinates"))


def _parse_kml_point(text: str) -> list[float]:
    if len(values := text.rstrip(",").split(",")) > 3:
        raise ValueError(f"coordinates {text[:60]!r} must be longitude,latitude with decimal points")
    return [float(value) for value in values]


def _iter_gpx_shapes(root: ElementTree.Element) -> Iterator[_Shape]:
    def parse_points(element: ElementTree.Element, path: str) -> list:
        return [(float(point.attrib["lon"]), float(point.attrib["lat"])) for point in element.iterfind(path)]

    for path, point_path in (("{*}rte", "{*}rtept"), ("{*}trk", ".//{*}trkpt")):
        for element in root.iterfind(path):
            name, points = element.findtext("{*}name", "").strip(), parse_points(element, point_path)
            yield from _iter_line_shapes(name, [points], is_route=path == "{*}rte")
    if len(corners := parse_points(root, "{*}wpt")) >= 3 and root.find("{*}trk") is None:
        yield _Shape("", _Rank.WAYPOINTS, [[corners]])
