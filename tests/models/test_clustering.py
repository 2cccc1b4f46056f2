import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from seaspot.models.clustering import cluster_detections
from seaspot.schemas.detection import Box, Detection
from seaspot.schemas.window import Frame, Motion


def make_frames(frame_count, pan_px=0.0, is_reliable=True):
    motion = Motion((1, 0, pan_px, 0, 1, 0), is_reliable=True) if is_reliable else Motion()
    return [Frame(n + 1, n / frame_count / 2, motion) for n in range(frame_count)]


def make_detection(frame, x, y=500.0, size=20.0, score=0.8, detector="fusion"):
    return Detection(frame, Box.from_center(x, y, size, size), score, "person", detector)


def get_clusters(sightings):
    return sorted(sighting.detections for sighting in sightings)


@pytest.mark.parametrize("frame_count", [3, 15, 30])
@pytest.mark.parametrize(("pan_px_per_s", "is_reliable"), [(0, True), (2000, True), (400, False)])
def test_cluster_detections_separates_adjacent_people_during_a_pan(frame_count, pan_px_per_s, is_reliable):
    random, step = np.random.default_rng(0), pan_px_per_s / frame_count / 2
    people = [
        tuple(
            make_detection(n + 1, 18 * i + step * n + random.normal(), score=random.uniform(0.7, 0.9))
            for n in range(frame_count)
        )
        for i in range(5)
    ]
    assert get_clusters(cluster_detections(make_frames(frame_count, step, is_reliable), sum(people, ()))) == sorted(
        people
    )


@pytest.mark.parametrize("frame_count", [3, 15])
def test_cluster_detections_separates_fast_boat_from_swimmer(frame_count):
    boat = tuple(make_detection(n + 1, 300 * n / frame_count / 2, size=60) for n in range(frame_count))
    swimmer = tuple(make_detection(n + 1, 70, 520, size=14) for n in range(frame_count))
    assert get_clusters(cluster_detections(make_frames(frame_count), boat + swimmer)) == sorted([boat, swimmer])


@pytest.mark.parametrize("is_reliable", [True, False])
def test_cluster_detections_does_not_link_scattered_clutter(is_reliable):
    flickers = [make_detection(n + 1, 100 * n, score=0.15) for n in range(3)]
    assert [sighting.support for sighting in cluster_detections(make_frames(3, is_reliable=is_reliable), flickers)] == [
        1 / 3
    ] * 3


def test_cluster_detections_separates_a_swimmer_who_dives_from_one_who_surfaces():
    first, second = make_detection(1, 500, score=0.9), make_detection(2, 540, score=0.9)
    assert get_clusters(cluster_detections(make_frames(2), [first, second])) == [(first,), (second,)]


def test_k_means_corrects_an_identity_switch():
    first = tuple(make_detection(n, x) for n, x in [(2, 103), (3, 101), (4, 103), (5, 97), (6, 102)])
    second = (make_detection(1, 116), make_detection(6, 113))  # under a wave just when the first comes up
    assert get_clusters(cluster_detections(make_frames(6), first + second)) == sorted([first, second])


def test_k_means_separates_a_dense_group_with_missed_detections():
    random, is_mixed = np.random.default_rng(0), []
    for _ in range(60):
        person_by_detection = {
            make_detection(n + 1, 18 * person + random.normal(0, 1.6), 500 + random.normal(0, 1.6)): person
            for person in range(5)
            for n in range(15)
            if random.random() < 0.7
        }
        clusters = get_clusters(cluster_detections(make_frames(15), list(person_by_detection)))
        is_mixed += [len({person_by_detection[detection] for detection in cluster}) > 1 for cluster in clusters]
    assert np.mean(is_mixed) < 0.04


DETECTIONS = st.builds(
    make_detection, st.integers(1, 4), st.floats(0, 120), st.floats(0, 40), st.floats(0, 60), st.floats(0.1, 1)
)


@given(st.lists(DETECTIONS, max_size=40), st.booleans())
def test_cluster_detections_partitions_input_regardless_of_order(detections, is_reliable):
    frames = make_frames(4, is_reliable=is_reliable)
    sightings = cluster_detections(frames, detections)
    assert sorted(sum(get_clusters(sightings), ())) == sorted(detections)
    for sighting in sightings:
        numbers = [detection.frame for detection in sighting.detections]
        assert numbers == sorted(set(numbers))
        assert sighting.support == len(numbers) / 4
    assert cluster_detections(frames, detections[::-1]) == sightings


def test_cluster_detections_merges_contour_into_its_object():
    boat = [make_detection(n, 100 + 50 * n, size=40) for n in (1, 2, 3)]
    contour, isolated = make_detection(1, 152, size=46, detector="region"), make_detection(1, 900, detector="region")
    sightings = cluster_detections(make_frames(3, 50), [*boat, contour, isolated])
    assert [(sighting.detections, sighting.has_contour) for sighting in sightings] == [
        (tuple(boat), True),
        ((isolated,), False),
    ]


def test_cluster_detections_keeps_large_contour_around_small_detection():
    assert (
        len(
            cluster_detections(
                make_frames(1),
                [make_detection(1, 100, size=10, score=0.1), make_detection(1, 100, size=200, detector="region")],
            )
        )
        == 2
    )


def test_cluster_detections_with_k_of_one_returns_each_branch_centroid():
    detections = [
        make_detection(1, 100),
        make_detection(1, 300),
        make_detection(2, 210),
        make_detection(1, 200, detector="region"),
    ]
    assert [
        [detection.box.center[0] for detection in sighting.detections]
        for sighting in cluster_detections(make_frames(2), detections, k=1)
    ] == [
        [200, 210],
        [200],
    ]


def test_cluster_detections_with_k_returns_k_sightings():
    detections = [make_detection(n, x) for n in (1, 2) for x in (100, 130, 900)]
    assert sorted(sighting.best.box.center[0] for sighting in cluster_detections(make_frames(2), detections, k=2)) == [
        115,
        900,
    ]


def test_photo_imports_neither_scikit_learn_nor_filterpy():
    script = """
import sys
from seaspot.models.clustering import cluster_detections
from seaspot.models.tracking import Tracker
from seaspot.schemas.detection import Box, Detection
from seaspot.schemas.window import Frame, Window
frames = (Frame(1, 0),)
detections = [Detection(1, Box(x, 0, 9, 9), 0.9, "boat", branch) for x in (0, 50) for branch in ("fusion", "region")]
sightings = cluster_detections(frames, detections)
events = Tracker("a").step(Window("a", "a", 0, 0, 0, 99, 99, frames, is_photo=True, sightings=sightings))
print(len(events), {"filterpy", "scipy", "sklearn"} & sys.modules.keys())
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "2 set()"
