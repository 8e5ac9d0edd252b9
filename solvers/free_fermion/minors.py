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
_MOST_GROWTH = 16.0
"""The norm that one elimination may add, in units of 1 or of its pivot if that is larger."""
_NEGLIGIBLE = 1e-30
"""An update of a row by less than this is skipped, which saves most where order is local."""


@kernel(error_model="numpy")
def contiguous_minors(matrices: np.ndarray, out: np.ndarray) -> None:
    """Set out[n, i, j] and out[n, j, i] to det matrices[n, i:j, i:j]."""
    size = matrices.shape[1]
    space, order = aligned(5 * (size + 32) ** 2, np.float64), np.empty(size + 1, np.int64)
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
            needed = end + (count + 1) * (_PACK * (count + 1) if smallest else _padded(count))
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
            done, factor = _eliminate(space, end, count, held, inside)
            left, right = left - from_left, right - from_right
            i, j, product = i - from_left, j + from_right, product * factor
            place = (end, needed, _padded(count), done, inside - done, inside, 1, inside + left)
            blocks.append((i, left, j, right, *place, product))


@register_jitable(forceinline=True)
def _padded(count: int) -> int:
    return (count + _PACK - 1) & -_PACK


@register_jitable
def _gather(space: np.ndarray, start: int, stride: int, order: np.ndarray, target: int) -> None:
    """Copy the rows and columns `order` of the matrix at `start` to padded rows at `target`."""
    width = _padded(len(order))
    for a in range(len(order)):
        source, row = np.uint64(start + order[a] * stride), target + a * width
        store(space, row + width - _PACK, zeros(space, _PACK))
        for b in range(len(order)):
            space[np.uint64(row + b)] = space[source + np.uint64(order[b])]


@register_jitable(error_model="numpy", fastmath={"contract", "reassoc"})
def _eliminate(
    space: np.ndarray, start: int, size: int, held: int, inside: int
) -> tuple[int, float]:
    """Eliminate what is safe of the first `inside` indices: how many, and their determinant.

    The indices after the first `held` join the candidates one by one.
    """
    width, done, product, joined = _padded(size), 0, 1.0, held
    matrix = space[start : start + size * width].reshape(size, width)
    while done < inside:
        joined = max(joined, done + 1)
        best, row, column = -1.0, done, done
        for a in range(done, joined):
            for b in range(done, joined):
                if abs(matrix[a, b]) > best:
                    best, row, column = abs(matrix[a, b]), a, b
        first, squares, down = done & -_PACK, zeros(space, _PACK), 0.0
        for b in range(first, width, _PACK):
            entries = load(matrix, row * width + b, _PACK)
            squares += entries * entries
        for a in range(done, size):
            down += matrix[np.uint64(a), np.uint64(column)] ** 2
        across = np.sqrt(total(squares))
        if best < _NEGLIGIBLE or across * np.sqrt(down) > _MOST_GROWTH * best * max(best, 1.0):
            if joined == inside:
                break
            joined += 1
            continue
        for b in range(done, size if row != done else 0):
            matrix[row, b], matrix[done, b] = matrix[done, b], matrix[row, b]
        for a in range(done, size if column != done else 0):
            matrix[a, column], matrix[a, done] = matrix[a, done], matrix[a, column]
        pivot = matrix[done, done]
        product *= -pivot if (row != done) != (column != done) else pivot
        inverse, top = 1 / pivot, done * width
        # Columns that are done hold only rounding errors, so whole vectors can be updated.
        for a in range(done + 1, size):
            multiple, line = matrix[np.uint64(a), np.uint64(done)] * inverse, a * width
            if abs(multiple) * across > _NEGLIGIBLE:
                for b in range((done + 1) & -_PACK, width, _PACK):
                    update = multiple * load(matrix, top + b, _PACK)
                    store(matrix, line + b, load(matrix, line + b, _PACK) - update)
        done += 1
    return done, product


@register_jitable(error_model="numpy")
def _leading_minors(
    space: np.ndarray, start: int, stride: int, order: np.ndarray, held: int, left: int, target: int
) -> None:
    """Put the leading minors of all sizes at `target`, each as a vector over the values of i.

    Lane a keeps a of the `left` indices, and has the unit matrix for the others. Each new row is
    reduced by the rows before it, and changes places with any whose pivot is smaller than its entry.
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
