import numpy as np
import pytest

from seaspot.models.detector.api import build_photo_batch
from seaspot.models.detector.config import DetectorConfig
from seaspot.models.detector.outputs import CHANNEL_COUNT, OBJECTS, SURFACES, SurfaceClass
from seaspot.models.detector.refinement import refine_sightings
from seaspot.models.detector.scene import analyze_scene
from seaspot.models.ops.probability import logit
from seaspot.schemas.detection import Box, Detection, Sighting, Surface
from seaspot.schemas.image import YuvImage

BOX = Box(34, 34, 16, 16)
BATCH = build_photo_batch(YuvImage.from_bgr(np.zeros((128, 128, 3), np.uint8)))


def predict_one_vessel(views):
    """Stands in for the dense detector: it finds BOX with a score of 0.9, and its whole mask is a vessel."""
    objects = np.full((32, 32, CHANNEL_COUNT), -9.0)
    objects[10, 10] = logit(0.9), 0, 0, 0, 0, 0, 9, 0
    return [{OBJECTS: objects, SURFACES: 9 * np.eye(4)[np.full((16, 16), SurfaceClass.VESSEL)]} for _ in views]


@pytest.mark.parametrize(("fusion_scores", "expected_score"), [([], 0.9), ([0.2], 0.9), ([0.95], 0.95)])
def test_analyze_scene_gives_one_proposal_with_higher_score(fusion_scores, expected_score):
    batch = BATCH.with_sightings([Sighting((Detection(1, BOX, score, "boat"),), 1) for score in fusion_scores])
    (sighting,) = analyze_scene(batch, DetectorConfig(), predict_one_vessel).window.sightings
    assert sighting.best.box == pytest.approx(BOX)
    assert sighting.score == pytest.approx(expected_score)
    assert sighting.surface == Surface.WATER


def test_refine_sightings_does_not_restore_rejected_overview_proposal():
    batch = analyze_scene(BATCH, DetectorConfig(), predict_one_vessel)
    assert refine_sightings(batch, DetectorConfig(), predict_one_vessel).window.sightings
    assert not refine_sightings(batch.with_sightings([]), DetectorConfig(), predict_one_vessel).window.sightings
