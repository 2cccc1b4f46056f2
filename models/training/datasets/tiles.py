"""Converts a photo into the 128×128 images that classifiers are trained on."""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from ....schemas.dataset import TILE_PX, VARIANTS, Representation
from ....schemas.detection import Box
from ....schemas.labels import Label
from ....schemas.settings.dataset import DatasetSettings
from ...ops.boxes import compute_ioa
from ...paper.detection import pad_to_tile
from ...regions import PUBLISHED_THRESHOLDS

LabeledTile = tuple[np.ndarray, bool]  # BGR pixels, and whether they show an object

CANDIDATES_PER_TILE = 32
MAX_BLACK_FRACTION = 0.1  # of a tile; some sets paint land and bystanders black, which would leak the class


def split_into_halves(bgr: np.ndarray, positive: bool) -> list[LabeledTile]:
    resized = cv2.resize(bgr, (2 * TILE_PX, TILE_PX), interpolation=cv2.INTER_AREA)
    return [(resized[:, :TILE_PX], positive), (resized[:, TILE_PX:], positive)]


def cut_tiles(bgr: np.ndarray, labels: Sequence[Label], count: int, rng: np.random.Generator) -> list[LabeledTile]:
    """Samples up to `count` tiles that show an object, and as many that overlap no box. Ambiguous tiles are omitted."""
    bgr = pad_to_tile(bgr)
    max_offset = np.array(bgr.shape[1::-1]) - TILE_PX
    objects = [label.box for label in labels if not label.ignore]
    corners = rng.uniform(0, max_offset, (count * CANDIDATES_PER_TILE, 2))
    if objects:
        # An object may lie anywhere in its tile, as it will in a scan.
        sampled_boxes = np.array(objects)[rng.integers(len(objects), size=len(corners))]
        points = sampled_boxes[:, :2] + sampled_boxes[:, 2:] * rng.random(corners.shape)
        corners = np.vstack([corners, points - TILE_PX * rng.random(corners.shape)])
    tiles = [Box(left, top, TILE_PX, TILE_PX) for left, top in corners.clip(0, max_offset).astype(int).tolist()]
    tiles = list(dict.fromkeys(tiles))
    is_positive = ((compute_ioa(objects, tiles).T >= 0.7) | (compute_ioa(tiles, objects) >= 0.25)).any(axis=1)
    is_negative = ~compute_ioa(tiles, [label.box for label in labels]).any(axis=1)
    # Both classes are drawn from the end, so negatives lie near objects too and position does not leak the class.
    labeled_tiles = []
    for positive, mask in ((True, is_positive), (False, is_negative)):
        crops = (_crop_tile(bgr, tiles[index]) for index in np.flatnonzero(mask)[::-1])
        usable = (crop for crop in crops if (crop.max(axis=2) < 4).mean() <= MAX_BLACK_FRACTION)
        labeled_tiles += [(crop, positive) for _, crop in zip(range(count), usable, strict=False)]
    return labeled_tiles


def generate_variants(bgr: np.ndarray, settings: DatasetSettings) -> Iterator[tuple[str, np.ndarray]]:
    gamma_lut = (255 * np.linspace(0, 1, 256) ** (1 / settings.gamma)).round().astype(np.uint8)
    return zip(VARIANTS, (bgr, cv2.GaussianBlur(bgr, (0, 0), settings.blur_px), cv2.LUT(bgr, gamma_lut)), strict=True)


def build_representations(bgr: np.ndarray) -> dict[Representation, np.ndarray]:
    """Returns each representation of a tile. Color stays BGR, which OpenCV's PNG encoder writes as RGB."""
    gray = to_gray(bgr)
    return {
        "rgb": bgr,
        "grey": gray,
        "edges": cv2.Canny(gray, PUBLISHED_THRESHOLDS.canny_low, PUBLISHED_THRESHOLDS.canny_high),
    }


def to_gray(bgr: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(bgr, cv2.COLOR_BGR2GRAY)


def encode_png(pixels: np.ndarray) -> bytes:
    return cv2.imencode(".png", pixels)[1].tobytes()


def decode_image(encoded: bytes, flags: int = cv2.IMREAD_COLOR) -> np.ndarray:
    try:
        pixels = cv2.imdecode(np.frombuffer(encoded, np.uint8), flags) if encoded else None
    except cv2.error as error:
        raise ValueError("too large or damaged") from error
    if pixels is None:
        raise ValueError("damaged, or not a JPEG, PNG, WebP, BMP or TIFF image")
    return pixels


def _crop_tile(bgr: np.ndarray, tile: Box) -> np.ndarray:
    left, top = int(tile.left), int(tile.top)
    return bgr[top : top + TILE_PX, left : left + TILE_PX]
