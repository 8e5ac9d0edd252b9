"""The compiled pieces against plain dense algebra."""

from functools import reduce

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from solvers import Fermions
from solvers.dmrg.blas import gemm, view
from solvers.dmrg.chain import Chain
from solvers.dmrg.measurement import State
from solvers.dmrg.models import particle_terms
from solvers.dmrg.mpo import Mpo
from solvers.dmrg.optimisation import Effort
from solvers.dmrg.order import bond_matrix, cuts, narrow_orders
from solvers.dmrg.start import thermal_bases
from solvers.dmrg.terms import NO_CHARGE, PARITY, Local, Terms
from solvers.dmrg.truncation import truncate
from solvers.systems.charged import Particles
from solvers.systems.lattice import Lattice

seeded = settings(derandomize=True, deadline=None, max_examples=25)
seeds = st.integers(0, 2**32 - 1)

MATRICES = {
    Local.LOWER: np.array([[0.0, 1], [0, 0]]),
    Local.RAISE: np.array([[0.0, 0], [1, 0]]),
    Local.FLIP: np.array([[0.0, 1], [1, 0]]),
    Local.POLARISATION: np.diag([-0.5, 0.5]),
}


def placed(terms, site, operator):
    """Site 0 is the highest bit. A fermion's string runs over the sites before its own."""
    string = np.diag([1.0, -1.0] if terms.between(operator) == Local.SIGN else [1.0, 1.0])
    return reduce(
        np.kron, [*[string] * site, MATRICES[operator], np.eye(1 << terms.sites - site - 1)]
    )


def product(terms, first, second):
    """Two operators in normal order."""
    first, second = sorted([first, second], key=lambda factor: factor[1] != Local.RAISE)
    return placed(terms, *first) @ placed(terms, *second)


def dense_states(terms):
    matrix = sum(strength * product(terms, a, b) for strength, a, b in terms.pairs)
    for operator, weights in terms.singles.items():
        matrix += sum(weight * placed(terms, i, operator) for i, weight in enumerate(weights))
    sector = np.bitwise_count(np.arange(1 << terms.sites)) % terms.modulus == terms.charge
    levels, vectors = np.linalg.eigh(matrix[np.ix_(sector, sector)])
    return levels, np.eye(len(sector))[:, sector] @ vectors[:, 0]


def random_terms(random, sites, kind):
    pairs, singles = [], {Local.POLARISATION: random.normal(size=sites)}
    for k in range(2 * sites):
        i, j = (k, k + 1) if k < sites - 1 else random.choice(sites, 2, replace=False).tolist()
        pairs.append((random.normal(), (i, Local.POLARISATION), (j, Local.POLARISATION)))
        hop = random.normal()
        if kind in ("bosons", "fermions"):
            pairs += [(hop, (a, Local.RAISE), (b, Local.LOWER)) for a, b in ((i, j), (j, i))]
        else:
            pairs.append((hop, (i, Local.FLIP), (j, Local.FLIP)))
    if kind == "no charge":
        singles[Local.FLIP] = random.normal(size=sites)
    modulus = {"no charge": NO_CHARGE, "parity": PARITY}.get(kind, sites + 2)
    return Terms(singles, pairs, sites // 2 % modulus, modulus, 1.0, fermionic=kind == "fermions")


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
@given(st.integers(3, 7), st.sampled_from(["no charge", "parity", "bosons", "fermions"]), seeds)
def test_any_terms_in_any_order_give_the_dense_levels_and_expectations(sites, kind, seed):
    random = np.random.default_rng(seed)
    terms, order = random_terms(random, sites, kind), random.permutation(sites)
    levels, vector = dense_states(terms)
    chain = Chain(Mpo(terms, order), 2, thermal_bases(terms, order, 0.5))
    effort = Effort(1e-16, 100, np.array([0.5, 0.5]), False, residual=1e-11)
    for _ in range(4):
        chain.sweep(effort)
    bonds = np.array([(a[0], b[0]) for _, a, b in terms.pairs[:4]])
    others = {"no charge": [], "parity": [(Local.FLIP,) * 2]}.get(
        kind, [(Local.RAISE, Local.LOWER)]
    )
    for dtype, accuracy in (np.float64, 1e-9), (np.float32, 1e-6):  # and from either end
        np.testing.assert_allclose(chain.sweep(effort).energies, levels[:2], atol=1e-10)
        state = State(chain, dtype)
        for operator in terms.singles:
            means = [vector @ placed(terms, i, operator) @ vector for i in range(sites)]
            np.testing.assert_allclose(state.means(operator), means, atol=1e-9)
        for first, second in (Local.POLARISATION,) * 2, *others:
            for wanted in None, bonds:
                ends = np.column_stack(np.triu_indices(sites, 1)) if wanted is None else bonds
                exact = [vector @ product(terms, (i, first), (j, second)) @ vector for i, j in ends]
                found = state.pairs(first, second, bonds=wanted)[*ends.T]
                np.testing.assert_allclose(found, exact, atol=accuracy, rtol=0)


def test_the_start_holds_the_boltzmann_weights():
    system = Fermions(sites=8, interaction=0.7, particles=3)
    hamiltonian = system.hamiltonian(system.draw(1, 0, 1))[0]
    terms, order = particle_terms(Particles.of(hamiltonian), system.bonds, 3, True), np.arange(8)
    amplitudes = {0: np.ones((1, 1))}
    for basis in thermal_bases(terms, order, 0.5):  # by charge: (states, arrangements of the block)
        size, grown = next(iter(amplitudes.values())).shape[1], {}
        for q in np.flatnonzero(basis.dims):
            empty, filled = (amplitudes.get(k, np.zeros((0, size))) for k in (q, q - 1))
            rows = basis.data[basis.starts[q] : basis.starts[q + 1]].reshape(basis.dims[q], -1)
            grown[q] = np.c_[rows[:, : len(empty)] @ empty, rows[:, len(empty) :] @ filled]
        amplitudes = grown
    filled = (np.arange(64)[:, None] >> np.arange(6) & 1)[:, ::-1]  # sites 2 to 7
    potential = system.draw(1, 0, 1)["potential"][0, 2:]
    energies = filled @ potential + 0.7 * (filled[:, 1:] * filled[:, :-1]).sum(axis=1)
    states = np.concatenate(list(amplitudes.values()))
    np.testing.assert_allclose(states @ states.T, np.eye(len(states)), atol=1e-12)
    assert np.count_nonzero(states, axis=1).max() == 6
    for state in states:
        ratios = (state**2 * np.exp(energies / 0.5))[state > 0]
        np.testing.assert_allclose(ratios, ratios[0], rtol=1e-4)


@seeded
@given(st.sampled_from([1e-5, 1e-8, 1e-11]), st.sampled_from([20, 1000]), seeds)
def test_truncation_is_orthonormal_honest_and_nearly_optimal(cutoff, most, seed):
    random, wide = np.random.default_rng(seed), np.array([40, 0, 60])
    spectra = [0.2 * np.exp(-32 * np.arange(size) / 60) for size in wide]
    rotations = [np.linalg.qr(random.normal(size=(size, size)))[0] for size in wide]
    sectors = [u * weights @ u.T for u, weights in zip(rotations, spectra, strict=True)]
    basis, _, reported = truncate(np.concatenate([x.ravel() for x in sectors]), wide, cutoff, most)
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


@pytest.mark.parametrize(
    "lattice, widest",
    [
        (Lattice("ring", (50,)), 2),
        (Lattice("ring", (50,), far_range=2), 6),
        (Lattice("ring", (50,), far_range=10), 14),
        (Lattice("ring", (50,), far_range=25), 7),
        (Lattice.of("square:4x12:open"), 5),
        (Lattice.of("square:10x4:cylinder"), 6),
    ],
    ids=str,
)
def test_orders_are_narrow_however_the_sites_are_numbered(lattice, widest):
    sites = lattice.sites
    weights = 1.0 * (
        bond_matrix(sites, np.random.default_rng(0).permutation(sites)[lattice.bonds], 1.0) > 0
    )
    orders = narrow_orders(weights)
    first, second = next(orders), next(orders)
    assert sorted(first) == sorted(second) == list(range(sites))
    assert cuts(first, weights).max() <= widest
    assert (first != second).any()


def test_half_a_ring_stays_together_at_no_cost():
    weights = bond_matrix(21, Lattice.of("ring:21").bonds, 1.0)
    order = next(narrow_orders(weights, first=10))
    assert order[:10].max() == 9 and cuts(order, weights).max() == 2
