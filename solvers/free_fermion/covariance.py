"""The covariance ⟨iγ_a γ_b⟩ of the Majorana operators, from their resolvent.

The covariance is the sign function of the hopping matrix, and sign σ = (2/π) ∫₀^∞ σ/(σ² + ω²) dω.
A quadrature rule turns that into a sum of resolvents at imaginary energies ω. On a line these are
continued fractions without a negative term: with r_{k+1} = 1/(ω + t_k² r_k), the entry (a, b) is
the diagonal entry of b times the product of t_k r_k from a to b. So a mode of 1e-300 is resolved as
well as any other. A ring is a periodic line, whose images add up to a geometric series.

γ_{2i} and γ_{2i+1} belong to spin i.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numba.extending import register_jitable

from solvers.free_fermion.lanes import LANES, aligned, at_least_one, load, store, total, width
from solvers.free_fermion.quadrature import rule
from solvers.free_fermion.transfer import field_and_bond_products, wide_products, widened
from solvers.free_fermion.wide import dtype_of, exp, narrow, sqrt, wide
from solvers.runtime.kernels import kernel

LOG_LOWEST_FLOAT = math.log(1e-100)
"""Nodes and hops above this leave the continued fractions within the range of floats."""
_ENDS = 6
_STRETCH = 16
"""So many operators' factors, and rows of the matrix, stay in the fastest cache together."""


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
        count, whole = hops.shape[1], matrices.size > 0
        ends = np.empty(_ENDS * LANES, dtype_of(number(1.0)))
        fractions = aligned((count + 1) * width(ends), ends.dtype)
        diagonal = aligned(len(fractions) * whole, ends.dtype)
        factors = aligned(3 * whole * 2 * count * LANES, np.float64).reshape(3, -1)
        lowest_signs = np.empty(len(hops))
        for row in range(len(hops)):
            lowest, low, lone = spectra[row]
            nodes, weights = rule(low, lone, accuracy)
            numbers, twist = widened(hops[row]), -1.0 if frustrated[row] else 1.0
            length = 2 * count if hops[row, -1] else count
            for start in range(0, len(nodes), LANES):
                found = _ends(numbers, twist, nodes[start:][:LANES], weights[start:][:LANES])
                for k in range(len(ends)):
                    ends[k] = number(found[k // LANES, k % LANES])
                for lane in range(0, LANES, width(ends)):
                    _sweep(hops[row], ends[lane:], fractions, diagonal, neighbours[row])
                    if whole:
                        weight = load(ends, LANES + lane)
                        _factorise(hops[row], weight, fractions, diagonal, factors, lane, length)
                if whole:
                    _add_entries(factors, length, twist, matrices[row])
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
def _ends(hops: np.ndarray, twist: float, nodes: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """What a sweep starts from. Its rows are, for each node:

    ω; the weight, with the sum over images; the weight of the way round the ring; r₀; and the
    shares of the determinant in which γ₀ is not, and is, paired with γ₁. On a ring the last three
    come from the leading eigenvector of the product of transfer matrices.
    """
    ends, zero, one = np.empty((_ENDS, LANES), nodes.dtype), wide(0.0), wide(1.0)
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


@register_jitable(error_model="numpy")
def _sweep(
    hops: np.ndarray,
    ends: np.ndarray,
    fractions: np.ndarray,
    diagonal: np.ndarray,
    neighbours: np.ndarray,
) -> None:
    """Go forth for the fractions r, and back for the diagonal and the entries beside it.

    A spin's two operators share one division: `fractions` holds r₀ and r₁r₂, unless the diagonal
    is wanted, in which case it is left with r₀ and r₁. `free` is the share of the determinant in
    which an operator is not paired with the next, and `pull` is the other share over its r.
    """
    node, weight, winding = load(ends, 0), load(ends, LANES), load(ends, 2 * LANES)
    fraction, free, step = load(ends, 3 * LANES), load(ends, 4 * LANES), width(ends)
    one = node / node  # a hop's square may be too small for a float
    for j in range(0, len(hops), 2):
        inverse = node + hops[j] * (hops[j] * fraction)
        both = 1.0 / (node * inverse + one * hops[j + 1] * hops[j + 1])
        store(fractions, j * step, fraction)
        store(fractions, (j + 1) * step, both)
        fraction = inverse * both
    pull = load(ends, 5 * LANES) / fraction
    for j in range(len(hops) - 2, -1, -2):
        field, bond = hops[j], hops[j + 1]
        fraction, both = load(fractions, j * step), load(fractions, (j + 1) * step)
        inverse, middle = node + field * (field * fraction), both * (pull + node * free)
        if len(diagonal):
            store(diagonal, (j + 2) * step, free * (inverse * both))
            store(diagonal, (j + 1) * step, middle)
            store(fractions, (j + 1) * step, 1.0 / inverse)
        across = free * (bond * both)
        free, pull = bond * across + node * middle, field * (field * middle)
        on_site, on_bond = weight * (middle * (field * fraction)), weight * across
        if hops[-1]:  # the way round the ring, which a zero hop blocks
            on_site = on_site + winding * free * (1 / field if field else 0.0)
            on_bond = on_bond + winding * (inverse * middle) * (1 / bond if bond else 0.0)
        neighbours[j] += total(on_site)
        neighbours[j + 1] += total(on_bond)


@register_jitable(error_model="numpy")
def _factorise(
    hops: np.ndarray,
    weight: Any,
    fractions: np.ndarray,
    diagonal: np.ndarray,
    factors: np.ndarray,
    lane: int,
    length: int,
) -> None:
    """Find floats of size 1 at most, whose products are the weighted entries (a, b) for a < b.

    The entry is first[a] · decay[a] ⋯ decay[b − 1] · last[b], along one or two laps of the ring.
    """
    first, decay, last = factors[0], factors[1], factors[2]
    count, step, peak = len(hops), width(fractions), weight / weight
    for a in range(length):
        j, place = a % count, a * LANES + lane
        store(first, place, 1.0 / peak)
        store(last, place, weight * load(diagonal, (j or count) * step) * peak)
        grown = peak * (hops[j] * load(fractions, j * step))
        peak = at_least_one(grown)
        store(decay, place, grown / peak)


@register_jitable
def _add_entries(factors: np.ndarray, length: int, twist: float, matrix: np.ndarray) -> None:
    first, decay, last = factors[0], factors[1], factors[2]
    count = 2 * len(matrix)
    for a in range(length - 1):
        store(first, a * LANES, load(first, a * LANES) * load(decay, a * LANES))
        store(decay, a * LANES, load(decay, a * LANES) * load(decay, (a + 1) * LANES))
    for start in range(0, length, _STRETCH):
        for a in range(max(start - count, 0), min(start + _STRETCH, count)):
            carried = load(first, a * LANES)
            stop = min(a + count, length, start + _STRETCH)
            for b in range(max(a + 1, start + 1 - a % 2), stop, 2):
                entry, end = total(carried * load(last, b * LANES)), b
                carried = carried * load(decay, b * LANES)
                if b >= count:
                    entry, end = -twist * entry, b - count
                if a % 2:
                    matrix[np.uint64(end >> 1), np.uint64(a >> 1)] -= entry
                else:
                    matrix[np.uint64(a >> 1), np.uint64(end >> 1)] += entry
            store(first, a * LANES, carried)
