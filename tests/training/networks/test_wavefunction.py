import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from solvers import Fermions, QuenchedError
from solvers.operators.fermions import basis, occupations
from tests.support.densities import answer, random_density, scrambled, seeds
from training import Training

rings = st.integers(3, 10).flatmap(lambda n: st.tuples(st.just(n), st.integers(1, n - 1)))


def state(density, **options):
    ring = Fermions(sites=len(density), interaction=2.0, particles=round(density.sum()))
    return answer(scrambled("wavefunction", ring, width=8, **options), density, ring)


def relabelled(amplitudes, particles, order):
    """The state with site order[i] renamed i, with the signs of sorting its creation operators."""
    states, moved = basis(len(order), particles), np.empty_like(amplitudes)
    for amplitude, filled in zip(amplitudes, occupations(states, len(order)), strict=True):
        sites = np.argsort(order)[filled == 1]
        swaps = np.triu(sites[:, None] > sites).sum()
        moved[states.searchsorted((1 << sites).sum())] = (-1) ** swaps * amplitude
    return moved


@given(rings, seeds, st.integers(0, 9), st.booleans())
def test_states_follow_translations_and_reflections(ring, seed, shift, mirror):
    density = random_density(*ring, seed)
    order = np.roll(np.arange(ring[0]), shift)[:: -1 if mirror else 1]
    expected = relabelled(state(density), ring[1], order)
    assert abs(state(density[order]) @ expected) == pytest.approx(1, abs=1e-5)


@given(st.integers(2, 5), seeds)
def test_states_follow_the_particle_hole_exchange(half, seed):
    density = random_density(2 * half, half, seed)
    assert abs(state(1 - density) @ state(density)[::-1]) == pytest.approx(1, abs=1e-5)


def test_the_plain_network_is_normalised_and_knows_no_symmetry():
    density = random_density(8, 3, seed=1)
    order = np.roll(np.arange(8), 1)
    plain = state(density, symmetric=False)
    assert plain @ plain == pytest.approx(1, abs=1e-5)
    assert abs(state(density[order], symmetric=False) @ relabelled(plain, 3, order)) < 0.999


@pytest.mark.parametrize(("network", "sites"), [("wavefunction", 18), ("correlator", 102)])
def test_sizes_past_the_limit_are_refused_before_any_work(network, sites):
    with pytest.raises(QuenchedError, match=f"at most {sites - 2} sites"):
        Training(network=network).check([Fermions(sites=sites, interaction=1.0)])
