import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from solvers import Ising, solve
from solvers.runtime.errors import NotConverged
from solvers.systems.observables import defined_for
from tests.support.reference import cases
from tests.support.spins import brute_force, random_graph

TOLERANCE = 1e-8


def marked(case):
    heavy = case.system.sites > 30 and case.system.far_range == 10
    return pytest.param(case, id=case.name, marks=[pytest.mark.slow] * heavy)


@pytest.mark.parametrize("case", [marked(case) for case in cases("ising")])
def test_reference_cases(case):
    found = solve(case.system, inputs=case.inputs, method="dmrg")
    energy, error = found["energy"][0], found["energy_error"][0]
    assert error <= TOLERANCE * abs(energy)
    slack = min(3 * error, TOLERANCE * abs(energy)) + case.tolerances["energy"]
    assert energy == pytest.approx(case.expected["energy"], abs=slack, rel=0)


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.integers(4, 16), st.integers(2, 7), st.sampled_from([0.02, 0.3, 1.0]), st.integers(0, 99))
def test_frustrated_rings_against_ed(sites, far_range, field, seed):
    far_range = far_range if far_range % sites else None
    system = Ising(sites=sites, field=field, far_range=far_range, coupling_range=(-1, 1))
    found, exact = (solve(system, samples=1, seed=seed, method=name) for name in ("dmrg", "ed"))
    np.testing.assert_allclose(found["energy"], exact["energy"], rtol=TOLERANCE)


@pytest.mark.parametrize("setup", [1, 2])
def test_long_rings_against_free_fermions(setup):
    system = Ising.setup(setup, 100)
    found, exact = (solve(system, samples=2, method=name) for name in ("dmrg", "free-fermion"))
    np.testing.assert_allclose(found["energy"], exact["energy"], rtol=TOLERANCE)


def test_too_few_states_give_no_label():
    with pytest.raises(NotConverged, match="more than max_bond_dimension=16"):
        solve(Ising.setup(3, 30), samples=1, method="dmrg", options={"max_bond_dimension": 16})


def classical_energy(near, far):
    """The lowest energy at zero field for d = 2, by a transfer matrix in (min, +)."""
    pairs = [(1, 1), (1, -1), (-1, 1), (-1, -1)]
    best = np.where(np.eye(4), 0, np.inf)
    for j, k in zip(near, far, strict=True):
        step = [[-a * (j * b + k * d) if b == c else np.inf for c, d in pairs] for a, b in pairs]
        best = (best[:, :, None] + np.array(step)).min(axis=1)
    return best.diagonal().min()


def test_a_long_frustrated_ring_ends_in_the_lowest_valley():
    system = Ising(sites=80, field=0.01, far_range=2, coupling_range=(-1, 1))
    found = solve(system, samples=3, method="dmrg")
    classical = np.array(list(map(classical_energy, found["couplings"], found["far_couplings"])))
    assert (found["energy"] < classical).all()
    assert (found["energy"] > classical - system.sites * system.field).all()


@pytest.mark.ranks(1, 2, 3)
def test_every_observable_on_random_graphs(comm):
    for seed in range(comm.size, 18, 3):
        random = np.random.default_rng(seed)
        sites = int(random.integers(2, 10))
        bonds = np.r_[[[0, 1]], random_graph(random, sites, random.choice([0.2, 0.5, 1.0]))]
        inputs = {"couplings": random.normal(size=(3, len(bonds)))}
        for name in ("fields", "z_fields")[: 1 + seed % 2]:
            inputs[name] = random.normal(size=(3, sites))
        inputs.get("z_fields", np.zeros((3, 1)))[1, : sites // 2] = 0
        system = Ising(lattice=bonds, sites=sites, field=1.0).taking(inputs)
        names = set(defined_for(system)) - {"log_gap"}
        found = solve(system, inputs=inputs, method="dmrg", observe=names, comm=comm)
        for row in range(3):
            exact = brute_force(bonds, *(values[row] for values in inputs.values()))
            assert found["energy"][row] == pytest.approx(exact["energy"], rel=TOLERANCE)
            for name in names:
                error = found[f"{name}_error"][row]
                assert np.all(error <= 1e-5)
                assert np.all(abs(found[name][row] - exact[name]) <= 3 * error + 1e-9), name


def test_a_long_random_ring_has_the_observables_of_free_fermions():
    system = Ising(sites=48, coupling="uniform:-1:1", field="uniform:0:1.5")
    names = ["gap", "even_gap", "x_magnetisation", "zz_correlations", "entanglement"]
    found, exact = (solve(system, samples=1, method=it, observe=names) for it in ("dmrg", "auto"))
    for name in names:
        np.testing.assert_allclose(found[name], exact[name], atol=1e-5, rtol=0)


def test_a_gap_below_its_error_has_no_logarithm():
    system = Ising(lattice="square:10x2:open", coupling=1.0, field=0.2)
    found = solve(system, samples=1, method="dmrg", observe="gap")
    assert found["gap"][0] <= found["gap_error"][0] <= 1e-5
    assert not found["gap_resolved"][0] and np.isnan(found["log_gap"][0])


@pytest.mark.parametrize(
    "lattice, field, energy, tolerance",
    [
        ("chain:10", 1.0, -12.381489999654734, TOLERANCE),
        pytest.param("square:6x6", 3.0, -115.23270730371848, 1e-5, marks=pytest.mark.slow),
    ],
)
def test_the_clean_lattices_of_varbench(lattice, field, energy, tolerance):
    system = Ising(lattice=lattice, coupling=1.0, field=field)
    found = solve(system, samples=1, method="dmrg", tolerance=tolerance)
    assert found["energy"][0] == pytest.approx(energy, rel=tolerance)
