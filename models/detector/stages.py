"""The detector's stages, in order. The Beam graph, `Detector`, `evaluate` and calibration all run this list."""

from collections.abc import Callable
from copy import replace
from typing import NamedTuple

from ...schemas.frame_batch import FrameBatch
from ...schemas.model_card import NetworkRole
from ..camera_motion import estimate_motion
from ..clustering import cluster_detections
from ..horizon import observe_batch_horizon
from ..image_quality.assessment import assess_frame_batch
from ..overlay_filter import filter_overlay
from ..regions import find_regions
from ..runtime.engine import Engine
from .config import DetectorConfig
from .proposals import generate_proposals, split_into_tiles
from .refinement import refine_sightings
from .scene import analyze_scene
from .verifier import verify_candidates


class Stage(NamedTuple):
    """A step that needs no network. `name` is its label in the Beam graph."""

    name: str
    apply: Callable[[FrameBatch, DetectorConfig], FrameBatch]


class NetworkStage(NamedTuple):
    """A step that builds a network's inputs and reads its outputs. The Beam graph runs it through RunInference."""

    name: str
    apply: Callable[[FrameBatch, DetectorConfig, Engine], FrameBatch]
    network: NetworkRole


def assess_image_quality(batch: FrameBatch, config: DetectorConfig) -> FrameBatch:
    """Sets the usable region, and marks a window that does not count as searched. It is still analyzed."""
    return assess_frame_batch(batch)


def estimate_camera_motion(batch: FrameBatch, config: DetectorConfig) -> FrameBatch:
    frames = batch.window.frames
    motions = estimate_motion(batch.images, [frame.time_s for frame in frames], batch.previous)
    frames = tuple(replace(frame, motion=motion) for frame, motion in zip(frames, motions, strict=True))
    return replace(batch, window=replace(batch.window, frames=frames, horizon=observe_batch_horizon(batch)))


def add_region_proposals(batch: FrameBatch, config: DetectorConfig) -> FrameBatch:
    """Adds the region branch's contours, from the window's middle frame."""
    if not batch.images:
        return batch
    middle = len(batch.images) // 2
    return batch.with_detections(find_regions(batch.images[middle], batch.window.frames[middle].number, config.regions))


def cluster_proposals(batch: FrameBatch, config: DetectorConfig, cluster_count: int | None = None) -> FrameBatch:
    """Groups the window's detections into sightings by k-means. Without `cluster_count`, the detections decide k."""
    return batch.with_sightings(
        cluster_detections(batch.window.frames, batch.detections, cluster_count, config.clustering)
    )


def filter_overlay_proposals(batch: FrameBatch, config: DetectorConfig) -> FrameBatch:
    """Drops the sightings that are burnt-in flight data."""
    return filter_overlay(batch, config.min_overlay_score)


PREPROCESSING_STAGES = (
    Stage("AssessImageQuality", assess_image_quality),
    Stage("EstimateCameraMotion", estimate_camera_motion),
)
DETECTOR_STAGES: tuple[Stage | NetworkStage, ...] = (
    *PREPROCESSING_STAGES,
    Stage("SplitIntoTiles", split_into_tiles),
    NetworkStage("RunFusionNetwork", generate_proposals, NetworkRole.FUSION),
    Stage("FindRegions", add_region_proposals),
    Stage("ClusterPerWindow", cluster_proposals),
    NetworkStage("AnalyzeScene", analyze_scene, NetworkRole.DENSE),
    Stage("FilterOverlay", filter_overlay_proposals),
    NetworkStage("RunVerifier", verify_candidates, NetworkRole.VERIFIER),
    NetworkStage("RunDenseDetector", refine_sightings, NetworkRole.DENSE),
)


def run_stages(
    batch: FrameBatch,
    config: DetectorConfig,
    get_engine: Callable[[NetworkRole], Engine],
    stages: tuple[Stage | NetworkStage, ...] = DETECTOR_STAGES,
) -> FrameBatch:
    """Runs `stages` without Beam."""
    for stage in stages:
        if isinstance(stage, NetworkStage):
            batch = stage.apply(batch, config, get_engine(stage.network))
        else:
            batch = stage.apply(batch, config)
    return batch
