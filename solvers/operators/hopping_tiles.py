"""Hopping in a sector of fixed charge as a tiled operator, with tables for two halves only.

A vector is a stack of matrices, one for each number of particles in the lower half of the sites.
A row is a state of the upper half, a column one of the lower half, both ascending, and a tile is
up to 16 rows. A hop between the halves moves runs of columns, which are the longer the higher its
lower site is.

With the spin flip only the states whose last site is empty are kept. The others are their
complements, so a hop onto the last site reads a row backwards.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from solvers.operators import hopping_kernels as kernels
from solvers.operators import hopping_sums as sums
from solvers.operators.fermions import basis, occupations
from solvers.operators.hopping import hops, parity
from solvers.operators.matrix import Move
from solvers.operators.tiled import TiledOperator


class _Half:
    """The states of some sites, in blocks of equal particle number."""

    def __init__(self, sites: int, blocks: list[np.ndarray]) -> None:
        self.states, self.full = np.concatenate(blocks), (1 << sites) - 1
        self.sizes = np.array([len(block) for block in blocks])
        self.starts = np.r_[0, self.sizes.cumsum()]
        self.block = np.repeat(np.arange(len(blocks)), self.sizes)
        self.within = np.arange(len(self.states)) - self.starts[self.block]
        self.filled = np.ascontiguousarray(occupations(self.states, sites).T)
        self._order = self.states.argsort()
        self._sorted = self.states[self._order]

    def index(self, states: np.ndarray) -> np.ndarray:
        return self._order[self._sorted.searchsorted(states)]

    def hops(
        self, pairs: np.ndarray, numbers: np.ndarray, fermionic: bool
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Where each state's hops begin, and for each hop the state it reads and its code."""
        found = [np.zeros((3, 0), int)]
        for number, (at, images, signs) in zip(
            numbers, hops(self.states, pairs, fermionic), strict=True
        ):
            found.append(np.array([at, self.index(images), _code(number, signs)]))
        table = np.concatenate(found, axis=1)
        at, sources, codes = table[:, table[0].argsort(kind="stable")]
        starts = at.searchsorted(np.arange(len(self.states) + 1))
        return starts.astype(np.uint32), sources, codes.astype(np.uint32)


def _code(pair: int, signs: np.ndarray, backwards: bool = False) -> np.ndarray:
    """The place of a hop's factor among the `strengths`."""
    return 4 * pair + 2 * backwards + (signs < 0)


class _Crossing(NamedTuple):
    """The hops of one pair in one direction: for each of some rows, the same pieces."""

    rows: np.ndarray
    sources: np.ndarray
    codes: np.ndarray
    pieces: np.ndarray
    blocks: np.ndarray
    """Where the pieces of each block begin."""
    backwards: bool


class HoppingOperator(TiledOperator):
    """g·T = Σ t (a†_i a_j + h.c.) over `pairs`, for one particle number on four or more sites."""

    def __init__(
        self, sites: int, pairs: np.ndarray, particles: int, fermionic: bool, flip: bool = False
    ) -> None:
        self.sites, self.amplitude, self.flip = sites, 1.0, flip
        self._pairs, self._fermionic = pairs, fermionic
        self._cut = cut = (sites + 1) // 2
        free = sites - cut - flip
        counts = range(max(0, particles - free), min(cut, particles) + 1)
        self._columns = columns = _Half(cut, [basis(cut, count) for count in counts])
        self._rows = rows = _Half(sites - cut, [basis(free, particles - count) for count in counts])
        self._row_offsets = np.r_[0, columns.sizes[rows.block].cumsum()]
        self._first_column = columns.starts[rows.block]
        self._tile_rows = np.r_[np.flatnonzero(rows.within % kernels.TILE == 0), len(rows.states)]
        self.offsets = self._row_offsets[self._tile_rows]
        both = np.zeros((2, 4 * len(pairs)))  # in single precision, and in double
        self._singles, self._strengths = (
            both[0].view(np.float32)[: both.shape[1]],
            both[1].reshape(-1, 4),
        )
        lower = pairs[:, 1] < cut
        upper = (pairs[:, 0] >= cut) & (pairs[:, 1] < cut + free)
        starts, sources, codes = columns.hops(pairs[lower], np.flatnonzero(lower), fermionic)
        by_column = starts, (kernels.TILE * columns.within[sources]).astype(np.uint32), codes
        starts, sources, codes = rows.hops(pairs[upper] - cut, np.flatnonzero(upper), fermionic)
        self.tables = (
            (self._tile_rows, self._row_offsets, self._first_column),
            by_column,
            (starts, self._row_offsets[sources], codes),
            self._crossing_tables(np.flatnonzero(~lower & ~upper)),
            both,
            kernels.scratch(columns.sizes.max()),
        )
        self.sweep, self.relax = kernels.sweep, kernels.relax

    def load(self, hoppings: np.ndarray, amplitude: float, flip_parity: int = 1) -> None:
        """Take up new t, the g in whose units T holds them, and the parity under the spin flip."""
        self.amplitude = amplitude
        self._signs = np.array([1.0, -1.0, flip_parity, -flip_parity])
        np.outer(hoppings / amplitude, self._signs, out=self._strengths)
        self._singles[:] = self._strengths.reshape(-1)

    def _crossing(self, number: int, filled: int) -> _Crossing:
        """The hops of a pair onto the states in which its higher site is `filled`, or empty."""
        rows, columns, cut = self._rows, self._columns, self._cut
        first, second = self._pairs[number].tolist()
        backwards = self.flip and second == self.sites - 1
        ends = 1 << first | 1 << second
        passed = (1 << second) - (2 << first) if self._fermionic else 0
        wanted = 1 << (second if filled else first)
        change = ends ^ (1 << self.sites) - 1 if backwards else ends
        row = np.flatnonzero(rows.states & ends >> cut == wanted >> cut)
        fits = columns.states & ends == wanted & columns.full
        at = np.flatnonzero(fits & np.isin(columns.block, rows.block[row]))
        row = row[np.isin(rows.block[row], columns.block[at])]
        read = columns.within[columns.index(columns.states[at] ^ change & columns.full)]
        signs, lane = parity(columns.states[at] & passed), columns.within[at] % kernels.TILE
        packs = columns.within[at] - lane
        lane = kernels.REVERSE - lane if backwards else lane
        keys = np.c_[columns.block[at], packs, read - lane, signs]
        begins = np.flatnonzero(np.diff(keys, axis=0, prepend=-1).any(axis=1))
        lanes = np.add.reduceat(1 << lane, begins) if len(at) else at
        keys = keys[begins]
        return _Crossing(
            row,
            self._row_offsets[rows.index(rows.states[row] ^ change >> cut)],
            _code(number, parity(rows.states[row] & passed >> cut), backwards),
            np.c_[keys[:, 1:3], lanes, keys[:, 3]],
            keys[:, 0].searchsorted(np.arange(len(columns.sizes) + 1)),
            backwards,
        )

    def _crossing_tables(self, numbers: np.ndarray) -> tuple[np.ndarray, ...]:
        """A group is the rows of one tile that share their pieces, as `kernels` describes."""
        groups, members, pieces = ([np.zeros((0, width), int)] for width in (6, 3, 4))
        taken, strides = (
            np.zeros(2, int),
            -(-np.diff(self._row_offsets) // kernels.TILE) * kernels.TILE,
        )
        for crossing in (self._crossing(it, filled) for it in numbers for filled in (0, 1)):
            tile = self._tile_rows.searchsorted(crossing.rows, "right") - 1
            tiles, begins, counts = np.unique(tile, return_index=True, return_counts=True)
            block = self._rows.block[self._tile_rows[tiles]]
            own = taken[0] + np.c_[begins, begins + counts]
            shared = taken[1] + crossing.blocks[np.c_[block, block + 1]]
            groups.append(np.c_[tiles, own, shared, np.full(len(tiles), crossing.backwards)])
            inside = (crossing.rows - self._tile_rows[tile]) * strides[crossing.rows]
            members.append(np.c_[inside, crossing.sources, crossing.codes])
            pieces.append(crossing.pieces)
            taken += len(crossing.rows), len(crossing.pieces)
        table = np.concatenate(groups)
        table = table[table[:, 0].argsort(kind="stable")]
        starts = table[:, 0].searchsorted(np.arange(len(self.offsets)))
        parts = starts, table[:, 1:], np.concatenate(members), np.concatenate(pieces)
        return tuple(map(np.ascontiguousarray, parts))

    def states(self, first: int, last: int) -> np.ndarray:
        return self.relabelled(np.arange(self.sites), first, last)

    def relabelled(self, names: np.ndarray, first: int, last: int) -> np.ndarray:
        """The basis states of a range of tiles, with site i called ``names[i]``."""
        columns = (1 << names[: self._cut]) @ self._columns.filled.astype(np.int64)
        rows = (1 << names[self._cut :]) @ self._rows.filled.astype(np.int64)
        out = np.empty(self.offsets[last] - self.offsets[first], np.int64)
        for tile in range(first, last):
            top, bottom = self._tile_rows[tile : tile + 2]
            start, stop = self.offsets[tile : tile + 2] - self.offsets[first]
            part = out[start:stop].reshape(bottom - top, -1)
            part[:] = rows[top:bottom, None] + columns[self._first_column[top] :][: part.shape[1]]
        return out

    def index(self, states: np.ndarray) -> np.ndarray:
        if self.flip:
            states = np.minimum(states, states ^ (1 << self.sites) - 1)
        column = self._columns.index(states & self._columns.full)
        row = self._rows.index(states >> self._cut)
        return self._row_offsets[row] + self._columns.within[column]

    def moves(self, states: np.ndarray) -> Iterator[Move]:
        found = hops(states, self._pairs, self._fermionic)
        for strengths, (at, images, signs) in zip(self._strengths, found, strict=True):
            yield at, images, signs * strengths[2 * self.flip * (images >> self.sites - 1)]

    def reads(self, first: int, last: int) -> np.ndarray:
        row_starts, row_sources, _ = self.tables[2]
        starts, groups, members, _ = self.tables[3]
        found = [row_sources[slice(*row_starts[self._tile_rows[[first, last]]])]]
        found += [members[a:b, 1] for a, b in groups[starts[first] : starts[last], :2].tolist()]
        return np.concatenate(found)

    def diagonal(
        self, costs: np.ndarray, pairs: np.ndarray, values: np.ndarray, first: int, out: np.ndarray
    ) -> None:
        """Fill `out`, from tile `first` on, with Σ costs[n_i, i] + Σ values·n_i n_j over pairs."""
        halves = self._rows.filled, self._columns.filled
        sums.diagonal(self.tables[0], *halves, costs, pairs, values, first, out)

    def correlations(self, x: np.ndarray, first: int, last: int) -> np.ndarray:
        """Σ x[s]² n_i(s) n_j(s) over a range of tiles, whose elements are `x`."""
        upper, lower, cut = self._rows.filled, self._columns.filled, self._cut
        by_row, by_column, mixed = sums.marginals(self.tables[0], lower, first, last, x)
        result = np.empty((self.sites, self.sites))
        result[:cut, :cut] = (lower * by_column) @ lower.T
        result[cut:, cut:] = (upper * by_row) @ upper.T
        result[cut:, :cut] = upper @ mixed
        result[:cut, cut:] = result[cut:, :cut].T
        return result

    def transitions(
        self, x: np.ndarray, first: int, last: int, y: np.ndarray, low: int
    ) -> np.ndarray:
        """⟨x| a†_i a_j + h.c. |y⟩ for each pair. `x` is a range of tiles; `y` begins at `low`."""
        return sums.transitions(self.tables, first, last, x, y, low).reshape(-1, 4) @ self._signs
