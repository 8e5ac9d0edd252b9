"""Which ranks share an instance, and which rows each such group takes."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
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


def ranks_per_instance(
    method: Method, budgets: Mapping[int, float], walltime: float = math.inf, idle: int = 1
) -> int:
    """How many ranks share an instance, in a running job and in a campaign's plan alike.

    `budgets` has the counts to choose from, each with the bytes that a rank then has. The fewest
    ranks win whose memory holds an instance and which finish it in half the `walltime`. On a long
    instance, up to `idle` ranks join in, as they would have nothing else to do.
    """
    sizes = sorted(size for size in budgets if size == 1 or method.distributed)
    if not sizes:
        raise QuenchedError(f"{method.name} solves an instance on one rank, not {min(budgets)}")
    fitting = [size for size in sizes if method.memory(size) <= budgets[size]]
    if not fitting:
        raise QuenchedError(_too_large(method, sizes[-1], budgets[sizes[-1]]))
    seconds, most = method.seconds(), fitting[-1]
    if not method.checkpoints:
        if seconds / most > walltime:
            raise QuenchedError(
                f"one instance takes about {seconds / most:.0f} s on {most} rank{'s' * (most > 1)} "
                f"and cannot be resumed, and the walltime leaves a job {walltime:.0f} s"
            )
        fitting = [size for size in fitting if seconds / size <= walltime / 2] or [most]
    joining = [size for size in fitting if size <= idle and seconds >= _WORTH_SHARING_SECONDS]
    return max(joining, default=fitting[0])


def group_size(method: Method, samples: int, ranks: int, budget: int, asked: int | None) -> int:
    """The ranks per instance of a job of `ranks` ranks, which have `budget` bytes each."""
    if asked is not None and (not isinstance(asked, int) or asked < 1 or ranks % asked):
        raise QuenchedError(
            f"ranks per instance must divide the job's {ranks} ranks, and {asked!r} does not"
        )
    sizes = [asked] if asked else [size for size in range(1, ranks + 1) if ranks % size == 0]
    return ranks_per_instance(method, dict.fromkeys(sizes, budget), idle=ranks // max(samples, 1))


def _too_large(method: Method, size: int, budget: float) -> str:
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
