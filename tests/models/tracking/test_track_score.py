"""Track confirmation: which targets become contacts, and the delay."""

import numpy as np
import pytest

from seaspot.geo.similarity_transform import SimilarityTransform
from seaspot.models.tracking import TrackerConfig

from .conftest import FRAME_RATES


@pytest.mark.parametrize("fps", [6, 30])
@pytest.mark.parametrize("appears_s", [1.0, 1.15, 1.3, 1.45])
def test_high_score_target_is_confirmed_within_one_second(simulate_tracking, fps, appears_s):
    simulation = simulate_tracking({"is_visible": lambda t: t >= appears_s}, duration_s=4, fps=fps)
    assert simulation.alert_s - appears_s <= 1


@pytest.mark.parametrize("fps", FRAME_RATES)
def test_persistent_low_score_target_is_confirmed_after_seconds(simulate_tracking, fps):
    assert 3 < simulate_tracking({"score": 0.43}, fps=fps, clutter_count=3).alert_s <= 7


@pytest.mark.parametrize("fps", FRAME_RATES)
@pytest.mark.parametrize(("score", "visible_s"), [(0.5, 3), (0.58, 2), (0.65, 1), (0.7, 0.5)])
def test_whitecap_stays_tentative(simulate_tracking, fps, score, visible_s):
    simulation = simulate_tracking({"score": score, "is_visible": lambda t: 1 <= t < 1 + visible_s}, fps=fps)
    assert simulation.events
    assert not simulation.contacts
    assert max(event.score for event in simulation.events) <= 0.5


@pytest.mark.parametrize(
    "target", [{"score": 0.2}, {"score": 0.6, "detection_probability": 0.25}, {"score": 0.35, "detector": "region"}]
)
def test_very_low_scores_flicker_and_weak_contours_are_never_confirmed(simulate_tracking, target):
    assert not simulate_tracking(target, duration_s=60, clutter_count=3).contacts


@pytest.mark.parametrize("is_reliable", [True, False])
def test_whitecaps_do_not_accumulate_into_a_contact(simulate_tracking, is_reliable):
    random = np.random.default_rng(0)
    whitecaps = [
        {
            "position": complex(*random.uniform(0, (1920, 1080))),
            "score": random.uniform(0.25, 0.5),
            "size": random.uniform(8, 40),
            "is_visible": lambda t, start_s=start_s, lifetime_s=lifetime_s: start_s < t < start_s + lifetime_s,
        }
        for start_s, lifetime_s in random.uniform((-2, 0.5), (30, 3), (150, 2))
    ]
    assert not simulate_tracking(*whitecaps, duration_s=30, clutter_count=6, is_reliable=lambda t: is_reliable).contacts


WHITECAPS = [  # a low-score whitecap each second, until 12 s
    {"position": complex(100 + 150 * n, 100), "score": 0.4, "is_visible": lambda t, n=n: n <= t < n + 1}
    for n in range(12)
]


@pytest.mark.parametrize("fps", [6, 30])
def test_brief_target_is_confirmed_only_on_calm_sea(simulate_tracking, fps):
    def make_brief_target(start_s):
        return {"score": 0.7, "is_visible": lambda t: start_s <= t < start_s + 2}

    assert simulate_tracking(make_brief_target(12), duration_s=20, fps=fps).targets_by_contact == [[0]]
    assert not simulate_tracking(make_brief_target(12), *WHITECAPS, duration_s=20, fps=fps).contacts


def test_whitecaps_do_not_confirm_a_flickering_target(simulate_tracking):
    flicker = {"score": 0.6, "is_visible": lambda t: t >= 12 and t % 2 < 0.5}
    assert not simulate_tracking(flicker, duration_s=32).contacts
    assert not simulate_tracking(flicker, *WHITECAPS, duration_s=32).contacts


def test_roughness_decays_after_the_last_whitecap(simulate_tracking):
    assert simulate_tracking(
        {"score": 0.7, "is_visible": lambda t: 100 <= t < 102}, *WHITECAPS, duration_s=108
    ).targets_by_contact == [[0]]


@pytest.mark.parametrize(("score", "max_delay_s"), [(0.85, 1), (0.7, 3.5), (0.55, 3.5)])
def test_confirmation_delay_among_whitecaps_depends_on_score(simulate_tracking, score, max_delay_s):
    simulation = simulate_tracking({"score": score, "is_visible": lambda t: t >= 12}, *WHITECAPS, duration_s=18)
    assert simulation.targets_by_contact == [[0]]
    assert simulation.alert_s <= 12 + max_delay_s


def test_score_from_before_an_occlusion_is_retained(simulate_tracking):
    clear = {"score": 0.68, "is_visible": lambda t: 12 <= t < 14.5}
    faint = {"score": 0.42, "is_visible": lambda t: 15.5 <= t < 16.5}
    assert simulate_tracking(clear, faint, *WHITECAPS, duration_s=24).targets_by_contact == [[0, 1]]


@pytest.mark.parametrize(("sea", "is_earlier"), [([], True), (WHITECAPS, False)])
def test_contour_speeds_confirmation_only_on_calm_sea(simulate_tracking, sea, is_earlier):
    target = {"score": 0.62, "is_visible": lambda t: t >= 12}
    without_contour, with_contour = (
        simulate_tracking(
            target,
            target | {"score": 0.35, "detector": "region", "detection_probability": detection_probability},
            *sea,
            duration_s=18,
        ).alert_s
        for detection_probability in (0, 1)
    )
    assert (with_contour < without_contour) == is_earlier


def test_high_score_contour_alone_is_confirmed(simulate_tracking):
    simulation = simulate_tracking(
        {"score": 0.65, "detector": "region", "is_visible": lambda t: t % 0.5 < 0.01}, fps=30
    )
    assert simulation.targets_by_contact == [[0]]


def test_threshold_controls_confirmation(simulate_tracking):
    assert simulate_tracking({"score": 0.2}, config=TrackerConfig(threshold=0.15)).contacts
    assert not simulate_tracking({"score": 0.6}, config=TrackerConfig(threshold=0.9)).contacts


@pytest.mark.parametrize("fps", FRAME_RATES)
def test_target_in_a_single_frame_clip_is_confirmed(simulate_tracking, fps):
    assert simulate_tracking({"score": 0.65}, duration_s=1 / fps, fps=fps).targets_by_contact == [[0]]


@pytest.mark.parametrize("fps", [6, 30])
def test_high_score_target_in_a_fast_pass_is_confirmed(simulate_tracking, fps):
    simulation = simulate_tracking(
        {"position": 6000 + 500j, "score": 0.8},
        camera=lambda t: SimilarityTransform(1, -5000 * t),
        fps=fps,
        duration_s=3,
    )
    assert simulation.targets_by_contact == [[0]]
