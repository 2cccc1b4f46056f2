"""Matching of objects between two lenses, on seeded random scenes."""

import math

import numpy as np
import pytest

from seaspot.geo.lens_registration import LensView, ViewObject, match_views

SIZE = 0.012
WIDE_FOV_DEG = 72


def generate_views(seed, has_fov, miss_rate):
    """Returns a wide and a misaligned narrow view of identical objects, in which ids are the ground truth."""
    rng = np.random.default_rng(seed)
    scale, shift = rng.uniform(1.2, 7), complex(*rng.normal(0, 0.004, 2))
    positions = [complex(*rng.uniform(-0.7, 0.7, 2)) / scale for _ in range(rng.integers(1, 7))]
    positions += [complex(*rng.uniform(-0.5, 0.5, 2)) for _ in range(2)]

    def project(scale, shift, aspect):
        objects = {}
        for object_id in rng.permutation(len(positions)).tolist():
            position = scale * (positions[object_id] + shift + complex(*rng.normal(0, 0.08 * SIZE, 2)))
            if abs(position.real) < 0.5 and abs(position.imag) < aspect / 2 and rng.random() >= miss_rate:
                objects[object_id] = ViewObject(position, scale * SIZE * rng.uniform(0.8, 1.25))
        fov_deg = math.degrees(2 * math.atan(math.tan(math.radians(WIDE_FOV_DEG) / 2) / scale))
        return LensView(objects, aspect, fov_deg * rng.uniform(0.98, 1.02) if has_fov else None)

    return project(1, 0, 9 / 16), project(scale, shift, 0.8)


@pytest.mark.parametrize(("has_fov", "min_recall"), [(True, 0.75), (False, 0.6)])
def test_match_views_matches_most_objects_and_none_wrongly(has_fov, min_recall):
    match_count = shared_count = 0
    for seed in range(300):
        wide, narrow = generate_views(seed, has_fov, miss_rate=0)
        for matches in (match_views(wide, narrow), match_views(narrow, wide)):
            assert all(first_id == second_id for first_id, second_id in matches.items()), seed
            match_count += len(matches)
            shared_count += len(wide.objects.keys() & narrow.objects.keys())
    assert match_count / shared_count > min_recall


@pytest.mark.parametrize("has_fov", [True, False])
def test_match_views_rarely_mismatches_when_each_lens_misses_objects(has_fov):
    pairs = [pair for seed in range(1000) for pair in match_views(*generate_views(seed, has_fov, 0.25)).items()]
    assert sum(first_id != second_id for first_id, second_id in pairs) < 0.005 * len(pairs)


def test_match_views_needs_a_scale_for_a_single_object():
    wide, zoom = (
        LensView({1: ViewObject(0.1 + 0.05j, SIZE)}, 0.6),
        LensView({2: ViewObject(0.3 + 0.15j, 3 * SIZE)}, 0.6),
    )
    assert match_views(wide, zoom) == {}
    assert match_views(wide._replace(water_velocity=0.05j), zoom._replace(water_velocity=0.15j)) == {1: 2}
    assert match_views(wide._replace(water_velocity=0.05j), zoom._replace(water_velocity=0.1j)) == {}


def test_match_views_rejects_object_with_competitor():
    wide = LensView({1: ViewObject(0.1, SIZE)}, 0.6, WIDE_FOV_DEG)
    crowded = wide._replace(objects={2: ViewObject(0.1, SIZE), 3: ViewObject(0.12, SIZE, is_anchor=False)})
    assert match_views(wide, wide) == {1: 1}
    assert match_views(wide, crowded) == match_views(crowded, wide) == {}
