import numpy as np
import pytest

from solvers import QuenchedError
from tests.support.densities import free_correlations
from training import baseline_errors


def rings(seed, disorder, rows=60, sites=10):
    potentials = np.random.default_rng(seed).uniform(-disorder, disorder, (rows, sites))
    return np.array([free_correlations(v, sites // 2)[0] for v in potentials])


def test_errors_against_plain_loops():
    test, clean = rings(1, 0.5, rows=3), rings(0, 0, rows=1)[0]
    parts = [
        (ring[i, j] - ring[i, i] * ring[j, j], clean[i, j] - 0.25)
        for ring in test
        for i in range(10)
        for j in range(i)
    ]
    own, cleans = np.transpose(parts)
    errors = baseline_errors(test, rings(2, 0.5), clean)
    assert errors["product"] == pytest.approx(np.sqrt(np.mean(own**2)))
    assert errors["clean"] == pytest.approx(np.sqrt(np.mean((own - cleans) ** 2)))
    assert errors["linear"] < errors["clean"] < errors["product"]


def test_the_linear_fit_is_exact_for_a_linear_map():
    def linear(seed):
        density = np.random.default_rng(seed).uniform(0.3, 0.7, (40, 8))
        both = density[:, :, None] * density[:, None] + 0.1 * (
            density[..., None] + density[:, None]
        )
        return np.where(np.eye(8, dtype=bool), density[:, None], both)

    assert baseline_errors(linear(1), linear(2))["linear"] < 1e-7


def test_sizes_must_agree():
    with pytest.raises(QuenchedError, match="one size, not 10 and 6"):
        baseline_errors(rings(1, 0.5), rings(1, 0.5, sites=6))
