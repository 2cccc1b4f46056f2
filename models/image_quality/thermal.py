"""Recognizes thermal imagery, on which the detector was not trained."""

import math
import re
from pathlib import PurePath

import cv2
import numpy as np

from ...schemas.image import YuvImage

SENSOR_ASPECT = 5 / 4  # 640×512, 320×256 and 1280×1024
SAMPLE_COUNT = 2000
ANCHOR_COUNT = 40
NEIGHBORHOOD_RADIUS = 16  # in YUV levels
# A palette maps one scalar to color, so its colors lie on a curve. Those of plain sea nearly do, but on a short one,
# whereas a thermal camera's automatic gain uses most of its palette. All are in YUV levels.
MIN_TOTAL_SPAN = 140  # of luma plus chroma
MAX_NATURAL_CHROMA_SPAN = 160
VIVID_CHROMA_SPAN, VIVID_CURVE_DISTANCE = 115, 3.2
MUTED_CHROMA_SPAN, MUTED_CURVE_DISTANCE = 55, 1.6
# DJI's _T and _R, with any waypoint name after them; FLIR's radiometric _R; Autel's IRX_.
_THERMAL_STEM = re.compile(r"_T$|\d_R$|^DJI_[\d_]+_[TR]_|_THRM$|^IRX_\d")


def has_thermal_name(source: str) -> bool:
    """Returns whether the file `source` is named as cameras name their thermal recordings."""
    return bool(_THERMAL_STEM.search(PurePath(source).stem))


def has_thermal_colors(image: YuvImage, is_photo: bool) -> bool:
    """Returns whether `image` has a palette's colors, or none. A gray photo must also have a sensor's shape."""
    has_sensor_aspect = math.isclose(image.width / image.height, SENSOR_ASPECT, rel_tol=0.005)
    step = max(1, math.isqrt(image.u.size // SAMPLE_COUNT))
    blue, red = (plane[::step, ::step].astype(np.int16) - 128 for plane in (image.u, image.v))
    if np.mean((blue > 85) | ((blue > -5) & (red > 12) & (blue + red > 37))) > 0.4:  # ink blue, purple and crimson
        return True
    offsets = _compute_percentile(blue, 50), _compute_percentile(red, 50)
    if max(map(abs, offsets)) < 2 and np.mean((blue == offsets[0]) & (red == offsets[1])) > 0.85:
        return has_sensor_aspect or not is_photo
    chroma_span = math.hypot(_get_span(blue), _get_span(red))
    if chroma_span >= (MUTED_CHROMA_SPAN if has_sensor_aspect else VIVID_CHROMA_SPAN):
        # Fine texture mixes a palette's colors, but leaves more of them than any natural scene has.
        is_unnatural = chroma_span > MAX_NATURAL_CHROMA_SPAN
        return is_unnatural or _measure_curve_distance(image, step, 60) < VIVID_CURVE_DISTANCE
    if chroma_span + _get_span(image.y[:: 2 * step, :: 2 * step]) < MIN_TOTAL_SPAN:
        return False
    if has_sensor_aspect:
        return _measure_curve_distance(image, step, 60) < MUTED_CURVE_DISTANCE
    # Nearly all pixels must conform, since the smoothest alone may be a clear sky.
    return chroma_span >= MUTED_CHROMA_SPAN and _measure_curve_distance(image, step, 90) < MUTED_CURVE_DISTANCE


def _get_span(values: np.ndarray) -> float:
    return _compute_percentile(values, 93) - _compute_percentile(values, 7)


def _compute_percentile(values: np.ndarray, percent: float) -> float:
    """As `np.percentile`, which has several times the overhead on a small array of 8- or 16-bit integers."""
    ordered = np.sort(values, axis=None, kind="stable")
    index, fraction = divmod((len(ordered) - 1) * percent / 100, 1)
    low, high = int(ordered[int(index)]), int(ordered[int(index) + bool(fraction)])
    return low + fraction * (high - low)


def _measure_curve_distance(image: YuvImage, step: int, smoothest_percent: int) -> float:
    """Returns how far the colors of the `smoothest_percent` of pixels lie from a curve, by local PCA."""
    pixels = cv2.merge([cv2.resize(image.y, image.u.shape[::-1], interpolation=cv2.INTER_AREA), image.u, image.v])
    gradient = cv2.morphologyEx(pixels, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))[::step, ::step].max(axis=2)
    # At an edge, chroma subsampling mixes two of the palette's colors into one that is off the curve.
    colors = pixels[::step, ::step][gradient <= _compute_percentile(gradient, smoothest_percent)].astype(np.float64)
    anchors = colors[:: max(1, len(colors) // ANCHOR_COUNT)]
    squared_distances = (anchors**2).sum(axis=1)[:, None] - 2 * anchors @ colors.T + (colors**2).sum(axis=1)
    is_near = squared_distances < NEIGHBORHOOD_RADIUS**2
    weights = is_near / is_near.sum(axis=1, keepdims=True)
    means = weights @ colors
    second_moments = (weights @ (colors[:, :, None] * colors[:, None]).reshape(-1, 9)).reshape(-1, 3, 3)
    covariances = second_moments - means[:, :, None] * means[:, None]
    return float(np.percentile(np.linalg.eigvalsh(covariances)[:, :2].sum(axis=1).clip(0), 70) ** 0.5)
