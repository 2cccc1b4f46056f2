"""Fits a POD curve to trials, by maximum likelihood."""

import logging
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Sequence
from pathlib import Path

import numpy as np
from scipy.optimize import minimize, minimize_scalar

from ...schemas.detectability import average_classes, compute_log_misses
from ...schemas.labels import LabeledPhoto
from ...schemas.pod import (
    MAX_CEILING_LOGIT,
    MAX_DETECTABILITY_SD,
    Attenuation,
    PodCurve,
    SizeResponse,
    TargetKind,
    compute_condition_features,
)
from ...schemas.scan import ScanSettings
from ...schemas.window import ImageConditions
from ..model import Model
from ..training.augmentation.geometric import Photo
from ..training.datasets.folds import REPORT_FOLD, THRESHOLD_FOLD, assign_folds
from .curve_file import compute_weights_digest
from .individuals import Individual, Population, extract_individuals
from .trials import FPS, FRAME_COUNT, SIZE_RANGES_PX, Trial, TrialRunner

FLIGHT_COUNT = 28
MIN_CUTOUT_COUNT = 20  # of a kind; fewer do not represent it
MIN_TRIAL_COUNT = 20
DWELL_FRAME_COUNTS = 2, 3, 4, 6, 9, 12, 18, 24, 30, FRAME_COUNT
MARGIN_STANDARD_ERRORS = 1.645  # the reported POD is a one-sided 95% confidence bound
MAX_CEILING_SLOPE = 1.5  # a steeper ceiling could exchange roles with the size term
DEFAULT_QUANTILES = 0.75, 0.5, 0.5  # of the trials' clutter, sharpness and contrast, for the default conditions
RIDGE_WEIGHT = 0.05  # keeps the coefficients finite where every target was found
# Few flights are blurred or hazy, and an effect that they happen to miss must not be fitted as none. So the effects of
# clutter, blur and lost contrast, on the midpoint and then on the ceiling, have a prior with this mean and weight.
CONDITION_PRIOR, CONDITION_PRIOR_WEIGHT = (0.2, 0.5, 0.5, -0.2, -0.5, -1.0), 10

_logger = logging.getLogger(__name__)


def measure_pod_curve(
    model: Model, individuals: Sequence[Individual], water_photos: Sequence[Photo], flight_count: int = FLIGHT_COUNT
) -> PodCurve | None:
    """Measures `model` on `individuals`, which it was not trained on. Returns None if they are too few."""
    trials = run_trials(model, individuals, water_photos, flight_count)
    return fit_pod_curve(trials, model.card.threshold, compute_weights_digest(model.directory))


def save_held_out_curve(directory: Path, photos: Sequence[LabeledPhoto]) -> bool:
    """Measures the model in `directory` on the folds that training on `photos` holds out, and saves its curve there.

    Returns False if those folds have too few targets.
    """
    folds = assign_folds((photo.source, photo.group) for photo in photos)
    held_out = [Photo(photo) for photo in photos if folds[photo.source, photo.group] in (THRESHOLD_FOLD, REPORT_FOLD)]
    individuals = [individual for kind in SIZE_RANGES_PX for individual in extract_individuals(held_out, kind)]
    model = Model.from_settings(ScanSettings(model=directory, device="cpu"))
    if curve := measure_pod_curve(model, individuals, held_out):
        curve.save(directory)
    return curve is not None


def run_trials(
    model: Model, individuals: Sequence[Individual], water_photos: Sequence[Photo], flight_count: int
) -> list[Trial]:
    cutout_counts = Counter(individual.kind for individual in individuals for _ in individual.cutouts)
    populations: dict[TargetKind, Population] = {
        kind: Population([individual for individual in individuals if individual.kind == kind])
        for kind in SIZE_RANGES_PX
        if cutout_counts[kind] >= MIN_CUTOUT_COUNT
    }
    if not populations:
        return []
    flight_count = min(flight_count, cutout_counts.total())
    _logger.info("Measuring the probability of detection, on %d simulated flights", flight_count)
    runner = TrialRunner(model, populations, [photo for photo in water_photos if photo.is_from_above])
    return [trial for index in range(flight_count) for trial in runner.run_flight(index)]


def fit_pod_curve(trials: Sequence[Trial], threshold: float, weights_digest: str = "") -> PodCurve | None:
    """Returns None if no kind of target has MIN_TRIAL_COUNT trials in video."""
    kind_counts = Counter(trial.kind for trial in trials if trial.frame_count > 1)
    kinds: list[TargetKind] = [kind for kind in SIZE_RANGES_PX if kind_counts[kind] >= MIN_TRIAL_COUNT]
    if not kinds:
        return None
    video = _TrialColumns([trial for trial in trials if trial.kind in kinds and trial.frame_count > 1])
    photos = _TrialColumns([trial for trial in trials if trial.kind in kinds and trial.frame_count == 0])

    def build_responses(values: np.ndarray) -> dict[TargetKind, SizeResponse]:
        # The kinds share the effect of the conditions, as there are few boats.
        midpoint_effects, ceiling_effects, kind_values = values[3:6].tolist(), values[6:9].tolist(), values[9:]
        return {
            kind: SizeResponse(
                slope,
                (midpoint, *midpoint_effects),
                (ceiling, *ceiling_effects),
                SIZE_RANGES_PX[kind][1],
                ceiling_slope,
            )
            for kind, (slope, midpoint, ceiling, ceiling_slope) in zip(
                kinds, kind_values.reshape(-1, 4).tolist(), strict=True
            )
        }

    def predict_video(values: np.ndarray) -> np.ndarray:
        factor, exponent = _compute_dwell_terms(values[:3], video.frame_counts)
        return factor * video.predict(build_responses(values)) ** exponent

    # The bounds make the curve fall with clutter, blur and lost contrast, and rise with size and time.
    bounds = [
        (0.1, 30),
        (0, 10),
        (0.5, 30),
        *[(0, 5)] * 3,
        *[(-10, 0)] * 3,
        *[(0.5, 12), (-3, 3), (-5, MAX_CEILING_LOGIT), (0, MAX_CEILING_SLOPE)] * len(kinds),
    ]
    initial = [2, 1, 5, *CONDITION_PRIOR, *[3, -0.5, 2, 0] * len(kinds)]
    ridge_weights = np.full(len(initial), RIDGE_WEIGHT)
    ridge_weights[3:9] = CONDITION_PRIOR_WEIGHT
    values = _maximize_likelihood(predict_video, video.is_found, initial, bounds, ridge_weights).round(3)
    responses, pods = build_responses(values), predict_video(values)
    factors, exponents = (terms.round(3).tolist() for terms in _compute_dwell_terms(values[:3], DWELL_FRAME_COUNTS))
    default_conditions = [
        np.quantile(*pair).round(2).item() for pair in zip(video.conditions.T, DEFAULT_QUANTILES, strict=True)
    ]
    return PodCurve(
        responses,
        dict(zip(DWELL_FRAME_COUNTS, map(Attenuation, factors, exponents), strict=True)),
        _fit_attenuation(photos.predict(responses), photos.is_found),
        _fit_attenuation(pods, video.is_found_at_low_sensitivity),
        _fit_detectability_sd(video.trials, pods),
        _compute_margin_logit(video.trials, pods),
        ImageConditions(*default_conditions),
        threshold,
        FPS,
        weights_digest,
        dict(Counter(f"{trial.scene} {trial.kind}" for trial in trials)),
    )


class _TrialColumns:
    def __init__(self, trials: Sequence[Trial]) -> None:
        self.trials = trials
        self.kinds = np.array([trial.kind for trial in trials], str)
        self.sizes_px = np.array([trial.size_px for trial in trials])
        self.conditions = np.array([trial.conditions for trial in trials]).reshape(-1, 3)
        self.features = compute_condition_features(self.conditions).astype(float)
        self.frame_counts = np.array([trial.frame_count for trial in trials])
        self.is_found = np.array([trial.is_found for trial in trials], bool)
        self.is_found_at_low_sensitivity = np.array([trial.is_found_at_low_sensitivity for trial in trials], bool)

    def predict(self, responses: dict[TargetKind, SizeResponse]) -> np.ndarray:
        pods = [response.compute_pod(self.sizes_px, self.features) for response in responses.values()]
        return np.select([self.kinds == kind for kind in responses], pods)


def _compute_dwell_terms(values: np.ndarray, frame_counts: Sequence[int] | np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns the factor and the exponent of an `Attenuation` for each count. Both tend to 1."""
    (factor_frames, exponent_excess, exponent_frames), steps = values, np.asarray(frame_counts) - 1
    return 1 - np.exp(-steps / factor_frames), 1 + exponent_excess * np.exp(-steps / exponent_frames)


def _fit_attenuation(pods: np.ndarray, is_found: np.ndarray) -> Attenuation:
    if len(pods) < MIN_TRIAL_COUNT:
        return Attenuation(0, 1)
    values = _maximize_likelihood(lambda values: values[0] * pods ** values[1], is_found, [0.9, 1.2], [(0, 1), (1, 8)])
    return Attenuation(math.floor(values[0] * 1000) / 1000, round(values[1].item(), 3))


def _fit_detectability_sd(trials: Sequence[Trial], pods: np.ndarray) -> float:
    """Maximizes the likelihood of the pairs of passes over one target. With too few, another pass adds the least."""
    indices_by_target = defaultdict(list)
    for index, trial in enumerate(trials):
        indices_by_target[trial.flight_index, trial.target_index].append(index)
    pairs = np.array([indices for indices in indices_by_target.values() if len(indices) == 2])
    if len(pairs) < MIN_TRIAL_COUNT:
        return MAX_DETECTABILITY_SD
    pair_pods, is_found = pods[pairs].clip(1e-3, 1 - 1e-3), np.array([trial.is_found for trial in trials])[pairs]

    def compute_loss(detectability_sd: float) -> float:
        misses = np.exp(compute_log_misses(pair_pods, detectability_sd))
        return -np.log(average_classes(np.where(is_found[..., None], 1 - misses, misses).prod(axis=1)) + 1e-12).sum()

    return round(float(minimize_scalar(compute_loss, bounds=(0, MAX_DETECTABILITY_SD))["x"]), 2)


def _compute_margin_logit(trials: Sequence[Trial], pods: np.ndarray) -> float:
    """Returns MARGIN_STANDARD_ERRORS of the mean log-odds, with the errors clustered by individual and by flight."""
    residuals = np.array([trial.is_found for trial in trials]) - pods

    def sum_squared_clusters(get_key: Callable[[Trial], Hashable]) -> float:
        sums = defaultdict(float)
        for trial, residual in zip(trials, residuals.tolist(), strict=True):
            sums[get_key(trial)] += residual
        return sum(value**2 for value in sums.values())

    by_individual = sum_squared_clusters(lambda trial: trial.individual)
    by_flight = sum_squared_clusters(lambda trial: trial.flight_index)
    by_both = sum_squared_clusters(lambda trial: (trial.individual, trial.flight_index))
    variance = max(by_individual + by_flight - by_both, by_both)
    return round(MARGIN_STANDARD_ERRORS * math.sqrt(variance) / max((pods * (1 - pods)).sum().item(), 1), 3)


def _maximize_likelihood(
    predict: Callable[[np.ndarray], np.ndarray],
    is_found: np.ndarray,
    initial: list,
    bounds: list,
    ridge_weights: np.ndarray | float = RIDGE_WEIGHT,
) -> np.ndarray:
    def compute_loss(values: np.ndarray) -> float:
        pods = predict(values).clip(1e-4, 1 - 1e-4)
        return -np.log(np.where(is_found, pods, 1 - pods)).sum() + (ridge_weights * np.square(values - initial)).sum()

    return minimize(compute_loss, np.array(initial, float), method="L-BFGS-B", bounds=bounds).x
