"""Instances on which plain sweeps converge to the wrong state."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from benchmarks.trust import dmrg as trust
from solvers import Fermions, Ising, solve
from solvers.dmrg.mpo import Mpo
from solvers.dmrg.terms import Local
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
    """The first descent is kept from seeing the deeper well."""
    potential = np.zeros(40)
    potential[[5, 25]] = -200, -201
    attempts = []

    def blinded(terms, order):
        attempts.append(None)
        if len(attempts) == 1:
            wells = terms.singles[Local.POLARISATION].copy()
            wells[[24, 25]] = wells[[24, 25]].mean()
            terms = replace(terms, singles={Local.POLARISATION: wells})
        return Mpo(terms, order)

    monkeypatch.setattr("solvers.dmrg.descents.Mpo", blinded)
    found = solve(Fermions(sites=40, interaction=0.0, particles=1), inputs=potential, method="dmrg")
    assert found["energy"][0] == pytest.approx(-np.sqrt(201**2 + 4), abs=1e-5)
    assert len(attempts) == 3


@pytest.mark.parametrize("family", trust.FAMILIES)
def test_one_row_of_each_hard_family(family):
    assert trust.deviation(trust.draw(family, 7, 0))[0] <= 3


@pytest.mark.parametrize(
    "family, row",
    [
        ("graphs: complete:14", 4),  # two valleys that both reach the end of the chain
        ("graphs: chains and rings of 30, deep in a phase", 0),  # an excitation bound to a site
        ("fermions: free, strong disorder", 11),  # one discarded state that moves a density
        ("fermions: walled", 3),  # a first sweep that pushes particles over the walls
        ("hopping: XX chains, broad, energy", 17),  # a singlet of 6e-6 between distant spins
    ],
)
def test_rows_that_need_each_precaution(family, row):
    assert trust.deviation(trust.draw(family, 0, row))[0] <= 3


def test_a_band_far_narrower_than_the_typical_hopping_finds_its_filling():
    random = np.random.default_rng(2)
    scale = np.r_[np.ones(8), np.full(42, 0.02)]
    inputs = {
        "potential": scale * random.uniform(-1, 1, 50),
        "hoppings": np.where(scale < 1, 0.002, 1),
    }
    system = Fermions(sites=50, interaction=0.0)
    found, exact = (solve(system, inputs=inputs, method=it) for it in ("dmrg", "free-fermion"))
    np.testing.assert_allclose(found["density"], exact["density"], atol=2e-5)


@pytest.mark.parametrize("shift, particles", [(1e-5, 7), (-1e-5, 8)])
def test_nearly_tied_particle_numbers_are_told_apart_at_any_tolerance(shift, particles):
    potential = np.random.default_rng(0).uniform(-1, 1, 15)
    hops = np.roll(np.eye(15), 1, axis=0)
    potential += shift - np.linalg.eigvalsh(np.diag(potential) - hops - hops.T)[7]
    found = solve(
        Fermions(sites=15, interaction=0), inputs=potential, method="dmrg", tolerance=1e-2
    )
    assert (found["status"][0], found["particles"][0]) == (Status.DONE, particles)
