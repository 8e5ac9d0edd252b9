"""The compiled kernels against plain dense algebra."""

import numpy as np
import pytest
import scipy.linalg
from hypothesis import given
from hypothesis import strategies as st
from numba import njit

from solvers.qmc import lanes
from solvers.qmc.annealing import anneal
from solvers.qmc.graph import Graph
from solvers.qmc.guide import Guide, flip_ratios, tabulate
from solvers.qmc.lanes import LANES, block
from solvers.qmc.population import Population
from solvers.qmc.run import Run
from solvers.qmc.settings import Settings
from solvers.qmc.statistics import ROUNDING
from solvers.runtime.mpi import Serial
from solvers.systems import Ising
from tests.support.ising_matrix import configurations, even_sector, hamiltonian
from tests.support.spins import random_graph


def instance(system, seed):
    couplings = system.bond_couplings(system.draw(seed, 0, 1))[0]
    return couplings, Graph.of(system.sites, system.bonds, couplings / system.field)


def random_guide(rng, sites, units, root=False, spread=0.2):
    """A guide with about half of its terms, and a plain function for its amplitudes."""
    pair = np.triu(rng.normal(0, spread, (sites, sites)) * rng.integers(2, size=(sites, sites)), 1)
    hidden = rng.uniform(-0.6, 0.6, (units, sites)) * rng.integers(2, size=(units, sites))
    masked = (np.where(terms == 0, np.nan, terms) for terms in (pair + pair.T, hidden))

    def amplitude(spins):
        factors = np.cosh(spins @ hidden.T).prod(axis=-1) ** (0.5 if root else 1)
        return np.exp(((spins @ pair) * spins).sum(axis=-1)) * factors

    return Guide.of(*masked, root), amplitude


def kernel_ratios(guide, states):
    units, ratios, found = block(len(guide.unit_start) - 1), block(states.shape[1] + 1), []
    for chunk in states.reshape(-1, LANES, states.shape[1]):
        flip_ratios(guide, tabulate(guide), np.array(chunk.T, np.float32, order="C"), units, ratios)
        found.append(ratios[:-1].T.astype(float))
    return np.concatenate(found)


def test_exp_and_log_are_accurate_to_single_precision():
    @njit
    def apply(values, exponentials, logarithms):
        for row in range(len(values)):
            lanes.store(exponentials, row, lanes.exp(lanes.load(values, row)))
            lanes.store(logarithms, row, lanes.log(lanes.load(exponentials, row)))

    values = np.linspace(-80, 80, 200 * LANES, dtype=np.float32).reshape(-1, LANES)
    exponentials, logarithms = np.empty_like(values), np.empty_like(values)
    apply(values, exponentials, logarithms)
    np.testing.assert_allclose(exponentials, np.exp(values.astype(float)), rtol=1.5e-7)
    np.testing.assert_allclose(logarithms, values, rtol=2e-7, atol=2e-7)


@given(st.integers(3, 40), st.integers(0, 9), st.booleans(), st.integers(0, 2**32))
def test_flip_ratios_are_ratios_of_amplitudes(sites, units, root, seed):
    rng = np.random.default_rng(seed)
    guide, amplitude = random_guide(rng, sites, units, root)
    states = rng.choice([-1, 1], (LANES, sites))
    flipped = states[:, None] * (1 - 2 * np.eye(sites))
    expected = amplitude(flipped) / amplitude(states)[:, None]
    np.testing.assert_allclose(kernel_ratios(guide, states), expected, rtol=1e-5)
    offsets = guide.logarithm(states) - np.log(amplitude(states))
    assert np.ptp(offsets) < 1e-4


@given(st.integers(3, 12), st.integers(0, 2**32))
def test_a_graph_of_uneven_degree_has_the_classical_energy_of_its_bonds(sites, seed):
    rng = np.random.default_rng(seed)
    bonds = random_graph(rng, sites)
    couplings, spins = rng.normal(size=len(bonds)), rng.choice([-1, 1], sites)
    graph, expected = Graph.of(sites, bonds, couplings), spins[bonds].prod(axis=1) @ couplings
    assert spins @ graph.matrix() @ spins / 2 == pytest.approx(expected)
    assert spins @ graph.local_fields(spins[None])[0] / 2 == pytest.approx(expected)


@pytest.mark.parametrize("bounded", [False, True])
def test_weighted_walkers_follow_the_imaginary_time_propagator(bounded):
    """The second guide is so steep that the bound on stiff spins' rates cuts its ratios."""
    system = Ising(sites=4, field=0.7, far_range=2, coupling_range=(-1, 1))
    couplings, graph = instance(system, 1)
    rng, states, count = np.random.default_rng(2), configurations(4), 200_003
    guide, amplitude = random_guide(rng, 4, 2, spread=0.6 if bounded else 0.2)
    if bounded:
        graph = graph._replace(stiff=np.arange(4, dtype=np.uint32))
        assert kernel_ratios(guide, np.tile(states, (2, 1))).max() > 20
    population = Population(Serial(), rng, np.tile(states[5], (count, 1)))
    weights = np.exp(-population.advance(graph, guide, 0.4, reference=0.0).actions)

    exact = scipy.linalg.expm(-0.4 * hamiltonian(system, couplings) / system.field)[5]
    exact *= amplitude(states) / amplitude(states[5])
    arrivals = (population.walkers < 0) @ 2 ** np.arange(4)
    errors = np.sqrt(np.bincount(arrivals, weights**2))
    assert np.all(abs(np.bincount(arrivals, weights) - count * exact) < 4 * errors)
    assert np.all(errors < (0.3 if bounded else 0.1) * count * exact)


@pytest.mark.parametrize("field", [0.02, 0.3, 1.0, 10.0])
def test_single_precision_shifts_the_energy_by_no_more_than_is_reported(field):
    system = Ising(sites=8, field=field, far_range=3, coupling_range=(-1, 1))
    couplings, graph = instance(system, 3)
    run = Run(Settings(1e-4, "hybrid", 2**20, 1e13), graph, Serial(), np.random.default_rng(0))
    while run.state.phase != "pilot":
        run.step()
    simulated = hamiltonian(system, couplings, kernel_ratios(run.guide, configurations(8)))
    exact = np.linalg.eigvalsh(even_sector(hamiltonian(system, couplings)))[0]
    shift = np.linalg.eigvals(even_sector(simulated)).real.min() - exact
    assert abs(shift) < 3 * ROUNDING * run.state.flip_rate * field


@pytest.mark.parametrize("seed", range(4))
def test_annealing_finds_the_classical_ground_state_of_a_glass(seed):
    system = Ising(sites=17, field=1e-3, far_range=5, coupling_range=(-1, 1))
    couplings, graph = instance(system, seed)
    rng = np.random.default_rng(seed)
    population = Population(Serial(), rng, rng.choice([-1, 1], (1024, 17)))
    anneal(graph, population, 50)

    def energies(spins):
        return -spins[:, system.bonds].prod(axis=2) @ couplings

    assert len(population) == 50
    assert np.median(energies(population.walkers)) == energies(configurations(17)).min()
