"""The stages of `--preset paper`: the published classifier and region detector, with one cluster for each."""

import functools

from ...schemas.frame_batch import FrameBatch
from ...schemas.model_card import NetworkRole
from ..detector.config import DetectorConfig
from ..detector.stages import PREPROCESSING_STAGES, NetworkStage, Stage, cluster_proposals
from ..runtime.engine import Engine
from .detection import classify_tiles, find_published_regions


def build_paper_stages(threshold: float) -> tuple[Stage | NetworkStage, ...]:
    return (
        *PREPROCESSING_STAGES,
        NetworkStage("RunClassifier", functools.partial(_classify_tiles, threshold=threshold), NetworkRole.CLASSIFIER),
        Stage("FindRegions", _find_regions),
        Stage("ClusterPerWindow", functools.partial(cluster_proposals, cluster_count=1)),
    )


def _classify_tiles(batch: FrameBatch, config: DetectorConfig, engine: Engine, threshold: float) -> FrameBatch:
    return classify_tiles(batch, engine, threshold)


def _find_regions(batch: FrameBatch, config: DetectorConfig) -> FrameBatch:
    return find_published_regions(batch)
