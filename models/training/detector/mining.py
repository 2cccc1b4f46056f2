"""Hard-negative mining: the fusion network's false positives are what the later networks must reject."""

import itertools
from collections.abc import Sequence

from ....schemas.detection import Box
from ....schemas.image import YuvImage
from ...detector.config import DetectorConfig
from ...detector.outputs import SurfaceClass
from ...detector.proposals import decode_proposals
from ...detector.tiling import split_image
from ...ops.boxes import contains_center
from ...runtime.engine import Engine
from ..augmentation.geometric import Photo

CONFIG = DetectorConfig()
MAX_COUNT_PER_PHOTO = 20


def find_false_positives(photos: Sequence[Photo], fusion_network: Engine) -> list[tuple[Photo, Box]]:
    """Returns each photo's highest-scoring proposals that are on no object."""
    return [(photo, box) for photo in photos for box in _find_in_photo(photo, fusion_network)]


def propose_boxes(image: YuvImage, fusion_network: Engine, min_score: float) -> list[Box]:
    """Returns the fusion network's proposals on every pyramid level, best first."""
    tiles = split_image(image, skips_half=False)
    return [item.box for item in decode_proposals(tiles, fusion_network(tiles), 1, min_score, CONFIG.nms_iou)]


def _find_in_photo(photo: Photo, fusion_network: Engine) -> list[Box]:
    boxes = propose_boxes(YuvImage.from_bgr(photo.pyramid[0]), fusion_network, CONFIG.photo.min_score)
    is_unlabelled = ~contains_center(boxes, [label.box for label in photo.labelled.labels], slack=4).any(axis=1)
    false_boxes = (
        box
        for box in itertools.compress(boxes, is_unlabelled)
        if (surface := photo.get_surface_at(box.center)) != SurfaceClass.VESSEL
        and (photo.is_exhaustive or surface in (SurfaceClass.LAND, SurfaceClass.SKY))
    )
    return list(itertools.islice(false_boxes, MAX_COUNT_PER_PHOTO))
