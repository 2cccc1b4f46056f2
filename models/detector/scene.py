"""The dense detector on the whole reduced image: it finds large vessels as one box, and tells water from land."""

import functools
from collections.abc import Sequence
from copy import replace
from typing import NamedTuple

import numpy as np

from ...schemas.detection import Sighting
from ...schemas.frame_batch import FrameBatch
from ..ops.probability import sigmoid
from ..runtime.engine import Engine
from .config import DetectorConfig
from .decoding import Candidates, apply_nms
from .matching import build_sightings, match_candidates
from .outputs import OBJECTS, SURFACES
from .surfaces import SurfaceMap
from .views import View, build_overview, decode_view, project_to_last_frame


class Scene(NamedTuple):
    """What the overviews of a window's last frame show."""

    overview: View  # the one with the most detail
    surfaces: SurfaceMap
    candidates: Candidates


def analyze_scene(batch: FrameBatch, config: DetectorConfig, engine: Engine) -> FrameBatch:
    """Sets `batch.scene` and each sighting's surface, adds proposals, and limits the usable region to water."""
    if not batch.images:
        return batch
    image, medium = batch.images[-1], config.get_medium(batch.window.is_photo)
    sides_px = dict.fromkeys(min(side_px, max(image.width, image.height)) for side_px in medium.overview_sides_px)
    overviews = [build_overview(image, side_px) for side_px in sides_px]
    outputs = engine(overviews)
    surfaces = SurfaceMap.from_logits(overviews[0], outputs[0][SURFACES], config.min_water_probability)
    decoded = [decode_view(view, output[OBJECTS], config) for view, output in zip(overviews, outputs, strict=True)]
    found = apply_nms(Candidates.concatenate(decoded), config.nms_iou)
    batch = replace(batch, scene=Scene(overviews[0], surfaces, found))
    return surfaces.restrict_to_water(batch.with_sightings(set_surfaces(batch, merge_proposals(batch, config))))


def merge_proposals(batch: FrameBatch, config: DetectorConfig) -> list[Sighting]:
    """Adds the overviews' boxes to the sightings. One that both networks propose gets the higher score.

    The fusion network has too little context to distinguish a boat from a shore.
    """
    sightings, frames, found = list(batch.window.sightings), batch.window.frames, batch.scene.candidates
    rows, columns = match_candidates(sightings, found, frames)
    scores = sigmoid(found.logits)
    for row, score in zip(rows, scores[columns].tolist(), strict=True):
        sightings[row] = sightings[row].map_scores(functools.partial(max, score))
    new = np.setdiff1d(np.flatnonzero(scores >= config.get_medium(batch.window.is_photo).min_score), columns)
    return sightings + build_sightings(found.select(new), scores[new], frames, config)


def set_surfaces(batch: FrameBatch, sightings: Sequence[Sighting]) -> list[Sighting]:
    surfaces = batch.scene.surfaces.classify_boxes(project_to_last_frame(sightings, batch.window.frames))
    return [sighting.map_fields(surface=surface) for sighting, surface in zip(sightings, surfaces, strict=True)]
