import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from solvers import Ising, solve
from tests.support.ed import solve_shared
from tests.support.ising_matrix import ground_energies
from tests.support.reference import cases

EXACT_CASES = [
    pytest.param(case, id=case.name, marks=[pytest.mark.slow] * (case.system.sites > 20))
    for case in cases("ising")
    if case.system.sites <= 22
]


def check(labels, exact, tolerance=1e-10):
    assert (np.abs(labels["energy"] - exact) <= labels["energy_error"] + 2e-14 * abs(exact)).all()
    assert (labels["energy_error"] <= tolerance * np.abs(exact)).all()


@pytest.mark.ranks(1, 2, 3)
@pytest.mark.parametrize("case", EXACT_CASES)
def test_reference_cases(comm, case):
    energy = solve_shared(comm, case.system, inputs=case.inputs)["energy"][0]
    assert energy == pytest.approx(case.expected["energy"], abs=case.tolerances["energy"])


@given(
    sites=st.sampled_from([3, 4, 8, 9, 10]),
    far_range=st.sampled_from([None, 2, 5]),
    field=st.sampled_from([1e-3, 0.05, 1.0, 1e3]),
    values=st.sampled_from([(-1, 1), (-1,), (0,), (0, 1e-6, 1, 1), (-1e6, 0.5, 1), None]),
    seed=st.integers(0, 1000),
)
def test_any_ring_equals_the_dense_matrix(sites, far_range, field, values, seed):
    system = Ising(sites=sites, field=field, far_range=far_range, coupling_range=(-1, 1))
    inputs, random = system.draw(seed, 0, 1), np.random.default_rng(seed)
    if values:
        inputs = {name: random.choice(np.array(values, float), (1, sites)) for name in inputs}
    check(solve(system, inputs=inputs, method="ed"), ground_energies(system, inputs))


@pytest.mark.ranks(1, 2, 3)
@pytest.mark.parametrize("field", [0.02, 0.1, 0.3])
@pytest.mark.parametrize("cuts", [2, 4])
def test_weak_bonds_that_hide_a_close_level(comm, field, cuts):
    couplings = np.ones((5, 14))
    couplings[:, np.arange(cuts) * 14 // cuts] = np.logspace(-8, -4, 5)[:, None]
    system = Ising(sites=14, field=field)
    exact = solve(system, inputs=couplings, method="free-fermion", tolerance=1e-12)["energy"]
    np.testing.assert_allclose(
        solve_shared(comm, system, inputs=couplings)["energy"], exact, rtol=1e-10
    )


@pytest.mark.parametrize("tolerance", [1e-2, 1e-6, 1e-14])
def test_the_tolerance_is_met(tolerance):
    system = Ising.setup(3, 9)
    labels = solve(system, samples=4, tolerance=tolerance)
    check(labels, ground_energies(system, labels), tolerance)


def test_a_label_does_not_depend_on_the_instances_before_it():
    system = Ising.setup(5, 12)
    together = solve(system, samples=6)["energy"]
    assert solve(system, samples=6, rows=range(5, 6))["energy"][0] == together[5]


@pytest.mark.slow
@pytest.mark.ranks(1, 3)
def test_24_sites_equal_free_fermions(comm):
    system = Ising.setup(2, 24)
    exact = solve(system, samples=1, method="free-fermion")["energy"]
    np.testing.assert_allclose(solve_shared(comm, system, samples=1)["energy"], exact, rtol=1e-10)
