"""`ed` of Heisenberg spins and fermions on square lattices beside QuSpin, and 28 spins alone."""

from __future__ import annotations

import argparse

import numpy as np

from benchmarks.ed_timing import per_instance, print_large
from benchmarks.timing import print_table, run_peer
from solvers import Fermions, Heisenberg, solve

_ALLOWED = 1e-7
"""The error that `ed` promises by default. The peer gets the loosest setting that meets it."""
_ARPACK_TOLERANCES = [1e-7, 3e-8, 1e-8, 3e-9, 1e-9, 3e-10, 1e-10]
_CASES = ["heisenberg:4x4", "heisenberg:4x5", "heisenberg:4x6", "fermions:4x5"]


def compare(case: str) -> tuple[object, ...]:
    kind, size = case.split(":")
    lattice, settings = f"square:{size}:open", {}
    if kind == "heisenberg":
        system = Heisenberg(lattice=lattice, coupling="uniform:0:2")
        observe = (label := "bond_correlations",)
    else:
        settings = {"interaction": 2.0}
        system = Fermions(lattice=lattice, hopping="uniform:0.5:1.5", **settings)
        observe, label = (), "density_correlations"
    inputs = system.draw(0, 0, 1 + max(2, min(100, 1_000_000 // system.states)))
    tight = {"observable_tolerance" if observe else "tolerance": _ALLOWED / 100}
    exact = solve(system, inputs=inputs, method="ed", observe=observe, **tight)[label]
    request = {
        "kind": kind,
        "system": {"sites": system.sites, "bonds": system.bonds.tolist(), **settings},
        "rows": [
            {name: it[row].tolist() for name, it in inputs.items()} for row in range(len(exact))
        ],
        "exact": exact.tolist(),
        "allowed": _ALLOWED,
        "tolerances": _ARPACK_TOLERANCES,
    }
    peer, peer_error, _ = run_peer("lattice_ed", request)
    seconds, labels = per_instance(system, {name: it[1:] for name, it in inputs.items()}, observe)
    error = np.abs(labels[label] - exact[1:]).max()
    return kind, size, 1e3 * seconds, error, 1e3 * peer, peer_error, peer / seconds


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", nargs="*", default=_CASES)
    parser.add_argument("--large", default="4x7", help="an empty word leaves it out")
    arguments = parser.parse_args()
    heading = ("System", "Lattice", "ed, ms", "Error", "QuSpin, ms", "Error", "Ratio")
    print_table(heading, map(compare, arguments.cases))
    if arguments.large:
        large, small = (
            Heisenberg(lattice=f"square:{size}:open", coupling="uniform:0:2")
            for size in (arguments.large, "4x3")
        )
        print_large(large, small=small, flags=("--observe", "bond_correlations"))
