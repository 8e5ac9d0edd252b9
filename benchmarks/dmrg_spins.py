"""DMRG energies of spin lattices beside block2 and TeNPy, per new instance on one core."""

import argparse
import time

import numpy as np

from benchmarks.timing import print_table, run_peer
from solvers import Heisenberg, Ising, solve

PROBLEMS = {
    "ising": (
        Ising(lattice="square:10x4:cylinder", coupling="normal:0:1", field=2.0),
        1e-7,
        [("block2", "parity"), ("tenpy", "parity")],
    ),
    "ising-ferromagnet": (
        Ising(lattice="square:10x4:cylinder", coupling="uniform:0:1.5", field=2.0),
        1e-7,
        [("block2", "parity"), ("tenpy", "parity")],
    ),
    "heisenberg": (
        Heisenberg(lattice="square:9x5:open", coupling="uniform:0:2"),
        1e-6,
        [("block2", "u1"), ("block2", "su2")],
    ),
}


def compare(name, instances, seed):
    """Mean seconds and largest true error of each tool, against a ten times tighter run."""
    system, tolerance, peers = PROBLEMS[name]
    drawn = {"samples": instances, "seed": seed, "method": "dmrg"}
    exact = solve(system, tolerance=tolerance / 10, options={"max_bond_dimension": 3000}, **drawn)
    start = time.process_time()
    ours = solve(system, tolerance=tolerance, **drawn)
    seconds = (time.process_time() - start) / instances
    yield name, "quenched", seconds, f"{(1 - ours['energy'] / exact['energy']).max():.0e}", ""
    problem = {"sites": system.sites, "bonds": system.bonds.tolist(), "tolerance": tolerance}
    for tool, symmetry in peers:
        request = {"tool": tool, "symmetry": symmetry, "field": getattr(system, "field", 0)}
        runs = [
            run_peer("dmrg_spins", {**problem, **request, "couplings": list(row), "energy": energy})
            for row, energy in zip(exact["couplings"], exact["energy"], strict=True)
        ]
        theirs, error = np.mean([it["seconds"] for it in runs]), max(it["error"] for it in runs)
        yield name, f"{tool}, {symmetry}", theirs, f"{error:.0e}", theirs / seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("problems", nargs="*", help=f"of {', '.join(PROBLEMS)}; by default all")
    parser.add_argument("--instances", type=int, default=2)
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    names = given.problems or PROBLEMS
    print_table(
        ["Problem", "Tool", "Seconds", "Worst error", "Over quenched's"],
        (row for name in names for row in compare(name, given.instances, given.seed)),
    )


if __name__ == "__main__":
    main()
