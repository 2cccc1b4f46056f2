import cv2
import numpy as np
import pytest

from seaspot.models.detector.api import build_photo_batch
from seaspot.models.detector.config import DetectorConfig
from seaspot.models.detector.outputs import CHANNEL_COUNT, OBJECTS, SURFACES
from seaspot.models.detector.refinement import refine_sightings
from seaspot.models.detector.scene import analyze_scene
from seaspot.models.runtime.engine import build_batch
from seaspot.schemas.detection import Box, Detection, Sighting, Surface
from seaspot.schemas.image import YuvImage

SWIMMER = Box(950, 530, 20, 20)


def predict_surfaces(views):
    """Stands in for the dense detector: bright cells are water, but an overview shows only land."""
    outputs = []
    for view in views:
        gray = cv2.resize(build_batch([view])[0, ..., 0], None, fx=1 / 8, fy=1 / 8)
        is_water = (gray > 128) & (view.zoom > 0.5)
        objects = np.full((*np.multiply(gray.shape, 2), CHANNEL_COUNT), -9.0)
        outputs.append(
            {OBJECTS: objects, SURFACES: 9.0 * np.dstack([is_water, ~is_water, *np.zeros((2, *gray.shape))])}
        )
    return outputs


@pytest.mark.parametrize(
    ("left_px", "width_px", "expected"),
    [(920, 80, Surface.WATER), (1020, 80, Surface.LAND), (600, 720, Surface.LAND)],
    ids=["in a canal", "on its bank", "on wide sand"],
)
def test_refine_sightings_finds_water_that_is_too_narrow_for_overview(left_px, width_px, expected):
    bgr = np.zeros((1080, 1920, 3), np.uint8)
    bgr[:, left_px : left_px + width_px] = 255
    batch = build_photo_batch(YuvImage.from_bgr(bgr))
    batch = batch.with_sightings([Sighting((Detection(1, SWIMMER, 0.99, "person"),), 1)])
    for stage in (analyze_scene, refine_sightings):
        batch = stage(batch, DetectorConfig(), predict_surfaces)
    assert [sighting.surface for sighting in batch.window.sightings] == [expected]
