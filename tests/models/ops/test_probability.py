import numpy as np
import pytest
from scipy import special

from seaspot.models.ops.probability import compute_odds, compute_probability, logit, sigmoid

PROBABILITIES = np.linspace(0.001, 0.999, 50)


def test_logit_matches_scipy():
    assert logit(PROBABILITIES) == pytest.approx(special.logit(PROBABILITIES))


def test_sigmoid_matches_scipy_in_float32_without_overflow():
    logits = np.array([-1e4, -20, -1, 0, 3, 1e4], np.float32)
    with np.errstate(over="raise"):
        probabilities = sigmoid(logits)
    assert probabilities.dtype == np.float32
    assert probabilities == pytest.approx(special.expit(logits))


def test_compute_probability_inverts_compute_odds():
    assert compute_odds(0.75) == 3
    assert compute_probability(compute_odds(PROBABILITIES)) == pytest.approx(PROBABILITIES)
