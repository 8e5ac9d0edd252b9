"""One rank's share of a tiled operator whose vectors are split over a communicator."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse

from solvers.operators.exchange import Exchange, Export, Round
from solvers.operators.matrix import move_matrix
from solvers.operators.tiled import (
    EXPORT,
    MEASURE,
    PRODUCT,
    RECUR,
    RELAX,
    Pair,
    Task,
    TiledOperator,
)
from solvers.runtime.mpi import Comm

_CHUNK = 1 << 16
"""The least elements per message: enough to hide its latency, few enough to stay in cache."""
_CHUNKS_OF_ALL_RANKS = 1 << 20
"""A few ranks take longer chunks: overwriting what another core still caches is slow."""


class Share:
    """A contiguous range of tiles, and products in which no rank sees another's elements.

    A product goes in rounds. In each, a rank sends the others what its own elements add to one
    chunk of theirs, and completes one chunk of its own. All methods are collective.
    """

    def __init__(self, operator: TiledOperator, comm: Comm) -> None:
        self.operator, self.comm = operator, comm
        offsets = operator.offsets
        self.dimension = int(offsets[-1])
        cuts = self._split(0, len(offsets) - 1, comm.size)
        self.first, self.last = cuts[comm.rank : comm.rank + 2]
        self.low = int(offsets[self.first])
        self.size = int(offsets[self.last]) - self.low
        self._nothing = {size: np.empty(0, f"f{size}") for size in (4, 8)}
        if comm.size > 1:
            self._rounds = self._plan(cuts)
            self._exchange = Exchange(comm, self._rounds)

    def _split(self, first: int, last: int, parts: int) -> list[int]:
        offsets = self.operator.offsets
        return offsets.searchsorted(np.linspace(offsets[first], offsets[last], parts + 1)).tolist()

    def _plan(self, cuts: list[int]) -> list[Round]:
        offsets, rank = self.operator.offsets, self.comm.rank
        together = max(self.comm.size * _CHUNK, min(self.dimension // 16, _CHUNKS_OF_ALL_RANKS))
        edges = self._split(self.first, self.last, 1 + self.dimension // together)
        rounds: list[Round] = []
        wanted: list[list[Any]] = [[] for _ in cuts[1:]]
        for number, (first, last) in enumerate(pairwise(edges)):
            owners = offsets[cuts].searchsorted(self.operator.reads(first, last), "right") - 1
            senders = [owner for owner in np.unique(owners).tolist() if owner != rank]
            size = int(offsets[last] - offsets[first])
            rounds.append(Round(first, last, size, senders, []))
            for slot, sender in enumerate(senders):
                wanted[sender].append((number, Export(rank, slot, first, last, size)))
        for requests in self.comm.alltoall(wanted):
            for number, export in requests:
                rounds[number].exports.append(export)
        return rounds

    def total(self, value: Any) -> Any:
        """The sum over the ranks, added in one order so that all get the same bits."""
        return value if self.comm.size == 1 else sum(self.comm.allgather(value))

    def least(self, values: np.ndarray) -> float:
        return float(min(self.comm.allgather(values.min(initial=np.inf))))

    def dot(self, left: np.ndarray, right: np.ndarray) -> float:
        return self.total(float(left @ right))

    def gather(self, part: np.ndarray) -> np.ndarray | None:
        """The whole vector, on the first rank only."""
        if self.comm.size == 1:
            return part
        sizes = self.comm.allgather(self.size)
        whole = None if self.comm.rank else np.empty(self.dimension)
        self.comm.Gatherv(part, None if self.comm.rank else (whole, sizes))
        return whole

    def parts(self, part: np.ndarray) -> Iterator[tuple[np.ndarray, int]]:
        """This rank's part of a vector and those that T links to it, each with its `low`."""
        comm = self.comm
        yield part, self.low
        if comm.size > 1:
            linked = {sender for step in self._rounds for sender in step.senders}
            spans = comm.allgather((self.low, self.size))
            for shift in range(1, comm.size):
                to, sender = (comm.rank + shift) % comm.size, (comm.rank - shift) % comm.size
                sent = comm.Isend(part, to) if to in linked else None  # T is symmetric
                if sender in linked:
                    comm.Recv(other := np.empty(spans[sender][1]), sender)
                    yield other, spans[sender][0]
                if sent:
                    sent.Wait()

    def multiply(self, diagonal: np.ndarray, x: np.ndarray, out: np.ndarray) -> float:
        """Set `out` to H·x, and return the Rayleigh quotient of `x`."""
        task = (PRODUCT, out, diagonal, diagonal, 0.0, 0.0, -self.operator.amplitude)
        norm, energy, _ = self.total(self._sweep(x, task))
        return float(energy / norm) if norm else np.inf

    def measure(self, x: np.ndarray, weight: np.ndarray) -> np.ndarray:
        """x·x, x·y and y·y, where y = x/weight − T·x."""
        return self.total(self._sweep(x, (MEASURE, x, weight, weight, 0.0, 0.0, 0.0)))

    def recur(
        self,
        diagonal: np.ndarray,
        x: np.ndarray,
        out: np.ndarray,
        other: np.ndarray,
        a: float,
        b: float,
    ) -> list[float]:
        """Set `out` to a·out + b·(diagonal·x − T·x), and return x·out and other·out."""
        return self.total(self._sweep(x, (RECUR, out, diagonal, other, a, b, 0.0))).tolist()[:2]

    def relax(
        self, new: np.ndarray, old: np.ndarray, weights: Pair, sources: Pair, steps: np.ndarray
    ) -> Pair:
        """Run a three-term recurrence in place, and return its last two terms, the latest first.

        For each (a, b, c) of `steps`, the next is a·old + b·new + c·weight·(source + T·new).
        The steps take the two weights and the two sources in turn.
        """
        pair = (new, old)
        if self.comm.size == 1:
            self.operator.relax(self.operator.tables, self.last, new, old, weights, sources, steps)
        else:
            for turn, (a, b, c) in enumerate(steps):
                self._sweep(new, (RELAX, old, weights[turn % 2], sources[turn % 2], a, b, c))
                new, old = old, new
        return pair[::-1] if len(steps) % 2 else pair

    def matrix(self) -> sparse.csr_array:
        """This rank's rows of −g·T."""
        moves = self.operator.moves(self.operator.states(self.first, self.last))
        shape = (self.size, self.dimension)
        return -self.operator.amplitude * move_matrix(moves, self.operator.index, shape)

    def _sweep(self, x: np.ndarray, task: Task) -> np.ndarray:
        sweep, tables, none = self.operator.sweep, self.operator.tables, self._nothing[x.itemsize]
        if x.itemsize == 8:
            x = x.view()
            x.flags.writeable = False  # as PETSc's are, so that numba compiles one version
        if self.comm.size == 1:
            return np.array(sweep(tables, 0, 0, self.last, x, none, task))

        def fill(export: Export, part: np.ndarray) -> None:
            sweep(tables, self.low, export.first, export.last, x, none, (EXPORT, part, *task[2:]))

        sums = np.zeros(3)
        ahead = self._exchange.post(self._rounds[0], x.dtype, fill)
        for number, step in enumerate(self._rounds):
            requests, parts = ahead
            # One round of slack keeps the ranks from waiting for each other at every chunk.
            if number + 1 < len(self._rounds):
                ahead = self._exchange.post(self._rounds[number + 1], x.dtype, fill)
            for request in requests:
                request.Wait()
            for part in parts[1:]:
                parts[0] += part
            incoming = parts[0] if parts else none
            sums += sweep(tables, self.low, step.first, step.last, x, incoming, task)
        return sums
