import numpy as np
import pytest

from seaspot.models.detector.config import DetectorConfig
from seaspot.models.detector.temporal_consistency import prioritize_candidates
from seaspot.schemas.detection import Box, Detection, Sighting
from seaspot.schemas.frame_batch import FrameBatch
from seaspot.schemas.image import YuvImage
from seaspot.schemas.window import Frame, Window

COUNT, SIDE, SCORE = 30, 40, 0.25


def find_boosted(stable_count, gap_s=1 / 3, crop_count=10, drift_px=0, flickering_frames=(1, 2)):
    """Returns the indexes of the boosted sightings in a row, of which only the last `stable_count` keep their shape."""
    first, second = np.random.default_rng(drift_px).integers(0, 256, (2, SIDE, COUNT * SIDE, 3), np.uint8)
    second[:, -stable_count * SIDE :] = np.roll(first, drift_px, axis=0)[:, -stable_count * SIDE :]
    sightings = []
    for index in range(COUNT):
        box, frames = (
            Box.from_center((index + 0.5) * SIDE, 20, 14, 14),
            flickering_frames if index < COUNT - stable_count else (1, 2),
        )
        sightings.append(Sighting(tuple(Detection(frame, box, SCORE, "person") for frame in frames), 1))
    first[:, :SIDE] = 255  # a burnt-out glint
    window = Window("", "", 0, 0, 0, frames=(Frame(1, 0), Frame(2, gap_s)))
    ranked = prioritize_candidates(
        sightings,
        FrameBatch(window, (YuvImage.from_bgr(first), YuvImage.from_bgr(second))),
        crop_count,
        DetectorConfig(),
    )
    scores = [sighting.score for sighting in ranked]
    assert (len(scores), min(scores)) == (COUNT, SCORE)
    assert scores == sorted(scores, reverse=True)
    return [int(sighting.best.box.left // SIDE) for sighting in ranked if sighting.score > SCORE]


@pytest.mark.parametrize("drift_px", range(4))
def test_prioritize_candidates_boosts_stable_sightings_despite_box_jitter(drift_px):
    assert find_boosted(stable_count=2, drift_px=drift_px) == [28, 29]


def test_prioritize_candidates_boosts_only_within_crop_count():
    assert find_boosted(stable_count=5, crop_count=3) == [25, 26, 27]


def test_prioritize_candidates_boosts_none_when_most_are_stable():
    assert find_boosted(stable_count=20) == []


def test_prioritize_candidates_ignores_brief_sightings():
    assert find_boosted(stable_count=2, gap_s=1 / 30) == []
    assert find_boosted(stable_count=2, flickering_frames=(1,)) == []
