"""Exact values at large sizes, in plain numpy and scipy. They share no code with the solvers."""

from itertools import combinations

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import eigsh

FAINT = 1e-9
"""Couplings below this count as cut. They keep a solver from seeing that a ring falls apart."""


def coupling_matrix(sites, bonds, couplings):
    matrix = np.zeros((sites, sites))
    np.add.at(matrix, tuple(bonds.T), couplings)
    return np.where(np.abs(matrix + matrix.T) > FAINT, matrix + matrix.T, 0.0)


def pieces(matrix):
    """The coupling matrices of the connected pieces."""
    count, piece = connected_components(matrix != 0)
    return [matrix[np.ix_(piece == k, piece == k)] for k in range(count)]


def is_chain(matrix):
    return (matrix != 0).sum(axis=1).max() <= 2


def ising_energy(matrix, field):
    """The ground energy of a graph whose pieces are each a chain, a ring or small."""
    return sum(
        _chain_energy(piece, field) if is_chain(piece) else _small_energy(piece, field)
        for piece in pieces(matrix)
    )


def _chain_energy(matrix, field):
    """Free fermions. A frustrated ring pays for one mode when |∏J| exceeds Γ^N."""
    path = [int(np.argmin((matrix != 0).sum(axis=1)))]
    while len(path) < len(matrix):
        path.append(next(j for j in np.flatnonzero(matrix[path[-1]]) if j not in path[-2:]))
    couplings = matrix[path, np.roll(path, -1)]
    couplings[-1] *= len(path) > 2
    cyclic = np.roll(np.diag(couplings), 1, axis=1)
    cyclic[-1] *= -1
    modes = np.linalg.svd(field * np.eye(len(path)) - cyclic, compute_uv=False)
    frustrated = np.prod(np.sign(couplings)) < 0 and np.log(np.abs(couplings) / field).sum() > 0
    return -modes.sum() + 2 * modes[-1] * frustrated


def _small_energy(matrix, field):
    """In the Z basis with the last spin held up, which is the flip-even sector."""
    states = np.arange(1 << len(matrix) - 1)
    spins = 1.0 - 2 * (states[:, None] >> np.arange(len(matrix)) & 1)
    masks = [*(1 << np.arange(len(matrix) - 1)), states[-1]]
    places = (np.tile(states, len(masks)), np.concatenate([states ^ mask for mask in masks]))
    flips = sparse.csr_array((np.full(len(places[0]), -field), places))
    hamiltonian = flips + sparse.diags_array(-0.5 * ((spins @ matrix) * spins).sum(axis=1))
    return _lowest(hamiltonian)[0]


def _lowest(hamiltonian):
    if hamiltonian.shape[0] <= 256:
        values, vectors = np.linalg.eigh(hamiltonian.toarray())
    else:
        start = np.ones(hamiltonian.shape[0])
        values, vectors = eigsh(hamiltonian, 1, which="SA", v0=start, ncv=48, maxiter=10**5)
    return values[0], vectors[:, 0]


def slater(potential, particles):
    """The energy and ⟨n_i n_j⟩ of free fermions on a ring with unit hopping, by Wick's theorem."""
    hops = np.roll(np.eye(len(potential)), 1, axis=0)
    levels, orbitals = np.linalg.eigh(np.diag(potential) - hops - hops.T)
    green = orbitals[:, :particles] @ orbitals[:, :particles].T
    density = green.diagonal()
    return levels[:particles].sum(), np.outer(density, density) - green**2 + np.diag(density)


def walled(potential, particles, interaction, walls):
    """The same for interacting fermions, when the sites `walls` are too high to enter.

    The stretches between walls are diagonalised at every filling, and the particles are shared
    out among them by dynamic programming. The error is of the order of t²/(a wall's height).
    """
    sites = len(potential)
    best = {0: (0.0, [])}
    for start, stop in zip(walls, [*walls[1:], walls[0] + sites], strict=True):
        stretch = np.arange(start + 1, stop) % sites
        states = [_open_chain(potential[stretch], n, interaction) for n in range(len(stretch) + 1)]
        options = [
            (held + n, total + energy, [*parts, (stretch, pairs)])
            for held, (total, parts) in best.items()
            for n, (energy, pairs) in enumerate(states)
        ]
        best = {n: (total, parts) for n, total, parts in sorted(options, key=lambda x: -x[1])}
    energy, parts = best[particles]
    density = np.zeros(sites)
    for stretch, pairs in parts:
        density[stretch] = pairs.diagonal()
    correlations = np.outer(density, density)
    for stretch, pairs in parts:
        correlations[np.ix_(stretch, stretch)] = pairs
    return energy, correlations


def _open_chain(potential, particles, interaction):
    places = list(combinations(range(len(potential)), particles))
    states = np.sort([sum(1 << i for i in place) for place in places])
    filled = states[:, None] >> np.arange(len(potential)) & 1
    source, bond = np.nonzero(filled[:, 1:] != filled[:, :-1])
    target = np.searchsorted(states, states[source] ^ 3 << bond)
    hops = sparse.csr_array((-np.ones(len(source)), (source, target)), (len(states),) * 2)
    diagonal = filled @ potential + interaction * (filled[:, 1:] * filled[:, :-1]).sum(axis=1)
    energy, vector = _lowest(hops + sparse.diags_array(diagonal))
    return energy, filled.T * vector**2 @ filled
