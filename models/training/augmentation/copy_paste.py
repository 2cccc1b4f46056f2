"""Cuts real objects out of their photos, and pastes sprites on water. A sprite is a BGRA array."""

import math
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np

from ....schemas.detection import Box, Kind
from ....schemas.labels import Label
from ...detector.outputs import SurfaceClass
from ...ops.boxes import compute_ioa
from .geometric import Canvas, Photo, clip_labels

MIN_CONTRAST = 20  # gray levels; a pasted object that changes the water by less is ignored by the loss
FOAM_MAX_SIZE_PX, FOAM_MAX_CONTRAST = 16, 80


class Cutout(NamedTuple):
    bgra: np.ndarray
    water_color: np.ndarray

    def match_water(self, bgr: np.ndarray) -> np.ndarray:
        """Returns the sprite with its foam and submerged parts shifted to the water color of `bgr`."""
        color = _shift_water_color(self.bgra[..., :3], self.water_color, _get_median_color(bgr), tolerance=110)
        return np.dstack([color, self.bgra[..., 3]])


def cut_out_object(photo: Photo, box: Box) -> Cutout | None:
    """Segments `box` by its Mahalanobis distance from the surrounding water. Returns None where that fails."""
    octave = min(max(0, int(math.log2(box.size / 64))), len(photo.pyramid) - 1)
    left, top, width, height = (round(value / 2**octave) for value in box)
    rim = max(3, min(width, height) // 4)
    patch = photo.pyramid[octave][max(top - rim, 0) : top + height + rim, max(left - rim, 0) : left + width + rim]
    if patch.shape[:2] != (height + 2 * rim, width + 2 * rim) or min(width, height) < 6:
        return None
    water = patch[np.pad(np.zeros((height, width), bool), rim, constant_values=True)].astype(float)
    offset = patch - np.median(water, 0)
    distance = np.sqrt((offset @ np.linalg.inv(np.cov(water.T) + 6 * np.eye(3)) * offset).sum(-1))
    alpha = ((cv2.GaussianBlur(distance, (0, 0), 0.6) - 2) / 2.5).clip(0, 1)
    alpha = cv2.morphologyEx(alpha, cv2.MORPH_CLOSE, np.ones((3, 3)))[rim:-rim, rim:-rim]
    if not 0.2 < alpha.mean() < 0.85:
        return None
    return Cutout(np.dstack([patch[rim:-rim, rim:-rim], (alpha * 255).astype(np.uint8)]), np.median(water, 0))


def cut_out_by_mask(photo: Photo, box: Box) -> np.ndarray | None:
    """Returns the sprite of a vessel that is wholly inside a photo with a full-resolution mask, or else None."""
    left, top, width, height = map(round, box)
    is_inside = min(left, top, photo.size[0] - left - width, photo.size[1] - top - height) > 1
    if photo.surface.shape[::-1] != photo.size or not is_inside or min(width, height) < 12:
        return None
    region = np.s_[top : top + height, left : left + width]
    alpha = (photo.surface[region] == SurfaceClass.VESSEL).astype(np.uint8) * 255
    return np.dstack([photo.pyramid[0][region], cv2.blur(alpha, (3, 3))]) if alpha.mean() > 64 else None


def resize_sprite(sprite: np.ndarray, size_px: float) -> np.ndarray:
    factor = size_px / math.sqrt(sprite.shape[0] * sprite.shape[1])
    size = max(2, round(sprite.shape[1] * factor)), max(2, round(sprite.shape[0] * factor))
    return cv2.resize(sprite, size, interpolation=cv2.INTER_AREA if factor < 1 else cv2.INTER_LINEAR)


def augment_sprite(rng: np.random.Generator, sprite: np.ndarray, size_px: float, recolor: bool = True) -> np.ndarray:
    """Resizes, rotates and flips `sprite`. With `recolor`, also changes its brightness and often its hue."""
    turn_count = int(rng.integers(4)) * (rng.random() < 0.5)
    result = np.rot90(resize_sprite(sprite, size_px), turn_count)[:, :: rng.choice([-1, 1])].astype(np.float32)
    if not recolor:
        return result
    if rng.random() < 0.3:
        result[..., :3] = result[..., rng.permutation(3)]
    result[..., :3] *= rng.uniform(0.35, 0.8) if rng.random() < 0.2 else rng.uniform(0.8, 1.15)
    return result.clip(0, 255)


def rotate_sprite(sprite: np.ndarray, angle_deg: float) -> np.ndarray:
    """Rotates `sprite` and crops it to its bounding box."""
    side = math.ceil(math.hypot(*sprite.shape[:2]))
    center = np.array(sprite.shape[1::-1]) / 2
    matrix = cv2.getRotationMatrix2D(center.tolist(), angle_deg, 1)
    matrix[:, 2] += side / 2 - center
    bgra = cv2.warpAffine(np.ascontiguousarray(sprite), matrix, (side, side))
    left, top, width, height = cv2.boundingRect((bgra[..., 3] >= bgra[..., 3].max() / 3).astype(np.uint8))
    return bgra[top : top + height, left : left + width]


def find_points_beside(sprite: np.ndarray, distance_px: float) -> np.ndarray:
    """Returns the points at `distance_px` from the sprite's outline, as x and y from its center."""
    rim = math.ceil(distance_px) + 1
    is_clear = np.pad(sprite[..., 3] < sprite[..., 3].max() / 2, rim, constant_values=True)
    distances = cv2.distanceTransform(is_clear.astype(np.uint8), cv2.DIST_L2, 5)
    return np.argwhere(abs(distances.T - distance_px) < 1) - np.array(is_clear.T.shape) / 2


def paste_sprite(
    canvas: Canvas,
    sprite: np.ndarray,
    center: Iterable[float],
    kind: Kind | None,
    opacity: float = 1,
    surface: SurfaceClass = SurfaceClass.WATER,
) -> None:
    """Draws and labels `sprite`, unless its lower part is off `surface` or it would hide a labelled object.

    With `kind=None` the sprite is clutter, and gets no label. A label that is not on water is ignored.
    """
    (x, y), (height, width) = center, sprite.shape[:2]
    box = Box(round(x - width / 2), round(y - height / 2), width, height)
    others = [label.box for label in canvas.labels]
    if compute_ioa([box], others).max(initial=0) > 0.55 or compute_ioa(others, [box]).max(initial=0) > 0.45:
        return
    waterline = box._replace(top=box.top + 0.75 * height, height=0.25 * height)
    if (canvas.get_surface_in(waterline) == surface).mean() < 0.5:
        return
    for visible in clip_labels([Label(box, kind or "object")], Box(0, 0, len(canvas.bgr), len(canvas.bgr))):
        left, top, column_count, row_count = map(int, visible.box)
        x, y = left - int(box.left), top - int(box.top)
        part = sprite[y : y + row_count, x : x + column_count].astype(np.float32)
        water = canvas.bgr[top : top + row_count, left : left + column_count]
        change = (part[..., :3] - water) * (part[..., 3:] * (opacity / 255))
        water[:] = (water + change).clip(0, 255)
        if kind:
            is_faint = (_get_max_channel(change) > MIN_CONTRAST).mean() < 0.12
            is_ignored = visible.ignore or bool(is_faint) or surface != SurfaceClass.WATER
            canvas.labels.append(Label(visible.box, kind, is_ignored))


def replace_water(canvas: Canvas, water: np.ndarray) -> None:
    """Puts the canvas's objects, with their splashes and submerged limbs, in `water`. Hidden ones become ignored."""
    canvas.labels = [
        replace(label, ignore=label.ignore or _get_contrast(canvas.bgr, label.box) < _get_contrast(water, label.box))
        for label in canvas.labels
    ]
    canvas.bgr = _shift_water_color(canvas.bgr, _get_median_color(canvas.bgr), water, tolerance=60)


def is_invisible(bgr: np.ndarray, box: Box) -> bool:
    return box.size <= 2 * FOAM_MAX_SIZE_PX and _get_contrast(bgr, box) < MIN_CONTRAST / 2


def resembles_foam(bgr: np.ndarray, box: Box) -> bool:
    """Whether the object is small, faint and colorless. Such positives teach false alarms on foam."""
    if box.size > FOAM_MAX_SIZE_PX:
        return False
    residual = _subtract_median(bgr, box)
    luma, chroma = residual.mean(1), np.ptp(residual, axis=1).max()
    return bool(luma.max() < FOAM_MAX_CONTRAST and luma.min() > -MIN_CONTRAST and chroma < 1.5 * MIN_CONTRAST)


def _shift_water_color(bgr: np.ndarray, old: np.ndarray, new: np.ndarray, tolerance: float) -> np.ndarray:
    """Shifts each pixel by `new - old`, weighted by its closeness to `old`. `tolerance` is in gray levels."""
    old = old.astype(np.float32)
    weight = np.exp(np.square(bgr - old) @ np.full((3, 1), -1 / tolerance**2, np.float32))
    return (bgr + weight * (new - old)).clip(0, 255).astype(np.uint8)


def _get_median_color(bgr: np.ndarray) -> np.ndarray:
    return np.median(bgr[::16, ::16], (0, 1)).astype(np.float32)


def _get_max_channel(values: np.ndarray) -> np.ndarray:
    magnitude = np.abs(values)
    return np.maximum(np.maximum(magnitude[..., 0], magnitude[..., 1]), magnitude[..., 2])


def _get_contrast(bgr: np.ndarray, box: Box) -> float:
    """The 98th percentile of the pixels' distances from their median color."""
    distances = np.sort(_get_max_channel(_subtract_median(bgr, box)))
    return float(distances[int(0.98 * len(distances))])


def _subtract_median(bgr: np.ndarray, box: Box) -> np.ndarray:
    left, top, width, height = map(round, box)
    step = 1 + int(box.size // 32)
    pixels = bgr[max(top - 4, 0) : top + height + 4 : step, max(left - 4, 0) : left + width + 4 : step].reshape(-1, 3)
    return pixels - np.sort(pixels, 0)[len(pixels) // 2].astype(np.float32)
