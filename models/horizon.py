"""Finds the far edge of the water as a straight line, and measures the optical flow of the water below it.

The line may be a shore or a breakwater. `geo.horizon_attitude` weighs that against the flow.
"""

import math
from collections.abc import Sequence
from itertools import pairwise

import cv2
import numpy as np

from ..geo.horizon_attitude import build_flow_basis
from ..geo.projection import get_content_box
from ..schemas.detection import Box
from ..schemas.frame_batch import FrameBatch
from ..schemas.horizon import Horizon
from ..schemas.image import YuvImage
from .camera_motion import PATCH_SIDE_PX, WORKING_SIDE_PX, compute_textures, select_key_frames, track_patches

STRIP_COUNT = 12
MAX_ROLL_DEG = 8.0
MAX_ROW_FRACTION = 0.6  # of the image's height; a lower line leaves too little water
BACKGROUND_ROW_COUNT = 12  # below the line, whose mean gradient an edge is compared with
MIN_BACKGROUND_GRADIENT = 0.4  # in gray levels
EDGE_RATIO = 4.0  # of gradient to background, from which a strip counts as an edge in full
MIN_EDGE_FRACTION = 0.75  # of the strips
FLOW_GRID_SHAPE = 10, 6  # columns and rows
MIN_TRACKED_FRACTION = 0.4
OUTLIER_SCALE_PX = 0.7  # of the Cauchy weights, on the working level


def observe_batch_horizon(batch: FrameBatch) -> Horizon | None:
    """Returns the horizon of a video's window whose poses lack an angle. Other windows cost nothing."""
    window, pose = batch.window, batch.window.middle_pose
    if window.is_photo or pose is None or (pose.yaw_deg is not None and pose.pitch_deg is not None):
        return None
    images, times_s = list(batch.images), [frame.time_s for frame in window.frames]
    if batch.previous:
        images, times_s = [batch.previous[0], *images], [batch.previous[1], *times_s]
    return observe_horizon(images, times_s, get_content_box(window))


def observe_horizon(images: Sequence[YuvImage], times_s: Sequence[float], content_box: Box) -> Horizon | None:
    """Returns the line in the last of consecutive `images`, and the flow over all. None if either is not found."""
    if len(images) < 2 or times_s[-1] <= times_s[0] or len({image.y.shape for image in images}) > 1:
        return None
    level, scale = images[-1].get_pyramid_level(WORKING_SIDE_PX)
    box = Box(*(value / scale for value in content_box))
    if min(box.width, box.height) < 4 * PATCH_SIDE_PX or not (line := find_horizon_line(level.get_view(box).y)):
        return None
    row, slope = line[0] + 2 * math.ceil(box.top / 2), line[1]
    center = complex(*box.center)
    columns = np.linspace(-0.44, 0.44, FLOW_GRID_SHAPE[0]) * box.width
    top, bottom = row + slope * columns + PATCH_SIDE_PX / 2, box.top + box.height - PATCH_SIDE_PX / 2
    points = (center.real + columns + 1j * np.linspace(top, bottom, FLOW_GRID_SHAPE[1])).ravel()
    key_frames = [images[index] for index in (0, *select_key_frames(np.array(times_s)))]
    steps = [track_patches(*compute_textures(before, after), points) for before, after in pairwise(key_frames)]
    coefficients = _fit_flow((points - center) / box.width, np.array(steps))
    if coefficients is None:
        return None
    duration_s = times_s[-1] - times_s[0]
    flow = coefficients * len(steps) / box.width / duration_s
    return Horizon((row - center.imag) / box.width, slope, tuple(flow.tolist()), duration_s)


def find_horizon_line(gray: np.ndarray) -> tuple[float, float] | None:
    """Returns the center row and slope of the lowest straight edge that spans `gray`, by a Hough transform.

    The lowest is taken because a skyline and clouds lie above the water's edge.
    """
    height, width = gray.shape
    strips = cv2.resize(gray.astype(np.float32), (STRIP_COUNT, height), interpolation=cv2.INTER_AREA)
    gradient = np.abs(strips[2:] - strips[:-2])  # index i is centered on row i + 1.5
    means_below = cv2.blur(gradient, (1, BACKGROUND_ROW_COUNT), anchor=(0, 0))
    row_count = int(MAX_ROW_FRACTION * height)
    ratios = gradient[:row_count] / np.maximum(means_below[3 : row_count + 3], MIN_BACKGROUND_GRADIENT)
    columns = ((np.arange(STRIP_COUNT) + 0.5) / STRIP_COUNT - 0.5) * width
    max_shift = math.ceil(math.tan(math.radians(MAX_ROLL_DEG)) * width / 2)
    slopes = np.arange(-max_shift, max_shift + 1) * 2 / width
    shifts = np.rint(slopes[:, None] * columns).astype(int) + max_shift
    padded = np.pad(ratios, ((max_shift, max_shift), (0, 0)))
    line_ratios = padded[np.arange(row_count)[:, None, None] + shifts, np.arange(STRIP_COUNT)]  # row, slope, strip
    is_line = np.minimum(line_ratios, EDGE_RATIO).mean(axis=2) >= MIN_EDGE_FRACTION * EDGE_RATIO
    if not is_line.any():
        return None
    # One edge passes in a few adjacent rows and slopes, which are averaged.
    rows, slope_indices = np.nonzero(is_line)
    is_lowest = rows >= rows.max() - 2
    rows, slope_indices = rows[is_lowest], slope_indices[is_lowest]
    weights = np.log1p(line_ratios[rows, slope_indices]).sum(axis=1)
    weights = np.exp((weights - weights.max()) / 2)
    return float(np.average(rows, weights=weights)) + 1.5, float(np.average(slopes[slope_indices], weights=weights))


def _fit_flow(points: np.ndarray, steps: np.ndarray) -> np.ndarray | None:
    """Fits a plane's flow to `steps` (step, point; NaN where lost) by iteratively reweighted least squares."""
    is_tracked = np.isfinite(steps).all(axis=0)
    if is_tracked.mean() < MIN_TRACKED_FRACTION:
        return None
    basis, flow = build_flow_basis(points[is_tracked]), steps[:, is_tracked].mean(axis=0)
    weights, coefficients = np.ones(len(flow)), np.zeros(basis.shape[1])
    for _ in range(4):
        weighted = basis.conj().T * weights
        coefficients = np.linalg.lstsq((weighted @ basis).real, (weighted @ flow).real)[0]
        weights = 1 / (1 + np.abs((flow - basis @ coefficients) / OUTLIER_SCALE_PX) ** 2)
    return coefficients if weights.mean() >= MIN_TRACKED_FRACTION else None
