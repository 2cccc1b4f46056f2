"""Formats a contact's fields for every export, so that all formats agree."""

import math
from datetime import UTC, datetime
from typing import Any

from ...geo.formatting import format_position, format_time
from ...schemas.contact import Contact, Status
from ...schemas.forecast import KNOT_MPS
from ...schemas.position import Drift, Fix, Notation
from ...schemas.settings.export import ExportSettings
from ..store.connection import Store
from ..store.contacts import read_contacts

KIND_COLORS = {"person": "ff0000", "boat": "0070ff", "object": "ffa500"}  # RGB
DISMISSED_COLOR = "808080"
STATUS_LABELS: dict[Status, str] = {
    "unreviewed": "unreviewed",
    "confirmed": "confirmed",
    "dismissed": "dismissed",
    "tasked": "boat tasked",
    "recovered": "recovered",
}


def read_exported_contacts(store: Store, settings: ExportSettings) -> list[Contact]:
    return [contact for contact in read_contacts(store) if is_exported(contact, settings)]


def is_exported(contact: Contact, settings: ExportSettings) -> bool:
    return settings.dismissed or contact.status != "dismissed"


def get_marker_color(contact: Contact) -> str:
    return DISMISSED_COLOR if contact.status == "dismissed" else KIND_COLORS[contact.kind]


def format_title(contact: Contact) -> str:
    """Returns a label without user text. A map may show nothing else, so it flags an aircraft position."""
    warning = " (aircraft position)" if contact.fix and contact.fix.kind == "aircraft" else ""
    warning = " (estimated position)" if contact.fix and contact.fix.is_estimate else warning
    return (
        f"{contact.id} {contact.kind}{warning}{'' if contact.status == 'unreviewed' else f', {format_status(contact)}'}"
    )


def format_status(contact: Contact) -> str:
    return "fixed object" if contact.is_fixed else STATUS_LABELS[contact.status]


def grade_score(score: float) -> str:
    """Returns "strong", "fair" or "weak". Crews read a number such as 0.98 as a certainty, which it is not."""
    return "strong" if score >= 0.85 else "fair" if score >= 0.6 else "weak"


def format_fix_position(fix: Fix | None, notation: Notation) -> str:
    if fix is None:
        return "No position"
    position, radius_m = format_position(*fix.place, notation), math.ceil(fix.radius_m)
    if fix.kind == "sea":
        return f"Sea position {position}, within {radius_m} m (95%)" + (f". {fix.reason}" if fix.is_estimate else "")
    return f"AIRCRAFT position {position} ({fix.reason}): the object is within {radius_m} m of it"


def format_fix_time(fix: Fix) -> str:
    return f"At {format_time(fix.taken_at)}" if fix.taken_at else "Time unknown"


def format_drift(drift: Drift | None) -> str:
    """Formats `drift` in knots. Upper bounds and errors are rounded up."""
    if drift is None:
        return "not measured"
    if not drift.is_moving:
        return f"not measured (up to {math.ceil(10 * (drift.speed_mps + drift.error_mps) / KNOT_MPS) / 10} kn)"
    error_kn = math.ceil(10 * drift.error_mps / KNOT_MPS) / 10
    return f"{drift.speed_mps / KNOT_MPS:.1f} ±{error_kn} kn towards {round(drift.towards_deg) % 360:03}°T"


def format_description_lines(contact: Contact, notation: Notation) -> list[str]:
    fix, evidence, score = contact.fix, contact.evidence, contact.detector_score
    origin = "Added by hand" if score is None else f"{grade_score(score).capitalize()} detection"
    return [
        format_fix_position(fix, notation),
        *([format_fix_time(fix), f"Drift {format_drift(contact.drift)}"] if fix else []),
        *([f"About {contact.size_m:.1f} m long"] if contact.size_m else []),
        f"{origin}, {format_status(contact)}",
        *([f"Also reported as contact {', '.join(map(str, contact.joined_ids))}"] if contact.joined_ids else []),
        f"Seen in {evidence.source}" + ("" if evidence.is_photo else f" at {evidence.time_s:.1f} s"),
        *([f"Note: {contact.note}"] if contact.note else []),
    ]


def build_contact_fields(contact: Contact | None, notation: Notation) -> dict[str, Any]:
    """Returns a flat row, with None for unknown values. For no `contact`, every value is None."""
    fix, drift = (contact.fix, contact.drift) if contact else (None, None)
    utc_time, score = get_utc_time(fix), contact and contact.detector_score
    return {
        "id": contact and contact.id,
        "kind": contact and contact.kind,
        "status": contact and contact.status,
        "score": score and round(score, 3),
        "position_kind": fix and fix.kind,
        "position": fix and format_position(*fix.place, notation),
        "latitude": fix and round(fix.latitude, 7),
        "longitude": fix and round(fix.longitude, 7),
        "radius_m": fix and math.ceil(fix.radius_m * 10) / 10,
        "position_reason": fix and fix.reason,
        "time_utc": utc_time and format_iso_time(utc_time),
        "time_zone_unknown": format_iso_time(fix.taken_at) if fix and fix.taken_at and not utc_time else None,
        "fix_time_s": fix and round(fix.time_s, 3),
        "size_m": contact and contact.size_m and round(contact.size_m, 1),
        "drift_ms": drift and round(drift.speed_mps, 2),
        "drift_error_ms": drift and round(drift.error_mps, 2),
        "drift_towards_deg": round(drift.towards_deg) % 360 if drift and drift.is_moving else None,
        "feed": contact and contact.feed,
        "source": contact and contact.evidence.source,
        "first_seen_s": contact and round(contact.first_seen_s, 3),
        "last_seen_s": contact and round(contact.last_seen_s, 3),
        "tracks": contact and len(contact.tracks),
        "note": contact and contact.note,
        "is_fixed": contact and contact.is_fixed,
        "joined_ids": contact and " ".join(map(str, contact.joined_ids)),
    }


def get_utc_time(fix: Fix | None) -> datetime | None:
    """Returns the fix's time in UTC, or None if its time or time zone is unknown."""
    return fix.taken_at.astimezone(UTC) if fix and fix.taken_at and fix.taken_at.tzinfo else None


def format_iso_time(timestamp: datetime) -> str:
    return timestamp.isoformat(timespec="seconds").replace("+00:00", "Z")
