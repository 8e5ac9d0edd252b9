"""All minors det W[i:j, i:j] of a matrix of norm 1, in O(N³) and with pivoting.

One LU factorisation for each i would cost O(N⁴), and cannot pivot, although its pivots are ratios
of correlations that may be as small as rounding. Here a block of pairs (i, j) is halved again and
again. The indices that all its minors contain are eliminated once, and the Schur complement serves
both halves. A pivot that would let entries grow is put off: its row and column are *held* in the
complement until a later index brings a better one. The smallest blocks are solved in vectors.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import register_jitable

from solvers.free_fermion.lanes import aligned
from solvers.operators.packs import total
from solvers.operators.simd import intrinsic, load, store, zeros
from solvers.runtime.kernels import kernel

_PACK = 8
"""The floats in a vector. Rows are padded to it, and the smallest blocks have as many i."""
_MOST_RIGHT = 11
"""The smallest blocks have at most one more j than this, which was the fastest choice."""
_MOST_DOUBLINGS = 10
"""An elimination may add a norm of 2 with one candidate, and twice as much with each further one.

Lax pivots would let large entries build up, beside which no later pivot is safe.
"""
_NEGLIGIBLE = 1e-30
"""No pivot is smaller than this."""


@kernel(error_model="numpy")
def contiguous_minors(matrices: np.ndarray, out: np.ndarray) -> None:
    """Set out[n, i, j] and out[n, j, i] to det matrices[n, i:j, i:j]."""
    size = matrices.shape[1]
    space, order = aligned(5 * (size + 32) ** 2, np.float64), np.empty(size + 1, np.int64)
    multiples = np.empty((_padded(size + 1), 2 * _PACK))
    # A block has `left` + 1 values of i, down from `i`, and `right` + 1 values of j, up from `j`.
    # Its complement lies in `space` from `start` to `end`. The three kinds of index begin at the
    # places `*_at` in it, and the left ones run in the direction `way`.
    blocks = [(0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1.0) for _ in range(0)]
    for n in range(len(matrices)):
        for a in range(size):
            for b in range(size):
                space[a * size + b] = matrices[n, a, b]
        spans = [(0, size)]
        while spans:
            low, high = spans.pop()
            m = (low + high + 1) // 2
            if low < m:
                spans.append((low, m - 1))
            if m < high:
                spans.append((m + 1, high))
            end = _padded(size * size)
            blocks.append((m, m - low, m, high - m, 0, end, size, 0, 0, m - 1, -1, m, 1.0))
        while blocks:
            (
                i,
                left,
                j,
                right,
                start,
                end,
                stride,
                held_at,
                held,
                left_at,
                way,
                right_at,
                product,
            ) = blocks.pop()
            from_left = from_right = 0
            if left >= _PACK and (left >= right or right <= _MOST_RIGHT):
                from_left = _padded((left + 1) // 2)
            elif right > _MOST_RIGHT:
                from_right = (right + 1) // 2
            count = held + left + right
            for k in range(held):
                order[k] = held_at + k
            for k in range(left):
                order[held + from_right + k] = left_at + way * k
            for k in range(right):
                order[held + k + left * (k >= from_right)] = right_at + k
            smallest = from_left + from_right == 0
            needed = end + (
                _PACK * (count + 1) ** 2 if smallest else _padded(count) * _stride(count)
            )
            if needed > len(space):
                smaller, space = space, aligned(2 * needed, np.float64)
                for k in range(end):
                    space[k] = smaller[k]
            if smallest:
                _leading_minors(space, start, stride, order[:count], held, left, end)
                for b in range(right + 1):
                    for a in range(left + 1):
                        minor = product * space[end + _PACK * (held + left + b) + a]
                        out[n, i - a, j + b] = out[n, j + b, i - a] = minor
                continue

            # The half with the smaller minors needs no work, and waits for its turn.
            near = (from_left - 1, right) if from_left else (left, from_right - 1)
            place = (start, end, stride, held_at, held, left_at, way, right_at)
            blocks.append((i, near[0], j, near[1], *place, product))
            _gather(space, start, stride, order[:count], end)
            inside = held + from_left + from_right
            matrix = space[end:needed].reshape(_padded(count), _stride(count))
            done, factor = _eliminate(matrix, count, held, inside, multiples)
            left, right = left - from_left, right - from_right
            i, j, product = i - from_left, j + from_right, product * factor
            place = (end, needed, _stride(count), done, inside - done, inside, 1, inside + left)
            blocks.append((i, left, j, right, *place, product))


@register_jitable(forceinline=True)
def _padded(count: int) -> int:
    return (count + _PACK - 1) & -_PACK


@register_jitable(forceinline=True)
def _stride(count: int) -> int:
    """An odd number of vectors, so that a column's entries do not collide in the cache."""
    return _padded(count) | _PACK


@register_jitable
def _gather(space: np.ndarray, start: int, stride: int, order: np.ndarray, target: int) -> None:
    """Copy the rows and columns `order` of the matrix at `start` to `target`, padded with zeros."""
    size, width = len(order), _padded(len(order))
    for a in range(width):
        row = target + a * _stride(size)
        for b in range(width - _PACK if a < size else 0, width, _PACK):
            store(space, row + b, zeros(space, _PACK))
        if a < size:
            source = np.uint64(start + order[a] * stride)
            for b in range(size):
                space[np.uint64(row + b)] = space[source + np.uint64(order[b])]


@register_jitable(error_model="numpy")
def _eliminate(
    matrix: np.ndarray, size: int, held: int, inside: int, multiples: np.ndarray
) -> tuple[int, float]:
    """Eliminate what is safe of the first `inside` indices: how many, and their determinant.

    The indices after the first `held` join the candidates one by one. What lies beyond a panel of
    rows and columns is updated only when that panel is used up.
    """
    width, done, product, joined, stuck = _padded(size), 0, 1.0, held, False
    while done < inside and not stuck:
        first, panel = done, min(_padded(max(joined, done) + _PACK // 2), width)
        while done < min(inside, panel, first + multiples.shape[1]):
            joined = max(joined, done + 1)
            sign = _place_pivot(matrix, size, done, joined)
            if not sign:
                stuck = joined == inside
                if stuck or joined == panel:
                    break
                joined += 1
                continue
            product *= sign * matrix[done, done]
            inverse, stride = 1 / matrix[done, done], matrix.shape[1]
            # Columns that are done hold only rounding errors, so whole vectors can be updated.
            for a in range(done + 1, width):
                multiple = matrix[np.uint64(a), np.uint64(done)] * inverse
                multiples[np.uint64(a), np.uint64(done - first)] = multiple
                for b in range((done + 1) & -_PACK, width if a < panel else panel, _PACK):
                    update = multiple * load(matrix, done * stride + b, _PACK)
                    store(matrix, a * stride + b, load(matrix, a * stride + b, _PACK) - update)
            done += 1
        _update_beyond(matrix, panel, width, first, done - first, multiples)
    return done, product


@register_jitable(forceinline=True, fastmath={"contract", "reassoc"})
def _place_pivot(matrix: np.ndarray, size: int, done: int, joined: int) -> int:
    """Move the largest candidate to (done, done). Return the exchanges' sign, or 0 if unsafe."""
    best, row, column = -1.0, done, done
    for a in range(done, joined):
        for b in range(done, joined):
            if abs(matrix[a, b]) > best:
                best, row, column = abs(matrix[a, b]), a, b
    across, down = zeros(matrix, _PACK), 0.0
    for b in range(done & -_PACK, size, _PACK):
        entries = load(matrix, row * matrix.shape[1] + b, _PACK)
        across += entries * entries
    for a in range(done, size):
        down += matrix[np.uint64(a), np.uint64(column)] ** 2
    allowed = (1 << min(joined - done, _MOST_DOUBLINGS)) * best * max(best, 1.0)
    if best < _NEGLIGIBLE or total(across) * down > allowed**2:
        return 0
    for b in range(done, size if row != done else 0):
        matrix[row, b], matrix[done, b] = matrix[done, b], matrix[row, b]
    for a in range(done, size if column != done else 0):
        matrix[a, column], matrix[a, done] = matrix[a, done], matrix[a, column]
    return -1 if (row != done) != (column != done) else 1


@register_jitable(forceinline=True)
def _update_beyond(
    matrix: np.ndarray, panel: int, width: int, first: int, count: int, multiples: np.ndarray
) -> None:
    """Subtract `multiples` of `count` rows from `first` on, four rows at a time."""
    stride = matrix.shape[1]
    for a in range(panel, width, 4):
        m = multiples[a : a + 4]
        for b in range(panel, width, _PACK):
            at = a * stride + b
            r0, r1 = load(matrix, at, _PACK), load(matrix, at + stride, _PACK)
            r2, r3 = load(matrix, at + 2 * stride, _PACK), load(matrix, at + 3 * stride, _PACK)
            for k in range(count):
                top = load(matrix, (first + k) * stride + b, _PACK)
                r0, r1 = r0 - m[0, k] * top, r1 - m[1, k] * top
                r2, r3 = r2 - m[2, k] * top, r3 - m[3, k] * top
            store(matrix, at, r0)
            store(matrix, at + stride, r1)
            store(matrix, at + 2 * stride, r2)
            store(matrix, at + 3 * stride, r3)


@register_jitable(error_model="numpy")
def _leading_minors(
    space: np.ndarray, start: int, stride: int, order: np.ndarray, held: int, left: int, target: int
) -> None:
    """Put the leading minors of all sizes at `target`, each as a vector over the values of i.

    Lane a keeps a of the `left` indices, and has the unit matrix for the others. Each new row is
    reduced by the rows before it, and changes places with any that has a smaller pivot.
    """
    size = len(order)
    rows, one = target + _PACK * (size + 1), zeros(space, _PACK) + 1.0
    for lane in range(_PACK):
        space[target + lane] = lane
    lanes, sign = load(space, target, _PACK), one
    store(space, target, one)
    for k in range(size):
        source, row = start + order[k] * stride, rows + _PACK * size * k
        kept = k - held < lanes if k < held + left else one
        for b in range(size):
            entry = kept * space[np.uint64(source + order[b])]
            entry = entry * (b - held < lanes) if b < held + left else entry
            store(space, row + _PACK * b, entry + (1.0 - kept) if b == k else entry)
        minor = one
        for r in range(k):
            top = rows + _PACK * size * r
            old, new = load(space, top + _PACK * r, _PACK), load(space, row + _PACK * r, _PACK)
            pivot = _if_smaller(old, new, new, old)
            divisor = _if_smaller(pivot, one * 1e-300, one, pivot)
            multiple = _if_smaller(old, new, old, new) / divisor
            sign, minor = _if_smaller(old, new, 0.0 - sign, sign), minor * pivot
            store(space, top + _PACK * r, pivot)
            for b in range(_PACK * (r + 1), _PACK * size, _PACK):
                upper, lower = load(space, top + b, _PACK), load(space, row + b, _PACK)
                winner = _if_smaller(old, new, lower, upper)
                store(space, top + b, winner)
                store(space, row + b, _if_smaller(old, new, upper, lower) - multiple * winner)
        store(space, target + _PACK * (k + 1), sign * minor * load(space, row + _PACK * k, _PACK))


@intrinsic
def _if_smaller(typing: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    """In each lane, `then` if |a| < |b| and else `otherwise`."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = ir.FunctionType(a.vector, [a.vector])
        size = cgutils.get_or_insert_function(builder.module, kind, f"llvm.fabs.v{a.width}f64")
        sizes = (builder.call(size, [value]) for value in values[:2])
        return builder.select(builder.fcmp_ordered("<", *sizes), *values[2:])

    return a(a, a, a, a), lower
