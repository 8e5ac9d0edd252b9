"""The true error of fermion DMRG on fresh instances, against exact diagonalisation."""

import argparse

import numpy as np

from benchmarks.timing import print_table
from solvers import Fermions, solve


def study(sites, instances, tolerances, seed):
    interactions = (1.0, 2.0, 4.0)
    for index, interaction in enumerate(interactions):
        system = Fermions(sites=sites, interaction=interaction)
        drawn = {"samples": (instances + index) // len(interactions), "seed": seed + index}
        exact = solve(system, method="ed", **drawn)
        for tolerance in tolerances:
            found = solve(system, method="dmrg", tolerance=tolerance, **drawn)
            difference = found["density_correlations"] - exact["density_correlations"]
            errors = np.abs(difference).max(axis=(1, 2))
            yield (
                interaction,
                tolerance,
                f"{(errors <= tolerance).sum()} of {len(errors)}",
                np.median(errors) / tolerance,
                errors.max() / tolerance,
                (errors / found["correlation_error"]).max(),
                ((found["energy"] - exact["energy"]) / found["energy_error"]).max(),
            )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sites", type=int, default=22)
    parser.add_argument("--instances", type=int, default=100)
    parser.add_argument("--tolerances", type=float, nargs="+", default=[1e-5, 1e-3])
    parser.add_argument("--seed", type=int, default=100)
    heading = ["U", "Tolerance", "Within it", "Median error / tolerance", "Worst"]
    heading += ["Worst error / estimate", "The same for the energy"]
    print_table(heading, study(**vars(parser.parse_args())))


if __name__ == "__main__":
    main()
