import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from seaspot.geo.similarity_transform import SimilarityTransform
from seaspot.models.ops.boxes import compute_iou
from seaspot.models.tracking.smoothing import smooth_tracks
from seaspot.schemas.detection import Box, Detection, Sighting
from seaspot.schemas.window import Frame, Motion, Window


def smooth_boxes(boxes, get_motion=lambda n: SimilarityTransform(), is_reliable=True):
    """Smooths one contact's boxes, or None, at 6 fps. `get_motion(n)` is the camera motion into frame n, from 0."""
    windows = []
    for sequence, start in enumerate(range(0, len(boxes), 3)):
        numbers = range(start, min(start + 3, len(boxes)))
        frames = tuple(
            Frame(n + 1, n / 6, Motion(get_motion(n).affine, True) if is_reliable else Motion()) for n in numbers
        )
        detected = tuple(Detection(n + 1, boxes[n], 0.8, "person") for n in numbers if boxes[n])
        window = Window(
            "a", "a.mp4", sequence, 0, 0, 1000, 800, frames, sightings=(Sighting(detected, 1),) if detected else ()
        )
        windows.append((window, [(7, 0)] if detected else []))
    return list(smooth_tracks(windows))


def test_smooth_tracks_increases_iou_with_ground_truth():
    random = np.random.default_rng(0)
    true_boxes = [Box.from_center(100 + 3 * n, 400 + 4 * np.sin(n / 4), 20, 30) for n in range(200)]
    detected = [
        Box.from_center(*(box.center + random.normal(0, 2, 2)), *(box[2:] * random.lognormal(0, 0.2, 2)))
        for box in true_boxes
    ]
    results = smooth_boxes(detected)
    assert [(result.frame, result.contact) for result in results] == [(n + 1, 7) for n in range(200)]
    assert compute_iou(detected, true_boxes).diagonal().mean() < 0.7
    assert compute_iou([result.box for result in results], true_boxes).diagonal().mean() > 0.85


def test_smooth_tracks_compensates_camera_shake_and_zoom():
    random = np.random.default_rng(0)
    motions = [SimilarityTransform(random.uniform(0.97, 1.03), complex(*random.normal(0, 8, 2))) for _ in range(60)]
    view, true_boxes = SimilarityTransform(), []
    for n, motion in enumerate(motions):
        view = view.compose(motion)
        center = view(complex(300 + 5 * n, 400))
        true_boxes.append(Box.from_center(center.real, center.imag, view.zoom * 40, view.zoom * 20))
    assert np.array([result.box for result in smooth_boxes(true_boxes, motions.__getitem__)]) == pytest.approx(
        np.array(true_boxes), abs=0.1
    )


def test_smooth_tracks_interpolates_only_short_gaps():
    true_boxes = [Box(100 + 2 * n, 100, 20, 20) for n in range(90)]
    short_gap, long_gap = range(46, 51), range(60, 75)  # the short one spans two blocks
    results = smooth_boxes(
        [None if n in short_gap or n in long_gap or n > 80 else box for n, box in enumerate(true_boxes)]
    )
    assert [result.frame - 1 for result in results] == [n for n in range(81) if n not in long_gap]
    assert [result.frame - 1 for result in results if not result.score] == list(short_gap)
    assert all(result.box == pytest.approx(true_boxes[result.frame - 1], abs=0.1) for result in results)


def test_smooth_tracks_keeps_boxes_when_camera_motion_is_unknown():
    detected = [Box(100, 100, 20, 20), Box(300, 100, 60, 60), None, Box(120, 500, 10, 10)]
    assert np.array([result.box for result in smooth_boxes(detected, is_reliable=False)]) == pytest.approx(
        np.array(detected[:2] + detected[3:])
    )


def test_smooth_tracks_clips_boxes_to_the_frame():
    assert smooth_boxes([Box(-10, 790, 30, 30)])[0].box == pytest.approx((0, 790, 20, 10))


BOXES = st.builds(Box.from_center, st.floats(480, 520), st.floats(380, 420), st.floats(1, 600), st.floats(1, 600))


@given(st.lists(st.none() | BOXES, max_size=60))
def test_smooth_tracks_returns_a_finite_box_for_every_detection(detected):
    results = smooth_boxes(detected)
    assert [result.frame for result in results if result.score] == [n + 1 for n, box in enumerate(detected) if box]
    assert np.isfinite([result.box for result in results]).all()
