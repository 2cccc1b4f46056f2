"""Writes GPX 1.1 waypoints for chart plotters."""

import math
from collections.abc import Sequence
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, tostring

from ...geo.geodesy import compute_angle_difference_deg
from ...schemas.contact import Contact
from ...schemas.forecast import Forecast
from ...schemas.position import Notation
from ...schemas.settings.export import ExportSettings
from ..forecast import ContactForecaster
from ..store.connection import Store
from .contact_fields import (
    format_description_lines,
    format_iso_time,
    format_title,
    get_utc_time,
    read_exported_contacts,
)
from .forecast_fields import compute_range_and_bearing, format_forecast
from .xml_elements import add_text_element


def write_gpx(store: Store, path: Path, settings: ExportSettings) -> list[str]:
    """Writes a waypoint for each contact with a position, and returns a description of those omitted."""
    root = Element("gpx", xmlns="http://www.topografix.com/GPX/1/1", version="1.1", creator="seaspot")
    contacts = read_exported_contacts(store, settings)
    if omissions := describe_omissions(contacts):
        add_text_element(SubElement(root, "metadata"), "desc", "; ".join(omissions))
    forecaster, predictions = ContactForecaster(store), []
    for contact in contacts:
        if fix := contact.fix:
            lines = [format_title(contact), *format_description_lines(contact, settings.notation)]
            forecast = None if contact.status == "recovered" else forecaster.forecast_contact(contact)
            if isinstance(forecast, Forecast):
                lines += [
                    "This waypoint is the fix as SEEN, not a prediction",
                    format_forecast(forecast, settings.notation),
                ]
                if compute_range_and_bearing(fix.place, forecast)[0] > fix.radius_m:
                    predictions.append(_build_predicted_waypoint(contact, forecast, settings.notation))
            waypoint = SubElement(
                root, "wpt", lat=f"{fix.latitude:.7f}", lon=f"{compute_angle_difference_deg(0, fix.longitude):.7f}"
            )
            if utc_time := get_utc_time(fix):
                add_text_element(waypoint, "time", format_iso_time(utc_time))
            # Plotters truncate names, so the warning comes first.
            add_text_element(
                waypoint, "name", f"{'ACFT ' * (fix.kind == 'aircraft')}{contact.kind[0].upper()}{contact.id}"
            )
            add_text_element(waypoint, "cmt", f"{fix.kind} position, within {math.ceil(fix.radius_m)} m")
            add_text_element(waypoint, "desc", "\n".join(lines))
            add_text_element(waypoint, "type", contact.kind)
    root.extend(predictions)
    path.write_bytes(tostring(root, "utf-8", xml_declaration=True))
    return omissions


def _build_predicted_waypoint(contact: Contact, forecast: Forecast, notation: Notation) -> Element:
    assert forecast.valid_at
    waypoint = Element("wpt", lat=f"{forecast.latitude:.7f}", lon=f"{forecast.longitude:.7f}")
    for tag, text in {
        "time": format_iso_time(forecast.valid_at),
        "name": f"PRED {contact.kind[0].upper()}{contact.id} {forecast.valid_at:%H%M}Z",
        "cmt": f"PREDICTED, not seen, within {math.ceil(forecast.radius_m)} m",
        "desc": f"{format_title(contact)}\n{format_forecast(forecast, notation)}",
        "type": "predicted",
    }.items():
        add_text_element(waypoint, tag, text)
    return waypoint


def describe_omissions(contacts: Sequence[Contact]) -> list[str]:
    """Names the confirmed contacts that have no position, and counts the others that have none."""
    omitted = [contact for contact in contacts if not contact.fix]
    confirmed = [f"{contact.id} ({contact.kind})" for contact in omitted if contact.verdict == "confirmed"]
    omissions = []
    if confirmed:
        omissions.append(f"CONFIRMED contacts left out because they have no position: {', '.join(confirmed)}")
    if other_count := len(omitted) - len(confirmed):
        omissions.append(f"unconfirmed contacts left out because they have no position: {other_count}")
    return omissions
