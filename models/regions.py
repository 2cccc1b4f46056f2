"""The region branch: Canny edges and contours. Man-made objects have strong, closed contours, and water has none."""

from dataclasses import dataclass

import cv2
import numpy as np

from ..schemas.detection import Box, Detection
from ..schemas.image import YuvImage

WORKING_SIDE_PX = 1024
MIN_IMAGE_SIDE_PX = 16


@dataclass(frozen=True)
class RegionThresholds:
    """Canny's hysteresis thresholds, and the minimum dimensions of a polygon."""

    canny_low: float
    canny_high: float
    min_perimeter_px: float
    min_sides: int
    min_area_px2: float
    tolerance: float = 0.01  # a polygon's maximum distance from its contour, as a fraction of the perimeter
    join_px: int = 0  # gaps in a contour up to this wide are closed


PUBLISHED_THRESHOLDS = RegionThresholds(
    canny_low=250, canny_high=300, min_perimeter_px=500, min_sides=4, min_area_px2=20_000
)


@dataclass(frozen=True)
class RegionConfig:
    """The adaptive region branch. Stricter values reject more glint and foam, and more low-contrast wreckage.

    Gradients are in Canny's units, in which a step of one gray level is about 4. The edge contrast ratio is a contour's
    gradient over the strongest gradients around it.
    """

    max_region_count: int = 24  # the largest in each image. More finds smaller objects in clutter, and is slower
    min_edge_gradient: float = 80.0  # Canny's low threshold on calm water
    edge_gradient_factor: float = 4.0  # or this multiple of the image's upper-quartile gradient, if it is more
    noise_gradient: float = 12.0  # the least that the surroundings count for. Lower inflates ratios on glassy water
    max_calm_gradient: float = 40.0  # on calm water, 95% of the image is under this
    min_contrast_ratio: float = 3.0  # a contour below it is dropped
    half_score_contrast_ratio: float = 6.0  # the ratio that scores 0.5. Lower lets more contours raise a contact
    min_solidity: float = 0.6  # the area over the convex hull's. Foam and letters are concave
    max_elongation: float = 4.0  # the length over the width. Wave crests are long
    margin_fraction: float = 0.05  # of each side, where logos are burnt in and objects are truncated
    max_uncertain_score: float = 0.35  # caps a contour that fails one of those three, or lies on rough water


DEFAULT_REGION_CONFIG = RegionConfig()


def find_polygons(gray: np.ndarray, thresholds: RegionThresholds) -> list[np.ndarray]:
    """Returns the polygons of the external Canny contours that meet `thresholds`, as arrays of (x, y) vertices."""
    edges = cv2.Canny(gray, thresholds.canny_low, thresholds.canny_high)
    if thresholds.join_px:
        edges = cv2.morphologyEx(edges, cv2.MORPH_CLOSE, np.ones((thresholds.join_px + 1,) * 2, np.uint8))
    contours, _ = cv2.findContours(edges, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    polygons = []
    for contour in contours:
        perimeter = cv2.arcLength(contour, True)
        if perimeter < thresholds.min_perimeter_px:
            continue
        polygon = cv2.approxPolyDP(contour, thresholds.tolerance * perimeter, True)
        if len(polygon) >= thresholds.min_sides and cv2.contourArea(polygon) >= thresholds.min_area_px2:
            polygons.append(polygon.reshape(-1, 2))
    return polygons


def find_regions(image: YuvImage, frame_number: int, config: RegionConfig = DEFAULT_REGION_CONFIG) -> list[Detection]:
    """Detects contours that contrast with the water of `image`, with thresholds adapted to its roughness.

    Only an isolated, high-contrast, compact contour on calm water scores 0.5 or more.
    """
    level, scale = image.get_pyramid_level(WORKING_SIDE_PX)
    gray = level.y
    if min(gray.shape) < MIN_IMAGE_SIDE_PX:
        return []
    gradient_x, gradient_y = cv2.spatialGradient(gray)
    gradient = np.abs(gradient_x) + np.abs(gradient_y)
    gradient_p75, gradient_p95 = np.percentile(gradient[::7, ::7], [75, 95]).tolist()
    canny_low = max(config.min_edge_gradient, config.edge_gradient_factor * gradient_p75)
    min_side_px = max(4, max(gray.shape) / 200)
    thresholds = RegionThresholds(
        canny_low, 2 * canny_low, min_perimeter_px=4 * min_side_px, min_sides=4, min_area_px2=min_side_px**2, join_px=2
    )
    min_background = max(config.noise_gradient, min(gradient_p95, 2 * gradient_p75))

    detections = []
    polygons = sorted(find_polygons(gray, thresholds), key=cv2.contourArea, reverse=True)
    for polygon in polygons[: config.max_region_count]:
        contrast_ratio = _compute_contrast_ratio(gradient, polygon, min_background)
        if contrast_ratio < config.min_contrast_ratio:
            continue
        score = contrast_ratio / (contrast_ratio + config.half_score_contrast_ratio)
        if gradient_p95 > config.max_calm_gradient or not _is_whole_object(polygon, level, config):
            score = min(score, config.max_uncertain_score)
        box = Box(*(float(scale * value) for value in cv2.boundingRect(polygon)))
        detections.append(Detection(frame_number, box, score, "object", "region"))
    return detections


def _compute_contrast_ratio(gradient: np.ndarray, polygon: np.ndarray, min_background: float) -> float:
    """Returns the edge contrast ratio. A hull has smooth water around it; glint, foam and letters have more edges."""
    left, top, width, height = cv2.boundingRect(polygon)
    margin_px = 12 + max(width, height) // 2
    step = 1 + margin_px // 32
    x, y = max(left - margin_px, 0), max(top - margin_px, 0)
    neighborhood = gradient[y : top + height + margin_px : step, x : left + width + margin_px : step]
    object_mask = np.zeros(neighborhood.shape, np.uint8)
    hull = (cv2.convexHull(polygon) - np.array([x, y], np.int32)) // step
    cv2.fillConvexPoly(object_mask, hull, (1,))
    background = neighborhood[cv2.dilate(object_mask, np.ones((7, 7), np.uint8)) == 0]
    if not background.size:
        return 0.0
    contour_gradient = _compute_quantile(gradient[polygon[:, 1], polygon[:, 0]], 0.5)
    return contour_gradient / max(_compute_quantile(background, 0.99), min_background)


def _compute_quantile(values: np.ndarray, fraction: float) -> float:
    """Returns the lower quantile, several times faster than `np.quantile` on a small array."""
    return float(np.sort(values)[int(fraction * (len(values) - 1))])


def _is_whole_object(polygon: np.ndarray, image: YuvImage, config: RegionConfig) -> bool:
    is_solid = cv2.contourArea(polygon) >= config.min_solidity * cv2.contourArea(cv2.convexHull(polygon))
    short_side, long_side = sorted(cv2.minAreaRect(polygon)[1])
    is_inside_margin = np.abs(polygon / (image.width, image.height) - 0.5).max() < 0.5 - config.margin_fraction
    return bool(is_solid and long_side <= config.max_elongation * short_side and is_inside_margin)
