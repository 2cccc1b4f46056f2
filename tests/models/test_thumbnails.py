import numpy as np
import pytest

from seaspot.models.thumbnails import crop_thumbnail
from seaspot.schemas.detection import Box
from seaspot.schemas.image import BORDER_LEVEL, YuvImage


@pytest.mark.parametrize(("x", "y", "inside_fraction"), [(100, 0, 1 / 2), (200, 120, 1 / 4), (100, 60, 1)])
def test_crop_thumbnail_has_plain_border_outside_frame(x, y, inside_fraction):
    image = YuvImage.from_bgr(np.full((120, 200, 3), 250, np.uint8))
    crop = crop_thumbnail(image, Box.from_center(x, y, 64, 64), 96)
    assert ((crop > 240).mean(), (crop == BORDER_LEVEL).mean()) == (inside_fraction, 1 - inside_fraction)
