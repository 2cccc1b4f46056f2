"""The last stage: the dense detector sees each likely sighting in its context, and the networks' scores are fused."""

from copy import replace
from typing import NamedTuple

import numpy as np

from ...schemas.detection import Sighting, Surface
from ...schemas.frame_batch import FrameBatch
from ..ops.boxes import compute_iou
from ..ops.probability import logit
from ..runtime.engine import Engine
from .config import DetectorConfig
from .decoding import Candidates, apply_nms
from .matching import build_sightings, match_candidates
from .narrow_water import reclassify_in_narrow_water
from .outputs import OBJECTS
from .scene import set_surfaces
from .suppression import suppress_duplicates
from .views import decode_view, project_to_last_frame, select_tiles

MAX_SCORE = 0.9999  # keeps a logit finite


class Evidence(NamedTuple):
    """Both networks' opinions, one row for each sighting."""

    sightings: list[Sighting]  # with the verifier's scores
    dense_logits: np.ndarray
    is_covered: np.ndarray  # whether the dense detector saw it


def refine_sightings(batch: FrameBatch, config: DetectorConfig, engine: Engine) -> FrameBatch:
    """Gives the final scores, and only then suppresses duplicates, so that a rejected box suppresses no swimmer.

    A sighting beyond the tile budget keeps the verifier's score, so that a crowd is never thinned.
    """
    if not batch.images:
        return batch
    sightings, dense_logits, is_covered = gather_evidence(batch, config, engine)
    logits = logit(np.array([sighting.score for sighting in sightings]).clip(1 - MAX_SCORE, MAX_SCORE))
    verifier_weight, dense_weight, bias = config.logit_weights
    factors = np.exp(is_covered * (verifier_weight * logits + dense_weight * dense_logits + bias - logits))
    scored = list(map(Sighting.scale_odds, sightings, factors.tolist()))
    scored = set_surfaces(batch, [sighting for sighting in scored if sighting.best.score >= config.min_output_score])
    scored = reclassify_in_narrow_water(batch, scored, engine)
    decay = config.get_medium(batch.window.is_photo).duplicate_decay
    return replace(batch, scene=None).with_sightings(suppress_duplicates(scored, config, decay))


def gather_evidence(batch: FrameBatch, config: DetectorConfig, engine: Engine) -> Evidence:
    """Returns the verified sightings, and then one for each box that only a tile shows."""
    frames, floor = batch.window.frames, config.min_unmatched_score
    verified = sorted(batch.window.sightings, key=lambda item: (item.surface != Surface.WATER, -item.weight))
    boxes = project_to_last_frame(verified, frames)
    is_likely = np.array([sighting.weight >= config.min_tile_score for sighting in verified], bool)
    max_tiles = config.get_medium(batch.window.is_photo).max_tiles
    tiles, is_covered = select_tiles(batch.scene.overview, boxes, is_likely, max_tiles, config)
    decoded = [decode_view(tile, output[OBJECTS], config) for tile, output in zip(tiles, engine(tiles), strict=True)]
    found = apply_nms(Candidates.concatenate([batch.scene.candidates, *decoded]), config.nms_iou)

    rows, columns = match_candidates(verified, found, frames)
    dense_logits = np.full(len(verified), logit(config.min_dense_score))
    dense_logits[rows], is_covered[rows] = found.logits[columns], True
    # An overview's box was a proposal. If it has no sighting now, the overlay filter or the verifier rejected it.
    was_proposed = (compute_iou(found.boxes.tolist(), batch.scene.candidates.boxes.tolist()) > config.nms_iou).any(
        axis=1
    )
    new = np.setdiff1d(np.flatnonzero((found.logits >= logit(floor)) & ~was_proposed), columns)
    sightings = verified + build_sightings(found.select(new), np.full(len(new), floor), frames, config)
    dense_logits = np.concatenate([dense_logits, found.logits[new]])
    return Evidence(sightings, dense_logits, np.pad(is_covered, (0, len(new)), constant_values=True))
