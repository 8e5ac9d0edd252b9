"""Fermions at U = 0 beside the same labels in plain numpy, which come without errors."""

from __future__ import annotations

import numpy as np

from benchmarks.timing import cpu_seconds, print_table
from solvers import Fermions, solve


def plain(system: Fermions, potential: np.ndarray) -> np.ndarray:
    matrix = np.diag(potential)
    np.add.at(matrix, tuple(system.bonds.T), -1.0)
    np.add.at(matrix, tuple(system.bonds.T[::-1]), -1.0)
    filled = np.linalg.eigh(matrix)[1][:, : system.sites // 2]
    green = filled @ filled.T
    return np.outer(green.diagonal(), green.diagonal()) - green**2 + np.diag(green.diagonal())


def compare(lattice: str) -> tuple[object, ...]:
    system = Fermions(lattice=lattice, interaction=0)
    count = max(1, 200_000 // system.sites**2)
    inputs = system.draw(0, 0, count)
    found = solve(system, inputs=inputs)["density_correlations"]
    difference = np.abs(found[0] - plain(system, inputs["potential"][0])).max()
    ours = cpu_seconds(lambda: solve(system, inputs=inputs), repeats=1)
    theirs = cpu_seconds(lambda: [plain(system, it) for it in inputs["potential"]], repeats=1)
    return lattice, 1e3 * ours / count, 1e3 * theirs / count, difference


if __name__ == "__main__":
    lattices = ("chain:100", "chain:2000", "square:10x10", "square:40x40")
    print_table(("Lattice", "free-fermion, ms", "numpy, ms", "Difference"), map(compare, lattices))
