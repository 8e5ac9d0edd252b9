"""The basis of spinless fermions, with the Hamiltonian and observables in it.

A basis state is the integer Σ n_i 2^i. It stands for c†_a c†_b … |0⟩ with a < b < …, and a state
vector lists the states of one particle number in ascending order.
"""

from __future__ import annotations

import numpy as np
from scipy import sparse

from solvers.operators.hopping import hops
from solvers.operators.matrix import move_matrix
from solvers.runtime.errors import QuenchedError
from solvers.systems import Fermions

MOST_SITES = 62
"""Basis states are signed 64-bit integers."""


def basis(sites: int, particles: int) -> np.ndarray:
    """The states of a particle number, in the order of a wave function.

    >>> [f"{state:03b}" for state in basis(3, 2)]
    ['011', '101', '110']
    """
    none = np.zeros(0, np.int64)
    by_count = {0: np.zeros(1, np.int64)}
    for site in range(sites):
        fewest = max(0, particles - (sites - site - 1))
        by_count = {
            count: np.r_[by_count.get(count, none), by_count.get(count - 1, none) | 1 << site]
            for count in range(fewest, min(particles, site + 1) + 1)
        }
    return by_count[particles]


def occupations(states: np.ndarray, sites: int) -> np.ndarray:
    """n_i of each state as floats, shape (states, sites)."""
    return (states[:, None] >> np.arange(sites) & 1).astype(np.float64)


def boundary_sign(particles: int) -> float:
    """The sign of the hop between the last site and the first, which passes all other fermions."""
    return 1.0 if particles % 2 else -1.0


def leading_sign(wavefunction: np.ndarray) -> np.ndarray:
    """The sign of the largest amplitude along the last axis, which labels have positive.

    Symmetry can tie several, so the first one within 0.1% of the largest counts.
    """
    size = np.abs(wavefunction)
    first = np.argmax(size >= 0.999 * size.max(axis=-1, keepdims=True), axis=-1, keepdims=True)
    return np.sign(np.take_along_axis(wavefunction, first, axis=-1))


class FermionSector:
    """One particle number with its whole basis in memory, for a uniform hopping on about 22 sites.

    Wave functions have shape (..., dimension) and must be normalised; potentials (..., sites).

    >>> sector = FermionSector(Fermions(sites=4, interaction=0.0), particles=1)
    >>> float(sector.energy(np.full(4, 0.5), np.zeros(4)))
    -2.0
    """

    def __init__(self, system: Fermions, particles: int) -> None:
        if not isinstance(system.hopping, float):
            raise QuenchedError(f"a FermionSector needs one hopping, not {system.hopping}")
        self.states = basis(system.sites, particles)
        self.dimension = len(self.states)
        self.occupations = occupations(self.states, system.sites)
        pairs = sum(self.states >> i & self.states >> j & 1 for i, j in system.bonds.tolist())
        self.interaction = system.interaction * pairs
        moves = hops(self.states, np.sort(system.bonds), fermionic=True)
        shape = (self.dimension, self.dimension)
        self.kinetic = -system.hopping * move_matrix(moves, self.states.searchsorted, shape)

    def diagonal(self, potential: np.ndarray) -> np.ndarray:
        return self.interaction + potential @ self.occupations.T

    def hamiltonian(self, potential: np.ndarray) -> sparse.csr_array:
        """The matrix for one potential."""
        return self.kinetic + sparse.diags_array(self.diagonal(potential))

    def energy(self, wavefunction: np.ndarray, potential: np.ndarray) -> np.ndarray:
        moved = (wavefunction.reshape(-1, self.dimension) @ self.kinetic).reshape(
            wavefunction.shape
        )
        return np.vecdot(wavefunction, moved + self.diagonal(potential) * wavefunction)

    def density(self, wavefunction: np.ndarray) -> np.ndarray:
        """⟨n_i⟩, shape (..., sites)."""
        return wavefunction**2 @ self.occupations

    def correlations(self, wavefunction: np.ndarray) -> np.ndarray:
        """⟨n_i n_j⟩, shape (..., sites, sites)."""
        weights = wavefunction**2
        rows = [(weights * filled) @ self.occupations for filled in self.occupations.T]
        return np.stack(rows, axis=-1)
