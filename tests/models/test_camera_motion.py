import csv

import av
import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from seaspot.geo.similarity_transform import SimilarityTransform
from seaspot.models.camera_motion import estimate_motion
from seaspot.schemas.image import YuvImage
from seaspot.schemas.window import Motion

WIDTH, HEIGHT = 960, 540
CENTER = complex(WIDTH, HEIGHT) / 2
CORNERS = np.array([0, WIDTH, HEIGHT * 1j, 2 * CENTER])


def make_water(seed=0, contrast=12.0):
    noise = cv2.GaussianBlur(np.random.default_rng(seed).normal(size=(HEIGHT, WIDTH)).astype(np.float32), (0, 0), 3)
    return 100 + noise * contrast / noise.std()


def render_view(water, camera=None, has_text=False, size=(WIDTH, HEIGHT)):
    matrix = np.reshape((camera or SimilarityTransform()).affine, (2, 3))
    gray = cv2.warpAffine(water, matrix, size, borderMode=cv2.BORDER_WRAP).round().clip(0, 255).astype(np.uint8)
    for row in (40, 90, 470, 520) if has_text else ():
        cv2.putText(gray, "ALT 40.0 m  LAT 43.12345  LON 10.54321  ISO 100  1/500", (10, row), 0, 1.0, 235, 2)
    return YuvImage(gray, *np.full((2, size[1] // 2, size[0] // 2), 128, np.uint8))


def make_centered_transform(factor, shift=0):
    return SimilarityTransform(factor, CENTER * (1 - factor) + shift)


def estimate_pair_motion(before, after):
    (motion,) = estimate_motion([after], [1 / 6], (before, 0))
    return motion


def measure_error_px(motion, camera):
    assert motion.is_reliable
    return np.abs(SimilarityTransform.from_affine(motion.affine)(CORNERS) - camera(CORNERS)).max()


WATER = make_water()


@given(st.floats(0.98, 1.02), st.floats(-0.02, 0.02), st.complex_numbers(max_magnitude=120))
def test_estimate_motion_recovers_zoom_rotation_and_shift(zoom, rotation, shift):
    camera = make_centered_transform(zoom * np.exp(1j * rotation), shift)
    assert measure_error_px(estimate_pair_motion(render_view(WATER), render_view(WATER, camera)), camera) < 2


@pytest.mark.parametrize(
    "camera", [make_centered_transform(1, 260), make_centered_transform(1.18), make_centered_transform(0.85)]
)
def test_estimate_motion_recovers_fast_pan_or_zoom(camera):
    assert measure_error_px(estimate_pair_motion(render_view(WATER), render_view(WATER, camera)), camera) < 2


@pytest.mark.parametrize("shift", [4, 12j, 90])
def test_estimate_motion_ignores_text_over_low_contrast_water(shift):
    water, camera = make_water(contrast=1.5), SimilarityTransform(1, shift)
    assert (
        measure_error_px(
            estimate_pair_motion(render_view(water, has_text=True), render_view(water, camera, has_text=True)), camera
        )
        < 1.5
    )


def test_estimate_motion_does_not_mask_a_stationary_high_contrast_scene():
    rocks = render_view(make_water(contrast=60))
    assert measure_error_px(estimate_pair_motion(rocks, rocks), SimilarityTransform()) < 0.1


@pytest.mark.parametrize("has_text", [False, True])
@pytest.mark.parametrize("contrast", [0, 2, 12])
def test_estimate_motion_is_unreliable_on_uncorrelated_water(contrast, has_text):
    assert (
        estimate_pair_motion(
            render_view(make_water(1, contrast), has_text=has_text),
            render_view(make_water(2, contrast), has_text=has_text),
        )
        == Motion()
    )


def test_estimate_motion_is_unreliable_on_resized_or_tiny_images():
    assert not estimate_pair_motion(render_view(WATER), render_view(WATER, size=(640, 360))).is_reliable
    assert not estimate_pair_motion(render_view(WATER, size=(16, 16)), render_view(WATER, size=(16, 16))).is_reliable


def test_estimate_motion_interpolates_irregular_frame_times():
    times = np.delete(np.arange(16) / 30, [4, 9])
    first, *motions = estimate_motion(
        [render_view(WATER, SimilarityTransform(1, 150 * t)) for t in times], times.tolist(), None
    )
    assert first == Motion()
    for motion, step in zip(motions, np.diff(times), strict=True):
        assert measure_error_px(motion, SimilarityTransform(1, 150 * step)) < 0.5


@given(st.complex_numbers(min_magnitude=0.7, max_magnitude=1.5), st.complex_numbers(max_magnitude=500), st.floats(0, 1))
def test_interpolated_transforms_compose_to_the_original(factor, shift, fraction):
    transform = SimilarityTransform(factor, shift)
    assert transform.interpolate(fraction).compose(transform.interpolate(1 - fraction))(CORNERS) == pytest.approx(
        transform(CORNERS), abs=1e-3
    )


def test_estimate_motion_predicts_a_real_boat_on_glassy_water(real_data_directory):
    clip = real_data_directory / "clips" / "DJI_0915_0002_40m_2"
    with av.open(clip.with_suffix(".mp4")) as video:
        frames = list(video.decode(video=0))[::5]
    images = [YuvImage.from_bgr(frame.to_ndarray(format="bgr24")) for frame in frames]
    motions = estimate_motion(images, [frame.time for frame in frames], None)
    boats = {
        int(row["frame"]): complex(float(row["left"]), float(row["top"]) + float(row["height"]))
        for row in csv.DictReader(clip.with_suffix(".csv").read_text().splitlines())
        if row["kind"] == "boat"
    }
    errors = [
        abs(SimilarityTransform.from_affine(motion.affine)(boats[5 * index - 4]) - boats[5 * index + 1])
        for index, motion in enumerate(motions)
        if {5 * index - 4, 5 * index + 1} <= boats.keys()
    ]
    assert np.median(errors) < 4  # the boat moves 12 px a step in the picture
