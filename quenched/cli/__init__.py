"""The ``quenched`` command. Its modules import nothing heavy until a command runs."""

from __future__ import annotations

import gc
import sys
from collections.abc import Callable

import typer

from quenched.cli import checks, data, doctor, models, runs
from quenched.cli.systems import with_system_flags
from solvers.runtime import mpi
from solvers.runtime.exits import plain_errors

_COMMANDS: tuple[Callable[..., None], ...] = (
    *(runs.run, runs.status, runs.report, doctor.doctor),
    *(data.solve, data.merge, data.import_, data.inspect, checks.check),
    *(models.train, models.evaluate, models.predict),
)
_OF_A_SYSTEM = (data.solve, data.import_)
_ON_ONE_RANK = ("status", "report", "inspect", "evaluate", "predict")


def program() -> None:
    """`main` as a whole process.

    A last collection of numba's objects would add a fifth to a short ``solve``, and is left out
    unless the user's own code has run, whose open files it may have to close.
    """
    try:
        main()
    finally:
        if sys.argv[1:2] == ["solve"] and not any("--distribution" in it for it in sys.argv):
            gc.freeze()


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
        name = command.__name__.rstrip("_")
        if command in _OF_A_SYSTEM:  # whose flags need the systems, and so numpy
            command = with_system_flags(command) if name in words else _listed(command)
        app.command(name)(command)
    with plain_errors():
        # Not standalone, so that a mistyped flag is reported once for all ranks too.
        code = app(words, prog_name="quenched", standalone_mode=False)
    sys.exit(code)


def _listed(command: Callable[..., None]) -> Callable[..., None]:
    """A command that is not the one being run, with only its help."""

    def listed() -> None: ...

    listed.__doc__ = command.__doc__
    return listed
