"""Measures the clutter, sharpness and contrast of an image, from a grid of patches at full resolution."""

import cv2
import numpy as np

from ...schemas.image import YuvImage
from ...schemas.window import ImageConditions

PATCH_SIDE_PX = 64
GRID_SHAPE = 4, 6
MARGIN_PX = 6  # of a patch, which its neighbors in the mosaic affect
NOISE_LEVEL = 0.5  # gray levels; keeps the sharpness of a featureless image finite
SHARP_RATIO = 2.0  # of the Laplacian to the clutter, in a sharp image
# Haze raises the dark channel, the lowest of B, G and R (He, Sun and Tang 2009), which is low in clear water.
CLEAR_DARK_CHANNEL, AIRLIGHT_LEVEL = 70, 220
MIN_DAYLIGHT_LUMA, BLACK_LUMA = 50, 16  # deep water is dark in full daylight, so only a lower luma means poor light
CONTRAST_SAMPLE_SIDE_PX = 64


def measure_conditions(image: YuvImage) -> ImageConditions:
    """Returns the conditions of the whole of `image`. Its cost does not depend on the image's size."""
    side = min(PATCH_SIDE_PX, *image.y.shape)
    tops, lefts = (
        ((np.arange(count) + 0.5) / count * (length - side)).astype(int)
        for count, length in zip(GRID_SHAPE, image.y.shape, strict=True)
    )
    mosaic = np.vstack([image.y[top : top + side, left : left + side] for top in tops for left in lefts])
    luma, interior = mosaic.astype(np.float32), slice(min(MARGIN_PX, side // 4), -min(MARGIN_PX, side // 4) or None)

    def compute_rms(response: np.ndarray) -> float:
        return float(np.sqrt(np.square(response.reshape(-1, side, side)[:, interior, interior]).mean()))

    clutter = compute_rms(cv2.blur(luma, (3, 3)) - cv2.blur(luma, (13, 13)))
    sharpness = (compute_rms(cv2.Laplacian(luma, cv2.CV_32F)) + NOISE_LEVEL) / (SHARP_RATIO * clutter + NOISE_LEVEL)
    return ImageConditions(round(clutter, 2), round(sharpness, 2), round(_measure_contrast(image), 2))


def _measure_contrast(image: YuvImage) -> float:
    step = max(1, min(image.y.shape) // CONTRAST_SAMPLE_SIDE_PX)
    rows, columns = (length // step * step for length in image.u.shape)
    chroma = (plane[:rows:step, :columns:step] for plane in (image.u, image.v))
    sample = YuvImage(image.y[: 2 * rows : step, : 2 * columns : step], *chroma)
    dark_channel = np.percentile(np.minimum.reduce(cv2.split(sample.to_bgr())), 2)
    transmission = (AIRLIGHT_LEVEL - dark_channel) / (AIRLIGHT_LEVEL - CLEAR_DARK_CHANNEL)
    illumination = (np.percentile(sample.y, 90) - BLACK_LUMA) / (MIN_DAYLIGHT_LUMA - BLACK_LUMA)
    return float(np.clip(min(transmission, illumination), 0, 1))
