"""Starting PETSc without disturbing the rest of the process, and its database of options."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from solvers.runtime.errors import QuenchedError
from solvers.runtime.mpi import Comm

try:
    import petsc4py
    import slepc4py
    from mpi4py import MPI
except (ImportError, RuntimeError) as error:
    raise QuenchedError(
        f"ed needs petsc4py, slepc4py and mpi4py at this size ({error}): "
        "use `make setup` (see docs/installation.md), or another --method"
    ) from None

# On its own communicator PETSc needs no other rank to start. Its signal handler would turn a
# scheduler's request to stop into a crash.
petsc4py.init(["quenched", "-no_signal_handler"], comm=MPI.COMM_SELF)
slepc4py.init()
PETSc: Any = __import__("petsc4py.PETSc").PETSc
SLEPc: Any = __import__("slepc4py.SLEPc").SLEPc

_duplicates: dict[tuple[int, ...], Any] = {}


def communicator(comm: Comm) -> Any:
    """A communicator of the same ranks for PETSc alone, kept to the end. Collective.

    PETSc hangs a destructor on any communicator that it is given. On COMM_WORLD it would run
    after PETSc has shut down and break MPI_Finalize, which a launcher takes for a crash.
    """
    if comm.size == 1:
        return MPI.COMM_SELF
    members = tuple(comm.allgather(MPI.COMM_WORLD.rank))
    if members not in _duplicates:
        _duplicates[members] = comm.Dup()
    return _duplicates[members]


def free_dropped(comm: Any) -> None:
    """Free the objects on a `communicator` that Python has dropped, which PETSc otherwise keeps.

    Collective, as their destruction is.
    """
    if comm.size > 1:
        PETSc.garbage_cleanup(comm)


@contextmanager
def options(text: str) -> Iterator[None]:
    """Add to PETSc's options for the length of the block, and report its failures in one line."""
    database = PETSc.Options()
    before = database.getAll() if text else {}
    try:
        if text:
            database.insertString(text)
        yield
    except (PETSc.Error, SystemError) as raised:
        # slepc4py wraps PETSc's error in a SystemError, and PETSc wraps those of callbacks.
        error: Any = raised
        while isinstance(error, PETSc.Error | SystemError) and error.__cause__:
            error = error.__cause__
        if not isinstance(error, PETSc.Error):
            raise error from None
        lines = [line.partition("] ")[2] for line in str(error).splitlines()]
        cause = " ".join(line for line in lines if line and "() at " not in line)
        raise QuenchedError(
            f"PETSc failed with code {error.ierr}: {cause} (check PETSC_OPTIONS and the option "
            "petsc; factorisations need the option assembled=true)"
        ) from error
    finally:
        for name in database.getAll() if text else ():
            if name in before:
                database[name] = before[name]
            else:
                del database[name]
