"""The lowest fermion modes of rings, with as many digits as their differences need.

The singular values σ⁻ of the matrix with det M = A − B and σ⁺ of that with A + B interlace:
σ⁻₁ ≤ σ⁺₁ ≤ σ⁺₂ ≤ σ⁻₂ ≤ … The ground state has the second matrix, unless the ring is frustrated:
∏J < 0. Where modes lie too close together for floats, the same code runs again on decimals.
"""

from __future__ import annotations

import decimal
import math
from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np
from numba.extending import register_jitable

from solvers.free_fermion.roots import Ring, expand, lowest_vector, root, spacing
from solvers.free_fermion.transfer import field_and_bond_products, widened
from solvers.free_fermion.wide import log, sqrt, wide
from solvers.runtime.kernels import kernel

_EPSILON = float(np.finfo(float).eps)
_DIGITS = (36, 110, 360, 1200)
"""The precisions that are tried in turn when that of floats is not enough."""
_MOST_DIGITS_WHEN_CUT = 110
"""With a hop of zero, modes can be exactly equal, which no number of digits would show."""
_LEAST_CERTAINTY = 100_000
"""An expansion about the lowest root is used only if it is good to one part in this."""


class Mode(IntEnum):
    """The columns of `Modes`."""

    MINUS = 0
    """σ⁻₁."""
    PLUS = 1
    """σ⁺₁."""
    WIDTH = 2
    """σ⁺₁ − σ⁻₁."""
    SECOND = 3
    """σ₂ of the ground state's matrix."""
    SPLIT = 4
    """σ₂ − σ₁ of that matrix."""


@dataclass
class Modes:
    """The logarithms of the `Mode` quantities up to `last`, and of their errors, for each row."""

    hops: np.ndarray
    frustrated: np.ndarray
    last: Mode
    logs: np.ndarray
    log_errors: np.ndarray
    ordered: np.ndarray
    """Whether B > A."""
    vectors: np.ndarray
    """Where asked for, the right and left singular vectors of σ⁻₁ in frustrated rows."""

    @classmethod
    def find(
        cls, hops: np.ndarray, frustrated: np.ndarray, last: Mode, vectors: bool = False
    ) -> Modes:
        rows, sites = len(hops), hops.shape[1] // 2
        found = np.empty((2, rows, len(Mode)))
        found[0], found[1] = np.inf, -np.inf  # a lone spin has no second mode
        ordered, units = np.empty(rows, bool), np.zeros((rows, 2, sites * vectors))
        _find_all(hops, frustrated, int(last), found, ordered, units)
        return cls(hops, frustrated, last, found[0], found[1], ordered, units)

    def refine(self, unsettled: Callable[[Modes], np.ndarray]) -> None:
        """Add digits to the rows that `unsettled` marks, until it marks none or they run out."""
        for digits in _DIGITS:
            rows = np.flatnonzero(unsettled(self))
            if not len(rows):
                return
            for row in rows.tolist():
                if digits <= _MOST_DIGITS_WHEN_CUT or self.hops[row].all():
                    self._find_in_decimals(row, digits)

    def _find_in_decimals(self, row: int, digits: int) -> None:
        with decimal.localcontext(prec=digits, Emin=decimal.MIN_EMIN, Emax=decimal.MAX_EMAX):
            self.ordered[row] = _find(
                np.array([wide(hop) for hop in self.hops[row]]),
                bool(self.frustrated[row]),
                self.last,
                wide(10) ** (1 - digits),
                (self.logs[row], self.log_errors[row]),
                self.vectors[row],
            )


@kernel(error_model="numpy")
def _find_all(
    hops: np.ndarray,
    frustrated: np.ndarray,
    last: int,
    found: np.ndarray,
    ordered: np.ndarray,
    vectors: np.ndarray,
) -> None:
    for row in range(len(hops)):
        out = found[0, row], found[1, row]
        numbers = widened(hops[row])
        ordered[row] = _find(numbers, frustrated[row], last, wide(_EPSILON), out, vectors[row])


@register_jitable
def _find(
    hops: np.ndarray,
    frustrated: bool,
    last: int,
    epsilon: Any,
    out: tuple[np.ndarray, np.ndarray],
    vectors: np.ndarray,
) -> bool:
    """Fill in one row of `Modes`, and return whether B > A."""
    zero, four = wide(0), wide(4)
    fields, bonds = field_and_bond_products(hops)
    # A site rounds about eight times, by half an epsilon at most, and never all in one direction.
    minus = Ring(_squares(hops), -fields * bonds, epsilon * wide(len(hops) + 8))
    plus = Ring(minus.squares, fields * bonds, minus.rounding)
    lowest = root(minus, zero, zero, False)
    _store(out, Mode.MINUS, zero, lowest)
    if last == Mode.MINUS:
        return bonds > fields

    upper, width = lowest, (zero, zero)
    if plus.corner:
        # f⁺ = f⁻ + 4AB. A narrow width follows from the slope, with no difference taken.
        f = expand(minus, lowest[0])
        distance, linear = spacing(f), four * plus.corner / abs(f.slope) if f.slope else four
        doubt = four
        if linear * four < distance and lowest[0]:
            ratio = linear / distance
            doubt = four * (ratio * ratio + lowest[1] / distance + lowest[1] / lowest[0])
            width = linear + linear * ratio, linear * doubt
        if doubt * linear < lowest[1] and doubt * wide(_LEAST_CERTAINTY) < wide(1):
            upper = lowest[0] + width[0], lowest[1] + width[1]
        else:
            upper = root(plus, lowest[0], lowest[0], False)
            width = upper[0] - lowest[0], upper[1] + lowest[1]
    _store(out, Mode.PLUS, zero, upper)
    _store(out, Mode.WIDTH, lowest[0], width, lowest[1])
    if last < Mode.SECOND or len(hops) == 2:
        return bonds > fields

    ring, first = (minus, lowest) if frustrated else (plus, upper)
    distance = spacing(expand(ring, first[0]))
    second = first[0], first[1] + distance * wide(len(hops))
    if first[0] + distance / four > first[0]:
        second = root(ring, first[0], first[0] + distance / wide(2), True)
    # The search for the second root divides out the first, which amplifies that one's error.
    error = wide(2) * second[1] + wide(8) * first[1]
    _store(out, Mode.SECOND, zero, (second[0], error))
    _store(out, Mode.SPLIT, first[0], (second[0] - first[0], error), first[1])
    if frustrated and vectors.size and first[1] * wide(_LEAST_CERTAINTY) < distance:
        vectors[0] = lowest_vector(hops, minus, first[0], distance)
        turned = hops.copy()
        for k in range(len(hops)):
            turned[k - 1] = hops[k]
        transposed = Ring(_squares(turned), minus.corner, minus.rounding)
        vectors[1] = lowest_vector(turned, transposed, first[0], distance)
    return bonds > fields


@register_jitable
def _squares(hops: np.ndarray) -> np.ndarray:
    squares = hops.copy()
    for k in range(len(hops)):
        squares[k] = hops[k] * hops[k]
    return squares


@register_jitable
def _store(
    out: tuple[np.ndarray, np.ndarray],
    column: int,
    base: Any,
    rise: tuple[Any, Any],
    base_error: Any = None,
) -> None:
    """Store √(base + rise) − √base, where `rise` holds a value and its error."""
    value, error = rise
    top = base + value
    if not top:
        out[0][column], out[1][column] = -math.inf, log(error) / 2
        return
    total = sqrt(top) + sqrt(base)
    error = error / total
    if base_error is not None and base_error:
        error = error + value / (total * total) * base_error / sqrt(base + base_error)
    out[0][column], out[1][column] = log(value / total), log(error)
