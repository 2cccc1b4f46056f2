"""JPEG images: thumbnails (`closeups`), frame previews (`overviews`) and each live feed's latest preview (`views`)."""

from ...schemas.contact import BestDetection
from ...schemas.events import PreviewUpdated, WindowAnalyzed
from .connection import Store
from .view_queries import read_thumbnail_by_key


def save_window_images(store: Store, event: WindowAnalyzed) -> None:
    """Stores the thumbnails and the frame preview that `event` carries."""
    key = event.window.feed, event.window.sequence
    rows = [(*key, thumbnail.sighting, thumbnail.frame, thumbnail.jpeg) for thumbnail in event.thumbnails]
    store.executemany("INSERT OR IGNORE INTO closeups VALUES (?, ?, ?, ?, ?)", rows)
    if event.frame_preview:
        store.execute("INSERT OR IGNORE INTO overviews VALUES (?, ?, ?)", (*key, event.frame_preview))


def save_live_preview(store: Store, event: PreviewUpdated) -> None:
    """Replaces the feed's preview, unless a later one is stored."""
    query = """INSERT INTO views VALUES (?1, ?2, ?3, ?4, ?5) ON CONFLICT DO UPDATE
               SET (sequence, width, height, jpeg) = (?2, ?3, ?4, ?5) WHERE sequence < ?2"""
    store.execute(query, (event.feed, event.sequence, event.width, event.height, event.jpeg))


def read_thumbnail(store: Store, evidence: BestDetection) -> bytes | None:
    return read_thumbnail_by_key(store, (evidence.feed, evidence.sequence, evidence.sighting, evidence.detection.frame))


def read_frame_preview(store: Store, feed: str, sequence: int) -> bytes | None:
    row = store.execute("SELECT jpeg FROM overviews WHERE (feed, sequence) = (?, ?)", (feed, sequence)).fetchone()
    return row and row[0]
