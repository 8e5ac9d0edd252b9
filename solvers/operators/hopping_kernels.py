"""Loops over the rows of a vector in the layout of `solvers.operators.hopping_tiles`."""

from __future__ import annotations

from typing import Any, TypeAlias

import numpy as np

from solvers.operators.simd import (
    add_scaled,
    load,
    load_backwards,
    load_first,
    store,
    transpose,
    zeros,
)
from solvers.operators.tiled import Sums, Task, finish, relaxing
from solvers.runtime.kernels import kernel

Tables: TypeAlias = tuple[Any, ...]

TILE = 16
_SQUARE = 8
"""The side of the squares in which a tile is transposed."""
_WIDE = 64


@kernel
def sweep(
    tables: Tables, low: int, first: int, last: int, x: np.ndarray, incoming: np.ndarray, task: Task
) -> Sums:
    """T·X = X·T_lower + T_upper·X + the hops between the halves.

    A tile is transposed for the first term, so that a hop adds all its rows at once. The second
    adds whole rows and the third adds runs. Packs may overhang a row: they then add zeros.
    """
    tile_rows, row_offsets, first_column = tables[0]
    strengths = tables[4].astype(x.dtype)
    column_factors = strengths[tables[1][2]]
    widest = 0
    for tile in range(first, last):
        widest = max(widest, row_offsets[tile_rows[tile] + 1] - row_offsets[tile_rows[tile]])
    room = TILE * (widest + TILE)
    memory = np.zeros(3 * room + TILE, x.dtype)
    memory = memory[(64 - np.int64(memory.ctypes.data) % 64) // x.itemsize :]
    moved, before, after = memory[:room], memory[room : 2 * room], memory[2 * room :]
    most = 2 * TILE + len(strengths)
    places, factors = np.empty(most, np.int64), np.empty(most, x.dtype)
    xx = xy = yy = 0.0
    for tile in range(first, last):
        top, bottom = tile_rows[tile], tile_rows[tile + 1]
        start = row_offsets[top]
        width, size, own = row_offsets[top + 1] - start, row_offsets[bottom] - start, start - low
        if 0 <= own < len(x):
            if own + TILE * width + _SQUARE > len(x):  # whole squares would reach past the end
                moved[:size] = x[own : own + size]
                _to_columns(moved, 0, width, bottom - top, before)
            else:
                _to_columns(x, own, width, bottom - top, before)
            _hop_columns(tables[1], column_factors, first_column[top], width, before, after)
            # Backwards, because the last columns overhang onto the next row's first ones.
            for i in range((width - 1) // _SQUARE * _SQUARE, -1, -_SQUARE):
                for row in range(0, bottom - top, _SQUARE):
                    transpose(after, TILE * i + row, TILE, moved, row * width + i, width)
        else:
            moved[:size] = 0
        _hop_rows(tables[2], strengths, top, bottom, width, x, low, moved, places, factors)
        _hop_across(tables[3], strengths, tile, x, low, moved, places, factors)
        done = start - row_offsets[tile_rows[first]]
        sums = finish(moved[:size], done, own, x, incoming, task)
        xx, xy, yy = xx + sums[0], xy + sums[1], yy + sums[2]
    return xx, xy, yy


@kernel(inline="always")
def _to_columns(x: np.ndarray, start: int, width: int, height: int, out: np.ndarray) -> None:
    for i in range(0, width, _SQUARE):
        for row in range(0, height, _SQUARE):
            transpose(x, start + row * width + i, width, out, TILE * i + row, TILE)


@kernel
def _hop_columns(
    table: Tables,
    factors: np.ndarray,
    first: int,
    width: int,
    before: np.ndarray,
    after: np.ndarray,
) -> None:
    starts, sources, _ = table
    for i in range(width):
        column, total = np.uint64(first + i), zeros(before, TILE)
        for hop in range(np.uint64(starts[column]), np.uint64(starts[column + np.uint64(1)])):
            total = add_scaled(total, factors[hop], load(before, sources[hop], TILE))
        store(after, TILE * i, total)


@kernel
def _hop_rows(
    table: Tables,
    strengths: np.ndarray,
    top: int,
    bottom: int,
    width: int,
    x: np.ndarray,
    low: int,
    moved: np.ndarray,
    places: np.ndarray,
    factors: np.ndarray,
) -> None:
    starts, sources, codes = table
    whole = width // _WIDE * _WIDE
    for row in range(np.uint64(top), np.uint64(bottom)):
        at, count = (np.int64(row) - top) * width, np.uint64(0)
        for hop in range(np.uint64(starts[row]), np.uint64(starts[row + np.uint64(1)])):
            if 0 <= sources[hop] - low < len(x):
                places[count], factors[count] = sources[hop] - low, strengths[codes[hop]]
                count += np.uint64(1)
        if not count:
            continue
        for i in range(0, whole, _WIDE):
            wide = load(moved, at + i, _WIDE)
            for k in range(count):
                wide = add_scaled(wide, factors[k], load(x, places[k] + i, _WIDE))
            store(moved, at + i, wide)
        for i in range(whole, width, TILE):
            total = zeros(x, TILE)
            for k in range(count):
                total = add_scaled(total, factors[k], load_first(x, places[k] + i, width - i, TILE))
            store(moved, at + i, add_scaled(total, x.dtype.type(1), load(moved, at + i, TILE)))


@kernel
def _hop_across(
    table: Tables,
    strengths: np.ndarray,
    tile: int,
    x: np.ndarray,
    low: int,
    moved: np.ndarray,
    places: np.ndarray,
    factors: np.ndarray,
) -> None:
    """A group has a range of members, a range of runs, and whether those are read backwards.

    A member is a row: its place in the tile, the row that it reads, and its code. Rows are the
    innermost loop, since a pack that overlaps the one just stored would have to wait for it.
    """
    starts, groups, members, runs = table
    for group in range(np.uint64(starts[tile]), np.uint64(starts[tile + 1])):
        count, rows = np.uint64(0), np.uint64(TILE)
        for member in range(np.uint64(groups[group, 0]), np.uint64(groups[group, 1])):
            if 0 <= members[member, 1] - low < len(x):
                places[count], places[rows + count] = members[member, 1] - low, members[member, 0]
                factors[count] = strengths[np.uint64(members[member, 2])]
                count += np.uint64(1)
        if not count:
            continue
        for run in range(np.uint64(groups[group, 2]), np.uint64(groups[group, 3])):
            column, source, length = runs[run, 0], runs[run, 1], runs[run, 2]
            sign = x.dtype.type(runs[run, 3])
            for i in range(0, length, TILE):
                for k in range(count):
                    if groups[group, 4]:
                        pack = load_backwards(x, places[k] + source - i, length - i, TILE)
                    else:
                        pack = load_first(x, places[k] + source + i, length - i, TILE)
                    at = places[rows + k] + column + i
                    store(moved, at, add_scaled(load(moved, at, TILE), sign * factors[k], pack))


relax = relaxing(sweep)


@kernel(fastmath={"contract"})
def diagonal(
    layout: Tables,
    upper: np.ndarray,
    lower: np.ndarray,
    costs: np.ndarray,
    pairs: np.ndarray,
    values: np.ndarray,
    first: int,
    out: np.ndarray,
) -> None:
    """out[r, c] = rows[r] + columns[c] + Σ_i fields[i, r]·n_i(c), over the lower sites i.

    `upper` and `lower` hold the occupations of the halves, shape (sites, states).
    """
    tile_rows, row_offsets, first_column = layout
    cut = len(lower)
    rows, columns = np.zeros(upper.shape[1]), np.zeros(lower.shape[1])
    fields = np.zeros((cut, len(rows)))
    for site in range(costs.shape[1]):
        sums, filled = (columns, lower[site]) if site < cut else (rows, upper[site - cut])
        empty, full = costs[0, site], costs[1, site]
        for k in range(len(sums)):
            sums[k] += full if filled[k] else empty
    for pair in range(len(pairs)):
        i, j, value = pairs[pair, 0], pairs[pair, 1], values[pair]
        if j < cut:
            sums, one, other = columns, lower[i], lower[j]
        elif i >= cut:
            sums, one, other = rows, upper[i - cut], upper[j - cut]
        else:
            sums, one, other = fields[i], upper[j - cut], upper[j - cut]
        for k in range(len(sums)):
            sums[k] += value * one[k] * other[k]
    row, done = tile_rows[first], 0
    while done < len(out):
        part = out[done : done + row_offsets[row + 1] - row_offsets[row]]
        column, constant = np.uint64(first_column[row]), rows[row]
        for k in range(np.uint64(len(part))):
            part[k] = constant + columns[column + k]
        for site in range(cut):
            field = fields[site, row]
            if field:
                for k in range(np.uint64(len(part))):
                    part[k] += field * lower[site, column + k]
        row, done = row + 1, done + len(part)


@kernel(fastmath={"contract", "reassoc"})
def marginals(
    layout: Tables, filled: np.ndarray, first: int, last: int, x: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The sums of x² along each row, along each column, and along each row where a site is filled.

    `filled` holds the occupations of the lower half, shape (sites, columns).
    """
    tile_rows, row_offsets, first_column = layout
    by_row, by_column = np.zeros(len(first_column)), np.zeros(filled.shape[1])
    mixed = np.zeros((len(first_column), len(filled)))
    squares, low = np.empty(filled.shape[1]), row_offsets[tile_rows[first]]
    for row in range(tile_rows[first], tile_rows[last]):
        part = x[row_offsets[row] - low : row_offsets[row + 1] - low]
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


@kernel(fastmath={"contract", "reassoc"})
def transitions(
    tables: Tables, first: int, last: int, x: np.ndarray, y: np.ndarray, low: int
) -> np.ndarray:
    """For each code, Σ x[s]·y[s'] over its hops from s' to s. `x` is a range of tiles."""
    tile_rows, row_offsets, first_column = tables[0]
    column_starts, column_sources, column_codes = tables[1]
    row_starts, row_sources, row_codes = tables[2]
    starts, groups, members, runs = tables[3]
    totals, sums = np.zeros(len(tables[4])), np.empty(len(tables[4]))
    for tile in range(first, last):
        sums[:] = 0
        top, bottom = tile_rows[tile], tile_rows[tile + 1]
        width, own = row_offsets[top + 1] - row_offsets[top], row_offsets[top] - low
        part = x[row_offsets[top] - row_offsets[tile_rows[first]] :]
        if 0 <= own < len(y):  # then y is x
            columns = np.zeros(TILE * width)
            for row in range(bottom - top):
                for i in range(width):
                    columns[np.uint64(TILE * i + row)] = part[np.uint64(row * width + i)]
            for i in range(width):
                column = first_column[top] + i
                for hop in range(column_starts[column], column_starts[column + 1]):
                    source = np.int64(column_sources[hop])
                    if source < TILE * i:
                        sums[column_codes[hop]] += 2 * _dot(
                            columns, TILE * i, columns, source, TILE
                        )
        for row in range(top, bottom):
            for hop in range(row_starts[row], row_starts[row + 1]):
                source = row_sources[hop] - low
                if 0 <= source < len(y):
                    sums[row_codes[hop]] += _dot(part, (row - top) * width, y, source, width)
        for group in range(starts[tile], starts[tile + 1]):
            step = -1 if groups[group, 4] else 1
            for member in range(groups[group, 0], groups[group, 1]):
                source = members[member, 1] - low
                if 0 <= source < len(y):
                    total = 0.0
                    for run in range(groups[group, 2], groups[group, 3]):
                        at, read = members[member, 0] + runs[run, 0], source + runs[run, 1]
                        for i in range(runs[run, 2]):
                            both = part[np.uint64(at + i)] * y[np.uint64(read + step * i)]
                            total += runs[run, 3] * both
                    sums[members[member, 2]] += total
        totals += sums
    return totals


@kernel(inline="always")
def _dot(x: np.ndarray, start: int, y: np.ndarray, other: int, length: int) -> float:
    total = 0.0
    for i in range(np.uint64(length)):
        total += x[np.uint64(start) + i] * y[np.uint64(other) + i]
    return total
