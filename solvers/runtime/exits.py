"""How a command ends when it fails."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from solvers.runtime import mpi
from solvers.runtime.errors import QuenchedError
from solvers.runtime.progress import report_failure


@contextmanager
def plain_errors() -> Iterator[None]:
    """Exit with one message for the whole job, and no traceback unless the fault is a bug."""
    try:
        yield
    except Exception as error:
        comm: mpi.Comm = mpi.Serial()
        with suppress(QuenchedError):
            comm = mpi.world()
        expected = hasattr(error, "exit_code") or isinstance(error, OSError | MemoryError)
        if comm.size > 1 and not (expected and mpi.failed_everywhere(comm)):
            mpi.abort(comm, error)
        if not expected:
            raise
        report_failure(error)
        if mpi.launched()[1] == 0:
            message = getattr(error, "format_message", error.__str__)()
            print(f"error: {message or type(error).__name__}", file=sys.stderr)
        raise SystemExit(getattr(error, "exit_code", 1)) from None
