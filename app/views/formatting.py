"""Formats values as text for crews."""

import math
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import PureWindowsPath

from ...geo.formatting import format_position
from ...mission.exports.contact_fields import STATUS_LABELS, format_status, grade_score
from ...schemas.contact import BestDetection, Contact, SilenceReason, TrackSummary
from ...schemas.decision import Action, Decision, Review
from ...schemas.detection import Surface
from ...schemas.position import Fix, Notation
from ...schemas.scan import ScanSettings

_ACTION_TEMPLATES = {
    Action.SET_NOTE: "note written",
    Action.ADD: "added by hand",
    Action.SPLIT: "split off",
    Action.UNDO: "undone",
    Action.JOIN: "joined with contact {0.joined_id}",
    Action.SET_KIND: "kind corrected to {0.kind}",
    Action.MARK_FIXED: "marked as a fixed object",
    Action.DETECT_CHANGE: "reopened (the fixed object changed)",
}


def format_device(settings: ScanSettings, beam_args: Sequence[str]) -> str:
    """Returns where the networks run, such as "the CPU" or "the cluster"."""
    from ...models.model import select_device
    from ...pipelines.runner import selects_local_runner

    return f"the {select_device(settings)}" if selects_local_runner(beam_args) else "the cluster"


def format_count(count: int, noun: str) -> str:
    """Returns text such as "1 contact" or "1,200 frames"."""
    return f"{count:,} {noun}{'s' * (count != 1)}"


def format_clock(seconds: float) -> str:
    """Returns M:SS, or H:MM:SS from one hour."""
    minutes, remaining_s = divmod(int(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{remaining_s:02}" if minutes >= 60 else f"{minutes}:{remaining_s:02}"


def format_area(area_km2: float) -> str:
    return f"{area_km2:,.2f} km²" if area_km2 >= 0.1 else f"{area_km2 * 1e6:,.0f} m²"


def format_radius(fix: Fix) -> str:
    """Returns the radius rounded up, so that it never overstates the accuracy."""
    return f"{math.ceil(fix.radius_m)} m" if fix.radius_m < 1000 else f"{math.ceil(fix.radius_m / 100) / 10} km"


def format_fix(fix: Fix, notation: Notation = "ddm") -> str:
    """Returns the position and its radius as self-contained text, because it is pasted into messages."""
    position = format_position(fix.latitude, fix.longitude, notation)
    return (
        f"{position} ±{format_radius(fix)}{' (estimated)' if fix.is_estimate else ''}"
        if fix.kind == "sea"
        else f"within {format_radius(fix)} of the aircraft at {position}"
    )


def format_size(subject: Contact | TrackSummary) -> str:
    box = subject.evidence.detection.box
    if subject.detector_score is None:
        return "not measured"
    return f"about {subject.size_m:.1f} m" if subject.size_m else f"{box.width:.0f} × {box.height:.0f} pixels"


def format_score(subject: Contact | TrackSummary) -> str:
    return "added by hand" if subject.detector_score is None else f"{subject.detector_score:.2f}"


def format_strength(subject: Contact | TrackSummary) -> str:
    """Returns the score in a word, or "added by hand"."""
    return "added by hand" if subject.detector_score is None else grade_score(subject.detector_score)


def format_subject_status(subject: Contact | TrackSummary) -> str:
    """Returns a contact's status, or else why the track has no contact."""
    if isinstance(subject, Contact):
        return format_status(subject)
    if subject.silence is SilenceReason.ASHORE:
        return "in the sky" if subject.evidence.detection.surface is Surface.SKY else "ashore"
    return {
        SilenceReason.ZONE: "in an ignore zone",
        SilenceReason.FIXED_OBJECT: "fixed object, seen again",
        None: "possible",
    }[subject.silence]


def format_source_time(evidence: BestDetection) -> str:
    """Returns the photo's file name, or the time and the feed of a video frame."""
    return (
        format_file_name(evidence.source)
        if evidence.is_photo
        else f"{format_clock(evidence.time_s)} in {evidence.feed}"
    )


def describe_attribution(decision: Decision) -> str:
    """Returns text such as "by Laptop at 14:05:21 UTC"."""
    if decision.decided_at is None:
        return f"by {decision.operator.name}, time unknown"
    return f"by {decision.operator.name} at {datetime.fromtimestamp(decision.decided_at, UTC):%H:%M:%S} UTC"


def describe_action(decision: Decision) -> str:
    """Returns what an entry of the log did, such as "confirmed" or "kind corrected to boat"."""
    if decision.action in _ACTION_TEMPLATES:
        return _ACTION_TEMPLATES[decision.action].format(decision)
    assert decision.status
    return "reopened" if decision.status == "unreviewed" else STATUS_LABELS[decision.status]


def describe_decision(decision: Decision) -> str:
    """Returns text such as "confirmed by Laptop at 14:05:21 UTC"."""
    return f"{describe_action(decision)} {describe_attribution(decision)}"


def describe_review(review: Review) -> str:
    """Returns who set the current status and whom they overruled, or "" if nobody has."""
    if (decision := review.current_decision) is None:
        return ""
    if decision.action is Action.DETECT_CHANGE:
        return "A FIXED OBJECT HAS CHANGED: someone may be holding on to it"
    overruled = ", ".join(f"{other.operator.name} ({other.status})" for other in review.find_overruled(decision))
    return describe_attribution(decision) + (f", overruling {overruled}" if overruled else "")


def format_file_name(source: str) -> str:
    return PureWindowsPath(source).name  # accepts both separators: a mission may come from any system
