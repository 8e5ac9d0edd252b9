"""Where the lowest level outside a known state lies, from a Lanczos recurrence that keeps no basis.

The recurrence gives the polynomials p_j that are orthonormal on the spectrum, weighted by the
squared overlaps with the start vector. Below their lowest root, all levels under E together have a
weight of at most 1/Σ p_j(E)². No level that overlaps with the start can lie where that is tiny.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from solvers.operators.share import Share
from solvers.runtime.kernels import kernel
from solvers.runtime.progress import heartbeat

_STEPS_PER_BRACKET = 4
_FAINTER = 1e-2
_LEAST_LINK = 1e-15
"""In units of g. Below it the start has lain in an invariant subspace, which is now exhausted."""
_BLUR = 16
"""Rounding smears each level by at most so many units in the last place of the norm of H."""


class Bracket(NamedTuple):
    """The level lies between `lower` and `upper`, which can come no closer than twice `blur`."""

    lower: float
    upper: float
    blur: float


def brackets(
    share: Share,
    diagonal: np.ndarray,
    known: np.ndarray,
    pair: tuple[np.ndarray, np.ndarray],
    unseen: float,
    steps: int,
) -> Iterator[Bracket]:
    """Ever closer bounds, if the level overlaps with the start by more than `unseen`. Collective.

    The start is the first of `pair`: a unit vector orthogonal to `known`. Both are overwritten.
    All vectors have one precision, and `diagonal` and the result are in units of g.
    """
    new, old = pair
    old[:] = 0
    alphas, betas = np.empty((2, steps))
    norm, link, size, stray, epsilon = 1.0, 0.0, 1.0, 0.0, float(np.finfo(new.dtype).eps)
    for step in range(steps):
        along, along_known = share.recur(diagonal, new, old, known, -link, 1 / norm)
        alpha = along / norm
        # What rounding left of `known` in the last vector would otherwise grow at every step.
        along_known -= alpha / norm * stray
        square, stray = share.total(_subtract(old, alpha / norm, new, along_known, known)).tolist()
        beta = math.sqrt(square)
        alphas[step], betas[step] = alpha, max(beta, _LEAST_LINK)
        size = max(size, abs(alpha) + 2 * beta)
        if not math.isfinite(alpha + beta):
            return
        if (spent := beta < _LEAST_LINK) or step % _STEPS_PER_BRACKET == _STEPS_PER_BRACKET - 1:
            blur = _BLUR * epsilon * size
            lower, upper = _bracket(alphas[: step + 1], betas[: step + 1], size, unseen, blur / 4)
            yield Bracket(lower - blur, upper + blur, blur)
            if share.dimension >> 20:
                heartbeat()
        if spent:
            return
        new, old, norm, link = old, new, beta, beta / norm


@kernel
def rescale(diagonal: np.ndarray, origin: float, factor: float, out: np.ndarray) -> None:
    for i in range(len(out)):
        out[i] = factor * (diagonal[i] - origin)


@kernel(fastmath={"contract", "reassoc"})
def _subtract(
    vector: np.ndarray, a: float, first: np.ndarray, b: float, second: np.ndarray
) -> np.ndarray:
    """Take a·first + b·second from `vector`. Returns its products with itself and with `second`."""
    of_first, of_second, sums = vector.dtype.type(a), vector.dtype.type(b), np.zeros(2)
    for start in range(0, len(vector), 4096):  # short sums, which single precision can hold
        square = overlap = vector.dtype.type(0)
        for i in range(np.uint64(start), np.uint64(min(start + 4096, len(vector)))):
            value = vector[i] - of_first * first[i] - of_second * second[i]
            square, overlap = square + value * value, overlap + value * second[i]
            vector[i] = value
        sums[0] += square
        sums[1] += overlap
    return sums


@kernel(error_model="numpy")
def _bracket(
    alphas: np.ndarray, betas: np.ndarray, size: float, unseen: float, width: float
) -> tuple[float, float]:
    """The energy under which the weight is below `unseen`², and the lowest root, by bisection."""
    root = _last_within(alphas, betas, -2 * size, size, 1.0, width)
    # A root of little weight is a faint level on its way down, so still fainter ones must count.
    weight = min(unseen**2, _FAINTER**2 * _weight(alphas, betas, root))
    if _weight(alphas, betas, -2 * size) > weight:
        return -np.inf, root
    return _last_within(alphas, betas, -2 * size, root, weight, width), root


@kernel(error_model="numpy")
def _last_within(
    alphas: np.ndarray, betas: np.ndarray, low: float, high: float, weight: float, width: float
) -> float:
    while high - low > width:
        middle = (low + high) / 2
        low, high = (middle, high) if _weight(alphas, betas, middle) <= weight else (low, middle)
    return low


@kernel(error_model="numpy")
def _weight(alphas: np.ndarray, betas: np.ndarray, energy: float) -> float:
    """1/Σ p_j(energy)², or infinity above the lowest root. Signs are chosen so that p_j > 0."""
    previous, current, total = 0.0, 1.0, 1.0
    for j in range(len(alphas)):
        following = (alphas[j] - energy) * current - previous
        if following <= 0:
            return np.inf
        previous, current = betas[j] * current, following * (1 / betas[j])
        total += current * current
        if current > 1e100:  # from here on only the signs matter
            previous, current = previous / current, 1.0
    return 1 / total
