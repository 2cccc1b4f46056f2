import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from seaspot.models.detector.config import DetectorConfig
from seaspot.models.detector.outputs import INPUT_MULTIPLE
from seaspot.models.detector.views import build_overview, select_tiles
from seaspot.models.runtime.engine import build_batch
from seaspot.schemas.detection import Box
from seaspot.schemas.image import YuvImage

BLANK = YuvImage.from_bgr(np.zeros((1080, 1920, 3), np.uint8))
boxes = st.builds(Box, st.integers(0, 1800), st.integers(0, 960), st.integers(6, 110), st.integers(6, 110))


@given(st.lists(boxes, max_size=20), st.integers(0, 20))
def test_select_tiles_covers_proposals_in_order_within_budget(proposals, max_tiles):
    overview = build_overview(BLANK, 384)
    tiles, is_covered = select_tiles(overview, proposals, np.ones(len(proposals), bool), max_tiles, DetectorConfig())
    assert len(tiles) <= max_tiles
    assert is_covered[:max_tiles].all()
    for box in np.array(proposals, float)[is_covered]:
        is_in_tile = any(tile.contains(box[None], 4)[0] for tile in tiles)
        assert is_in_tile or max(box[2:]) * overview.zoom >= 30


def test_select_tiles_shares_tile_between_neighbors():
    huddle = [Box(900 + 11 * index, 500, 16, 16) for index in range(4)]
    tiles, is_covered = select_tiles(build_overview(BLANK, 384), huddle, np.ones(4, bool), 8, DetectorConfig())
    assert len(tiles) == 1
    assert is_covered.all()


@given(st.integers(30, 400), st.integers(30, 400), st.sampled_from([96, 224, 640]))
def test_overview_maps_pixels_by_its_zoom(half_width, half_height, side_px):
    bgr = np.zeros((2 * half_height, 2 * half_width, 3), np.uint8)
    bgr[half_height - 20 : half_height + 20, half_width - 20 : half_width + 20] = 255
    overview = build_overview(YuvImage.from_bgr(bgr), side_px)
    green = build_batch([overview])[0, ..., 1].astype(float)
    assert not np.remainder(green.shape, INPUT_MULTIPLE).any()
    if min(half_width, half_height) * overview.zoom > 20 * overview.zoom + 3:
        center = [np.average(np.arange(green.shape[1 - axis]) + 0.5, weights=green.sum(axis)) for axis in (0, 1)]
        assert np.allclose(center, np.multiply((half_width, half_height), overview.zoom), atol=0.5)
