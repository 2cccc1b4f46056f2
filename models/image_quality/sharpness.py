"""Blur measurement: the strongest fine detail of a luma plane, relative to its strongest coarse detail.

Defocus, motion blur and upscaling keep coarse shapes and remove fine detail. Calm water has neither, and passes.
"""

import math

import cv2
import numpy as np

from ...schemas.image import YuvImage
from ...schemas.unsearched import UnsearchedReason

PYRAMID_LEVEL_COUNT = 6
BORDER_FRACTION = 0.15  # of each side: where flight data is drawn
COARSE_LEVELS = slice(2, 5)
MIN_LEVEL_SIDE_PX = 8
BAND_HEIGHT_PX = 48
# Laplacian response from which an edge may be burnt-in text or a crosshair, which stay sharp over a blurred scene.
OVERLAY_LUMA_RESPONSE, OVERLAY_CHROMA_RESPONSE = 70, 40
OVERLAY_WHITE_LEVEL = 228
MAX_OVERLAY_FRACTION = 0.5  # with more of the image near such edges, they are the scene's own
MIN_COARSE_RESPONSE = 16  # below it, the image has no shapes by which to measure blur
NOISE_RESPONSE = 12  # what compression alone leaves
MIN_SHARPNESS = 0.2  # at level 0; about 1.5 px of Gaussian blur
MIN_DIRECTIONAL_SHARPNESS = 0.35  # at level 1, in the direction with the least detail
# Motion blur leaves streaks, which leak into the directional kernel. Waves at a low angle are streaks too, but level.
MAX_STREAK_ISOTROPY, MIN_STREAKED_SHARPNESS = 0.25, 0.54
MAX_HORIZON_ANGLE = math.radians(15)
_SECOND_DERIVATIVE, _FIRST_DERIVATIVE, _SMOOTHING = np.array([[1, -2, 1], [-1 / 2, 0, 1 / 2], [1 / 6, 4 / 6, 1 / 6]])


def find_overlay_mask(image: YuvImage, luma_laplacian: np.ndarray) -> np.ndarray:
    """Returns a uint8 mask that is 1 near every edge that is sharp enough to have been drawn on `image`."""
    blue, red = (cv2.convertScaleAbs(cv2.Laplacian(plane, cv2.CV_16S)) for plane in (image.u, image.v))
    # NumPy compares contiguous arrays with integers many times faster than strided ones, or with floats.
    luma = cv2.dilate(cv2.convertScaleAbs(luma_laplacian), np.ones((2, 2), np.uint8))[1::2, 1::2].copy()
    is_white = image.y[::2, ::2].copy() >= OVERLAY_WHITE_LEVEL
    is_white_edge = is_white & (luma > OVERLAY_LUMA_RESPONSE // 2)  # on a pale scene
    is_edge = (luma > OVERLAY_LUMA_RESPONSE) | (cv2.max(blue, red) > OVERLAY_CHROMA_RESPONSE) | is_white_edge
    mask = cv2.dilate(is_edge.view(np.uint8), np.ones((7, 7), np.uint8))
    return cv2.resize(mask, image.y.shape[::-1], interpolation=cv2.INTER_NEAREST)


def get_sharpness_failure(
    luma: np.ndarray, laplacian: np.ndarray, excluded: np.ndarray, larger_luma: np.ndarray | None = None
) -> UnsearchedReason | None:
    """Checks `luma` for blur, in all directions or in one, outside the uint8 mask `excluded`.

    `laplacian` is that of `luma`, as int16. `larger_luma` is the same image at twice the size. If it has no more
    detail, it was upscaled.
    """
    levels = _build_pyramid(luma, excluded)
    laplacians = [cv2.Laplacian(level, cv2.CV_16S) if index else laplacian for index, (level, _) in enumerate(levels)]
    peaks = [cv2.norm(response, cv2.NORM_INF, mask) for response, (_, mask) in zip(laplacians, levels, strict=True)]
    # A wet or fogged lens can leave the border sharp.
    middle_peaks = [
        cv2.norm(crop_border(response), cv2.NORM_INF, crop_border(mask))
        for response, (_, mask) in zip(laplacians, levels, strict=True)
    ]
    if _lacks_detail(peaks) or _lacks_detail(middle_peaks):
        return UnsearchedReason.BLURRED
    coarse = max(peaks[COARSE_LEVELS], default=0)
    if coarse < MIN_COARSE_RESPONSE:
        return None
    if peaks[0] < MIN_SHARPNESS * coarse:
        return UnsearchedReason.BLURRED
    angle = _estimate_smoothest_angle(laplacians[1] * levels[1][1])
    kernel = _make_directional_kernel(angle)
    directional_peaks = [
        cv2.norm(cv2.filter2D(level, cv2.CV_16S, kernel), cv2.NORM_INF, mask) for level, mask in levels[1:5]
    ]
    is_streaked = directional_peaks[0] < MAX_STREAK_ISOTROPY * peaks[1] and abs(math.sin(angle)) > math.sin(
        MAX_HORIZON_ANGLE
    )
    min_sharpness = MIN_STREAKED_SHARPNESS if is_streaked else MIN_DIRECTIONAL_SHARPNESS
    if max(directional_peaks[1:]) >= MIN_COARSE_RESPONSE / 2 and directional_peaks[0] < min_sharpness * max(
        directional_peaks[1:]
    ):
        return UnsearchedReason.BLURRED
    if larger_luma is not None and not _has_response(larger_luma, levels[0][1], MIN_SHARPNESS * max(peaks[1:3])):
        return UnsearchedReason.LOW_RESOLUTION
    return None


def crop_border(plane: np.ndarray) -> np.ndarray:
    """Returns the middle of `plane`."""
    rows, columns = (int(BORDER_FRACTION * side) for side in plane.shape)
    return plane[rows : len(plane) - rows, columns : plane.shape[1] - columns]


def _lacks_detail(peaks: list[float]) -> bool:
    """Returns whether level 1 has little detail beside levels 3 and up, given each level's peak response."""
    coarse = max(peaks[3:], default=0)
    return coarse >= MIN_COARSE_RESPONSE and peaks[1] < max(MIN_SHARPNESS * coarse, NOISE_RESPONSE)


def _build_pyramid(luma: np.ndarray, excluded: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    """Returns each level with the mask of its pixels whose 3×3 neighborhood is inside the image and not excluded."""
    levels, excluded = [], excluded * np.uint8(255)
    while len(levels) < PYRAMID_LEVEL_COUNT and min(luma.shape) >= MIN_LEVEL_SIDE_PX:
        grown = cv2.dilate(excluded, np.ones((3, 3), np.uint8), borderType=cv2.BORDER_CONSTANT, borderValue=(1,))
        levels.append((luma, (grown == 0).view(np.uint8)))
        luma, excluded = _reduce(luma, 2), _reduce(excluded, 2)
    return levels


def _has_response(luma: np.ndarray, half_size_mask: np.ndarray, threshold: float) -> bool:
    """Returns whether the Laplacian reaches `threshold` inside the mask. A sharp image needs only one band of rows."""
    for top in reversed(range(0, len(half_size_mask), BAND_HEIGHT_PX)):
        mask = cv2.resize(half_size_mask[top : top + BAND_HEIGHT_PX], None, fx=2, fy=2, interpolation=cv2.INTER_NEAREST)
        response = cv2.Laplacian(luma[2 * top : 2 * top + len(mask), : mask.shape[1]], cv2.CV_16S)
        if cv2.norm(response[1:-1], cv2.NORM_INF, mask[1:-1]) >= threshold:
            return True
    return False


def _estimate_smoothest_angle(detail: np.ndarray) -> float:
    """Returns the angle in radians of the structure tensor's minor axis, along which motion blur runs."""
    detail = detail.astype(np.float32)
    dx, dy = (cv2.Scharr(detail, cv2.CV_32F, *order).ravel() for order in ((1, 0), (0, 1)))
    # Not `@`: for vectors this long, BLAS wakes its threads, which costs more than the product.
    xy, xx, yy = (float(np.einsum("i,i", *pair)) for pair in ((dx, dy), (dx, dx), (dy, dy)))
    return (math.atan2(2 * xy, xx - yy) + math.pi) / 2


def _make_directional_kernel(angle: float) -> np.ndarray:
    """Returns the 3×3 kernel of the second derivative at `angle` radians from the x axis."""
    cos, sin = math.cos(angle), math.sin(angle)
    horizontal = np.outer(_SMOOTHING, _SECOND_DERIVATIVE)
    mixed = np.outer(_FIRST_DERIVATIVE, _FIRST_DERIVATIVE)
    return cos * cos * horizontal + 2 * cos * sin * mixed + sin * sin * horizontal.T


def _reduce(plane: np.ndarray, factor: int) -> np.ndarray:
    rows, columns = (side // factor for side in plane.shape)
    return cv2.resize(plane[: factor * rows, : factor * columns], (columns, rows), interpolation=cv2.INTER_AREA)
