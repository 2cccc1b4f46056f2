"""Finds the water around a swimmer in a canal or a creek, which is too narrow to show in the overview's mask."""

from collections.abc import Sequence

import numpy as np

from ...schemas.detection import Box, Sighting, Surface
from ...schemas.frame_batch import FrameBatch
from ...schemas.image import YuvImage
from ..runtime.engine import Engine
from .outputs import SURFACES, SurfaceClass
from .surfaces import decode_surfaces
from .views import MIN_ZOOM_RATIO, View, project_to_last_frame

MIN_SCORE = 0.4  # of a sighting that is checked
MAX_VIEW_COUNT = 2  # in one window
VIEW_SIDE_PX = 256
MIN_CENTER_WATER_PROBABILITY = 0.25
MAX_WATER_FRACTION = 2 / 3  # of a view. Sand looks like turbid water in it, and the overview resolves an area that wide


def reclassify_in_narrow_water(batch: FrameBatch, sightings: Sequence[Sighting], engine: Engine) -> list[Sighting]:
    """Checks the best `sightings` on land in a view with more detail, and sets WATER for those in narrow water."""
    ashore = [item for item in sightings if item.surface == Surface.LAND and item.score >= MIN_SCORE]
    if not ashore or batch.scene.overview.zoom >= MIN_ZOOM_RATIO:
        return list(sightings)
    checked = sorted(ashore, key=lambda item: -item.weight)[:MAX_VIEW_COUNT]
    views = [_build_view(batch.images[-1], box) for box in project_to_last_frame(checked, batch.window.frames)]
    afloat = [item for item, output in zip(checked, engine(views), strict=True) if _is_narrow_water(output[SURFACES])]
    return [item.map_fields(surface=Surface.WATER) if item in afloat else item for item in sightings]


def _build_view(image: YuvImage, box: Box) -> View:
    left, top = (value - VIEW_SIDE_PX / 2 / MIN_ZOOM_RATIO for value in box.center)
    return View(image, left, top, MIN_ZOOM_RATIO, (VIEW_SIDE_PX, VIEW_SIDE_PX, 3))


def _is_narrow_water(logits: np.ndarray) -> bool:
    water = decode_surfaces(logits)[..., SurfaceClass.WATER]
    center = slice(len(water) // 2 - 1, len(water) // 2 + 1)
    return bool(water[center, center].mean() >= MIN_CENTER_WATER_PROBABILITY and water.mean() < MAX_WATER_FRACTION)
