"""Splits an image into views for an external detector, and merges the boxes that it finds in them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from ...schemas.detection import KINDS, Box, Detection
from ...schemas.image import YuvImage
from ..detector.decoding import MAX_DETECTIONS
from ..ops.boxes import compute_ioa, compute_iou

MIN_OVERLAP_FRACTION = 0.15  # of a tile; a smaller object is whole in some tile
MAX_SHRINK = 1.2  # an image that exceeds a tile by less is shrunk, not split
LEVEL_FACTOR = 4  # between the tile sizes of two levels; an object that one level cuts is large enough for the next
CUT_MARGIN_PX = 3  # a box this near a tile's inner edge may be only part of its object
DUPLICATE_IOU = 0.5  # between two views, whose boxes of one object differ more than the detector's own duplicates
FRAGMENT_IOA = 0.6


@dataclass(frozen=True)
class View:
    """A tile, or the whole image. Its pixels are converted only when the detector runs on it."""

    image: YuvImage
    box: Box  # with even coordinates

    @property
    def shape(self) -> tuple[int, int, int]:
        return int(self.box.height), int(self.box.width), 3

    def write_to(self, buffer: np.ndarray) -> None:
        buffer[:] = self.image.get_view(self.box).to_bgr()

    def is_cut(self, xyxy: np.ndarray) -> np.ndarray:
        """Returns whether each box, in the view's pixels, reaches an edge that is inside the image."""
        left, top, width, height = self.box
        is_inner = np.array([left > 0, top > 0, left + width < self.image.width, top + height < self.image.height])
        return (is_inner & (np.abs(xyxy - (0, 0, width, height)) <= CUT_MARGIN_PX)).any(axis=1)


def split_into_views(image: YuvImage, tile_size: tuple[int, int] | None) -> list[View]:
    """Returns the whole image, then overlapping tiles of `tile_size` (width, height) and of its multiples."""
    views = [View(image, Box(0, 0, image.width, image.height))]
    while tile_size and (image.width > MAX_SHRINK * tile_size[0] or image.height > MAX_SHRINK * tile_size[1]):
        views += [
            View(image, Box(left, top, width, height))
            for top, height in _split_axis(image.height, tile_size[1])
            for left, width in _split_axis(image.width, tile_size[0])
        ]
        tile_size = LEVEL_FACTOR * tile_size[0], LEVEL_FACTOR * tile_size[1]
    return views


def suppress_non_maxima(rows: np.ndarray, max_iou: float) -> np.ndarray:
    """Returns the `rows` (x1, y1, x2, y2, score, ...) that no better one overlaps, of any class, best first."""
    boxes = _to_xywh(rows).tolist()
    indexes = cv2.dnn.NMSBoxes(boxes, rows[:, 4].tolist(), 0, max_iou, top_k=8 * MAX_DETECTIONS)
    return rows[np.array(indexes[:MAX_DETECTIONS], int)]


def merge_views(views: Sequence[View], outputs: Sequence[np.ndarray], frame_number: int) -> list[Detection]:
    """Returns one frame's detections, best first. An object that several views show is one detection.

    Each of `outputs` has a row for each box: x1, y1, x2, y2 in its view's pixels, the score and the kind's index.
    """
    rows = np.concatenate(outputs)
    is_cut = np.concatenate([view.is_cut(output[:, :4]) for view, output in zip(views, outputs, strict=True)])
    view_indexes = np.repeat(np.arange(len(views)), [len(output) for output in outputs])
    rows[:, :4] += np.tile([view.box[:2] for view in views], 2)[view_indexes]
    # Whole boxes come first, so that they replace the fragments of their objects.
    order = np.argsort(-rows[:, 4], kind="stable")[: 2 * MAX_DETECTIONS]
    order = order[np.argsort(is_cut[order], kind="stable")]
    rows, is_cut, view_indexes = rows[order], is_cut[order], view_indexes[order]
    boxes: list = _to_xywh(rows).tolist()
    iou, ioa = compute_iou(boxes, boxes), compute_ioa(boxes, boxes)
    is_kept = np.zeros(len(rows), bool)
    owners = np.arange(len(rows))  # the kept row that each row was merged into
    is_seen_in = np.eye(len(views), dtype=bool)[view_indexes]  # two boxes in one view are two objects
    for index in range(len(rows)):
        is_match = is_kept & ~is_seen_in[:, view_indexes[index]] & (iou[index] > DUPLICATE_IOU)
        if is_cut[index]:
            is_earlier = (np.arange(len(rows)) < index) & (view_indexes != view_indexes[index])
            is_related = is_earlier & (rows[:, 5] == rows[index, 5])
            is_match |= is_related & is_kept & (ioa[index] > FRAGMENT_IOA)
            if not is_match.any():  # no view shows the whole object, so its fragments are joined
                is_match = is_related & is_cut & is_cut[owners] & (ioa[index] > MIN_OVERLAP_FRACTION)
        if not is_match.any():
            is_kept[index] = True
            continue
        owners[index] = owner = owners[np.where(is_match, iou[index], -1).argmax()]
        is_seen_in[owner, view_indexes[index]] = True
        rows[owner, 4] = max(rows[owner, 4], rows[index, 4])
        if is_cut[owner]:
            rows[owner, :4] = *rows[[owner, index], :2].min(axis=0), *rows[[owner, index], 2:4].max(axis=0)
    top_rows = rows[is_kept][np.argsort(-rows[is_kept, 4], kind="stable")[:MAX_DETECTIONS]]
    return [
        Detection(frame_number, Box(*box), score, KINDS[int(kind_index)])
        for box, (score, kind_index) in zip(_to_xywh(top_rows).tolist(), top_rows[:, 4:].tolist(), strict=True)
    ]


def _to_xywh(rows: np.ndarray) -> np.ndarray:
    return np.hstack([rows[:, :2], rows[:, 2:4] - rows[:, :2]])


def _split_axis(length: int, tile_length: int) -> list[tuple[int, int]]:
    """Returns the start and the length of each tile. Both are even, as the chroma planes need."""
    if length <= MAX_SHRINK * tile_length:
        return [(0, length)]
    tile_length -= tile_length % 2
    tile_count = 1 + math.ceil((length - tile_length) / ((1 - MIN_OVERLAP_FRACTION) * tile_length))
    return [(2 * round(start / 2), tile_length) for start in np.linspace(0, length - tile_length, tile_count).tolist()]
