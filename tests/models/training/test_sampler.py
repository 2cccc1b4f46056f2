import cv2
import numpy as np
import pytest

from seaspot.models.detector.decoding import apply_nms, decode_object_map
from seaspot.models.detector.outputs import CHANNEL_COUNT, DENSE_STRIDE, SCORE, SurfaceClass
from seaspot.models.simulation.clutter import draw_water
from seaspot.models.training.augmentation.copy_paste import find_points_beside, replace_water, rotate_sprite
from seaspot.models.training.augmentation.geometric import Canvas, Photo
from seaspot.models.training.augmentation.object_insertion import ObjectInserter
from seaspot.models.training.detector.overview_sampler import sample_overview
from seaspot.models.training.detector.sampler import SIDE_PX, Sampler
from seaspot.models.training.detector.targets import SCORE_WEIGHT, SURFACE_INDEX, encode_crop_target, encode_targets
from seaspot.schemas.detection import Box
from seaspot.schemas.labels import Label, LabeledPhoto

SKY, SEA, JACKET = (250, 230, 220), (90, 60, 20), (20, 90, 240)
SWIMMER = Box(40, 40, 12, 12)


def make_photo(bgr, surface, labels=()):
    return Photo(LabeledPhoto("", "", "", cv2.imencode(".png", bgr)[1].tobytes(), tuple(labels)), surface)


def make_seascape():
    bgr, surface = np.full((270, 480, 3), SEA, np.uint8), np.full((135, 240), SurfaceClass.WATER, np.uint8)
    bgr[:160], surface[:80] = SKY, SurfaceClass.SKY
    return make_photo(bgr, surface)


def make_swimmer_canvas(color):
    canvas = Canvas(np.full((96, 96, 3), SEA, np.uint8), [])
    canvas.bgr[40:52, 40:52] = color
    canvas.labels.append(Label(SWIMMER, "person"))
    return canvas


def test_sample_view_keeps_mask_aligned_with_pixels():
    rng, photo = np.random.default_rng(0), make_seascape()
    for _ in range(30):
        view = photo.sample_view(rng, tuple(rng.random(2) * photo.size), rng.uniform(0.3, 2), 160)
        is_sky, is_known = view.bgr[2::4, 2::4, 0] > 170, view.surface != SurfaceClass.UNKNOWN
        assert (is_sky == (view.surface == SurfaceClass.SKY))[is_known].mean() > 0.96


def test_add_objects_pastes_only_on_water():
    rng, inserter, bottoms = np.random.default_rng(0), ObjectInserter([], []), []
    for _ in range(30):
        canvas = Canvas(np.full((160, 160, 3), SEA, np.uint8), [])
        canvas.surface[:20] = SurfaceClass.LAND
        inserter.add_objects(rng, canvas)
        bottoms += [label.box.top + label.box.height for label in canvas.labels]
    assert len(bottoms) > 30
    assert 80 <= min(bottoms) < 95


def test_add_objects_ashore_leaves_land_in_mask_and_adds_no_positive():
    rng, inserter, label_count = np.random.default_rng(0), ObjectInserter([], []), 0
    for _ in range(10):
        canvas = Canvas(np.full((160, 160, 3), SEA, np.uint8), [])
        canvas.surface[:20] = SurfaceClass.LAND
        inserter.add_objects_ashore(rng, canvas)
        target = encode_targets(canvas, DENSE_STRIDE, 160)
        assert all(label.box.center[1] < 80 for label in canvas.labels)
        assert (target[:20, :, SURFACE_INDEX] == SurfaceClass.LAND).all()
        assert not target[..., SCORE].any()
        label_count += len(canvas.labels)
    assert label_count > 20


@pytest.mark.parametrize("seed", range(5))
def test_replace_water_keeps_swimmer(seed):
    canvas, water = make_swimmer_canvas(JACKET), draw_water(np.random.default_rng(seed), 96, 96)
    replace_water(canvas, water)
    assert np.abs(canvas.bgr[:40] - water[:40].astype(int)).max() <= 1
    assert np.abs(canvas.bgr[40:52, 40:52] - np.array(JACKET)).max() <= 1
    assert canvas.labels == [Label(SWIMMER, "person")]


def test_replace_water_ignores_swimmer_fainter_than_waves():
    canvas = make_swimmer_canvas(np.add(SEA, 25))
    replace_water(canvas, np.random.default_rng(0).integers(0, 200, (96, 96, 3), np.uint8))
    assert canvas.labels == [Label(SWIMMER, "person", ignore=True)]


@pytest.mark.parametrize("angle_deg", [0, 30, 90, 200])
def test_find_points_beside_keeps_distance_from_rotated_hull(angle_deg):
    hull = rotate_sprite(np.full((20, 120, 4), 255, np.uint8), angle_deg)
    points = find_points_beside(hull, 15) @ (1, 1j) * np.exp(1j * np.radians(angle_deg))
    abeam = points[abs(points.real) < 55]
    assert len(abeam) > 200
    assert abs(abeam.imag) == pytest.approx(np.full(len(abeam), 25), abs=2.5)


def test_sampler_accepts_one_photo_smaller_than_a_sample():
    canvas, rng = make_swimmer_canvas(JACKET), np.random.default_rng(0)
    sampler = Sampler([make_photo(canvas.bgr, canvas.surface, canvas.labels)], [make_seascape()], [])
    assert {sampler.sample(rng).bgr.shape for _ in range(40)} == {(SIDE_PX, SIDE_PX, 3)}


def test_encode_targets_round_trips_through_decoder():
    canvas = Canvas(np.zeros((160, 160, 3), np.uint8), [])
    boxes = [Box(10.5, 20, 9, 12), Box(18, 22, 10, 10), Box(50, 70, 100, 40)]
    canvas.labels += [Label(box, "person") for box in boxes]
    objects = encode_targets(canvas, DENSE_STRIDE, 160)[..., :CHANNEL_COUNT]
    objects[..., SCORE] = 10 * objects[..., SCORE] - 5
    decoded = apply_nms(decode_object_map(objects, DENSE_STRIDE, 0.5), 0.4)
    assert np.allclose(sorted(decoded.boxes.tolist()), boxes, atol=0.01)


def test_encode_targets_gives_no_weight_to_water_of_incompletely_labelled_photo():
    canvas = Canvas(np.zeros((160, 160, 3), np.uint8), [])
    canvas.surface[:20], canvas.is_exhaustive = SurfaceClass.LAND, False
    weights = encode_targets(canvas, DENSE_STRIDE, 160)[..., SCORE_WEIGHT]
    assert weights[:15].all()
    assert not weights[20:].any()


@pytest.mark.parametrize(
    ("is_exhaustive", "top_px", "is_negative"), [(True, 120, True), (False, 120, False), (False, 20, True)]
)
def test_encode_crop_target_skips_water_of_incompletely_labelled_photo(is_exhaustive, top_px, is_negative):
    canvas = Canvas(np.zeros((160, 160, 3), np.uint8), [], is_exhaustive=is_exhaustive)
    canvas.surface[:20] = SurfaceClass.LAND
    assert (encode_crop_target(Box(70, top_px, 12, 12), canvas) is not None) == is_negative


@pytest.mark.parametrize("size", [(480, 270), (640, 7)])
@pytest.mark.parametrize("surface", [SurfaceClass.WATER, SurfaceClass.LAND, SurfaceClass.UNKNOWN])
def test_sample_overview_accepts_any_photo_shape_and_mask(size, surface):
    photo = make_photo(np.full((*size[::-1], 3), SEA, np.uint8), np.full((1, 1), surface, np.uint8))
    rng, sampler = np.random.default_rng(0), Sampler([photo], [make_seascape()], [])
    assert {sample_overview(rng, sampler).bgr.shape for _ in range(12)} == {(320, 320, 3)}
