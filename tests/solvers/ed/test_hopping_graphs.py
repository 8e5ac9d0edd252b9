"""Heisenberg spins and fermions on any graph against brute force, and published values."""

import numpy as np
import pytest

from solvers import Dataset, Fermions, Heisenberg, QuenchedError, solve
from solvers.method import Status
from solvers.systems.observables import defined_for
from tests.support.commands import quenched
from tests.support.ed import check_hopping, solve_shared
from tests.support.hopping import brute_force
from tests.support.spins import random_graph


def random_system(seed):
    random = np.random.default_rng(seed)
    sites = int(random.choice([4, 7, 10, 10, 11]))
    lattice = {"lattice": random_graph(random, sites, random.choice([0.3, 0.7])), "sites": sites}
    if seed % 5 == 0:
        lattice = {"lattice": random.choice([f"ring:{sites}", f"chain:{sites}", "square:2x5"])}
        sites = 10 if "x" in lattice["lattice"] else sites
    strength = random.choice(["normal:0:1", "uniform:0:2", "log-uniform:0.01:1", "binary:-1:0:0.8"])
    particles = sites // 2 + int(random.choice([0, 0, 0, -1, 1]))
    if seed % 2:
        interaction = random.choice([-1.5, 0.0, 2.0, 10.0])
        return Fermions(**lattice, hopping=strength, interaction=interaction, particles=particles)
    return Heisenberg(
        **lattice,
        coupling=strength,
        anisotropy=random.choice([1, 1, 0, -0.5, 3]),
        z_field=["box:1", 0, 0][seed % 3],
        magnetisation=sites - 2 * particles,
    )


@pytest.mark.ranks(1, 2, 3)
@pytest.mark.parametrize("seed", range(20))
def test_random_graphs_equal_brute_force(comm, seed):
    system = random_system(seed + 100 * (comm.size - 1))
    everything = {"observe": defined_for(system), "wavefunction": True}
    one = {"observe": np.random.default_rng(seed).choice(["energy", "gap", "bond_correlations"])}
    for request in everything, one:
        check_hopping(comm, system, solve_shared(comm, system, samples=1, seed=seed, **request))


# From VarBench (Wu et al., Apache-2.0).
VARBENCH = [
    (Heisenberg(lattice="chain:20", coupling=1), -34.72989333759587),
    (Heisenberg(lattice="ring:20", coupling=1), -35.61754611950579),
    (Heisenberg(lattice="square:4x4", coupling=1), -44.9139328),
    (Heisenberg(lattice="triangular:4x4", coupling=1), -34.22205967006502),
    (Fermions(lattice="square:4x4", particles=5, interaction=1, disorder=0), -10.240650492312078),
    (Fermions(lattice="square:4x4", particles=5, interaction=10, disorder=0), -4.052055274410362),
]


@pytest.mark.ranks(1, 3)
@pytest.mark.parametrize(("system", "energy"), VARBENCH, ids=str)
def test_varbench(comm, system, energy):
    stated = 5e-8 if energy == round(energy, 7) else 1e-8
    assert solve_shared(comm, system, samples=1)["energy"][0] == pytest.approx(energy, abs=stated)


def test_varbench_with_diagonal_bonds():
    site = np.arange(16).reshape(4, 4)
    steps = [(1, 0), (0, 1), (1, 1), (1, -1)]
    bonds = np.concatenate([np.c_[site.ravel(), np.roll(site, it, (0, 1)).ravel()] for it in steps])
    found = solve(Heisenberg(lattice=bonds), inputs=np.repeat([1, 0.5], 32), method="ed")
    assert found["energy"][0] == pytest.approx(-33.83169340557936, abs=1e-8)


@pytest.mark.ranks(1, 2)
@pytest.mark.parametrize(
    ("system", "couplings"),
    [
        (Heisenberg(sites=5), np.ones(5)),
        (Heisenberg(sites=11), np.ones(11)),
        (Heisenberg(lattice="chain:10"), np.arange(9) != 4),
        (Heisenberg(lattice="chain:10"), np.zeros(9)),
        (Heisenberg(lattice="complete:10"), np.ones(45)),
    ],
)
def test_a_degenerate_magnet_keeps_its_energy_and_gap(comm, system, couplings):
    labels = solve_shared(comm, system, inputs=1.0 * couplings, observe="gap,bond_correlations")
    assert (labels["status"][0], labels["gap_resolved"][0]) == (Status.DEGENERATE, 0)
    check_hopping(comm, system, labels)
    labels = solve_shared(comm, system, inputs=1.0 * couplings)
    assert labels["status"][0] == Status.DONE
    check_hopping(comm, system, labels)


@pytest.mark.parametrize(
    ("lattice", "anisotropy"),
    [("chain:8", -30), ("chain:8", 100), ("square:2x5:open", -100), ("square:2x5:open", 100)],
)
def test_a_nearly_classical_magnet_has_its_state_of_definite_flip_parity(lattice, anisotropy):
    """Its partner of the other parity is too close for an oracle, so ⟨H⟩ is the test."""
    system = Heisenberg(lattice=lattice, anisotropy=anisotropy, magnetisation=0)
    labels = solve(system, samples=3, observe=defined_for(system), wavefunction=True, method="ed")
    assert (labels["status"] == Status.DONE).all()
    for row, state in enumerate(labels["wavefunction"]):
        exact = brute_force(system, {"couplings": labels["couplings"][row]})
        energy = labels["bond_correlations"][row] @ labels["couplings"][row]
        assert energy == pytest.approx(exact["energy"], abs=1e-6)
        assert labels["gap"][row] == pytest.approx(exact["gap"], abs=1e-7)
        marshall = (-1) ** (system.sites // 2)
        np.testing.assert_allclose(state[::-1], marshall * state, atol=1e-12)


def test_the_error_of_an_energy_covers_fields_that_cancel():
    couplings, fields = np.array([1e-6, 3e-7, 2e-6, 7e-7]), np.array([1.0, -1, 1, -1])
    inputs = {"couplings": couplings, "z_fields": fields}
    labels = solve(Heisenberg(sites=4, magnetisation=-4), inputs=inputs)
    assert abs(labels["energy"][0] - couplings.sum()) <= labels["energy_error"][0] < 1e-14


@pytest.mark.parametrize("sites", [6, 10])
@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_the_unit_of_energy_does_not_matter(sites, unit):
    system = Heisenberg(sites=sites, coupling="normal:0:1")
    plain = solve(system, samples=1, observe="bond_correlations", method="ed")
    scaled = solve(
        system, inputs=unit * plain["couplings"], observe="bond_correlations", method="ed"
    )
    assert scaled["energy"] / unit == pytest.approx(plain["energy"], rel=1e-10)
    np.testing.assert_allclose(scaled["bond_correlations"], plain["bond_correlations"], atol=2e-7)


def test_a_published_random_lattice():
    """From the DMRG data of Huang, Kueng, Torlai, Albert and Preskill (MIT licence)."""
    couplings = """1.181689277 1.533594073 1.132474833 0.920170685 1.588051421 1.708293181
        0.401172070 0.597228557 0.493674373 1.159344467 1.297763900 0.021811779 0.132846074
        1.913506727 1.293381963 0.224971742 0.552041901 1.303328413 0.113284937 1.685427233
        1.900996814 1.929339553 1.891550811 1.579807365 1.642320841 0.068320217 0.189088979
        0.629852448 0.255619798 0.748373430 1.862230302"""
    system, inputs = Heisenberg(lattice="square:4x5:open"), np.array(couplings.split(), float)
    labels = solve(system, inputs=inputs, observe="bond_correlations", method="ed")
    assert 0 < -51.356795015 - labels["energy"][0] < 5e-6
    theirs = [-1.56541623, -2.2059593, -1.6308846, -0.58851527]
    np.testing.assert_allclose(labels["bond_correlations"][0, :4], theirs, rtol=0, atol=1e-5)


@pytest.mark.parametrize("options", [{"assembled": True}, {"petsc": "-eps_type krylovschur"}])
def test_other_solvers_find_the_same_frustrated_state(comm, options):
    system = Heisenberg(lattice="complete:10", coupling="normal:0:1")
    labels = solve(system, samples=1, observe="gap,bond_correlations", method="ed", options=options)
    check_hopping(comm, system, labels)


def test_a_gap_lost_in_rounding_names_the_remedy():
    with pytest.raises(QuenchedError, match="looser --observable-tolerance"):
        solve(Heisenberg(sites=6, coupling=1e9), samples=1, observe="gap", method="ed")


def test_a_magnet_through_the_commands(tmp_path):
    flags = ["heisenberg", "--lattice", "square:2x3:open", "--magnetisation", "-2"]
    out, rows = tmp_path / "magnet.h5", tmp_path / "rows.npz"
    quenched("solve", *flags, "--z-field", "box:1", "--samples", 3, "--out", out)
    with Dataset(out) as dataset:
        np.savez(rows, **dataset.inputs())
        np.save(tmp_path / "energy.npy", energies := dataset["energy"])
    labels = ["--labels", tmp_path / "energy.npy", "--out", tmp_path / "imported.h5"]
    quenched("import", *flags, "--input", rows, *labels)
    with Dataset(tmp_path / "imported.h5") as dataset:
        assert dataset.system.input_names == ("couplings", "z_fields")
        np.testing.assert_array_equal(dataset["energy"], energies)


@pytest.mark.parametrize("sites", [6, 10])
def test_a_state_that_rounding_cannot_fix_names_the_remedy(sites):
    system = Heisenberg(lattice=f"chain:{sites}", z_field=1, magnetisation=0)
    request = {"inputs": np.where(np.arange(sites - 1) == 2, 1e-6, 1), "observe": "entanglement"}
    with pytest.raises(QuenchedError, match=r"too close.*looser --observable-tolerance"):
        solve(system, method="ed", observable_tolerance=1e-8, **request)
    solve(system, method="ed", observable_tolerance=1e-5, **request)
