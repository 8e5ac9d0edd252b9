"""Matrix-free Hamiltonians H = D − g·T, computed one cache-sized tile of the result at a time.

D is diagonal, g is the field or the hopping, and T, the sum of all moves, has entries ±1 and is
the same for every instance.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numba import njit

from solvers.operators.matrix import Move

EXPORT, PRODUCT, RELAX = range(3)
"""What `finish` does with a tile of T·x."""


class TiledOperator(ABC):
    """The layout of a vector, and T in that layout."""

    sites: int
    amplitude: float
    """g."""
    offsets: np.ndarray
    """Tile k holds the elements ``offsets[k]`` to ``offsets[k + 1] - 1``."""
    tables: tuple[Any, ...]
    sweep: Callable[..., tuple[float, float]]
    """``sweep(*tables, low, first, last, x, incoming, out, weight, source, mode, a, b, c)``.

    It hands the tiles `first` to `last` − 1 of T·x to `finish`, and returns the sum of its results.
    `x` holds whole tiles from element `low` on, and the vector counts as zero elsewhere.
    `incoming` is empty, or holds what the rest of the vector adds to these tiles.
    """

    @abstractmethod
    def states(self, first: int, last: int) -> np.ndarray:
        """The basis states of a range of tiles."""

    @abstractmethod
    def index(self, states: np.ndarray) -> np.ndarray:
        """Where basis states lie in a vector."""

    @abstractmethod
    def moves(self, states: np.ndarray) -> Iterator[Move]:
        """The terms of T."""

    @abstractmethod
    def reads(self, first: int, last: int) -> np.ndarray:
        """An element of every other tile on which this range of tiles of T·x depends."""


@njit(cache=True, fastmath={"contract", "reassoc"})
def finish(
    moved: np.ndarray,
    done: int,
    own: int,
    x: np.ndarray,
    incoming: np.ndarray,
    out: np.ndarray,
    weight: np.ndarray,
    source: np.ndarray,
    mode: int,
    a: float,
    b: float,
    c: float,
) -> tuple[float, float]:
    """Use a tile of T·x while it is in cache. It lies `done` into the sweep and `own` into `x`.

    EXPORT:  out = T·x, with `out` as long as the sweep.
    PRODUCT: out = weight·x + c·T·x. Returns x·out and x·x.
    RELAX:   out = a·out + b·x + c·weight·(source + T·x).
    """
    # Unsigned indices cannot wrap around, which lets the loops vectorise.
    size, into, here = np.uint64(len(moved)), np.uint64(done), np.uint64(own)
    if len(incoming):
        for i in range(size):
            moved[i] += incoming[into + i]
    energy = norm = 0.0
    if mode == EXPORT:
        for i in range(size):
            out[into + i] = moved[i]
    elif mode == PRODUCT:
        for i in range(size):
            value = weight[here + i] * x[here + i] + c * moved[i]
            energy += value * x[here + i]
            norm += x[here + i] * x[here + i]
            out[here + i] = value
    else:
        keep, add, step = x.dtype.type(a), x.dtype.type(b), x.dtype.type(c)
        for i in range(size):
            j = here + i
            out[j] = keep * out[j] + add * x[j] + step * weight[j] * (source[j] + moved[i])
    return energy, norm
