"""The basis of the Ising ring's flip-even sector.

State s stands for (|s⟩ + |s with every spin flipped⟩)/√2. Bit j of s is set when spin j is down,
and the last spin is up, so s runs from 0 to 2^(N−1) − 1 and is its own index.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from solvers.operators.matrix import Move


def flips(states: np.ndarray, sites: int) -> Iterator[Move]:
    """The terms of Σ X_j. To flip the last spin is to flip all the others."""
    everywhere = np.arange(len(states))
    for mask in (*(1 << site for site in range(sites - 1)), (1 << sites - 1) - 1):
        yield everywhere, states ^ mask, 1.0


def alignments(states: np.ndarray, bonds: np.ndarray) -> np.ndarray:
    """Z_i Z_j for each bond (i, j) and state, shape (bonds, states)."""
    return 1.0 - 2.0 * ((states >> bonds[:, :1] ^ states >> bonds[:, 1:]) & 1)
