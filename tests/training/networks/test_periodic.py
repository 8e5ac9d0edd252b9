import itertools

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from solvers import Ising, QuenchedError, Speckle
from tests.support.models import energies, random_network
from training.networks import cavity
from training.networks.fractions import FREQUENCIES, fractions
from training.networks.loops import LOOP_LENGTHS, directed_couplings, directions, loop_sums


def signed_ring(sites, far_range):
    assume(far_range is None or far_range % sites)
    return Ising(sites=sites, far_range=far_range, field=0.6, coupling_range=(-1, 1))


RINGS = st.builds(signed_ring, st.integers(3, 24), st.sampled_from([None, 2, 3, 10]))


@given(RINGS, st.integers(0, 99))
def test_ising_energy_has_the_symmetries_of_the_ring(system, seed):
    network, inputs = random_network("periodic", system), system.draw(seed, 0, 2)
    steps = dict(zip(system.input_names, (1, system.far_range), strict=False))
    spins = np.random.default_rng(seed).choice([-1, 1], system.sites)
    site = np.arange(system.sites)
    images = [
        {name: np.roll(values, seed + 1, axis=1) for name, values in inputs.items()},
        {name: inputs[name][:, (-site - step) % system.sites] for name, step in steps.items()},
        {name: inputs[name] * spins * np.roll(spins, -step) for name, step in steps.items()},
    ]
    original = energies(network, inputs, system)
    assert abs(original[0] - original[1]) > 1e-4
    for image in images:
        np.testing.assert_allclose(energies(network, image, system), original, atol=3e-6)


@pytest.mark.parametrize("system", [Ising.setup(2, 4), Ising.setup(4, 30)])
def test_frustrating_a_loop_changes_the_energy(system):
    network = random_network("periodic", system)
    inputs = {name: np.full((2, system.sites), 0.5) for name in system.input_names}
    inputs["couplings"][1, 0] *= -1
    assert np.ptp(energies(network, inputs, system)) > 1e-4


def test_bonds_that_coincide_count_by_their_sum():
    system = Ising.setup(5, 20)
    network, inputs = random_network("periodic", system), system.draw(0, 0, 3)
    far = inputs["far_couplings"]
    moved = {**inputs, "far_couplings": np.c_[far[:, :10] + far[:, 10:], np.zeros((3, 10))]}
    np.testing.assert_allclose(*(energies(network, x, system) for x in (inputs, moved)))


@pytest.mark.parametrize(("sites", "far_range"), [(5, 2), (6, 3), (7, 6), (8, 3)])
def test_loop_sums_equal_an_enumeration_of_all_cycles(sites, far_range):
    system = Ising(sites=sites, far_range=far_range, field=1, coupling_range=(-1, 1))
    inputs, matrix = system.draw(0, 0, 1), np.zeros((sites, sites))
    np.add.at(matrix, tuple(system.bonds.T), system.bond_couplings(inputs)[0])
    matrix += matrix.T
    steps = directions(sites, far_range)
    found = loop_sums(directed_couplings(np.stack(list(inputs.values()), 1), far_range), steps)
    for (direction, step), (index, length) in itertools.product(
        enumerate(steps), enumerate(LOOP_LENGTHS)
    ):
        bond = (2, (2 + step) % sites)
        rests = itertools.permutations(set(range(sites)) - set(bond), length - 2)
        cycles = [[*bond, *rest] for rest in rests]
        expected = sum(matrix[cycle, np.roll(cycle, 1)].prod() for cycle in cycles)
        assert found[0, direction, 2, index] == pytest.approx(expected, abs=1e-12)


def test_fractions_multiply_to_the_free_fermion_determinant():
    bonds = Ising.setup(1, 30).draw(0, 0, 1)["couplings"] / 0.5
    bonds[0, -1] = 0  # an open chain, on which the recursion is exact
    found = fractions(directed_couplings(bonds[:, None], None), 30, strongest=2).sum(2)[0]
    matrix = np.eye(30) - np.diag(bonds[0, :-1], 1)
    for index, w in enumerate(np.geomspace(2e-3, 16, FREQUENCIES)):
        exact = np.linalg.slogdet(matrix.T @ matrix + w * np.eye(30))[1] - 30 * np.log1p(w)
        np.testing.assert_allclose(found[:, index], exact, rtol=2e-4)


@pytest.mark.parametrize("system", [Ising.setup(1, 333), Ising.setup(5, 777), Speckle(length=99)])
def test_windows_give_the_energy_of_the_whole_ring(system, monkeypatch):
    network, inputs = random_network("periodic", system), system.draw(0, 0, 2)
    whole, widths, features = energies(network, inputs, system), [], network.features
    monkeypatch.setattr(cavity, "_WINDOW_SITES", 20)
    network.features = lambda grid, system: widths.append(grid.shape[-1]) or features(grid, system)
    np.testing.assert_allclose(energies(network, inputs, system), whole, rtol=1e-6)
    assert len(widths) > 1
    assert max(widths) < 0.7 * system.size


@given(st.sampled_from([1, 7, 12.5, 20]), st.integers(1, 1000))
def test_speckle_energy_has_the_symmetries_of_the_fine_grid(length, shift):
    system = Speckle(length=length)
    network, potential = random_network("periodic", system), system.draw(shift, 0, 1)["potential"]
    images = np.concatenate([potential, np.roll(potential, shift), potential[:, ::-1]])
    assert np.ptp(energies(network, {"potential": images}, system)) < 1e-6


def test_training_refuses_a_rough_potential_unless_the_grid_is_fine_enough():
    system = Speckle(length=20)
    network, potential = random_network("periodic", system), system.draw(0, 0, 2)["potential"]
    assert np.isfinite(network.describe({"potential": potential.round(1)}, system)).all()
    # On the coarse grid this ripple would look like a constant.
    potential[1] += 3 * np.cos(2 * np.pi * 80 * np.arange(1024) / 1024)
    with pytest.raises(QuenchedError, match="too rough"):
        network.describe({"potential": potential}, system)
    finer = random_network("periodic", system, bandwidth=4)
    assert np.isfinite(finer.describe({"potential": potential}, system)).all()
