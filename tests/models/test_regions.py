import cv2
import numpy as np
import pytest

from seaspot.models.regions import PUBLISHED_THRESHOLDS, find_polygons, find_regions
from seaspot.schemas.image import YuvImage


def make_sea(roughness=1.0, width=1920, height=1080):
    ripples = np.random.default_rng(0).normal(90, roughness, (height // 4, width // 4))
    return cv2.resize(ripples.clip(0, 255).astype(np.uint8), (width, height))


def detect_regions(gray):
    return find_regions(YuvImage.from_bgr(cv2.cvtColor(gray, cv2.COLOR_GRAY2BGR)), frame_number=7)


@pytest.mark.parametrize(
    ("corners", "level", "expected_count"),
    [
        ([(100, 100), (300, 100), (300, 250), (100, 250)], 255, 1),
        ([(100, 100), (300, 100), (300, 250), (100, 250)], 120, 0),  # too little contrast
        ([(100, 100), (400, 100), (400, 150), (100, 150)], 255, 0),  # too little area
        ([(100, 100), (500, 100), (100, 500)], 255, 0),  # too few sides
    ],
)
def test_find_polygons_applies_published_thresholds(corners, level, expected_count):
    assert (
        len(find_polygons(cv2.fillPoly(make_sea(0), [np.array(corners)], level), PUBLISHED_THRESHOLDS))
        == expected_count
    )


@pytest.mark.parametrize("width", [640, 1920, 3840])
def test_find_regions_scores_isolated_raft_high_at_any_resolution(width):
    gray, side = make_sea(width=width, height=width * 9 // 16), width // 40
    gray[200 : 200 + side, 400 : 400 + 2 * side] = 230
    (detection,) = detect_regions(gray)
    assert (detection.frame, detection.detector) == (7, "region")
    assert detection.box == pytest.approx((400, 200, 2 * side, side), abs=side / 8 + 1)
    assert detection.score >= 0.5


def test_find_regions_caps_score_on_rough_sea():
    gray = make_sea(roughness=9)
    gray[200:248, 400:496] = 255
    assert [detection.score < 0.5 for detection in detect_regions(gray)] == [True]


@pytest.mark.parametrize("roughness", [0, 3, 10, 40])
def test_find_regions_finds_nothing_on_empty_water(roughness):
    assert detect_regions(make_sea(roughness)) == []


@pytest.mark.parametrize("scale", [0.7, 1.2, 2])
def test_find_regions_scores_text_and_logo_low(scale):
    gray = cv2.putText(make_sea(), "H 40.0m  D 120m  ISO 100", (200, 900), 0, scale, 255, 2)
    cv2.circle(gray, (1850, 60), 25, 255, -1)
    assert max(detection.score for detection in detect_regions(gray)) < 0.5


def test_find_regions_finds_nothing_in_tiny_image():
    assert detect_regions(make_sea(width=8, height=8)) == []


def test_find_regions_rarely_fires_on_real_empty_sea(real_data_directory):
    paths = sorted((real_data_directory / "empty_sea" / "images").iterdir())[::3]
    scores = [
        max((detection.score for detection in detect_regions(cv2.imread(str(path), 0))), default=0) for path in paths
    ]
    assert np.mean(np.array(scores) >= 0.5) < 0.004
    assert np.mean(np.array(scores) > 0) < 0.04
