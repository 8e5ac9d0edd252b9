"""The operators of the sites on one side of a cut, in a truncated basis with good charges.

A block has `dims[q]` states of charge q. Enlarged by one site, its sector Q lists the states
(Q, empty site) and then (Q − 1, occupied site). Every matrix is stored as its dense sectors, one
after another and row-major, in a flat array. Charges count modulo `len(dims)`.
"""

from typing import NamedTuple

import numpy as np

from solvers.dmrg.blas import gemm, view
from solvers.dmrg.mpo import IDENTITY, Step
from solvers.runtime.kernels import kernel


class Block(NamedTuple):
    """Channel c maps charge q to q + shifts[c], by the matrix at `data[starts[c, q]]`."""

    dims: np.ndarray
    shifts: np.ndarray
    starts: np.ndarray
    data: np.ndarray


class Basis(NamedTuple):
    """The states kept of an enlarged block: sector Q is the dims[Q] × wide[Q] matrix of rows."""

    dims: np.ndarray
    wide: np.ndarray
    starts: np.ndarray
    data: np.ndarray


def empty_block(modulus: int) -> Block:
    """The block of no sites."""
    dims = np.zeros(modulus, np.int64)
    dims[0] = 1
    return Block(dims, np.zeros(1, np.int64), np.zeros((1, modulus), np.int64), np.zeros(1))


@kernel
def offsets(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Where each sector starts in a flat array, and last the array's length."""
    starts = np.empty(len(rows) + 1, np.int64)
    starts[0] = 0
    for q in range(len(rows)):
        starts[q + 1] = starts[q] + rows[q] * columns[q]
    return starts


@kernel
def enlarged(dims: np.ndarray) -> np.ndarray:
    """The sectors' sizes with one more site."""
    wide = np.empty(len(dims), np.int64)
    for q in range(len(dims)):
        wide[q] = dims[q] + dims[q - 1]
    return wide


@kernel
def operator(block: Block, channel: int, charge: int) -> np.ndarray:
    """The matrix of a channel on the states of one charge."""
    rows = block.dims[(charge + block.shifts[channel]) % len(block.dims)]
    columns = block.dims[charge]
    return view(block.data, block.starts[channel, charge], rows, columns, columns)


@kernel
def _part(basis: Basis, dims: np.ndarray, charge: int, state: int) -> np.ndarray:
    """The columns of `basis` that belong to the old states of one charge and one site state."""
    sector = (charge + state) % len(dims)
    start = basis.starts[sector] + state * dims[sector]
    return view(basis.data, start, basis.dims[sector], dims[charge], basis.wide[sector])


@kernel
def lowest_level(block: Block) -> float:
    """The smallest diagonal element of a block's Hamiltonian."""
    level = np.inf
    for q in range(len(block.dims)):
        for i in range(block.dims[q]):
            level = min(level, block.data[block.starts[0, q] + i * (block.dims[q] + 1)])
    return level


@kernel
def enlarged_hamiltonian(block: Block, step: Step, shift: float) -> np.ndarray:
    """The Hamiltonian of the block and one more site, less `shift`, in square sectors."""
    dims, modulus = block.dims, len(block.dims)
    wide = enlarged(dims)
    starts = offsets(wide, wide)
    result = np.zeros(starts[-1])
    for charge in range(modulus):
        if dims[charge] == 0:
            continue
        for row in range(len(step.energy)):
            channel, new, old = step.energy[row, 0], step.energy[row, 1], step.energy[row, 2]
            weight = step.energy_weights[row]
            sector = (charge + old) % modulus
            stride = wide[sector]
            corner = starts[sector] + (new * stride + old) * dims[sector]
            if channel == IDENTITY:
                for i in range(dims[charge]):
                    result[corner + i * (stride + 1)] += weight - shift * (new == old)
                continue
            for i in range(dims[(charge + block.shifts[channel]) % modulus]):
                source = block.data[block.starts[channel, charge] + i * dims[charge] :]
                target = result[corner + i * stride :]
                for j in range(dims[charge]):
                    target[j] += weight * source[j]
    return result


@kernel
def grow(block: Block, step: Step, hamiltonian: np.ndarray, shift: float, basis: Basis) -> Block:
    """The next block: B O Bᵀ for the enlarged `hamiltonian` plus `shift`, and each open channel."""
    dims, modulus = block.dims, len(block.dims)
    starts = np.empty((len(step.shifts), modulus), np.int64)
    size = widest = 0
    for channel in range(len(step.shifts)):
        for q in range(modulus):
            starts[channel, q] = size
            size += basis.dims[(q + step.shifts[channel]) % modulus] * basis.dims[q]
            widest = max(widest, basis.wide[q])
    grown = Block(basis.dims, step.shifts, starts, np.zeros(size))
    scratch = np.empty(widest * widest)
    squares = offsets(basis.wide, basis.wide)
    for q in range(modulus):
        kept, wide = basis.dims[q], basis.wide[q]
        if kept:
            rows = view(basis.data, basis.starts[q], kept, wide, wide)
            half = view(scratch, 0, kept, wide, wide)
            gemm(1.0, rows, view(hamiltonian, squares[q], wide, wide, wide), 0.0, half)
            gemm(1.0, half, rows.T, 0.0, operator(grown, 0, q))
            for i in range(kept):
                grown.data[starts[0, q] + i * (kept + 1)] += shift
        if dims[q] == 0:
            continue
        for row in range(len(step.openings)):
            channel, new, old = step.openings[row, 0], step.openings[row, 1], step.openings[row, 2]
            if step.adjoints[step.openings[row, 3]]:
                continue
            if channel == IDENTITY:
                half = _part(basis, dims, q, new)
            else:
                bra = _part(basis, dims, (q + block.shifts[channel]) % modulus, new)
                half = view(scratch, 0, len(bra), dims[q], dims[q])
                gemm(1.0, bra, operator(block, channel, q), 0.0, half)
            target = operator(grown, step.openings[row, 3], (q + old) % modulus)
            gemm(step.opening_weights[row], half, _part(basis, dims, q, old).T, 1.0, target)
    for channel in range(len(step.shifts)):
        for q in range(modulus):
            if step.adjoints[channel] and basis.dims[q]:
                target = operator(grown, channel, q)
                source = operator(grown, step.adjoints[channel], (q + 1) % modulus)
                for i in range(target.shape[0]):
                    for j in range(target.shape[1]):
                        target[i, j] = source[j, i]
    return grown
