"""The track score: log-odds that rise while a track is detected and fall while it is missed.

They are relative to the threshold: a track starts below 0, and is confirmed from 0 on. They accumulate per second, not
per frame, because one whitecap in thirty frames is still one whitecap.
"""

import math

from ...schemas.detection import Sighting
from ..ops.probability import compute_odds, compute_probability
from .config import ScoreConfig, TrackerConfig
from .context import StepContext
from .measurement import Measurement
from .state import ScoreState


def compute_clipped_odds(score: float) -> float:
    """Returns the odds of `score`, clipped so that 0 and 1 have a finite logarithm."""
    return compute_odds(min(max(score, 1e-4), 1 - 1e-4))


def exceeds_threshold(sighting: Sighting, config: TrackerConfig) -> bool:
    """Whether the sighting would raise a contact in a photo."""
    is_contour = sighting.best.detector == "region"
    return sighting.score >= (max(config.threshold, config.score.min_contour_score) if is_contour else config.threshold)


def compute_strength(measurement: Measurement, context: StepContext) -> float:
    """The sighting's odds, as a multiple of the threshold's."""
    config, sighting = context.config, measurement.sighting
    strength = compute_clipped_odds(measurement.score) / compute_clipped_odds(config.threshold)
    if sighting.best.detector == "region" and not exceeds_threshold(sighting, config):
        return min(strength, config.score.min_strength)  # a low-confidence contour never confirms a track
    # Whitecaps have contours too, so a contour counts for less as the sea gets rougher.
    return strength * config.score.contour_odds_factor ** (sighting.has_contour * (1 - context.roughness))


class TrackScore(ScoreState):
    @classmethod
    def from_prior(cls, config: ScoreConfig) -> "TrackScore":
        return cls(config.prior_log_odds, config.prior_log_odds)

    def was_transient(self, config: ScoreConfig) -> bool:
        """Whether a deleted track was brief, and disappeared inside the frame."""
        return not self.is_confirmed and self.detected_s <= config.whitecap_duration_s and self.occluded_s > 0

    def add_measurement(self, measurement: Measurement, context: StepContext, is_in_view: bool) -> None:
        config, interval_s = context.config.score, context.frame_interval_s
        detection_count = len(measurement.sighting.detections)
        frames_in_view = context.frame_count if self.detection_count else measurement.frames_since_first
        trial_count = frames_in_view if is_in_view else detection_count
        # The region detector runs on one frame of each window.
        hit_count = trial_count if measurement.sighting.best.detector == "region" else detection_count
        detected_s = hit_count * interval_s if self.detection_count else min(hit_count * interval_s, 0.5)
        strength = compute_strength(measurement, context)

        self.detected_s += detected_s
        self.mean_log_strength += (math.log(strength) - self.mean_log_strength) * detected_s / min(self.detected_s, 3.0)
        self.detection_count += detection_count
        gain = self._accumulate_gain(min(strength, config.max_strength), detected_s, hit_count / trial_count, context)
        self.log_odds = min(self.log_odds + gain, max(self.mean_log_strength + config.max_persistence_log_odds, 0.0))
        self.add_miss((trial_count - hit_count) * interval_s, config)
        self.occluded_s = 0.0
        self.peak_log_odds = max(self.peak_log_odds, self.log_odds)
        self.is_confirmed |= self.log_odds >= 0 and self.detection_count > 1

    def add_miss(self, duration_s: float, config: ScoreConfig) -> None:
        log_odds = self.log_odds - config.miss_loss_per_s * duration_s
        self.log_odds = max(log_odds, config.prior_log_odds)
        self.deferred_log_odds = max(self.deferred_log_odds - (self.log_odds - log_odds), 0.0)
        self.missed_s += duration_s
        self.occluded_s += duration_s

    def discount(self, switch_probability: float, config: ScoreConfig) -> None:
        """Scales a tentative track's evidence by the probability that its next measurement is of the same object."""
        if not self.is_confirmed:
            self.log_odds -= (self.log_odds - config.prior_log_odds) * switch_probability
            self.deferred_log_odds *= 1 - switch_probability
            self.detected_s *= 1 - switch_probability
            self.missed_s *= 1 - switch_probability

    def finalize(self, scene_duration_s: float, config: ScoreConfig) -> None:
        """Confirms a strong track that ran out of time: it left the frame, or the footage ended."""
        if scene_duration_s < config.final_min_duration_s:
            is_strong = self.mean_log_strength >= 0
        else:
            shortfall = min(max(config.final_min_duration_s - self.detected_s, 0), 1)
            has_support = self.detection_count > 1 or self.detected_s >= 0.25
            is_strong = has_support and self.mean_log_strength >= math.log(config.final_min_strength) * shortfall
        if is_strong and self.missed_s <= self.detected_s / 2:
            self.is_confirmed, self.peak_log_odds = True, max(self.peak_log_odds, self.mean_log_strength)

    def compute_probability(self, threshold: float) -> float:
        """From 0 to 1: at least `threshold` for a confirmed track, and at most `threshold` for a tentative one."""
        tentative_log_odds = min(self.mean_log_strength, 0) + min(self.peak_log_odds, 0) / 4
        odds = compute_clipped_odds(threshold) * math.exp(
            self.peak_log_odds if self.is_confirmed else tentative_log_odds
        )
        return compute_probability(odds)

    def _accumulate_gain(self, strength: float, duration_s: float, hit_rate: float, context: StepContext) -> float:
        """The log-odds for `duration_s` more seconds of detection at `strength`, in `hit_rate` of the frames.

        A rough sea only delays confirmation: the rest of the calm-sea gain is deferred until the track is mature.
        """
        config = context.config.score
        mature_s = min(max(self.detected_s - config.whitecap_duration_s, 0), duration_s)
        duty_cycle = self.detected_s / (self.detected_s + self.missed_s)
        young_rate = _compute_young_gain_per_s(strength, config.calm_sea_threshold, config)
        mature_rate = config.mature_gain_per_s * (strength - config.mature_min_strength) * duty_cycle
        if young_rate:
            mature_rate = max(mature_rate, young_rate)
        calm_gain = hit_rate * (young_rate * (duration_s - mature_s) + mature_rate * mature_s)
        if mature_s > 1e-6 and strength > config.mature_min_strength:
            gain = calm_gain + self.deferred_log_odds
        else:
            span = config.rough_sea_threshold - config.calm_sea_threshold
            sea_threshold = config.calm_sea_threshold + span * context.roughness
            gain = min(calm_gain, hit_rate * duration_s * _compute_young_gain_per_s(strength, sea_threshold, config))
        self.deferred_log_odds += calm_gain - gain
        return gain


def _compute_young_gain_per_s(strength: float, sea_threshold: float, config: ScoreConfig) -> float:
    return config.young_gain_per_s * max(strength - sea_threshold, 0) / (config.max_strength - sea_threshold)
