"""The basis of Ising spins in the flip-even sector.

State s stands for (|s⟩ + |s with every spin flipped⟩)/√2. Bit j of s is set when spin j is down,
and the last spin is up, so s runs from 0 to 2^(N−1) − 1 and is its own index.

No other basis is needed. The odd sector is the even one with the last transverse field negated,
and z fields are bonds to one more spin, placed last, that has no transverse field.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from solvers.operators.matrix import Move


def flips(states: np.ndarray, fields: np.ndarray) -> Iterator[Move]:
    """The terms of Σ fields_j X_j. To flip the last spin is to flip all the others."""
    everywhere, last = np.arange(len(states)), len(fields) - 1
    masks = (*(1 << site for site in range(last)), (1 << last) - 1)
    for mask, field in zip(masks, fields, strict=True):
        yield everywhere, states ^ mask, field


def orientations(states: np.ndarray, spins: int) -> np.ndarray:
    """Z_j for each state and spin, shape (states, spins)."""
    return 1.0 - 2.0 * (states[:, None] >> np.arange(spins) & 1)


def alignments(states: np.ndarray, bonds: np.ndarray) -> np.ndarray:
    """Z_i Z_j for each bond (i, j) and state, shape (bonds, states)."""
    return 1.0 - 2.0 * ((states >> bonds[:, :1] ^ states >> bonds[:, 1:]) & 1)
