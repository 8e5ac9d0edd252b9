"""The ``quenched`` command. Its modules import nothing heavy until a command runs."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import typer

from solvers.runtime import mpi
from solvers.runtime.errors import QuenchedError

_COMMANDS = {
    "runs": ("run", "status", "report"),
    "doctor": ("doctor",),
    "data": ("solve", "merge", "import_", "inspect"),
    "models": ("train", "evaluate", "predict"),
}


def main() -> None:
    import importlib

    mpi.one_thread_per_rank()
    app = typer.Typer(
        help="Label disordered quantum systems, learn from the labels, and extrapolate in size.",
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    for module, names in _COMMANDS.items():
        for name in names:
            with suppress(ModuleNotFoundError, AttributeError):
                function = getattr(importlib.import_module(f"campaign.cli.{module}"), name)
                app.command(name.rstrip("_"))(function)
    with plain_errors():
        app(prog_name="quenched")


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
            print(f"error: {str(error) or type(error).__name__}", file=sys.stderr)
        raise SystemExit(getattr(error, "exit_code", 1)) from None
