"""What an instance costs with DMRG at the default tolerance, beside the planner's estimate."""

import argparse
import time

from benchmarks.timing import print_table
from solvers import Fermions, Ising, solve
from solvers.methods import choose

SIZES = {18: 8, 22: 4, 26: 2, 31: 2, 40: 2, 50: 2}
RINGS = {
    "fermions": [(Fermions(sites=sites, interaction=2.0), count) for sites, count in SIZES.items()],
    "ising": [(Ising.setup(3, 50), 2), (Ising.setup(4, 30), 1), (Ising.setup(4, 50), 1)],
}


def cost(system, samples):
    start = time.process_time()
    found = solve(system, samples=samples, method="dmrg")
    seconds = (time.process_time() - start) / samples
    estimate = choose(system, "dmrg").seconds()
    return " ".join(system.flags()), seconds, estimate, found["bond_dimension"].max()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=RINGS)
    rings = RINGS[parser.parse_args().kind]
    cost(Fermions(sites=10, interaction=1.0), 1)  # loads the kernels
    print_table(["System", "Seconds", "Estimate", "Bond dimension"], (cost(*r) for r in rings))


if __name__ == "__main__":
    main()
