"""The first stage: the fusion network proposes objects in every tile of every frame."""

import itertools
from collections.abc import Sequence
from copy import replace

import numpy as np

from ...schemas.detection import KINDS, Box, Detection
from ...schemas.frame_batch import FrameBatch
from ..ops.probability import sigmoid
from ..runtime.engine import Engine
from .config import DetectorConfig
from .decoding import Candidates, apply_nms, decode_object_map
from .outputs import CHANNEL_COUNT, FUSION_STRIDE
from .tiling import Tile, split_image

MIN_REDUCED_SIZE_PX = 9  # on a reduced pyramid level; a smaller object is better seen one level down


def split_into_tiles(batch: FrameBatch, config: DetectorConfig) -> FrameBatch:
    """Sets `batch.tiles`. A tile refers to its image, so no pixels are copied."""
    skips_half = config.get_medium(batch.window.is_photo).pyramid_skips_half
    return replace(batch, tiles=tuple(split_image(image, skips_half) for image in batch.images))


def generate_proposals(batch: FrameBatch, config: DetectorConfig, engine: Engine) -> FrameBatch:
    """Runs all of the window's tiles in one call, and adds each frame's proposals to `batch.detections`."""
    outputs = iter(engine(list(itertools.chain(*batch.tiles))))
    min_score, proposals = config.get_medium(batch.window.is_photo).min_score, []
    for frame, tiles in zip(batch.window.frames, batch.tiles, strict=True):
        frame_outputs = list(itertools.islice(outputs, len(tiles)))
        proposals += decode_proposals(tiles, frame_outputs, frame.number, min_score, config.nms_iou)
    return replace(batch, tiles=()).with_detections(proposals)


def _decode_tile(tile: Tile, objects: np.ndarray, min_score: float) -> Candidates:
    found = decode_object_map(objects.reshape(*objects.shape[:2], 2, 2, CHANNEL_COUNT), FUSION_STRIDE, min_score)
    if not len(found.logits):
        return found
    centers = np.add(found.centers, (tile.columns.start, tile.rows.start))
    is_kept = ((centers >= tile.core[:2]) & (centers < tile.core[2:])).all(axis=1)
    if tile.factor > 1:
        is_kept &= found.sizes >= MIN_REDUCED_SIZE_PX
    return found.select(is_kept).transform(tile.factor, tile.columns.start * tile.factor, tile.rows.start * tile.factor)


def decode_proposals(
    tiles: Sequence[Tile], outputs: Sequence[np.ndarray], frame_number: int, min_score: float, max_iou: float
) -> list[Detection]:
    """Returns one frame's proposals, best first. An object on a seam, or on two pyramid levels, is one proposal."""
    decoded = [_decode_tile(tile, output, min_score) for tile, output in zip(tiles, outputs, strict=True)]
    boxes, logits, kind_logits = apply_nms(Candidates.concatenate(decoded), max_iou)
    rows = zip(boxes.tolist(), sigmoid(logits).tolist(), kind_logits.argmax(axis=1).tolist(), strict=True)
    return [Detection(frame_number, Box(*box), score, KINDS[kind]) for box, score, kind in rows]
