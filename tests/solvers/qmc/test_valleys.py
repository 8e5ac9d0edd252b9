"""Small fields, where walkers cannot leave the valley that they are in."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.trust import oracles
from benchmarks.trust import qmc as trust
from solvers import Ising, solve
from solvers.qmc import domains, planning, run
from solvers.qmc.graph import Graph
from solvers.qmc.population import Population
from solvers.runtime.mpi import Serial
from tests.support.spins import random_graph


@pytest.mark.parametrize(
    ("signs", "field", "exact"),
    [
        ("++-+--+++0++++++++-0--+++-+--0+--+-+-000-+-+++-000--+++++000", 0.01, -32.0406654895),
        ("-----+++-0++-------0-++-----+0-+-++++000-+---+-000-+-----000", 0.002, -34.0089714371),
    ],
)
def test_plus_minus_rings_of_three_pieces(signs, field, exact):
    """The exact energies are sums over the pieces, each diagonalised."""
    couplings = np.tile(["-0+".index(sign) - 1.0 for sign in signs], (4, 1))
    inputs = {"couplings": couplings[:, :30], "far_couplings": couplings[:, 30:]}
    found = solve(Ising(sites=30, field=field, far_range=3), inputs=inputs, method="qmc")
    assert trust.honest((found["energy"] - exact) / found["energy_error"])
    assert np.all(found["energy_error"] < 1e-6 * -exact)


def test_a_slice_of_the_hard_families_has_honest_errors():
    families = [name for name in trust.FAMILIES if not name.startswith(("large", "setup", "whole"))]
    scores, errors = np.array([trust.score(trust.draw(name, 0, 0)) for name in families]).T
    assert trust.honest(scores)
    assert errors.max() <= 1


@pytest.mark.ranks(2, 3)
def test_a_shared_population_finds_the_lowest_valley(comm):
    assert abs(trust.score(trust.draw("cut, ±J, small Γ", 0, comm.size), comm)[0]) < 4


def test_the_guide_does_not_trap_a_free_domain_wall():
    """Held within 20 sites, the wall would raise the energy by 0.02 Γ."""
    system, couplings = Ising(sites=90, field=0.01), np.r_[-1.0, np.ones(89)]
    found = solve(system, inputs=couplings, method="qmc")
    assert found["energy_error"] < 2e-3 * system.field
    exact = solve(system, inputs=couplings, method="free-fermion")["energy"]
    assert abs(found["energy"] - exact) < 4 * found["energy_error"]


@pytest.mark.parametrize(
    "cell", [(100, 1e-2), (1e4, 1e-4), (15, 15, 1 / 225), (9e4, 0), (1e3, 1e3, 0)]
)
def test_stiff_clusters_that_tunnel_get_honest_errors_with_little_work(cell):
    """Coupled as strongly as they tunnel they form a critical chain. Apart, only rounding errs."""
    system, couplings = Ising(sites=30, field=1.0), np.resize(cell, (2, 30))
    found = solve(system, inputs=couplings, method="qmc", options={"max_flips": 1e7})
    exact = oracles.ising_energy(oracles.coupling_matrix(30, system.bonds, couplings[0]), 1.0)
    assert trust.honest((found["energy"] - exact) / found["energy_error"])
    assert found["walkers"].max() <= 256


def annealed_energies(graph, states):
    fields = states @ graph.matrix()
    return (abs(fields) - np.hypot(fields, 1) - states * fields / 2).sum(axis=1)


@given(st.integers(3, 14), st.integers(0, 2**32))
def test_a_walker_that_adopts_domains_never_rises(sites, seed):
    rng = np.random.default_rng(seed)
    bonds = random_graph(rng, sites)
    graph = Graph.of(sites, bonds, rng.normal(0, 2, len(bonds)))
    population, rivals = (Population.random(Serial(), rng, 64, sites) for _ in range(2))
    before = annealed_energies(graph, population.walkers)
    domains.adopt(graph, population, rivals.walkers, share=1.0, trial=False)
    assert np.all(annealed_energies(graph, population.walkers) <= before + 1e-7)


def test_a_walker_takes_the_better_half_of_a_rival():
    """On a ferromagnetic ring each has a turned stretch, and only the walker's own is undone."""
    graph = Graph.of(16, Ising(sites=16, field=1.0).bonds, np.full(16, 10.0))
    walker, rival = np.ones((2, 1, 16), np.int8)
    walker[0, :4] = rival[0, 8:12] = -1
    population = Population(Serial(), np.random.default_rng(0), walker)
    assert domains.adopt(graph, population, rival, share=1.0, trial=False).all()
    assert abs(population.walkers.sum()) == 16


def test_the_contest_leaves_a_valley_that_annealing_chose_in_every_place(monkeypatch):
    """The walkers start with every weak link the wrong way, which they cannot undo themselves."""
    system, couplings = Ising(sites=40, field=0.05), np.tile([1.0] * 9 + [2e-4], 4)
    find_rivals = run.find_rivals

    def mislead(graph, population):
        rivals = find_rivals(graph, population)
        population.walkers[:] = np.repeat([1, -1, 1, -1], 10)
        return rivals

    def score():
        found = solve(system, inputs=couplings, method="qmc")
        return (found["energy"] - solve(system, inputs=couplings)["energy"]) / found["energy_error"]

    monkeypatch.setattr(run, "find_rivals", mislead)
    monkeypatch.setitem(run.learning.RECIPES, "hybrid", run.learning.Recipe(128, 0.005, walls=0))
    monkeypatch.setattr(run.learning, "rival_share", lambda *_: 0.0)
    assert abs(score()) < 4
    monkeypatch.setattr(planning, "trial_share", lambda *_: 0.0)
    assert score() > 10


def test_only_lasting_differences_between_walkers_are_undecided():
    graph = Graph.of(8, Ising(sites=8, field=1.0).bonds, np.full(8, 10.0))
    rng = np.random.default_rng(0)
    soft, later = rng.choice([-1, 1], (2, 256, 8))
    split = np.where(np.arange(8) < 4, soft[:, :1], 1)
    assert domains.undecided(graph, soft, later, resolution=1.0) < 0.02
    assert domains.undecided(graph, split, split, resolution=1.0) == pytest.approx(0.42, abs=0.02)
    faint = graph._replace(couplings=graph.couplings * 1e-9)
    assert domains.undecided(faint, split, split, resolution=1.0) < 1e-7


def test_what_stays_undecided_is_in_the_error_and_within_the_tolerance(monkeypatch):
    left = []

    def undecided(graph, before, after, resolution):
        left.append(500 * resolution)
        return left[-1]

    monkeypatch.setattr(domains, "undecided", undecided)
    system = Ising(sites=6, field=0.1)
    found = solve(system, inputs=np.array([1.0] * 5 + [-1.0]), method="qmc", tolerance=1e-2)
    assert len(left) > 1
    assert left[-1] * system.field <= found["energy_error"] <= 1e-2 * -found["energy"]
