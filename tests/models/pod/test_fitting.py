import json
import shutil

import cv2
import numpy as np
import pytest

from seaspot.models.image_quality.conditions import measure_conditions
from seaspot.models.model import Model
from seaspot.models.pod import fitting
from seaspot.models.pod.individuals import Population, extract_individuals
from seaspot.models.pod.trials import Trial
from seaspot.models.simulation import SimulationConfig, render_flight
from seaspot.models.training.augmentation.geometric import Photo
from seaspot.schemas.detectability import compute_log_misses, integrate_pod
from seaspot.schemas.detection import Box
from seaspot.schemas.errors import ModelError
from seaspot.schemas.image import YuvImage, encode_jpeg
from seaspot.schemas.labels import Label, LabeledPhoto
from seaspot.schemas.model_card import BUNDLED_MODELS_DIRECTORY
from seaspot.schemas.pod import CURVE_FILE_NAME, MAP_TARGETS, MAX_DETECTABILITY_SD, PodCurve
from seaspot.schemas.scan import ScanSettings
from seaspot.schemas.window import ImageConditions

BUNDLED_DIRECTORY = BUNDLED_MODELS_DIRECTORY / "default"


def compute_true_pod(size_px, clutter, frame_count):
    return 0.9 / (1 + (6 * (1 + clutter / 10) / size_px) ** 4) * min(frame_count / 8, 1)


def make_photo(name, group, center_x, size_px=24):
    bgr = np.random.default_rng(0).normal((110, 80, 30), 2, (96, 192, 3)).astype(np.uint8)
    cv2.ellipse(bgr, (center_x, 48), (size_px // 2 - 1, size_px // 3), 30, 0, 360, (30, 90, 240), cv2.FILLED)
    cv2.circle(bgr, (center_x - size_px // 4, 48 - size_px // 5), size_px // 5, (30, 30, 40), cv2.FILLED)
    label = Label(Box.from_center(center_x, 48, size_px, size_px), "person")
    return LabeledPhoto(name, "set", group, encode_jpeg(bgr), (label,))


def test_population_draws_each_individual_equally_and_enlarges_none_too_much():
    photos = [make_photo(f"{index}.jpg", "flight", 30 + 3 * index) for index in range(12)]
    photos += [make_photo("12.jpg", "flight", 160), make_photo("0.jpg", "other", 30, size_px=12)]
    individuals = extract_individuals(map(Photo, reversed(photos)), "person")
    assert [len(individual.cutouts) for individual in individuals] == [12, 1, 1]
    population, rng = Population(individuals), np.random.default_rng(0)
    for size_px, expected in ((20, [1 / 3] * 3), (40, [0.5, 0.5, 0])):
        names = [population.sample_cutout(rng, size_px)[0].name for _ in range(600)]
        assert [names.count(individual.name) / 600 for individual in individuals] == pytest.approx(expected, abs=0.06)


def simulate_repeated_trials(detectability_sd, individual_count):
    """Two passes over each of 1,500 targets. Returns the trials, and the fraction of the targets that either found."""
    rng, conditions = np.random.default_rng(0), ImageConditions(4, 1, 1)
    individuals = np.arange(1500) % individual_count
    offsets = detectability_sd * rng.normal(size=individual_count)[individuals, None]
    is_found = rng.logistic(size=(1500, 2)) < 1 + offsets
    return [
        Trial("person", "", str(individuals[index]), index // 30, index % 30, 20, conditions, 30, found, found)
        for (index, _), found in np.ndenumerate(is_found)
    ], is_found.any(axis=1).mean()


@pytest.mark.parametrize("detectability_sd", [0, 4])
def test_fit_pod_curve_predicts_a_second_pass_and_errs_low(detectability_sd):
    trials, expected = simulate_repeated_trials(detectability_sd, 1500)
    curve = fitting.fit_pod_curve(trials, 0.5)
    log_misses = compute_log_misses(curve.compute_pass_pod("person", 20, 30), curve.detectability_sd)
    assert expected - 0.04 < integrate_pod(2 * log_misses) < expected
    assert curve.detectability_sd == pytest.approx(detectability_sd, abs=0.7)


def test_margin_is_wider_for_few_individuals():
    few, many = (fitting.fit_pod_curve(simulate_repeated_trials(4, count)[0], 0.5) for count in (10, 1500))
    assert few.margin_logit > 4 * many.margin_logit > 0


def test_fit_pod_curve_recovers_a_known_curve():
    rng, trials = np.random.default_rng(0), []
    for index, (size_px, clutter, frames, draw) in enumerate(rng.uniform((4, 0, 2, 0), (40, 12, 40, 1), (3000, 4))):
        pod, conditions = compute_true_pod(size_px, clutter, int(frames)), ImageConditions(clutter, 1, 1)
        labels = "person", "", str(index), index, 0
        trials.append(Trial(*labels, size_px, conditions, int(frames), draw < pod, draw < pod / 2))
    curve = fitting.fit_pod_curve(trials, 0.5)
    errors = [
        curve.compute_pass_pod("person", size_px, frame_count, ImageConditions(clutter, 1, 1))
        - compute_true_pod(size_px, clutter, frame_count)
        for size_px in (8, 12, 30)
        for clutter in (1, 10)
        for frame_count in (4, 30)
    ]
    assert np.abs(errors).max() < 0.08
    assert abs(np.mean(errors)) < 0.03
    assert curve.detectability_sd == MAX_DETECTABILITY_SD  # no target was passed twice
    assert curve.low_sensitivity.apply(0.8) == pytest.approx(0.4, abs=0.05)
    assert curve.apply_photo(0.8) == 0  # no photo was tried
    assert not curve.has_target("life-raft")
    assert fitting.fit_pod_curve(trials[:10], 0.5) is None


def test_bundled_curve_was_measured_on_the_bundled_weights():
    """After changing the model, run `python benchmarks/pod.py DATA --fit`."""
    assert Model.from_settings(ScanSettings()).read_pod_profile().curve


@pytest.mark.parametrize("target", MAP_TARGETS)
def test_bundled_curve_rises_with_scale_and_frames_and_falls_with_conditions(target):
    curve, arguments = PodCurve.load(BUNDLED_DIRECTORY), (target, np.arange(1, 300)[:, None], np.arange(60))
    pods = curve.compute_pass_pod(*arguments, ImageConditions(2, 1, 1))
    assert min(np.diff(pods, axis=0).min(), np.diff(pods, axis=1).min()) > -1e-6
    assert pods[:7].max() == pods[:, :2].max() == 0
    assert 0.5 < pods.max() < 0.99
    assert (curve.compute_pass_pod(*arguments, ImageConditions(12, 0.4, 0.4)) <= pods).all()


def test_read_pod_profile_of_a_model_directory(tmp_path):
    directory = shutil.copytree(BUNDLED_DIRECTORY, tmp_path / "model")
    model = Model.from_settings(ScanSettings(model=directory, sensitivity="low"))
    assert model.read_pod_profile().is_low_sensitivity
    weights = (directory / "finder.onnx").read_bytes()
    (directory / "finder.onnx").write_bytes(weights[:-1])
    assert model.read_pod_profile().curve is None
    (directory / "finder.onnx").write_bytes(weights)
    assert model.read_pod_profile().curve
    card = json.loads((directory / "model.json").read_text())
    (directory / "model.json").write_text(json.dumps(card | {"threshold": 0.95}))
    assert Model.from_settings(ScanSettings(model=directory)).read_pod_profile().curve is None
    (directory / CURVE_FILE_NAME).write_text("{")
    with pytest.raises(ModelError):
        model.read_pod_profile()
    (directory / CURVE_FILE_NAME).unlink()
    assert model.read_pod_profile().curve is None


def test_save_held_out_curve_measures_the_detector(tmp_path, monkeypatch):
    directory = shutil.copytree(BUNDLED_DIRECTORY, tmp_path / "model", ignore=shutil.ignore_patterns(CURVE_FILE_NAME))
    photos = [make_photo(f"{index}.jpg", str(index), 48) for index in range(5)]
    assert not fitting.save_held_out_curve(directory, photos)
    monkeypatch.setattr(fitting, "MIN_CUTOUT_COUNT", 1)
    monkeypatch.setattr(fitting, "MIN_TRIAL_COUNT", 5)
    assert fitting.save_held_out_curve(directory, photos)
    head_pod, person_pod = (PodCurve.load(directory).compute_pass_pod(name, 16, 30) for name in ("head", "person"))
    assert head_pod < person_pod > 0.5


def test_measure_conditions_responds_to_waves_blur_haze_and_darkness():
    def render_sea(sea_state):
        return next(render_flight(SimulationConfig(0, 1, 640, 360, 1, sea_state, 0, 0, 0)))[0]

    def measure(bgr):
        return measure_conditions(YuvImage.from_bgr(bgr.astype(np.uint8)))

    clear = measure(bgr := render_sea(5))
    assert measure(render_sea(0)).clutter < clear.clutter
    assert measure(cv2.GaussianBlur(bgr, (0, 0), 1.5)).sharpness < 0.7 * clear.sharpness
    assert max(measure(bgr * 0.15).contrast, measure(bgr * 0.3 + 150).contrast) < 0.7 * clear.contrast


@pytest.mark.parametrize("shape", [(2, 2), (130, 258), (1080, 1920)])
def test_measure_conditions_distinguishes_dark_water_from_haze(shape):
    deep_water = np.full((*shape, 3), (88, 60, 20), np.uint8)
    clear, hazy = (measure_conditions(YuvImage.from_bgr(bgr)) for bgr in (deep_water, deep_water // 2 + 95))
    assert clear.contrast == 1 and hazy.contrast < 0.8
