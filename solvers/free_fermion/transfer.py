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

from solvers.free_fermion.lanes import LANES, binade, load, store
from solvers.free_fermion.wide import dtype_of, log, narrow, power_of_two, wide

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


@register_jitable
def float_products(hops: np.ndarray, squares: np.ndarray, out: np.ndarray) -> None:
    """Fill the rows of `out` with w, p, q, δ and AB, and the power of two that they leave out.

    There is a column for each of the first `LANES` values ω² of `squares`.
    """
    square = load(squares, 0)
    w = delta = exponent = square * 0.0
    p = q = corner = w + 1.0
    for start in range(0, len(hops), 2 * _STRIDE):
        cycle = 1.0
        for j in range(start, min(start + 2 * _STRIDE, len(hops)), 2):
            field, bond = hops[np.uint64(j)], hops[np.uint64(j + 1)]
            w, p = advance(w, p, field * field, bond * bond, square)
            q, delta = advance(q, delta, field * field, bond * bond, square)
            cycle *= field * bond
        power, shrink = binade(w)
        w, p, q, delta = w * shrink, p * shrink, q * shrink, delta * shrink
        corner, exponent = corner * shrink * cycle, exponent + power
    for row, values in enumerate((w, p, q, delta, corner, exponent)):
        store(out, row * LANES, values)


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
    """The rows w, p, q and δ, with a column for each of `LANES` nodes ω. All are wide numbers.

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
