"""Reads the dense detector's water, land and sky mask."""

from collections.abc import Sequence
from copy import replace
from dataclasses import dataclass

import cv2
import numpy as np

from ...schemas.detection import Box, Surface
from ...schemas.frame_batch import FrameBatch
from ...schemas.unsearched import UnsearchedReason
from ..image_quality.usable_region import GRID_SHAPE, trace_region
from ..ops.probability import softmax
from .outputs import SURFACE_STRIDE, SurfaceClass
from .views import View

MIN_WATER_FRACTION = 0.05  # of an image that counts as searched


def decode_surfaces(logits: np.ndarray) -> np.ndarray:
    """Returns the probabilities of water, land and sky. A vessel counts as water, as it may be a swimmer."""
    probabilities = softmax(logits.astype(np.float32))
    probabilities[..., SurfaceClass.WATER] += probabilities[..., SurfaceClass.VESSEL]
    return probabilities[..., : SurfaceClass.VESSEL]


@dataclass(frozen=True)
class SurfaceMap:
    probabilities: np.ndarray  # rows, columns, and water, land and sky
    cell_px: float  # in source pixels
    min_water_probability: float

    @classmethod
    def from_logits(cls, overview: View, logits: np.ndarray, min_water_probability: float) -> "SurfaceMap":
        cell_px = SURFACE_STRIDE / overview.zoom
        rows, columns = (max(1, round(length / cell_px)) for length in overview.image.y.shape)
        return cls(decode_surfaces(logits[:rows, :columns]), cell_px, min_water_probability)

    def classify_boxes(self, boxes: Sequence[Box]) -> list[Surface]:
        """A box is on water if a small part of it and its neighborhood is, so that a swimmer at a quay still alerts."""
        if self.probabilities[..., SurfaceClass.WATER].min() >= self.min_water_probability:
            return [Surface.WATER] * len(boxes)
        corners = np.array(boxes, float).reshape(-1, 2, 2).cumsum(axis=1) / self.cell_px + [[-1], [1]]
        bounds = corners.clip(0, np.array(self.probabilities.shape[1::-1]) - 1).astype(int).tolist()
        return [
            self._classify_cells(np.s_[top : bottom + 1, left : right + 1]) for (left, top), (right, bottom) in bounds
        ]

    def _classify_cells(self, region: tuple[slice, slice]) -> Surface:
        water, land, sky = self.probabilities[region].mean(axis=(0, 1)).tolist()
        return Surface.WATER if water >= self.min_water_probability else Surface.SKY if sky > land else Surface.LAND

    def restrict_to_water(self, batch: FrameBatch) -> FrameBatch:
        """Limits the window's usable region to water. A window with almost none does not count as searched."""
        is_water = cv2.blur(self.probabilities[..., SurfaceClass.WATER], (3, 3)) >= self.min_water_probability
        if is_water.all():
            return batch
        if is_water.mean() < MIN_WATER_FRACTION:
            # A partly occluded window keeps that reason, and its usable region would count as searched.
            batch = replace(batch, window=replace(batch.window, usable_region=()))
            return batch.mark_unsearched(UnsearchedReason.LAND)
        window, image = batch.window, batch.images[-1]
        box = window.content_box or Box(0, 0, image.width, image.height)
        # The centers of the cells of the grid that `usable_region` was traced on.
        ys, xs = (
            start + (np.arange(count) + 0.5) * length / count
            for start, length, count in zip(box[1::-1], box[:1:-1], GRID_SHAPE, strict=True)
        )
        indexes = (
            np.minimum(centers // self.cell_px, count - 1).astype(int)
            for centers, count in zip((ys, xs), is_water.shape, strict=True)
        )
        is_usable = is_water[np.ix_(*indexes)]
        if window.usable_region is not None:
            ring = np.array(window.usable_region, np.float32)
            is_usable &= [[len(ring) > 0 and cv2.pointPolygonTest(ring, (x, y), False) > 0 for x in xs] for y in ys]
        return replace(batch, window=replace(window, usable_region=trace_region(is_usable, box)))
