import numpy as np
import pytest

from seaspot.models.detector.config import DetectorConfig
from seaspot.models.detector.suppression import suppress_duplicates
from seaspot.schemas.detection import KINDS, Box, Detection, Sighting, Surface
from seaspot.schemas.model_card import BUNDLED_MODELS_DIRECTORY, ModelCard
from seaspot.schemas.scan import ScanSettings

CONFIG = DetectorConfig()


def suppress(sightings, decay=0):
    return suppress_duplicates(sightings, CONFIG, decay)


def make_sighting(box, score, kind):
    return Sighting((Detection(1, Box(*box), score, kind),), support=1)


SHIP = make_sighting((100, 100, 400, 200), 0.8, "boat")


def test_suppress_duplicates_drops_part_and_duplicate_of_ship():
    part, duplicate = make_sighting((110, 150, 80, 60), 0.7, "boat"), make_sighting((120, 90, 380, 220), 0.6, "boat")
    assert suppress([part, SHIP, duplicate]) == [SHIP]


def test_suppress_duplicates_keeps_adjacent_boat():
    tug = make_sighting((0, 180, 150, 120), 0.7, "boat")
    assert suppress([tug, SHIP]) == [SHIP, tug]


@pytest.mark.parametrize("kind", KINDS)  # a small swimmer can be given any kind
@pytest.mark.parametrize("corner", [(110, 270), (330, 165)])  # off its stern, and abeam of a hull that lies aslant
def test_suppress_duplicates_keeps_swimmer_in_box_of_ship(corner, kind):
    swimmer = make_sighting((*corner, 14, 14), 0.5, kind)
    assert suppress([swimmer, SHIP]) == [SHIP, swimmer]


def test_suppress_duplicates_keeps_five_overlapping_people():
    people = [make_sighting((100 + 11 * n, 100, 16, 16), 0.8 - n / 100, "person") for n in range(5)]
    assert suppress(people) == people


def test_suppress_duplicates_keeps_members_of_group_box():
    people = [make_sighting((100 + 14 * n, 100 + 14 * (n % 2), 14, 14), 0.8 - n / 100, "person") for n in range(3)]
    assert suppress([*people, make_sighting((98, 98, 46, 32), 0.85, "person")])[1:] == people


def test_suppress_duplicates_keeps_swimmer_beside_dinghy():
    both = [make_sighting((0, 0, 60, 60), 0.95, "boat"), make_sighting((0, 0, 28, 28), 0.94, "person")]
    assert suppress(both) == both


def test_suppress_duplicates_drops_part_of_swimmer_that_has_another_kind():
    swimmer = make_sighting((0, 0, 30, 30), 0.9, "person")
    assert suppress([swimmer, make_sighting((2, 2, 18, 18), 0.7, "object")]) == [swimmer]


def test_suppress_duplicates_keeps_swimmer_who_passes_another():
    def make_tracklet(lefts, score):
        return Sighting(tuple(Detection(n, Box(x, 0, 20, 20), score, "person") for n, x in enumerate(lefts)), support=1)

    swimmer, passer = make_tracklet([0, 0, 0], 0.9), make_tracklet([40, 20, 7], 0.8)
    assert suppress([swimmer, make_tracklet([20, 4, 1], 0.8)]) == [swimmer]
    assert suppress([swimmer, passer]) == [swimmer, passer]


def test_suppress_duplicates_prefers_sighting_on_water():
    swimmer = make_sighting((0, 0, 20, 20), 0.6, "person")
    assert suppress([make_sighting((1, 1, 20, 20), 0.9, "person").map_fields(surface=Surface.LAND), swimmer]) == [
        swimmer
    ]


def test_suppress_duplicates_decays_duplicate_in_photo_below_lowest_threshold():
    swimmer, other = make_sighting((600, 100, 16, 16), 1.0, "person"), make_sighting((605, 100, 16, 16), 0.99, "person")
    kept, decayed = suppress([other, swimmer], CONFIG.photo.duplicate_decay)
    assert (kept, decayed.best.box) == (swimmer, other.best.box)
    threshold = ModelCard.load(BUNDLED_MODELS_DIRECTORY / "default").threshold
    assert 0.1 < decayed.score < ScanSettings(sensitivity="high").get_threshold(threshold)


@pytest.mark.parametrize("seed", range(5))
def test_suppress_duplicates_is_idempotent_and_independent_of_order(seed):
    rng = np.random.default_rng(seed)
    boxes = np.hstack([rng.uniform(0, 100, (40, 2)), rng.uniform(8, 60, (40, 2))]).tolist()
    sightings = [make_sighting(box, rng.uniform(0.1, 1), KINDS[rng.integers(3)]) for box in boxes]
    kept = suppress(sightings)
    assert 1 < len(kept) < len(sightings)
    assert suppress(kept) == suppress(sightings[::-1]) == kept
