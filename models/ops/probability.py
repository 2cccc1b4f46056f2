"""Conversions between probabilities, odds and logits. SciPy has them too, but a scan of photos does not import it."""

from typing import cast

import numpy as np


def compute_odds[Values: (float, np.ndarray)](probability: Values) -> Values:
    """Returns `probability / (1 - probability)`, for a probability below 1."""
    return probability / (1 - probability)


def compute_probability[Values: (float, np.ndarray)](odds: Values) -> Values:
    """Returns the probability that has these finite `odds`."""
    return odds / (1 + odds)


def logit[Values: (float, np.ndarray)](probability: Values) -> Values:
    """Returns the log-odds of a probability strictly between 0 and 1."""
    return cast(Values, np.log(compute_odds(probability)))


def sigmoid[Values: (float, np.ndarray)](logits: Values) -> Values:
    """Returns the inverse of `logit`. It saturates below -80, near where a float32 exponential overflows."""
    return cast(Values, 1 / (1 + np.exp(-np.maximum(logits, -80))))


def softmax(logits: np.ndarray) -> np.ndarray:
    """Returns probabilities that sum to 1 along the last axis."""
    weights = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return weights / weights.sum(axis=-1, keepdims=True)
