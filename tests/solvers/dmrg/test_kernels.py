"""The compiled pieces against plain dense algebra."""

from functools import reduce

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from solvers import Fermions, Ising
from solvers.dmrg.blas import gemm, view
from solvers.dmrg.chain import Chain, Effort
from solvers.dmrg.correlations import correlations
from solvers.dmrg.models import fermion_terms, ring_bonds
from solvers.dmrg.mpo import Local, Mpo, Terms
from solvers.dmrg.order import cuts, folded_order
from solvers.dmrg.truncation import truncate
from solvers.operators.fermions import FermionSector

seeded = settings(derandomize=True, deadline=None, max_examples=25)
seeds = st.integers(0, 2**32 - 1)

MATRICES = {
    Local.LOWER: np.array([[0.0, 1], [0, 0]]),
    Local.RAISE: np.array([[0.0, 0], [1, 0]]),
    Local.FLIP: np.array([[0.0, 1], [1, 0]]),
    Local.POLARISATION: np.diag([-0.5, 0.5]),
}


def dense_levels(terms):
    sites = len(terms.fields)

    def placed(site, operator):
        return reduce(
            np.kron, [MATRICES[operator] if i == site else np.eye(2) for i in range(sites)]
        )

    matrix = sum(field * placed(i, Local.POLARISATION) for i, field in enumerate(terms.fields))
    matrix += sum(strength * placed(*a) @ placed(*b) for strength, a, b in terms.pairs)
    sector = np.bitwise_count(np.arange(1 << sites)) % terms.modulus == terms.charge
    return np.linalg.eigvalsh(matrix[np.ix_(sector, sector)])


@seeded
@given(st.tuples(*[st.integers(0, 5)] * 3), st.booleans(), st.booleans(), seeds)
def test_gemm_on_any_views(shape, turn_a, turn_b, seed):
    rows, inner, columns = shape
    flats = np.random.default_rng(seed).standard_normal((3, 60))
    a = view(flats[0], 1, inner, rows, 7).T if turn_a else view(flats[0], 1, rows, inner, inner)
    b = (
        view(flats[1], 2, columns, inner, inner).T
        if turn_b
        else view(flats[1], 2, inner, columns, 6)
    )
    c = view(flats[2], 3, rows, columns, 8)
    expected = 2 * a @ b + 0.5 * c
    gemm(2.0, a, b, 0.5, c)
    np.testing.assert_allclose(c, expected, atol=1e-13)


@seeded
@given(st.integers(3, 7), st.booleans(), seeds)
def test_any_terms_in_any_order_give_the_dense_levels(sites, parity, seed):
    random = np.random.default_rng(seed)
    pairs = []
    for _ in range(2 * sites):
        i, j = random.choice(sites, 2, replace=False).tolist()
        pairs.append((random.normal(), (i, Local.POLARISATION), (j, Local.POLARISATION)))
        hop = random.normal()
        if parity:
            pairs.append((hop, (i, Local.FLIP), (j, Local.FLIP)))
        else:
            pairs += [(hop, (a, Local.RAISE), (b, Local.LOWER)) for a, b in ((i, j), (j, i))]
    modulus = 2 if parity else sites + 2
    terms = Terms(random.normal(size=sites), pairs, sites // 2 % modulus, modulus, 1.0, 0.0)
    chain = Chain(Mpo(terms, random.permutation(sites)), 2, 32)
    for _ in range(2):
        energies = chain.sweep(Effort(1e-16, 100, np.array([0.5, 0.5]), False)).energies
        np.testing.assert_allclose(energies, dense_levels(terms)[:2], atol=1e-10)


@pytest.mark.parametrize("dtype, accuracy", [(np.float64, 1e-10), (np.float32, 2e-7)])
def test_correlations_from_either_end(dtype, accuracy):
    system = Fermions(sites=9, interaction=3.0, particles=4)
    potential = system.draw(1, 0, 1)["potential"][0]
    sector = FermionSector(system, 4)
    state = np.linalg.eigh(sector.hamiltonian(potential).toarray())[1][:, 0]
    order = folded_order(9, ring_bonds(9))
    chain = Chain(Mpo(fermion_terms(system, potential, 4), order), 1, 64)
    for _ in range(2):
        chain.sweep(Effort(1e-17, 100, np.ones(1), False))
        expected = sector.correlations(state)[np.ix_(order, order)]
        np.testing.assert_allclose(correlations(chain, dtype), expected, atol=accuracy, rtol=0)


@seeded
@given(st.sampled_from([1e-5, 1e-8, 1e-11]), st.sampled_from([20, 1000]), seeds)
def test_truncation_is_orthonormal_honest_and_nearly_optimal(cutoff, most, seed):
    random, wide = np.random.default_rng(seed), np.array([40, 0, 60])
    spectra = [0.2 * np.exp(-32 * np.arange(size) / 60) for size in wide]
    rotations = [np.linalg.qr(random.normal(size=(size, size)))[0] for size in wide]
    sectors = [u * weights @ u.T for u, weights in zip(rotations, spectra, strict=True)]
    basis, reported = truncate(np.concatenate([x.ravel() for x in sectors]), wide, cutoff, most)
    lost = 0.0
    for q in (0, 2):
        rows = basis.data[basis.starts[q] : basis.starts[q + 1]].reshape(-1, wide[q])
        np.testing.assert_allclose(rows @ rows.T, np.eye(len(rows)), atol=1e-13)
        lost += np.trace(sectors[q]) - np.trace(rows @ sectors[q] @ rows.T)
    kept = basis.dims.sum()
    assert kept <= most
    assert reported <= cutoff or kept > most - 3
    assert reported == pytest.approx(lost, rel=0.15)
    assert lost < 2.5 * np.sort(np.concatenate(spectra))[:-kept].sum()


@pytest.mark.parametrize("far_range, widest", [(None, 2), (2, 6), (10, 14), (25, 7)])
def test_folding_keeps_the_cut_small(far_range, widest):
    bonds = Ising(sites=50, field=1.0, far_range=far_range).bonds
    order = folded_order(50, bonds)
    assert sorted(order) == list(range(50))
    assert cuts(order, bonds).max() <= widest
