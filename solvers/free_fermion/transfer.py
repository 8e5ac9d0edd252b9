"""The determinant of a ring as the trace of a product of 2×2 matrices.

A ring of N spins is a ring of 2N Majorana operators, joined by the *hops* Γ₀, |J₀|, Γ₁, |J₁|, …
An open chain is a ring whose last hop is zero. The energies 2σ of its fermion modes come from the
singular values σ of the cyclic bidiagonal matrix M of the hops. With A = ∏Γ and B = ∏|J|, the two
signs of its corner give det M = A ± B, and

    det(ω² + MᵀM) = p + q ± 2AB,    [[q, w], [δ, p]] = ∏ [[Γ², 1], [ω²Γ², J² + ω²]].

No term of this product is negative, so each entry has full relative accuracy. Its determinant is
pq − δw = (AB)². Hops are scaled so that σ ≤ 1.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numba.extending import register_jitable

from solvers.free_fermion.wide import dtype_of, log, narrow, power_of_two, wide
from solvers.runtime.kernels import kernel

_STRIDE = 8
"""Sites between rescalings: few enough that no product leaves the range of a float."""
_LOG_SAFE_FLOAT = -640.0
"""The logarithm of a product that is still well clear of underflow."""


@register_jitable(forceinline=True, fastmath={"contract"})
def advance(w: Any, p: Any, field_square: Any, bond_square: Any, square: Any) -> tuple[Any, Any]:
    """One site's matrix times the column (w, p), with `square` for ω²."""
    w = p + field_square * w
    return w, bond_square * p + square * w


@register_jitable(error_model="numpy")
def closed(w: Any, p: Any, delta: Any, corner: Any) -> Any:
    """p + q + 2·corner, for corner = ±AB, in a form that keeps its accuracy near zero."""
    closing = p + corner
    return closing * (closing / p) + delta * (w / p)


@kernel(error_model="numpy", fastmath={"contract"})
def float_products(hops: np.ndarray, squares: np.ndarray, work: np.ndarray) -> None:
    """Fill the rows of `work` with w, p, q, δ and AB, and the power of two that they leave out.

    There is a column for each ω² of `squares`. The loops over those are the vectorised ones.
    """
    ws, ps, qs, deltas, corners, exponents = work[0], work[1], work[2], work[3], work[4], work[5]
    count = len(squares)
    for k in range(count):
        ws[k], ps[k], qs[k], deltas[k], exponents[k] = 0.0, 1.0, 1.0, 0.0, 0.0
    lead = 2 + (len(hops) - 2) % (2 * _STRIDE)
    cycle = 1.0
    for j in range(0, lead, 2):
        cycle *= hops[j] * hops[j + 1]
        field, bond = hops[j] ** 2, hops[j + 1] ** 2
        for k in range(count):
            ws[k], ps[k] = advance(ws[k], ps[k], field, bond, squares[k])
            qs[k], deltas[k] = advance(qs[k], deltas[k], field, bond, squares[k])
    corners[:count] = cycle
    for j in range(lead, len(hops), 2 * _STRIDE):
        t = hops[j : j + 2 * _STRIDE]
        fields = (t[0], t[2], t[4], t[6], t[8], t[10], t[12], t[14])
        bonds = (t[1], t[3], t[5], t[7], t[9], t[11], t[13], t[15])
        cycle = 1.0
        for i in range(_STRIDE):
            cycle *= fields[i] * bonds[i]
        for k in range(count):
            # Rescale by a power of two, read from the bits of w.
            power = (np.float64(ws[k]).view(np.int64) >> 52) & 0x7FF
            shrink = np.int64((2046 - power) << 52).view(np.float64)
            w, p, q, delta = ws[k] * shrink, ps[k] * shrink, qs[k] * shrink, deltas[k] * shrink
            for i in range(_STRIDE):
                w, p = advance(w, p, fields[i] ** 2, bonds[i] ** 2, squares[k])
                q, delta = advance(q, delta, fields[i] ** 2, bonds[i] ** 2, squares[k])
            ws[k], ps[k], qs[k], deltas[k] = w, p, q, delta
            corners[k] = corners[k] * shrink * cycle
            exponents[k] += np.int32(power - 1023)


@register_jitable
def widened(hops: np.ndarray) -> np.ndarray:
    """The hops as wide numbers."""
    numbers = np.empty(len(hops), dtype_of(wide(0.0)))
    for k in range(len(hops)):
        numbers[k] = wide(hops[k])
    return numbers


@register_jitable
def field_and_bond_products(hops: np.ndarray) -> tuple[Any, Any]:
    """A and B."""
    fields, bonds = hops[0], hops[1]
    for k in range(2, len(hops), 2):
        fields, bonds = fields * hops[k], bonds * hops[k + 1]
    return fields, bonds


@register_jitable(error_model="numpy")
def wide_products(hops: np.ndarray, nodes: np.ndarray) -> np.ndarray:
    """The rows w, p, q and δ, with a column for each ω of `nodes`. All are wide numbers.

    Floats, which are many times faster, serve the nodes at which none can underflow.
    """
    plain, squares, work = np.empty(len(hops)), np.empty(len(nodes)), np.empty((6, len(nodes)))
    weakest = 1.0
    for j in range(len(hops)):
        plain[j] = narrow(hops[j])
        weakest = weakest if j % 2 else min(weakest, plain[j])
    for k in range(len(nodes)):
        squares[k] = max(narrow(nodes[k]) ** 2, 1e-100)
    float_products(plain, squares, work)

    products = np.empty((4, len(nodes)), nodes.dtype)
    for k in range(len(nodes)):
        # A site shrinks w by at most max(Γ, ω)², and δ is at least w ω⁴ Γ₀².
        height, lowest = log(nodes[k]), np.log(weakest)
        reach = 2 * _STRIDE * max(lowest, height) + 4 * height + 2 * lowest
        if reach > _LOG_SAFE_FLOAT and squares[k] > 1e-100:
            scale = power_of_two(int(work[5, k]))
            for entry in range(4):
                products[entry, k] = scale * work[entry, k]
            continue
        square = nodes[k] * nodes[k]
        w, p, q, delta = wide(0.0), wide(1.0), wide(1.0), wide(0.0)
        for j in range(0, len(hops), 2):
            field, bond = hops[j] * hops[j], hops[j + 1] * hops[j + 1]
            w, p = advance(w, p, field, bond, square)
            q, delta = advance(q, delta, field, bond, square)
        products[0, k], products[1, k], products[2, k], products[3, k] = w, p, q, delta
    return products
