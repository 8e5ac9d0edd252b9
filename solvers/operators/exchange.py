"""How the ranks that share a vector hand each other their parts of a product."""

from __future__ import annotations

import math
import os
import tempfile
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from solvers.runtime.mpi import Comm

_SHARED_MEMORY = "/dev/shm"
_GENERATIONS = 4
"""A rank may write two rounds while a slower one has yet to read the two before."""


class Export(NamedTuple):
    """A chunk of another rank's tiles to which this rank adds, and its place in that inbox."""

    rank: int
    slot: int
    first: int
    last: int
    size: int


@dataclass(frozen=True)
class Round:
    """One chunk of this rank's tiles, with the traffic that goes with it."""

    first: int
    last: int
    size: int
    senders: list[int]
    exports: list[Export]


class Exchange:
    """Ranks on one node write straight into each other's inboxes. Otherwise they send messages."""

    def __init__(self, comm: Comm, rounds: list[Round]) -> None:
        self._comm, self._posted = comm, 0
        needs = [(len(step.senders), len(step.exports), step.size) for step in rounds]
        senders, exports, size = np.max(comm.allgather(np.max(needs, axis=0)), axis=0).tolist()
        shape = (_GENERATIONS, senders + 1, size)
        self._inboxes = _shared_array(comm, (comm.size, *shape))
        self._inbox = np.empty(shape) if self._inboxes is None else self._inboxes[comm.rank]
        self._outbox = np.empty((_GENERATIONS, exports if self._inboxes is None else 0, size))

    def post(
        self, step: Round, dtype: np.dtype, fill: Callable[[Export, np.ndarray], object]
    ) -> tuple[list[Any], list[np.ndarray]]:
        """Fill and dispatch a round's exports. Returns requests, and the parts that they bring."""
        comm, generation = self._comm, self._posted % _GENERATIONS
        self._posted += 1
        parts = list(self._inbox[generation].view(dtype)[: len(step.senders), : step.size])
        if self._inboxes is not None:
            for export in step.exports:
                inbox = self._inboxes[export.rank, generation, export.slot]
                fill(export, inbox.view(dtype)[: export.size])
            return [comm.Ibarrier()], parts
        requests = list(map(comm.Irecv, parts, step.senders))
        for export, outbox in zip(step.exports, self._outbox[generation], strict=False):
            fill(export, part := outbox.view(dtype)[: export.size])
            requests.append(comm.Isend(part, export.rank))
        return requests, parts


def _shared_array(comm: Comm, shape: tuple[int, ...]) -> np.ndarray | None:
    """Memory that all ranks see, if they can. Unlike an MPI window it needs no collective free."""
    name = array = None
    with ExitStack() as files:
        if comm.rank == 0 and os.path.isdir(_SHARED_MEMORY):
            with suppress(OSError):
                file = files.enter_context(tempfile.NamedTemporaryFile(dir=_SHARED_MEMORY))
                os.posix_fallocate(file.fileno(), 0, 8 * math.prod(shape))
                name = file.name
        if name := comm.bcast(name):
            with suppress(OSError):  # on another node there is no such file
                array = np.asarray(np.memmap(name, np.float64, "r+", shape=shape))
        return array if all(comm.allgather(array is not None)) else None
