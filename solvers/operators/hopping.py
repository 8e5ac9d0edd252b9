"""Particles that hop on any graph, in the basis of `solvers.operators.fermions`.

Spins are hard-core bosons, with a particle where a spin is down. A pair is two sites i < j.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import numpy as np


def hops(
    states: np.ndarray, pairs: np.ndarray, fermionic: bool
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """a†_i a_j + h.c. for each pair: the positions that it acts on, their images, and the signs."""
    for first, second in pairs.tolist():
        ends = 1 << first | 1 << second
        movable = np.flatnonzero(np.bitwise_count(states & ends) == 1)
        passed = (1 << second) - (2 << first) if fermionic else 0
        yield movable, states[movable] ^ ends, parity(states[movable] & passed)


def parity(states: np.ndarray) -> np.ndarray:
    """−1 to the power of the particle number."""
    return 1 - 2 * (np.bitwise_count(states) & 1).astype(np.int64)


def halving_order(sites: int, pairs: np.ndarray, starts: Iterable[np.ndarray]) -> np.ndarray:
    """The sites in an order with few pairs between its halves, whose ends lie near the middle.

    The lower half has ⌈N/2⌉ sites. Each of `starts` is improved by swaps between the halves.
    """
    joined = np.zeros((sites, sites), int)
    joined[*pairs.T] = joined[*pairs.T[::-1]] = 1
    cut, found = (sites + 1) // 2, []
    for start in (order for each in starts for order in (each, each[::-1])):
        lower, upper = start[:cut].copy(), start[cut:].copy()
        while True:
            pull = joined[:, upper].sum(axis=1) - joined[:, lower].sum(axis=1)
            across = joined[np.ix_(lower, upper)]
            gains = pull[lower, None] - pull[upper] - 2 * across
            if gains.max() <= 0:
                break
            i, j = np.unravel_index(gains.argmax(), gains.shape)
            lower[i], upper[j] = upper[j], lower[i]
        lower = lower[across.sum(axis=1).argsort(kind="stable")]
        upper = upper[np.lexsort((-joined[upper].sum(axis=1), -across.sum(axis=0)))]
        found.append((across.sum(), across.any(axis=1).sum(), np.r_[lower, upper].tolist()))
    return np.array(min(found)[2])
