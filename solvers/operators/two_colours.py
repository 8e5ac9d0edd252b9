"""Recurrences at half the cost, where every move leads from a red state to a black one or back.

That is so for Ising spins, coloured by the parity of their down spins, unless the last spin flips
an even number of others. Of the states 2t and 2t + 1 one is red and one black, so t numbers the
states of either colour, and T between the colours is `IsingOperator.halved`.
"""

from __future__ import annotations

import numpy as np

from solvers.operators.ising_tiles import IsingOperator
from solvers.operators.share import Share
from solvers.runtime.kernels import kernel

_BLOCK = 64
_ODD = (np.bitwise_count(np.arange(_BLOCK)) % 2).astype(np.int32)


class TwoColours:
    def __init__(self, operator: IsingOperator, whole: Share) -> None:
        self._operator, self._share = operator, Share(operator.halved(), whole.comm)

    @property
    def applies(self) -> bool:
        """Whether the operator's present moves all change the colour."""
        return self._operator.bipartite

    def relax(
        self,
        vector: np.ndarray,
        weight: np.ndarray,
        source: np.ndarray,
        steps: np.ndarray,
        spare: tuple[np.ndarray, np.ndarray],
    ) -> None:
        """Like `Share.relax` with b = 0, from `vector` and into it. Collective.

        The red part of a term then depends on only the black part of the one before, so the steps
        take the colours in turn, black first. The second `spare` is needed only with a source.
        """
        red, black = self._sorted(vector, spare[0])
        weights = self._sorted(weight, vector)[::-1]
        sources = self._sorted(source, spare[1])[::-1] if len(source) else (source, source)
        self._share.relax(red, black, weights, sources, steps)
        _mingle(self._share.low, red, black, vector)

    def _sorted(self, vector: np.ndarray, out: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The red and the black elements, as the halves of `out`."""
        red, black = out[: self._share.size], out[self._share.size :]
        _sort(self._share.low, vector, red, black)
        return red, black


@kernel(inline="always")
def _is_odd(number: int) -> int:
    for shift in (32, 16, 8, 4, 2, 1):
        number ^= number >> shift
    return number & 1


@kernel
def _sort(low: int, vector: np.ndarray, red: np.ndarray, black: np.ndarray) -> None:
    """Deal `vector` out by colour. Its first pair has t = `low`."""
    for start in range(0, len(red), _BLOCK):
        odd, first = np.int32(_is_odd(low + start)), np.uint64(start)
        for i in range(np.uint64(_BLOCK)):
            t = first + i
            up, down = vector[t + t], vector[t + t + np.uint64(1)]
            red[t], black[t] = (up, down) if _ODD[i] == odd else (down, up)


@kernel
def _mingle(low: int, red: np.ndarray, black: np.ndarray, vector: np.ndarray) -> None:
    """The inverse of `_sort`."""
    for start in range(0, len(red), _BLOCK):
        odd, first = np.int32(_is_odd(low + start)), np.uint64(start)
        for i in range(np.uint64(_BLOCK)):
            t = first + i
            one, other = red[t], black[t]
            up, down = (one, other) if _ODD[i] == odd else (other, one)
            vector[t + t], vector[t + t + np.uint64(1)] = up, down
