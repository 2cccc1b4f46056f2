"""Exact 95% confidence intervals. They assume independent trials, so frames of one flight make them too narrow."""

from scipy.special import betaincinv, gammaincinv

TAIL = 0.025

Interval = tuple[float, float]


def compute_proportion_interval(success_count: int, trial_count: int) -> Interval:
    """Returns the Clopper-Pearson interval."""
    failure_count = trial_count - success_count
    return (
        float(betaincinv(success_count, failure_count + 1, TAIL)) if success_count else 0.0,
        float(betaincinv(success_count + 1, failure_count, 1 - TAIL)) if failure_count else 1.0,
    )


def compute_rate_interval(event_count: int, exposure: float) -> Interval:
    """Returns Garwood's interval for a Poisson rate, in events for each unit of `exposure`."""
    low = float(gammaincinv(event_count, TAIL)) if event_count else 0.0
    return low / exposure, float(gammaincinv(event_count + 1, 1 - TAIL)) / exposure
