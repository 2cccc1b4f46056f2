import numpy as np
import pytest
from PIL import Image

from seaspot.connectors.media.decoder import decode_clip
from seaspot.connectors.media.frame_reader import open_local
from seaspot.connectors.media.photo import STRIP_HEIGHT_PX, read_photo
from seaspot.schemas.clip import PhotoClip
from seaspot.schemas.image import YuvImage


@pytest.mark.parametrize("suffix", ["png", "jpg", "tiff", "webp", "bmp"])
def test_decode_reads_an_intact_photo_and_lists_a_truncated_one(tmp_path, suffix):
    path, truncated_path = tmp_path / f"a.{suffix}", tmp_path / f"b.{suffix}"
    Image.fromarray(np.random.default_rng(0).integers(0, 255, (48, 64, 3), np.uint8)).save(path)
    truncated_path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    intact, truncated = decode_clip(PhotoClip("feed", (str(path), str(truncated_path)), 0, (None, None)), open_local)
    assert (intact.window.unsearched_reason, intact.window.width) == (None, 64)
    assert truncated.window.unsearched_reason


@pytest.mark.parametrize("height", [2 * STRIP_HEIGHT_PX, 2 * STRIP_HEIGHT_PX + 1, 300])
def test_read_photo_converts_strips_like_the_whole_image(tmp_path, height):
    rgb = np.random.default_rng(0).integers(0, 256, (height, 75, 3), np.uint8)
    Image.fromarray(rgb).save(path := tmp_path / "a.png")
    with path.open("rb") as file:
        image, _ = read_photo(file)
    expected = YuvImage.from_bgr(rgb[..., ::-1].copy())
    np.testing.assert_equal((image.y, image.u, image.v), (expected.y, expected.u, expected.v))
