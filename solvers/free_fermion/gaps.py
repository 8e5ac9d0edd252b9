"""Gaps to full relative accuracy, as logarithms.

The other flip parity has the other sign in the corner of M. With D = Σσ⁺ − Σσ⁻, the gaps are

    ring                        gap                 within the ground state's parity
    not frustrated, A ≥ B       D + 2σ⁻₁            2(σ⁺₂ + σ⁺₁)
    not frustrated, A < B       D                   2(σ⁺₂ + σ⁺₁)
    frustrated, A ≥ B           2σ⁺₁ − D            2(σ⁻₂ + σ⁻₁)
    frustrated, A < B           2(σ⁺₁ − σ⁻₁) − D    2(σ⁻₂ − σ⁻₁)

An open chain has B = D = 0. Since 0 ≤ D ≤ σ⁺₁ − σ⁻₁, subtracting D loses one bit at most. The two
determinants differ by 4AB, so D = (1/π) ∫₀^∞ ln(1 + 4AB / det(ω² + M⁻ᵀM⁻)) dω needs no difference.
"""

from __future__ import annotations

import math

import numpy as np

from solvers.free_fermion.lanes import LANES
from solvers.free_fermion.modes import Mode, Modes
from solvers.free_fermion.transfer import closed, field_and_bond_products, wide_products, widened
from solvers.free_fermion.wide import exp, log, narrow, wide
from solvers.runtime.kernels import kernel

_EPSILON = float(np.finfo(float).eps)
_QUADRATURE_ERROR = 1e-12
"""The relative error of D, from the step of the trapezoid rule and from each of its ends."""
_LOG_2 = math.log(2)


def log_gaps(modes: Modes) -> tuple[np.ndarray, np.ndarray]:
    """ln gap and the logarithm of the gap's error, in the units of the hops."""
    logs, errors = _leading_terms(modes)
    if not modes.hops[:, -1].any():
        return logs, errors
    differences = _log_differences(modes.hops, modes.logs)
    with np.errstate(invalid="ignore"):
        lowered = logs + np.log1p(-np.exp(differences - logs))
    logs = np.where(modes.frustrated & (logs > -np.inf), lowered, np.logaddexp(logs, differences))
    relative = 4 * _QUADRATURE_ERROR + 4 * modes.hops.shape[1] * _EPSILON
    return logs, np.logaddexp(errors, differences + math.log(relative))


def log_even_gaps(modes: Modes) -> tuple[np.ndarray, np.ndarray]:
    """The same for the gap within the ground state's parity."""
    rows = np.arange(len(modes.logs))
    first = np.where(modes.frustrated, Mode.MINUS, Mode.PLUS)
    occupied = modes.frustrated & modes.ordered

    def gap(table: np.ndarray) -> np.ndarray:
        total = np.logaddexp(table[rows, first], table[:, Mode.SECOND])
        return _LOG_2 + np.where(occupied, table[:, Mode.SPLIT], total)

    return gap(modes.logs), gap(modes.log_errors)


def rough_log_gaps(modes: Modes) -> tuple[np.ndarray, np.ndarray]:
    """The gaps' rough sizes, and the errors that the modes bring into them, without finding D."""
    logs, errors = _leading_terms(modes)
    return np.maximum(logs, modes.logs[:, Mode.WIDTH]), errors


def _leading_terms(modes: Modes) -> tuple[np.ndarray, np.ndarray]:
    """The gaps without D, and their errors."""
    rows, frustrated, ordered = np.arange(len(modes.logs)), modes.frustrated, modes.ordered
    column = np.where(frustrated, np.where(ordered, Mode.WIDTH, Mode.PLUS), Mode.MINUS)
    offset = np.where(ordered & ~frustrated, -np.inf, _LOG_2)
    return modes.logs[rows, column] + offset, modes.log_errors[rows, column] + offset


@kernel(error_model="numpy")
def _log_differences(hops: np.ndarray, modes: np.ndarray) -> np.ndarray:
    """ln D of each row, by the trapezoid rule in u, where ω = σ⁻₁ sinh(u) / √N.

    The integrand is even in u. Many equal modes make it a Gaussian in ω, so it is sure to stay
    bounded only for |Im u| ≤ π/4. Beyond σ⁺₁ it falls as 1/ω² or faster.
    """
    logs = np.full(len(hops), -np.inf)
    depth = -math.log(_QUADRATURE_ERROR)
    step = math.pi**2 / 2 / (depth + 2)
    for row in range(len(hops)):
        numbers = widened(hops[row])
        fields, bonds = field_and_bond_products(numbers)
        corner = fields * bonds
        if not corner:
            continue
        # A mode this far below σ⁺₁ need not be resolved.
        lowest = max(modes[row, Mode.MINUS.value], modes[row, Mode.PLUS.value] - depth - 4)
        unit = exp(lowest) / math.sqrt(len(numbers) // 2)
        nodes, total, term, start = np.empty(LANES, numbers.dtype), wide(0.0), wide(1.0), 0.5
        while term > total * (_QUADRATURE_ERROR * step):
            for k in range(LANES):
                nodes[k] = unit * math.sinh((start + k) * step)
            w, p, _, delta = wide_products(numbers, nodes)
            for k in range(LANES):
                ratio = corner * 4.0 / closed(w[k], p[k], delta[k], -corner)
                term = ratio if ratio < _EPSILON else wide(math.log1p(narrow(ratio)))
                term = term * math.cosh((start + k) * step)
                total = total + term
            start += LANES
        logs[row] = log(total * unit * (step / math.pi))
    return logs
