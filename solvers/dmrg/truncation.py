"""Choosing the states that a block keeps."""

import numpy as np
from numba import njit

from solvers.dmrg.blas import LOWER, PLAIN, TRANSPOSED, eigh, fortran, gemm, view
from solvers.dmrg.blocks import Basis, Block, offsets, operator
from solvers.dmrg.mpo import IDENTITY, Step
from solvers.dmrg.window import Layout


@njit(cache=True)
def lowest_states(hamiltonian: np.ndarray, wide: np.ndarray, dims: np.ndarray) -> Basis:
    """The dims[Q] lowest eigenvectors in each sector of an enlarged block's Hamiltonian."""
    squares, starts = offsets(wide, wide), offsets(dims, wide)
    vectors, data = hamiltonian.copy(), np.empty(starts[-1])
    for q in range(len(dims)):
        if dims[q]:
            eigh(vectors[squares[q] :], wide[q], np.empty(wide[q]))
            for i in range(dims[q] * wide[q]):
                data[starts[q] + i] = vectors[squares[q] + i]
    return Basis(dims, wide, starts, data)


@njit(cache=True)
def _threshold(weights: np.ndarray, cutoff: float, fewest: int, most: int) -> float:
    """The weight above which states are kept, by bisection of its logarithm."""
    low, high = 1e-20, 1.0
    for _ in range(16):
        middle = np.sqrt(low * high)
        kept, discarded = 0, 0.0
        for weight in weights:
            kept += weight > middle
            discarded += 0.0 if weight > middle else max(weight, 0.0)
        if kept > most or (kept >= fewest and discarded <= cutoff):
            low = middle
        else:
            high = middle
    kept = 0
    for weight in weights:
        kept += weight > low
    return high if kept > most else low


@njit(cache=True)
def _add_square(weight: float, matrix: np.ndarray, flat: np.ndarray, stride: int) -> None:
    """Add weight · M Mᵀ to the upper triangle of the square matrix that starts `flat`."""
    rows, columns = matrix.shape
    operands = (weight, matrix, matrix.strides[0] // 8, 1.0, flat, stride)
    fortran("syrk", (LOWER, TRANSPOSED, rows, columns) + operands)


@njit(cache=True)
def density_matrix(
    states: np.ndarray, shares: np.ndarray, layout: Layout, block: Block, step: Step, mixing: float
) -> np.ndarray:
    """ρ = Σ shares_k tr_right |k⟩⟨k|, plus mixing · Σ O ρ Oᵀ over the distant open operators O.

    The window never holds both ends of a bond that skips a site, so its states alone cannot show
    all that the bond will need (White, Phys. Rev. B 72, 180403).
    """
    wide, dims, modulus = layout.rows, block.dims, len(block.dims)
    squares = offsets(wide, wide)
    result = np.zeros(squares[-1])
    for q in range(modulus):
        columns = layout.columns[q]
        for k in range(len(states) if wide[q] * columns else 0):
            source = view(states[k], layout.starts[q], wide[q], columns, columns)
            _add_square(shares[k], source, result[squares[q] :], wide[q])
            for opened in range(len(step.distant) if mixing else 0):
                sector = (q + step.shifts[opened]) % modulus
                if not (step.distant[opened] and wide[sector]):
                    continue
                image = np.zeros(wide[sector] * columns)
                for row in range(len(step.openings)):
                    channel, new = step.openings[row, 0], step.openings[row, 1]
                    old, weight = step.openings[row, 2], step.opening_weights[row]
                    if step.openings[row, 3] != opened:
                        continue
                    charge, start = (q - old) % modulus, new * dims[sector] * columns
                    tile = states[k][layout.starts[q] + old * dims[q] * columns :]
                    if channel == IDENTITY:
                        for i in range(dims[charge] * columns):
                            image[start + i] = weight * tile[i]
                    else:
                        matrix = operator(block, channel, charge)
                        target = view(image, start, len(matrix), columns, columns)
                        gemm(
                            weight,
                            matrix,
                            view(tile, 0, dims[charge], columns, columns),
                            0.0,
                            target,
                        )
                source = view(image, 0, wide[sector], columns, columns)
                _add_square(mixing * shares[k], source, result[squares[sector] :], wide[sector])
    return result


@njit(cache=True)
def truncate(
    vectors: np.ndarray, wide: np.ndarray, cutoff: float, fewest: int, most: int
) -> tuple[Basis, float]:
    """The left states that carry all but `cutoff` of Σ shares_k |k⟩⟨k|, and the weight left out."""
    squares = offsets(wide, wide)
    weights = np.zeros(wide.sum())
    first = 0
    for i in range(len(vectors)):
        vectors[i] = -vectors[i]
    for q in range(len(wide)):
        rows = wide[q]
        if rows:
            eigh(vectors[squares[q] :], rows, weights[first:])
            for i in range(rows):
                weights[first + i] = -weights[first + i]
        first += rows
    threshold = _threshold(weights, cutoff, fewest, most)
    dims = np.zeros(len(wide), np.int64)
    first, discarded = 0, 0.0
    for q in range(len(wide)):
        for i in range(first, first + wide[q]):
            if weights[i] > threshold:
                dims[q] += 1
            else:
                discarded += max(weights[i], 0.0)
        first += wide[q]
    starts = offsets(dims, wide)
    data = np.empty(starts[-1])
    for q in range(len(wide)):
        for i in range(dims[q] * wide[q]):
            data[starts[q] + i] = vectors[squares[q] + i]
    return Basis(dims, wide, starts, data), discarded
