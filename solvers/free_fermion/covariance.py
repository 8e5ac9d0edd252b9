"""The covariance ⟨iγ_a γ_b⟩ of the Majorana operators, from their resolvent.

The covariance is the sign function of the hopping matrix, and sign σ = (2/π) ∫₀^∞ σ/(σ² + ω²) dω.
A quadrature rule turns that into a sum of resolvents at imaginary energies ω. On a line these are
continued fractions without a negative term: with r_{k+1} = 1/(ω + t_k² r_k), the entry (a, b) is
the diagonal entry of b times the product of t_k r_k from a to b. So a mode of 1e-300 is resolved as
well as any other. A ring is a periodic line, whose images add up to a geometric series.

γ_{2i} and γ_{2i+1} belong to spin i. Nodes are handled `LANES` at a time, in vectorised loops.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numba.extending import register_jitable

from solvers.free_fermion.quadrature import LANES, rule
from solvers.free_fermion.transfer import field_and_bond_products, wide_products, widened
from solvers.free_fermion.wide import cast, dtype_of, exp, narrow, sqrt, wide
from solvers.runtime.kernels import kernel

LOG_LOWEST_FLOAT = math.log(1e-140)
"""Nodes and hops above this leave the continued fractions within the range of floats."""
_FAST = {"contract", "reassoc"}


def _compile(number: Any) -> Any:
    """The kernel that works in the type that `number` makes of a float."""

    @kernel(error_model="numpy")
    def covariances(
        hops: np.ndarray,
        frustrated: np.ndarray,
        spectra: np.ndarray,
        accuracy: float,
        neighbours: np.ndarray,
        matrices: np.ndarray,
    ) -> np.ndarray:
        fractions = np.empty((hops.shape[1] + 1, LANES), dtype_of(number(1.0)))
        lowest_signs = np.empty(len(hops))
        for row in range(len(hops)):
            lowest, low, lone = spectra[row]
            nodes, weights = rule(low, lone, accuracy)
            numbers, twist = widened(hops[row]), -1.0 if frustrated[row] else 1.0
            _add_resolvents(
                numbers, twist, nodes, weights, fractions, neighbours[row], matrices[row]
            )
            mode, sign = exp(lowest), wide(0.0)
            for k in range(len(nodes) if frustrated[row] else 0):
                sign = sign + weights[k] * mode / (mode * mode + nodes[k] * nodes[k])
            lowest_signs[row] = narrow(sign)
        return lowest_signs

    return covariances


in_floats, in_wide_numbers = _compile(narrow), _compile(wide)
"""Add ⟨iγ_k γ_{k+1}⟩ to `neighbours`, and ⟨iγ_{2i} γ_{2j+1}⟩ to `matrices` unless they are empty.

A row of `spectra` holds ln σ⁻₁ and the first two arguments of `quadrature.rule`. Returned is what
the rule makes of sign σ⁻₁ in frustrated rows.
"""


@register_jitable(error_model="numpy")
def _add_resolvents(
    numbers: np.ndarray,
    twist: float,
    nodes: np.ndarray,
    weights: np.ndarray,
    fractions: np.ndarray,
    neighbours: np.ndarray,
    matrix: np.ndarray,
) -> None:
    like = fractions[0, 0]
    hops, lanes = np.empty(len(numbers), fractions.dtype), np.empty((6, LANES), fractions.dtype)
    diagonal = np.empty((len(fractions) if matrix.size else 0, LANES), fractions.dtype)
    for k in range(len(hops)):
        hops[k] = cast(numbers[k], like)
    for start in range(0, len(nodes), LANES):
        ends = _ends(numbers, twist, nodes[start : start + LANES], weights[start : start + LANES])
        for k in range(LANES):
            for entry in range(6):
                lanes[entry, k] = cast(ends[entry, k], like)
        _sweep(hops, lanes, fractions, diagonal, neighbours)
        if matrix.size:
            laps = 2 if numbers[-1] else 1
            _add_entries(_factors(hops, laps, lanes[1], fractions, diagonal), twist, matrix)


@register_jitable(error_model="numpy")
def _ends(hops: np.ndarray, twist: float, nodes: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """What a sweep starts from. Its rows are, for each node:

    ω; the weight, with the sum over images; the weight of the way round the ring; r₀; and the
    shares of the determinant in which γ₀ is not, and is, paired with γ₁. On a ring the last three
    come from the leading eigenvector of the product of transfer matrices.
    """
    ends, zero, one = np.empty((6, LANES), nodes.dtype), wide(0.0), wide(1.0)
    for k in range(LANES):
        ends[0, k], ends[1, k], ends[2, k] = nodes[k], weights[k], zero
        ends[3, k], ends[4, k], ends[5, k] = one / nodes[k], one, zero
    if not hops[-1]:
        return ends
    fields, bonds = field_and_bond_products(hops)
    w, p, q, delta = wide_products(hops, nodes)
    for k in range(LANES):
        half = (p[k] - q[k]) * 0.5
        radius = sqrt(half * half + w[k] * delta[k])
        larger = radius + abs(half)
        smaller = w[k] * delta[k] / larger
        free, paired = (larger, smaller) if half > zero else (smaller, larger)
        winding = fields * bonds * twist / ((p[k] + q[k]) * 0.5 + radius)
        ends[1, k] = weights[k] / (one + winding)
        ends[2, k], ends[3, k] = ends[1, k] * winding, nodes[k] * w[k] / free
        ends[4, k], ends[5, k] = free / (radius + radius), paired / (radius + radius)
    return ends


@register_jitable(error_model="numpy", fastmath=_FAST)
def _sweep(
    hops: np.ndarray,
    lanes: np.ndarray,
    fractions: np.ndarray,
    diagonal: np.ndarray,
    neighbours: np.ndarray,
) -> None:
    """Go forth for the fractions r, and back for the diagonal and the entries beside it."""
    nodes, weights, windings, free, paired = lanes[0], lanes[1], lanes[2], lanes[4], lanes[5]
    zero, one = cast(0.0, nodes[0]), cast(1.0, nodes[0])
    for k in range(LANES):
        fractions[0, k] = lanes[3, k]
    for j in range(len(hops)):
        square, before, after = hops[j] * hops[j], fractions[j], fractions[j + 1]
        for k in range(LANES):
            after[k] = one / (nodes[k] + square * before[k])
    for j in range(len(hops) - 1, -1, -1):
        hop, before, after = hops[j], fractions[j], fractions[j + 1]
        if len(diagonal):
            for k in range(LANES):
                diagonal[j + 1, k] = free[k] * after[k]
        direct = around = zero
        for k in range(LANES):
            middle = free[k] * after[k]
            entry = middle * (hop * before[k])
            free[k], paired[k] = paired[k] + nodes[k] * middle, hop * entry
            direct, around = direct + weights[k] * entry, around + windings[k] * free[k]
        if hop:
            neighbours[j] += narrow(direct + around / hop)


@register_jitable(error_model="numpy")
def _factors(
    hops: np.ndarray, laps: int, weights: np.ndarray, fractions: np.ndarray, diagonal: np.ndarray
) -> np.ndarray:
    """Floats of size 1 at most, whose products are the weighted entries (a, b) for a < b.

    The entry is first[a] · decay[a] ⋯ decay[b − 1] · last[b], over one or two laps of the ring.
    """
    count, one = len(hops), cast(1.0, weights[0])
    factors, peaks = np.zeros((3, laps * count, LANES)), weights.copy()
    peaks[:] = one
    for a in range(laps * count):
        j = a % count
        for k in range(LANES):
            peak = peaks[k]
            grown = peak * (hops[j] * fractions[j, k])
            peaks[k] = grown if grown > one else one
            factors[0, a, k], factors[1, a, k] = narrow(one / peak), narrow(grown / peaks[k])
            if a:
                factors[2, a, k] = narrow(weights[k] * diagonal[j or count, k] * peak)
    return factors


@kernel(error_model="numpy", fastmath=_FAST)
def _add_entries(factors: np.ndarray, twist: float, matrix: np.ndarray) -> None:
    first, decay, last = factors[0], factors[1], factors[2]
    count, carried = 2 * len(matrix), np.empty(LANES)
    for a in range(count):
        for k in range(LANES):
            carried[k] = first[a, k] * decay[a, k]
        for b in range(a + 1, min(a + count, len(last)), 2):
            entry, beyond = 0.0, min(b + 1, len(last) - 1)
            for k in range(LANES):
                entry += carried[k] * last[b, k]
                carried[k] *= decay[b, k] * decay[beyond, k]
            end = b
            if b >= count:
                entry, end = -twist * entry, b - count
            if a % 2:
                matrix[end // 2, a // 2] -= entry
            else:
                matrix[a // 2, end // 2] += entry
