"""The published detectors: the classifier on 128×128 tiles, and the region thresholds on whole frames."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from ...schemas.dataset import TILE_PX
from ...schemas.detection import Box, Detection
from ...schemas.frame_batch import FrameBatch
from ...schemas.image import YuvImage
from ..ops.probability import sigmoid
from ..regions import PUBLISHED_THRESHOLDS, find_polygons
from ..runtime.engine import Engine

REGION_SCORE = 0.84  # the region detector is binary, so its score is its published precision
FULL_RANGE_LUT = ((np.arange(256) - 16) * 255 / 219).round().clip(0, 255).astype(np.uint8)


@dataclass(frozen=True)
class GrayTile:
    gray: np.ndarray
    shape = TILE_PX, TILE_PX, 1

    def write_to(self, buffer: np.ndarray) -> None:
        buffer[:] = self.gray.reshape(self.shape)


def to_full_range_gray(image: YuvImage) -> np.ndarray:
    """Converts video luma (16 to 235) to the full range (0 to 255) that classifiers are trained on."""
    return cv2.LUT(image.y, FULL_RANGE_LUT)


def split_into_tiles(gray: np.ndarray) -> list[tuple[Box, GrayTile]]:
    """Returns tiles that cover every pixel. They overlap slightly where 128 does not divide a side."""
    height, width = gray.shape
    gray = pad_to_tile(gray)
    return [
        (
            Box(left, top, min(TILE_PX, width), min(TILE_PX, height)),
            GrayTile(gray[top : top + TILE_PX, left : left + TILE_PX]),
        )
        for top in _compute_tile_offsets(gray.shape[0])
        for left in _compute_tile_offsets(gray.shape[1])
    ]


def compute_score(logit: np.ndarray) -> float:
    return float(sigmoid(logit.item()))


def classify_tiles(batch: FrameBatch, classifier: Engine, threshold: float) -> FrameBatch:
    """Adds one detection for each tile whose score is at least `threshold`."""
    tiles = [
        (frame.number, box, tile)
        for frame, image in zip(batch.window.frames, batch.images, strict=True)
        for box, tile in split_into_tiles(to_full_range_gray(image))
    ]
    scores = map(compute_score, classifier([tile for *_, tile in tiles]))
    scored = [Detection(frame, box, score, "object") for (frame, box, _), score in zip(tiles, scores, strict=True)]
    return batch.with_detections([detection for detection in scored if detection.score >= threshold])


def find_published_regions(batch: FrameBatch) -> FrameBatch:
    return batch.with_detections(
        [
            Detection(frame.number, Box(*cv2.boundingRect(polygon)), REGION_SCORE, "object", "region")
            for frame, image in zip(batch.window.frames, batch.images, strict=True)
            for polygon in find_polygons(to_full_range_gray(image), PUBLISHED_THRESHOLDS)
        ]
    )


def _compute_tile_offsets(length: int) -> list[int]:
    return np.linspace(0, length - TILE_PX, math.ceil(length / TILE_PX)).round().astype(int).tolist()


def pad_to_tile(pixels: np.ndarray) -> np.ndarray:
    bottom, right = (max(TILE_PX - side, 0) for side in pixels.shape[:2])
    return cv2.copyMakeBorder(pixels, 0, bottom, 0, right, cv2.BORDER_REPLICATE) if bottom or right else pixels
