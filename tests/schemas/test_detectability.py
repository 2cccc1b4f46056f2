import numpy as np
import pytest

from seaspot.schemas.detectability import MAX_POD, compute_log_misses, integrate_pod


@pytest.mark.parametrize("detectability_sd", [0, 1, 4, 12])
def test_one_pass_keeps_its_pod(detectability_sd):
    pods = np.linspace(0, MAX_POD, 100)
    assert integrate_pod(compute_log_misses(pods, detectability_sd)) == pytest.approx(pods, abs=5e-4)
    assert integrate_pod(compute_log_misses(0, detectability_sd)) == 0


@pytest.mark.parametrize("detectability_sd", [0, 2, 6])
def test_combined_passes_match_a_simulated_population(detectability_sd):
    rng = np.random.default_rng(0)
    logits = detectability_sd * rng.normal(size=(100_000, 1)) + np.array([-1, 0.5, 2])
    is_found = rng.logistic(size=logits.shape) < logits
    log_misses = compute_log_misses(is_found.mean(axis=0), detectability_sd)
    assert integrate_pod(log_misses.sum(axis=0)) == pytest.approx(is_found.any(axis=1).mean(), abs=0.005)
