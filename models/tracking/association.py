"""Assigns measurements to tracks.

A pair's weight is the log-likelihood ratio of the track against clutter or a new object. Boxes of small objects often
do not overlap from one window to the next, so the gate uses Mahalanobis distance and not IoU.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from typing import NamedTuple

import numpy as np

from ...geo.sea_gate import FixComparison
from ..ops.assignment import estimate_common_shift, solve_assignment
from .context import StepContext
from .identity import MatchClassifier, MatchConfidence, compare_on_sea
from .kalman import compute_box_variance, compute_innovation_px
from .measurement import Measurement
from .pairs import PairGeometry, compute_pair_geometry, stack_columns
from .track import Track
from .track_score import compute_strength

LAST_RESORT_LOG_RATIO = 1e-3  # loses to any other pair, and beats none


class Match(NamedTuple):
    track: Track
    measurement: Measurement
    mismatch_odds: float = 0.0
    confidence: MatchConfidence = MatchConfidence.CERTAIN


@dataclass(frozen=True)
class Association:
    matches: list[Match]
    unmatched_measurements: list[Measurement]  # those strong enough to start a track
    extra_measurements: Sequence[Measurement] = ()  # of the only target, in the single-target mode

    @property
    def clutter_count(self) -> int:
        """The sightings that belong to no confirmed track, less the one that is being scored."""
        tentative_count = sum(not match.track.score.is_confirmed for match in self.matches)
        return max(len(self.unmatched_measurements) + tentative_count - 1, 0)


def associate(tracks: Sequence[Track], measurements: Sequence[Measurement], context: StepContext) -> Association:
    """Solves the global assignment, and classifies the confidence of each match."""
    config = context.config.association
    strengths = np.array([compute_strength(measurement, context) for measurement in measurements])
    can_start_track = strengths > context.config.score.min_strength
    if not (tracks and measurements):
        return Association([], list(compress(measurements, can_start_track)))

    geometry = compute_pair_geometry(tracks, measurements, context)
    distance2 = np.abs(geometry.offset) ** 2 / geometry.variance
    log_ratio = _compute_log_likelihood_ratio(tracks, measurements, geometry, distance2, strengths, context)
    _apply_sea_gate(log_ratio, tracks, measurements, geometry)
    rows, columns = solve_assignment(log_ratio)
    mismatch_odds = np.exp(config.even_odds_log_ratio - log_ratio[rows, columns])
    mismatch_odds /= np.maximum(strengths[columns], 1) ** 2

    classifier = MatchClassifier(tracks, measurements, strengths, geometry, rows, columns, context)
    matches, is_unmatched = [], can_start_track.copy()
    is_near = (log_ratio > 0) & (distance2 < config.gate)
    confidences = list(map(classifier.classify_match, rows.tolist(), columns.tolist()))
    for row, column, odds, confidence in zip(rows, columns, mismatch_odds.tolist(), confidences, strict=True):
        if confidence is not MatchConfidence.CERTAIN and not can_start_track[column]:
            continue
        is_camera_known = not geometry.unknown_motion_s[row, column] or MatchConfidence.CERTAIN in confidences
        if confidence is MatchConfidence.DOUBTFUL and tracks[row].score.is_confirmed and is_camera_known:
            continue  # the camera cannot explain the offset, so the track waits for its own object
        matches.append(Match(tracks[row], measurements[column], odds, confidence))
        is_unmatched[column] = False
        # A nearby sighting that shares no frame with the matched one is a fragment of it.
        for other in np.flatnonzero(is_near[row] & is_unmatched):
            if _get_frame_numbers(measurements[column]).isdisjoint(_get_frame_numbers(measurements[int(other)])):
                is_unmatched[other] = False
    return Association(matches, list(compress(measurements, is_unmatched)))


def associate_single_target(tracks: Sequence[Track], measurements: Sequence[Measurement]) -> Association:
    """The paper's rule: every sighting of either detector is of the one target."""
    ranked = sorted(measurements, key=lambda measurement: -measurement.score)
    matches = [Match(track, best) for track, best in zip(tracks, ranked, strict=False)]
    return Association(matches, [] if tracks else ranked[:1], ranked[1:])


def estimate_switch_probability(match: Match, clutter_count: int, context: StepContext) -> float:
    """The probability that the match links two different whitecaps, with `clutter_count` of them in the frame."""
    track = match.track
    jump_px = max(compute_innovation_px(track.filter, match.measurement) - track.size_px / 2, 0)
    expected_count = clutter_count * math.pi * jump_px**2 / max(context.width * context.height, 1)
    factor = context.config.association.switch_probability_factor
    return 1 - math.exp(-factor * (1 + 2 * track.score.occluded_s) * expected_count)


def _get_frame_numbers(measurement: Measurement) -> set[int]:
    return {detection.frame for detection in measurement.sighting.detections}


def _compute_log_likelihood_ratio(
    tracks: Sequence[Track],
    measurements: Sequence[Measurement],
    geometry: PairGeometry,
    distance2: np.ndarray,
    strengths: np.ndarray,
    context: StepContext,
) -> np.ndarray:
    """A row for each track and a column for each measurement. A pair at or below 0 is never assigned."""
    config = context.config.association
    occluded_s, is_confirmed = stack_columns([(t.score.occluded_s, t.score.is_confirmed) for t in tracks])[..., None]
    is_weak = strengths <= context.config.score.min_strength
    prior = _compute_log_prior(tracks, measurements, geometry, strengths, context)
    radius_px = _compute_gate_radius_px(geometry, is_weak, context)

    log_ratio = prior - np.log(geometry.variance) - distance2 / 2
    # Matching a second person to one who is submerged would hide them, which is worse than a repeated contact.
    log_ratio[((occluded_s > 0) & (distance2 > config.gate)) | (np.abs(geometry.offset) > radius_px)] = 0

    # An error in camera motion moves all targets alike, so a group keeps its pattern when its position is uncertain.
    variance = 2 * compute_box_variance(geometry.size, context.config.kalman)
    relaxed_log_ratio = (log_ratio + 0.45 * distance2) * (strengths > 1) * (occluded_s == 0)
    common_shift = estimate_common_shift(relaxed_log_ratio, geometry.offset, np.sqrt(variance))
    shifts = [] if common_shift is None else [common_shift]
    if context.unknown_motion_s:  # the wide variance alone would value two distant pairs above one exact pair
        shifts.append(0)
    for shift in shifts:
        residual_px = np.abs(geometry.offset - shift)
        shifted_log_ratio = prior - np.log(variance) - residual_px**2 / variance / 2
        shifted_log_ratio[residual_px > radius_px] = 0
        log_ratio = np.maximum(log_ratio, shifted_log_ratio)

    is_untraceable = geometry.unknown_motion_s > context.config.identity.max_unknown_motion_s
    log_ratio[geometry.is_incompatible | is_untraceable] = 0
    is_contained = (log_ratio > 0) & (np.abs(geometry.offset) < geometry.size / 2)
    return log_ratio + config.containment_bonus * is_confirmed * is_contained


def _compute_log_prior(
    tracks: Sequence[Track],
    measurements: Sequence[Measurement],
    geometry: PairGeometry,
    strengths: np.ndarray,
    context: StepContext,
) -> np.ndarray:
    """The terms of the log-likelihood ratio that do not depend on position."""
    config, scores = context.config.association, [track.score for track in tracks]
    mean_log_strength, detected_s, occluded_s, is_confirmed = stack_columns(
        [(score.mean_log_strength, score.detected_s, score.occluded_s, score.is_confirmed) for score in scores]
    )[..., None]
    support = stack_columns([measurement.support for measurement in measurements])
    log_strength = np.clip(np.log(strengths), -3, 1.5).astype(np.float32)

    clutter_rarity = 2 + 2 * log_strength + 1.5 * np.log(support)  # strong, persistent clutter is the rarest
    strength_change = log_strength - np.minimum(mean_log_strength, 1.5)
    strength_cost = np.maximum(-strength_change, strength_change * (1 - is_confirmed))  # a confirmed track may gain
    size_cost = np.minimum(2 * np.log(geometry.track_size / geometry.measured_size) ** 2, config.max_size_cost)
    existence = config.confirmed_bonus * is_confirmed * (strengths > context.config.score.min_strength)
    existence += 1.5 * np.log(np.clip(2 * detected_s, 0.1, 1)) - np.minimum(occluded_s, 2)  # brief tracks are clutter
    log_area = np.log(config.inverse_clutter_density * geometry.track_size * geometry.measured_size)
    return log_area + clutter_rarity - strength_cost - size_cost + existence


def _compute_gate_radius_px(geometry: PairGeometry, is_weak: np.ndarray, context: StepContext) -> np.ndarray:
    """The largest offset of a pair. It ignores the covariance, or a lost track would match any new object."""
    config, is_lost = context.config.association, geometry.is_lost
    min_size = np.minimum(geometry.track_size, geometry.measured_size)
    is_excluded = is_lost & (is_weak | (geometry.size > config.reacquisition_size_ratio * min_size))
    # A person who is matched to lost wreckage raises no alert, so that pair gets no margin.
    margin_px = config.reacquisition_radius_widths * context.width * ~geometry.becomes_person
    radii = [-np.inf, config.reacquisition_radius_sizes * min_size + margin_px, config.weak_radius_sizes * min_size]
    return np.select([is_excluded, is_lost, is_weak], radii, np.inf)


def _apply_sea_gate(
    log_ratio: np.ndarray, tracks: Sequence[Track], measurements: Sequence[Measurement], geometry: PairGeometry
) -> None:
    """Removes the pairs that the sea fixes rule out, in place.

    A track that is followed without a break through known camera motion is exempt, since a flight log can be wrong.
    For the same reason a tentative track may still pass its score on, or a wrong log would prevent every contact.
    """
    has_unknown_motion = geometry.unknown_motion_s > 0
    for row, column in np.argwhere((log_ratio > 0) & (geometry.is_lost | has_unknown_motion)).tolist():
        if compare_on_sea(tracks[row], measurements[column]) is FixComparison.DIFFERENT:
            may_pass_score = has_unknown_motion[row, column] and not tracks[row].score.is_confirmed
            log_ratio[row, column] = LAST_RESORT_LOG_RATIO if may_pass_score else 0
