"""Which instances the method takes for chains, and what it says of the others."""

import numpy as np
import pytest

from solvers import Ising, QuenchedError, solve
from solvers.datasets.instances import given_instances
from solvers.methods import choose
from tests.support.spins import brute_force

SHUFFLED_RING = np.random.default_rng(0).permutation(60)[np.c_[:60, 1:61] % 60]


def picked(system, inputs=None, **settings):
    instances = inputs and given_instances(inputs, system)
    return choose(system, instances=instances, **settings).name


@pytest.mark.parametrize(
    "lattice",
    [
        "chain:2",
        "chain:500",
        "square:1x40:open",
        SHUFFLED_RING,
        np.r_[SHUFFLED_RING[1:], SHUFFLED_RING[:5:-1]],
    ],
)
def test_auto_sees_a_chain(lattice):
    system = Ising(lattice=lattice, field="normal:0:1")
    assert picked(system, observe="gap,zz_correlations") == "free-fermion"


def test_terms_that_are_zero_in_every_instance_do_not_count():
    """Far couplings alone make two rings. A near bond then joins spins of different rings."""
    system, random = (
        Ising(sites=8, field=0.6, far_range=2, z_field="normal:0:1"),
        np.random.default_rng(2),
    )
    far, zeros = random.normal(size=(1, 8)), np.zeros((1, 8))
    inputs = {"couplings": zeros, "far_couplings": far, "z_fields": zeros}
    observe = ["gap", "bond_correlations", "entanglement"]
    found = solve(system, inputs=inputs, observe=observe, method="free-fermion")
    exact = brute_force(system.bonds, np.r_[zeros[0], far[0]], np.full(8, 0.6))
    for name in ["energy", *observe]:
        assert found[name][0] == pytest.approx(exact[name], abs=1e-7)


def test_a_missing_bond_between_distant_spins_has_their_correlation():
    bonds, couplings = np.array([(0, 1), (1, 2), (2, 3), (3, 4), (1, 3)]), [1, -0.8, 0.7, 1, 0]
    found = solve(
        Ising(lattice=bonds, field=0.5),
        inputs=np.array([couplings]),
        observe="bond_correlations",
        method="free-fermion",
    )
    exact = brute_force(bonds, couplings, np.full(5, 0.5))["bond_correlations"]
    assert found["bond_correlations"][0] == pytest.approx(exact, abs=1e-7)


def test_the_clean_open_chain_of_varbench():
    found = solve(Ising(lattice="chain:10", coupling=1, field=1), samples=1, method="free-fermion")
    assert found["energy"][0] == pytest.approx(-12.381489999654734, rel=1e-11)


@pytest.mark.parametrize(
    ("system", "settings", "reason"),
    [
        (Ising.setup(3, sites=8), {}, "far couplings are not free fermions"),
        (Ising(lattice="square:3x3", field=1), {}, "more than two neighbours"),
        (Ising(lattice="chain:8", field=1, z_field=0.1), {}, "z field"),
        (Ising(lattice="chain:8", field=1), {"wavefunction": True}, "no wave function"),
        (Ising(lattice=SHUFFLED_RING, field=1), {"observe": "entanglement"}, "next to each other"),
        (Ising(lattice="chain:9000", field=1), {"observe": "overlap_squared"}, "at most 8192"),
    ],
)
def test_it_says_what_it_cannot_do(system, settings, reason):
    with pytest.raises(QuenchedError, match=reason):
        choose(system, "free-fermion", **settings)
