"""Adds a contact that an operator marked and the detector missed."""

from copy import replace

import cv2
import numpy as np

from ...geo.pose_calibration import locate_in_last_window
from ...schemas.contact import Contact, get_thumbnail_box
from ...schemas.decision import PROGRAM_OPERATOR, Operator
from ...schemas.detection import KINDS, Box, Detection, Kind
from ...schemas.errors import NotFoundError
from ...schemas.events import Thumbnail, TrackUpdated, WindowAnalyzed
from ...schemas.image import encode_jpeg, fill_outside_frame
from ...schemas.position import Fix
from ...schemas.window import Window
from ..ingest import store_event
from ..store.connection import Store, begin_write_transaction
from ..store.contacts import read_contact
from ..store.decisions import find_request
from ..store.images import read_frame_preview
from ..store.sightings import save_fixes
from ..store.tracks import read_next_manual_track_id
from ..store.windows import read_windows
from .review import InvalidDecisionError, append_manual_contact, append_note

CALIBRATION_WINDOW_COUNT = 600  # five minutes of video before the mark, to check the log's height and yaw


def add_manual_contact(
    store: Store,
    feed: str,
    sequence: int,
    box: Box,
    kind: Kind = "person",
    frame: int | None = None,
    thumbnail: bytes | None = None,
    note: str = "",
    operator: Operator = PROGRAM_OPERATOR,
    request_id: str | None = None,
) -> Contact:
    """Adds a confirmed contact, located if the frame has a pose. It has no size: `box` only marks a position.

    `box` is in the source's pixels. `frame` is the number of one of the window's frames; without it, the middle one,
    which the frame preview shows. Without a `thumbnail` JPEG, one is cropped from the preview if there is one.
    A repeated `request_id` returns the contact of the first attempt.
    """
    with begin_write_transaction(store):
        if previous := find_request(store, operator, request_id):
            return _read_added_contact(store, previous.contact_id)
        window = next(read_windows(store, feed, sequence, 1), None)
        if window is None or window.sequence != sequence or not window.frames:
            raise NotFoundError(f"{feed} has no analysed window {sequence}")
        middle_frame = window.frames[len(window.frames) // 2]
        marked_frame = (
            middle_frame
            if frame is None
            else next((candidate for candidate in window.frames if candidate.number == frame), None)
        )
        if marked_frame is None:
            raise NotFoundError(f"frame {frame} of {feed} was not analysed in window {sequence}")
        x, y = box.center
        if not (0 < box.width <= window.width and 0 < box.height <= window.height):
            raise InvalidDecisionError(
                f"box size {box.width:g}x{box.height:g} must be positive "
                f"and at most the frame size {window.width}x{window.height}"
            )
        if not (0 <= x <= window.width and 0 <= y <= window.height):
            raise InvalidDecisionError(f"box center ({x:g}, {y:g}) must be inside the frame")
        if kind not in KINDS:
            raise InvalidDecisionError(f"kind {kind!r} must be one of {', '.join(KINDS)}")

        # One negative id serves as both track id and sighting index, so neither collides with the tracker's.
        track_id = read_next_manual_track_id(store, feed)
        detection, time_s = Detection(marked_frame.number, box, 1.0, kind), marked_frame.time_s
        store_event(
            store,
            TrackUpdated(feed, track_id, sequence, True, 1.0, kind, time_s, time_s, track_id, detection, marked_frame),
        )
        if jpeg := thumbnail or (_crop_frame_preview(store, window, box) if marked_frame is middle_frame else None):
            store_event(store, WindowAnalyzed(window, (Thumbnail(track_id, marked_frame.number, jpeg),)))
        if marked_frame.pose and (fix := locate_mark(store, window, marked_frame.number, box, kind)):
            save_fixes(store, feed, sequence, {track_id: fix})
        decision = append_manual_contact(store, operator, (feed, track_id), request_id)
        if note:
            append_note(store, operator, (feed, track_id), note)
        return _read_added_contact(store, decision.contact_id)


def locate_mark(store: Store, window: Window, frame_number: int, box: Box, kind: Kind) -> Fix | None:
    """Returns the position of a box that an operator marked in a stored window, or None if its frame has no pose."""
    first_sequence = window.sequence - CALIBRATION_WINDOW_COUNT + 1
    candidates = read_windows(store, window.feed, first_sequence, CALIBRATION_WINDOW_COUNT)
    windows = [candidate for candidate in candidates if candidate.sequence <= window.sequence]
    fix = locate_in_last_window(windows, frame_number, box, kind)
    if fix and fix.kind == "aircraft":  # its radius shrinks as the box grows, and this box was not measured
        fix = locate_in_last_window(windows, frame_number, Box.from_center(*box.center, 1, 1), kind)
    return fix and replace(fix, size_m=None)


def _read_added_contact(store: Store, contact_id: int) -> Contact:
    contact = read_contact(store, contact_id)
    assert contact
    return contact


def _crop_frame_preview(store: Store, window: Window, box: Box) -> bytes | None:
    jpeg = read_frame_preview(store, window.feed, window.sequence)
    if jpeg is None or (preview := cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR)) is None:
        return None
    scale = preview.shape[1] / window.width
    side = max(1, round(get_thumbnail_box(box).width * scale))
    x, y = box.center
    crop = cv2.getRectSubPix(preview, (side, side), (x * scale, y * scale))
    return encode_jpeg(fill_outside_frame(crop, get_thumbnail_box(box), window.width, window.height))
