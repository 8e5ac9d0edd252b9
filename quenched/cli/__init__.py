"""The ``quenched`` command. Its modules import nothing heavy until a command runs."""

from __future__ import annotations

import sys

import typer

from quenched.cli import data, doctor, models, runs
from solvers.runtime import mpi
from solvers.runtime.exits import plain_errors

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
