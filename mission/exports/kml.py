"""Writes KMZ for Google Earth and TAK."""

import html
import math
import zipfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, tostring

from ...geo.geodesy import compute_angle_difference_deg, compute_offset_m
from ...schemas.contact import Contact
from ...schemas.position import Fix, LatLon
from ...schemas.settings.export import ExportSettings
from ..coverage import read_coverage
from ..store.connection import Store
from ..store.images import read_thumbnail
from ..store.windows import read_flight_paths
from .contact_fields import (
    build_contact_fields,
    format_description_lines,
    format_iso_time,
    format_title,
    get_marker_color,
    get_utc_time,
    read_exported_contacts,
)
from .xml_elements import add_text_element


def write_kmz(store: Store, path: Path, settings: ExportSettings) -> None:
    """Writes the contacts with their thumbnails, the coverage and the flight paths."""
    root = Element("kml", xmlns="http://www.opengis.net/kml/2.2")
    document, thumbnails = _add_named_element(root, "Document", "seaspot"), {}
    kml_folder = _add_named_element(document, "Folder", "Contacts")
    for contact in read_exported_contacts(store, settings):
        thumbnail_name = f"files/{contact.id}.jpg"
        if jpeg := read_thumbnail(store, contact.evidence):
            thumbnails[thumbnail_name] = jpeg
        _add_contact_placemark(kml_folder, contact, thumbnail_name if jpeg else None, settings)

    kml_folder, coverage = _add_named_element(document, "Folder", "Coverage"), read_coverage(store)
    for name, color, area in (
        ("Searched", "00a050", coverage.searched),
        ("Gap: NOT searched", "ff00ff", coverage.gaps),
    ):
        for rings in area["coordinates"]:
            polygon = SubElement(_add_style(_add_named_element(kml_folder, "Placemark", name), color), "Polygon")
            for index, ring in enumerate(rings):
                _add_geometry(
                    SubElement(polygon, "innerBoundaryIs" if index else "outerBoundaryIs"), "LinearRing", ring
                )

    kml_folder = _add_named_element(document, "Folder", "Flights")
    for feed, lines in read_flight_paths(store).items():
        for line in (line for line in lines if len(line) > 1):
            # Viewers show a name as HTML too.
            flight = _add_style(_add_named_element(kml_folder, "Placemark", html.escape(feed, quote=False)), "ffffff")
            _add_geometry(flight, "LineString", (point[::-1] for point in line))

    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in {"doc.kml": tostring(root, "utf-8", xml_declaration=True), **thumbnails}.items():
            archive.writestr(name, content)


def _add_contact_placemark(
    kml_folder: Element, contact: Contact, thumbnail_name: str | None, settings: ExportSettings
) -> None:
    placemark = _add_named_element(kml_folder, "Placemark", format_title(contact))
    image_tags = [f'<img src="{thumbnail_name}" width="192">'] if thumbnail_name else []
    add_text_element(
        placemark,
        "description",
        "<br>".join([*image_tags, *map(html.escape, format_description_lines(contact, settings.notation))]),
    )
    if utc_time := get_utc_time(contact.fix):
        add_text_element(SubElement(placemark, "TimeStamp"), "when", format_iso_time(utc_time))
    data, fields = (
        SubElement(_add_style(placemark, get_marker_color(contact)), "ExtendedData"),
        build_contact_fields(contact, settings.notation),
    )
    for name in ("status", "position_kind", "radius_m"):
        add_text_element(SubElement(data, "Data", name=name), "value", str(fields[name] or ""))
    if fix := contact.fix:
        shapes = SubElement(placemark, "MultiGeometry")
        _add_geometry(shapes, "Point", [fix.place[::-1]])
        _add_geometry(shapes, "LineString", _compute_error_circle(fix))


def _compute_error_circle(fix: Fix) -> list[tuple[float, float]]:
    east_m, north_m = compute_offset_m(fix.place, LatLon(fix.latitude + 1e-3, fix.longitude + 1e-3))
    angles, scaled_radius = (math.radians(degrees) for degrees in range(0, 361, 10)), fix.radius_m * 1e-3
    return [
        (
            compute_angle_difference_deg(0, fix.longitude + math.sin(angle) * scaled_radius / east_m),
            fix.latitude + math.cos(angle) * scaled_radius / north_m,
        )
        for angle in angles
    ]


def _add_style(placemark: Element, rgb: str) -> Element:
    style, bgr = SubElement(placemark, "Style"), rgb[4:] + rgb[2:4] + rgb[:2]
    for part, opacity in (("IconStyle", "ff"), ("LineStyle", "ff"), ("PolyStyle", "40")):
        add_text_element(SubElement(style, part), "color", opacity + bgr)
    return placemark


def _add_geometry(parent: Element, shape: str, points: Iterable[Sequence[float]]) -> None:
    add_text_element(
        SubElement(parent, shape),
        "coordinates",
        " ".join(f"{longitude:.7f},{latitude:.7f}" for longitude, latitude in points),
    )


def _add_named_element(parent: Element, tag: str, name: str) -> Element:
    add_text_element(element := SubElement(parent, tag), "name", name)
    return element
