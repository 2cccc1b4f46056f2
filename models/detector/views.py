"""Chooses what the dense detector sees: overviews of the whole image, and tiles around the best proposals."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from ...geo.similarity_transform import compute_transforms_to_last_frame
from ...schemas.detection import Box, Sighting
from ...schemas.image import YuvImage
from ...schemas.window import Frame
from .config import DetectorConfig
from .decoding import Candidates, decode_object_map
from .outputs import DENSE_STRIDE, INPUT_MULTIPLE

MAX_ZOOM = 2.0
MIN_ZOOM_RATIO = 0.7  # of the zoom that suits an object: a view with less does not resolve it
CONTEXT_FRACTION = 0.15  # of a tile's side: the least distance between a covered proposal and the tile's border


@dataclass(frozen=True)
class View:
    """A region of `image`, scaled by `zoom`. The border is replicated where the region leaves the image."""

    image: YuvImage
    left: float
    top: float
    zoom: float
    shape: tuple[int, int, int]

    @property
    def inner_bounds(self) -> np.ndarray:
        """Left, top, right and bottom in source pixels. A side at the image's own border is infinite."""
        low = np.array([self.left, self.top])
        high = low + np.divide(self.shape[1::-1], self.zoom)
        is_inside = high < (self.image.width - 2, self.image.height - 2)
        return np.concatenate([np.where(low > 0, low, -np.inf), np.where(is_inside, high, np.inf)])

    def contains(self, boxes: np.ndarray, margin_px: float) -> np.ndarray:
        """Returns which rows of `boxes` are at least `margin_px` of the view away from its inner bounds."""
        bounds, margin = self.inner_bounds, margin_px / self.zoom
        is_within = (boxes[:, :2] - margin >= bounds[:2]) & (boxes[:, :2] + boxes[:, 2:] + margin <= bounds[2:])
        return is_within.all(axis=1)

    def write_to(self, buffer: np.ndarray) -> None:
        level, factor = self.image, 1
        while 2 * factor * self.zoom <= 1.3 and min(level.width, level.height) >= 8:  # as in training
            level, factor = level.half, 2 * factor
        planes = (level.y, 1), (level.u, 2), (level.v, 2)
        buffer[:] = YuvImage(*(self._resample(plane, factor, subsampling) for plane, subsampling in planes)).to_bgr()

    def _resample(self, plane: np.ndarray, factor: int, subsampling: int) -> np.ndarray:
        step, (left, top) = 1 / (self.zoom * factor), np.divide([self.left, self.top], factor * subsampling)
        matrix = np.array([[step, 0, left + (step - 1) / 2], [0, step, top + (step - 1) / 2]])
        size, flags = (self.shape[1] // subsampling, self.shape[0] // subsampling), cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(plane, matrix, size, flags=flags | cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def build_overview(image: YuvImage, side_px: int) -> View:
    """Returns the whole image, reduced until its longer side is at most `side_px`."""
    zoom = min(1, side_px / max(image.width, image.height))
    height, width = (
        INPUT_MULTIPLE * math.ceil(length * zoom / INPUT_MULTIPLE - 1e-6) for length in (image.height, image.width)
    )
    return View(image, 0, 0, zoom, (height, width, 3))


def decode_view(view: View, objects: np.ndarray, config: DetectorConfig) -> Candidates:
    """Returns boxes in source pixels, but none that a tile's border cuts or that a reduced view shows too small."""
    found = decode_object_map(objects, DENSE_STRIDE, config.min_dense_score)
    is_resolved = (found.sizes >= config.min_object_px) | (view.zoom >= MIN_ZOOM_RATIO)
    found = found.transform(1 / view.zoom, view.left, view.top)
    is_in_image = (found.centers < (view.image.width, view.image.height)).all(axis=1)
    return found.select(is_resolved & is_in_image & view.contains(found.boxes, DENSE_STRIDE))


def project_to_last_frame(sightings: Sequence[Sighting], frames: Sequence[Frame]) -> list[Box]:
    """Returns each sighting's box in the window's last frame, which is the one that views show."""
    to_last_frame, _ = compute_transforms_to_last_frame(frames)
    detections = [sighting.detections[-1] for sighting in sightings]
    centers = (to_last_frame[detection.frame](complex(*detection.box.center)) for detection in detections)
    return [
        Box.from_center(center.real, center.imag, *detection.box[2:])
        for center, detection in zip(centers, detections, strict=True)
    ]


def select_tiles(
    overview: View, proposals: Sequence[Box], needs_tile: np.ndarray, max_tiles: int, config: DetectorConfig
) -> tuple[list[View], np.ndarray]:
    """Covers the `proposals` that `needs_tile` marks, in order. Also returns which of them all a view covers.

    A view covers a proposal that it shows with context around it, at no less than the zoom that the proposal needs.
    """
    boxes, side = np.array(proposals, float).reshape(-1, 4), config.tile_side_px
    sizes, lengths = np.sqrt(boxes[:, 2] * boxes[:, 3]).clip(1), boxes[:, 2:].max(axis=1).clip(1)
    zooms = np.minimum((config.min_object_px / sizes).clip(1, MAX_ZOOM), config.max_object_px / lengths)
    min_zooms = MIN_ZOOM_RATIO * zooms
    is_covered, tiles = min_zooms <= overview.zoom, []
    image_size = np.array([overview.image.width, overview.image.height])
    while len(tiles) < max_tiles and (is_pending := needs_tile & ~is_covered).any():
        index = int(is_pending.argmax())
        extent = side / zooms[index]
        corner = (boxes[index, :2] + (boxes[index, 2:] - extent) / 2).clip(0, (image_size - extent).clip(0))
        left, top = (2 * np.ceil(corner / 2)).tolist()  # even, so that a zoom of 1 copies pixels exactly
        tiles.append(tile := View(overview.image, left, top, float(zooms[index]), (side, side, 3)))
        is_covered |= tile.contains(boxes, CONTEXT_FRACTION * side) & (min_zooms <= tile.zoom)
        is_covered[index] = True
    return tiles, is_covered
