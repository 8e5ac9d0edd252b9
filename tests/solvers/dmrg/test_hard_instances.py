"""Instances on which plain sweeps converge to the wrong state."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from benchmarks.trust import dmrg as trust
from solvers import Fermions, Ising, solve
from solvers.dmrg import start
from solvers.method import Status

RINGS = dict(np.load(Path(__file__).parents[2] / "data" / "hard-rings.npz"))


@pytest.mark.parametrize(
    "name, energy", [("free-80", -102.7315130728), ("quasiperiodic-56", -62.2496574078)]
)
def test_free_fermions_find_their_wells(name, energy):
    system = Fermions(sites=RINGS[name].shape[1], interaction=0.0)
    found = solve(system, inputs=RINGS[name], method="dmrg")
    assert found["energy"][0] == pytest.approx(energy, abs=1e-6)


@pytest.mark.parametrize(
    "name, interaction, particles, at_most",
    [
        ("localised-80", 2.0, 40, -85.655955),
        ("dilute-60", 2.0, 6, -16.799063),
        ("holes-50", 10.0, 24, -10.131507),
    ],
)
def test_a_ring_and_its_turned_copy_agree(name, interaction, particles, at_most):
    system = Fermions(sites=RINGS[name].shape[1], interaction=interaction, particles=particles)
    found = solve(system, inputs=RINGS[name], method="dmrg", tolerance=1e-4)
    assert (found["energy"] <= at_most + 1e-4).all()
    by_potential = np.take_along_axis(found["density"], RINGS[name].argsort(), axis=1)
    np.testing.assert_allclose(*by_potential, atol=2e-4)


@pytest.mark.parametrize(
    "name, field, far_range, energy, accuracy",
    [
        ("diluted-30", 0.1, 2, -11.43141740, 1e-7),
        ("power-law-60", 1.0, 2, -120.513165, 2e-6),
        ("plus-minus-30", 0.01, 3, -32.0406655, 4e-7),
    ],
)
def test_ising_rings_that_fall_apart(name, field, far_range, energy, accuracy):
    near, far = np.split(RINGS[name], 2, axis=1)
    system = Ising(sites=near.shape[1], field=field, far_range=far_range)
    for link in 0, 1e-12:  # with links, the pieces cannot be solved one by one
        inputs = {"couplings": near + link, "far_couplings": far}
        found = solve(system, inputs=inputs, method="dmrg")
        assert found["energy"][0] == pytest.approx(energy, abs=accuracy)


@pytest.mark.parametrize("depth", [6.0, 1e6])
def test_twin_wells_far_apart_are_degenerate(depth):
    potential = np.zeros(60)
    potential[[7, 37]] = -depth
    found = solve(Fermions(sites=60, interaction=1.0, particles=1), inputs=potential, method="dmrg")
    assert found["status"][0] == Status.DEGENERATE
    assert found["energy"][0] == pytest.approx(-np.hypot(depth, 2), abs=1e-5)


def test_a_descent_in_the_wrong_valley_is_overruled(monkeypatch):
    """The first descent is made to start with its particle in the shallower wells."""
    potential = np.zeros(40)
    potential[[2, 5, 8, 25]] = -20, -20.2, -20.4, -21
    attempts = []

    def misled(terms, *others):
        attempts.append(None)
        if len(attempts) == 1:
            singles = {
                key: values + 100 * (np.arange(40) == 25) for key, values in terms.singles.items()
            }
            terms = replace(terms, singles=singles)
        return start.thermal_bases(terms, *others)

    monkeypatch.setattr("solvers.dmrg.descent.thermal_bases", misled)
    found = solve(Fermions(sites=40, interaction=0.0, particles=1), inputs=potential, method="dmrg")
    assert found["energy"][0] == pytest.approx(-np.sqrt(21**2 + 4), abs=1e-5)
    assert len(attempts) == 3


@pytest.mark.parametrize("family", trust.FAMILIES)
def test_one_row_of_each_hard_family(family):
    assert trust.deviation(trust.draw(family, 7, 0))[0] <= 3
