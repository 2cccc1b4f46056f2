"""Decides whether an assigned track and measurement are one object.

The assignment gives the best pairs, which can still be poor ones. A repeated contact costs a glance and a merge can
hide a person, so a match must be supported by position, by the other targets' motion, or by the sea fixes.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto

import numpy as np

from ...geo.sea_gate import FixComparison, compare_fixes
from .context import StepContext
from .measurement import Measurement
from .pairs import PairGeometry
from .track import Track


class MatchConfidence(Enum):
    CERTAIN = auto()  # the track continues
    PROBABLE = auto()  # a confirmed track gets a successor, which joins its contact unless that has been reviewed
    DOUBTFUL = auto()  # the track gets a successor with no link to it


def compare_on_sea(track: Track, measurement: Measurement) -> FixComparison:
    earlier, later = track.last_detection.fix, measurement.fix
    if earlier is None or later is None:
        return FixComparison.UNKNOWN
    is_vessel = track.kind == measurement.sighting.best.kind == "boat"
    return compare_fixes(earlier, later, later.time_s - earlier.time_s, is_vessel)


@dataclass(frozen=True)
class MatchClassifier:
    """Classifies the pairs of one assignment. A row indexes `tracks`, and a column `measurements`."""

    tracks: Sequence[Track]
    measurements: Sequence[Measurement]
    strengths: np.ndarray
    geometry: PairGeometry
    rows: np.ndarray
    columns: np.ndarray
    context: StepContext

    def classify_match(self, row: int, column: int) -> MatchConfidence:
        config, geometry = self.context.config.identity, self.geometry
        size_px = max(geometry.track_size[row, 0], geometry.measured_size[column])
        radius_px = config.certain_radius_px + config.certain_radius_sizes * size_px
        distance_px, interval_s = abs(geometry.offset[row, column]), geometry.interval_s[row, column]
        unknown_s, is_near = geometry.unknown_motion_s[row, column], distance_px <= radius_px
        is_recent = interval_s <= config.certain_max_interval_s
        if unknown_s > 0 or not (is_near and is_recent):
            verdict = compare_on_sea(self.tracks[row], self.measurements[column])
            if verdict is FixComparison.DIFFERENT:
                return MatchConfidence.DOUBTFUL
            # A distant pair has no other support, so the offsets must agree more closely.
            tolerance_px = radius_px if is_near else radius_px / 2
            # A track with no velocity is predicted as stationary, which an extrapolated track's offset cannot support.
            has_velocity = not np.isnan(geometry.image_offset[row, column])
            is_comparable = has_velocity | ~geometry.is_extrapolated[self.rows, self.columns]
            is_supported = self._has_other_pair(row, geometry.offset[row, column], tolerance_px, is_comparable)
            # Across a dropout, the predictions are too rough to tell close neighbors apart.
            if is_supported and interval_s > config.max_regular_step_s:
                is_supported = is_recent and is_near and not self._has_competitor(row, column, radius_px, 0)
            if not (is_supported or self._is_plausible_alone(row, column, radius_px, size_px, verdict)):
                return MatchConfidence.DOUBTFUL
            is_near |= is_supported
        changed_kind = geometry.is_lost[row, 0] and geometry.becomes_person[row, column]
        return MatchConfidence.CERTAIN if is_near and is_recent and not changed_kind else MatchConfidence.PROBABLE

    def _is_plausible_alone(
        self, row: int, column: int, radius_px: float, size_px: float, verdict: FixComparison
    ) -> bool:
        """Whether a pair whose offset no other pair shares may still be one object."""
        config, geometry = self.context.config.identity, self.geometry
        if geometry.unknown_motion_s[row, column]:
            # In a moving image, the target at a track's old position is more likely the one that follows it. So a pair
            # that the track's velocity in the image does not confirm must agree more closely.
            fits_velocity = abs(geometry.image_offset[row, column]) <= radius_px
            max_offset_px = radius_px if fits_velocity else radius_px / 2
        else:
            drift_s = np.clip(geometry.interval_s[row, column] - config.min_drift_s, 0, config.certain_max_interval_s)
            max_offset_px = radius_px = radius_px + config.probable_radius_sizes_per_s * size_px * drift_s
        is_near = abs(geometry.offset[row, column]) <= max_offset_px
        # Fixes are too coarse to overrule the image, where another target shows that the prediction holds.
        is_same_on_sea = verdict is FixComparison.SAME and not self._has_other_pair(row, 0, radius_px / 2, True)
        has_competitor = self._has_competitor(row, column, radius_px, config.competitor_radius_widths_per_s)
        return bool(is_near or is_same_on_sea) and not has_competitor

    def _has_other_pair(self, row: int, offset: complex, tolerance_px: float, pair_mask: np.ndarray | bool) -> bool:
        """Whether another strong pair has `offset`, which is then the error in the camera's motion.

        `pair_mask` selects among the assigned pairs.
        """
        is_other = (self.rows != row) & (self.strengths[self.columns] >= 1)
        has_offset = pair_mask & (np.abs(self.geometry.offset[self.rows, self.columns] - offset) <= tolerance_px)
        return bool((is_other & has_offset).any())

    def _has_competitor(self, row: int, column: int, radius_px: float, pan_widths_per_s: float) -> bool:
        """Whether another strong measurement fits the track, or another track the measurement.

        Each second of unknown camera motion widens `radius_px` by `pan_widths_per_s`. The sea fixes cannot exclude a
        competitor that is nearer in the image than the pair itself, since a delayed image has the wrong pose.
        """
        geometry, pan_px_per_s = self.geometry, pan_widths_per_s * self.context.width

        def is_in_reach(pairs: tuple[int | slice, int | slice]) -> np.ndarray:
            reach_px = radius_px + pan_px_per_s * geometry.unknown_motion_s[pairs]
            return (np.abs(geometry.offset[pairs]) <= reach_px) & ~geometry.is_incompatible[pairs]

        columns = np.flatnonzero(is_in_reach(np.s_[row, :]) & (self.strengths >= 1)).tolist()
        scores = {other: self.tracks[other].score for other in np.flatnonzero(is_in_reach(np.s_[:, column])).tolist()}
        pairs = [(row, other) for other in columns if other != column]
        pairs += [
            (other, column)
            for other, score in scores.items()
            if other != row and (score.is_confirmed or score.mean_log_strength >= 0)
        ]
        return any(
            abs(geometry.offset[pair]) <= abs(geometry.offset[row, column])
            or compare_on_sea(self.tracks[pair[0]], self.measurements[pair[1]]) is not FixComparison.DIFFERENT
            for pair in pairs
        )
