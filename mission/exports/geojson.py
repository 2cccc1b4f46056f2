"""Writes contacts and coverage as GeoJSON (RFC 7946)."""

import json
from pathlib import Path
from typing import Any

from ...schemas.contact import Contact
from ...schemas.settings.export import ExportSettings
from ..coverage import read_coverage
from ..store.connection import Store
from ..store.contacts import read_contacts
from .contact_fields import build_contact_fields, format_description_lines, format_title, get_marker_color, is_exported


def write_contacts_geojson(store: Store, path: Path, settings: ExportSettings) -> None:
    """Writes a feature for each contact. That of a dismissed contact has no geometry, so no map shows it."""
    _write_feature_collection(path, [_build_contact_feature(contact, settings) for contact in read_contacts(store)])


def write_coverage_geojson(store: Store, path: Path, settings: ExportSettings) -> None:
    """Writes a feature for each polygon, which more tools accept than a MultiPolygon."""
    coverage = read_coverage(store)
    features = [
        {
            "type": "Feature",
            "geometry": {"type": "Polygon", "coordinates": rings},
            "properties": {"title": name, "searched": is_searched, "class": "Shape", "stroke": color, "fill": color},
        }
        for name, is_searched, color, area in (
            ("Searched", True, "#00a050", coverage.searched),
            ("Gap: NOT searched", False, "#ff00ff", coverage.gaps),
        )
        for rings in area["coordinates"]
    ]
    totals = {"searched_km2": round(coverage.searched_km2, 6), "gaps_km2": round(coverage.gaps_km2, 6)}
    _write_feature_collection(path, features, **totals, uncharted_frames=coverage.uncharted_frames)


def _build_contact_feature(contact: Contact, settings: ExportSettings) -> dict[str, Any]:
    fields = build_contact_fields(contact, settings.notation)
    point = {"type": "Point", "coordinates": [fields["longitude"], fields["latitude"]]}
    # CalTopo reads these, and other tools list them.
    style = {
        "class": "Marker",
        "title": format_title(contact),
        "description": "\n".join(format_description_lines(contact, settings.notation)),
        "marker-color": f"#{get_marker_color(contact)}",
    }
    geometry = point if contact.fix and is_exported(contact, settings) else None
    return {"type": "Feature", "id": contact.id, "geometry": geometry, "properties": fields | style}


def _write_feature_collection(path: Path, features: list[dict[str, Any]], **members: float) -> None:
    path.write_bytes(json.dumps({"type": "FeatureCollection", **members, "features": features}).encode())
