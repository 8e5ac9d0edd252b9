"""The command that checks stored datasets."""

from __future__ import annotations

from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from quenched.cli.data import key_values
from solvers.runtime import mpi, signals
from solvers.runtime.errors import NotConverged

if TYPE_CHECKING:
    from solvers.checking import Checked

_ROWS_SHOWN = 20


def check(
    datasets: Annotated[list[Path], Argument(metavar="DATA.h5...")],
    mend: Annotated[
        bool, Option("--mend", help="Replace the wrong rows, and keep a copy of the old file.")
    ] = False,
    every_row: Annotated[
        bool, Option("--all", help="Solve every row again, and not only the suspect ones.")
    ] = False,
    option: Annotated[
        list[str] | None, Option(metavar="KEY=VALUE", help="A limit of the method. Repeatable.")
    ] = None,
) -> None:
    """Find the rows that an earlier release got wrong, and imported labels that cannot be true."""
    signals.listen()
    from solvers import Dataset, checking

    comm = mpi.world()
    with mpi.together(comm):
        options = key_values(option or [])
        for path in datasets:  # a mistyped name fails now, and not after hours of solving
            Dataset(path).close()
    sound = True
    for path in datasets:
        found = checking.check(path, mend=mend, every_row=every_row, options=options)
        sound &= found.sound
        if comm.rank == 0:
            print(_as_text(found), flush=True)
    if not sound:
        raise Exit(NotConverged.exit_code)


def _as_text(found: Checked) -> str:
    imported = found.method == "imported"
    done = ["held against the exact bounds"] if imported else []
    done += [f"{found.solved} rows solved again"] if found.solved else []
    tally = f"{len(found.wrong)} wrong"
    tally += f", {len(found.undecided)} undecided" if found.undecided else ""
    lines = [f"{found.path}: {' and '.join(done) or 'no row is suspect'}; {tally}"]
    for rows in found.wrong, found.undecided:
        lines += [f"  row {row}: {reason}" for row, reason in islice(rows.items(), _ROWS_SHOWN)]
        lines += [f"  and {len(rows) - _ROWS_SHOWN} more"] if len(rows) > _ROWS_SHOWN else []
    if found.original:
        lines.append(
            f"  Mended. The file as it was is {found.original}. Train again on the new one."
        )
    elif imported and found.wrong:
        lines.append("  Imported labels are never replaced: import them again, into a new file.")
    elif found.solved and not imported and not found.mended:
        action = "replace the wrong rows" if found.wrong else "record that it has been checked"
        lines.append(f"  Add --mend to {action}. It reuses these solutions.")
    if found.undecided:
        lines.append(
            "  Undecided rows are left as they are. Raise a limit with --option, or redo "
            "corrupt rows with the `quenched solve` that made the file."
        )
    return "\n".join(lines)
