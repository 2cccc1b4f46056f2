"""Warps a sprite onto a frame."""

import math

import cv2
import numpy as np


def warp_onto(
    frame: np.ndarray, image: np.ndarray, center: np.ndarray, linear: np.ndarray
) -> tuple[np.ndarray, np.ndarray] | None:
    """Returns the view of `frame` that `image` covers and `image` warped to that view, or None if there is no overlap.

    `linear` is the 2×2 transform from image pixels to frame pixels. The image's center maps to `center`.
    """
    half_size = np.array(image.shape[1::-1]) / 2
    (x, y), (extent_x, extent_y) = center.tolist(), (np.abs(linear) @ half_size + 1).tolist()
    left, right = max(0, math.floor(x - extent_x)), min(frame.shape[1], math.ceil(x + extent_x))
    top, bottom = max(0, math.floor(y - extent_y)), min(frame.shape[0], math.ceil(y + extent_y))
    if left >= right or top >= bottom:
        return None
    # OpenCV counts from the center of the first pixel. 2× supersampling prevents aliasing of thin features.
    offset = 2 * (center - (left, top) - linear @ (half_size - 0.5)) - 0.5
    supersampled = cv2.warpAffine(
        image, np.column_stack([2 * linear, offset]), (2 * (right - left), 2 * (bottom - top))
    )
    return frame[top:bottom, left:right], cv2.resize(
        supersampled, (right - left, bottom - top), interpolation=cv2.INTER_AREA
    )
