"""The stages of an external model: it replaces seaspot's networks, and the stages around them stay."""

import functools
from copy import replace

from ...schemas.frame_batch import FrameBatch
from ...schemas.model_card import NetworkRole
from ..detector.config import DetectorConfig
from ..detector.stages import PREPROCESSING_STAGES, NetworkStage, Stage, cluster_proposals, filter_overlay_proposals
from ..runtime.engine import Engine
from .tiling import merge_views, split_into_views


def build_external_stages(tile_size: tuple[int, int] | None) -> tuple[Stage | NetworkStage, ...]:
    return (
        *PREPROCESSING_STAGES,
        Stage("SplitIntoTiles", functools.partial(_split_into_tiles, tile_size=tile_size)),
        NetworkStage("RunExternalModel", _detect_in_tiles, NetworkRole.EXTERNAL),
        Stage("ClusterPerWindow", cluster_proposals),
        Stage("FilterOverlay", filter_overlay_proposals),
    )


def _split_into_tiles(batch: FrameBatch, config: DetectorConfig, tile_size: tuple[int, int] | None) -> FrameBatch:
    return replace(batch, tiles=tuple(split_into_views(image, tile_size) for image in batch.images))


def _detect_in_tiles(batch: FrameBatch, config: DetectorConfig, engine: Engine) -> FrameBatch:
    detections = [
        detection
        for frame, views in zip(batch.window.frames, batch.tiles, strict=True)
        for detection in merge_views(views, engine(views), frame.number)
    ]
    return replace(batch, tiles=()).with_detections(detections)
