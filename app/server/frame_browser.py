"""Random access to a feed's frames, for a manual search."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ...connectors.media.frame_reader import read_frame
from ...mission.camera_view import is_camera_stationary, is_same_view
from ...mission.contacts.manual import add_manual_contact
from ...mission.exports.source_frames import read_contact_boxes
from ...mission.store.connection import Store
from ...mission.store.contacts import read_contact
from ...mission.store.images import read_frame_preview
from ...mission.store.source_files import find_source_file
from ...mission.store.view_queries import list_analyzed_sources, list_preview_sequences, read_window_frame_counts
from ...mission.store.windows import read_windows
from ...mission.store.zones import read_ignore_zones
from ...models.thumbnails import THUMBNAIL_SIDE_PX, crop_thumbnail
from ...schemas.contact import Contact
from ...schemas.decision import Operator
from ...schemas.detection import Box
from ...schemas.errors import InputError
from ...schemas.image import YuvImage, encode_jpeg
from ...schemas.window import Window
from ..views.formatting import format_clock, format_file_name
from .playback import PlaybackDecoder
from .request_models import ManualContactRequest

MANUAL_BOX_SIDE_PX = 24  # of the box around a click
JPEG_QUALITY = 92
PLAYBACK_SIDE_PX = 2048


class FrameUnavailableError(InputError):
    """The requested frame is neither in a source file nor in the store."""


@dataclass(frozen=True)
class FrameBrowser:
    """A feed's images, indexed from 1: every frame while its source files exist, and otherwise its stored previews."""

    feed: str
    sequences: list[int]  # of the windows that have images
    last_indices: np.ndarray  # of the last image of each of those windows
    is_original: bool  # whether the images come from the source files

    @classmethod
    def from_feed(cls, store: Store, feed: str) -> "FrameBrowser":
        """Indexes the images of `feed`. Raises FrameUnavailableError if there are none."""
        is_original = _source_files_exist(store, feed)
        image_counts = (
            read_window_frame_counts(store, feed)
            if is_original
            else dict.fromkeys(list_preview_sequences(store, feed), 1)
        )
        if not image_counts:
            raise FrameUnavailableError("The footage is not available, and the mission holds no preview of it.")
        return cls(feed, list(image_counts), np.cumsum(list(image_counts.values())), is_original)

    def find_index(self, sequence: int, frame_number: int) -> int:
        """Returns the index of a frame or, without the source files, of the first preview from `sequence` on."""
        if self.is_original:
            return frame_number
        return min(int(np.searchsorted(self.sequences, sequence)) + 1, len(self.sequences))

    def find_next_analyzed_index(self, store: Store, index: int) -> int:
        """Returns the first analyzed image after `index` within its window, or else the next window's first image."""
        window, frame_number = self._resolve_index(store, index)
        next_numbers = (frame.number for frame in window.frames if frame.number > frame_number)
        if self.is_original and (next_number := next(next_numbers, None)):
            return index + next_number - frame_number
        return min(int(self.last_indices[np.searchsorted(self.last_indices, index)]) + 1, int(self.last_indices[-1]))

    def describe_frame(self, store: Store, index: int) -> dict[str, Any]:
        """Returns the metadata of the image at `index`, in the form that footage.js takes."""
        window, frame_number = self._resolve_index(store, index)
        analyzed_numbers = (frame.number for frame in window.frames)
        nearest_number = min(analyzed_numbers, key=lambda number: abs(number - frame_number), default=None)
        frame = next((frame for frame in window.frames if frame.number == frame_number), None)
        window_key = self.feed, window.sequence
        return {
            "index": index,
            "frame_key": (window.sequence, frame_number),
            "count": int(self.last_indices[-1]),
            "label": format_file_name(window.source) if window.is_photo else format_clock(window.start_s),
            "is_original": self.is_original,
            # Only an analyzed frame has a pose with which to geolocate a click.
            "analyzed_index": nearest_number and index + nearest_number - frame_number,
            "time_s": None if window.is_photo else window.start_s if frame is None else frame.time_s,
            "is_stationary": is_camera_stationary(store, window_key),
            "contacts": _locate_contacts(store, window, frame_number),
            "zones": [
                zone.image_ring
                for zone in read_ignore_zones(store)
                if zone.feed is not None and is_same_view(store, (zone.feed, zone.sequence or 0), window_key)
            ],
        }

    def read_jpeg(self, store: Store, index: int, decoder: PlaybackDecoder | None = None) -> bytes | None:
        """Returns the image at `index`. With the `decoder` of a playback, a large one is downscaled."""
        window, frame_number = self._resolve_index(store, index)
        if not self.is_original:
            return read_frame_preview(store, self.feed, window.sequence)
        image = _read_source_frame(store, window, frame_number, decoder)
        return encode_jpeg((image.get_pyramid_level(PLAYBACK_SIDE_PX)[0] if decoder else image).to_bgr(), JPEG_QUALITY)

    def add_contact(self, store: Store, click: ManualContactRequest, operator: Operator) -> Contact:
        """Adds a confirmed contact where the operator clicked."""
        window, frame_number = self._resolve_index(store, click.index)
        x, y, thumbnail = click.x * window.width, click.y * window.height, None
        if self.is_original:
            crop_box = Box.from_center(x, y, THUMBNAIL_SIDE_PX / 2, THUMBNAIL_SIDE_PX / 2)
            crop = crop_thumbnail(_read_source_frame(store, window, frame_number), crop_box, THUMBNAIL_SIDE_PX)
            thumbnail = encode_jpeg(crop, JPEG_QUALITY)
        return add_manual_contact(
            store,
            self.feed,
            window.sequence,
            Box.from_center(x, y, MANUAL_BOX_SIDE_PX, MANUAL_BOX_SIDE_PX),
            click.kind,
            frame_number,
            thumbnail,
            operator=operator,
            request_id=click.request_id,
        )

    def _resolve_index(self, store: Store, index: int) -> tuple[Window, int]:
        """Returns the window and the frame number of the image at `index`."""
        if not 1 <= index <= self.last_indices[-1]:
            raise FrameUnavailableError(f"{self.feed}: index {index} must be from 1 to {self.last_indices[-1]}")
        window = next(read_windows(store, self.feed, self.sequences[np.searchsorted(self.last_indices, index)], 1))
        return window, index if self.is_original else window.frames[len(window.frames) // 2].number


def _source_files_exist(store: Store, feed: str) -> bool:
    """Checks more than the paths: the next SD card reuses the names, and a click on it would get a wrong position."""
    sources = list_analyzed_sources(store, feed)
    return bool(sources) and all(find_source_file(store, feed, source) for source in sources)


def _locate_contacts(store: Store, window: Window, frame_number: int) -> list[dict[str, Any]]:
    """Returns each contact's box in the window's nearest analyzed frame, as fractions of the frame."""
    boxes = sorted(read_contact_boxes(store, window), key=lambda item: -abs(item.detection.frame - frame_number))
    nearest_boxes = {contact_id: detection.box for detection, contact_id in boxes if contact_id}
    return [
        {"id": contact_id, "status": contact.verdict, "box": np.divide(box, (window.width, window.height) * 2).tolist()}
        for contact_id, box in nearest_boxes.items()
        if (contact := read_contact(store, contact_id))
    ]


def _read_source_frame(
    store: Store, window: Window, frame_number: int, decoder: PlaybackDecoder | None = None
) -> YuvImage:
    if not (path := find_source_file(store, window.feed, window.source)):
        raise FrameUnavailableError("The footage is no longer available.")
    if window.is_photo:
        return read_frame(path, None)
    return decoder.read_frame(path, frame_number) if decoder else read_frame(path, frame_number)
