"""Splits an image's pyramid into the tiles that the fusion network takes."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from ...schemas.image import YuvImage
from .outputs import FUSION_STRIDE, INPUT_MULTIPLE, PATCH_BYTES

MARGIN_PX = 64  # a tile's context beyond its core; more than half the fusion network's largest box
MAX_SIDE_PX = 2048
MIN_LEVEL_SIDE_PX = 40  # a level's longer side; the fusion network sees all of an object that fills such a level


@dataclass(frozen=True)
class Tile:
    """Part of one pyramid level. Its pixels are copied only when an engine builds a batch, on that engine's thread."""

    level: YuvImage
    factor: int  # source pixels for each pixel of the level
    columns: range
    rows: range
    core: tuple[float, float, float, float]  # left, top, right, bottom: the box centers that belong to this tile

    @property
    def shape(self) -> tuple[int, int, int]:
        return len(self.rows) // FUSION_STRIDE, len(self.columns) // FUSION_STRIDE, PATCH_BYTES

    def write_to(self, buffer: np.ndarray) -> None:
        """Writes the decoder's own bytes, each 8×8 patch as one cell: luma, then chroma. That suits 8-bit inference."""
        # Only the last row of patches can extend past the image, and padding it alone saves a copy of the rest.
        last = (min(self.rows.stop, self.level.height) - 1 - self.rows.start) // FUSION_STRIDE
        if last:
            self._write_rows(self.rows[: last * FUSION_STRIDE], buffer[:last])
        self._write_rows(self.rows[last * FUSION_STRIDE :], buffer[last:])

    def _write_rows(self, rows: range, buffer: np.ndarray) -> None:
        luma = _crop_plane(self.level.y, rows, self.columns, 1)
        chroma = cv2.merge([_crop_plane(plane, rows, self.columns, 2) for plane in (self.level.u, self.level.v)])
        # A row of a patch is eight bytes, which are copied faster as one integer.
        patches = buffer.view(np.uint64)
        for plane, part in ((luma, patches[..., :FUSION_STRIDE]), (chroma, patches[..., FUSION_STRIDE:])):
            part[:] = plane.reshape(len(buffer), -1, buffer.shape[1], 8).view(np.uint64)[..., 0].transpose(0, 2, 1)


def split_image(image: YuvImage, skips_half: bool) -> list[Tile]:
    """Returns the tiles of every pyramid level. `skips_half` omits the half-size level, a fifth of the work."""
    return [
        Tile(level, factor, columns, rows, (left, top, right, bottom))
        for factor, level in _iterate_pyramid(image)
        if not (skips_half and factor == 2)
        for rows, top, bottom in _split_axis(level.height)
        for columns, left, right in _split_axis(level.width)
    ]


def _iterate_pyramid(level: YuvImage) -> Iterator[tuple[int, YuvImage]]:
    for octave in itertools.count():
        yield 2**octave, level
        if max(level.width, level.height) < 2 * MIN_LEVEL_SIDE_PX or min(level.width, level.height) < 16:
            return
        level = level.half


def _split_axis(length: int) -> Iterator[tuple[range, float, float]]:
    """Yields equal overlapping ranges, each with the start and stop of its core."""
    cell_count = math.ceil(length / INPUT_MULTIPLE)
    tile_count = 1 if length <= MAX_SIDE_PX else math.ceil(length / (MAX_SIDE_PX - 2 * MARGIN_PX))
    seams = [round(cell_count * index / tile_count) * INPUT_MULTIPLE for index in range(tile_count + 1)]
    for start, stop in itertools.pairwise(seams):
        span = range(max(start - MARGIN_PX, 0), min(stop + MARGIN_PX, seams[-1]))
        # Cores overlap by 4 px. Otherwise each tile could put a center near the seam on the other's side.
        yield span, start - 4 if start else -math.inf, stop + 4 if stop < length else length + 4


def _crop_plane(plane: np.ndarray, rows: range, columns: range, step: int) -> np.ndarray:
    part = plane[rows.start // step : rows.stop // step, columns.start // step : columns.stop // step]
    below, right = len(rows) // step - part.shape[0], len(columns) // step - part.shape[1]
    return cv2.copyMakeBorder(part, 0, below, 0, right, cv2.BORDER_REPLICATE) if below or right else part
