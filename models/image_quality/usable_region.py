"""The part of a frame that shows the scene: inside any bars, and not covered, black or overexposed."""

import itertools
from typing import NamedTuple

import cv2
import numpy as np

from ...schemas.detection import Box
from ...schemas.image import YuvImage
from ...schemas.window import Ring

BAR_TOLERANCE = 4  # luma levels from the bar's color
MIN_BAR_FRACTION = 0.6  # of a line inside a bar; the rest may be flight data
MAX_BAR_ASYMMETRY = 0.02  # of the frame's side
MIN_CONTENT_SIDE_PX = 16
MIN_CONTENT_FRACTION = 0.05  # of the frame's area; less is a message or an object
GRID_SHAPE = (18, 32)  # rows and columns of cells
BLACK_LEVEL, WHITE_LEVEL = 22, 231  # video range is 16 to 235
MAX_SMOOTH_TEXTURE = 3.0  # mean absolute Laplacian
MAX_SMOOTH_GRADIENT = 4.5  # mean luma range in 3×3 pixels, which ends a cover at its defocused edge
MIN_COVER_CELL_COUNT = 12
MIN_COVER_CONTRAST, MIN_BLACK_COVER_CONTRAST = 25, 15  # YUV levels between a cover and the scene around it
MIN_TEXTURE_RATIO = 2.0  # of the scene around a cover to the cover, unless the cover is dark
MAX_WATER_CHROMA_DEVIATION = 9  # a smooth area beside more varied colors is calm water beside a shore
MAX_COVER_FRACTION = 0.85
MIN_SKY_FRACTION = 0.6  # of a smooth area that is in the upper half of the image


class CellMasks(NamedTuple):
    """Boolean arrays of `GRID_SHAPE` over the content box."""

    covered: np.ndarray  # something is in front of the scene
    clipped: np.ndarray  # black or white, with no texture


def find_content_box(image: YuvImage) -> Box | None:
    """Returns the camera's image inside bars of one color, or None if it fills the frame.

    Bars on one axis must be equal, as a bar on one side alone may be a cover. A dark sea has no straight, abrupt edge.
    """
    luma = image.y
    corners = np.array([luma[0, 0], luma[0, -1], luma[-1, 0], luma[-1, -1]], np.int16)
    bar_level = int(np.sort(corners)[1])
    if np.count_nonzero(np.abs(corners - bar_level) <= BAR_TOLERANCE) < 3:
        return None
    spans = _find_content_span(luma.T, bar_level), _find_content_span(luma, bar_level)
    is_inset = all(stop - start < side for (start, stop), side in zip(spans, luma.shape[::-1], strict=True))
    (left, right), (top, bottom) = (
        (start, stop) if is_inset or abs(start + stop - side) <= MAX_BAR_ASYMMETRY * side else (0, side)
        for (start, stop), side in zip(spans, luma.shape[::-1], strict=True)
    )
    box = Box(left, top, right - left, bottom - top)
    return box if MIN_CONTENT_FRACTION <= box.width * box.height / luma.size < 1 else None


def classify_cells(image: YuvImage, may_show_sky: bool) -> CellMasks:
    """Finds the cells of `image`, which is at most about 300 px wide, that do not show the scene."""
    texture = _average_cells(np.abs(cv2.Laplacian(image.y, cv2.CV_32F)))
    colors = np.dstack([_average_cells(plane.astype(np.float32)) for plane in (image.y, image.u, image.v)])
    gradient = cv2.morphologyEx(image.y, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    is_smooth = (texture < MAX_SMOOTH_TEXTURE) & (_average_cells(gradient) < MAX_SMOOTH_GRADIENT)
    clipped = is_smooth & ((colors[..., 0] <= BLACK_LEVEL) | (colors[..., 0] >= WHITE_LEVEL))
    covered = np.zeros(GRID_SHAPE, bool)
    count, labels, stats, _ = cv2.connectedComponentsWithStats(is_smooth.view(np.uint8), connectivity=4)
    for label in range(1, count):
        if stats[label, cv2.CC_STAT_AREA] >= MIN_COVER_CELL_COUNT:
            component = labels == label
            if _is_cover(component, texture, colors, may_show_sky):
                covered |= _dilate_cells(component, 1)  # with the cells that its edge crosses
    return CellMasks(covered, clipped)


def trace_region(usable: np.ndarray, content_box: Box) -> Ring:
    """Returns a simple polygon inside the true cells of `usable`, a grid of any shape over `content_box`.

    It takes the longest vertical run of each column, and the largest connected range of those columns. It is empty
    if no cell is usable. To restrict a region further, as to water, intersect the masks and trace the result.
    """
    column_ranges: list[list[tuple[int, int, int]]] = [[]]
    for column, cells in enumerate(usable.T):
        runs = np.flatnonzero(np.diff(cells, prepend=False, append=False)).reshape(-1, 2).tolist()
        top, bottom = max(runs, key=lambda run: (run[1] - run[0], run[0]), default=(0, 0))
        if column_ranges[-1] and min(bottom, column_ranges[-1][-1][2]) <= max(top, column_ranges[-1][-1][1]):
            column_ranges.append([])
        if bottom > top:
            column_ranges[-1].append((column, top, bottom))
    largest_range = max(column_ranges, key=lambda columns: sum(bottom - top for _, top, bottom in columns))
    lower, upper = ([], [])
    for edge, index in ((upper, 1), (lower, 2)):
        for row, group in itertools.groupby(largest_range, key=lambda run, index=index: run[index]):
            columns = [run[0] for run in group]
            edge += [(columns[0], row), (columns[-1] + 1, row)]
    cell_width, cell_height = content_box.width / usable.shape[1], content_box.height / usable.shape[0]
    vertices = upper[:1] + lower + upper[:0:-1]
    return tuple((content_box.left + x * cell_width, content_box.top + y * cell_height) for x, y in vertices)


def _dilate_cells(mask: np.ndarray, distance: int) -> np.ndarray:
    """Dilates a Boolean mask by `distance` cells."""
    return cv2.dilate(mask.view(np.uint8), np.ones((2 * distance + 1,) * 2, np.uint8)).view(bool)


def _find_content_span(lines: np.ndarray, bar_level: int) -> tuple[int, int]:
    """Returns the start and stop indices of the rows of `lines` that lie between bars."""
    samples = lines[:, :: max(1, lines.shape[1] // 96)].astype(np.int16)
    difference = np.abs(samples - bar_level)
    is_bar = difference <= BAR_TOLERANCE
    bar_fraction = is_bar.mean(axis=1)
    # Relative to the fullest line, since a small image has bars on the other axis too.
    content = np.flatnonzero(1 - bar_fraction > (1 - MIN_BAR_FRACTION) * (1 - bar_fraction.min()) * 1.5)
    if len(content) < MIN_CONTENT_SIDE_PX:
        return 0, len(lines)
    # Compression rings for a few lines into a bar, so an edge is where the difference reaches half of its full step.
    contrast = difference.mean(axis=1)
    head, tail = contrast[content[0] : content[0] + 6], contrast[content[-1] - 5 : content[-1] + 1][::-1]
    start = int(content[0] + np.argmax(head >= head[-1] / 2)) if content[0] else 0
    stop = int(content[-1] + 1 - np.argmax(tail >= tail[-1] / 2)) if content[-1] < len(lines) - 1 else len(lines)

    def is_abrupt(edge: int, inward: int) -> bool:
        outside, inside = np.clip([edge - 3 * inward, edge + 2 * inward], 0, len(lines) - 1)
        step = difference[inside] > 2 * BAR_TOLERANCE
        return bool(np.mean(step & is_bar[outside]) > 0.6 * (1 - bar_fraction.min()))

    start = start if start and is_abrupt(start, 1) else 0
    stop = stop if stop < len(lines) and is_abrupt(stop - 1, -1) else len(lines)
    return start, stop


def _is_cover(component: np.ndarray, texture: np.ndarray, colors: np.ndarray, may_show_sky: bool) -> bool:
    """Returns whether a smooth `component` ends abruptly against a scene of another color. Calm water fades into it."""
    dilated = _dilate_cells(component, 1)
    if dilated.mean() > MAX_COVER_FRACTION:  # calm water around a boat
        return False
    border = _dilate_cells(component, 3) & ~dilated
    # For each border cell, the mean color of the component's cells nearby.
    weights = component.astype(np.float32)[..., None].repeat(3, axis=2)
    inside = cv2.blur(colors * weights, (7, 7))[border] / cv2.blur(weights, (7, 7))[border]
    inside_luma = np.median(inside[:, 0])
    is_dark = inside_luma - 16 < (np.median(colors[border][:, 0]) - 16) / 2
    contrast = np.percentile(np.abs((colors[border] - inside) * (1, 2, 2)).max(axis=1), 25)
    if is_dark and inside_luma <= BLACK_LEVEL:
        return bool(contrast >= MIN_BLACK_COVER_CONTRAST)
    is_smoother = np.median(texture[border]) >= MIN_TEXTURE_RATIO * np.median(texture[component])
    is_high = component[: len(component) // 2].sum() > MIN_SKY_FRACTION * component.sum()
    if may_show_sky and is_high and not (is_dark and is_smoother):
        return False
    is_beside_water = np.hypot(*colors[border][:, 1:].std(axis=0)) < MAX_WATER_CHROMA_DEVIATION
    return bool(contrast >= MIN_COVER_CONTRAST and is_beside_water and (is_dark or is_smoother))


def _average_cells(plane: np.ndarray) -> np.ndarray:
    return cv2.resize(plane, GRID_SHAPE[::-1], interpolation=cv2.INTER_AREA)
