"""Combines passes over a target whose detectability is unknown, and the same on every pass. See docs/pod.md.

This is a logistic model with a random intercept. A target's log-odds of being found on a pass are the pass's, plus
the target's own normally distributed offset. Passes are independent only given that offset, so they are combined for
each class of offset, and the classes are averaged last.
"""

import functools

import numpy as np
from numpy.typing import ArrayLike

MAX_POD = 0.99  # of any number of passes
_OFFSETS = np.linspace(-3.2, 2.8, 16)  # of the classes, in standard deviations
_WEIGHTS = np.exp(-(_OFFSETS**2) / 2) / np.exp(-(_OFFSETS**2) / 2).sum()
CLASS_COUNT = len(_OFFSETS)


def compute_log_misses(pass_pod: ArrayLike, detectability_sd: float) -> np.ndarray:
    """Returns, on a new last axis, the log of each class's probability of being missed. Add them to combine passes.

    Args:
        pass_pod: The POD of one pass, averaged over all targets.
        detectability_sd: The standard deviation of the targets' offsets, in log-odds. At 0, passes are independent.
    """
    pods = np.asarray(pass_pod, float)
    logits = np.interp(pods, *_tabulate_logits(detectability_sd))
    log_misses = -np.logaddexp(0, logits[..., None] + detectability_sd * _OFFSETS)
    return log_misses * (pods > 0)[..., None]


def average_classes(probabilities: np.ndarray) -> np.ndarray:
    """Returns the probability of an event for a random target. The last axis holds that for each class."""
    return probabilities @ _WEIGHTS.astype(probabilities.dtype)


def integrate_pod(log_misses: np.ndarray) -> np.ndarray:
    """Returns the POD of the passes summed in `log_misses`, at most MAX_POD."""
    return np.minimum(average_classes(abs(np.expm1(log_misses))), MAX_POD)


@functools.lru_cache(maxsize=8)
def _tabulate_logits(detectability_sd: float) -> tuple[np.ndarray, np.ndarray]:
    """Returns ascending mean PODs, and the log-odds of the median target that give them."""
    logits = np.linspace(-1, 1, 1001) * (12 + 3 * detectability_sd)
    return average_classes(1 / (1 + np.exp(-logits[:, None] - detectability_sd * _OFFSETS))), logits
