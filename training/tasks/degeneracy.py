"""The states of a degenerate ground level, for which a dataset holds only the energy."""

from __future__ import annotations

import numpy as np
from scipy.sparse.linalg import lobpcg

from solvers.operators.fermions import FermionSector

_SPLITTING = 1e-6
"""States this close in energy count as one level."""
_BLOCK = 4
_DENSE_STATES = 300


def ground_level(sector: FermionSector, potential: np.ndarray) -> np.ndarray:
    """Orthonormal states that span the lowest level, shape (states, dimension)."""
    matrix = sector.hamiltonian(potential)
    if sector.dimension <= _DENSE_STATES:
        energies, states = np.linalg.eigh(matrix.toarray())
    else:  # a block method, since Lanczos sees only one state of each level
        start = np.random.default_rng(0).standard_normal((sector.dimension, _BLOCK))
        energies, states = lobpcg(matrix, start, largest=False, tol=1e-6, maxiter=2000)
    return states.T[energies < energies.min() + _SPLITTING]


def representative(sector: FermionSector, level: np.ndarray) -> np.ndarray:
    """The state of `level` that an infinitesimal well at the first site would select."""
    _, mixtures = np.linalg.eigh((level * sector.occupations[:, 0]) @ level.T)
    return mixtures[:, -1] @ level
