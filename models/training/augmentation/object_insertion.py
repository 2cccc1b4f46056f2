"""Copy-paste augmentation: real and generated objects, alone or in groups, and hard negatives."""

import math
from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from ....schemas.detection import KINDS, Box, Kind
from ....schemas.labels import Label
from ...detector.outputs import DENSE_STRIDE, SurfaceClass
from ...simulation.objects.sprites import draw_slab, draw_sprite, draw_upright_swimmer
from ...simulation.sampling import Rng, sample_choice, sample_log_uniform
from .copy_paste import (
    augment_sprite,
    cut_out_by_mask,
    cut_out_object,
    find_points_beside,
    paste_sprite,
    resize_sprite,
    rotate_sprite,
)
from .geometric import Canvas, Photo
from .sample_pool import WeightedPool
from .sprites import cover_with_spray, cut_fragment, draw_bottle, draw_spray, roughen_sprite

# A white hull of a few pixels cannot be told from foam, and as a positive it teaches false alarms.
MIN_SIZE_PX = {"person": 8, "boat": 10, "object": 9}
MAX_SIZE_PX = 85


def sample_kind(rng: Rng) -> Kind:
    return KINDS[rng.choice(3, p=[0.44, 0.32, 0.24])]


class ObjectInserter:
    """Pastes on the cells of a canvas that its surface mask calls water."""

    def __init__(self, objects: Sequence[tuple[Photo, Label]], clutter: Sequence[tuple[Photo, Box]]) -> None:
        # Color cannot separate an object from a background of land.
        offshore = [(photo, label) for photo, label in objects if label.kind != "boat" or not photo.has_land]
        cutouts = [(photo, label.kind, cut_out_object(photo, label.box)) for photo, label in offshore]
        self._cutouts = {
            kind: WeightedPool([(photo, cutout) for photo, other, cutout in cutouts if cutout and other == kind])
            for kind in KINDS
        }
        vessels = (cut_out_by_mask(photo, label.box) for photo, label in objects if label.kind == "boat")
        self._vessels = [sprite for sprite in vessels if sprite is not None]
        negatives = [(photo, cut_out_object(photo, box)) for photo, box in clutter if not photo.has_land]
        self._negatives = WeightedPool([(photo, cutout) for photo, cutout in negatives if cutout])

    def add_hard_negatives(self, rng: Rng, canvas: Canvas) -> None:
        """Pastes foam and glint as objects are pasted, so that compositing artifacts do not predict the label."""
        points = _find_points(canvas.surface == SurfaceClass.WATER)
        for _ in range(rng.integers(1, 5) if len(points) else 0):
            if rng.random() < 0.25 or not self._negatives:
                width = sample_log_uniform(rng, 10, 90)
                sprite = draw_spray(rng, int(width), int(width * rng.uniform(0.35, 1)))
            else:
                _, cutout = self._negatives.sample(rng)
                size_px = min(48, math.sqrt(cutout.bgra[..., 3].size) * sample_log_uniform(rng, 0.7, 2))
                sprite = augment_sprite(rng, cutout.match_water(canvas.bgr), size_px, recolor=False)
            paste_sprite(canvas, sprite, _sample_point(rng, points), None)

    def add_objects(self, rng: Rng, canvas: Canvas) -> None:
        is_water = canvas.surface == SurfaceClass.WATER
        is_backdrop = np.isin(canvas.surface, (SurfaceClass.LAND, SurfaceClass.SKY))
        near_edge = _find_points(is_water & (cv2.dilate(is_backdrop.view(np.uint8), np.ones((9, 9))) > 0))
        if len(near_edge) and rng.random() < 0.3:
            self._add_distant_vessels(rng, canvas, near_edge)
            return
        points = near_edge if len(near_edge) and rng.random() < 0.4 else _find_points(is_water)
        if len(points):
            layouts = {
                self._add_scattered: 0.4,
                self._add_overboard: 0.1,
                self._add_huddle: 0.12,
                self._add_swimmers: 0.24,
                self._add_fleet: 0.04,
                self._add_debris_field: 0.1,
            }
            list(layouts)[rng.choice(len(layouts), p=list(layouts.values()))](rng, canvas, points)

    def add_objects_ashore(self, rng: Rng, canvas: Canvas) -> None:
        """Pastes ignored boats and objects on land, or the mask would learn that any object implies water.

        It pastes no people: a mask that errs towards water around a person silences fewer swimmers.
        """
        points = _find_points(cv2.erode((canvas.surface == SurfaceClass.LAND).view(np.uint8), np.ones((7, 7))) > 0)
        typical_px = sample_log_uniform(rng, 5, 22)
        for _ in range(rng.integers(1, 12) if len(points) else 0):
            kind, center = sample_choice(rng, ("boat", "object")), _sample_point(rng, points)
            sprite = self._sample_sprite(rng, kind, typical_px * rng.uniform(0.7, 1.3), canvas)
            paste_sprite(canvas, sprite, center, kind, surface=SurfaceClass.LAND)

    def _add_scattered(self, rng: Rng, canvas: Canvas, points: np.ndarray) -> None:
        for _ in range(rng.integers(1, 5)):
            kind = sample_choice(rng, ("person", "person", "object", "object", "boat"))
            self._add_object(rng, canvas, kind, sample_log_uniform(rng, 7, MAX_SIZE_PX), _sample_point(rng, points))

    def _add_debris_field(self, rng: Rng, canvas: Canvas, points: np.ndarray) -> None:
        """Pieces of wreckage or litter that have drifted together."""
        typical_px, origin = sample_log_uniform(rng, 9, 40), _sample_point(rng, points)
        spread_px = typical_px * sample_log_uniform(rng, 0.8, 3)
        for _ in range(rng.integers(3, 12)):
            size_px = typical_px * sample_log_uniform(rng, 0.6, 1.5)
            self._add_object(rng, canvas, "object", size_px, origin + rng.normal(0, spread_px, 2))

    def _add_huddle(self, rng: Rng, canvas: Canvas, points: np.ndarray) -> None:
        """People who hold on to an object and to each other."""
        size_px, origin = sample_log_uniform(rng, 7, 45), _sample_point(rng, points)
        self._add_object(rng, canvas, sample_kind(rng), size_px, origin)
        center, is_ring = origin, rng.random() < 0.5
        for _ in range(rng.integers(1, 7)):
            heading, gap = rng.uniform(0, math.tau), size_px * rng.uniform(0.5, 1.25)
            center = (origin if is_ring else center) + gap * np.array([math.cos(heading), math.sin(heading)])
            self._add_object(rng, canvas, "person", min(size_px * rng.uniform(0.8, 1.2), 40), center)

    def _add_overboard(self, rng: Rng, canvas: Canvas, points: np.ndarray) -> None:
        """People in the water along a hull, and so often inside its box, where nothing else is pasted."""
        hull = rotate_sprite(
            self._sample_sprite(rng, "boat", sample_log_uniform(rng, 35, 130), canvas), rng.uniform(0, 360)
        )
        center, with_hull = _sample_point(rng, points), replace(canvas, labels=list(canvas.labels))
        paste_sprite(with_hull, hull, center, "boat")
        if vessels := with_hull.labels[len(canvas.labels) :]:
            for _ in range(rng.integers(5)):
                size_px = sample_log_uniform(rng, 8, min(30, vessels[0].box.size / 3 + 8))
                offset = rng.choice(find_points_beside(hull, size_px * sample_log_uniform(rng, 0.5, 2.2)))
                self._add_object(rng, canvas, "person", size_px, center + offset)
            canvas.labels += vessels

    def _add_swimmers(self, rng: Rng, canvas: Canvas, points: np.ndarray) -> None:
        """A row of people as a low camera sees them, often touching, with reflections or spray."""
        size_px, center = sample_log_uniform(rng, 8, 80), _sample_point(rng, points)
        for _ in range(rng.choice([1, 1, 2, 2, 3, 5])):
            size = size_px * rng.uniform(0.85, 1.15)
            sprite = (
                roughen_sprite(rng, draw_upright_swimmer(rng, size))
                if rng.random() < 0.7
                else self._sample_sprite(rng, "person", size, canvas)
            )
            if rng.random() < 0.3:
                paste_sprite(canvas, sprite[::-1], np.add(center, (0, 0.85 * len(sprite))), None, rng.uniform(0.1, 0.4))
            _paste_person(rng, canvas, sprite, center)
            center = center + size_px * np.array([rng.uniform(0.55, 1.5), rng.normal(0, 0.3)])

    def _add_fleet(self, rng: Rng, canvas: Canvas, points: np.ndarray) -> None:
        """Adjacent boats, which would otherwise be detected as one."""
        size_px, center = sample_log_uniform(rng, 18, MAX_SIZE_PX), _sample_point(rng, points)
        sprite = self._sample_sprite(rng, "boat", size_px, canvas)
        for _ in range(rng.integers(2, 5)):
            paste_sprite(canvas, sprite[:, :: rng.choice([-1, 1])], center, "boat")
            center = center + rng.permutation([rng.uniform(0.7, 1.4), rng.normal(0, 0.35)]) * sprite.shape[1::-1]

    def _add_distant_vessels(self, rng: Rng, canvas: Canvas, points: np.ndarray) -> None:
        """Vessels seen from the side, against the horizon or a quay, and often in haze."""
        typical_px = sample_log_uniform(rng, 9, 70)
        origin = _sample_point(rng, points)
        if is_marina := rng.random() < 0.35:
            points = points[np.argsort(abs(points - origin) @ (1, 4))[: int(4 * typical_px)]]
        for _ in range(rng.integers(4, 12) if is_marina else rng.integers(1, 5)):
            size_px = max(8, typical_px * sample_log_uniform(rng, 0.6, 1.6))
            if self._vessels and rng.random() < 0.8:
                sprite = resize_sprite(sample_choice(rng, self._vessels), size_px)[:, :: rng.choice([-1, 1])].astype(
                    np.float32
                )
            else:
                sprite = draw_sprite(rng, "boat", size_px).astype(np.float32)
            sprite[..., :3] += rng.uniform(0, 0.6) * rng.random() * (cv2.mean(canvas.bgr)[:3] - sprite[..., :3])
            paste_sprite(canvas, sprite, _sample_point(rng, points) - (0, 0.35 * len(sprite)), "boat")

    def _add_object(self, rng: Rng, canvas: Canvas, kind: Kind, size_px: float, center: np.ndarray) -> None:
        sprite = self._sample_sprite(rng, kind, max(size_px, MIN_SIZE_PX[kind]), canvas)
        if kind == "person":
            _paste_person(rng, canvas, sprite, center)
        else:
            paste_sprite(canvas, sprite, center, kind, min(1, rng.uniform(0.6, 1.8)))

    def _sample_sprite(self, rng: Rng, kind: Kind, size_px: float, canvas: Canvas) -> np.ndarray:
        if rng.random() < (0.15 if kind == "object" else 0.5) and self._cutouts[kind]:
            _, cutout = self._cutouts[kind].sample(rng)
            if cutout.bgra[..., 3].size * 6 > size_px**2:
                sprite = cutout.match_water(canvas.bgr) if rng.random() < 0.5 else cutout.bgra
                return augment_sprite(rng, sprite, size_px)
        return roughen_sprite(rng, self._draw_sprite(rng, kind, size_px))

    def _draw_sprite(self, rng: Rng, kind: Kind, size_px: float) -> np.ndarray:
        if kind == "object" and (draw := rng.random()) < 0.65:
            if draw < 0.32:
                return draw_bottle(rng, size_px)
            if draw < 0.52 and self._vessels:
                return cut_fragment(rng, sample_choice(rng, self._vessels), size_px)
            return draw_slab(rng, size_px)
        return draw_sprite(rng, kind, size_px)


def _paste_person(rng: Rng, canvas: Canvas, sprite: np.ndarray, center: np.ndarray) -> None:
    height, width = sprite.shape[:2]
    if rng.random() < 0.25:
        spray = draw_spray(rng, int(width * rng.uniform(1.4, 3)), int(height * rng.uniform(1, 2.2)))
        paste_sprite(canvas, spray, center + rng.normal((0, 0.15), 0.3) * (width, height), None)
        sprite = cover_with_spray(rng, sprite) if min(width, height) > 12 else sprite
    paste_sprite(canvas, sprite, center, "person", min(1, rng.uniform(0.65, 1.8)))


def _find_points(mask: np.ndarray) -> np.ndarray:
    """Returns x and y, in pixels, of the top left corner of each cell in `mask`."""
    return np.argwhere(mask)[:, ::-1] * DENSE_STRIDE


def _sample_point(rng: Rng, points: np.ndarray) -> np.ndarray:
    return points[rng.integers(len(points))] + rng.uniform(0, DENSE_STRIDE, 2)
