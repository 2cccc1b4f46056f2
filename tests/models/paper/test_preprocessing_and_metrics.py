import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from seaspot.models.paper.detection import split_into_tiles
from seaspot.models.training.datasets.canny_sweep import SweepRow, select_canny_thresholds
from seaspot.models.training.datasets.folds import balance_classes, join_groups
from seaspot.models.training.datasets.splits import ImageMetadata, plan_folds
from seaspot.models.training.datasets.tiles import cut_tiles
from seaspot.schemas.detection import Box
from seaspot.schemas.labels import Label, PhotoFile
from seaspot.schemas.metrics import ConfusionMatrix


@given(st.integers(2, 700), st.integers(2, 700))
def test_split_into_tiles_covers_exactly_the_image(width, height):
    is_covered = np.zeros((height, width), bool)
    for (left, top, tile_width, tile_height), tile in split_into_tiles(np.zeros((height, width), np.uint8)):
        assert tile.gray.shape == (128, 128)
        assert left + tile_width <= width and top + tile_height <= height
        is_covered[top : top + tile_height, left : left + tile_width] = True
    assert is_covered.all()


@given(st.integers(0, 300), st.integers(0, 200), st.integers(4, 200), st.integers(4, 200))
def test_cut_tiles_labels_objects_positive_and_omits_ignored_regions(left, top, width, height):
    bgr = np.full((400, 700, 3), 50, np.uint8)
    bgr[:60, 600:] = 120
    bgr[top : top + height, left : left + width] = 255
    labels = [Label(Box(left, top, width, height), "boat"), Label(Box(600, 0, 100, 60), "object", ignore=True)]
    parts = cut_tiles(bgr, labels, 3, np.random.default_rng(0))
    assert {positive for _, positive in parts} == {True, False}
    assert all(
        pixels.shape == (128, 128, 3) and pixels.max() == (255 if positive else 50) for pixels, positive in parts
    )


@given(st.lists(st.tuples(st.integers(0, 30), st.integers(0, 30), st.booleans()), min_size=1))
def test_balance_classes_never_splits_joined_groups(photos):
    copies, flights, positive = zip(*photos, strict=True)
    folds = balance_classes(join_groups(copies, flights), positive)
    for tie in (copies, flights):
        assert len(set(zip(tie, folds, strict=True))) == len(set(tie))


def test_plan_folds_skips_duplicate_in_another_fold():
    gray_levels = {"a1": 10, "a2": 50, "b1": 90, "b2": 11}
    box = (Label(Box(0, 0, 8, 8), "boat"),)
    metadata_items = [
        ImageMetadata(PhotoFile(n, n, "set", n[0], None, box), 9, 9, bytes([s] * 256)) for n, s in gray_levels.items()
    ]
    folds, [skipped] = plan_folds(metadata_items, 2)
    assert [[photo.name for photo in fold] for fold in folds] == [["a1", "a2"], ["b1"]]
    assert skipped.source == "b2"


@pytest.mark.parametrize(
    ("positives", "negatives", "low"),
    [((30, 20, 15, 10), (18, 5, 0.9, 0.1), 150), ((30, 20, 6, 2), (18, 9, 4, 0.5), 100)],
)
def test_select_canny_thresholds_suppresses_negatives_and_retains_positives(positives, negatives, low):
    table = [SweepRow(50 * n, 50 * n + 50, *means) for n, means in enumerate(zip(positives, negatives, strict=True), 1)]
    assert select_canny_thresholds(table).canny_low == low


def test_confusion_matrix_metrics_match_definitions():
    confusion = ConfusionMatrix.from_predictions(
        [True] * 3 + [False] * 2 + [True] + [False] * 4, [True] * 5 + [False] * 5
    )
    assert confusion == ConfusionMatrix(3, 2, 1, 4)
    assert (confusion.accuracy, confusion.precision, confusion.recall) == (0.7, 0.75, 0.6)
    assert confusion.f1 == pytest.approx(2 / 3)
