import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from solvers import Ising, solve
from tests.support.reference import cases


def energy(couplings, field, **settings):
    system = Ising(sites=np.shape(couplings)[-1], field=field)
    return solve(system, inputs=couplings, method="free-fermion", **settings)


def by_spins(couplings, field):
    """The lowest eigenvalue of the full spin Hamiltonian, which knows nothing of fermions."""
    sites = len(couplings)
    states = np.arange(2**sites)
    spins = 1 - 2 * (states[:, None] >> np.arange(sites) & 1)
    hamiltonian = np.diag(-(spins * np.roll(spins, -1, axis=1)) @ np.asarray(couplings, float))
    for site in range(sites):
        hamiltonian[states, states ^ (1 << site)] = -field
    return np.linalg.eigvalsh(hamiltonian)[0]


def by_modes(couplings, field):
    sites = len(couplings)
    matrix = field * np.eye(sites) - np.diag(couplings[:-1], 1)
    matrix[-1, 0] = couplings[-1]
    modes = np.linalg.svd(matrix, compute_uv=False)
    return -modes.sum() + 2 * modes.min() * (np.linalg.slogdet(matrix)[0] < 0)


@pytest.mark.ranks(1, 2, 3)
def test_reference_cases(comm):
    near = [case for case in cases("ising") if not case.system.far_range]
    assert len(near) == 16
    for case in near:
        found = solve(case.system, inputs=case.inputs, method="free-fermion")["energy"][0]
        assert found == pytest.approx(case.expected["energy"], abs=case.tolerances["energy"])


@pytest.mark.parametrize(
    ("sites", "field", "exact"),
    [(10, 1.0, -12.784906442999322), (32, 0.5, -34.03342111916819), (32, 1.0, -40.76003249419223)],
)
def test_clean_rings_of_varbench(sites, field, exact):
    assert energy(np.ones(sites), field)["energy"][0] == pytest.approx(exact, rel=1e-11)


@given(
    st.lists(st.floats(-3, 3) | st.sampled_from([0, 1, -1, 1e-6, 50]), min_size=3, max_size=8),
    st.sampled_from([1e-4, 0.1, 0.5, 1.0, 1e3]),
    st.sampled_from([1e-4, 1e-10, 1e-12]),
)
def test_the_stated_error_bounds_the_true_one(couplings, field, tolerance):
    found, exact = energy(couplings, field, tolerance=tolerance), by_spins(couplings, field)
    assert abs(found["energy"][0] - exact) <= found["energy_error"][0] <= tolerance * abs(exact)


@pytest.mark.parametrize("field", [0.05, 0.36792, 0.5])
@pytest.mark.parametrize("sites", [17, 100, 401])
def test_long_signed_rings(sites, field):
    couplings = np.random.default_rng(sites).uniform(-1, 1, (6, sites))
    exact = [by_modes(row, field) for row in couplings]
    assert energy(couplings, field)["energy"] == pytest.approx(exact, rel=2e-11)


@pytest.mark.parametrize("excess", [-1e-7, 0, 1e-12, 1e-7, 1e-3])
def test_a_mode_that_crosses_zero(excess):
    couplings = np.r_[np.ones(19), -1 - excess]
    assert energy(couplings, 1.0)["energy"][0] == pytest.approx(by_modes(couplings, 1), rel=1e-11)


def test_a_domain_wall_with_two_equal_places():
    couplings = np.ones(40)
    couplings[[5, 25]] = 0.4, -0.4
    assert energy(couplings, 0.1)["energy"][0] == pytest.approx(by_modes(couplings, 0.1), rel=1e-11)


@pytest.mark.parametrize("twist", [1, -1])
def test_a_hundred_thousand_sites(twist):
    sites, field = 100_000, 0.5
    momenta = 2 * np.pi * (np.arange(sites) + 0.5 * (twist == 1)) / sites
    modes = abs(field - np.exp(1j * momenta))
    exact = -modes.sum() + 2 * modes.min() * (twist == -1)
    found = energy(np.r_[np.ones(sites - 1), twist], field)["energy"][0]
    assert found == pytest.approx(exact, rel=1e-11)
