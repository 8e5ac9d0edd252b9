"""The communicator of a job, and ways to fail on all of its ranks without a hang."""

from __future__ import annotations

import os
import sys
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NoReturn, TypeAlias, TypeVar

from solvers.runtime.errors import QuenchedError
from solvers.runtime.progress import report_failure

Comm: TypeAlias = Any
"""An mpi4py communicator, or `Serial`."""

T = TypeVar("T")

# An mpiexec inside a job step inherits SLURM's variables, so its own come first.
_LAUNCHERS = (
    ("PMI_SIZE", "PMI_RANK"),
    ("OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_RANK"),
    ("SLURM_STEP_NUM_TASKS", "SLURM_PROCID"),
)
_LAUNCHERS_PREFIXES = ("PMI_", "PMIX_", "OMPI_COMM_WORLD_", "SLURM_STEP_NUM_TASKS")
_PATIENCE_SECONDS = 20.0


class Serial:
    """The communicator of a lone process, which then needs no MPI library."""

    rank = 0
    size = 1

    def bcast(self, value: T, root: int = 0) -> T:
        return value

    def allreduce(self, value: T, op: object = None) -> T:
        return value

    def allgather(self, value: T) -> list[T]:
        return [value]

    def Barrier(self) -> None:
        pass


def launched() -> tuple[int, int]:
    """The number of processes that the launcher says it started, and this one's rank."""
    for size, rank in _LAUNCHERS:
        if size in os.environ:
            return int(os.environ[size]), int(os.environ.get(rank, 0))
    return 1, 0


def world() -> Comm:
    """All ranks of this job. A lone process gets `Serial` and does not start MPI."""
    expected, _ = launched()
    if expected == 1 and "PMIX_RANK" not in os.environ and "mpi4py.MPI" not in sys.modules:
        return Serial()
    try:
        from mpi4py import MPI
    except (ImportError, RuntimeError) as error:
        raise QuenchedError(
            f"running on {expected} ranks needs mpi4py and an MPI library ({error}): "
            "use `make setup`, or see docs/installation.md"
        ) from None
    if expected > 1 and MPI.COMM_WORLD.size != expected:
        raise QuenchedError(
            f"the launcher started {expected} processes but MPI joined {MPI.COMM_WORLD.size}: "
            "give srun the right --mpi flag (often --mpi=pmi2), or use this MPI's own mpiexec"
        )
    return MPI.COMM_WORLD if MPI.COMM_WORLD.size > 1 else Serial()


def alone() -> bool:
    """For work that one process does: whether this is it. It then acts as if never launched."""
    size, rank = launched()
    if size > 1:
        for name in [name for name in os.environ if name.startswith(_LAUNCHERS_PREFIXES)]:
            del os.environ[name]
    return rank == 0


def ranks_on_node(comm: Comm) -> int:
    """How many ranks share this one's memory. Collective."""
    if comm.size == 1:
        return 1
    from mpi4py import MPI

    node = comm.Split_type(MPI.COMM_TYPE_SHARED)
    size = node.size
    node.Free()
    return size


@contextmanager
def together(comm: Comm) -> Iterator[None]:
    """Raise on every rank if the block raises on any. The block must hold no collective call."""
    failure: Exception | None = None
    try:
        yield
    except Exception as error:
        failure = error
    first = comm.allreduce(comm.size if failure is None else comm.rank, op=min)
    if first < comm.size:
        shareable = isinstance(failure, QuenchedError | OSError)
        shared = comm.bcast(failure if shareable else RuntimeError(repr(failure)), root=first)
        raise failure or shared


def on_root(comm: Comm, action: Callable[[], T]) -> T:
    """Run `action` on rank 0, and give every rank its result or its exception."""
    with together(comm):
        result = action() if comm.rank == 0 else None
    return comm.bcast(result)


def abort(comm: Comm, error: BaseException) -> NoReturn:
    """End the whole job from the one rank that saw `error`."""
    if isinstance(error, QuenchedError | OSError | MemoryError):
        report_failure(error)
        print(f"error on rank {comm.rank}: {error}", file=sys.stderr, flush=True)
    else:
        traceback.print_exception(error)
    time.sleep(0.2)  # launchers drop output that they have not yet forwarded
    comm.Abort(getattr(error, "exit_code", 1))
    raise error


@contextmanager
def aborting(comm: Comm) -> Iterator[None]:
    """Abort the job if the block raises, since the other ranks would wait for this one forever."""
    try:
        yield
    except BaseException as error:
        if comm.size > 1:
            abort(comm, error)
        raise


def failed_everywhere(comm: Comm) -> bool:
    """Called by a rank that has failed: whether all the others fail too, within a short wait."""
    if comm.size == 1:
        return True
    arrival = comm.Ibarrier()
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while not arrival.Test():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.01)
    return True


def one_thread_per_rank() -> None:
    """Keep libraries loaded from now on to one thread, unless the user has chosen otherwise."""
    threads = os.environ.setdefault("OMP_NUM_THREADS", "1")
    for name in ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
        os.environ.setdefault(name, threads)
