"""The sampling rules that recorded and live video share: the frame grid, the window size, and holes in time."""

import itertools
import math
import statistics
from collections.abc import Sequence

import numpy as np

from ...schemas.window import WINDOW_S

WINDOW_PIXELS = 35_000_000  # bounds memory: a window with more is split
ROUNDING_S = 0.001  # containers round timestamps, and a frame just short of a grid line belongs on it
PERIOD_HISTORY_LENGTH = 8  # the number of frame intervals from which the frame period is estimated
PERIOD_TOLERANCE = 0.25  # an interval within this fraction of the nominal period confirms it
MAX_JITTER_PERIODS = 0.75  # less than 1, so that one lost frame at 1 frame a second is a hole
MAX_IRREGULAR_PERIOD_S = 1.0  # a longer period must be steady, as a time-lapse's is. Otherwise it comes from loss


def compute_grid_cell(time_s: np.ndarray | float, per_second: float) -> np.ndarray:
    """Returns the index of each time's sampling cell. The grid is absolute, so it is independent of a clip's start."""
    return np.floor((time_s + ROUNDING_S) * per_second)


def split_window(frame_count: int, frame_pixels: int) -> list[int]:
    """Returns the first index of each equal part of a window's frames, so that no part exceeds `WINDOW_PIXELS`."""
    part_count = math.ceil(frame_count / max(1, WINDOW_PIXELS // max(frame_pixels, 1)))
    part_size, remainder = divmod(frame_count, part_count)
    return [part * part_size + min(part, remainder) for part in range(part_count)]


def estimate_period_s(times_s: Sequence[float], nominal_period_s: float) -> float:
    """Estimates the frame period from the latest frame times.

    It is `nominal_period_s` while any recent interval confirms that, so heavy loss is not taken for a low frame rate.
    Otherwise the stream does not run at its nominal rate, and the period is the typical interval.
    """
    recent_times_s = times_s[-PERIOD_HISTORY_LENGTH - 1 :]
    intervals_s = [later - earlier for earlier, later in itertools.pairwise(recent_times_s) if later > earlier]
    is_confirmed = any(abs(interval_s / nominal_period_s - 1) <= PERIOD_TOLERANCE for interval_s in intervals_s)
    # A container's rate can be an average over the lost frames too, so a slow one is checked against the intervals.
    if not intervals_s or (is_confirmed and nominal_period_s <= WINDOW_S):
        return nominal_period_s
    # A cut or a change of rate can shorten a stream's first interval, which alone proves no higher rate.
    if intervals_s[1:] and all(abs(interval_s - nominal_period_s) <= ROUNDING_S for interval_s in intervals_s[1:]):
        return nominal_period_s
    period_s = statistics.median_low(intervals_s)
    if period_s > WINDOW_S:  # at such a rate, loss lengthens the median enough to hide a hole
        period_s = sorted(intervals_s)[len(intervals_s) // 4]
    if period_s > MAX_IRREGULAR_PERIOD_S and max(intervals_s) > (1 + PERIOD_TOLERANCE) * min(intervals_s):
        return MAX_IRREGULAR_PERIOD_S
    if is_confirmed:
        return min(period_s, nominal_period_s)
    # The first intervals of a stream are often irregular, and too few to prove a rate above the nominal one.
    return period_s if 2 * len(intervals_s) >= PERIOD_HISTORY_LENGTH else max(period_s, nominal_period_s)


def is_hole(interval_s: float, period_s: float) -> bool:
    """Returns whether so much is missing between two consecutive frames that neither is evidence for the interval."""
    return interval_s - period_s > max(WINDOW_S, MAX_JITTER_PERIODS * period_s) + ROUNDING_S


def compute_hole_start_s(last_frame_s: float, period_s: float) -> float:
    """Returns when the last frame before a hole stops being evidence. Loss can make `period_s` an overestimate."""
    return last_frame_s + min(period_s, MAX_IRREGULAR_PERIOD_S)


def find_holes(times_s: np.ndarray, nominal_period_s: float) -> dict[int, float]:
    """Maps the index of each frame that follows a hole to the time at which that hole starts."""
    hole_starts_s = {}
    for index in (np.flatnonzero(np.diff(times_s) > WINDOW_S) + 1).tolist():
        period_s = estimate_period_s(
            times_s[max(index - PERIOD_HISTORY_LENGTH - 1, 0) : index].tolist(), nominal_period_s
        )
        if is_hole(times_s[index] - times_s[index - 1], period_s):
            hole_starts_s[index] = compute_hole_start_s(float(times_s[index - 1]), period_s)
    return hole_starts_s
