"""Which ranks share an instance, and which rows each such group takes."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from solvers.datasets.blocks import RowSet
from solvers.method import Method
from solvers.runtime import memory
from solvers.runtime.errors import QuenchedError
from solvers.runtime.mpi import Comm, Serial, ranks_on_node

_BATCH_SECONDS = 0.5
_MOST_BATCHES_PER_SECOND = 2000
"""Of a whole job, since each costs the shared file system several small writes."""
_WORTH_SHARING_SECONDS = 2.0
_MOST_RANKS_ADVISED = 1 << 20


def memory_per_rank(comm: Comm) -> int:
    """The bytes that every rank of the job can count on."""
    return comm.allreduce(memory.available(ranks_on_node(comm)), op=min)


def group_size(method: Method, samples: int, ranks: int, budget: int, asked: int | None) -> int:
    """The ranks per instance: the fewest that fit in `budget` bytes each, unless `asked` for.

    Ranks that would otherwise stand idle join in on long instances.
    """
    if asked is not None:
        if not isinstance(asked, int) or asked < 1 or ranks % asked:
            raise QuenchedError(
                f"ranks per instance must divide the job's {ranks} ranks, and {asked!r} does not"
            )
        if asked > 1 and not method.distributed:
            raise QuenchedError(f"{method.name} solves an instance on one rank, not {asked}")
        sizes = [asked]
    else:
        widest = ranks if method.distributed else 1
        sizes = [size for size in range(1, widest + 1) if ranks % size == 0]
    fitting = [size for size in sizes if method.memory(size) <= budget]
    if not fitting:
        raise QuenchedError(_too_large(method, sizes[-1], budget))
    if method.seconds() < _WORTH_SHARING_SECONDS:
        return fitting[0]
    return max(size for size in fitting if size == fitting[0] or ranks // size >= samples)


def _too_large(method: Method, size: int, budget: int) -> str:
    problem = (
        f"{method.name} at size {method.system.size} needs {memory.describe(method.memory(size))} "
        f"per rank with {size} per instance, and {memory.describe(budget)} is available"
    )
    if method.distributed:
        while size < _MOST_RANKS_ADVISED and method.memory(size) > budget:
            size += 1 + size // 16
        if method.memory(size) <= budget:
            total = memory.describe(size * method.memory(size))
            return f"{problem}. It would fit on {size} such ranks, {total} in all, on more nodes"
    return problem


@contextmanager
def groups_of(size: int, comm: Comm) -> Iterator[Comm]:
    """The communicator of this rank's group of `size` neighbouring ranks."""
    if size in (1, comm.size):
        yield Serial() if size == 1 else comm
        return
    group = comm.Split(comm.rank // size, comm.rank)
    yield group
    group.Free()


def share(rows: RowSet, method: Method, most: int, group: int, groups: int) -> list[np.ndarray]:
    """This group's batches of at most `most` rows, each short enough that little is ever lost.

    Batches go round the groups in turn, so a trend in cost along the rows is shared evenly.
    """
    seconds = max(_BATCH_SECONDS, groups / _MOST_BATCHES_PER_SECOND)
    length = max(1, min(most, int(seconds / max(method.seconds(), 1e-9))))
    count = min(len(rows), groups * -(-len(rows) // (groups * length)))
    return [
        rows[len(rows) * turn // count : len(rows) * (turn + 1) // count]
        for turn in range(group, count, groups)
    ]
