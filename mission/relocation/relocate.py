"""Derives fixes, footprints, too-high gaps, notes and contacts again from a mission's stored observations."""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import fields, replace
from pathlib import Path
from typing import Any, cast

import joblib

from ...schemas.errors import NotFoundError, TelemetryError
from ...schemas.pose import TelemetrySettings
from ...schemas.relocation import Relocation
from ...schemas.settings.fields import build_settings, encode_canonical_json, encode_settings
from ..contacts.aggregation import save_contact, summarize_track
from ..contacts.manual import locate_mark
from ..contacts.separation import split_inconsistent_tracks
from ..contacts.silencing import release_tracks
from ..directory import lock_mission
from ..store.connection import Store, begin_write_transaction
from ..store.feeds import FeedRow, read_feeds, read_min_scores, update_feed_settings
from ..store.notices import save_notice
from ..store.positions import (
    clear_unlocated_sighting_poses,
    delete_telemetry_notices,
    read_contact_track_keys,
    read_manual_sightings,
    replace_windows,
)
from ..store.sightings import save_fixes
from ..store.tracks import read_track_row, save_track_summary
from ..store.windows import count_windows, read_video_sources, read_window_feed_names, save_window_position
from .locate import LocatedFeed, locate_feed
from .poses import FeedRequest

MIN_WINDOWS_PER_PROCESS = 1200  # ten minutes of video, which pays for starting a process
_TELEMETRY_FIELDS = frozenset(item.name for item in fields(TelemetrySettings))


def relocate_feeds(store: Store, directory: Path, feed: str | None, changes: dict[str, Any]) -> Relocation:
    """Applies `changes` to the stored `TelemetrySettings` of `feed`, or of every feed, in one transaction.

    It does not write the mission's files. `Mission.relocate` describes the arguments and errors.
    """
    build_settings(changes, TelemetrySettings)
    result = Relocation()
    with lock_mission(directory), begin_write_transaction(store):
        requests = _build_requests(store, _select_feeds(store, feed), changes)
        for request, located_feed in zip(requests, _locate_feeds(store, directory, requests), strict=True):
            row = request.row
            if isinstance(located_feed, TelemetryError):
                result.skipped[row.name] = str(located_feed)
                continue
            result.feeds.append(row.name)
            result.notes += located_feed.notices
            if located_feed.fallback_cause:
                result.without_log[row.name] = located_feed.fallback_cause
            _save_positions(store, row.name, located_feed)
            _save_settings(store, row, request.new)
        if not result.feeds:
            causes = (f"{name}: {cause}" for name, cause in result.skipped.items())
            raise TelemetryError(f"nothing was changed: {next(causes, 'the mission has no footage')}")
        delete_telemetry_notices(store, result.feeds)
        for notice in result.notes:
            save_notice(store, notice)
        _update_contacts(store, result)
        release_tracks(store)
    return result


def _select_feeds(store: Store, name: str | None) -> list[FeedRow]:
    names_with_windows = read_window_feed_names(store)
    rows = {row.name: row for row in read_feeds(store).values() if row.is_remote or row.name in names_with_windows}
    if name is not None and name not in rows:
        raise NotFoundError(f"the mission has no feed {name!r}; it has {', '.join(rows) or 'none'}")
    return list(rows.values()) if name is None else [rows[name]]


def _build_requests(store: Store, rows: list[FeedRow], changes: dict[str, Any]) -> list[FeedRequest]:
    is_log_given, video_sources = bool(changes.get("telemetry")), read_video_sources(store)
    # A log that is given now is shared by the selected videos, and a stored one by all that were scanned with it.
    candidates = rows if is_log_given else read_feeds(store).values()
    new_settings = {row.name: replace(_read_settings(row), **changes) for row in candidates}
    video_counts = Counter(settings.telemetry for name, settings in new_settings.items() if name in video_sources)
    return [
        FeedRequest(row, _read_settings(row), new, is_log_given, video_counts[new.telemetry] > 1)
        for row in rows
        for new in [new_settings[row.name]]
    ]


def _locate_feeds(store: Store, directory: Path, requests: list[FeedRequest]) -> Iterator[LocatedFeed | TelemetryError]:
    window_count = sum(count_windows(store, request.row.name) for request in requests)
    process_count = max(1, min(joblib.cpu_count(), len(requests), window_count // MIN_WINDOWS_PER_PROCESS))
    tasks = [joblib.delayed(locate_feed)(directory, request, Path.cwd()) for request in requests]
    return cast(Iterator, joblib.Parallel(process_count, return_as="generator")(tasks))


def _read_settings(row: FeedRow) -> TelemetrySettings:
    return TelemetrySettings(**{name: value for name, value in row.flags.items() if name in _TELEMETRY_FIELDS})


def _save_settings(store: Store, row: FeedRow, telemetry: TelemetrySettings) -> None:
    """Stores the settings as a scan with `telemetry` would, so that `--add` and resuming compare against them."""
    values = {name: value for name, value in row.flags.items() if name not in _TELEMETRY_FIELDS}
    settings = encode_canonical_json(values | json.loads(encode_settings(telemetry)))
    update_feed_settings(store, row.name, settings, read_min_scores(store)[row.name])


def _save_positions(store: Store, feed: str, located_feed: LocatedFeed) -> None:
    replace_windows(store, feed, located_feed.windows)
    for event in located_feed.events:
        save_window_position(store, event)
        save_fixes(store, feed, event.sequence, {index: fix for index, fix in enumerate(event.fixes) if fix})
    clear_unlocated_sighting_poses(store, feed)
    windows_by_sequence = {window.sequence: window for window in located_feed.windows}
    for mark in read_manual_sightings(store, feed):
        assert mark.detection
        window = windows_by_sequence[mark.sequence]
        if fix := locate_mark(store, window, mark.detection.frame, mark.detection.box, mark.kind):
            save_fixes(store, feed, mark.sequence, {mark.track: fix})


def _update_contacts(store: Store, result: Relocation) -> None:
    """Saves each contact that changed. The others keep their revision, so that they are not sent again."""
    changed_ids = set()
    for feed in result.feeds:
        for contact_id, track_key in read_contact_track_keys(store, feed):
            summary = summarize_track(store, *track_key)
            if summary and summary != read_track_row(store, track_key).summary:
                save_track_summary(store, summary)
                changed_ids.add(contact_id)
    result.changed_contacts = sorted(changed_ids)
    for contact_id in result.changed_contacts:
        if new_ids := split_inconsistent_tracks(store, contact_id):
            result.split_contacts[contact_id] = new_ids
        save_contact(store, contact_id)
