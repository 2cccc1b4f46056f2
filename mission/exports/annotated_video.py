"""Re-encodes a feed's video with its contacts drawn on it."""

import math
from collections import defaultdict
from collections.abc import Iterator
from fractions import Fraction
from itertools import pairwise
from pathlib import Path

import av
import cv2
import numpy as np

from ...geo.formatting import format_position, format_time
from ...schemas.contact import Contact
from ...schemas.detection import Box
from ...schemas.errors import NotFoundError
from ...schemas.position import Notation
from ...schemas.settings.export import ExportSettings
from ..store.connection import Store
from ..store.contacts import read_contacts
from ..store.source_files import find_source_file
from ..store.windows import read_video_sources, read_windows
from .contact_fields import format_title, get_marker_color, is_exported
from .source_frames import SourceFrameReader, decode_frames, read_contact_boxes

MAX_INTERPOLATION_S = 1.0  # boxes are interpolated between two detections this close
TIME_BASE = Fraction(1, 90000)


def write_annotated_video(store: Store, path: Path, settings: ExportSettings) -> None:
    """Writes H.264 in MP4, and keeps each frame's presentation time."""
    feed, source = _select_video(store, settings.feed)
    reader, contacts = SourceFrameReader(store), read_contacts(store)
    evidence = next((track.evidence for contact in contacts for track in contact.tracks if track.feed == feed), None)
    # A thumbnail also identifies a file with no stored digest: a watched one, or a moved one from version 1.
    is_scanned_file = reader.read_source_frame(evidence) if evidence else find_source_file(store, feed, source)
    if not (is_scanned_file and (clips := reader.plan_clips(feed, source))):
        raise NotFoundError(
            f"{source}: the video that was scanned is not there: put it, or its card, back where it was"
        )
    exported_contacts = {contact.id: contact for contact in contacts if is_exported(contact, settings)}
    frame_rate = Fraction(clips[-1].window_boundaries[-1] / clips[-1].times_s[-1]).limit_denominator(1001)
    boxes, pts = _read_boxes_by_frame(store, feed, float(frame_rate)), -1
    with path.open("wb") as file, av.open(file, "w", format="mp4") as container:
        stream = container.add_stream("libx264", frame_rate, {"preset": "veryfast", "crf": "20"})
        assert isinstance(stream, av.VideoStream)
        for frame_number, time_s, image in decode_frames(clips):
            if pts < 0:
                codec = stream.cctx
                codec.width, codec.height, codec.pix_fmt, codec.time_base = (
                    image.width,
                    image.height,
                    "yuv420p",
                    TIME_BASE,
                )
            bgr = image.to_bgr()
            for contact_id, box in boxes[frame_number].items():
                if contact_id in exported_contacts:
                    _draw_contact(bgr, exported_contacts[contact_id], box, settings.notation)
            frame = av.VideoFrame.from_ndarray(np.asarray(bgr, np.uint8), "bgr24")
            frame.pts = pts = max(pts + 1, round(time_s / TIME_BASE))
            frame.time_base = TIME_BASE
            container.mux(stream.encode(frame))
        container.mux(stream.encode())


def _select_video(store: Store, feed: str | None) -> tuple[str, str]:
    videos = read_video_sources(store)
    if not videos:
        raise NotFoundError("this mission has no video")
    if (feed := feed or (next(iter(videos)) if len(videos) == 1 else None)) not in videos or not feed:
        raise NotFoundError(f"name one of this mission's videos with --feed: {', '.join(videos)}")
    return feed, videos[feed]


def _read_boxes_by_frame(store: Store, feed: str, frame_rate: float) -> dict[int, dict[int, Box]]:
    boxes_by_contact: dict[int, dict[int, Box]] = defaultdict(dict)
    for window in read_windows(store, feed):
        for detection, contact_id in read_contact_boxes(store, window):
            if contact_id:
                boxes_by_contact[contact_id][detection.frame] = detection.box
    by_frame: dict[int, dict[int, Box]] = defaultdict(dict)
    for contact_id, boxes in boxes_by_contact.items():
        for frame, box in _interpolate_boxes(boxes, MAX_INTERPOLATION_S * frame_rate):
            by_frame[frame][contact_id] = box
    return by_frame


def _interpolate_boxes(boxes: dict[int, Box], max_frame_gap: float) -> Iterator[tuple[int, Box]]:
    yield from boxes.items()
    for first, last in pairwise(sorted(boxes)):
        if last - first <= max_frame_gap:
            steps = np.linspace(boxes[first], boxes[last], last - first + 1).tolist()
            yield from ((frame, Box(*step)) for frame, step in enumerate(steps, first))


def _draw_contact(bgr: np.ndarray, contact: Contact, box: Box, notation: Notation) -> None:
    scale = max(0.45, bgr.shape[0] / 1800)
    color, thickness, step = (
        tuple(bytes.fromhex(get_marker_color(contact))[::-1]),
        max(2, round(3 * scale)),
        round(32 * scale),
    )
    padded_box = Box.from_center(
        *box.center, box.width + step, box.height + step
    )  # the line must not hide a small object
    cv2.rectangle(bgr, tuple(map(round, padded_box)), color, thickness)
    texts = [format_title(contact)]
    if fix := contact.fix:
        texts += [f"{format_position(*fix.place, notation)} ±{math.ceil(fix.radius_m)} m", format_time(fix.taken_at)]
    width = max(cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, scale, 1)[0][0] for text in texts)
    left, bottom = max(0, min(round(padded_box.left), bgr.shape[1] - width)), round(padded_box.top + padded_box.height)
    top = (
        bottom
        if bottom + step * (len(texts) + 1) < bgr.shape[0]
        else round(padded_box.top) - step * len(texts) - step // 2
    )
    for row, text in enumerate(texts, 1):
        for offset, text_color in ((1, (0, 0, 0)), (0, (255, 255, 255))):
            origin = left + offset, top + row * step + offset
            cv2.putText(bgr, text, origin, cv2.FONT_HERSHEY_SIMPLEX, scale, text_color, 1, cv2.LINE_AA)
