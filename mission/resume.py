"""Scans a feed again without repeating its contacts: after an interruption, or to close gaps from read errors.

Stored windows are reused, and the tracker runs through all of the feed. Its track ids may differ from the stored
ones, so they are mapped to those through the sightings that both hold.
"""

import functools
import itertools
import math
from dataclasses import replace

from ..schemas.clip import Clip, VideoClip
from ..schemas.events import Notice, TrackUpdated
from ..schemas.text import escape_surrogates
from ..schemas.unsearched import UnsearchedReason
from ..schemas.window import Window
from .store.connection import Store
from .store.feeds import delete_feed, mark_feed_started, read_feeds, read_track_offset
from .store.tracks import find_sighting_track_id, has_contacts, read_track_alias, save_track_alias
from .store.windows import count_windows, delete_windows, read_window_rows, read_windows_without_contacts, save_window

RETRYABLE_CODES = (UnsearchedReason.DISCONNECTED, UnsearchedReason.UNREADABLE, UnsearchedReason.DAMAGED)
CANNOT_RESUME = "its interrupted scan by an earlier seaspot cannot be resumed: scan it with another --out"


def read_retryable_windows(store: Store, feed: str) -> list[tuple[int, bool]]:
    """Returns the sequence and `is_photo` of each window with a read error, unless it holds a contact's evidence."""
    return read_windows_without_contacts(store, feed, RETRYABLE_CODES)


def start_feeds(
    store: Store, planned_clips: dict[str, list[Clip]], absent_photos: dict[str, dict[int, str]]
) -> tuple[dict[str, list[Clip]], list[Notice]]:
    """Marks the feeds as being scanned. Returns the clips of those that can be, and a note on any that cannot resume.

    A feed with no clips could not be opened. If it has no windows either it is removed, for a later run to try again.
    """
    started, notes = {}, []
    with store:
        feed_rows = read_feeds(store)
        for feed, clips in planned_clips.items():
            if not clips:
                if not count_windows(store, feed):
                    delete_feed(store, feed)
                continue
            if isinstance(clips[0], VideoClip) and not _has_planned_boundaries(store, feed, clips):
                if feed_rows[feed].is_finished:
                    continue
                if has_contacts(store, feed):
                    notes.append(Notice(escape_surrogates(clips[0].source), CANNOT_RESUME, is_urgent=True))
                    continue
                delete_windows(store, feed, [row.sequence for row in read_window_rows(store, feed)])
            _start_feed(store, feed, clips[-1], absent_photos.get(feed, {}))
            started[feed] = clips
    return started, notes


def renumber_track(store: Store, event: TrackUpdated) -> TrackUpdated:
    """Gives `event` the id of the stored track that it continues, or else an id that no stored track has."""
    if not ((offset := read_track_offset(store, event.feed)) and event.track > 0):
        return event
    get_alias = functools.partial(read_track_alias, store, event.feed)
    stored_track_id = find_sighting_track_id(store, event, offset)
    if stored_track_id and stored_track_id != get_alias(event.track):
        save_track_alias(store, event.feed, event.track, stored_track_id)
    predecessor = event.predecessor and (get_alias(event.predecessor) or event.predecessor + offset)
    return replace(event, track=get_alias(event.track) or event.track + offset, predecessor=predecessor)


def _start_feed(store: Store, feed: str, last_clip: Clip, absent_photos: dict[int, str]) -> None:
    retryable_sequences = {sequence for sequence, _ in read_retryable_windows(store, feed)}
    delete_windows(store, feed, retryable_sequences - absent_photos.keys())
    for sequence, source in absent_photos.items():  # so that another photo at its path is not analyzed instead
        reason = UnsearchedReason.DISCONNECTED
        save_window(store, Window(feed, source, sequence, 0, 0, is_photo=True, unsearched_reason=reason))
    mark_feed_started(store, feed, last_clip.boundaries_s[-1] if isinstance(last_clip, VideoClip) else 0)


def _has_planned_boundaries(store: Store, feed: str, clips: list[Clip]) -> bool:
    """Whether the stored windows are cut as in `clips`. Version 1 cut a video with missing frames differently."""
    video_clips = (clip for clip in clips if isinstance(clip, VideoClip))
    planned_spans_s = dict(enumerate(span for clip in video_clips for span in itertools.pairwise(clip.boundaries_s)))
    return all(
        row.sequence in planned_spans_s and math.dist((row.start_s, row.end_s), planned_spans_s[row.sequence]) < 1e-3
        for row in read_window_rows(store, feed)
    )
