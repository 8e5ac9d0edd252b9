"""What the two benchmarks of exact diagonalisation share."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.timing import BIN, cpu_seconds, print_table, run_command
from solvers import solve
from solvers.method import Batch, Labels
from solvers.methods import choose
from solvers.runtime.mpi import Serial
from solvers.systems import Arrays, System


def per_instance(
    system: System, inputs: Arrays, observe: tuple[str, ...] = ()
) -> tuple[float, Labels]:
    """Core-seconds for each new instance, without the set-up that all share, and the labels."""
    batch = Batch(inputs, np.arange(len(next(iter(inputs.values())))))
    solver = choose(system, "ed", observe=observe).solver(Serial())
    labels = solver(batch)
    return cpu_seconds(lambda: solver(batch), repeats=1) / len(batch), labels


def print_large(
    system: System, repeats: int = 1, small: System | None = None, flags: tuple[str, ...] = ()
) -> None:
    """One instance by the real command, on one rank and on two. Start-up is timed separately."""
    small = small or system.resized(12)
    solve(small, samples=1, method="ed")  # compiles the kernels

    def run(solved: System, ranks: int) -> tuple[float, int]:
        with tempfile.TemporaryDirectory() as folder:
            return run_command(
                *(BIN / "quenched", "solve", *solved.flags(), "--method", "ed", "--samples", 1),
                *("--ranks-per-instance", ranks, "--out", Path(folder) / "one.h5", *flags),
                ranks=ranks,
            )

    def rows() -> Iterator[tuple[object, ...]]:
        for ranks in (1, 2):
            start_up = min(run(small, ranks)[0] for _ in range(3))
            seconds, peak = min(run(system, ranks) for _ in range(repeats))
            yield system.size, ranks, seconds, seconds - start_up, peak / 1e9

    print_table(("N", "Ranks", "Command, s", "Without start-up, s", "Peak GB per rank"), rows())
