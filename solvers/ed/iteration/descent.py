"""A rough ground state from any start, by locally optimal conjugate gradients in single precision.

Unlike the polynomials of `Preconditioner` it needs to know nothing of the spectrum, so it takes
them to where they can begin when the signs of the ground state are unknown.
"""

from __future__ import annotations

import math

import numpy as np
from scipy.linalg.lapack import dsygv

from solvers.ed.iteration.eigensolver import Eigensolver, Estimate
from solvers.ed.iteration.preconditioner import aligned
from solvers.runtime.kernels import kernel

_MOST_STEPS = 60
_DEPTH = 0.3
"""The preconditioner is 1/(D − σ), with σ this share of the norm of g·T below the least D."""
_BLOCK = 4096
"""Single precision can hold a sum of this length."""


def descend(solver: Eigensolver, vector: np.ndarray, share_left: float, sign: int = 1) -> Estimate:
    """Lower `vector` in place under D − sign·g·T. Collective.

    It ends when the residual is `share_left` of the energy's distance below the least D.
    """
    share, amplitude = solver.share, solver.share.operator.amplitude
    depth = _DEPTH * share.operator.sites
    weight, *rows = (aligned(share.size, np.float32) for _ in range(7))
    vectors, images = tuple(rows[:3]), tuple(rows[3:])
    _begin(solver.diagonal, solver.floor, amplitude, depth, vector, weight, vectors, images)
    step, none = np.array([[0.0, 1.0, -sign]]), weight[:0]
    energy, residual = math.nan, math.inf
    for count in range(_MOST_STEPS):
        share.relax(vectors[0], images[0], (weight, weight), (none, none), step)
        overlaps, projected = share.total(_project(weight, vectors, images))
        used, mixing = min(count + 1, 3), np.zeros(3, np.float32)
        levels, found, failure = dsygv(projected[:used, :used], overlaps[:used, :used], uplo="L")
        if failure or not math.isfinite(levels[0]):
            break
        energy, mixing[:used] = levels[0], found[:, 0]
        residual = math.sqrt(share.total(_advance(mixing, energy, weight, vectors, images)))
        if residual < share_left * (depth - energy):
            break
    if math.isfinite(residual):
        vector[:] = vectors[1]
    return Estimate(solver.floor + amplitude * (energy - depth), amplitude * residual)


@kernel(error_model="numpy")
def _begin(
    diagonal: np.ndarray,
    floor: float,
    amplitude: float,
    depth: float,
    start: np.ndarray,
    weight: np.ndarray,
    vectors: tuple[np.ndarray, ...],
    images: tuple[np.ndarray, ...],
) -> None:
    """The `vectors` are the next direction, the state, and the last direction."""
    for i in range(len(start)):
        weight[i] = 1 / ((diagonal[i] - floor) / amplitude + depth)
        vectors[0][i] = start[i]
        vectors[1][i] = vectors[2][i] = images[0][i] = images[1][i] = images[2][i] = 0


@kernel(error_model="numpy", fastmath={"contract", "reassoc"})
def _project(
    weight: np.ndarray, vectors: tuple[np.ndarray, ...], images: tuple[np.ndarray, ...]
) -> np.ndarray:
    """The lower triangles of 1 and (H − σ)/g among the vectors. The first image comes weighted."""
    (w, x, p), (hw, hx, hp) = vectors, images
    sums = np.zeros((2, 3, 3))
    for start in range(0, len(x), _BLOCK):
        ww = xw = xx = pw = px = pp = whw = xhw = xhx = phw = phx = php = np.float32(0)
        for i in range(np.uint64(start), np.uint64(min(start + _BLOCK, len(x)))):
            a, b, c, image = w[i], x[i], p[i], hw[i] / weight[i]
            ww, xw, xx = ww + a * a, xw + b * a, xx + b * b
            pw, px, pp = pw + c * a, px + c * b, pp + c * c
            whw, xhw, xhx = whw + a * image, xhw + b * image, xhx + b * hx[i]
            phw, phx, php = phw + c * image, phx + c * hx[i], php + c * hp[i]
        for matrix, entries in enumerate(
            ((ww, xw, xx, pw, px, pp), (whw, xhw, xhx, phw, phx, php))
        ):
            for row in range(3):
                for column in range(row + 1):
                    sums[matrix, row, column] += entries[row * (row + 1) // 2 + column]
    return sums


@kernel(error_model="numpy", fastmath={"contract", "reassoc"})
def _advance(
    mixing: np.ndarray,
    level: float,
    weight: np.ndarray,
    vectors: tuple[np.ndarray, ...],
    images: tuple[np.ndarray, ...],
) -> float:
    """Move to the best mixture, and take its weighted residual as the next direction."""
    (w, x, p), (hw, hx, hp) = vectors, images
    (a, b, c), energy, total = mixing, np.float32(level), np.float32(0)
    for i in range(len(x)):
        move, moved = a * w[i] + c * p[i], a * hw[i] / weight[i] + c * hp[i]
        state, image = b * x[i] + move, b * hx[i] + moved
        residual = image - energy * state
        p[i], hp[i], x[i], hx[i], w[i] = move, moved, state, image, weight[i] * residual
        total += residual * residual
    return float(total)
