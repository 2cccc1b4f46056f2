"""Encodes a canvas's labels and surface mask as target maps, and as the target of a crop."""

import cv2
import numpy as np

from ....schemas.detection import KINDS, Box
from ....schemas.labels import Label
from ...detector.crops import encode_box_deltas
from ...detector.outputs import DENSE_STRIDE, LOG_SIZE, OFFSET, SCORE, SIZE_UNIT_PX, SurfaceClass
from ...ops.boxes import compute_iou, contains_center
from ..augmentation.geometric import Canvas

# A target cell starts with the SCORE, OFFSET and LOG_SIZE channels of an object map, and continues with these.
KIND_INDEX, SCORE_WEIGHT, BOX_WEIGHT, SURFACE_INDEX = range(5, 9)
TARGET_CHANNEL_COUNT = 9

MIN_SIZE_PX, SMALL_PX = 4.5, 24
POSITIVE_LEVEL = 0.75  # of an object's Gaussian: cells above it are positives
BOX_LEVEL = 0.08  # cells above it regress the box
LARGE_IGNORED_PX = 100


def encode_targets(canvas: Canvas, stride: int, max_size_px: float) -> np.ndarray:
    """Returns a (rows, columns, TARGET_CHANNEL_COUNT) map. Objects over `max_size_px` belong to a coarser scale."""
    step = stride // DENSE_STRIDE
    surface = canvas.surface[step // 2 :: step, step // 2 :: step]
    target = np.zeros((TARGET_CHANNEL_COUNT, *surface.shape), np.float32)
    peak, negative_weight = np.zeros(surface.shape, np.float32), _weigh_negatives(canvas, surface, stride)
    target[SURFACE_INDEX] = surface
    centers = np.arange(len(surface), dtype=np.float32) + 0.5
    for label in sorted(canvas.labels, key=lambda label: -label.box.size):
        box = label.box
        dx, dy = box.center[0] / stride - centers[None, :], box.center[1] / stride - centers[:, None]
        width, height = box.width / stride, box.height / stride
        if not label.ignore:
            _mark_surface(target[SURFACE_INDEX], label, np.maximum(abs(dx) / width, abs(dy) / height))
        if label.ignore or not MIN_SIZE_PX <= box.size <= max_size_px:
            # The parts of a large vessel are negatives, so only its center is ignored.
            is_large = label.kind == "boat" and box.size > min(max_size_px, LARGE_IGNORED_PX)
            extent = 0.2 if is_large else 0.5
            negative_weight[(abs(dx) < width * extent + 1) & (abs(dy) < height * extent + 1)] = 0
            continue
        distance = (dx / max(width / 6, 0.6)) ** 2 + (dy / max(height / 6, 0.6)) ** 2
        gaussian = np.exp((distance.min() - distance) / 2)
        rows, columns = cells = np.nonzero((gaussian > BOX_LEVEL) & (gaussian >= peak))
        peak[cells] = values = gaussian[cells]
        is_positive = values >= POSITIVE_LEVEL
        # Without this normalization a large object's many cells would outweigh a swimmer's one.
        cell_weight = max(is_positive.sum(), 1) ** -0.75
        target[SCORE][cells] = is_positive
        target[SCORE_WEIGHT][cells] = cell_weight * np.where(is_positive, 1, (1 - values) ** 4)
        target[OFFSET, rows, columns] = dx[0, columns], dy[rows, 0]
        target[LOG_SIZE, rows, columns] = np.log(np.maximum(box[2:], 2) / SIZE_UNIT_PX)[:, None]
        target[KIND_INDEX][cells] = KINDS.index(label.kind)
        target[BOX_WEIGHT][cells] = values / max(values.sum(), 1)
    target[SCORE_WEIGHT] = np.where(peak > 0, target[SCORE_WEIGHT], negative_weight)
    return target.transpose(1, 2, 0)


def encode_crop_target(candidate: Box, canvas: Canvas) -> np.ndarray | None:
    """Returns None for a `candidate` that is no positive, but is close to a label or may be an unlabelled object."""
    target, labels = np.zeros(TARGET_CHANNEL_COUNT, np.float32), canvas.labels
    boxes = [label.box for label in labels]
    has_center_in = contains_center([candidate], boxes, slack=2)[0]
    square_ious = compute_iou([_to_square(candidate)], list(map(_to_square, boxes)))[0]
    overlaps = square_ious * has_center_in
    if overlaps.max(initial=0) >= 0.2 and not (label := labels[overlaps.argmax()]).ignore:
        # Of several crops of one vessel, the one that fits it best should score highest.
        quality = 1 if label.box.size < SMALL_PX else min(1, overlaps.max() / 0.45)
        target[: KIND_INDEX + 1] = [quality, *encode_box_deltas(candidate, label.box), KINDS.index(label.kind)]
        target[BOX_WEIGHT] = 1
        return target
    is_ambiguous = [label.ignore or label.kind == "person" or label.box.size < SMALL_PX for label in labels]
    if ((overlaps > 0.1) | (square_ious > 0.5) | (has_center_in & np.array(is_ambiguous, bool))).any():
        return None
    column, row = np.divide(candidate.center, DENSE_STRIDE).clip(0, len(canvas.surface) - 1).astype(int)
    return target if _weigh_negatives(canvas, canvas.surface, DENSE_STRIDE)[row, column] else None


def _mark_surface(surface: np.ndarray, label: Label, distance: np.ndarray) -> None:
    """A small object counts as the water that it is in. `distance` is from its center, in units of its box's sides."""
    if label.kind != "boat" or label.box.size < SMALL_PX:
        surface[distance < 0.35] = SurfaceClass.WATER
    else:  # the mask may be too coarse to show the vessel, and never shows a pasted one
        surface[(surface == SurfaceClass.WATER) & (distance < 0.45)] = SurfaceClass.UNKNOWN
        surface[distance < 0.15] = SurfaceClass.VESSEL


def _to_square(box: Box) -> Box:
    """Returns the square of the longer side, which is all that a crop depends on."""
    return Box.from_center(*box.center, *[max(box.width, box.height)] * 2)


def _weigh_negatives(canvas: Canvas, surface: np.ndarray, stride: int) -> np.ndarray:
    """Gives no weight to cells that may hold an unlabelled object."""
    is_uncertain = surface == SurfaceClass.VESSEL
    if not canvas.is_exhaustive:
        is_uncertain |= cv2.dilate((surface == SurfaceClass.WATER).view(np.uint8), np.ones((5, 5), np.uint8)) > 0
    for label in canvas.labels:
        if label.kind == "boat":
            left, top, width, height = Box(*(round(value / stride) for value in label.box))
            is_uncertain[top : top + height, left : left + width] = False
    return (~is_uncertain).astype(np.float32)
