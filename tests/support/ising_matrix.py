"""The Ising ring as a plain dense matrix: the oracle for Monte Carlo on small rings."""

import numpy as np

from tests.support.spins import configurations


def hamiltonian(system, couplings, hops=None):
    """`hops[k, j]` scales the element that flips spin j of state k."""
    spins = configurations(system.sites)
    matrix = np.diag(-(spins[:, system.bonds].prod(axis=2) @ couplings))
    states = np.arange(len(spins))[:, None]
    matrix[states, states ^ 1 << np.arange(system.sites)] = -system.field * (
        1 if hops is None else hops
    )
    return matrix


def even_sector(matrix):
    half = len(matrix) // 2
    return matrix[:half, :half] + matrix[:half, : half - 1 : -1]


def ground_energies(system, inputs):
    return np.array(
        [
            np.linalg.eigvalsh(even_sector(hamiltonian(system, couplings)))[0]
            for couplings in system.bond_couplings(inputs)
        ]
    )
