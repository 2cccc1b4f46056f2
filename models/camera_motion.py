"""Estimates camera motion from the water's texture, by Lucas-Kanade optical flow and RANSAC.

The patches lie on a fixed grid. Corners would be the usual choice, but at sea the strongest corners are boats and
burnt-in text, neither of which moves with the water.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import cv2
import numpy as np

from ..geo.similarity_transform import SimilarityTransform
from ..schemas.image import YuvImage
from ..schemas.window import Motion

WORKING_SIDE_PX = 320  # ripples finer than this pyramid level do not persist from one frame to the next
ESTIMATES_PER_S = 6
GRID_SHAPE = 8, 5  # patches along the long and the short side
PATCH_SIDE_PX = 16
INLIER_THRESHOLD_PX = 1.5  # on the working level
MAX_PATCH_ERROR = 50  # mean difference between a patch and its match; unrelated water differs by about 60
MIN_INLIER_FRACTION = 0.4
MIN_INLIER_COUNT = 8
FAST_ZOOM_FACTOR = 1.15  # between two estimates
MAX_ZOOM_FACTOR = 1.6
HIGH_PASS_KERNEL_SHAPE = 17, 17
MIN_OVERLAY_CONTRAST = 24


def estimate_motion(
    images: Sequence[YuvImage], times_s: Sequence[float], previous: tuple[YuvImage, float] | None
) -> list[Motion]:
    """Returns the camera motion into each of `images` from the image before it.

    `previous` is the image before the first, with its time in seconds. Without it the first motion is unreliable.
    """
    if not images:
        return []
    if previous is None:
        return [Motion(), *estimate_motion(images[1:], times_s[1:], (images[0], times_s[0]))]
    all_images, all_times_s = [previous[0], *images], np.array([previous[1], *times_s])
    motions: list[Motion] = []
    start, before, transform = 0, _apply_high_pass(all_images[0]), None
    for end in select_key_frames(all_times_s):
        after = _apply_high_pass(all_images[end])
        has_same_size = all_images[start].y.shape == all_images[end].y.shape
        transform = _register_images(before, after, transform) if has_same_size else None
        if transform is None:  # unreliable, but a stream that changes its resolution still shows the same water
            image_pairs = pairwise(all_images[start : end + 1])
            motions += [Motion(SimilarityTransform(new.width / old.width).affine) for old, new in image_pairs]
        else:
            total = _scale_to_source(transform, all_images[end].get_pyramid_level(WORKING_SIDE_PX)[1])
            steps_s = np.maximum(np.diff(all_times_s[start : end + 1]), 1e-6)
            fractions = (steps_s / steps_s.sum()).tolist()
            motions += [Motion(total.interpolate(fraction).affine, is_reliable=True) for fraction in fractions]
        start, before = end, after
    return motions


def select_key_frames(times_s: np.ndarray) -> list[int]:
    """Returns the index at which each estimate ends. The last frame is included, as the next window starts from it."""
    step_count = len(times_s) - 1
    estimate_count = int(np.clip(round(abs(times_s[-1] - times_s[0]) * ESTIMATES_PER_S), 1, step_count))
    return [round(step_count * (index + 1) / estimate_count) for index in range(estimate_count)]


def compute_textures(before: YuvImage, after: YuvImage) -> tuple[np.ndarray, np.ndarray]:
    """Returns the working levels of two images of one size, as `track_patches` takes them."""
    return _normalize_pair(_apply_high_pass(before), _apply_high_pass(after))


def track_patches(before: np.ndarray, after: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Returns the displacement of the patch at each of `points`, or NaN where it is lost. Vectors are x + i·y."""
    start_points = points.astype(np.complex64).view(np.float32).reshape(-1, 2)
    criteria, patch_shape = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 10, 0.05), (PATCH_SIDE_PX, PATCH_SIDE_PX)
    end_points, status, patch_error = cv2.calcOpticalFlowPyrLK(
        before, after, start_points, start_points.copy(), winSize=patch_shape, maxLevel=2, criteria=criteria
    )
    is_tracked = (status.ravel() == 1) & (patch_error.ravel() < MAX_PATCH_ERROR)
    return np.where(is_tracked, (end_points - start_points) @ np.array([1, 1j]), np.nan)


def _scale_to_source(transform: SimilarityTransform, scale: int) -> SimilarityTransform:
    # OpenCV's origin is the center of the first pixel, and that of a `Box` is its corner.
    return SimilarityTransform(transform.factor, scale * (transform.shift + (1 - transform.factor) * (0.5 + 0.5j)))


def _apply_high_pass(image: YuvImage) -> np.ndarray:
    """Returns the working level's fine detail. Glare and vignetting move with the camera, not with the water."""
    gray = image.get_pyramid_level(WORKING_SIDE_PX)[0].y
    return cv2.subtract(gray, cv2.blur(gray, HIGH_PASS_KERNEL_SHAPE), dtype=cv2.CV_16S)


def _normalize_texture(detail: np.ndarray, overlay_mask: np.ndarray) -> np.ndarray:
    """Amplifies and clips `detail`, so that ripples weigh as much as a hull, and flattens it under `overlay_mask`."""
    median_contrast = max(float(np.median(np.abs(detail[::8, ::8]))), 1)
    texture = cv2.addWeighted(detail, 40 / median_contrast, detail, 0, 128, dtype=cv2.CV_8U)
    texture[overlay_mask] = 128
    return texture


def _find_static_overlay(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """Returns the mask of burnt-in text: the surroundings of high-contrast detail that has not changed."""
    contrast = np.abs(before)
    is_edge = contrast > MIN_OVERLAY_CONTRAST
    is_unchanged = is_edge & (3 * np.abs(after - before) < contrast)
    votes = 3 * is_unchanged.astype(np.int16) - 2 * is_edge.astype(np.int16)  # positive where over 2/3 are unchanged
    is_static = cv2.boxFilter(votes, -1, HIGH_PASS_KERNEL_SHAPE, normalize=False) > 4
    mask = cv2.dilate(is_static.view(np.uint8), np.ones((7, 7), np.uint8)).view(bool)
    is_camera_stationary = np.count_nonzero(mask) >= mask.size / 2
    return np.zeros_like(mask) if is_camera_stationary else mask


def _normalize_pair(before: np.ndarray, after: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    overlay_mask = _find_static_overlay(before, after)
    return _normalize_texture(before, overlay_mask), _normalize_texture(after, overlay_mask)


def _register_images(
    before: np.ndarray, after: np.ndarray, previous_transform: SimilarityTransform | None
) -> SimilarityTransform | None:
    if min(before.shape) < 2 * PATCH_SIDE_PX:
        return None
    before, after = _normalize_pair(before, after)
    for initial_transform in _generate_initial_transforms(before, after, previous_transform):
        if transform := _fit_optical_flow(before, after, initial_transform):
            return transform
    return None


def _generate_initial_transforms(
    before: np.ndarray, after: np.ndarray, previous_transform: SimilarityTransform | None
) -> Iterator[SimilarityTransform]:
    """Yields hypotheses for the flow to refine: constant motion, a fast pan, and a fast zoom in or out."""
    yield previous_transform or SimilarityTransform()
    shift, _ = cv2.phaseCorrelate(*(cv2.pyrDown(texture).astype(np.float32) - 128 for texture in (before, after)))
    yield SimilarityTransform(1, 2 * complex(*shift))
    center = complex(*before.shape[::-1]) / 2
    for zoom in (FAST_ZOOM_FACTOR, 1 / FAST_ZOOM_FACTOR):
        yield SimilarityTransform(zoom, center * (1 - zoom))


def _fit_optical_flow(
    before: np.ndarray, after: np.ndarray, initial_transform: SimilarityTransform
) -> SimilarityTransform | None:
    """Returns the RANSAC fit to the patches' flow, or None if it has too few inliers."""
    height, width = before.shape
    column_count, row_count = GRID_SHAPE if width >= height else GRID_SHAPE[::-1]
    grid_x, grid_y = np.linspace(0.08, 0.92, column_count) * width, np.linspace(0.14, 0.86, row_count) * height
    grid = (grid_x + 1j * grid_y[:, None]).ravel()
    origin = (grid - initial_transform.shift) / initial_transform.factor
    is_usable = (origin.real > 0) & (origin.real < width) & (origin.imag > 0) & (origin.imag < height)
    # Letterbox bars have no texture, so their patches are excluded.
    is_usable &= (np.ptp(after, axis=1) > 0)[grid.imag.astype(int)] & (np.ptp(after, axis=0) > 0)[grid.real.astype(int)]
    min_inlier_count = max(MIN_INLIER_COUNT, MIN_INLIER_FRACTION * is_usable.sum())
    if is_usable.sum() < min_inlier_count:
        return None
    if initial_transform != SimilarityTransform():  # the flow can translate a patch, but not scale or rotate it
        initial_matrix = np.reshape(initial_transform.affine, (2, 3))
        before = cv2.warpAffine(before, initial_matrix, (width, height), borderValue=(128,))
    displacements = track_patches(before, after, grid[is_usable])
    is_tracked = np.isfinite(displacements)
    if is_tracked.sum() < min_inlier_count:
        return None
    starts = grid[is_usable][is_tracked]
    start_points, end_points = (
        points.astype(np.complex64).view(np.float32).reshape(-1, 2)
        for points in (starts, starts + displacements[is_tracked])
    )
    matrix, is_inlier = cv2.estimateAffinePartial2D(
        start_points, end_points, ransacReprojThreshold=INLIER_THRESHOLD_PX, maxIters=60
    )
    if matrix is None or is_inlier.sum() < min_inlier_count:
        return None
    transform = initial_transform.compose(SimilarityTransform(complex(*matrix[:, 0]), complex(*matrix[:, 2])))
    return transform if 1 / MAX_ZOOM_FACTOR < transform.zoom < MAX_ZOOM_FACTOR else None
