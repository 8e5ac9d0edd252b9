"""Heisenberg magnets and fermions on other graphs than the ring."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from solvers import Fermions, Heisenberg, QuenchedError, solve
from solvers.method import Status
from solvers.systems.observables import defined_for
from tests.support.hopping import brute_force
from tests.support.spins import random_graph


@settings(max_examples=30)
@given(st.integers(0, 2**32 - 1), st.sampled_from(["isotropic", "xxz", "fermions"]))
def test_every_observable_on_random_graphs(seed, kind):
    random = np.random.default_rng(seed)
    sites = int(random.integers(2, 10))
    bonds = np.r_[[[0, 1]], random_graph(random, sites, random.choice([0.3, 0.6, 1.0]))]
    graph, number = {"lattice": bonds, "sites": sites}, int(random.integers(1, sites))
    if kind == "fermions":
        system = Fermions(**graph, particles=number, hopping="normal:0:1", interaction=2.0)
    elif kind == "xxz":
        terms = {"anisotropy": random.choice([-2, 0, 0.5]), "z_field": "uniform:-1:1"}
        system = Heisenberg(
            **graph, **terms, coupling="normal:0:1", magnetisation=sites - 2 * number
        )
    else:
        system = Heisenberg(**graph, coupling="normal:0.5:1")
    names = set(defined_for(system)) - {"log_gap"}
    found = solve(system, samples=1, seed=seed, method="dmrg", observe=names)
    exact = brute_force(system, {name: found[name][0] for name in system.input_shapes})
    assert (found["status"][0] == Status.DEGENERATE) == (exact["gap"] < 1e-9)
    unique = found["status"][0] == Status.DONE
    for name in {"energy", *(names if unique else ["gap"])}:
        error = found[f"{name}_error"][0]
        assert np.all(abs(found[name][0] - exact[name]) <= 3 * error + 1e-9), name
    if unique and kind == "fermions":
        pairs = found["density_correlations"][0]
        np.testing.assert_allclose(pairs, exact["density_correlations"], atol=1e-5)


@pytest.mark.parametrize(
    "lattice, energy, tolerance",
    [
        ("chain:20", -34.72989333759587, 1e-8),
        ("ring:20", -35.61754611950579, 1e-8),
        ("triangular:4x4", -34.22205967006502, 1e-8),
        pytest.param("square:6x6:open", -86.9071441699763, 1e-5, marks=pytest.mark.slow),
    ],
)
def test_the_clean_magnets_of_varbench(lattice, energy, tolerance):
    system = Heisenberg(lattice=lattice, coupling=1.0)
    found = solve(system, samples=1, method="dmrg", tolerance=tolerance)
    assert found["energy"][0] == pytest.approx(energy, rel=tolerance)


@pytest.mark.parametrize(
    "interaction, energy", [(1, -10.240650492312078), (10, -4.052055274410362)]
)
def test_the_fermion_planes_of_varbench(interaction, energy):
    system = Fermions(lattice="square:4x4", particles=5, interaction=interaction, disorder=0)
    assert solve(system, samples=1, method="dmrg")["energy"][0] == pytest.approx(energy, abs=1e-5)


def test_a_single_state_has_no_gap():
    with pytest.raises(QuenchedError, match="no gap"):
        solve(Heisenberg(sites=6, magnetisation=6), samples=1, method="dmrg", observe="gap")
