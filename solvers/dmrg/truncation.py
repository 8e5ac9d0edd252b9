"""Choosing the states that a block keeps."""

import numpy as np

from solvers.dmrg.blas import LOWER, TRANSPOSED, fortran, gemm, view
from solvers.dmrg.blocks import Basis, Block, offsets, operator
from solvers.dmrg.mpo import IDENTITY, Step
from solvers.dmrg.window import Layout
from solvers.runtime.kernels import kernel

_FEWEST_STATES = 16
_LEAST_WEIGHT = 1e-20


@kernel
def _threshold(weights: np.ndarray, cutoff: float, most: int) -> float:
    """The weight above which states are kept, by bisection of its logarithm."""
    low, high = _LEAST_WEIGHT, 1.0
    for _ in range(16):
        middle = np.sqrt(low * high)
        kept, discarded = 0, 0.0
        for weight in weights:
            kept += weight > middle
            discarded += 0.0 if weight > middle else max(weight, 0.0)
        if kept > most or (kept >= _FEWEST_STATES and discarded <= cutoff):
            low = middle
        else:
            high = middle
    kept = 0
    for weight in weights:
        kept += weight > low
    return high if kept > most else low


@kernel
def _add_square(weight: float, matrix: np.ndarray, flat: np.ndarray, stride: int) -> None:
    """Add weight · M Mᵀ to the upper triangle of the square matrix that starts `flat`."""
    rows, columns = matrix.shape
    operands = (weight, matrix, matrix.strides[0] // 8, 1.0, flat, stride)
    fortran("syrk", (LOWER, TRANSPOSED, rows, columns, *operands))


@kernel
def _opened(
    source: np.ndarray, sector: int, block: Block, step: Step, opened: int
) -> tuple[np.ndarray, int]:
    """An open operator times one sector of a state: the rows that it reaches, and the first."""
    dims, modulus, columns = block.dims, len(block.dims), source.shape[1]
    target = (sector + step.shifts[opened]) % modulus
    wide = dims[target] + dims[target - 1]
    image, top, bottom = np.zeros(wide * columns), wide, 0
    for row in range(len(step.openings)):
        if step.openings[row, 3] != opened:
            continue
        channel, new, old = step.openings[row, 0], step.openings[row, 1], step.openings[row, 2]
        charge, weight = (sector - old) % modulus, step.opening_weights[row]
        tile = source[old * dims[sector] : old * dims[sector] + dims[charge]]
        start, stop = (dims[target], wide) if new else (0, dims[target])
        top, bottom = min(top, start), max(bottom, stop)
        part = view(image, start * columns, stop - start, columns, columns)
        if channel == IDENTITY:
            for i in range(stop - start):
                for j in range(columns):
                    part[i, j] = weight * tile[i, j]
        else:
            gemm(weight, operator(block, channel, charge), tile, 0.0, part)
    return view(image, top * columns, bottom - top, columns, columns), top


@kernel
def density_matrix(
    states: np.ndarray, shares: np.ndarray, layout: Layout, block: Block, step: Step, mixing: float
) -> np.ndarray:
    """ρ = Σ shares_k tr_right |k⟩⟨k|, plus mixing · Σ O ρ Oᵀ over the distant open operators O.

    The window never holds both ends of a bond that skips a site, so its states alone cannot show
    all that the bond will need (White, Phys. Rev. B 72, 180403).
    """
    wide, modulus = layout.rows, len(block.dims)
    squares = offsets(wide, wide)
    result = np.zeros(squares[-1])
    for q in range(modulus):
        columns = layout.columns[q]
        for k in range(len(states) if wide[q] * columns else 0):
            source = view(states[k], layout.starts[q], wide[q], columns, columns)
            _add_square(shares[k], source, result[squares[q] :], wide[q])
            for opened in range(len(step.distant)):
                sector = (q + step.shifts[opened]) % modulus
                weight = mixing * shares[k] * step.distant[opened]
                if weight < _LEAST_WEIGHT or not wide[sector]:
                    continue
                image, top = _opened(source, q, block, step, opened)
                corner = squares[sector] + top * (wide[sector] + 1)
                _add_square(weight, image, result[corner:], wide[sector])
    return result


@kernel
def truncate(
    density: np.ndarray, wide: np.ndarray, cutoff: float, most: int
) -> tuple[Basis, np.ndarray, float]:
    """States that carry all but `cutoff` of `density`, their weights, and the weight left out.

    In each sector, pivoted Cholesky gives ρ = L Lᵀ and then L = Q R. The columns of Q are close to
    the eigenvectors (Stewart's QLP decomposition) at a third of their cost, and the weight of each
    is the squared norm of its row of R. Pivots below a 200th of the cutoff are not resolved, so
    that is the least weight reported. `density` is destroyed.
    """
    squares, first = offsets(wide, wide), offsets(wide, np.ones(len(wide), np.int64))
    weights, reflectors = np.zeros(first[-1]), np.empty(first[-1])
    pivots, answer = np.empty(first[-1], np.int32), np.zeros(2, np.int32)
    work = np.empty(64 * first[-1])
    space = (work, len(work), answer)
    negligible = min(cutoff / 200, 1e-9)
    for q in range(len(wide)):
        size, matrix, at = wide[q], density[squares[q] :], first[q]
        if size == 0:
            continue
        results = (pivots[at:], answer[1:], negligible, work, answer)
        fortran("pstrf", (LOWER, size, matrix, size, *results))
        rank = answer[1]
        for i in range(rank):
            for j in range(i):
                matrix[i * size + j] = 0.0
        fortran("geqrf", (size, rank, matrix, size, reflectors[at:], *space))
        for i in range(rank):
            for j in range(i + 1):
                weights[at + j] += matrix[i * size + j] ** 2
        for j in range(rank - 1, 0, -1):  # only leading columns can be kept
            if weights[at + j] > weights[at + j - 1]:
                weights[at + j - 1] = weights[at + j] = (weights[at + j] + weights[at + j - 1]) / 2
    threshold = _threshold(weights, cutoff, most)
    dims, discarded = np.zeros(len(wide), np.int64), 0.0
    for q in range(len(wide)):
        for i in range(wide[q]):
            if weights[first[q] + i] > threshold and dims[q] == i:
                dims[q] += 1
            else:
                discarded += weights[first[q] + i]
    starts = offsets(dims, wide)
    data, kept_weights, count = np.empty(starts[-1]), np.empty(dims.sum()), 0
    for q in range(len(wide)):
        size, kept, matrix, at = wide[q], dims[q], density[squares[q] :], first[q]
        if kept:
            fortran("orgqr", (size, kept, kept, matrix, size, reflectors[at:], *space))
        for i in range(kept):
            kept_weights[count] = weights[at + i]
            count += 1
            for j in range(size):
                data[starts[q] + i * size + pivots[at + j] - 1] = matrix[i * size + j]
    return Basis(dims, wide, starts, data), kept_weights, max(discarded, negligible)
