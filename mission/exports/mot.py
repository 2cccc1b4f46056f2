"""Writes contacts' smoothed tracks in the MOTChallenge format."""

from collections.abc import Iterator

from ...models.tracking.smoothing import SmoothedBox, smooth_tracks
from ..store.connection import Store
from ..store.sightings import read_contact_sightings
from ..store.windows import read_windows


def read_smoothed_boxes(store: Store, feed: str) -> Iterator[SmoothedBox]:
    """Yields a box for each contact in each of the feed's frames."""
    windows = ((window, read_contact_sightings(store, feed, window.sequence)) for window in read_windows(store, feed))
    return smooth_tracks(windows)


def generate_mot_lines(store: Store, feed: str) -> Iterator[str]:
    """Yields a line for each contact in each of the feed's frames."""
    for frame, contact_id, (left, top, width, height), score in read_smoothed_boxes(store, feed):
        # MOTChallenge's pixel coordinates start at 1.
        yield f"{frame},{contact_id},{left + 1:.1f},{top + 1:.1f},{width:.1f},{height:.1f},{score:.3f},-1,-1,-1\n"
