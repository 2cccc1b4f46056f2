"""One contact is one object, whatever happens to the frames."""

import cmath

import numpy as np
import pytest

from seaspot.geo.similarity_transform import SimilarityTransform

from .conftest import HEIGHT, WIDTH

CENTER = complex(WIDTH, HEIGHT) / 2


def pan_camera(t):
    return SimilarityTransform(1, -150 * t)


@pytest.mark.parametrize("has_poses", [False, True])
@pytest.mark.parametrize(
    "fault", [{"is_dropped": lambda t: 3 <= t < 15}, {"freeze_s": (3, 15.2)}], ids=["drop", "freeze"]
)
def test_swimmer_at_same_pixel_after_an_outage_is_a_new_contact(simulate_tracking, fault, has_poses):
    swimmers = {"position": 900 + 500j}, {"position": 900 + 500j + 150 * 12.3, "is_visible": lambda t: t > 10}
    simulation = simulate_tracking(*swimmers, duration_s=20, camera=pan_camera, has_poses=has_poses, **fault)
    assert simulation.targets_by_contact == [[0], [1]]


def test_tracks_end_during_a_dropout(simulate_tracking):
    simulation = simulate_tracking({}, duration_s=30, is_dropped=lambda t: t >= 3)
    assert simulation.events[-1].sighting is None
    assert simulation.events[-1].sequence / 2 <= 3 + simulation.config.identity.max_frame_gap_s


def test_sea_fixes_veto_a_match_that_the_image_allows(simulate_tracking):
    """The aircraft moves 19 m in a 2 s dropout, which puts a second swimmer where the first was."""
    swimmers = {"is_visible": lambda t: t < 3}, {"position": 1200 + 500j, "is_visible": lambda t: t >= 5}
    scene = {"camera": lambda t: SimilarityTransform(1, -300 * (t >= 4)), "is_dropped": lambda t: 3 <= t < 5}
    assert simulate_tracking(*swimmers, **scene).targets_by_contact == [[0, 1]]
    assert simulate_tracking(*swimmers, **scene, has_poses=True).targets_by_contact == [[0], [1]]


@pytest.mark.parametrize(("has_poses", "expected"), [(False, [[0], [0]]), (True, [[0]])])
def test_jump_in_unknown_motion_keeps_a_contact_only_with_poses(simulate_tracking, has_poses, expected):
    scene = {"camera": lambda t: SimilarityTransform(1, -300 * (t >= 5)), "is_reliable": lambda t: False}
    assert simulate_tracking({}, fps=1, has_poses=has_poses, **scene).targets_by_contact == expected


@pytest.mark.parametrize("has_poses", [False, True])
def test_object_is_not_lost_when_every_match_is_doubtful(simulate_tracking, has_poses):
    """The camera shakes by 19 m, and the flight log does not show it."""
    brief_targets = [
        {"position": 900 + 500j + 300 * (n % 2), "score": 0.75, "is_visible": lambda t, n=n: t == n} for n in range(10)
    ]
    assert simulate_tracking(*brief_targets, fps=1, is_reliable=lambda t: False, has_poses=has_poses).contacts


@pytest.mark.parametrize(
    ("offset_px", "surfaces_s", "kind", "expected"),
    [
        (0, 5.5, "person", [[0, 1]]),
        (60, 5.5, "person", [[0], [1]]),
        (0, 9, "person", [[0], [1]]),
        (0, 5.5, "object", [[0], [1]]),
    ],
    ids=["same position soon", "4 m away", "5 s later", "another kind"],
)
def test_reviewed_contact_takes_only_a_certain_match(simulate_tracking, offset_px, surfaces_s, kind, expected):
    first = {"kinds": (kind,), "is_visible": lambda t: t < 4}
    second = {"position": 900 + 500j + offset_px, "is_visible": lambda t: t >= surfaces_s}
    assert simulate_tracking(first, second, duration_s=12, is_reviewed=True).targets_by_contact == expected


def simulate_spoiled_flight(simulate_tracking, seed):
    """A camera that flies and turns over identical swimmers, 12 m apart or more, who are each submerged at times."""
    random = np.random.default_rng(seed)
    turn_s, turn_rad_per_s, speed_px_per_s = random.uniform(2, 16), random.uniform(-0.4, 0.4), random.uniform(0, 200)

    def camera(t):
        factor = cmath.exp(1j * turn_rad_per_s * min(max(t - turn_s, 0), 4))
        return SimilarityTransform(factor, CENTER - factor * (CENTER + speed_px_per_s * t))

    positions = []
    for x, y in random.uniform((0, 0), (WIDTH + 24 * speed_px_per_s, HEIGHT), (8, 2)).tolist():
        if all(abs(complex(x, y) - position) >= 12 * 16 for position in positions):
            positions.append(complex(x, y))
    swimmers = [
        {
            "position": position,
            "detection_probability": 0.95,
            "is_visible": lambda t, phase_s=phase_s: (t + phase_s) % 7 > 1.2,
        }
        for position, phase_s in zip(positions, random.uniform(0, 7, 8), strict=False)
    ]
    dropout_s, freeze_s = (np.cumsum(random.uniform((2, 0), (12, 12))) * (random.random() < 0.6) for _ in range(2))
    loss_rate, trust_rate = random.choice((0, 0.1, 0.5)), random.choice((0, 0.5, 0.95, 1))
    return simulate_tracking(
        *swimmers,
        duration_s=24,
        fps=random.choice((1, 1, 2, 6)),
        camera=camera,
        is_reliable=lambda t: random.random() < trust_rate,
        is_dropped=lambda t: dropout_s[0] <= t < dropout_s[1] or random.random() < loss_rate,
        freeze_s=tuple(freeze_s),
        has_poses=seed % 2 == 0,
        seed=seed,
    )


def test_no_contact_holds_two_objects_under_random_faults(simulate_tracking):
    objects_by_seed = {seed: simulate_spoiled_flight(simulate_tracking, seed).targets_by_contact for seed in range(60)}
    assert sum(map(len, objects_by_seed.values())) > 300
    assert not {seed: contacts for seed, contacts in objects_by_seed.items() if max(map(len, contacts), default=0) > 1}
