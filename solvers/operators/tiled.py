"""Matrix-free Hamiltonians H = D − g·T, computed one cache-sized tile of the result at a time.

D is diagonal, g is the mean field or the hopping, and T, the sum of all moves, has entries of
size 1 on average.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import numpy as np

from solvers.operators.matrix import Move
from solvers.runtime.kernels import kernel

EXPORT, PRODUCT, MEASURE, RELAX, RECUR = range(5)
"""What `finish` does with a tile of T·x."""

Task: TypeAlias = tuple[int, np.ndarray, np.ndarray, np.ndarray, float, float, float]
"""The mode, out, weight, source, a, b and c of `finish`."""
Sums: TypeAlias = tuple[float, float, float]
Pair: TypeAlias = tuple[np.ndarray, np.ndarray]


class TiledOperator(ABC):
    """The layout of a vector, and T in that layout."""

    sites: int
    amplitude: float
    """g."""
    offsets: np.ndarray
    """Tile k holds the elements ``offsets[k]`` to ``offsets[k + 1] - 1``."""
    tables: tuple[Any, ...]
    sweep: Callable[..., Sums]
    """``sweep(tables, low, first, last, x, incoming, task)``.

    It hands the tiles `first` to `last` − 1 of T·x to `finish`, and returns the sum of its results.
    `x` holds whole tiles from element `low` on, and the vector counts as zero elsewhere.
    `incoming` is empty, or holds what the rest of the vector adds to these tiles.
    """
    relax: Callable[..., None]
    """What `relaxing` makes of `sweep`."""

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


def relaxing(sweep: Callable[..., Sums]) -> Callable[..., None]:
    """`Share.relax` on one rank, as a single compiled call."""

    def relax(
        tables: tuple[Any, ...],
        tiles: int,
        new: np.ndarray,
        old: np.ndarray,
        weights: Pair,
        sources: Pair,
        steps: np.ndarray,
    ) -> None:
        zero: Any = np.int64(0)  # numba would compile the sweep again for literal arguments
        for turn, step in enumerate(steps):
            weight, source = weights[turn & 1], sources[turn & 1]
            task = (zero + RELAX, old, weight, source, step[0], step[1], step[2])
            sweep(tables, zero, zero, tiles, new, source[:0], task)
            new, old = old, new

    return kernel(relax)


@kernel(error_model="numpy", fastmath={"contract", "reassoc"})
def finish(
    moved: np.ndarray, done: int, own: int, x: np.ndarray, incoming: np.ndarray, task: Task
) -> Sums:
    """Use a tile of T·x while it is in cache. It lies `done` into the sweep and `own` into `x`.

    EXPORT:  out = T·x, with `out` as long as the sweep.
    PRODUCT: out = weight·x + c·T·x. Returns x·x and x·out.
    MEASURE: y = x/weight − T·x is not kept. Returns x·x, x·y and y·y.
    RELAX:   out = a·out + b·x + c·weight·(source + T·x). An empty source counts as zero.
    RECUR:   out = a·out + b·(weight·x − T·x). Returns x·out and source·out.
    """
    mode, out, weight, source = task[:4]
    a, b, c = x.dtype.type(task[4]), x.dtype.type(task[5]), x.dtype.type(task[6])
    # Unsigned indices cannot wrap around, which lets the loops vectorise.
    size, into, here = np.uint64(len(moved)), np.uint64(done), np.uint64(own)
    if len(incoming):
        for i in range(size):
            moved[i] += incoming[into + i]
    xx = xy = yy = x.dtype.type(0)
    if mode == EXPORT:
        for i in range(size):
            out[into + i] = moved[i]
    elif mode == PRODUCT:
        for i in range(size):
            j = here + i
            y = weight[j] * x[j] + c * moved[i]
            xx, xy = xx + x[j] * x[j], xy + x[j] * y
            out[j] = y
    elif mode == MEASURE:
        for i in range(size):
            j = here + i
            y = x[j] / weight[j] - moved[i]
            xx, xy, yy = xx + x[j] * x[j], xy + x[j] * y, yy + y * y
    elif mode == RECUR:
        for i in range(size):
            j = here + i
            y = a * out[j] + b * (weight[j] * x[j] - moved[i])
            xx, xy = xx + x[j] * y, xy + source[j] * y
            out[j] = y
    elif len(source):
        for i in range(size):
            j = here + i
            out[j] = a * out[j] + b * x[j] + c * weight[j] * (source[j] + moved[i])
    else:
        for i in range(size):
            j = here + i
            out[j] = a * out[j] + b * x[j] + c * weight[j] * moved[i]
    return xx, xy, yy
