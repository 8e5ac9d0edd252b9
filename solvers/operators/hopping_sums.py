"""The diagonal and the expectation values in the layout of `solvers.operators.hopping_tiles`."""

from __future__ import annotations

import numpy as np

from solvers.operators.hopping_kernels import REVERSE, TILE, Tables, to_columns
from solvers.operators.packs import total
from solvers.operators.simd import flipped, load, load_first, load_lanes, store, zeros
from solvers.runtime.kernels import kernel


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
        weight = 0.0
        for i in range(size):
            squares[i] = part[i] * part[i]
            by_column[column + i] += squares[i]
            weight += squares[i]
        by_row[row] = weight
        for site in range(len(filled)):
            weight = 0.0
            for i in range(size):
                weight += squares[i] * filled[site, column + i]
            mixed[row, site] = weight
    return by_row, by_column, mixed


@kernel
def transitions(
    tables: Tables, first: int, last: int, x: np.ndarray, y: np.ndarray, low: int
) -> np.ndarray:
    """For each code, Σ x[s]·y[s'] over its hops from s' to s. `x` is a range of tiles."""
    tile_rows, row_offsets, first_column = tables[0]
    column_starts, column_sources, column_codes = tables[1]
    row_starts, row_sources, row_codes = tables[2]
    starts, groups, members, pieces = tables[3]
    totals, sums = np.zeros(tables[4].shape[1]), np.empty(tables[4].shape[1])
    for tile in range(first, last):
        sums[:] = 0
        top, bottom = tile_rows[tile], tile_rows[tile + 1]
        width, own = row_offsets[top + 1] - row_offsets[top], row_offsets[top] - low
        start, stride = row_offsets[top] - row_offsets[tile_rows[first]], -(-width // TILE) * TILE
        rows, columns = np.zeros(TILE * stride), np.empty(TILE * stride)
        for row in range(bottom - top):
            for i in range(0, width, TILE):
                store(
                    rows, row * stride + i, load_first(x, start + row * width + i, width - i, TILE)
                )
        if 0 <= own < len(y):  # then y is x
            to_columns(rows, 0, stride, TILE, columns)
            for i in range(width):
                column, here = first_column[top] + i, load(columns, TILE * i, TILE)
                for hop in range(column_starts[column], column_starts[column + 1]):
                    there = load(columns, column_sources[hop], TILE)
                    sums[column_codes[hop]] += total(here * there)
        for row in range(top, bottom):
            for hop in range(row_starts[row], row_starts[row + 1]):
                source, found = row_sources[hop] - low, zeros(x, TILE)
                for i in range(0, width * (0 <= source < len(y)), TILE):
                    there = load_first(y, source + i, width - i, TILE)
                    found += load(rows, (row - top) * stride + i, TILE) * there
                sums[row_codes[hop]] += total(found)
        for group in range(starts[tile], starts[tile + 1]):
            for member in range(groups[group, 0], groups[group, 1]):
                source, found = members[member, 1] - low, zeros(x, TILE)
                for piece in range(groups[group, 2], groups[group, 3] * (0 <= source < len(y))):
                    there = load_lanes(y, source + pieces[piece, 1], pieces[piece, 2], TILE)
                    there = flipped(there, REVERSE) if groups[group, 4] else there
                    here = load(rows, members[member, 0] + pieces[piece, 0], TILE)
                    found += pieces[piece, 3] * here * there
                sums[members[member, 2]] += total(found)
        totals += sums
    return totals
