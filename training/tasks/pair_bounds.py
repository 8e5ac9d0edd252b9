"""The bounds max(0, ρ_i + ρ_j − 1) ≤ ⟨n_i n_j⟩ ≤ min(ρ_i, ρ_j), which every state obeys."""

from __future__ import annotations

import numpy as np

_ROUNDING = 1e-12
_SUM_RULE = 1e-8
"""A prediction that is this close to the sum rule has it built in."""
_MOST_STEPS = 200


def within_bounds(correlations: np.ndarray, density: np.ndarray) -> np.ndarray:
    """The nearest correlations that obey the bounds, and Σ_j ⟨n_i n_j⟩ = n ρ_i if these did.

    The exact ones obey both, so this can only lower the r.m.s. error.
    """
    left, right = density[:, :, None], density[:, None]
    upper = np.minimum(left, right)
    lower = np.maximum(left + right - 1, upper * np.eye(density.shape[1])).clip(max=upper)
    bounded = correlations.clip(lower, upper)
    sums = density * density.sum(1, keepdims=True)
    moved = np.abs(bounded - correlations).max((1, 2)) > _ROUNDING
    for row in np.flatnonzero(moved & (np.abs(correlations.sum(2) - sums).max(1) < _SUM_RULE)):
        bounded[row] = _projected(correlations[row], lower[row], upper[row], sums[row])
    return bounded


def _projected(
    matrix: np.ndarray, lower: np.ndarray, upper: np.ndarray, sums: np.ndarray
) -> np.ndarray:
    """clip(matrix + λ_i + λ_j), with the λ that give `sums` found by a damped Newton's method."""

    def attempt(shifts: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        shifted = matrix + (shifts[:, None] + shifts)
        bounded = shifted.clip(lower, upper)
        return bounded, sums - bounded.sum(1), (shifted > lower) & (shifted < upper)

    shifts = np.zeros(len(sums))
    bounded, missing, free = attempt(shifts)
    for _ in range(_MOST_STEPS):
        if (size := np.abs(missing).max()) < _ROUNDING:
            break
        step = np.linalg.solve(np.diag(free.sum(1) + size) + free, missing)
        # The dual problem is concave, so a step gains as long as it ends on a rising slope.
        while (trial := attempt(shifts + step))[1] @ step < -0.1 * missing @ step:
            step /= 2
        shifts += step
        bounded, missing, free = trial
    return bounded
