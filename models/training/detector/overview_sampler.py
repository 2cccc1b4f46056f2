"""Samples at the scale of an overview, from which the dense detector learns surfaces and large vessels."""

import cv2
import numpy as np

from ...detector.outputs import SurfaceClass
from ...simulation.sampling import Rng, sample_choice, sample_log_uniform
from ..augmentation.copy_paste import rotate_sprite
from ..augmentation.geometric import Canvas, Photo
from ..augmentation.photometric import add_haze, apply_photometric_augmentation, tint_water
from ..augmentation.sprites import draw_spray
from .sampler import Sampler, ignore_invisible_labels

SIDE_PX = 320
PHOTO_SIDE_RANGE_PX = 230, 900  # of a photo's longer side, in a sample
MAX_WATER_ZOOM = 2.5


def sample_overview(rng: Rng, sampler: Sampler) -> Canvas:
    photo = sampler.sample_photo(rng, shore_probability=0.72)
    is_water_view = rng.random() < 0.3 and (photo.surface == SurfaceClass.WATER).any()
    canvas = _sample_water_view(rng, photo) if is_water_view else _sample_scene_view(rng, photo)
    if (canvas.surface == SurfaceClass.SKY).sum() > 0.85 * (canvas.surface != SurfaceClass.UNKNOWN).sum():
        canvas.surface[:] = SurfaceClass.UNKNOWN  # without a horizon, sky cannot be told from pale water
    is_water = cv2.resize((canvas.surface == SurfaceClass.WATER).astype(np.float32), (SIDE_PX, SIDE_PX))
    if rng.random() < 0.2:
        canvas.bgr = cv2.blendLinear(tint_water(rng, canvas.bgr), canvas.bgr, is_water, 1 - is_water)
    if not canvas.labels and rng.random() < 0.35:
        _add_surf(rng, canvas.bgr, is_water)
    for _ in range(rng.choice(3, p=[0.55, 0.3, 0.15])):
        sampler.inserter.add_objects(rng, canvas)
    if rng.random() < 0.3:
        sampler.inserter.add_objects_ashore(rng, canvas)
    bgr = add_haze(rng, canvas.bgr) if canvas.is_open_water and rng.random() < 0.4 else canvas.bgr
    return ignore_invisible_labels(canvas, apply_photometric_augmentation(rng, bgr) if rng.random() < 0.7 else bgr)


def _sample_scene_view(rng: Rng, photo: Photo) -> Canvas:
    zoom = sample_log_uniform(rng, *PHOTO_SIDE_RANGE_PX) / max(photo.size)
    is_on_object = photo.labels and rng.random() < 0.5
    point = sample_choice(rng, photo.labels).box.center if is_on_object else tuple(rng.random(2) * photo.size)
    return photo.sample_view(rng, point, zoom, SIDE_PX)


def _sample_water_view(rng: Rng, photo: Photo) -> Canvas:
    """Enlarges the widest water. The shore photos have surf and pale water, which a drone sees with no land in view."""
    is_water = cv2.resize(
        (photo.surface == SurfaceClass.WATER).view(np.uint8), np.floor_divide(photo.size, 8).clip(1).tolist()
    )
    distances_px = 8 * cv2.distanceTransform(np.pad(is_water, 1), cv2.DIST_L2, 3)[1:-1, 1:-1]
    row, column = np.unravel_index((distances_px * rng.uniform(0.6, 1, is_water.shape)).argmax(), is_water.shape)
    zoom = min(SIDE_PX / (1 + rng.uniform(1.2, 2.2) * float(distances_px[row, column])), MAX_WATER_ZOOM)
    return photo.sample_view(rng, (8.0 * column, 8.0 * row), zoom, SIDE_PX, max_shift=0.1)


def _add_surf(rng: Rng, bgr: np.ndarray, is_water: np.ndarray) -> None:
    """Draws parallel bands of foam. Few photos show surf, and a swimmer in it must not be taken to be ashore."""
    angle_deg = rng.uniform(0, 180)
    for _ in range(rng.integers(1, 4)):
        length = sample_log_uniform(rng, 60, 260)
        band = rotate_sprite(draw_spray(rng, int(length), int(length * rng.uniform(0.12, 0.5))), angle_deg)
        shift = rng.random(2) * SIDE_PX - np.array(band.shape[1::-1]) / 2
        layer = cv2.warpAffine(band, np.column_stack([np.eye(2), shift]), (SIDE_PX, SIDE_PX))
        bgr[:] = bgr + (layer[..., :3] - bgr) * (layer[..., 3] * is_water / 255)[..., None]
