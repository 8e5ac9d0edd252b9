"""Fermion DMRG beside block2 and TeNPy, per new instance on one core, with correlations to 1e-5."""

import argparse
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.timing import BIN, print_table, run_command, run_peer
from solvers import Fermions, solve

TOLERANCE = 1e-5
PEERS = ("block2", "tenpy")


def compare(sites, interaction, instances, reference):
    """Mean seconds and largest true error of each tool, against a run at tolerance `reference`."""
    system = Fermions(sites=sites, interaction=interaction)
    exact = solve(system, samples=instances, method="dmrg", tolerance=reference)
    start = time.process_time()
    ours = solve(system, samples=instances, method="dmrg", tolerance=TOLERANCE)
    seconds = [(time.process_time() - start) / instances]
    errors = [np.abs(ours["density_correlations"] - exact["density_correlations"]).max()]
    print(f"quenched: {seconds[0]:.2f} s, error {errors[0]:.1e}", file=sys.stderr, flush=True)
    for tool in PEERS:
        runs = [
            run_peer(
                "dmrg",
                {
                    "tool": tool,
                    "potential": exact["potential"][row].tolist(),
                    "interaction": interaction,
                    "energy": exact["energy"][row],
                    "correlations": exact["density_correlations"][row].tolist(),
                    "tolerance": TOLERANCE,
                },
            )
            for row in range(instances)
        ]
        seconds.append(np.mean([run["seconds"] for run in runs]))
        print(f"{tool}: {runs}", file=sys.stderr, flush=True)
        errors.append(max(run["error"] for run in runs))
    cells = (f"{cost:.2f} ({error:.0e})" for cost, error in zip(seconds, errors, strict=True))
    return sites, interaction, *cells, min(seconds[1:]) / seconds[0]


def peak_memory(sites):
    with tempfile.TemporaryDirectory() as folder:
        flags = ("--sites", sites, "--interaction", 2, "--samples", 1, "--method", "dmrg")
        out = Path(folder) / "labels.h5"
        return run_command(BIN / "quenched", "solve", "fermions", *flags, "--out", out)[1]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sites", type=int, nargs="+", default=[30, 50])
    parser.add_argument("--interactions", type=float, nargs="+", default=[1.0, 2.0, 4.0])
    parser.add_argument("--instances", type=int, default=2)
    parser.add_argument("--reference", type=float, default=1e-6)
    arguments = parser.parse_args()
    print_table(
        ["N", "U", *(f"{tool}: s (error)" for tool in ("quenched", *PEERS)), "Speed-up"],
        (
            compare(sites, interaction, arguments.instances, arguments.reference)
            for sites in arguments.sites
            for interaction in arguments.interactions
        ),
    )
    sites = max(arguments.sites)
    print(f"\nPeak memory of the command at N = {sites}: {peak_memory(sites) / 1e6:.0f} MB")


if __name__ == "__main__":
    main()
