"""Glint changes shape between frames, and a swimmer does not. The networks see one frame, so they cannot use that."""

from collections import Counter
from collections.abc import Sequence

import cv2

from ...schemas.detection import Detection, Sighting
from ...schemas.frame_batch import FrameBatch
from .config import DetectorConfig

MIN_INTERVAL_S = 0.1
SEARCH_RADIUS_PX = 5
MIN_TEMPLATE_PX, MAX_TEMPLATE_PX = 10, 48


def prioritize_candidates(
    sightings: Sequence[Sighting], batch: FrameBatch, crop_count: int, config: DetectorConfig
) -> list[Sighting]:
    """Sorts by descending weight. With more than `crop_count`, of which most flicker, stable ones get higher odds.

    None is lowered, as a swimmer may splash. Only the first `crop_count` keep the boost, as foam is stable too.
    """
    times_s = {frame.number: frame.time_s for frame in batch.window.frames}
    compared = sightings if len(sightings) > crop_count else ()
    stability = {sighting: _is_stable(sighting, batch, times_s, config) for sighting in compared}
    counts = Counter(stability.values())
    boost = min(counts[False] / max(counts[True], 1), config.max_odds_boost)
    boosted = {sighting: sighting.scale_odds(boost) for sighting in stability if stability[sighting] and boost > 1}
    ranked = sorted(sightings, key=lambda sighting: -boosted.get(sighting, sighting).weight)
    return [boosted.get(sighting, sighting) for sighting in ranked[:crop_count]] + ranked[crop_count:]


def _is_stable(sighting: Sighting, batch: FrameBatch, times_s: dict[int, float], config: DetectorConfig) -> bool | None:
    """Returns None if the sighting is too brief to tell."""
    first, last = sighting.detections[0], sighting.detections[-1]
    if abs(times_s[last.frame] - times_s[first.frame]) < MIN_INTERVAL_S:
        return None
    return _compute_correlation(first, last, batch) > config.min_correlation


def _compute_correlation(first: Detection, last: Detection, batch: FrameBatch) -> float:
    side = round(min(max(first.box.size, MIN_TEMPLATE_PX), MAX_TEMPLATE_PX))
    template, search_area = (
        cv2.getRectSubPix(batch.get_image(detection.frame).y, (side + margin, side + margin), detection.box.center)
        for detection, margin in ((first, 0), (last, 2 * SEARCH_RADIUS_PX))
    )
    is_constant = template.min() == template.max()  # OpenCV gives such a template a correlation of 1
    return 0 if is_constant else float(cv2.matchTemplate(search_area, template, cv2.TM_CCOEFF_NORMED).max())
