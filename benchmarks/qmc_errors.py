"""Are QMC's error bars honest? z = (QMC − exact)/error over many instances.

``python -m benchmarks.qmc_errors`` uses one rank, and ``mpiexec -n 2 python -m ...`` shares each
population between two. The command fails unless the mean of z is within ±0.2 and its spread is
between 0.85 and 1.2.
"""

from __future__ import annotations

import argparse
from collections.abc import Iterator

import numpy as np

from benchmarks.timing import print_table
from solvers import Ising, solve
from solvers.runtime.mpi import world


def glass(sites: int, far_range: int) -> Ising:
    return Ising(sites=sites, field=0.1, far_range=far_range, coupling_range=(-1, 1))


GROUPS = {
    "setup 1, N = 14": (Ising.setup(1, 14), "ed", 30),
    "setup 3, N = 15": (Ising.setup(3, 15), "ed", 30),
    "setup 4, N = 18": (Ising.setup(4, 18), "ed", 20),
    "setup 5, N = 16": (Ising.setup(5, 16), "ed", 25),
    "setup 5, N = 21": (Ising.setup(5, 21), "ed", 5),
    "frustrated, Γ = 0.1, d = 2, N = 14": (glass(14, 2), "ed", 30),
    "frustrated, Γ = 0.1, d = 4, N = 15": (glass(15, 4), "ed", 30),
    "critical, N = 50": (Ising.setup(2, 50), "free-fermion", 25),
    "critical, N = 100": (Ising.setup(2, 100), "free-fermion", 8),
}


def summary(name: str, scores: np.ndarray) -> list:
    return [name, len(scores), scores.mean(), scores.std(ddof=1), abs(scores).max()]


def rows(seed: int, scale: float, everything: list[np.ndarray]) -> Iterator[list]:
    ranks = world().size
    for name, (system, method, samples) in GROUPS.items():
        drawn = {"samples": max(2, round(samples * scale)), "seed": seed}
        found = solve(system, method="qmc", ranks_per_instance=ranks, **drawn)
        exact = solve(system, method=method, **drawn)["energy"]
        everything.append((found["energy"] - exact) / found["energy_error"])
        yield summary(name, everything[-1])
    yield summary("all", np.concatenate(everything))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--scale", type=float, default=1.0, help="of the number of instances")
    arguments = parser.parse_args()
    everything: list[np.ndarray] = []
    table = rows(arguments.seed, arguments.scale, everything)
    if world().rank == 0:
        print_table(["instances", "count", "mean z", "spread", "largest"], table)
    else:
        list(table)
    scores = np.concatenate(everything)
    if abs(scores.mean()) > 0.2 or not 0.85 <= scores.std(ddof=1) <= 1.2:
        raise SystemExit("the z-scores are not standard normal")


if __name__ == "__main__":
    main()
