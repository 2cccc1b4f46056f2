"""Decoded training photos, and randomly transformed views of them."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property

import cv2
import numpy as np

from ....schemas.detection import Box
from ....schemas.labels import Label, LabeledPhoto
from ...detector.outputs import DENSE_STRIDE, SurfaceClass
from ...ops.boxes import compute_ioa, contains_center

MIN_VISIBLE_FRACTION = 0.35  # an object with less in view is neither a positive nor a negative
MAX_WATER_COLOR_RANGE = 20
MIN_PHOTO_SIDE_PX = 96  # of a photo's longer side, in a view


@dataclass
class Canvas:
    """A square training sample under construction. `surface` has one SurfaceClass for each DENSE_STRIDE pixels."""

    bgr: np.ndarray
    labels: list[Label]
    surface: np.ndarray = field(default_factory=lambda: np.empty(0))  # all water if it is left out
    is_exhaustive: bool = True  # every object on the water has a label

    def __post_init__(self) -> None:
        if not self.surface.size:
            self.surface = np.full(np.array(self.bgr.shape[:2]) // DENSE_STRIDE, SurfaceClass.WATER, np.uint8)

    @property
    def is_open_water(self) -> bool:
        return not np.isin(self.surface, (SurfaceClass.LAND, SurfaceClass.SKY)).any()

    def get_surface_in(self, box: Box) -> np.ndarray:
        """Returns the cells of `surface` under `box`: at least one."""
        corners = np.array([*box[:2], box.left + box.width, box.top + box.height]) / DENSE_STRIDE
        left, top, right, bottom = corners.clip(0, len(self.surface) - 1).astype(int)
        return self.surface[top : bottom + 1, left : right + 1]


@dataclass(frozen=True, eq=False)
class Photo:
    """A labelled photo with a SurfaceClass mask, which may have any resolution."""

    labelled: LabeledPhoto
    surface: np.ndarray = field(default_factory=lambda: np.full((1, 1), SurfaceClass.UNKNOWN, np.uint8))
    is_exhaustive: bool = True  # every object on the water has a label

    @cached_property
    def pyramid(self) -> list[np.ndarray]:
        levels = [decode_bgr(self.labelled.encoded)]
        while min(levels[-1].shape[:2]) >= 64:
            levels.append(cv2.resize(levels[-1], None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA))
        return levels

    @cached_property
    def size(self) -> tuple[int, int]:
        return self.pyramid[0].shape[1], self.pyramid[0].shape[0]

    @cached_property
    def labels(self) -> list[Label]:
        """People aboard are part of their boat. One near a corner of its box may be in the water, and is ignored."""
        boats = [label.box for label in self.labelled.labels if label.kind == "boat" and not label.ignore]
        centers = [Box.from_center(*box.center, box.width / 2, box.height / 2) for box in boats]  # at any heading
        return [
            replace(label, ignore=True)
            if label.kind == "person" and contains_center([label.box], boats).any()
            else label
            for label in self.labelled.labels
            if label.kind != "person" or not contains_center([label.box], centers).any()
        ]

    @cached_property
    def has_sky(self) -> bool:
        return bool((self.surface == SurfaceClass.SKY).mean() > 0.01)

    @cached_property
    def has_land(self) -> bool:
        return bool((self.surface == SurfaceClass.LAND).mean() > 0.03)

    @cached_property
    def is_from_above(self) -> bool:
        """Whether it shows no sky. Swimmers are seen from above, but a vessel may be seen against the sky."""
        top, *_, bottom = np.array_split(self.pyramid[-1], 6)
        is_uniform = np.abs(top.mean((0, 1)) - bottom.mean((0, 1))).max() < MAX_WATER_COLOR_RANGE
        return bool(self.labels and (is_uniform or any(label.kind != "boat" for label in self.labels)))

    def get_surface_at(self, point: tuple[float, float]) -> int:
        shape = np.array(self.surface.shape[::-1])
        column, row = (np.divide(point, self.size) * shape).clip(0, shape - 1).astype(int)
        return int(self.surface[row, column])

    def sample_view(
        self, rng: np.random.Generator, point: tuple[float, float], scale: float, side: int, max_shift: float = 0.42
    ) -> Canvas:
        """Returns the surroundings of `point`, scaled by `scale` and randomly rotated, stretched and shifted.

        `max_shift` is a fraction of `side`.
        """
        scale = max(scale, MIN_PHOTO_SIDE_PX / max(self.size))
        is_turned = rng.random() < (0.05 if self.has_sky else 0.5)
        angle = rng.normal(0, 0.07 if self.has_sky else 0.14) + is_turned * rng.integers(4) * math.pi / 2
        stretch = math.exp(rng.normal(0, 0.13))
        rotation = np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]])
        linear = rotation @ np.diag([scale * stretch * rng.choice([-1, 1]), scale / stretch])
        # Stay mostly inside the photo: replicated border pixels carry no information.
        margin = np.minimum(side / 2 / scale * 0.9, np.array(self.size) / 2)
        center = (point + rng.uniform(-max_shift, max_shift, 2) * side / scale).clip(margin, self.size - margin)
        shift = side / 2 - linear @ center
        octave = int(np.clip(math.floor(math.log2(1.3 / scale)), 0, len(self.pyramid) - 1))
        matrix = _to_pixel_matrix(linear * 2**octave, shift)
        bgr = cv2.warpAffine(self.pyramid[octave], matrix, (side, side), borderMode=cv2.BORDER_REPLICATE)
        surface = cv2.warpAffine(
            self.surface,
            _to_pixel_matrix(linear * self.size / self.surface.shape[::-1] / DENSE_STRIDE, shift / DENSE_STRIDE),
            (side // DENSE_STRIDE, side // DENSE_STRIDE),
            flags=cv2.INTER_NEAREST,
            borderValue=(int(SurfaceClass.UNKNOWN),),
        )
        corners = np.array([[0, 0], [0, 1], [1, 0], [1, 1]]) * self.size @ linear.T + shift
        low, high = corners.min(0).clip(0, side), corners.max(0).clip(0, side)
        labels = [replace(label, box=_transform_box(label.box, linear, shift)) for label in self.labels]
        return Canvas(bgr, clip_labels(labels, Box(*low, *(high - low))), surface, self.is_exhaustive)


def decode_bgr(encoded: bytes) -> np.ndarray:
    return np.asarray(cv2.imdecode(np.frombuffer(encoded, np.uint8), cv2.IMREAD_COLOR))


def clip_labels(labels: list[Label], bounds: Box) -> list[Label]:
    """Clips `labels` to `bounds`, and marks those that are mostly outside as ignored."""
    fractions = compute_ioa([label.box for label in labels], [bounds])[:, 0]
    return [
        Label(_clip_box(label.box, bounds), label.kind, label.ignore or bool(fraction < MIN_VISIBLE_FRACTION))
        for label, fraction in zip(labels, fractions, strict=True)
        if fraction > 0
    ]


def _to_pixel_matrix(linear: np.ndarray, shift: np.ndarray) -> np.ndarray:
    """OpenCV's coordinates count from the center of the first pixel."""
    return np.column_stack([linear, shift + linear @ [0.5, 0.5] - 0.5])


def _transform_box(box: Box, linear: np.ndarray, shift: np.ndarray) -> Box:
    # Objects are closer to ellipses than to rectangles, so a rotation barely enlarges their boxes.
    width, height = np.hypot(*(linear * [box.width, box.height]).T)
    x, y = linear @ box.center + shift
    return Box.from_center(x, y, width, height)


def _clip_box(box: Box, bounds: Box) -> Box:
    left, top = max(box.left, bounds.left), max(box.top, bounds.top)
    right = min(box.left + box.width, bounds.left + bounds.width)
    bottom = min(box.top + box.height, bounds.top + bounds.height)
    return Box(left, top, right - left, bottom - top)
