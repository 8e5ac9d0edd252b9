"""The analysis, on series whose mean and correlations are known."""

import numpy as np
import pytest
from scipy.signal import lfilter

from solvers.qmc import planning
from solvers.qmc.statistics import estimate, long_run_variance


def correlated(seed, count, memory):
    """Mean 0 and long-run variance 1."""
    noise = np.random.default_rng(seed).normal(size=count + 500)
    return lfilter([1 - memory], [1, -memory], noise)[500:]


@pytest.mark.parametrize("memory", [0.0, 0.5, 0.9])
def test_the_error_accounts_for_autocorrelation(memory):
    variances = [long_run_variance(correlated(seed, 2000, memory)) for seed in range(200)]
    assert np.mean(variances) == pytest.approx(1, abs=0.08)


def test_a_transient_is_cut_off():
    series = correlated(0, 2000, 0.5) + 5 * np.exp(-np.arange(2000) / 70)
    found = estimate(series, duration=1e-9)
    assert found.equilibrated
    assert abs(found.energy) < 3 * found.error < series.mean()


def test_a_lasting_drift_is_not_accepted():
    found = estimate(correlated(0, 2000, 0.0) - np.arange(2000) / 800, duration=1e-9)
    assert not found.equilibrated
    assert planning.next_look(found, target=1e3, least_time=0, generations=2000) > 2000


def test_a_constant_series_has_no_error():
    found = estimate(np.full(256, -3.0), duration=1.0)
    assert (found.energy, found.error, found.equilibrated) == (-3, 0, True)


@pytest.mark.parametrize(("memory", "target"), [(0.0, 0.06), (0.6, 0.03)])
def test_the_stopping_rule_keeps_the_error_honest(memory, target):
    scores = []
    for seed in range(600):
        series, done, wanted = correlated(seed, 6000, memory), 0, planning.LEAST_GENERATIONS
        while wanted > done:
            done, found = wanted, estimate(series[:wanted], duration=1e-9)
            wanted = planning.next_look(found, target, 0, done)
        assert found.error <= target
        scores.append(found.energy / found.error)
    assert np.std(scores) == pytest.approx(1, abs=0.1)
