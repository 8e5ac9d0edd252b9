"""Loops over the rows of a vector in the layout of `solvers.operators.fermion_tiles`."""

from __future__ import annotations

from typing import Any

import numpy as np

from solvers.operators.simd import add, load, load_first, store, subtract, transpose, zeros
from solvers.operators.tiled import Sums, Task, finish, relaxing
from solvers.runtime.kernels import kernel

TILE = 8
_WIDTH = 32


@kernel
def sweep(
    tables: tuple[Any, ...],
    low: int,
    first: int,
    last: int,
    x: np.ndarray,
    incoming: np.ndarray,
    task: Task,
) -> Sums:
    """T·X = X·T_lower + T_upper·X + the two bonds that join the halves.

    A tile is transposed for the first term, so that a hop adds eight rows at once. The second
    adds whole rows and the third adds runs. Packs may overhang a row: they then add zeros.
    """
    tile_rows, row_offsets, first_column = tables[:3]
    column_starts, column_hops, row_starts, row_hops, runs = tables[3:]
    widest = 0
    for tile in range(first, last):
        widest = max(widest, row_offsets[tile_rows[tile] + 1] - row_offsets[tile_rows[tile]])
    room = TILE * (widest + TILE) + _WIDTH
    moved, before, after = np.zeros(room, x.dtype), np.zeros(room, x.dtype), np.zeros(room, x.dtype)
    xx = xy = yy = 0.0
    for tile in range(first, last):
        top, bottom = tile_rows[tile], tile_rows[tile + 1]
        start = row_offsets[top]
        width, size, own = row_offsets[top + 1] - start, row_offsets[bottom] - start, start - low
        if 0 <= own < len(x):
            for i in range(0, size, _WIDTH):
                store(moved, i, load_first(x, own + i, size - i, _WIDTH))
            for i in range(0, width, TILE):
                transpose(moved, i, width, before, TILE * i, TILE)
            column = np.uint64(first_column[top])
            for i in range(width):
                eight = zeros(x, TILE)
                for hop in range(column_starts[column], column_starts[column + np.uint64(1)]):
                    eight = add(eight, load(before, column_hops[np.uint64(hop)], TILE))
                store(after, TILE * i, eight)
                column += np.uint64(1)
            # Backwards, because the last columns overhang onto the next row's first ones.
            for i in range((width - 1) // TILE * TILE, -1, -TILE):
                transpose(after, TILE * i, TILE, moved, i, width)
        else:
            moved[:size] = 0
        for row in range(top, bottom):
            at = (row - top) * width
            for i in range(0, width, _WIDTH):
                total = zeros(x, _WIDTH)
                for hop in range(row_starts[row], row_starts[row + 1]):
                    partner = row_hops[np.uint64(hop)] - low
                    if 0 <= partner < len(x):
                        total = add(total, load_first(x, partner + i, width - i, _WIDTH))
                store(moved, at + i, add(total, load(moved, at + i, _WIDTH)))
        for run in range(4):
            for row in range(top, bottom):
                at = (row - top) * width + runs[row, run, 0]
                partner, length = runs[row, run, 1] - low, runs[row, run, 2]
                if 0 <= partner < len(x):
                    positive = runs[row, run, 3] > 0
                    for i in range(0, length, TILE):
                        old = load(moved, at + i, TILE)
                        new = load_first(x, partner + i, length - i, TILE)
                        store(moved, at + i, add(old, new) if positive else subtract(old, new))
        done = start - row_offsets[tile_rows[first]]
        sums = finish(moved[:size], done, own, x, incoming, task)
        xx, xy, yy = xx + sums[0], xy + sums[1], yy + sums[2]
    return xx, xy, yy


relax = relaxing(sweep)


@kernel
def spread(
    top: int,
    bottom: int,
    row_offsets: np.ndarray,
    first_column: np.ndarray,
    row_ends: np.ndarray,
    column_ends: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    contact: float,
    out: np.ndarray,
) -> None:
    """out[r, c] = rows[r] + columns[c] + contact × the joining bonds with both sites filled."""
    for row in range(top, bottom):
        part = out[row_offsets[row] - row_offsets[top] : row_offsets[row + 1] - row_offsets[top]]
        values, ends = columns[first_column[row] :], column_ends[first_column[row] :]
        value, facing = rows[row], row_ends[row]
        for i in range(len(part)):
            both = ends[i] & facing
            part[i] = value + values[i] + contact * np.int32((both & 1) + (both >> 1))


@kernel(fastmath={"contract", "reassoc"})
def marginals(
    top: int,
    bottom: int,
    row_offsets: np.ndarray,
    first_column: np.ndarray,
    filled: np.ndarray,
    x: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The sums of x² along each row, along each column, and along each row where a site is filled.

    `filled` holds the occupations of the lower half, shape (sites, columns).
    """
    by_row, by_column = np.zeros(len(first_column)), np.zeros(filled.shape[1])
    mixed = np.zeros((len(first_column), len(filled)))
    squares = np.empty(filled.shape[1])
    for row in range(top, bottom):
        part = x[row_offsets[row] - row_offsets[top] : row_offsets[row + 1] - row_offsets[top]]
        column = np.uint64(first_column[row])
        size = np.uint64(len(part))
        total = 0.0
        for i in range(size):
            squares[i] = part[i] * part[i]
            by_column[column + i] += squares[i]
            total += squares[i]
        by_row[row] = total
        for site in range(len(filled)):
            total = 0.0
            for i in range(size):
                total += squares[i] * filled[site, column + i]
            mixed[row, site] = total
    return by_row, by_column, mixed
