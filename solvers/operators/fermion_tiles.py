"""Fermions as a tiled operator, with tables for the two halves of the ring only.

A vector is a stack of matrices, one for each number of particles in the lower half. A row is a
state of the upper half, a column one of the lower half, and a tile is up to eight rows. Columns
are sorted first by the two end sites of their half, so every hop that changes the row moves a
contiguous run of elements.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from solvers.operators import fermion_kernels as kernels
from solvers.operators.fermions import basis, boundary_sign, hops, occupations
from solvers.operators.matrix import Move, move_matrix
from solvers.operators.tiled import TiledOperator
from solvers.systems import Fermions


class _Half:
    """The states of an open chain, in a chosen order."""

    def __init__(self, sites: int, blocks: list[np.ndarray]) -> None:
        self.states = np.concatenate(blocks)
        self.sizes = np.array([len(block) for block in blocks])
        self.starts = np.r_[0, self.sizes.cumsum()]
        self.block = np.repeat(np.arange(len(blocks)), self.sizes)
        self.within = np.arange(len(self.states)) - self.starts[self.block]
        self.occupations = occupations(self.states, sites)
        self.pairs = np.bitwise_count(self.states & self.states >> 1).astype(np.float64)
        self._order = self.states.argsort()
        self._sorted = self.states[self._order]
        open_bonds = list(hops(self.states, sites, 1))[:-1]
        self.hops = move_matrix(open_bonds, self.index, (len(self.states),) * 2)

    def index(self, states: np.ndarray) -> np.ndarray:
        return self._order[self._sorted.searchsorted(states)]


class FermionOperator(TiledOperator):
    """T = Σ (c†_i c_{i+1} + h.c.) for one particle number, on four or more sites."""

    def __init__(self, system: Fermions, particles: int) -> None:
        self.sites, self.amplitude, self.particles = system.sites, system.hopping, particles
        self._cut = cut = (system.sites + 1) // 2
        upper = system.sites - cut
        counts = range(max(0, particles - upper), min(cut, particles) + 1)
        lower = [basis(cut, count) for count in counts]
        self._columns = columns = _Half(
            cut, [block[self._ends(block).argsort(kind="stable")] for block in lower]
        )
        self._rows = rows = _Half(upper, [basis(upper, particles - count) for count in counts])
        self._row_offsets = np.r_[0, columns.sizes[rows.block].cumsum()]
        self._first_column = columns.starts[rows.block]
        self._tile_rows = np.r_[np.flatnonzero(rows.within % kernels.TILE == 0), len(rows.states)]
        self._column_ends = self._ends(columns.states)
        # Each bit faces the same bit of a column's ends across one of the two joining bonds.
        self._row_ends = (rows.states & 1) << 1 | rows.states >> upper - 1
        self._runs = self._joining_runs()
        self.offsets = self._row_offsets[self._tile_rows]
        self.tables = (
            self._tile_rows,
            self._row_offsets,
            self._first_column,
            columns.hops.indptr.astype(np.uint32),
            (kernels.TILE * columns.within[columns.hops.indices]).astype(np.uint32),
            rows.hops.indptr.astype(np.uint32),
            self._row_offsets[rows.hops.indices],
            self._runs,
        )
        self.sweep, self.relax = kernels.sweep, kernels.relax

    def _ends(self, lower: np.ndarray) -> np.ndarray:
        return (lower >> self._cut - 1) << 1 | lower & 1

    def _joining_runs(self) -> np.ndarray:
        """Four runs (column, source element, length, sign) for each row. Some are empty."""
        rows, columns = self._rows, self._columns
        edges = (4 * columns.block + self._column_ends).searchsorted(
            4 * rows.block[:, None] + np.arange(5)
        )
        runs = np.zeros((len(rows.states), 4, 4), np.int64)
        bonds = (
            (1, 1 | 1 << self.sites - 1, boundary_sign(self.particles)),
            (2, 3 << self._cut - 1, 1.0),
        )
        for slot, (end, pair, sign) in enumerate(bonds):
            for other in (0, 1):
                ends = (~self._row_ends & end) | other * (3 ^ end)
                start, stop = np.take_along_axis(edges, np.c_[ends, ends + 1], axis=1).T
                row = np.flatnonzero(stop > start)
                state = rows.states[row] << self._cut | columns.states[start[row]]
                runs[row, 2 * slot + other] = np.c_[
                    columns.within[start[row]],
                    self.index(state ^ pair),
                    (stop - start)[row],
                    np.full(len(row), int(sign)),
                ]
        return runs

    def states(self, first: int, last: int) -> np.ndarray:
        out = np.empty(self.offsets[last] - self.offsets[first], np.int64)
        self._spread(self._rows.states << self._cut, self._columns.states, 0, first, last, out)
        return out

    @cached_property
    def ascending(self) -> np.ndarray:
        """The indices that put a whole vector in the order of a wave function."""
        return self.states(0, len(self.offsets) - 1).argsort()

    def index(self, states: np.ndarray) -> np.ndarray:
        column = self._columns.index(states & (1 << self._cut) - 1)
        row = self._rows.index(states >> self._cut)
        return self._row_offsets[row] + self._columns.within[column]

    def moves(self, states: np.ndarray) -> Iterator[Move]:
        return hops(states, self.sites, self.particles)

    def reads(self, first: int, last: int) -> np.ndarray:
        rows = slice(*self._tile_rows[[first, last]])
        runs = self._runs[rows]
        return np.r_[self._row_offsets[self._rows.hops[rows].indices], runs[runs[..., 2] > 0, 1]]

    def diagonal(
        self,
        filled: np.ndarray,
        empty: np.ndarray,
        interaction: float,
        first: int,
        last: int,
        out: np.ndarray,
    ) -> None:
        """Fill `out` with Σ filled_i n_i + empty_i (1 − n_i) + interaction·n_i n_{i+1}."""
        rows, columns = (
            half.occupations @ filled[sites]
            + (1 - half.occupations) @ empty[sites]
            + interaction * half.pairs
            for half, sites in (
                (self._rows, slice(self._cut, None)),
                (self._columns, slice(self._cut)),
            )
        )
        self._spread(rows, columns, interaction, first, last, out)

    def _spread(
        self,
        rows: np.ndarray,
        columns: np.ndarray,
        contact: float,
        first: int,
        last: int,
        out: np.ndarray,
    ) -> None:
        layout, ends = self._layout(first, last), (self._row_ends, self._column_ends)
        kernels.spread(*layout, *ends, rows, columns, out.dtype.type(contact), out)

    def _layout(self, first: int, last: int) -> tuple[int, int, np.ndarray, np.ndarray]:
        return self._tile_rows[first], self._tile_rows[last], self._row_offsets, self._first_column

    def correlations(self, x: np.ndarray, first: int, last: int) -> np.ndarray:
        """Σ x[s]² n_i(s) n_j(s) over a range of tiles, whose elements are `x`."""
        upper, lower, cut = self._rows.occupations, self._columns.occupations, self._cut
        filled = np.ascontiguousarray(lower.T)
        by_row, by_column, mixed = kernels.marginals(*self._layout(first, last), filled, x)
        result = np.empty((self.sites, self.sites))
        result[:cut, :cut] = (lower.T * by_column) @ lower
        result[cut:, cut:] = (upper.T * by_row) @ upper
        result[cut:, :cut] = upper.T @ mixed
        result[:cut, cut:] = result[cut:, :cut].T
        return result
