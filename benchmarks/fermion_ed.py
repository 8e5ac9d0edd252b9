"""Fermion `ed` beside QuSpin with warm ARPACK, and one large instance on 1 and 2 ranks."""

from __future__ import annotations

import argparse

import numpy as np

from benchmarks.ed_timing import per_instance, print_large
from benchmarks.timing import print_table, run_peer
from solvers import Fermions, solve

_ARPACK_TOLERANCES = [1e-6, 1e-7, 1e-8, 1e-9]


def compare(sites: int) -> tuple[object, ...]:
    """The peer counts at its quickest setting that is as accurate as ours, or else at its last."""
    system = Fermions(sites=sites, interaction=2.0)
    inputs = system.draw(0, 0, max(2, min(100, 2 ** (22 - sites))))
    request = {
        "sites": sites,
        "interaction": system.interaction,
        "potentials": inputs["potential"].tolist(),
        "tolerances": _ARPACK_TOLERANCES,
    }
    runs = run_peer("fermion_ed", request)
    seconds, labels = per_instance(system, inputs)
    exact = solve(system, inputs=inputs, method="ed", tolerance=1e-10)["density_correlations"]
    ours = np.abs(labels["density_correlations"] - exact).max()
    peers = [(run["seconds"], np.abs(run["correlations"] - exact).max()) for run in runs]
    row: tuple[object, ...] = (sites, 1e3 * seconds, ours)
    for time, error in (min((it for it in peers if it[1] <= ours), default=peers[-1]), peers[0]):
        row += (1e3 * time, error, time / seconds)
    return row


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sites", type=int, nargs="*", default=[14, 18, 22])
    parser.add_argument("--large", type=int, default=28, help="0 leaves it out")
    arguments = parser.parse_args()
    heading = ("N", "ed, ms", "Error", "QuSpin, ms", "Error", "Ratio")
    print_table((*heading, "Loose QuSpin, ms", "Error", "Ratio"), map(compare, arguments.sites))
    if arguments.large:
        print_large(Fermions(sites=arguments.large, interaction=2.0))
