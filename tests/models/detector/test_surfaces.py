import cv2
import numpy as np
import pytest

from seaspot.models.detector.api import build_photo_batch
from seaspot.models.detector.outputs import SurfaceClass
from seaspot.models.detector.surfaces import SurfaceMap
from seaspot.schemas.detection import Box, Surface
from seaspot.schemas.image import YuvImage
from seaspot.schemas.unsearched import UnsearchedReason

CELL_PX = 20
BATCH = build_photo_batch(YuvImage.from_bgr(np.zeros((360, 640, 3), np.uint8)))


def make_surface_map(sky_rows, land_rows):
    classes = np.full((18, 32), SurfaceClass.WATER)
    classes[: sky_rows + land_rows] = SurfaceClass.LAND
    classes[:sky_rows] = SurfaceClass.SKY
    return SurfaceMap(np.eye(3, dtype=np.float32)[classes], CELL_PX, min_water_probability=0.25)


@pytest.mark.parametrize(
    ("top_px", "expected"), [(10, Surface.SKY), (120, Surface.LAND), (175, Surface.WATER), (300, Surface.WATER)]
)
def test_classify_boxes_takes_box_beside_water_for_water(top_px, expected):
    assert make_surface_map(4, 6).classify_boxes([Box(300, top_px, 12, 12)]) == [expected]


def test_restrict_to_water_cuts_land_and_sky_from_usable_region():
    window = make_surface_map(4, 6).restrict_to_water(BATCH).window
    left, top, width, height = cv2.boundingRect(np.array(window.usable_region, np.float32))
    assert (left, width, top + height) == (0, 641, 361)
    assert top == pytest.approx(10 * CELL_PX, abs=CELL_PX)
    assert window.unsearched_reason is None


def test_restrict_to_water_leaves_no_usable_region_in_occluded_image_of_land():
    batch = BATCH.mark_unsearched(UnsearchedReason.OCCLUDED)
    assert make_surface_map(4, 14).restrict_to_water(batch).window.usable_region == ()


def test_restrict_to_water_marks_image_without_water_as_unsearched():
    assert make_surface_map(4, 14).restrict_to_water(BATCH).window.unsearched_reason == UnsearchedReason.LAND
