"""Core time of QMC at N = 50, learning included: ``python -m benchmarks.qmc PART``.

guides     every guide to a relative error of 1e-5
accurate   the default guide to 1e-6
sizes      the default guide to 1e-5, from N = 22 to 200
ranks      one population on two ranks against one
"""

from __future__ import annotations

import argparse
import subprocess
import sys
import time
from collections.abc import Iterator

import numpy as np

from benchmarks.timing import BIN, ROOT, print_table
from solvers import Ising, solve
from solvers.qmc.ansatz import first_guide
from solvers.qmc.graph import Graph
from solvers.qmc.population import Population
from solvers.qmc.statistics import estimate
from solvers.runtime.mpi import Serial, world

SETUPS = (3, 4, 5)
SIZES = (22, 50, 100, 200)


def measure(setup: int, samples: int, tolerance: float, guide: str = "hybrid", sites: int = 50):
    """Mean core-seconds for an instance, and the labels."""
    start = time.process_time()
    found = solve(
        Ising.setup(setup, sites),
        samples=samples,
        method="qmc",
        tolerance=tolerance,
        options={"guide": guide},
    )
    return (time.process_time() - start) / samples, found


def unguided(setup: int, samples: int) -> tuple[float, float]:
    """Core-seconds to 1e-5 without a guide, extrapolated as 1/error², and the variance.

    The population is fixed and far too small for its bias, so this is a lower bound.
    """
    system, rng, duration, costs = Ising.setup(setup, 50), np.random.default_rng(0), 0.1, []
    for couplings in system.bond_couplings(system.draw(0, 0, samples)):
        graph = Graph.of(system.sites, system.bonds, couplings / system.field)
        population = Population(Serial(), rng, np.ones((4096, 50)))
        guide, series = first_guide("none", graph, population.walkers, rng), []
        start = time.process_time()
        for _ in range(1000):
            generation = population.advance(graph, guide, duration, reference=0.0)
            population.resample(generation.weights)
            series.append(generation.energy)
        found = estimate(np.array(series), duration)
        seconds = (time.process_time() - start) * found.time / (len(series) * duration)
        costs.append([seconds * (found.error / found.energy / 1e-5) ** 2, generation.variance])
    return tuple(np.mean(costs, axis=0))


def guides(setups: list[int], samples: int) -> Iterator[list]:
    for setup in setups:
        results = {}
        for guide in ("hybrid", "pair", "rbm"):
            seconds, found = measure(setup, samples, 1e-5, guide)
            results[guide] = seconds, found["local_energy_variance"].mean()
        results["none"] = unguided(setup, samples)
        for guide, (seconds, variance) in results.items():
            yield [setup, guide, variance, seconds, seconds / results["hybrid"][0]]


def timed_on_all_ranks(setup: int, samples: int) -> None:
    """Print the wall time of an instance, and its mean squared error in units of the target."""
    comm = world()
    settings = {"samples": samples, "method": "qmc", "ranks_per_instance": comm.size}
    solve(Ising.setup(setup, 8), **settings)
    start = time.perf_counter()
    found = solve(Ising.setup(setup, 50), tolerance=1e-6, **settings)
    seconds = (time.perf_counter() - start) / samples
    if comm.rank == 0:
        print(seconds, np.mean((found["energy_error"] / found["energy"] / 1e-6) ** 2))


def ranks(setups: list[int], samples: int) -> Iterator[list]:
    for setup in setups:
        runs = []
        for count in (1, 2):
            command = [BIN / "mpiexec", "-n", str(count), sys.executable, "-m", "benchmarks.qmc"]
            command += ["timed", "--setups", str(setup), "--samples", str(samples)]
            runs.append(
                [float(word) for word in subprocess.check_output(command, cwd=ROOT).split()]
            )
        (one, one_variance), (two, two_variance) = runs
        yield [setup, one, two, one / two, one * one_variance / (two * two_variance)]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("part", choices=["guides", "accurate", "sizes", "ranks", "timed"])
    parser.add_argument("--setups", type=int, nargs="+", default=SETUPS)
    parser.add_argument("--samples", type=int, default=2)
    arguments = parser.parse_args()
    part, setups, samples = arguments.part, arguments.setups, arguments.samples
    if part == "timed":
        return timed_on_all_ranks(setups[0], samples)
    for guide in ("hybrid", "rbm"):  # loads or compiles the kernels
        measure(3, 1, 1e-3, guide, sites=8)
    if part == "guides":
        print_table(["setup", "guide", "variance", "core-s", "ratio"], guides(setups, samples))
    elif part == "accurate":
        print_table(["setup", "core-s"], ([s, measure(s, samples, 1e-6)[0]] for s in setups))
    elif part == "sizes":
        rows = ([n, *(measure(s, samples, 1e-5, sites=n)[0] for s in setups)] for n in SIZES)
        print_table(["N", *(f"setup {setup}, core-s" for setup in setups)], rows)
    else:
        heading = ["setup", "1 rank, s", "2 ranks, s", "speed-up", "at equal error"]
        print_table(heading, ranks(setups, samples))


if __name__ == "__main__":
    main()
