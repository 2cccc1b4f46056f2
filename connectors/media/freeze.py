"""Detects frozen video: a relay or recorder that has lost its camera repeats the last frame.

A repeat is seldom exact, as it is encoded again and may get a running clock. Calm water changes little in gray levels,
but by about as much as its own contrast, while coding noise changes less. So change is measured against local contrast.
"""

from enum import Enum, auto

import cv2
import numpy as np

from ...schemas.image import YuvImage
from ...schemas.window import WINDOW_S
from .sampling import ROUNDING_S

WORKING_SIDE_PX = 512
BLOCK_PX = 4
MAX_REPEAT_S = 0.3  # a link that delivers few frames pads its output with repeats for up to this long
# An image has changed if many blocks change a little, as ripples do, or one block changes much, as a swimmer does.
# Contrast and its offsets are mean absolute gray levels.
DIFFUSE_CHANGE_RATIO, DIFFUSE_CONTRAST_OFFSET, DIFFUSE_BLOCK_FRACTION = 0.5, 0.3, 0.15
LOCAL_CONTRAST_OFFSET = 1.0
OVERLAY_MARGINS = 0.2, 0.1  # fractions of the height and width, where a local change may be an on-screen clock
# A keyframe requantizes the image, which multiplies the thresholds: more so to end a freeze than to start one.
KEYFRAME_TOLERANCE, FROZEN_KEYFRAME_TOLERANCE = 1.5, 2.5
# An image that is this dark or this uniform cannot show change. The image quality check gives its reason code.
DARK_LEVEL, BLANK_LEVEL_RANGE = 32, 2


class Freshness(Enum):
    """How a frame compares with the latest frame that changed."""

    FIRST = auto()  # there is no earlier frame
    CHANGED = auto()
    REPEATED = auto()  # for so short a time that the camera may merely send each frame twice
    FROZEN = auto()
    RESUMED = auto()  # changed after a freeze; if the freeze then goes on, the change was noise


class FreezeDetector:
    """Classifies one feed's sampled frames, in presentation order."""

    def __init__(self) -> None:
        self._reference: np.ndarray | None = None
        self._reference_gop_index = 0
        self._changed_number, self._changed_s = 0, 0.0
        self._is_frozen = False
        self._is_steady = False  # frozen, with no keyframe between the reference and the latest frame

    def classify_frame(self, image: YuvImage, number: int, time_s: float, gop_index: int) -> Freshness:
        """Classifies the next frame. `number` counts all frames of the stream, and `gop_index` its keyframes."""
        # At least one pyramid level down, which averages out most coding noise.
        gray, reference = (
            image.get_pyramid_level(min(WORKING_SIDE_PX, max(image.y.shape) // 2))[0].y,
            self._reference,
        )
        is_same_gop = gop_index == self._reference_gop_index
        tolerance = 1 if is_same_gop else FROZEN_KEYFRAME_TOLERANCE if self._is_steady else KEYFRAME_TOLERANCE
        if reference is None or _has_changed(reference, gray, tolerance) or _is_featureless(gray):
            self._reference, self._reference_gop_index, self._is_steady = gray, gop_index, False
            self._changed_number, self._changed_s = number, time_s
            was_frozen, self._is_frozen = self._is_frozen, False
            return Freshness.FIRST if reference is None else Freshness.RESUMED if was_frozen else Freshness.CHANGED
        if self._is_steady and not is_same_gop:  # the frames that follow repeat the keyframe's noise
            self._reference, self._reference_gop_index = gray, gop_index
        max_repeat_s = WINDOW_S + ROUNDING_S if number == self._changed_number + 1 else MAX_REPEAT_S
        self._is_frozen = time_s - self._changed_s > max_repeat_s
        self._is_steady = self._is_frozen and is_same_gop
        return Freshness.FROZEN if self._is_frozen else Freshness.REPEATED


def _has_changed(reference: np.ndarray, gray: np.ndarray, tolerance: float) -> bool:
    if reference.shape != gray.shape or min(gray.shape) < BLOCK_PX:
        return True
    change = _average_blocks(cv2.absdiff(reference, gray)) / tolerance
    contrast = cv2.blur(_average_blocks(cv2.absdiff(reference, cv2.blur(reference, (9, 9)))), (3, 3))
    rows, columns = (round(margin * side) for margin, side in zip(OVERLAY_MARGINS, change.shape, strict=True))
    interior = np.s_[rows : change.shape[0] - rows, columns : change.shape[1] - columns]
    if np.any(change[interior] > contrast[interior] + LOCAL_CONTRAST_OFFSET):
        return True
    is_rippling = cv2.blur(change, (3, 3)) > DIFFUSE_CHANGE_RATIO * (contrast + DIFFUSE_CONTRAST_OFFSET)
    return bool(is_rippling.mean() > DIFFUSE_BLOCK_FRACTION)


def _average_blocks(plane: np.ndarray) -> np.ndarray:
    rows, columns = (side // BLOCK_PX for side in plane.shape)
    whole_blocks = plane[: rows * BLOCK_PX, : columns * BLOCK_PX].astype(np.float32)
    return cv2.resize(whole_blocks, (columns, rows), interpolation=cv2.INTER_AREA)


def _is_featureless(gray: np.ndarray) -> bool:
    return bool(np.ptp(gray) <= BLANK_LEVEL_RANGE or np.quantile(gray[::4, ::4], 0.99) <= DARK_LEVEL)
