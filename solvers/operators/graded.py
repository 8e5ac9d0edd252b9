"""Dense eigenproblems whose diagonal spans many orders of magnitude."""

from __future__ import annotations

import numpy as np

WALL = 1e16
"""In units of the off-diagonal part: a higher state is as good as absent, so it is cut to this."""
GRADED = 100.0
"""A diagonal that exceeds the off-diagonal part by more than this blurs the low levels."""


def sharpen(
    matrix: np.ndarray, levels: np.ndarray, vectors: np.ndarray, reach: float
) -> tuple[float, float]:
    """Improve LAPACK's eigenpairs near zero in place, until they feel no level beyond `reach`.

    Its errors scale with the largest level. So the matrix is diagonalised again among ever fewer
    of the vectors. Returns the largest level of the last step, and the sum of the steps' ratios,
    which times the machine's precision bounds the angle between levels that the steps parted.
    """
    norm, ratios = float(abs(levels).max()), 0.0
    while norm > GRADED * reach:
        near = np.flatnonzero(abs(levels) <= norm / GRADED)
        basis = vectors[:, near]
        levels[near], mixing = np.linalg.eigh(basis.T @ (matrix @ basis))
        vectors[:, near] = basis @ mixing
        norm, ratios = float(abs(levels[near]).max(initial=0)), ratios + GRADED
    return max(norm, reach), ratios
