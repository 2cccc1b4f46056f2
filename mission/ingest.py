"""Applies the graph's events to the store. An event may arrive twice, and events may arrive in any order."""

from collections.abc import Iterable

from ..schemas.contact import TrackKey
from ..schemas.events import Event, InputSkipped, Notice, PreviewUpdated, TrackUpdated, WindowAnalyzed, WindowGeolocated
from ..schemas.window import Window
from .camera_view import record_camera_motion
from .contacts.aggregation import save_contact, summarize_track
from .contacts.reidentification import create_or_merge_contact, split_concurrent_tracks
from .contacts.silencing import TrackSilencer
from .lens_groups import is_awaiting_siblings
from .resume import renumber_track
from .store.connection import Store
from .store.gaps import save_gap
from .store.images import save_live_preview, save_window_images
from .store.notices import save_notice
from .store.sightings import is_awaiting_geolocation, read_track_keys, save_fixes, save_sighting
from .store.tracks import read_track_row, save_track_summary, save_track_update
from .store.windows import save_window, save_window_position


def apply_events(store: Store, events: Iterable[Event]) -> None:
    """Stores the events, and creates, updates and merges the contacts that they affect, in one transaction.

    A contact appears once its window's `WindowAnalyzed` is stored, and its `WindowGeolocated` if the frame has a pose.
    """
    with store:
        track_keys: dict[TrackKey, None] = {}  # an ordered set
        first_sequences: dict[str, int] = {}
        for event in events:
            track_keys |= dict.fromkeys(store_event(store, event))
            window = event.window if isinstance(event, WindowAnalyzed) else event
            if isinstance(window, Window | WindowGeolocated | TrackUpdated):
                first_sequences[window.feed] = min(window.sequence, first_sequences.get(window.feed, window.sequence))
        silencer = TrackSilencer(store, first_sequences)
        for track_key in track_keys:
            _update_contact(store, track_key, silencer)


def store_event(store: Store, event: Event) -> list[TrackKey]:
    """Stores `event` inside the caller's transaction, and returns the tracks that it may have changed."""
    match event:
        case WindowAnalyzed(window):
            save_window(store, window)
            save_window_images(store, event)
            record_camera_motion(store, window)
            return read_track_keys(store, window.feed, window.sequence)
        case WindowGeolocated(feed, sequence):
            save_window_position(store, event)
            save_fixes(store, feed, sequence, {index: fix for index, fix in enumerate(event.fixes) if fix})
            return read_track_keys(store, feed, sequence)
        case TrackUpdated():
            event = renumber_track(store, event)
            save_sighting(store, event)
            save_track_update(store, event)
            return [(event.feed, event.track)]
        case PreviewUpdated():
            save_live_preview(store, event)
        case InputSkipped():
            save_gap(store, event)
        case Notice():
            save_notice(store, event)
    return []


def _update_contact(store: Store, track_key: TrackKey, silencer: TrackSilencer) -> None:
    row = read_track_row(store, track_key)
    confirmed_at, contact_id, previous, *_ = row
    if not contact_id:
        # A runner orders the graph's branches freely, so the fix that merging needs may arrive after the confirmation.
        is_ready = confirmed_at is not None and not is_awaiting_geolocation(store, track_key, confirmed_at)
        if silencer.update_silence(track_key, row, is_ready) or not is_ready:
            return
        if is_awaiting_siblings(store, track_key):
            return  # `create_deferred_contacts` compares whole tracks across the lenses
    elif silencer.alert_if_changed(track_key, contact_id):
        return
    summary = summarize_track(store, *track_key, previous)
    if summary is None or summary == previous:
        return
    if contact_id:
        save_track_summary(store, summary)
        split_concurrent_tracks(store, contact_id, summary)
        save_contact(store, contact_id)
    else:
        create_or_merge_contact(store, summary)
