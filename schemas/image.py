"""Images in the video decoder's native format, so that no frame needs a color conversion."""

import math
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from .detection import Box

MAX_PIXELS = 120_000_000
BORDER_LEVEL = 48
_TO_YUV = np.array([[0.098, 0.504, 0.257, 16], [0.439, -0.291, -0.148, 128], [-0.071, -0.368, 0.439, 128]])  # BT.601


@dataclass(frozen=True)
class YuvImage:
    """Upright 8-bit YUV 4:2:0 in video range. Its sides are even, and `u` and `v` are half the size of `y`."""

    y: np.ndarray
    u: np.ndarray
    v: np.ndarray

    @classmethod
    def from_bgr(cls, bgr: np.ndarray) -> "YuvImage":
        padded = _pad_to_even(bgr)
        # OpenCV's own 4:2:0 conversion samples the color of one pixel in four, and could miss a small life jacket.
        color = cv2.transform(_downsample_by_two(padded, padded.shape[0] // 2, padded.shape[1] // 2), _TO_YUV)
        return cls(cv2.cvtColor(padded, cv2.COLOR_BGR2YUV_I420)[: len(padded)], *cv2.split(color)[1:])

    @property
    def width(self) -> int:
        return self.y.shape[1]

    @property
    def height(self) -> int:
        return self.y.shape[0]

    @cached_property
    def half(self) -> "YuvImage":
        """The next level of the image pyramid. It is cached, because several stages use it."""
        rows, columns = self.height // 4, self.width // 4
        return YuvImage(
            *(_downsample_by_two(plane, rows * n, columns * n) for plane, n in ((self.y, 2), (self.u, 1), (self.v, 1)))
        )

    def get_pyramid_level(self, width: int) -> tuple["YuvImage", int]:
        """Returns the first pyramid level no wider or taller than `width`, and its downscale factor."""
        level, factor = self, 1
        while max(level.width, level.height) > width and min(level.width, level.height) >= 8:
            level, factor = level.half, factor * 2
        return level, factor

    def get_view(self, box: Box) -> "YuvImage":
        """Returns the pixels of `box`, shrunk to even coordinates, without copying them."""
        left, top = math.ceil(box.left / 2), math.ceil(box.top / 2)
        right, bottom = int(box.left + box.width) // 2, int(box.top + box.height) // 2
        chroma = (plane[top:bottom, left:right] for plane in (self.u, self.v))
        return YuvImage(self.y[2 * top : 2 * bottom, 2 * left : 2 * right], *chroma)

    def crop(self, box: Box, side: int) -> np.ndarray:
        """Resamples `box` to a BGR square of `side` pixels. The border is replicated outside the image."""
        if max(box.width, box.height) > 2 * side and min(self.width, self.height) >= 8:
            return self.half.crop(Box(*(value / 2 for value in box)), side)
        planes = [_resample(self.y, box, side), *(_resample(plane, box, side // 2, 0.5) for plane in (self.u, self.v))]
        return YuvImage(*planes).to_bgr()

    def to_bgr(self) -> np.ndarray:
        planes = np.concatenate([self.y.ravel(), self.u.ravel(), self.v.ravel()])
        return cv2.cvtColor(planes.reshape(-1, self.width), cv2.COLOR_YUV2BGR_I420)


def find_frame_region(box: Box, side: int, width: int, height: int) -> tuple[slice, slice]:
    """Returns the rows and columns of a `side` px crop of `box` that are inside a frame of `width` by `height`."""
    rows, columns = (
        slice(*(min(side, max(0, round((edge - start) * side / length))) for edge in (0, frame_length)))
        for start, length, frame_length in ((box.top, box.height, height), (box.left, box.width, width))
    )
    return rows, columns


def fill_outside_frame(crop: np.ndarray, box: Box, width: int, height: int) -> np.ndarray:
    """Returns the square `crop` of `box` with plain gray outside the frame, where replicated pixels would mislead."""
    region, filled = find_frame_region(box, len(crop), width, height), np.full_like(crop, BORDER_LEVEL)
    filled[region] = crop[region]
    return filled


def encode_jpeg(bgr: np.ndarray, quality: int = 95) -> bytes:
    """Encodes an 8-bit BGR or grayscale image. `quality` is from 0 to 100."""
    return cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()


def _pad_to_even(bgr: np.ndarray) -> np.ndarray:
    bottom_padding, right = bgr.shape[0] % 2, bgr.shape[1] % 2
    return (
        cv2.copyMakeBorder(bgr, 0, bottom_padding, 0, right, cv2.BORDER_REPLICATE) if bottom_padding or right else bgr
    )


def _downsample_by_two(plane: np.ndarray, rows: int, columns: int) -> np.ndarray:
    # An exact factor of two takes OpenCV's fast path and keeps coordinates exact.
    return cv2.resize(plane[: 2 * rows, : 2 * columns], (columns, rows), interpolation=cv2.INTER_AREA)


def _resample(plane: np.ndarray, box: Box, side: int, scale: float = 1.0) -> np.ndarray:
    step_x, step_y = box.width * scale / side, box.height * scale / side
    to_source = np.array(
        [[step_x, 0, box.left * scale + (step_x - 1) / 2], [0, step_y, box.top * scale + (step_y - 1) / 2]]
    )
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(plane, to_source, (side, side), flags=flags, borderMode=cv2.BORDER_REPLICATE)
