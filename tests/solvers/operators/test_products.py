"""The kernels against the sum of their plain moves, and those against independent matrices."""

import numpy as np
import pytest

from solvers import Fermions
from solvers.operators import share as share_module
from solvers.operators.fermions import FermionSector, basis, leading_sign
from solvers.operators.hopping_tiles import HoppingOperator
from solvers.operators.ising import alignments
from solvers.operators.ising_tiles import IsingOperator
from solvers.operators.share import Share
from solvers.operators.two_colours import TwoColours
from tests.support.ed import fermion_matrix
from tests.support.spins import random_graph

SECTORS = [(9, None), (10, None), (14, None), (4, 2), (10, 5), (12, 6), (13, 6), (20, 2), (15, 13)]
SECTORS += [(6, "flip"), (12, "flip"), (16, "flip")]


def operator_of(sites, particles, ranks):
    if particles is None:
        operator = IsingOperator(sites, ranks)
        operator.load(np.random.default_rng(4).normal(size=sites) * (np.arange(sites) != 7), 0.7)
        return operator
    random, flip = np.random.default_rng(5), particles == "flip"
    pairs = np.unique(np.sort(random_graph(random, sites)), axis=0)
    operator = HoppingOperator(sites, pairs, sites // 2 if flip else particles, not flip, flip)
    operator.load(random.normal(size=len(pairs)), 0.7, -1)
    return operator


@pytest.mark.ranks(1, 2, 3)
@pytest.mark.parametrize(("sites", "particles"), SECTORS)
@pytest.mark.parametrize("one_node", [True, False])
def test_product_equals_the_sparse_matrix(comm, monkeypatch, tmp_path, sites, particles, one_node):
    if not one_node and comm.rank:  # as if the first rank's memory were on another node
        monkeypatch.setattr(np, "memmap", lambda *_, **__: (tmp_path / "absent").open())
    monkeypatch.setattr(share_module, "_CHUNK", 300)  # several rounds of messages
    share = Share(operator_of(sites, particles, comm.size), comm)
    x, diagonal = np.random.default_rng(0).normal(size=(2, share.dimension))
    mine = slice(share.low, share.low + share.size)
    out = np.empty(share.size)
    quotient = share.multiply(diagonal[mine], x[mine], out)
    expected = share.matrix() @ x + (diagonal * x)[mine]
    np.testing.assert_allclose(out, expected, atol=1e-13)
    assert quotient == pytest.approx(comm.allreduce(x[mine] @ expected) / (x @ x))
    assert comm.allreduce(share.size) == share.dimension
    assert share.size <= share.dimension / comm.size + np.diff(share.operator.offsets).max()


@pytest.mark.ranks(1, 3)
@pytest.mark.parametrize(("sites", "particles"), [(11, None), (12, 6)])
@pytest.mark.parametrize("driven", [True, False])
def test_relax_runs_its_recurrence(comm, sites, particles, driven):
    share = Share(operator_of(sites, particles, comm.size), comm)
    vectors = np.random.default_rng(1).random((4, share.dimension), np.float32)
    mine = slice(share.low, share.low + share.size)
    new, old, weight, source = vectors[:, mine].astype(float)
    steps = np.array([[0.0, 0.5, 0.1], [-0.3, 0.2, 0.2], [0.4, -0.1, 0.05]])
    for a, b, c in steps:
        moved = share.matrix() @ np.concatenate(comm.allgather(new)) / -0.7
        new, old = a * old + b * new + c * weight * (driven * source + moved), new
    sources = (vectors[3, mine] if driven else vectors[3, :0],) * 2
    found = share.relax(*vectors[:2, mine], (vectors[2, mine],) * 2, sources, steps)
    np.testing.assert_allclose(found, [new, old], atol=1e-5)


@pytest.mark.ranks(1, 2, 3)
@pytest.mark.parametrize(("spins", "last_field"), [(10, -0.4), (15, 0.0)])
@pytest.mark.parametrize("driven", [True, False])
def test_two_colours_take_turns(comm, spins, last_field, driven):
    random, operator = np.random.default_rng(1), IsingOperator(spins, comm.size)
    share = Share(operator, comm)
    colours = TwoColours(operator, share)
    assert colours.applies == (spins % 2 == 0)
    operator.load(np.append(random.random(spins - 1), last_field), 1.0)
    assert colours.applies
    states = np.arange(share.low, share.low + share.size)
    vector, weight, source = random.random((3, share.dimension), np.float32)[:, states].copy()
    expected, steps = vector.astype(float), np.array([[0.5, 0, 0.1], [-0.3, 0, 0.2], [0, 0, 0.1]])
    for turn, (a, _, c) in enumerate(steps):
        moved = -share.matrix() @ np.concatenate(comm.allgather(expected))
        due = (np.bitwise_count(states) + turn) % 2 == 1
        expected[due] = (a * expected + c * weight * (driven * source + moved))[due]
    spare = tuple(np.empty((2, share.size), np.float32))
    colours.relax(vector, weight, source if driven else source[:0], steps, spare)
    np.testing.assert_allclose(vector, expected, atol=1e-5)


@pytest.mark.parametrize("sites", [9, 13, 17])
def test_ising_diagonal_sums_every_bond(sites):
    random, operator = np.random.default_rng(2), IsingOperator(sites)
    bonds = np.sort(random_graph(random, sites))
    couplings = random.normal(size=len(bonds))
    states = operator.states(0, len(operator.offsets) - 1)
    out = np.empty(len(states))
    operator.diagonal(bonds, couplings, 0, out)
    np.testing.assert_allclose(out, -couplings @ alignments(states, bonds), atol=1e-13)


@pytest.mark.parametrize(("sites", "particles"), [(3, 2), (6, 3), (7, 4), (5, 0), (5, 5)])
def test_fermion_sector_equals_jordan_wigner(sites, particles):
    system = Fermions(sites=sites, interaction=1.5, hopping=0.7)
    random = np.random.default_rng(3)
    sector, potential = FermionSector(system, particles), random.normal(size=sites)
    matrix, filled = fermion_matrix(system, particles, potential)
    np.testing.assert_allclose(sector.hamiltonian(potential).toarray(), matrix, atol=1e-14)
    states = random.normal(size=(3, len(matrix)))
    states /= np.linalg.norm(states, axis=1, keepdims=True)
    energies = np.einsum("bs,st,bt->b", states, matrix, states)
    pairs = np.einsum("bs,si,sj->bij", states**2, filled, filled)
    np.testing.assert_allclose(sector.energy(states, potential), energies, atol=1e-14)
    np.testing.assert_allclose(sector.correlations(states), pairs, atol=1e-14)
    np.testing.assert_allclose(sector.density(states), pairs.diagonal(0, 1, 2), atol=1e-14)


def test_a_dilute_basis_is_built_without_the_whole_fock_space():
    assert basis(62, 61).tolist() == sorted(2**62 - 1 - 2**site for site in range(62))


def test_rounding_cannot_turn_the_sign_of_tied_amplitudes():
    states = np.array([[0.1, -0.7, 0.7 + 1e-9], [0.1, -0.7 - 1e-9, 0.7], [0.9, -0.1, 0.0]])
    assert leading_sign(states).ravel().tolist() == [-1, -1, 1]
