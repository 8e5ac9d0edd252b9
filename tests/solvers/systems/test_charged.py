"""Heisenberg magnets and fermions on any lattice, as descriptions."""

import numpy as np
import pytest

from quenched import Fermions, Heisenberg, Ising, QuenchedError
from solvers.systems import system_from
from solvers.systems.bounds import energy_bounds
from solvers.systems.observables import OBSERVABLES, defined_for, observed
from solvers.systems.survey import Survey
from tests.support.hopping import brute_force, fermions, heisenberg
from tests.support.spins import random_graph


def test_the_oracle_knows_closed_forms():
    pair = heisenberg(2, [(0, 1)], 2.0, anisotropy=0.5)
    assert np.allclose([pair["energy"], pair["gap"], *pair["bond_correlations"]], [-5, 8, -2.5])
    assert np.isclose(pair["entanglement"], np.log(2))
    bonds = random_graph(random := np.random.default_rng(0), 7, 0.6)
    hoppings, matrix = random.normal(size=len(bonds)), np.zeros((7, 7))
    np.add.at(matrix, tuple(bonds.T), -hoppings)
    filled = np.linalg.eigvalsh(matrix + matrix.T)[:3]
    assert np.isclose(fermions(7, bonds, hoppings, 0.0, 0.0, 3)["energy"], filled.sum())


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Heisenberg(sites=6, anisotropy=0.5), "anisotropy.*--magnetisation"),
        (lambda: Heisenberg(sites=6, z_field="box:1"), "z field.*--magnetisation"),
        (lambda: Heisenberg(sites=6).taking(["z_fields"]), "z field.*--magnetisation"),
        (lambda: Heisenberg(sites=6, magnetisation=1), "steps of 2"),
        (lambda: Heisenberg(sites=6, magnetisation=-8), "from -6 to 6"),
        (lambda: Heisenberg(sites=6, magnetisation=2).resized(8), "cannot have"),
        (lambda: Fermions(lattice="chain:7", interaction=1), "--particles"),
        (lambda: observed(Heisenberg(sites=4), "x_magnetisation"), "not defined for heisenberg$"),
        (lambda: observed(Heisenberg(sites=4), "even_gap"), "not defined for heisenberg$"),
        (lambda: observed(Heisenberg(sites=4, magnetisation=4), "gap"), "one state"),
    ],
)
def test_what_is_ambiguous_or_undefined_is_refused(build, message):
    with pytest.raises(QuenchedError, match=message):
        build()


def test_records_sizes_and_sectors():
    magnet = Heisenberg(lattice="chain:6", z_field="box:1", anisotropy=0, magnetisation=-2)
    assert system_from(magnet.record()) == magnet
    assert (magnet.sectors, magnet.resized(12).sectors) == ((4,), (8,))
    assert magnet.physics == magnet.resized(12).physics
    assert Heisenberg(sites=7).sectors == (3,)
    assert Heisenberg(sites=6, coupling_range=(0, 2)) == Heisenberg(sites=6, coupling="uniform:0:2")
    assert not Survey(magnet.taking(["couplings"])).sample.couplings.any()


def test_only_ising_derives_its_bond_correlations():
    label = OBSERVABLES["bond_correlations"]
    assert label.derived(Ising(sites=4, field=1))
    for system in Heisenberg(sites=4), Fermions(sites=4, interaction=1):
        assert label.name in defined_for(system)
        assert not label.derived(system)


@pytest.mark.parametrize(
    ("system", "charge", "sign_free"),
    [
        (Ising(sites=5, field=1, coupling=-1), "parity", True),
        (Ising(sites=5, field=1, z_field=1), None, True),
        (Heisenberg(lattice="square:4x4"), "magnetisation", True),
        (Heisenberg(lattice="square:4x4", coupling="binary:-1:1"), "magnetisation", False),
        (Heisenberg(lattice="triangular:3x3"), "magnetisation", False),
        (Heisenberg(lattice="triangular:3x3", coupling=-1), "magnetisation", True),
        (Fermions(lattice="chain:6", interaction=1, hopping="box:1"), "particles", True),
        (Fermions(lattice="square:2x3:open", interaction=1), "particles", False),
        (Fermions(lattice="triangular:3x3", interaction=1, particles=1), "particles", True),
        (Fermions(lattice="triangular:3x3", interaction=1, particles=8), "particles", False),
    ],
)
def test_charge_and_signs_follow_from_the_terms(system, charge, sign_free):
    assert (system.conserved, Survey(system).sign_free) == (charge, sign_free)


@pytest.mark.parametrize("seed", range(12))
def test_heisenberg_energies_lie_within_their_bounds(seed):
    random = np.random.default_rng(seed)
    sites = int(random.integers(2, 9))
    system = Heisenberg(
        lattice=random_graph(random, sites),
        sites=sites,
        coupling=["normal:0:1", "uniform:0:2", -1][seed % 3],
        anisotropy=random.choice([1, 0, -2, 3]),
        z_field=[0, "box:3"][seed % 2],
        magnetisation=sites - 2 * int(random.integers(sites + 1)),
    )
    inputs = system.draw(seed, 0, 3)
    rows = [{name: values[row] for name, values in inputs.items()} for row in range(3)]
    energies = np.array([brute_force(system, row)["energy"] for row in rows])
    lower, upper = energy_bounds(system, inputs)
    assert (lower - 1e-12 <= energies).all()
    assert (energies <= upper + 1e-12).all()


def test_a_named_potential_is_for_lines_only():
    """By the sites' numbers, a staggered potential on this plane would be stripes."""
    plane = Fermions(lattice="square:2x4", interaction=1)
    with pytest.raises(QuenchedError, match="staggered is for rings and chains"):
        plane.named_potential("staggered", 1)
    assert not plane.named_potential("zero", 1).any()
    chain = Fermions(lattice="chain:4", interaction=1)
    assert chain.named_potential("staggered", 2).tolist() == [2, -2, 2, -2]
