"""The second stage: the verifier classifies a crop of each likely sighting, and refines its box."""

import statistics
from collections.abc import Iterator
from copy import replace

import numpy as np

from ...schemas.detection import Box, Sighting, Surface
from ...schemas.frame_batch import FrameBatch
from ..ops.probability import logit, sigmoid
from ..runtime.engine import Engine
from .config import DetectorConfig, MediumConfig
from .crops import Crop, apply_box_deltas, encode_box_deltas, flip_prediction
from .decoding import decode_kind
from .outputs import BOX_DELTAS, KIND, SCORE
from .temporal_consistency import prioritize_candidates


def verify_candidates(batch: FrameBatch, config: DetectorConfig, engine: Engine) -> FrameBatch:
    """Verifies the likeliest sightings. The rest are kept with a lower score, so that a crowd is never thinned."""
    medium = config.get_medium(batch.window.is_photo)
    candidates = sorted(map(apply_median_size, batch.window.sightings), key=lambda sighting: -sighting.weight)
    # Those on water go first: roofs and cars must not crowd out a swimmer in a cove.
    afloat = [sighting for sighting in candidates if sighting.surface == Surface.WATER]
    ranked = prioritize_candidates(afloat, batch, medium.max_crops, config)
    ranked += [sighting for sighting in candidates if sighting.surface != Surface.WATER]
    ranked.sort(key=lambda sighting: sighting.weight < medium.min_score)
    chosen = [sighting for sighting in ranked[: medium.max_crops] if sighting.weight >= medium.min_score]
    verified = [_fuse_scores(*pair, config) for pair in _predict_crops(chosen, batch, medium, engine)]
    verified += map(penalize_unverified, ranked[len(chosen) :])
    return batch.with_sightings([sighting for sighting in verified if sighting.best.score >= config.min_output_score])


def apply_median_size(sighting: Sighting) -> Sighting:
    """Gives all boxes one size. In half a second, the proposals' sizes vary more than the object's does."""
    sizes = (detection.box[2:] for detection in sighting.detections)
    width, height = map(statistics.median, zip(*sizes, strict=True))
    detections = (item._replace(box=Box.from_center(*item.box.center, width, height)) for item in sighting.detections)
    return replace(sighting, detections=tuple(detections))


def _fuse_scores(sighting: Sighting, prediction: np.ndarray, config: DetectorConfig) -> Sighting:
    """Sets the verifier's kind, and makes each score a weighted geometric mean of the two networks' scores."""
    factor = float(sigmoid(prediction[SCORE])) ** (1 - config.proposal_weight)
    kind = decode_kind(prediction[KIND], config.min_kind_probability)
    return sighting.map_fields(kind=kind).map_scores(lambda score: score**config.proposal_weight * factor)


def penalize_unverified(sighting: Sighting) -> Sighting:
    """Squares the score of a candidate that the verifier skipped. Proposal scores are overconfident, mostly if low."""
    return sighting.map_scores(lambda score: score**2)


def _predict_crops(
    sightings: list[Sighting], batch: FrameBatch, medium: MediumConfig, engine: Engine
) -> Iterator[tuple[Sighting, np.ndarray]]:
    """Returns each sighting with its refined box, and the verifier's prediction.

    The likeliest are averaged with a second crop: of the refined box, flipped, and from the furthest frame.
    """
    predictions = engine([Crop(batch.get_image(sighting.best.frame), sighting.best.box) for sighting in sightings])
    refined = list(map(apply_box_deltas, sightings, predictions))
    likeliest = sorted(range(len(refined)), key=lambda index: -predictions[index][SCORE])[: medium.max_flipped_crops]
    indexes = [index for index in likeliest if predictions[index][SCORE] > logit(medium.min_score)]
    second_predictions = engine([_get_second_crop(refined[index], batch) for index in indexes])
    for index, second in zip(indexes, second_predictions, strict=True):
        box, first = refined[index].best.box, predictions[index].astype(float)
        first[BOX_DELTAS] = encode_box_deltas(box, box)  # relative to the second crop
        predictions[index] = (first + flip_prediction(second)) / 2
        refined[index] = apply_box_deltas(refined[index], predictions[index])
    return zip(refined, predictions, strict=True)


def _get_second_crop(sighting: Sighting, batch: FrameBatch) -> Crop:
    furthest = max(sighting.detections, key=lambda detection: abs(detection.frame - sighting.best.frame))
    return Crop(batch.get_image(furthest.frame), furthest.box, is_flipped=True)
