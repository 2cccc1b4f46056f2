"""Assesses whether, and where, a window's images were good enough to detect a swimmer."""

import math
from copy import replace
from typing import NamedTuple

import cv2
import numpy as np

from ...geo.range_limit import apply_range_limit
from ...schemas.detection import Box
from ...schemas.frame_batch import FrameBatch
from ...schemas.image import YuvImage
from ...schemas.pose import Pose
from ...schemas.unsearched import UnsearchedReason
from .conditions import measure_conditions
from .sharpness import MAX_OVERLAY_FRACTION, crop_border, find_overlay_mask, get_sharpness_failure
from .thermal import has_thermal_colors, has_thermal_name
from .usable_region import classify_cells, find_content_box, trace_region

WORKING_SIDE_PX = 1200
DARK_LEVEL, DARK_FRACTION = 32, 0.95  # video range: black is 16 and white 235
OVEREXPOSED_LEVEL, OVEREXPOSED_FRACTION = 232, 0.75
BLANK_RANGE = 2
GRAY_CHROMA, GRAY_BLANK_RANGE = 5, 12
HAZE_LEVEL, HAZE_RANGE = 140, 32
MIN_SCENE_FRACTION = 0.75  # with more of the middle near sharp edges, the scene has contrast of its own
MIN_FLAT_FRACTION, MAX_NATURAL_FRACTION = 0.55, 0.1  # of a synthetic image
MIN_STATIC_DEVIATION, MAX_STATIC_RETENTION = 20, 0.25  # of random noise: its luma deviation, and what 8×8 means retain
MIN_CONTENT_SCALE = 0.7  # of the frame's width or height
MIN_REPORTED_COVER = 0.2  # of the content box; a smaller cover is only excluded from coverage


class ImageQuality(NamedTuple):
    """The assessment of one image."""

    failure: UnsearchedReason | None  # OCCLUDED leaves `usable_cells` searched; any other, none of the image
    content_box: Box | None  # the camera's image inside bars; None for the whole frame
    usable_cells: np.ndarray  # Boolean grid over the content box, for `usable_region.trace_region`


def assess_frame_batch(batch: FrameBatch) -> FrameBatch:
    """Sets the window's `content_box` and `usable_region`, and marks it if it does not count as searched."""
    if not batch.images:
        return batch
    window = batch.window
    image = batch.images[-1]
    may_show_sky = _may_show_sky(window.middle_pose, image)
    quality = assess_image_quality(image, window.is_photo, may_show_sky)
    if quality.failure and len(batch.images) > 1:  # one good frame at either end is enough for half a second
        first_quality = assess_image_quality(batch.images[0], window.is_photo, may_show_sky)
        quality = quality if first_quality.failure else first_quality
    content_box = quality.content_box or Box(0, 0, image.width, image.height)

    failure, detail = quality.failure, None
    if has_thermal_name(window.source):
        failure, detail = UnsearchedReason.THERMAL, "its name marks it as thermal"
    is_partial = failure in (None, UnsearchedReason.OCCLUDED) and not quality.usable_cells.all()
    region = trace_region(quality.usable_cells, content_box) if is_partial else None
    window = replace(window, content_box=quality.content_box, usable_region=region)
    window = replace(window, conditions=measure_conditions(image.get_view(content_box)))
    batch = replace(batch, window=window).mark_unsearched(failure, detail)
    return replace(batch, window=apply_range_limit(batch.window))


def assess_image_quality(image: YuvImage, is_photo: bool = False, may_show_sky: bool = True) -> ImageQuality:
    """Assesses `image`. With `may_show_sky`, a smooth, light area above the scene is not taken for a cover."""
    content_box = find_content_box(image)
    content = image.get_view(content_box) if content_box else image
    level = content.get_pyramid_level(WORKING_SIDE_PX)[0]
    quarter_level = level.get_pyramid_level(max(level.y.shape) // 4)[0]
    cells = classify_cells(quarter_level, may_show_sky)
    usable_cells = ~(cells.covered | cells.clipped)
    laplacian = cv2.Laplacian(level.y, cv2.CV_16S)
    overlay = find_overlay_mask(level, laplacian)

    def get_failure() -> UnsearchedReason | None:
        failure = _get_exposure_failure(quarter_level, overlay)
        if failure in (None, UnsearchedReason.BLANK) and (
            _is_synthetic(quarter_level.y) or _is_static_noise(level.y, quarter_level.y)
        ):
            return UnsearchedReason.NO_SIGNAL
        if failure:
            return failure
        if not usable_cells.any():
            return UnsearchedReason.BLANK
        if max(content.width / image.width, content.height / image.height) < MIN_CONTENT_SCALE:
            return UnsearchedReason.LOW_RESOLUTION
        if has_thermal_colors(level, is_photo):
            return UnsearchedReason.THERMAL
        if cv2.countNonZero(overlay) < MAX_OVERLAY_FRACTION * overlay.size:
            excluded = overlay
            if cells.covered.any():
                covered = cells.covered.view(np.uint8)
                excluded = overlay | cv2.resize(covered, overlay.shape[::-1], interpolation=cv2.INTER_NEAREST)
            larger_luma = None if level is content else content.get_pyramid_level(2 * max(level.y.shape) + 3)[0].y
            if failure := get_sharpness_failure(level.y, laplacian, excluded, larger_luma):
                return failure
        return UnsearchedReason.OCCLUDED if cells.covered.mean() >= MIN_REPORTED_COVER else None

    return ImageQuality(get_failure(), content_box, usable_cells)


def _may_show_sky(pose: Pose | None, image: YuvImage) -> bool:
    if pose is None or pose.pitch_deg is None or not pose.fov_deg:
        return True
    half_diagonal = math.tan(math.radians(pose.fov_deg) / 2) * math.hypot(1, image.height / image.width)
    return pose.pitch_deg + math.degrees(math.atan(half_diagonal)) > -5


def _get_exposure_failure(thumbnail: YuvImage, overlay: np.ndarray) -> UnsearchedReason | None:
    """Checks the light and contrast of the middle of `thumbnail`. Contrast under the mask `overlay` does not count."""
    luma = crop_border(thumbnail.y)
    if np.mean(luma[len(luma) // 2 :] <= DARK_LEVEL) > DARK_FRACTION:  # the sky may still be light
        return UnsearchedReason.TOO_DARK
    if np.mean(luma >= OVEREXPOSED_LEVEL) > OVEREXPOSED_FRACTION:
        return UnsearchedReason.OVEREXPOSED
    is_scene = crop_border(cv2.resize(overlay, thumbnail.y.shape[::-1], interpolation=cv2.INTER_NEAREST)) == 0
    if is_scene.mean() < MIN_SCENE_FRACTION:
        return None
    low, high, *_ = cv2.minMaxLoc(luma, is_scene.view(np.uint8))
    if low > HAZE_LEVEL and BLANK_RANGE < high - low < HAZE_RANGE:  # pale glassy water looks the same
        return UnsearchedReason.HAZY
    chroma = max(
        abs(value - 128) for plane in (thumbnail.u, thumbnail.v) for value in cv2.minMaxLoc(crop_border(plane))[:2]
    )
    is_blank = high - low <= (GRAY_BLANK_RANGE if chroma < GRAY_CHROMA else BLANK_RANGE)  # as dim fog or a noisy night
    return UnsearchedReason.BLANK if is_blank else None


def _is_synthetic(luma: np.ndarray) -> bool:
    """Returns whether `luma` is made of exactly constant areas, as a test pattern or a message screen is."""
    is_flat = cv2.morphologyEx(luma, cv2.MORPH_GRADIENT, np.ones((5, 5), np.uint8)) == 0
    if is_flat.mean() < MIN_FLAT_FRACTION or np.ptp(luma) <= GRAY_BLANK_RANGE:
        return False
    side = max(luma.shape) // 10 | 1
    return bool(
        np.mean(cv2.dilate(is_flat.view(np.uint8), np.ones((side, side), np.uint8)) == 0) < MAX_NATURAL_FRACTION
    )


def _is_static_noise(luma: np.ndarray, quarter_luma: np.ndarray) -> bool:
    """Returns whether `luma` is strong noise with no larger structure, as from an analog receiver with no signal."""
    eighth_luma = cv2.blur(quarter_luma, (2, 2))
    deviation, coarse_deviation = (cv2.meanStdDev(crop_border(plane))[1].item() for plane in (luma, eighth_luma))
    return deviation > MIN_STATIC_DEVIATION and coarse_deviation < MAX_STATIC_RETENTION * deviation
