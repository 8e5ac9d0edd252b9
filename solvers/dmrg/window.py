"""The Hamiltonian on two sites between two blocks.

A state there is a flat array: for each charge Q of the enlarged left block, the matrix between its
states and those of the enlarged right block that hold the remaining charge.
"""

from typing import NamedTuple

import numpy as np

from solvers.dmrg.blas import gemm, view
from solvers.dmrg.blocks import Basis, Block, enlarged, offsets, operator
from solvers.dmrg.mpo import IDENTITY, Crossing
from solvers.runtime.kernels import kernel


class Layout(NamedTuple):
    """Sector Q of a state is rows[Q] × columns[Q] at starts[Q], with right charge partner[Q]."""

    rows: np.ndarray
    columns: np.ndarray
    starts: np.ndarray
    partner: np.ndarray


class Window(NamedTuple):
    """H = H_left ⊗ 1 + 1 ⊗ H_right + the terms of `crossing`, with the enlarged Hamiltonians."""

    layout: Layout
    left: Block
    right: Block
    left_hamiltonian: np.ndarray
    right_hamiltonian: np.ndarray
    crossing: Crossing


@kernel
def arrange(left_dims: np.ndarray, right_dims: np.ndarray, charge: int) -> Layout:
    """The layout of the states of total `charge` between blocks of these sizes."""
    rows, wide = enlarged(left_dims), enlarged(right_dims)
    columns, partner = np.empty(len(rows), np.int64), np.empty(len(rows), np.int64)
    for q in range(len(rows)):
        partner[q] = (charge - q) % len(rows)
        columns[q] = wide[partner[q]]
    return Layout(rows, columns, offsets(rows, columns), partner)


def in_single_precision(window: Window) -> Window:
    layout, left, right, left_hamiltonian, right_hamiltonian, crossing = window
    return Window(
        layout,
        Block(*left[:3], left.data.astype(np.float32)),
        Block(*right[:3], right.data.astype(np.float32)),
        left_hamiltonian.astype(np.float32),
        right_hamiltonian.astype(np.float32),
        crossing,
    )


@kernel
def tiles(window: Window) -> np.ndarray:
    """Every product that a crossing term makes with a tile of a state (one charge, two sites).

    Its row is: the term, the left and right charge, then start and stride of source and target.
    """
    layout, left, right = window.layout, window.left, window.right
    elements, modulus = window.crossing.elements, len(left.dims)
    table = np.empty((len(elements) * modulus, 7), np.int64)
    count = 0
    for q in range(modulus):
        for term in range(len(elements) if left.dims[q] else 0):
            channel, new, old = elements[term, 0], elements[term, 1], elements[term, 2]
            right_new, right_old = elements[term, 4], elements[term, 5]
            new_q = q if channel == IDENTITY else (q + left.shifts[channel]) % modulus
            source, target = (q + old) % modulus, (new_q + new) % modulus
            r = (layout.partner[source] - right_old) % modulus
            new_r = (layout.partner[target] - right_new) % modulus
            if left.dims[new_q] * right.dims[r] * right.dims[new_r] == 0:
                continue
            table[count, 0], table[count, 1], table[count, 2] = term, q, r
            for at, sector, state, right_state in (
                (3, source, old, right_old),
                (5, target, new, right_new),
            ):
                stride = layout.columns[sector]
                corner = layout.starts[sector] + state * left.dims[sector] * stride
                table[count, at] = corner + right_state * right.dims[layout.partner[sector]]
                table[count, at + 1] = stride
            count += 1
    return table[:count]


@kernel
def multiply(window: Window, table: np.ndarray, state: np.ndarray, out: np.ndarray) -> None:
    """out = H state, with the window's `tiles` as `table`. A term adds weight · L tile Rᵀ."""
    layout, left, right = window.layout, window.left, window.right
    wide = enlarged(right.dims)
    left_starts, right_starts = offsets(layout.rows, layout.rows), offsets(wide, wide)
    tallest = broadest = 0
    for q in range(len(wide)):
        rows, columns = layout.rows[q], layout.columns[q]
        tallest, broadest = max(tallest, left.dims[q]), max(broadest, right.dims[q])
        if rows * columns:
            source = view(state, layout.starts[q], rows, columns, columns)
            target = view(out, layout.starts[q], rows, columns, columns)
            square = view(window.left_hamiltonian, left_starts[q], rows, rows, rows)
            gemm(1.0, square, source, 0.0, target)
            start = right_starts[layout.partner[q]]
            square = view(window.right_hamiltonian, start, columns, columns, columns)
            gemm(1.0, source, square, 1.0, target)
    scratch = np.empty(tallest * broadest, state.dtype)
    for row in range(len(table)):
        term, q, r = table[row, 0], table[row, 1], table[row, 2]
        channel, right_channel = (
            window.crossing.elements[term, 0],
            window.crossing.elements[term, 3],
        )
        weight, rows, columns = window.crossing.weights[term], left.dims[q], right.dims[r]
        source = view(state, table[row, 3], rows, columns, table[row, 4])
        if channel != IDENTITY:
            matrix = operator(left, channel, q)
            rows = len(matrix)
            if right_channel == IDENTITY:
                target = view(out, table[row, 5], rows, columns, table[row, 6])
                gemm(weight, matrix, source, 1.0, target)
                continue
            half = view(scratch, 0, rows, columns, columns)
            gemm(1.0, matrix, source, 0.0, half)
            source = half
        if right_channel != IDENTITY:
            matrix = operator(right, right_channel, r)
            target = view(out, table[row, 5], rows, len(matrix), table[row, 6])
            gemm(weight, source, matrix.T, 1.0, target)
        else:
            target = view(out, table[row, 5], rows, columns, table[row, 6])
            for i in range(rows):
                for j in range(columns):
                    target[i, j] += weight * source[i, j]


@kernel
def diagonal(window: Window, table: np.ndarray) -> np.ndarray:
    """The diagonal of H, laid out as a state."""
    layout, left, right = window.layout, window.left, window.right
    wide = enlarged(right.dims)
    left_starts, right_starts = offsets(layout.rows, layout.rows), offsets(wide, wide)
    result = np.empty(layout.starts[-1])
    line = np.empty(len(window.right_hamiltonian))
    for q in range(len(wide)):
        rows, columns = layout.rows[q], layout.columns[q]
        for j in range(columns):
            line[j] = window.right_hamiltonian[right_starts[layout.partner[q]] + j * (columns + 1)]
        for i in range(rows):
            value = window.left_hamiltonian[left_starts[q] + i * (rows + 1)]
            target = result[layout.starts[q] + i * columns :]
            for j in range(columns):
                target[j] = value + line[j]
    for row in range(len(table)):
        term, q, r = table[row, 0], table[row, 1], table[row, 2]
        channel, right_channel = (
            window.crossing.elements[term, 0],
            window.crossing.elements[term, 3],
        )
        if table[row, 3] != table[row, 5]:
            continue
        rows, columns = left.dims[q], right.dims[r]
        for j in range(columns):
            line[j] = window.crossing.weights[term]
            if right_channel != IDENTITY:
                line[j] *= right.data[right.starts[right_channel, r] + j * (columns + 1)]
        for i in range(rows):
            value = 1.0
            if channel != IDENTITY:
                value = left.data[left.starts[channel, q] + i * (rows + 1)]
            target = result[table[row, 3] + i * table[row, 4] :]
            for j in range(columns):
                target[j] += value * line[j]
    return result


@kernel
def advance(states: np.ndarray, old: Layout, left: Basis, right: Basis, new: Layout) -> np.ndarray:
    """The states one site further on: `left` absorbs a site and `right` gives one up."""
    modulus = len(old.rows)
    result = np.zeros((len(states), new.starts[-1]))
    scratch = np.empty(states.shape[1])
    for q in range(modulus):
        kept, rows, columns = left.dims[q], old.rows[q], old.columns[q]
        for k in range(len(states) if kept else 0):
            source = view(states[k], old.starts[q], rows, columns, columns)
            half = view(scratch, 0, kept, columns, columns)
            gemm(1.0, view(left.data, left.starts[q], kept, rows, rows), source, 0.0, half)
            for site in range(2):
                sector = (q + site) % modulus
                r = new.partner[sector]
                inner, wide = right.dims[r], right.wide[r]
                source = view(scratch, site * right.dims[old.partner[q]], kept, inner, columns)
                corner = new.starts[sector] + site * left.dims[sector] * wide
                target = view(result[k], corner, kept, wide, wide)
                gemm(1.0, source, view(right.data, right.starts[r], inner, wide, wide), 0.0, target)
    return result
