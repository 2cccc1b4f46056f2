"""Builds the JSON responses that keep the page up to date."""

import threading
import time
from datetime import UTC
from typing import Any

import msgspec

from ...mission.contacts.aggregation import read_tentative_tracks
from ...mission.contacts.appearance import classify_color
from ...mission.contacts.review import read_overruled
from ...mission.contacts.silencing import read_silent_tracks
from ...mission.coverage import read_coverage
from ...mission.store.connection import Store
from ...mission.store.contacts import read_contacts
from ...mission.store.decisions import find_undoable
from ...mission.store.deliveries import read_delivery_statuses
from ...mission.store.health import read_health, read_preview
from ...mission.store.images import read_thumbnail
from ...mission.store.silence import count_silent_tracks
from ...mission.store.view_queries import (
    count_searched_frames,
    list_analyzed_feeds,
    read_change_token,
    read_latest_revision,
)
from ...mission.store.zones import read_ignore_zones
from ...mission.summary import read_summary
from ...schemas.contact import Contact, SilenceReason, TrackKey, TrackSummary, get_verdict
from ...schemas.health import FeedHealth
from ..views import formatting
from ..views.contact_card import ImageKey, build_chart_marker
from ..views.gaps import describe_gaps, describe_notes
from ..views.map_layers import build_map_layers
from ..views.zones import describe_zone

LONG_POLL_TIMEOUT_S = 0.5
POLL_INTERVAL_S = 0.04
MAX_TENTATIVE_TRACKS = 200
REASONS_BY_LIST = {"ashore": (SilenceReason.ASHORE,), "ignored": (SilenceReason.ZONE, SilenceReason.FIXED_OBJECT)}


class ContactRowCache:
    """Caches each contact's row as JSON, so that the page opens quickly even with thousands of contacts."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._run, self._revision = "", 0
        self._rows: dict[int, tuple[int, msgspec.Raw]] = {}

    def read_changes(self, store: Store, run: str, revision: int) -> tuple[int, list[msgspec.Raw]]:
        """Returns the latest revision, and the rows that changed after `revision`. A new `run` clears the cache."""
        with self._lock:
            if run != self._run:
                self._run, self._revision, self._rows = run, 0, {}
            for contact in read_contacts(store, self._revision or -1):  # 0 would omit withdrawn contacts
                self._rows[contact.id] = contact.revision, msgspec.Raw(msgspec.json.encode(build_contact_row(contact)))
                self._revision = max(self._revision, contact.revision)
            return self._revision, [row for row_revision, row in self._rows.values() if row_revision > revision]


def read_updates(store: Store, row_cache: ContactRowCache, run: str, since: int | None) -> dict[str, Any]:
    """Long-polls for the contacts that changed after revision `since`. If it is None, returns all at once."""
    deadline = time.monotonic() + LONG_POLL_TIMEOUT_S
    while read_latest_revision(store) == since and time.monotonic() < deadline:
        time.sleep(POLL_INTERVAL_S)
    revision, contacts = row_cache.read_changes(store, run, since or 0)
    return {
        "run": run,
        "is_snapshot": since is None,
        "revision": revision,
        "contacts": contacts,
        "feeds": [_build_feed_status(store, health) for health in read_health(store)],
        "deliveries": [
            {"destination": status.destination, "warning": status.warning, "is_failing": status.is_running}
            for status in read_delivery_statuses(store)
            if status.warning
        ],
        "change_token": read_change_token(store),
    }


def read_operator_updates(store: Store, operator_id: str) -> dict[str, Any]:
    """Returns whether the operator has a decision to undo, and those of their decisions that were overruled."""
    overruled = [
        {
            "id": decision.id,
            "contact_id": contact_id,
            "text": f"contact {contact_id}, which you {original.status and get_verdict(original.status)}, "
            f"was {formatting.describe_decision(decision)}",
        }
        for contact_id, original, decision in read_overruled(store, operator_id)
    ]
    has_zone = any(zone.operator_id == operator_id for zone in read_ignore_zones(store))
    return {"can_undo": has_zone or find_undoable(store, operator_id) is not None, "overruled": overruled}


def read_search_summary(store: Store) -> dict[str, Any]:
    """Returns what was searched and what was not. It is slow, so it is requested when `change_token` changes."""
    summary, running_feeds = (
        read_summary(store),
        {health.feed for health in read_health(store) if health.state != "ended"},
    )
    gaps = describe_gaps(store, running_feeds)
    if summary.frames_dropped:
        gaps.append(f"{formatting.format_count(summary.frames_dropped, 'frame')} due to be analysed, but lost")
    return {
        "frames_searched": count_searched_frames(store),
        "gaps": gaps,
        "notes": describe_notes(store, summary.notes),
        "map_layers": build_map_layers(store, read_coverage(store)),
        "analyzed_feeds": list_analyzed_feeds(store),
    }


def read_track_lists(store: Store, list_name: str) -> dict[str, Any]:
    """Returns the tentative tracks, the zones and the sizes of the silent lists, and the rows of the one named."""
    tentative_tracks = read_tentative_tracks(store, MAX_TENTATIVE_TRACKS + 1)
    lists = {"possible": tentative_tracks[:MAX_TENTATIVE_TRACKS]}
    if list_name in REASONS_BY_LIST:
        lists[list_name] = read_silent_tracks(store, *REASONS_BY_LIST[list_name])
    return {
        "lists": {name: [_build_queue_row(track, track.key) for track in tracks] for name, tracks in lists.items()},
        "has_more_tentative_tracks": len(tentative_tracks) > MAX_TENTATIVE_TRACKS,
        "counts": dict(zip(REASONS_BY_LIST, count_silent_tracks(store), strict=True)),
        "zones": [{"id": zone.id, "text": describe_zone(zone)} for zone in read_ignore_zones(store)],
    }


def read_colors(
    store: Store, list_name: str, cache: dict[tuple[str, ImageKey], str | None], run: str
) -> list[tuple[ImageKey, str | None]]:
    """Returns the thumbnail and the color name of each row of a list. Each thumbnail is decoded only once."""
    if list_name in REASONS_BY_LIST:
        subjects = read_silent_tracks(store, *REASONS_BY_LIST[list_name])
    elif list_name == "possible":
        subjects = read_tentative_tracks(store, MAX_TENTATIVE_TRACKS)
    else:
        subjects = [contact for contact in read_contacts(store) if contact.verdict == list_name]
    evidence_by_key = {ImageKey.from_evidence(subject.evidence): subject.evidence for subject in subjects}
    for key, evidence in evidence_by_key.items():
        if (run, key) not in cache:
            jpeg = read_thumbnail(store, evidence)
            cache[run, key] = classify_color(jpeg, evidence) if jpeg else None
    return [(key, cache[run, key]) for key in evidence_by_key]


def build_contact_row(contact: Contact) -> dict[str, Any]:
    """Returns the contact's data for the queue and the chart. Its `status` names its list."""
    row = _build_queue_row(contact, contact.best_track.key) | build_chart_marker(contact)
    row |= {
        "status": "withdrawn" if contact.is_withdrawn else contact.verdict,
        "note": contact.note,
        "revision": contact.revision,
        "track_count": len(contact.tracks),
    }
    if contact.is_fixed or contact.status != contact.verdict:
        row["stage"] = "fixed" if contact.is_fixed else contact.status
    if contact.joined_to:
        row["joined_to"] = contact.joined_to
    return row


def _build_queue_row(subject: Contact | TrackSummary, track_key: TrackKey) -> dict[str, Any]:
    taken_at = subject.fix and subject.fix.taken_at
    return {
        "feed": track_key[0],
        "track": track_key[1],
        "kind": subject.kind,
        "score": round(subject.score, 3),
        "size_m": subject.size_m and round(subject.size_m, 2),
        # Unix time, with a clock of unknown zone taken as UTC, or else the time in the footage.
        "time_s": int(
            taken_at.replace(tzinfo=taken_at.tzinfo or UTC).timestamp() if taken_at else subject.first_seen_s
        ),
        "detail": f"{formatting.format_strength(subject)} · {formatting.format_source_time(subject.evidence)}",
        "thumbnail": tuple(ImageKey.from_evidence(subject.evidence)),
    }


def _build_feed_status(store: Store, health: FeedHealth) -> dict[str, Any]:
    preview, now = read_preview(store, health.feed), time.time()
    is_stale = health.is_stale(now)
    return {
        "name": health.feed,
        "state": "stopped" if is_stale else health.state,
        "detail": f"no heartbeat for {formatting.format_clock(now - health.heartbeat_at)}"
        if is_stale
        else health.detail,
        "lag_s": health.lag_s,
        "frames_dropped": health.frames_dropped,
        "has_poses": health.has_poses,
        "preview": preview
        and {"sequence": preview.sequence, "width": preview.width, "height": preview.height, "boxes": preview.boxes},
    }
