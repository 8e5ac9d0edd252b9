"""The ``quenched`` command. Its modules import nothing heavy until a command runs."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import typer

from campaign.cli import data, doctor, models, runs
from solvers.runtime import mpi
from solvers.runtime.errors import QuenchedError

_COMMANDS = (
    *(runs.run, runs.status, runs.report, doctor.doctor),
    *(data.solve, data.merge, data.import_, data.inspect),
    *(models.train, models.evaluate, models.predict),
)
_ON_ONE_RANK = ("status", "report", "inspect", "evaluate", "predict")


def main() -> None:
    mpi.one_thread_per_rank()
    words = sys.argv[1:] or ["--help"]
    if words[0] in _ON_ONE_RANK and not mpi.alone():
        return
    app = typer.Typer(
        help="Label disordered quantum systems, learn from the labels, and extrapolate in size.",
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    for command in _COMMANDS:
        app.command(command.__name__.rstrip("_"))(command)
    with plain_errors():
        # Not standalone, so that a mistyped flag is reported once for all ranks too.
        code = app(words, prog_name="quenched", standalone_mode=False)
    sys.exit(code)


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
        if mpi.launched()[1] == 0:
            message = getattr(error, "format_message", error.__str__)()
            print(f"error: {message or type(error).__name__}", file=sys.stderr)
        raise SystemExit(getattr(error, "exit_code", 1)) from None
