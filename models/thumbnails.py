"""Extracts the JPEG images that a mission stores, so that an operator can review a sighting without the video."""

import math

import numpy as np

from ..schemas.contact import get_thumbnail_box
from ..schemas.detection import Box, Detection
from ..schemas.events import Thumbnail, WindowAnalyzed
from ..schemas.frame_batch import FrameBatch
from ..schemas.image import YuvImage, encode_jpeg, fill_outside_frame

THUMBNAIL_SIDE_PX = 192
THUMBNAIL_QUALITY = 90
PREVIEW_SIDE_PX = 1024
PREVIEW_QUALITY = 70
EMPTY_PREVIEW_INTERVAL = 4  # in windows; lets an operator review water with no detections
MAX_ANIMATED_SIGHTING_COUNT = 6  # a window's best sightings get several thumbnails, which play as an animation
ANIMATION_FRAME_COUNT = 3


def extract_thumbnails(batch: FrameBatch, min_score: float) -> WindowAnalyzed:
    """Returns the window of `batch`, with a frame preview and thumbnails of the sightings that reach `min_score`."""
    window, thumbnails = batch.window, []
    for index, sighting in enumerate(window.sightings):
        if sighting.best.score >= min_score:
            step = math.ceil(len(sighting.detections) / ANIMATION_FRAME_COUNT)
            animated_detections = sighting.detections[::step] if index < MAX_ANIMATED_SIGHTING_COUNT else ()
            thumbnails += [
                Thumbnail(index, detection.frame, _encode_thumbnail(batch, detection, sighting.best.box))
                for detection in sorted({sighting.best, *animated_detections})
            ]
    is_preview_due = window.is_photo or window.sequence % EMPTY_PREVIEW_INTERVAL == 0
    if not (thumbnails or (is_preview_due and batch.images)):
        return WindowAnalyzed(window)
    preview, _ = batch.images[len(batch.images) // 2].get_pyramid_level(PREVIEW_SIDE_PX)
    return WindowAnalyzed(window, tuple(thumbnails), encode_jpeg(preview.to_bgr(), PREVIEW_QUALITY))


def crop_thumbnail(image: YuvImage, box: Box, side_px: int) -> np.ndarray:
    """Returns `box` as a BGR square, with a plain border outside `image`."""
    return fill_outside_frame(image.crop(box, side_px), box, image.width, image.height)


def _encode_thumbnail(batch: FrameBatch, detection: Detection, reference_box: Box) -> bytes:
    crop_box = get_thumbnail_box(detection.box, reference_box)
    # Upscaling adds bytes and no detail, so it is left to the viewer.
    side_px = min(THUMBNAIL_SIDE_PX, 2 * round(crop_box.width / 2))
    return encode_jpeg(crop_thumbnail(batch.get_image(detection.frame), crop_box, side_px), THUMBNAIL_QUALITY)
