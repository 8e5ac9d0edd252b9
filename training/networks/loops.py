"""The graph of an Ising ring, and the products of couplings around its short loops.

Flipping one spin's axis changes the sign of all its bonds and no energy. What this gauge
symmetry leaves of the couplings is their magnitudes and their products around loops.
"""

from __future__ import annotations

from functools import lru_cache

import numpy as np

LOOP_LENGTHS = (3, 4, 5, 6)


def directions(sites: int, far_range: int | None) -> tuple[int, ...]:
    """The distinct steps from a site to its neighbours, each in (−N/2, N/2]."""
    steps = (1, -1, far_range, -far_range) if far_range else (1, -1)
    return tuple(dict.fromkeys(_shortest(step, sites) for step in steps))


def directed_couplings(couplings: np.ndarray, far_range: int | None) -> np.ndarray:
    """From J and J', (rows, 1 or 2, N), the coupling of j to j + step, (rows, direction, N).

    Bonds that join the same two sites are added.
    """
    rows, kinds, sites = couplings.shape
    steps = directions(sites, far_range)
    directed = np.zeros((rows, len(steps), sites))
    for kind, step in enumerate((1, far_range or 0)[:kinds]):
        directed[:, steps.index(_shortest(step, sites))] += couplings[:, kind]
        directed[:, steps.index(_shortest(-step, sites))] += np.roll(couplings[:, kind], step, -1)
    return directed


def loop_sums(weights: np.ndarray, steps: tuple[int, ...]) -> np.ndarray:
    """For each directed bond, Σ over the simple loops through it of the product of `weights`.

    `weights` is (rows, direction, N); the result has a last axis for `LOOP_LENGTHS`.
    """
    sites = weights.shape[-1]
    # With the instances last and the ring doubled, every shifted factor is a contiguous view.
    doubled = np.tile(weights.transpose(1, 2, 0), (1, 2, 1)).copy()
    sums = np.zeros((len(LOOP_LENGTHS), len(steps), sites, len(weights)), weights.dtype)
    for loop in _loops(sites, steps):
        first = loop[0][0]
        product = doubled[first, :sites].copy()
        for direction, start in loop[1:]:
            product *= doubled[direction, start : start + sites]
        sums[LOOP_LENGTHS.index(len(loop)), first] += product
    return sums.transpose(3, 1, 2, 0)


@lru_cache(maxsize=64)
def _loops(sites: int, steps: tuple[int, ...]) -> list[tuple[tuple[int, int], ...]]:
    """The short self-avoiding walks from site 0 back to it, as (direction, site left) pairs."""
    found = []

    def extend(walk: tuple[tuple[int, int], ...], here: int) -> None:
        for direction, step in enumerate(steps):
            longer, there = (*walk, (direction, here)), (here + step) % sites
            if there == 0 and len(longer) in LOOP_LENGTHS:
                found.append(longer)
            elif len(longer) < LOOP_LENGTHS[-1] and all(there != site for _, site in longer):
                extend(longer, there)

    extend((), 0)
    return found


def _shortest(step: int, sites: int) -> int:
    step %= sites
    return step - sites if 2 * step > sites else step
