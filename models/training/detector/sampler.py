"""An endless source of training samples: real and generated water, land, clutter and objects, mixed."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from ....schemas.detection import KINDS, Box
from ....schemas.labels import Label
from ...detector.outputs import DENSE_STRIDE, SurfaceClass
from ...simulation.clutter import add_clutter, draw_water
from ...simulation.land import add_land
from ...simulation.sampling import Rng, sample_choice, sample_log_uniform
from ..augmentation.copy_paste import is_invisible, replace_water, resembles_foam
from ..augmentation.geometric import Canvas, Photo
from ..augmentation.object_insertion import MIN_SIZE_PX, ObjectInserter, sample_kind
from ..augmentation.photometric import (
    add_glint,
    add_text_overlay,
    amplify_waves,
    apply_photometric_augmentation,
    tint_water,
)
from ..augmentation.sample_pool import WeightedPool

SIDE_PX = 160
MAX_SIZE_PX = {"person": 100, "boat": 145, "object": 80}


class Sampler:
    """Puts objects on every kind of water. If one kind were always empty, the networks would learn to skip it."""

    def __init__(
        self, photos: Sequence[Photo], generated: Sequence[Photo], clutter: Sequence[tuple[Photo, Box]]
    ) -> None:
        """`generated` holds frames of simulated flights, and `clutter` the fusion network's false positives."""
        for photo in (*photos, *generated):
            _ = photo.pyramid  # decoded once, before workers share it
        objects = [(photo, label) for photo in photos for label in photo.labels if not label.ignore]
        self._objects = {kind: WeightedPool([pair for pair in objects if pair[1].kind == kind]) for kind in KINDS}
        self._clutter = WeightedPool(clutter)
        self._shores = WeightedPool([(photo, None) for photo in photos if photo.has_land])
        offshore = [photo for photo in photos if not photo.has_land]
        self._occupied = WeightedPool([(photo, None) for photo in offshore if photo.labels])
        self._empty = WeightedPool([(photo, None) for photo in offshore if not photo.labels])
        self._generated = generated
        self._generated_empty = [photo for photo in generated if not photo.labels]
        self.inserter = ObjectInserter(objects, clutter)

    def sample(self, rng: Rng) -> Canvas:
        canvas, paste_probability = self._sample_background(rng)
        if rng.random() < paste_probability / 2:
            self.inserter.add_hard_negatives(rng, canvas)
        if rng.random() < paste_probability:
            self.inserter.add_objects(rng, canvas)
        if rng.random() < 0.1:
            self.inserter.add_objects_ashore(rng, canvas)
        if not canvas.labels and rng.random() < 0.1:
            add_text_overlay(rng, canvas.bgr)
        bgr = apply_photometric_augmentation(rng, canvas.bgr) if rng.random() < 0.85 else canvas.bgr
        return ignore_invisible_labels(canvas, bgr)

    def sample_photo(self, rng: Rng, shore_probability: float) -> Photo:
        """Returns a whole photo or generated frame: with that probability one with a shore, if there are any."""
        if rng.random() < 0.06:
            return sample_choice(rng, self._generated)
        offshore = (self._occupied, self._empty) if rng.random() < 0.65 else (self._empty, self._occupied)
        pools = (self._shores, *offshore) if rng.random() < shore_probability else (*offshore, self._shores)
        return next(filter(None, pools)).sample(rng)[0]

    def _sample_background(self, rng: Rng) -> tuple[Canvas, float]:
        """Returns a canvas, and the probability with which to paste objects on it."""
        if (draw := rng.random()) < 0.33 and (pool := self._objects[sample_kind(rng)]):
            return self._sample_near_object(rng, pool), 0.2
        if draw < 0.5 and self._clutter:
            photo, box = self._clutter.sample(rng)
            zoom = min(sample_log_uniform(rng, 0.6, 2.2), sample_log_uniform(rng, 20, 60) / box.size)
            return photo.sample_view(rng, box.center, zoom, SIDE_PX), 0.45
        if draw < 0.65 and self._shores:
            return _sample_anywhere(rng, self._shores.sample(rng)[0]), 0.55
        if draw < 0.73 and self._occupied:
            return self._add_scenery(rng, _sample_anywhere(rng, self._occupied.sample(rng)[0])), 0.65
        if draw < 0.8 and self._empty:
            photo, _ = self._empty.sample(rng)
            point = tuple(rng.uniform((0, 0.2), (1, 1.3)) * photo.size)
            return _add_weather(rng, photo.sample_view(rng, point, sample_log_uniform(rng, 0.45, 2), SIDE_PX)), 0.6
        if draw < 0.86:
            photo = sample_choice(rng, self._generated)
            point = sample_choice(rng, photo.labels).box.center if photo.labels else tuple(rng.random(2) * photo.size)
            return photo.sample_view(rng, point, sample_log_uniform(rng, 0.5, 2), SIDE_PX), 0.2
        return self._add_scenery(rng, self._sample_water(rng)), 0.65

    def _sample_near_object(self, rng: Rng, pool: WeightedPool) -> Canvas:
        photo, label = pool.sample(rng)
        max_size_px = MAX_SIZE_PX[label.kind]
        is_close_up = label.box.size > 120 and rng.random() < 0.2  # shows that a vessel's parts are not objects
        # A large vessel is mostly seen large, and has detail to learn from at that size.
        min_size_px = 40 if label.box.size > 80 and rng.random() < 0.5 else MIN_SIZE_PX[label.kind]
        size_px = sample_log_uniform(
            rng, *((max_size_px, 5 * max_size_px) if is_close_up else (min_size_px, max_size_px))
        )
        canvas = photo.sample_view(
            rng, label.box.center, min(size_px / label.box.size, sample_log_uniform(rng, 1.2, 3.5)), SIDE_PX
        )
        if not photo.has_sky and canvas.is_open_water and not is_close_up and rng.random() < 0.3:
            replace_water(canvas, _add_clutter(rng, self._sample_water(rng)).bgr)
        return canvas

    def _sample_water(self, rng: Rng) -> Canvas:
        if (draw := rng.random()) < 0.4 and self._empty:
            photo, _ = self._empty.sample(rng)
            bottom = rng.random() * photo.size[0], photo.size[1] * 1.5
            canvas = photo.sample_view(
                rng, bottom, 2 * SIDE_PX / photo.size[1] * sample_log_uniform(rng, 0.8, 1.6), SIDE_PX
            )
            return replace(canvas, bgr=tint_water(rng, canvas.bgr)) if rng.random() < 0.6 else canvas
        if draw < 0.72:
            photo = sample_choice(rng, self._generated_empty)
            return photo.sample_view(
                rng, tuple(rng.random(2) * photo.size), sample_log_uniform(rng, 0.75, 1.4), SIDE_PX
            )
        return Canvas(draw_water(rng, SIDE_PX, SIDE_PX), [])

    def _add_scenery(self, rng: Rng, canvas: Canvas) -> Canvas:
        """Adds clutter and sometimes a shore to empty water."""
        if canvas.labels or not canvas.is_open_water:
            return canvas
        _add_clutter(rng, canvas)
        if (draw := rng.random()) < 0.1:
            canvas.surface[add_land(rng, canvas.bgr)[::DENSE_STRIDE, ::DENSE_STRIDE]] = SurfaceClass.LAND
        elif draw < 0.22 and self._shores:
            _copy_land(_sample_anywhere(rng, self._shores.sample(rng)[0]), canvas)
        return canvas


def ignore_invisible_labels(canvas: Canvas, augmented_bgr: np.ndarray) -> Canvas:
    """A swimmer who resembles foam only after blur or haze remains a positive."""

    def is_ignored(label: Label) -> bool:
        return label.ignore or resembles_foam(canvas.bgr, label.box) or is_invisible(augmented_bgr, label.box)

    labels = [replace(label, ignore=is_ignored(label)) for label in canvas.labels]
    return replace(canvas, bgr=augmented_bgr, labels=labels)


def _sample_anywhere(rng: Rng, photo: Photo) -> Canvas:
    zoom = sample_log_uniform(rng, min(max(SIDE_PX / max(photo.size), 0.12), 2), 2.2)
    return photo.sample_view(rng, tuple(rng.random(2) * photo.size), zoom, SIDE_PX)


def _add_weather(rng: Rng, canvas: Canvas) -> Canvas:
    if rng.random() < 0.3:
        amplify_waves(rng, canvas.bgr)
    if rng.random() < 0.2:
        add_glint(rng, canvas.bgr)
    return canvas


def _add_clutter(rng: Rng, canvas: Canvas) -> Canvas:
    _add_weather(rng, canvas)
    if rng.random() < 0.6:
        add_clutter(rng, canvas.bgr)
    return canvas


def _copy_land(source: Canvas, target: Canvas) -> None:
    """Puts real land beside other water, such as surf. A source with labels is skipped, as they would be lost."""
    is_land = source.surface == SurfaceClass.LAND
    if not source.labels and is_land.mean() > 0.1:
        alpha = cv2.resize(is_land.astype(np.float32), target.bgr.shape[:2])
        target.bgr = cv2.blendLinear(source.bgr, target.bgr, alpha, 1 - alpha)
        target.surface[is_land] = SurfaceClass.LAND
