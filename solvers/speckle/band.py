"""The 11-point Hamiltonian of a ring as a band matrix, and its LDLᵀ factors.

Folding the ring into the order 0, n−1, 1, n−2, ... gives the half-width 10. Row i of a band holds
the entries left of the diagonal, ``band[i, k] = H[i, i − 10 + k]``, and the diagonal at k = 10.
Factors and vectors have 10 extra rows at each end, so that no loop needs a bound.
"""

from __future__ import annotations

import numpy as np

from solvers.runtime.kernels import kernel

WIDTH = 10
STENCIL = np.array([5269 / 1800, -5 / 3, 5 / 21, -5 / 126, 5 / 1008, -1 / 3150])
"""−d²/dx² at unit spacing, by distance."""
_TINY = 1e-140
"""Stands in for zero, so that decaying entries never become subnormal, which is slow."""


@kernel(inline="always")
def folded(site: int, points: int) -> int:
    return 2 * site if 2 * site < points else 2 * (points - site) - 1


@kernel
def kinetic_band(points: int, spacing: float) -> np.ndarray:
    band = np.full((points, WIDTH + 1), _TINY)
    for site in range(points):
        for distance in range(len(STENCIL)):
            i, j = folded(site, points), folded((site + distance) % points, points)
            band[max(i, j), WIDTH - abs(i - j)] = STENCIL[distance] / spacing**2
    return band


@kernel(error_model="numpy", fastmath={"contract"})
def factorise(band: np.ndarray, potential: np.ndarray, shift: float, factors: np.ndarray) -> bool:
    """Factorise H − shift. Success proves that no eigenvalue lies below `shift`.

    `factors` receives L as a band, with 1/D on the diagonal.
    """
    scaled = np.empty(WIDTH)  # this row of L·D
    for i in range(len(band)):
        rows = factors[i : i + WIDTH + 1]
        pivot = band[i, WIDTH] + (potential[i] - shift)
        for j in range(WIDTH):
            value = band[i, j]
            for k in range(WIDTH):
                if k < j:
                    value -= scaled[k] * rows[j, WIDTH - j + k]
            scaled[j] = value
            rows[WIDTH, j] = entry = value * rows[j, WIDTH]
            pivot -= value * entry
        if not pivot > 0:
            return False
        rows[WIDTH, WIDTH] = 1 / pivot
    return True


@kernel(error_model="numpy", fastmath={"contract"})
def inverse_step(factors: np.ndarray, state: np.ndarray, work: np.ndarray) -> float:
    """Replace `state` by (H − shift)⁻¹ state, normalised. Returns its new ⟨H − shift⟩."""
    points = len(state)
    for i in range(points):
        value, known, row = state[i] + _TINY, work[i : i + WIDTH + 1], factors[i + WIDTH]
        for k in range(WIDTH):
            value -= row[k] * known[k]
        known[WIDTH] = value
    overlap = norm = 0.0
    for i in range(points - 1, -1, -1):
        known, rows = work[i + WIDTH :], factors[i + WIDTH :]
        value = known[0] * rows[0, WIDTH]
        for k in range(WIDTH):
            value -= rows[WIDTH - k, k] * known[WIDTH - k]
        known[0] = value
        overlap += value * state[i]
        norm += value * value
    scale = 1 / np.sqrt(norm)
    for i in range(points):
        state[i] = work[i + WIDTH] * scale
    return overlap / norm
