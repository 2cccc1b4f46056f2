import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from seaspot.models.detector.outputs import FUSION_STRIDE, INPUT_MULTIPLE
from seaspot.models.detector.tiling import MAX_SIDE_PX, split_image
from seaspot.models.runtime.engine import build_batch
from seaspot.schemas.detection import Box
from seaspot.schemas.image import YuvImage


def make_blank_image(width, height):
    return YuvImage(*(np.zeros((height // n, width // n), np.uint8) for n in (1, 2, 2)))


sides = st.integers(8, 2300).map(lambda half: 2 * half)


@given(sides, sides, st.floats(0, 1), st.floats(0, 1))
def test_split_image_puts_every_pixel_in_a_core(width, height, x_fraction, y_fraction):
    x, y = int(x_fraction * (width - 1)), int(y_fraction * (height - 1))
    tiles = [tile for tile in split_image(make_blank_image(width, height), skips_half=True) if tile.factor == 1]
    owners = [t for t in tiles if t.core[0] <= x < t.core[2] and t.core[1] <= y < t.core[3]]
    assert owners
    assert all(x in tile.columns and y in tile.rows for tile in owners)


@given(sides, st.integers(8, 100).map(lambda half: 2 * half))
def test_split_image_gives_valid_network_shapes(width, height):
    for tile in split_image(make_blank_image(width, height), skips_half=False):
        rows, columns = (FUSION_STRIDE * cells for cells in build_batch([tile]).shape[1:3])
        assert rows % INPUT_MULTIPLE == columns % INPUT_MULTIPLE == 0
        assert max(rows, columns) <= MAX_SIDE_PX + INPUT_MULTIPLE


@given(st.integers(100, 500), st.integers(100, 300), st.sampled_from([16, 40, 150]))
def test_crop_is_centered_on_its_box_at_any_scale(x, y, side):
    bgr = np.zeros((400, 600, 3), np.uint8)
    bgr[y - side // 8 : y + side // 8, x - side // 8 : x + side // 8] = 255
    crop = YuvImage.from_bgr(bgr).crop(Box.from_center(x, y, side, side), 32)[..., 1].astype(float)
    center = [np.average(np.arange(32) + 0.5, weights=crop.sum(axis)) for axis in (0, 1)]
    assert np.allclose(center, 16, atol=0.4)


@given(st.integers(1, 60), st.integers(1, 60))
def test_write_to_copies_bytes_and_replicates_border(half_width, half_height):
    rng = np.random.default_rng(0)
    image = YuvImage(*(rng.integers(256, size=(half_height * n, half_width * n), dtype=np.uint8) for n in (2, 1, 1)))
    patches = build_batch(split_image(image, skips_half=True)[:1])[0]
    parts = patches[..., :64], patches[..., 64::2], patches[..., 65::2]
    for plane, part in zip((image.y, image.u, image.v), parts, strict=True):
        side = round(part.shape[-1] ** 0.5)
        whole = part.reshape(*part.shape[:2], side, side).transpose(0, 2, 1, 3).reshape(len(part) * side, -1)
        assert (whole == np.pad(plane, [(0, n) for n in np.subtract(whole.shape, plane.shape)], "edge")).all()
