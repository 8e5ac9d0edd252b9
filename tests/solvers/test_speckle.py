import numpy as np
import pytest
import scipy.sparse as sparse
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse.linalg import eigsh

from benchmarks.trust import speckle
from benchmarks.trust.speckle import OFFSETS, WEIGHTS, lowest_states, two_wells
from solvers import QuenchedError, Speckle, solve
from solvers.datasets import Status
from tests.support.reference import cases


@pytest.mark.ranks(1, 2, 3)
def test_reference_cases(comm):
    assert len(cases("speckle")) == 3
    for case in cases("speckle"):
        found = solve(case.system, inputs=case.inputs)["energy"][0]
        assert found == pytest.approx(case.expected["energy"], abs=1e-10)


@given(st.integers(11, 300), st.sampled_from([1e-2, 5, 1e3, 1e5]), st.integers(0, 99))
def test_rough_potentials(points, height, seed):
    system = Speckle(points=points)
    potential = height * np.random.default_rng(seed).normal(size=points)
    energies, states = lowest_states(system, potential)
    found = solve(system, inputs=potential, wavefunction=True)
    assert found["energy"][0] == pytest.approx(energies[0], rel=1e-10, abs=1e-10)
    assert found["wavefunction"][0] @ states[:, 0] * np.sign(states[:, 0].sum()) > 1 - 1e-10


@pytest.mark.parametrize("difference", [1e-2, -1e-4, 1e-6, -1e-8, 1e-9, 0])
def test_distant_wells_that_nearly_tie(difference):
    system = Speckle(length=20)
    potential = two_wells(system, difference)
    exact = lowest_states(system, potential)[0][0]
    assert solve(system, inputs=potential)["energy"][0] == pytest.approx(exact, rel=1e-10)


def test_a_well_that_the_coarse_grid_steps_over():
    system = Speckle(length=20)
    potential = system.draw(3, 0, 1)["potential"][0]
    potential[517] -= 400
    exact = lowest_states(system, potential)[0][0]
    assert solve(system, inputs=potential)["energy"][0] == pytest.approx(exact, rel=1e-10)


def test_tied_wells_have_an_energy_but_no_state():
    system = Speckle(length=40)
    found = solve(system, inputs=[two_wells(system, 0), two_wells(system, 1e-4)], wavefunction=True)
    assert found["status"].tolist() == [Status.DEGENERATE, Status.DONE]
    assert np.isfinite(found["energy"]).all()
    assert np.isnan(found["wavefunction"][0]).all()
    assert (found["wavefunction"][1, 1024:] ** 2).sum() == pytest.approx(1, abs=1e-10)


@pytest.mark.parametrize("level", [0.0, -3.0, 5.0])
def test_flat_potential(level):
    found = solve(Speckle(length=20), inputs=np.full(1024, level))
    assert found["energy"][0] == pytest.approx(level, abs=1e-11)


def test_a_long_ring():
    system = Speckle(length=5000)
    found = solve(system, samples=1, seed=2)
    n = system.points
    offsets = [*OFFSETS, *(OFFSETS[:5] + n), *(OFFSETS[6:] - n)]
    weights = np.r_[WEIGHTS, WEIGHTS[:5], WEIGHTS[6:]] / system.spacing**2
    matrix = sparse.diags_array(list(weights), offsets=offsets, shape=(n, n))
    matrix = (matrix + sparse.diags_array(found["potential"][0])).tocsc()
    exact = eigsh(matrix, k=1, sigma=0, v0=np.ones(n), tol=1e-9, return_eigenvectors=False)[0]
    assert found["energy"][0] == pytest.approx(exact, abs=1e-10)


def test_a_tolerance_below_rounding_is_refused():
    with pytest.raises(QuenchedError, match=r"allows a tolerance of .* at best"):
        solve(Speckle(length=1, points=4096), samples=1)


@pytest.mark.parametrize("family", speckle.FAMILIES)
def test_hard_potentials(family):
    assert speckle.passes(speckle.check(speckle.FAMILIES[family], np.random.default_rng(0), 400))
