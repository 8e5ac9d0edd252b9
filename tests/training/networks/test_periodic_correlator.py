"""The symmetries and sum rules hold for any weights, at any size."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from solvers import Fermions, QuenchedError
from tests.support.densities import answer, free_correlations, random_density, scrambled, seeds
from training.networks.kohn_sham import density_matrix

NETWORK = scrambled("periodic-correlator", Fermions(sites=6, interaction=2.0))
rings = st.integers(3, 21).flatmap(lambda n: st.tuples(st.just(n), st.integers(1, n - 1)))


def correlations(density):
    return answer(NETWORK, density, Fermions(sites=len(density), interaction=2.0))


@given(rings, seeds)
def test_diagonal_symmetry_and_sum_rule(ring, seed):
    density = random_density(*ring, seed)
    found = correlations(density)
    np.testing.assert_allclose(found, found.T, atol=1e-15)
    np.testing.assert_allclose(found.diagonal(), density, atol=1e-14)
    np.testing.assert_allclose(found.sum(1), ring[1] * density, atol=1e-12)


@given(rings, seeds, st.integers(0, 20), st.booleans())
def test_translation_and_reflection(ring, seed, shift, mirror):
    density = random_density(*ring, seed)
    order = np.roll(np.arange(ring[0]), shift)[:: -1 if mirror else 1]
    expected = correlations(density)[np.ix_(order, order)]
    np.testing.assert_allclose(correlations(density[order]), expected, atol=2e-6)


@given(st.integers(2, 10), st.floats(0.3, 0.7), seeds)
def test_particle_hole_exchange_on_even_rings(half, filling, seed):
    density = random_density(2 * half, round(2 * half * filling), seed)
    holes = 1 - density[:, None] - density + correlations(density)
    np.testing.assert_allclose(correlations(1 - density), holes, atol=2e-6)


@pytest.mark.parametrize("density", [[1, 0, 1, 0, 1, 0], [1, 1, 0, 0], [0, 0, 0], [0.5] * 8])
def test_extreme_and_degenerate_densities_have_an_answer(density):
    density = np.array(density, float)
    np.testing.assert_allclose(correlations(density).sum(1), density.sum() * density, atol=1e-12)


def test_a_ring_past_the_limit_is_refused():
    with pytest.raises(QuenchedError, match="at most 1000 sites, not 1002"):
        correlations(np.full(1002, 0.5))


@given(st.sampled_from([6, 10, 14, 30]), seeds)
def test_kohn_sham_fermions_are_the_free_ones_with_that_density(sites, seed):
    potential = np.random.default_rng(seed).uniform(-0.5, 0.5, sites)
    _, matrix = free_correlations(potential, sites // 2)
    # What is left is the small temperature.
    np.testing.assert_allclose(density_matrix(matrix.diagonal()[None])[0], matrix, atol=5e-3)
