"""The Ising ring as a tiled operator, in the basis of `solvers.operators.ising`."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from solvers.operators.ising import flips
from solvers.operators.matrix import Move
from solvers.operators.simd import add, flipped, load, store, zeros
from solvers.operators.tiled import RELAX, Sums, Task, TiledOperator, finish
from solvers.runtime.kernels import kernel
from solvers.systems import Ising

_WIDTH = 32
_REVERSE = _WIDTH - 1


class IsingOperator(TiledOperator):
    """T = Σ X_j for rings of six or more spins. Tiles have one length, a power of two."""

    def __init__(self, system: Ising) -> None:
        self.sites, self.amplitude = system.sites, system.field
        dimension = 1 << system.sites - 1
        self._tile = max(_WIDTH, min(dimension >> 3, 4096), dimension >> 22)
        self._bonds = np.sort(system.bonds, axis=1)
        self.offsets = np.arange(0, dimension + 1, self._tile)
        self.tables = (dimension, self._tile)
        self.sweep, self.relax = _sweep, _relax

    def states(self, first: int, last: int) -> np.ndarray:
        return np.arange(self.offsets[first], self.offsets[last])

    def index(self, states: np.ndarray) -> np.ndarray:
        return states

    def moves(self, states: np.ndarray) -> Iterator[Move]:
        return flips(states, self.sites)

    def reads(self, first: int, last: int) -> np.ndarray:
        return np.concatenate([images for _, images, _ in self.moves(self.offsets[first:last])])

    def diagonal(self, couplings: np.ndarray, first: int, out: np.ndarray) -> None:
        """Fill `out` with −Σ J Z_i Z_j from tile `first` on, given the coupling of each bond."""
        _diagonal(self._bonds, couplings, self.offsets[first], self._tile, out)


@kernel
def _sweep(
    tables: tuple[Any, ...],
    low: int,
    first: int,
    last: int,
    x: np.ndarray,
    incoming: np.ndarray,
    task: Task,
) -> Sums:
    """(T·x)[s] = Σ_j x[s ^ 2^j] + x[dimension − 1 − s].

    The five lowest spins permute a pack, the next ones pick other packs of the same tile, and
    the highest ones pick other tiles.
    """
    dimension, tile = tables
    moved = np.empty(tile, x.dtype)
    partners = np.empty(64, np.uint64)
    xx = xy = yy = 0.0
    for start in range(first * tile, last * tile, tile):
        count = np.uint64(0)
        bit = tile
        while bit < dimension:
            if 0 <= (start ^ bit) - low < len(x):
                partners[count] = (start ^ bit) - low
                count += np.uint64(1)
            bit *= 2
        own, mirror = start - low, dimension - tile - start - low
        for i in range(0, tile, _WIDTH):
            total = zeros(x, _WIDTH)
            if 0 <= own < len(x):
                pack = load(x, own + i, _WIDTH)
                total = add(add(flipped(pack, 1), flipped(pack, 2)), flipped(pack, 4))
                total = add(total, add(flipped(pack, 8), flipped(pack, 16)))
                bit = _WIDTH
                while bit < tile:
                    total = add(total, load(x, own + (i ^ bit), _WIDTH))
                    bit *= 2
            for k in range(count):
                total = add(total, load(x, np.int64(partners[k]) + i, _WIDTH))
            if 0 <= mirror < len(x):
                total = add(total, flipped(load(x, mirror + tile - _WIDTH - i, _WIDTH), _REVERSE))
            store(moved, i, total)
        sums = finish(moved, start - first * tile, own, x, incoming, task)
        xx, xy, yy = xx + sums[0], xy + sums[1], yy + sums[2]
    return xx, xy, yy


@kernel
def _relax(
    tables: tuple[Any, ...],
    tiles: int,
    new: np.ndarray,
    old: np.ndarray,
    weight: np.ndarray,
    source: np.ndarray,
    steps: np.ndarray,
) -> None:
    zero: Any = np.int64(0)  # numba would compile the sweep again for literal arguments
    for step in steps:
        task = (zero + RELAX, old, weight, source, step[0], step[1], step[2])
        _sweep(tables, zero, zero, tiles, new, source[:0], task)
        new, old = old, new


@kernel
def _diagonal(
    bonds: np.ndarray, couplings: np.ndarray, low: int, tile: int, out: np.ndarray
) -> None:
    """Bonds within a tile's spins are summed once. The others are fields, added by doubling."""
    inner = np.zeros(tile)
    for bond in range(len(bonds)):
        i, j = bonds[bond, 0], bonds[bond, 1]
        if 1 << j < tile:
            coupling = couplings[bond]
            for s in range(len(inner)):
                inner[s] += coupling if (s >> i ^ s >> j) & 1 else -coupling
    fields, outer = np.empty(64), np.empty(tile)
    for start in range(0, len(out), tile):
        state = low + start
        fields[:] = 0.0
        outer[0] = 0.0
        for bond in range(len(bonds)):
            i, j = bonds[bond, 0], bonds[bond, 1]
            if 1 << j >= tile:
                term = couplings[bond] if (state >> i ^ state >> j) & 1 else -couplings[bond]
                outer[0] += term
                fields[i] -= 2 * term
        site = 0
        while 1 << site < tile:
            upper, field = outer[1 << site : 2 << site], fields[site]
            for s in range(len(upper)):
                upper[s] = outer[s] + field
            site += 1
        part = out[start : start + tile]
        for s in range(len(part)):
            part[s] = inner[s] + outer[s]
