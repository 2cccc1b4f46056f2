"""Drops sightings of the on-screen display: flight data, a crosshair, a battery icon.

Nothing afloat keeps its edges on the same pixels while the water changes. Under a stationary camera, or one that is
locked on a target, an object might come close. So unless a sighting is at the border of a moving image, it must also
consist of thin white strokes. An uncertain sighting is kept.
"""

import cv2
import numpy as np

from ..geo.similarity_transform import compute_transforms_to_last_frame
from ..schemas.detection import Box, Sighting
from ..schemas.frame_batch import FrameBatch
from ..schemas.image import YuvImage
from ..schemas.window import Frame

DEFAULT_MIN_SCORE = 0.1
MAX_SIDE_PX = 400
MARGIN_PX = 4
MIN_INTERVAL_S = 0.3  # between the two images that are compared
MIN_CONTRAST = 14  # levels between an edge pixel and its neighborhood; chroma counts double
WHITE_LEVEL = 215
MAX_STATIC_CHANGE_FRACTION = 0.2  # of its contrast: the most that a static pixel changes
MIN_STATIC_FRACTION = 0.6  # of the edge pixels; digits change
MIN_ICON_STATIC_FRACTION = 0.8  # if not white: waves pass under a hovering camera too, and register as its motion
MAX_OUTLIER_FRACTION = 0.1  # of the edge pixels may be neither static nor white
MIN_CHROMA_DIFFERENCE, MIN_COLORED_PIXEL_COUNT = 20, 8
MIN_CAMERA_SHIFT_PX = 3.0
BORDER_FRACTION = 0.15  # of each side: where icons are drawn
MIN_FRAME_DIFFERENCE = 0.5  # the image's mean change, in levels: in a frozen image every pixel is static
MAX_STROKE_FRACTION = 0.25  # a drawn line's thickness, as a fraction of the box's longer side
_DILATION_KERNEL = np.ones((7, 7), np.uint8)


def filter_overlay(batch: FrameBatch, min_score: float = DEFAULT_MIN_SCORE) -> FrameBatch:
    """Returns `batch`, which must have its camera motion and sightings, without the sightings of overlays.

    Sightings below `min_score` raise no contact, and are kept unchecked to save time.
    """
    return batch.with_sightings(
        [
            sighting
            for sighting in batch.window.sightings
            if sighting.best.score < min_score or not _is_overlay(batch, sighting)
        ]
    )


def _is_overlay(batch: FrameBatch, sighting: Sighting) -> bool:
    box = sighting.best.box
    side_px = max(box.width, box.height)
    start, end = (complex(*sighting.detections[index].box.center) for index in (0, -1))
    if side_px > MAX_SIDE_PX or abs(end - start) > side_px:
        return False
    if not (image_pair := _select_image_pair(batch, sighting)):
        return False
    first_image, last_image, later_frames = image_pair
    before, after = _crop_yuv(first_image, box), _crop_yuv(last_image, box)
    if not before.size:
        return False

    detail = _apply_high_pass(after)
    contrast, change = np.abs(detail).max(axis=0), np.abs(detail - _apply_high_pass(before)).max(axis=0)
    is_edge = contrast > MIN_CONTRAST
    is_static = is_edge & (change < MAX_STATIC_CHANGE_FRACTION * contrast)
    edge_count, static_count = np.count_nonzero(is_edge), np.count_nonzero(is_static)
    if static_count <= MIN_STATIC_FRACTION * edge_count:
        return False
    if _compute_frame_difference(first_image, last_image) < MIN_FRAME_DIFFERENCE:
        return False
    is_white = after[0] >= WHITE_LEVEL
    is_near_white = _dilate_mask((before[0] >= WHITE_LEVEL) | is_white)
    outlier_count = (is_edge & ~is_near_white & ~_dilate_mask(is_static)).sum()
    if outlier_count > MAX_OUTLIER_FRACTION * edge_count or _has_moving_color(before, after):
        return False

    center_offset = max(abs(end.real / last_image.width - 0.5), abs(end.imag / last_image.height - 0.5))
    is_at_border = center_offset > 0.5 - BORDER_FRACTION
    if is_at_border and static_count > MIN_ICON_STATIC_FRACTION * edge_count and _has_camera_moved(later_frames, end):
        return True
    stroke_px = 2 * cv2.distanceTransform(is_white.view(np.uint8), cv2.DIST_L2, 3).max() - 1
    is_mostly_white = (is_static & is_near_white).sum() > (1 - MAX_OUTLIER_FRACTION) * static_count
    return bool(stroke_px < MAX_STROKE_FRACTION * side_px and is_mostly_white)


def _select_image_pair(batch: FrameBatch, sighting: Sighting) -> tuple[YuvImage, YuvImage, list[Frame]] | None:
    """Returns two images at least `MIN_INTERVAL_S` apart, and the frames after the first, up to the last.

    An icon may blink, so frames in which `sighting` was detected are preferred to the previous window's last frame.
    """
    frames = [frame for frame in batch.window.frames if frame.number <= sighting.detections[-1].frame]
    last_image = batch.get_image(frames[-1].number)
    sighting_frames = [frame for frame in frames if frame.number >= sighting.detections[0].frame]
    candidates = [(batch.get_image(sighting_frames[0].number), sighting_frames[0].time_s, sighting_frames[1:])]
    if batch.previous:
        candidates.append((*batch.previous, frames))
    for first_image, time_s, later_frames in candidates:
        if frames[-1].time_s - time_s >= MIN_INTERVAL_S and first_image.y.shape == last_image.y.shape:
            return first_image, last_image, later_frames
    return None


def _has_camera_moved(frames: list[Frame], position: complex) -> bool:
    """Returns whether the camera's motion into each of `frames` is known, and in total shifts `position`."""
    if not all(frame.motion.is_reliable for frame in frames):
        return False
    return abs(compute_transforms_to_last_frame(frames)[1](position) - position) > MIN_CAMERA_SHIFT_PX


def _has_moving_color(before: np.ndarray, after: np.ndarray) -> bool:
    """Returns whether colored pixels changed, as for a life jacket under the crosshair. Digits have no color."""
    old_chroma, chroma = (planes[1:].astype(np.int16) for planes in (before, after))
    differences = chroma - 128, chroma - np.median(chroma, axis=(1, 2), keepdims=True), chroma - old_chroma
    is_colored = np.all([np.abs(difference).max(axis=0) > MIN_CHROMA_DIFFERENCE for difference in differences], axis=0)
    return bool(is_colored.sum() >= MIN_COLORED_PIXEL_COUNT)


def _compute_frame_difference(first_image: YuvImage, last_image: YuvImage) -> float:
    return float(cv2.absdiff(first_image.y[::16, ::16], last_image.y[::16, ::16]).mean())


def _crop_yuv(image: YuvImage, box: Box) -> np.ndarray:
    """Returns `box` and its margin as Y, U and V planes of one size. NumPy is slow along a last axis of three."""
    left, top = (max(int(edge - MARGIN_PX) // 2, 0) for edge in (box.left, box.top))
    right, bottom = (max(int(edge + MARGIN_PX) // 2, 0) for edge in (box.left + box.width, box.top + box.height))
    chroma = (plane[top:bottom, left:right].repeat(2, 1).repeat(2, 0) for plane in (image.u, image.v))
    return np.array([image.y[2 * top : 2 * bottom, 2 * left : 2 * right], *chroma])


def _apply_high_pass(planes: np.ndarray) -> np.ndarray:
    detail = np.subtract(planes, [cv2.blur(plane, (5, 5)) for plane in planes], dtype=np.int16)
    detail[1:] *= 2
    return detail


def _dilate_mask(mask: np.ndarray) -> np.ndarray:
    return cv2.dilate(mask.view(np.uint8), _DILATION_KERNEL).view(bool)
