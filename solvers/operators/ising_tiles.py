"""Ising spins on any graph as a tiled operator, in the basis of `solvers.operators.ising`."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from typing import Any

import numpy as np

from solvers.operators.ising import flips
from solvers.operators.matrix import Move
from solvers.operators.simd import add_scaled, flipped, load, store, zeros
from solvers.operators.tiled import Sums, Task, TiledOperator, finish, relaxing
from solvers.runtime.kernels import kernel

_PACKED_SPINS = 6
_WIDTH = 1 << _PACKED_SPINS
_REVERSE = _WIDTH - 1
_CACHED_TILE = 4096
"""A tile of this length and its image fit in the first-level cache, in single precision."""


class IsingOperator(TiledOperator):
    """g·T = Σ Γ_j X_j for nine or more spins. Tiles have one length, a power of two."""

    def __init__(self, spins: int, ranks: int = 1) -> None:
        self.sites, self.amplitude = spins, 1.0
        dimension = 1 << spins - 1
        longest = dimension if ranks == 1 else dimension >> 3  # so that every rank gets some
        self._tile = max(2 * _WIDTH, min(longest, _CACHED_TILE), dimension >> 22)
        self._strengths = np.ones(spins)
        self.offsets = np.arange(0, dimension + 1, self._tile)
        self.tables = (dimension, self._tile, self._strengths, np.zeros(1))
        self.sweep, self.relax = _sweep, _relax

    def load(self, fields: np.ndarray, amplitude: float) -> None:
        """Take up new Γ_j, and the g in whose units T holds them."""
        self.amplitude = amplitude
        np.divide(fields, amplitude, out=self._strengths)

    @contextmanager
    def borrowed(self, fields: np.ndarray) -> Iterator[None]:
        """Hold other Γ_j, unrounded, for the length of the block."""
        strengths, amplitude = self._strengths.copy(), self.amplitude
        self.load(fields, 1.0)
        try:
            yield
        finally:
            self._strengths[:], self.amplitude = strengths, amplitude

    @property
    def bipartite(self) -> bool:
        """Whether every move flips an odd number of the spins that are stored."""
        return self.sites % 2 == 0 or not self._strengths[-1]

    def halved(self) -> IsingOperator:
        """For sweeps on all spins but the first, whose flip keeps the index. It follows `load`."""
        half = copy(self)
        half.sites, half._tile, half.offsets = self.sites - 1, self._tile // 2, self.offsets // 2
        half._strengths = self._strengths[1:]
        half.tables = (int(half.offsets[-1]), half._tile, half._strengths, self._strengths[:1])
        return half

    def states(self, first: int, last: int) -> np.ndarray:
        return np.arange(self.offsets[first], self.offsets[last])

    def index(self, states: np.ndarray) -> np.ndarray:
        return states

    def moves(self, states: np.ndarray) -> Iterator[Move]:
        return flips(states, self._strengths)

    def reads(self, first: int, last: int) -> np.ndarray:
        return np.concatenate([images for _, images, _ in self.moves(self.offsets[first:last])])

    def diagonal(self, bonds: np.ndarray, couplings: np.ndarray, low: int, out: np.ndarray) -> None:
        """Fill `out` with −Σ J Z_i Z_j for whole tiles from element `low` on. Bonds have i < j."""
        _diagonal(bonds, couplings, low, self._tile, out)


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
    """(T·x)[s] = kept·x[s] + Σ_j strengths[j]·x[s ^ 2^j] + strengths[last]·x[dimension − 1 − s].

    The six lowest spins permute a pack, the next ones pick other packs of the same tile, and
    the highest ones pick other tiles.
    """
    dimension, tile = tables[:2]
    strengths = tables[2].astype(x.dtype)
    s0, s1, s2, s3, s4, s5 = strengths[:_PACKED_SPINS]
    mirrored, kept = strengths[-1], x.dtype.type(tables[3][0])
    moved = np.empty(tile, x.dtype)
    starts, masks = np.empty(64, np.int64), np.empty(64, np.int64)
    factors = np.empty(64, x.dtype)
    xx = xy = yy = 0.0
    for start in range(first * tile, last * tile, tile):
        count = np.uint64(0)
        for spin in range(_PACKED_SPINS, len(strengths) - 1):
            within = 1 << spin & tile - 1
            partner = (start ^ 1 << spin ^ within) - low
            if strengths[spin] and 0 <= partner < len(x):
                starts[count], masks[count], factors[count] = partner, within, strengths[spin]
                count += np.uint64(1)
        own, mirror = start - low, dimension - tile - start - low
        for i in range(0, tile, _WIDTH):
            total = zeros(x, _WIDTH)
            if 0 <= own < len(x):
                pack = load(x, own + i, _WIDTH)
                total = add_scaled(total, kept, pack)
                total = add_scaled(add_scaled(total, s0, flipped(pack, 1)), s1, flipped(pack, 2))
                total = add_scaled(add_scaled(total, s2, flipped(pack, 4)), s3, flipped(pack, 8))
                total = add_scaled(add_scaled(total, s4, flipped(pack, 16)), s5, flipped(pack, 32))
            for k in range(count):
                total = add_scaled(total, factors[k], load(x, starts[k] + (i ^ masks[k]), _WIDTH))
            if mirrored and 0 <= mirror < len(x):
                pack = load(x, mirror + tile - _WIDTH - i, _WIDTH)
                total = add_scaled(total, mirrored, flipped(pack, _REVERSE))
            store(moved, i, total)
        sums = finish(moved, start - first * tile, own, x, incoming, task)
        xx, xy, yy = xx + sums[0], xy + sums[1], yy + sums[2]
    return xx, xy, yy


_relax = relaxing(_sweep)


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
