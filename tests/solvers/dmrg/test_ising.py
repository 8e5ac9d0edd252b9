import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from solvers import Ising, solve
from solvers.runtime.errors import NotConverged
from solvers.runtime.signals import Interrupted
from tests.support.reference import cases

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
    with pytest.raises(NotConverged):
        solve(Ising.setup(3, 30), samples=1, method="dmrg", options={"max_bond_dimension": 16})


def test_a_stopped_instance_resumes_where_it_was(tmp_path, monkeypatch):
    settings = {"samples": 1, "method": "dmrg", "out": tmp_path / "data.h5"}
    system, sweeps = Ising.setup(3, 24), []
    monkeypatch.setattr("solvers.dmrg.descent.heartbeat", lambda: sweeps.append(None))
    whole = solve(system, samples=1, method="dmrg")
    needed = len(sweeps)
    with monkeypatch.context() as patch, pytest.raises(Interrupted):
        patch.setattr("solvers.dmrg.descent.stop_requested", lambda: len(sweeps) == needed + 3)
        solve(system, **settings)
    np.testing.assert_allclose(solve(system, **settings)["energy"], whole["energy"], rtol=1e-11)
    assert len(sweeps) == 2 * needed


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
