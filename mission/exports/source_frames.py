"""Reads a mission's boxes with their contacts, and decodes the source frames that they are in."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

from ...connectors.media.clip_schedule import schedule_clips
from ...connectors.media.decoder import decode_clip
from ...connectors.media.frame_reader import load_frame_index, open_local, read_frame
from ...schemas.clip import VideoClip
from ...schemas.contact import BestDetection
from ...schemas.detection import Detection
from ...schemas.errors import InputError
from ...schemas.image import YuvImage, fill_outside_frame
from ...schemas.window import Window
from ..store.connection import Store
from ..store.images import read_thumbnail
from ..store.sightings import read_window_sightings
from ..store.source_files import find_source_file

MAX_THUMBNAIL_DIFFERENCE = 6.0  # the mean difference, in 8-bit levels, that JPEG and resizing may leave in a thumbnail


class ContactBox(NamedTuple):
    detection: Detection
    contact_id: int | None


def read_contact_boxes(store: Store, window: Window) -> list[ContactBox]:
    """Returns each detection in `window` with its contact, including boxes that an operator drew."""
    rows = read_window_sightings(store, window.feed, window.sequence)
    contact_ids = {index: contact_id for index, contact_id, _ in rows}
    detected = [
        ContactBox(detection, contact_ids.get(index))
        for index, sighting in enumerate(window.sightings)
        for detection in sighting.detections
    ]
    return detected + [
        ContactBox(event.detection, contact_id) for _, contact_id, event in rows if event and event.detection
    ]


class SourceFrameReader:
    """Decodes scanned files again, with the scan's frame numbers."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def plan_clips(self, feed: str, source: str) -> list[VideoClip]:
        """Returns clips that sample every frame. Empty for a live feed or a missing file."""
        path = self._resolve_path(feed, source)
        try:
            return schedule_clips(feed, path, load_frame_index(path), math.inf)
        except (InputError, OSError):
            return []

    def read_source_frame(self, evidence: BestDetection) -> YuvImage | None:
        """Returns the frame, or None unless it matches the thumbnail: cameras reuse names, and cards reuse paths."""
        frame = None if evidence.is_photo else evidence.detection.frame
        try:
            image = read_frame(self._resolve_path(evidence.feed, evidence.source), frame)
        except (InputError, OSError):
            return None
        if (image.width, image.height) != (evidence.width, evidence.height):
            return None
        if (thumbnail := self.decode_thumbnail(evidence)) is None:
            return image
        pair = thumbnail, image.crop(evidence.thumbnail_box, 96)
        # Only the pixels inside the frame are compared.
        crops = (fill_outside_frame(crop, evidence.thumbnail_box, image.width, image.height) for crop in pair)
        stored, current = (cv2.resize(crop, (8, 8), interpolation=cv2.INTER_AREA) for crop in crops)
        return image if cv2.absdiff(stored, current).mean() <= MAX_THUMBNAIL_DIFFERENCE else None

    def decode_thumbnail(self, evidence: BestDetection) -> np.ndarray | None:
        jpeg = read_thumbnail(self._store, evidence)
        return cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR) if jpeg else None

    def _resolve_path(self, feed: str, source: str) -> str:
        return find_source_file(self._store, feed, source) or source


def decode_frames(clips: list[VideoClip]) -> Iterator[tuple[int, float, YuvImage]]:
    """Yields each frame's number, time and image."""
    for batch in (batch for clip in clips for batch in decode_clip(clip, open_local, keep_frozen=True)):
        for frame, image in zip(batch.window.frames, batch.images, strict=True):
            yield frame.number, frame.time_s, image
