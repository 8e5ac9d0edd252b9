"""Gaps far below rounding, against modes that are found in hundreds of digits."""

import numpy as np
import pytest

from benchmarks.trust import chains
from solvers import Ising, solve


def gaps(couplings, fields, closed=True):
    found = chains.solved(couplings, fields, closed, ["gap", "even_gap"])
    assert found["gap_resolved"] == 1
    assert found["log_gap_error"] < 1e-8
    return found


@pytest.mark.parametrize("last", [0.0, 0.7, -0.7], ids=["chain", "ring", "frustrated"])
def test_a_gap_of_1e_minus_100_has_eight_digits(last):
    random = np.random.default_rng(1)
    couplings, fields = np.r_[random.uniform(0.5, 1, 15), last], random.uniform(1e-7, 7e-7, 16)
    found, exact = (
        gaps(couplings, fields, bool(last)),
        chains.in_many_digits(couplings, fields, 140),
    )
    assert 1e-110 < found["gap"] < 1e-90
    assert found["gap"] == pytest.approx(np.exp(exact["log_gap"]), rel=1e-9, abs=0)
    assert abs(found["log_gap"] - exact["log_gap"]) <= found["log_gap_error"]


@pytest.mark.parametrize("frustrated", [False, True])
@pytest.mark.parametrize(("sites", "field"), [(301, 0.05), (400, 0.5), (400, 1.0), (333, 1.5)])
def test_long_clean_rings(sites, field, frustrated):
    found = gaps(np.r_[np.ones(sites - 1), 1 - 2 * frustrated], np.full(sites, field))
    log_gap, log_even_gap = chains.clean_ring(sites, field, frustrated, digits=420)
    assert abs(found["log_gap"] - log_gap) <= found["log_gap_error"]
    assert found["even_gap"] == pytest.approx(np.exp(log_even_gap), rel=1e-8, abs=0)


def test_the_logarithm_outlives_the_gap():
    """A long ordered chain has the gap 2(1 − Γ²)Γ^N."""
    sites, field = 20_000, 0.25
    found = gaps(np.ones(sites), np.full(sites, field), closed=False)
    exact = np.log(2 * (1 - field**2)) + sites * np.log(field)
    assert found["gap"] == 0
    assert found["log_gap"] == pytest.approx(exact, abs=1e-9)


def test_a_domain_wall_that_tunnels_between_two_equal_places():
    couplings, fields = np.tile([0.3, 1, 0.8, 0.9, 1, 0.7], 2), np.full(12, 1e-7)
    couplings[3] *= -1
    found, exact = (
        chains.solved(couplings, fields, True),
        chains.in_many_digits(couplings, fields, 150),
    )
    assert found["even_gap"] < 1e-38
    assert all(ratio <= 1 for _, ratio in chains.misses(found, exact).values())
    assert found["bond_correlations"][[0, 6]] == pytest.approx([0, 0], abs=1e-6)


def test_a_zero_field_closes_the_gap():
    inputs = {"couplings": np.ones((1, 5)), "fields": np.array([[1, 1, 0, 1, 1.0]])}
    found = solve(Ising(sites=5, field="uniform:0:1"), inputs=inputs, observe="gap")
    assert (found["gap"][0], found["gap_error"][0], found["gap_resolved"][0]) == (0, 0, 0)
    assert np.isnan(found["log_gap"][0])
