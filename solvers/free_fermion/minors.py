"""All minors det W[i:j, i:j] of a matrix of norm 1, in O(N³) and with pivoting.

One LU factorisation for each i would cost O(N⁴), and cannot pivot, although its pivots are ratios
of correlations that may be as small as rounding. Here a block of pairs (i, j) is halved again and
again. The indices that all its minors contain are eliminated once, and the Schur complement serves
both halves. A pivot that would let entries grow is delayed: its row and column stay in the
complement until a later index brings a better one.
"""

from __future__ import annotations

import numpy as np

from solvers.runtime.kernels import kernel

_MOST_GROWTH = 8.0
"""What one elimination may add to an entry, in units of 1 or of its pivot if that is larger."""
_NEGLIGIBLE = 1e-30
"""An update of a row by less than this is skipped, which saves most where order is local."""


@kernel(error_model="numpy")
def contiguous_minors(matrix: np.ndarray, out: np.ndarray) -> None:
    """Set out[i, j] and out[j, i] to det matrix[i:j, i:j]."""
    size = len(matrix)
    space, order = np.empty(8 * (size + 8) ** 2), np.empty(size + 1, np.int64)
    space[: size * size] = matrix.ravel()
    # A block has `left` + 1 values of i, down from `i`, and `right` + 1 values of j, up from `j`.
    # Its complement lies in `space`. The indices start at the places `*_at` there, and the left
    # ones run in the direction `way`.
    blocks = [(0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1.0) for _ in range(0)]
    spans = [(0, size)]
    while spans:
        low, high = spans.pop()
        middle = (low + high) // 2
        spans.extend([(a, b) for a, b in ((low, middle - 1), (middle + 1, high)) if a <= b])
        left, right = middle - low, high - middle
        blocks.append((middle, left, middle, right, 0, size, 0, 0, middle - 1, -1, middle, 1.0))
        while blocks:
            i, left, j, right, start, width, held_at, held, left_at, way, right_at, product = (
                blocks.pop()
            )
            while True:
                # The half with the smaller minors needs no work, and waits for its turn.
                from_left = (left + 1) // 2 if left >= right else 0
                from_right = (right + 1) // 2 if left < right else 0
                if left or right:
                    near = (from_left - 1, right) if from_left else (left, from_right - 1)
                    place = (start, width, held_at, held, left_at, way, right_at, product)
                    blocks.append((i, near[0], j, near[1], *place))
                elif held <= 1:
                    last = space[start + held_at * (width + 1)] if held else 1.0
                    out[i, j] = out[j, i] = product * last
                    break
                count = held + left + right
                for k in range(held):
                    order[k] = held_at + k
                for k in range(from_right):
                    order[held + k] = right_at + k
                for k in range(left):
                    order[held + from_right + k] = left_at + way * k
                for k in range(from_right, right):
                    order[held + left + k] = right_at + k
                target = start + width * width
                if target + count * count > len(space):
                    space = np.concatenate((space, space))
                for a in range(count):
                    source, row = np.uint64(start + order[a] * width), np.uint64(target + a * count)
                    for b in range(count):
                        space[row + np.uint64(b)] = space[source + np.uint64(order[b])]
                inside = held + from_left + from_right
                done, factor = _eliminate(space, target, count, held, inside)
                if not (left or right):
                    out[i, j] = out[j, i] = product * factor if done == inside else 0.0
                    break
                i, left, j, right = (
                    i - from_left,
                    left - from_left,
                    j + from_right,
                    right - from_right,
                )
                start, width, held_at, held = target, count, done, inside - done
                left_at, way, right_at, product = inside, 1, inside + left, product * factor


@kernel(error_model="numpy", fastmath={"contract", "nnan", "nsz"}, inline="always")
def _eliminate(
    space: np.ndarray, start: int, width: int, held: int, inside: int
) -> tuple[int, float]:
    """Eliminate what is safe of the first `inside` indices: how many, and their determinant.

    The indices after the first `held` join the candidates one by one.
    """
    done, product, joined = 0, 1.0, max(held, 1)
    while done < inside:
        joined = max(joined, done + 1)
        best, row, column = -1.0, done, done
        for a in range(done, joined):
            for b in range(done, joined):
                entry = abs(space[np.uint64(start + a * width + b)])
                if entry > best:
                    best, row, column = entry, a, b
        across = down = 0.0
        for k in range(done, width):
            across = max(across, abs(space[np.uint64(start + row * width + k)]))
            down = max(down, abs(space[np.uint64(start + k * width + column)]))
        if best == 0 or across * down > _MOST_GROWTH * best * max(best, 1.0):
            if joined == inside:
                break
            joined += 1
            continue
        if row != done:
            for k in range(done, width):
                one, two = np.uint64(start + row * width + k), np.uint64(start + done * width + k)
                space[one], space[two] = space[two], space[one]
        if column != done:
            for k in range(done, width):
                one, two = (
                    np.uint64(start + k * width + column),
                    np.uint64(start + k * width + done),
                )
                space[one], space[two] = space[two], space[one]
        top = np.uint64(start + done * width + done)
        pivot = space[top]
        product *= -pivot if (row != done) != (column != done) else pivot
        inverse, rest = 1 / pivot, np.uint64(width - done)
        for a in range(1, width - done):
            line = top + np.uint64(a * width)
            multiple = space[line] * inverse
            if abs(multiple) * across > _NEGLIGIBLE:
                for b in range(np.uint64(1), rest):
                    space[line + b] -= multiple * space[top + b]
        done += 1
    return done, product
