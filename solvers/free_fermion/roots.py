"""The lowest two roots x = σ² of f(x) = det(MᵀM − x), each to its own relative accuracy.

One pass along the ring gives f, its first two derivatives and the number of roots below x, by the
recurrence of `transfer` at ω² = −x. Its rounding errors amount to small relative changes of the
hops, which move no singular value by more than a like share of itself.

These functions take wide numbers when they are compiled and `Decimal` numbers when they are not.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable

from solvers.free_fermion.transfer import advance, closed
from solvers.free_fermion.wide import narrow, sqrt, wide

_MOST_PASSES = 20_000
"""Bisection alone needs fewer, even with the most digits that are ever used."""
_INVERSE_ITERATIONS, _SHIFT_DIVISOR = 4, 10_000
"""Each iteration divides the share of the other modes by the second number."""


class Ring(NamedTuple):
    squares: np.ndarray
    """The squares of the hops."""
    corner: Any
    """AB for the matrix with det M = A + B, and −AB for the other."""
    rounding: Any
    """The relative error of a pass."""


class Expansion(NamedTuple):
    """f(x + y) = value + slope·y + curve·y² + …"""

    value: Any
    slope: Any
    curve: Any
    noise: Any
    """The rounding error of `value`."""
    roots_below: int


@register_jitable
def _column(squares: np.ndarray, x: Any, start: tuple[Any, Any, Any]) -> tuple[Any, Any, int]:
    """Three Taylor coefficients each of w and p, and how often w changed its sign on the way.

    `start` holds the first w, the first p and its slope.
    """
    w0, p0, p1 = start
    w1 = w2 = p2 = zero = wide(0)
    negative, changes = False, 0
    for k in range(0, len(squares), 2):
        w0, p0 = advance(w0, p0, squares[k], squares[k + 1], -x)
        w1, p1 = advance(w1, p1, squares[k], squares[k + 1], -x)
        w2, p2 = advance(w2, p2, squares[k], squares[k + 1], -x)
        p1, p2 = p1 - w0, p2 - w1
        if not w0 or (w0 < zero) != negative:
            negative, changes = not negative, changes + 1
    return (w0, w1, w2), (p0, p1, p2), changes


@register_jitable
def expand(ring: Ring, x: Any) -> Expansion:
    zero, one, rounding, corner = wide(0), wide(1), ring.rounding, ring.corner
    if not ring.squares[-1]:
        w, _, changes = _column(ring.squares, x, (one, -x, -one))
        return Expansion(w[0], w[1], w[2], rounding * (abs(w[0]) + abs(x * w[1])), changes)

    w, p, changes = _column(ring.squares, x, (zero, one, zero))
    q, delta, _ = _column(ring.squares, x, (one, zero, zero))
    p_noise = rounding * (abs(p[0]) + abs(corner) + abs(x * p[1]))
    if abs(p[0] + corner) + abs(p[0] + corner) < abs(corner):
        # Where two roots meet, the trace would keep only half of their digits.
        value = closed(w[0], p[0], delta[0], corner)
        w_noise = rounding * (abs(w[0]) + abs(x * w[1]))
        delta_noise = rounding * (abs(delta[0]) + abs(x * delta[1]))
        noise = p_noise * (abs(p[0] + corner) * wide(2) + p_noise) + w_noise * abs(delta[0])
        noise = (noise + delta_noise * (abs(w[0]) + w_noise)) / abs(p[0])
    else:
        value = p[0] + q[0] + corner + corner
        noise = p_noise + rounding * (abs(q[0]) + abs(x * q[1]))
    # w is the determinant without one site, so value / w is the last pivot.
    if not value or (value < zero) != (changes % 2 == 1):
        changes += 1
    return Expansion(value, p[1] + q[1], p[2] + q[2], noise, changes)


@register_jitable
def root(ring: Ring, floor: Any, x: Any, second: bool) -> tuple[Any, Any]:
    """The lowest root, which is at least `floor`, and its error. The search starts at x.

    With `second`, `floor` is the lowest root and the next one is sought. From a point below the
    root, Laguerre's step stays below it and the step Σ 1/(root − x) / Σ 1/(root − x)² goes beyond.
    The two agree on a lone root. In a cluster they do not, and the next trial lies between them,
    the nearer to the upper one the more trials in a row have stayed below the root.
    """
    zero, one, two = wide(0), wide(1), wide(2)
    degree = wide(len(ring.squares) // 2 - second)
    low, high, caution, resolution = floor, two, one / two, ring.rounding
    for _ in range(_MOST_PASSES):
        f = expand(ring, x)
        step = blur = zero
        if f.roots_below > second or not f.value:
            high, caution = x, one / two
        else:
            first = -f.slope / f.value
            other = first * first - two * f.curve / f.value
            if second:
                pole = one / (x - floor)
                first, other = first + pole, other - pole * pole
            if first <= zero or other <= zero:  # only within the noise around a root
                low = high = x
                break
            # Rounding must not make a cluster that is seen from afar look like one root.
            doubt = f.noise / abs(f.value)
            spread = (degree - one) * (degree * other - first * first * (one - degree * doubt))
            step = degree / (first + (sqrt(spread) if spread > zero else zero))
            low, high = x + step, _smaller(high, x + first / other)
            blur = doubt / first
        if high - low <= resolution * high + blur:
            break
        if (high - low) * wide(8) < step:
            x = low
        else:
            x = high - _larger((high - low) * caution, resolution * high / two)
            caution = caution * caution
    error = abs(high - low) + ring.rounding * high
    if f.noise:
        reach = abs(f.slope) + sqrt(f.slope * f.slope + wide(4) * abs(f.curve) * f.noise)
        error = error + (two * f.noise / reach if reach else high)
    return _smaller(low, high), error


@register_jitable
def spacing(f: Expansion) -> Any:
    """At the lowest root, 1 / Σ 1/(other root − x): at most the distance to the next root."""
    if f.curve:
        return _smaller(abs(f.slope / f.curve), wide(1))
    return wide(1) if f.slope else wide(0)


@register_jitable
def lowest_vector(hops: np.ndarray, ring: Ring, x: Any, distance: Any) -> np.ndarray:
    """The unit eigenvector of MᵀM for its lowest root x, where det M = A − B.

    `distance` is at most that to the next root. Just below x, the inverse of MᵀM − shift has no
    negative entry, so inverse iteration subtracts nothing. Site 0 is eliminated last.
    """
    sites, one = len(hops) // 2, wide(1)
    shift = x - distance / wide(_SHIFT_DIVISOR)
    pivots, links, fills, vector = hops.copy(), hops.copy(), hops.copy(), hops.copy()
    rest, fill, determinant = ring.squares[1] - shift, hops[0] * hops[1], one
    for i in range(1, sites):
        pivots[i], links[i] = rest + ring.squares[2 * i], hops[2 * i] * hops[2 * i + 1]
        fills[i], vector[i], determinant = fill, one, determinant * pivots[i]
        rest, fill = ring.squares[2 * i + 1] * rest / pivots[i] - shift, fill * links[i] / pivots[i]
    vector[0], pivots[0] = one, expand(ring, shift).value / determinant
    fills[sites - 1], links[sites - 1] = fills[sites - 1] + links[sites - 1], wide(0)
    for _ in range(_INVERSE_ITERATIONS):
        for i in range(1, sites):
            vector[i] = vector[i] / pivots[i]
            vector[i + 1] = vector[i + 1] + links[i] * vector[i]
            vector[0] = vector[0] + fills[i] * vector[i]
        vector[0] = vector[0] / pivots[0]
        norm = vector[0] * vector[0]
        for i in range(sites - 1, 0, -1):
            vector[i] = vector[i] + (links[i] * vector[i + 1] + fills[i] * vector[0]) / pivots[i]
            norm = norm + vector[i] * vector[i]
    unit, norm = np.empty(sites), sqrt(norm)
    for i in range(sites):
        unit[i] = narrow(vector[i] / norm)
    return unit


@register_jitable
def _smaller(a: Any, b: Any) -> Any:
    return a if a < b else b


@register_jitable
def _larger(a: Any, b: Any) -> Any:
    return b if a < b else a
