import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from solvers import Fermions, solve
from solvers.method import Status
from solvers.systems import structured_potential
from tests.support.ed import fermion_spectrum, solve_shared
from tests.support.reference import cases

BETHE = {
    10: -4.0308927090,
    14: -5.5270990671,
    18: -7.0454981741,
    22: -8.5737613035,
    26: -10.1072777044,
}
EXACT_CASES = [
    pytest.param(case, id=case.name, marks=[pytest.mark.slow] * (case.system.sites > 18))
    for case in cases("fermions")
    if case.system.sites <= 22
]


def check(labels, system, particles, potential):
    levels, _, pairs = fermion_spectrum(system, particles, potential)
    assert labels["status"][0] == Status.DONE
    assert labels["particles"][0] == particles
    slack = 1e-14 * np.abs(levels).max()
    assert abs(labels["energy"][0] - levels[0]) <= labels["energy_error"][0] + slack
    np.testing.assert_allclose(labels["density_correlations"][0], pairs, rtol=0, atol=1e-7)
    np.testing.assert_allclose(labels["density"][0], pairs.diagonal(), rtol=0, atol=1e-7)


@pytest.mark.ranks(1, 2, 3)
@pytest.mark.parametrize("case", EXACT_CASES)
def test_reference_cases(comm, case):
    labels = solve_shared(comm, case.system, inputs=case.inputs)
    for name, expected in case.expected.items():
        allowed = case.tolerances[name] + (0 if name == "energy" else 1e-7)
        np.testing.assert_allclose(labels[name][0], expected, rtol=0, atol=allowed)


@pytest.mark.ranks(1, 2, 3)
@pytest.mark.parametrize(
    "sites", [pytest.param(n, marks=[pytest.mark.slow] * (n > 18)) for n in BETHE]
)
def test_bethe_ansatz(comm, sites):
    labels = solve_shared(comm, Fermions(sites=sites, interaction=2.0), inputs=np.zeros(sites))
    assert labels["energy"][0] == pytest.approx(BETHE[sites], abs=1e-10)
    np.testing.assert_allclose(labels["density"], 0.5, rtol=0, atol=1e-7)


@given(
    ring=st.sampled_from([(3, 1), (3, 2), (6, 4), (8, 4), (10, 4), (10, 5), (11, 3), (11, 8)]),
    interaction=st.sampled_from([-3.0, 0.0, 1.0, 4.0, 50.0]),
    hopping=st.sampled_from([0.1, 1.0, 30.0]),
    disorder=st.sampled_from([0.5, 5.0, 1e3]),
    seed=st.integers(0, 1000),
)
def test_any_ring_equals_jordan_wigner(ring, interaction, hopping, disorder, seed):
    sites, particles = ring
    system = Fermions(
        sites=sites,
        particles=particles,
        interaction=interaction,
        hopping=hopping,
        disorder=disorder,
    )
    labels = solve(system, samples=1, seed=seed, method="ed")
    check(labels, system, particles, labels["potential"][0])


@pytest.mark.ranks(1, 2, 3)
@pytest.mark.parametrize(("sites", "particles"), [(8, 4), (10, 4), (10, 5)])
def test_wavefunction_is_in_basis_order_with_its_largest_amplitude_positive(comm, sites, particles):
    system = Fermions(sites=sites, particles=particles, interaction=2.0)
    labels = solve_shared(comm, system, samples=2, wavefunction=True)
    for potential, found in zip(labels["potential"], labels["wavefunction"], strict=True):
        _, state, _ = fermion_spectrum(system, particles, potential)
        state *= np.sign(state[np.abs(state).argmax()])
        np.testing.assert_allclose(found, state, rtol=0, atol=1e-7)


@pytest.mark.ranks(1, 2)
@pytest.mark.parametrize("sites", [7, 11])
def test_an_odd_ring_takes_the_sector_of_lower_grand_energy(comm, sites):
    system = Fermions(sites=sites, interaction=4.0)
    potentials = system.draw(0, 0, 2)["potential"] + [[1.5], [-1.5]]
    labels = solve_shared(comm, system, inputs=potentials, wavefunction=True)
    assert labels["particles"].tolist() == list(system.sectors)
    for row, potential in enumerate(potentials):
        grand = {n: fermion_spectrum(system, n, potential)[0][0] - 4 * n for n in system.sectors}
        one = {name: values[row:] for name, values in labels.items()}
        check(one, system, min(grand, key=grand.get), potential)


def test_a_tie_between_sectors_is_degenerate():
    system, potential = Fermions(sites=5, interaction=1.0), np.array([0.3, -0.1, 0.4, 0.0, -0.5])
    fewer, more = (
        solve(Fermions(sites=5, interaction=1.0, particles=n), inputs=potential) for n in (2, 3)
    )
    level = 1.0 - (more["energy"][0] - fewer["energy"][0])
    assert solve(system, inputs=potential + level)["status"][0] == Status.DEGENERATE


@pytest.mark.ranks(1, 2, 3)
@pytest.mark.parametrize("sites", [8, 12])
@pytest.mark.parametrize("name", ["zero", "cosine"])
def test_a_degenerate_state_has_an_energy_and_no_density(comm, sites, name):
    system, potential = Fermions(sites=sites, interaction=2.0), structured_potential(name, sites)
    labels = solve_shared(comm, system, inputs=potential, wavefunction=True, tolerance=1e-3)
    levels = comm.bcast(None if comm.rank else fermion_spectrum(system, sites // 2, potential)[0])
    assert levels[1] - levels[0] < 1e-12
    assert labels["status"][0] == Status.DEGENERATE
    assert labels["energy"][0] == pytest.approx(levels[0], abs=1e-10)
    for label in ("density", "density_correlations", "wavefunction"):
        assert np.isnan(labels[label]).all()


@pytest.mark.ranks(1, 2)
@pytest.mark.parametrize("sites", [8, 10])
@pytest.mark.parametrize("splitting", [1e-2, 1e-4, 1e-6])
def test_a_nearly_degenerate_state_meets_the_tolerance(comm, sites, splitting):
    system = Fermions(sites=sites, particles=4, interaction=2.0)
    potential = splitting * np.random.default_rng(4).normal(size=sites)
    check(solve_shared(comm, system, inputs=potential), system, 4, potential)


def test_a_hidden_charge_order_is_found():
    """The two orders barely tunnel, and the start vector is almost an eigenvector of both."""
    system = Fermions(sites=10, interaction=40.0)
    potential = structured_potential("staggered", 10, 1e-9)
    labels = solve(system, inputs=potential)
    assert abs(labels["density"][0, 0] - 0.5) > 1e-5
    check(labels, system, 5, potential)


@pytest.mark.parametrize("sites", [8, 12])
@pytest.mark.parametrize("height", [1e10, 1e30])
def test_a_hard_wall_leaves_an_open_chain(sites, height):
    potential = np.r_[np.random.default_rng(5).random(sites - 1), height]
    chain = np.diag(potential[:-1]) - np.eye(sites - 1, k=1) - np.eye(sites - 1, k=-1)
    levels, orbitals = np.linalg.eigh(chain)
    labels = solve(Fermions(sites=sites, interaction=0.0), inputs=potential, method="ed")
    assert labels["energy"][0] == pytest.approx(levels[: sites // 2].sum(), abs=1e-9)
    density = (orbitals[:, : sites // 2] ** 2).sum(axis=1)
    np.testing.assert_allclose(labels["density"][0], np.r_[density, 0], rtol=0, atol=1e-7)


@pytest.mark.ranks(1, 3)
@pytest.mark.parametrize("particles", [0, 5])
def test_an_empty_or_a_full_ring(comm, particles):
    system = Fermions(sites=5, particles=particles, interaction=2.0)
    labels = solve_shared(comm, system, samples=1)
    check(labels, system, particles, labels["potential"][0])


@pytest.mark.parametrize("sites", [8, 10, 12])
def test_the_tightest_tolerance_is_reached(sites):
    system = Fermions(sites=sites, interaction=1.0, disorder=2.0)
    labels = solve(system, samples=1, tolerance=1e-12)
    pairs = fermion_spectrum(system, sites // 2, labels["potential"][0])[2]
    np.testing.assert_allclose(labels["density_correlations"][0], pairs, rtol=0, atol=1e-12)


@pytest.mark.slow
@pytest.mark.ranks(2)
def test_28_free_sites_fill_the_lowest_orbitals(comm):
    labels = solve_shared(comm, Fermions(sites=28, interaction=0.0), samples=1)
    ring = np.roll(np.eye(28), 1, axis=0)
    levels, orbitals = np.linalg.eigh(np.diag(labels["potential"][0]) - ring - ring.T)
    assert labels["energy"][0] == pytest.approx(levels[:14].sum(), abs=1e-10)
    density = (orbitals[:, :14] ** 2).sum(axis=1)
    np.testing.assert_allclose(labels["density"][0], density, rtol=0, atol=1e-7)
