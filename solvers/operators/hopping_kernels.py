"""Loops over the rows of a vector in the layout of `solvers.operators.hopping_tiles`."""

from __future__ import annotations

from typing import Any, TypeAlias

import numpy as np

from solvers.operators.simd import (
    add_scaled,
    flipped,
    load,
    load_first,
    load_lanes,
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
_WIDE, _NARROW = 64, 32
REVERSE = TILE - 1
_MOST_HOPS = 16 * 16
"""Onto one row: no more than from 16 filled sites of a half to 16 empty ones."""

_leaf = kernel(_nrt=False, forceinline=True)
"""These loops allocate nothing. Counting references to their tables would cost them a tenth."""


def scratch(widest: int) -> np.ndarray:
    """Room for `sweep`: two tiles and two lists of hops, each beginning on a cache line."""
    room = TILE * (widest + 2 * TILE) + _MOST_HOPS
    memory = np.zeros(4 * room + 8)
    return memory[-memory.ctypes.data % 64 // 8 :][: 4 * room].reshape(4, room)


@kernel(_nrt=False)
def sweep(
    tables: Tables, low: int, first: int, last: int, x: np.ndarray, incoming: np.ndarray, task: Task
) -> Sums:
    """T·X = X·T_lower + T_upper·X + the hops between the halves.

    A tile is transposed for the first term, so that a hop adds all its rows at once. It comes
    back with each row on a cache line, where the third term adds pieces of other rows. The second
    adds whole rows, and closes the gaps between the rows again.
    """
    tile_rows, row_offsets, first_column = tables[0]
    strengths = tables[4][x.itemsize // 8].view(x.dtype)
    one, other = tables[5][0].view(x.dtype), tables[5][1].view(x.dtype)
    places, factors = tables[5][2].view(np.int64), tables[5][3].view(x.dtype)
    xx = xy = yy = 0.0
    for tile in range(first, last):
        top, bottom = tile_rows[tile], tile_rows[tile + 1]
        start, height = row_offsets[top], bottom - top
        width, size, own = row_offsets[top + 1] - start, row_offsets[bottom] - start, start - low
        stride = -(-width // TILE) * TILE
        if 0 <= own < len(x):
            if own + TILE * width + _SQUARE > len(x):  # whole squares would reach past the end
                for i in range(0, size, TILE):
                    store(other, i, load_first(x, own + i, size - i, TILE))
                to_columns(other, 0, width, height, one)
            else:
                to_columns(x, own, width, height, one)
            _hop_columns(tables[1], strengths, first_column[top], width, one, other)
            for i in range(0, width, _SQUARE):
                for row in range(0, height, _SQUARE):
                    transpose(other, TILE * i + row, TILE, one, row * stride + i, stride)
        else:
            one[: height * stride] = 0
        _hop_across(tables[3], strengths, tile, x, low, one, places, factors)
        for row in range(top, bottom):
            count = _partners(tables[2], strengths, row, low, len(x), places, factors)
            _hop_rows(
                x,
                places,
                factors,
                count,
                width,
                one,
                (row - top) * stride,
                other,
                (row - top) * width,
            )
        done = start - row_offsets[tile_rows[first]]
        sums = finish(other[:size], done, own, x, incoming, task)
        xx, xy, yy = xx + sums[0], xy + sums[1], yy + sums[2]
    return xx, xy, yy


@kernel(inline="always")
def to_columns(x: np.ndarray, start: int, width: int, height: int, out: np.ndarray) -> None:
    for i in range(0, width, _SQUARE):
        for row in range(0, height, _SQUARE):
            transpose(x, start + row * width + i, width, out, TILE * i + row, TILE)


@_leaf
def _hop_columns(
    table: Tables,
    strengths: np.ndarray,
    first: int,
    width: int,
    before: np.ndarray,
    after: np.ndarray,
) -> None:
    starts, sources, codes = table
    for i in range(width):
        column, found = np.uint64(first + i), zeros(before, TILE)
        for hop in range(np.uint64(starts[column]), np.uint64(starts[column + np.uint64(1)])):
            found = add_scaled(found, strengths[codes[hop]], load(before, sources[hop], TILE))
        store(after, TILE * i, found)


@_leaf
def _partners(
    table: Tables,
    strengths: np.ndarray,
    row: int,
    low: int,
    held: int,
    places: np.ndarray,
    factors: np.ndarray,
) -> np.uint64:
    """List the rows that hop onto `row` and lie among the `held` elements from `low` on."""
    starts, sources, codes = table
    count = np.uint64(0)
    for hop in range(np.uint64(starts[np.uint64(row)]), np.uint64(starts[np.uint64(row + 1)])):
        places[count], factors[count] = sources[hop] - low, strengths[codes[hop]]
        count += np.uint64(0 <= sources[hop] - low < held)
    return count


@_leaf
def _hop_rows(
    x: np.ndarray,
    places: np.ndarray,
    factors: np.ndarray,
    count: int,
    width: int,
    partial: np.ndarray,
    start: int,
    out: np.ndarray,
    to: int,
) -> None:
    """The last pack overhangs the row in `out`, so rows must come in order."""
    whole = width // _WIDE * _WIDE
    for i in range(0, whole, _WIDE):
        wide = load(partial, start + i, _WIDE)
        for k in range(count):
            wide = add_scaled(wide, factors[k], load(x, places[k] + i, _WIDE))
        store(out, to + i, wide)
    for i in range(whole, width, _NARROW):
        found = load(partial, start + i, _NARROW)
        for k in range(count):
            found = add_scaled(found, factors[k], load_first(x, places[k] + i, width - i, _NARROW))
        store(out, to + i, found)


@_leaf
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
    """A group has a range of members, a range of pieces, and whether those are read backwards.

    A member is a row: its place in `moved`, the row that it reads, and its code. A piece is one
    pack of a row: its column, the column of the pack that it reads, which lanes, and a sign.
    """
    starts, groups, members, pieces = table
    for group in range(np.uint64(starts[tile]), np.uint64(starts[tile + 1])):
        count, rows, backwards = np.uint64(0), np.uint64(TILE), groups[group, 4]
        for member in range(np.uint64(groups[group, 0]), np.uint64(groups[group, 1])):
            if 0 <= members[member, 1] - low < len(x):
                places[count], places[rows + count] = members[member, 1] - low, members[member, 0]
                factors[count] = strengths[np.uint64(members[member, 2])]
                count += np.uint64(1)
        if not count:
            continue
        for piece in range(np.uint64(groups[group, 2]), np.uint64(groups[group, 3])):
            column, source, lanes = pieces[piece, 0], pieces[piece, 1], pieces[piece, 2]
            sign = x.dtype.type(pieces[piece, 3])
            for k in range(count):
                if backwards:
                    pack = flipped(load_lanes(x, places[k] + source, lanes, TILE), REVERSE)
                else:
                    pack = load_lanes(x, places[k] + source, lanes, TILE)
                at = places[rows + k] + column
                store(moved, at, add_scaled(load(moved, at, TILE), sign * factors[k], pack))


relax = relaxing(sweep)
