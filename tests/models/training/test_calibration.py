import pytest

from seaspot.models.training.detector.calibration import choose_threshold
from seaspot.schemas.detection import Box, Detection
from seaspot.schemas.labels import Label

SWIMMER, GLINT = Box(0, 0, 8, 8), Box(20, 20, 8, 8)
LABELS = (Label(SWIMMER, "person"),)
CALM = LABELS, [Detection(1, SWIMMER, 0.9, "person")]
GLINTING = LABELS, [*CALM[1], Detection(1, GLINT, 0.595, "person")]
EMPTY = (), []


def test_choose_threshold_holds_each_source_to_the_budget():
    assert choose_threshold({"calm": [CALM] * 20}) == 0.3
    assert choose_threshold({"calm": [CALM] * 20, "glinting": [GLINTING] * 8}) == 0.6


def test_choose_threshold_ignores_source_with_one_photo():
    assert choose_threshold({"calm": [CALM] * 20, "glinting": [GLINTING]}) == 0.3


@pytest.mark.parametrize(
    ("results", "expected"),
    [
        ([], 0.53),
        ([CALM] * 20, 0.53),
        ([EMPTY] * 99, 0.53),
        ([EMPTY] * 100, 0.3),
        ([GLINTING] * 7, 0.53),
        ([GLINTING] * 8, 0.6),
    ],
)
def test_choose_threshold_keeps_initial_threshold_without_evidence(results, expected):
    assert choose_threshold({"source": results}, initial_threshold=0.53) == expected
