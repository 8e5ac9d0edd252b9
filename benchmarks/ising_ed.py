"""Ising `ed` beside QuSpin with a bare Lanczos loop, and one large instance on 1 and 2 ranks."""

from __future__ import annotations

import argparse

import numpy as np

from benchmarks.ed_timing import per_instance, print_large
from benchmarks.timing import print_table, run_peer
from solvers import Ising


def compare(sites: int) -> tuple[object, ...]:
    system = Ising.setup(4, sites)
    inputs = system.draw(0, 0, max(3, min(100, 2 ** (23 - sites))))
    request = {
        "sites": sites,
        "field": system.field,
        "bonds": system.bonds.tolist(),
        "couplings": system.bond_couplings(inputs).tolist(),
        "settled": 1e-11,
    }
    peer = run_peer("ising_ed", request)
    seconds, labels = per_instance(system, inputs)
    difference = np.abs(peer["energies"] / labels["energy"] - 1).max()
    return sites, 1e3 * seconds, 1e3 * peer["seconds"], peer["seconds"] / seconds, difference


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sites", type=int, nargs="*", default=[16, 20, 22])
    parser.add_argument("--large", type=int, default=25, help="0 leaves it out")
    arguments = parser.parse_args()
    heading = ("N", "ed, ms", "QuSpin, ms", "Ratio", "Relative difference")
    print_table(heading, map(compare, arguments.sites))
    if arguments.large:
        print_large(Ising.setup(4, arguments.large), repeats=3)
