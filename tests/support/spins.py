"""Every label of an Ising instance on any graph, by brute force on up to about 11 sites.

H = −Σ J_b Z_i Z_j − Σ Γ_i X_i − Σ h_i Z_i. Bit j of a basis state is set when spin j is down.
This shares no code with the solvers.
"""

from fractions import Fraction

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.csgraph import connected_components
from scipy.special import entr

_CLOSE = 1e-5
"""Levels this close to the lowest, relative to H, are told apart in exact arithmetic."""
_BITS = 160


def configurations(sites):
    """Row k holds the spins of basis state k."""
    return (1 - 2 * (np.arange(2**sites)[:, None] >> np.arange(sites) & 1)).astype(np.int8)


def matrix(bonds, couplings, fields, z_fields):
    """H on all 2^N states, as a sparse matrix."""
    spins = configurations(len(fields))
    diagonal = spins[:, bonds].prod(axis=2) @ couplings + spins @ z_fields
    flips = (field * _flip(len(fields), [site]) for site, field in enumerate(fields))
    return -sum(flips, sparse.diags_array(diagonal)).tocsr()


def brute_force(bonds, couplings, fields, z_fields=None):
    """All labels by name, with `wavefunction`. `even_gap` is there only without z fields.

    A cluster without z fields has a flip parity of its own, and the state has that of the ground
    state in each: even, unless an odd number of its fields is negative. `even_gap` is within the
    ground state's total parity. `state_gap` is the gap among states with all those parities:
    the state is good to about 1e-9 + 1e-20/state_gap, and means nothing where that is zero.
    Its amplitudes are positive, but for a factor −1 for each down spin in a negative field.
    """
    bonds, couplings = np.reshape(bonds, (-1, 2)).astype(int), np.asarray(couplings, float)
    fields, sites = np.asarray(fields, float), len(fields)
    z_fields = np.zeros(sites) if z_fields is None else np.asarray(z_fields, float)
    terms = (bonds, couplings, fields, z_fields)
    hamiltonian, spins = matrix(*terms), configurations(sites).astype(float)
    free = [part for part in _clusters(sites, bonds, couplings) if not z_fields[part].any()]
    state, state_gap = _ground_state(terms, hamiltonian, _sector(fields, free))
    levels = np.linalg.eigvalsh(hamiltonian.toarray())
    pairs = (spins.T * state**2) @ spins
    schmidt = np.linalg.svd(state.reshape(-1, 1 << sites // 2), compute_uv=False)
    signs = spins[:, fields < 0].prod(axis=1)
    labels = {
        "energy": levels[0],
        "gap": levels[1] - levels[0],
        "x_magnetisation": np.array([state @ _flip(sites, [i]) @ state for i in range(sites)]),
        "z_magnetisation": state**2 @ spins,
        "zz_correlations": pairs,
        "bond_correlations": pairs[bonds[:, 0], bonds[:, 1]],
        "magnetisation_squared": pairs.mean(),
        "overlap_squared": (pairs**2).mean(),
        "entanglement": entr(schmidt**2).sum(),
        "wavefunction": state * np.sign(state @ signs),
        "state_gap": state_gap,
    }
    if sites > 1 and not z_fields.any():
        even = _sector(fields, [np.arange(sites)])
        labels["even_gap"] = np.diff(np.linalg.eigvalsh((even.T @ hamiltonian @ even).toarray()))[0]
    return labels


def random_graph(random, sites, density=0.35):
    """Bonds of uneven degree, in any order and direction. Some repeat, and sites may be lone."""
    pairs = np.transpose(np.triu_indices(sites, 1))
    appeal = random.exponential(size=sites)[pairs].prod(axis=1)
    count = max(1, random.binomial(len(pairs), density))
    return random.permuted(random.choice(pairs, count, p=appeal / appeal.sum()), axis=1)


def _flip(sites, flipped):
    states = np.arange(2**sites)
    mask = sum(1 << int(site) for site in flipped)
    return sparse.csr_array((np.ones(len(states)), (states, states ^ mask)))


def _clusters(sites, bonds, couplings):
    joined = np.zeros((sites, sites))
    np.add.at(joined, tuple(bonds.T), couplings)
    count, cluster = connected_components(joined + joined.T != 0)
    return [np.flatnonzero(cluster == number) for number in range(count)]


def _sector(fields, parts):
    """Orthonormal columns with the ground state's parity under a flip of each part."""
    sites = len(fields)
    last_spins = configurations(sites)[:, [part[-1] for part in parts]]
    columns = sparse.eye_array(2**sites, format="csr")[:, (last_spins > 0).all(axis=1)]
    for part in parts:
        parity = (-1) ** np.sum(fields[part] < 0)
        columns = (columns + parity * _flip(sites, part) @ columns) / np.sqrt(2)
    return columns


def _ground_state(terms, hamiltonian, sector):
    levels, vectors = np.linalg.eigh((sector.T @ hamiltonian @ sector).toarray())
    close = sector @ vectors[:, levels - levels[0] <= _CLOSE * np.abs(levels).max()]
    if close.shape[1] == 1:
        return close[:, 0], levels[1] - levels[0] if len(levels) > 1 else np.inf
    levels, mixing = linalg.eigh(_projected(terms, close, levels[0]), close.T @ close)
    return close @ mixing[:, 0], levels[1] - levels[0]


def _projected(terms, vectors, energy):
    """H − energy among the vectors, with H·vector in integers of unlimited length."""
    fixed = np.vectorize(lambda value: round(Fraction(value) * 2**_BITS), otypes=[object])
    bonds, couplings, fields, z_fields = terms
    spins, states = configurations(len(fields)).astype(object), np.arange(len(vectors))
    diagonal = spins[:, bonds].prod(axis=2) @ fixed(couplings) + spins @ fixed(z_fields)
    exact = fixed(vectors)
    image = -(diagonal + fixed([energy]))[:, None] * exact
    for site, field in enumerate(fixed(fields)):
        image -= field * exact[states ^ 1 << site]
    return vectors.T @ (image / 4**_BITS).astype(float)
