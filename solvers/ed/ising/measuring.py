"""Observables of a cluster's state, in the basis of `solvers.operators.ising`, and their errors."""

from __future__ import annotations

import math
from functools import cache

import numpy as np

from solvers.operators.ising import orientations

_COLUMN_SPINS = 6
"""Every rank's part of a vector is a whole number of rows with so many spins along them."""
_ROWS = 1 << 10
"""At a time, so that they stay in cache."""


def pair_sums(part: np.ndarray, low: int, spins: int) -> np.ndarray:
    """Σ part[s]² Z_i(s) Z_j(s), for the part of a vector that begins at the state `low`.

    The squares form a matrix, whose columns are the states of the lowest spins.
    """
    inner = min(_COLUMN_SPINS, spins - 1)
    columns, amplitudes = _column_orientations(inner), part.reshape(-1, 1 << inner)
    sums = np.zeros((spins, spins))
    for first in range(0, len(amplitudes), _ROWS):
        weights = amplitudes[first : first + _ROWS] ** 2
        rows = orientations((low >> inner) + first + np.arange(len(weights)), spins - inner)
        sums[:inner, :inner] += (columns.T * weights.sum(axis=0)) @ columns
        sums[inner:, inner:] += (rows.T * weights.sum(axis=1)) @ rows
        sums[inner:, :inner] += rows.T @ (weights @ columns)
    sums = np.tril(sums)
    return sums + np.tril(sums, -1).T


@cache
def _column_orientations(spins: int) -> np.ndarray:
    return orientations(np.arange(1 << spins), spins)


def entropy(state: np.ndarray, cut: int, biased: bool) -> float:
    """The von Neumann entropy of the first `cut` spins of a whole state.

    Without z fields their density matrix has a block for each of their own parities.
    """
    blocks = [matrix := state.reshape(-1, 1 << cut)]
    if not biased:
        half = 1 << cut - 1
        direct, flipped = matrix[:, :half], matrix[:, : half - 1 : -1]
        blocks = [(direct + sign * flipped) / math.sqrt(2) for sign in (1, -1)]
    weights = np.concatenate([np.linalg.eigvalsh(block.T @ block) for block in blocks])
    weights = weights[weights > 0]
    return max(-float(weights @ np.log(weights)), 0.0)


def amplitudes(state: np.ndarray, biased: bool) -> np.ndarray:
    """A whole state on all configurations of the cluster's own spins, with a positive sum."""
    state = math.copysign(1.0, state.sum()) * state
    return state if biased else np.r_[state, state[::-1]] / math.sqrt(2)
