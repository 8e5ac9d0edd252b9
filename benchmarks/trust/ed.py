"""Exact diagonalisation of hard instances: is every label within its own error of the truth?"""

import time
from collections import Counter
from functools import partial

import numpy as np

from benchmarks.timing import print_table
from benchmarks.trust import ising_graphs, oracles
from benchmarks.trust.ising_rings import Case, broad, quasi_periodic, signed
from solvers import Fermions
from solvers.labelling import finish, measure
from solvers.method import Batch, Status
from solvers.methods import choose
from solvers.runtime.mpi import Serial
from solvers.systems.observables import OBSERVABLES

_INSTANCES = 100
_ORACLE_ERROR = 2e-9
"""Of a state's labels. Energies and gaps are good to the next number, times the energy."""
_ORACLE_ROUNDING = 3e-14
_MOST_UNLABELLED = 0.02
_WALL = 1e13


def free_ring(random, draw, heights):
    sites = int(random.integers(11, 16))
    particles = int(random.integers(2, sites - 1))
    potential = random.choice(heights) * draw(random, sites)
    return _ring(potential, particles, 0.0, oracles.slater(potential, particles))


def walled_ring(random, interactions):
    walls = [0, int(random.integers(5, 10))]
    particles, interaction = int(random.integers(3, 9)), float(random.choice(interactions))
    potential = 2 * signed(random, 14)
    exact = oracles.walled(potential, particles, interaction, walls)
    potential[walls] = _WALL
    return _ring(potential, particles, interaction, exact)


def _ring(potential, particles, interaction, exact):
    system = Fermions(sites=len(potential), particles=particles, interaction=interaction)
    labels = dict(zip(("energy", "density_correlations"), exact, strict=True))
    return Case(system, {"potential": potential[None]}, labels)


FAMILIES = {
    **{f"Ising: {name}": family for name, family in ising_graphs.FAMILIES.items()},
    "fermions: weak to strong disorder": partial(free_ring, draw=signed, heights=(1e-3, 1, 5, 50)),
    "fermions: quasi-periodic": partial(free_ring, draw=quasi_periodic, heights=(1, 2, 6)),
    "fermions: broad": partial(free_ring, draw=broad, heights=(-1, 1)),
    "fermions: walls, large and negative U": partial(walled_ring, interactions=(-4, -2, 4, 20)),
}


def label(case, names, comm=None):
    """The instance's labels, whatever its status."""
    observe = [name for name in names if name in OBSERVABLES]
    method = choose(case.system, "ed", wavefunction="wavefunction" in names, observe=observe)
    solver = method.solver(comm or Serial())
    labels = measure(case.system, solver, Batch(case.inputs, np.arange(1)))
    if comm and comm.size > 1:
        labels = comm.bcast(labels)
    return {name: values[0] for name, values in finish(method, labels).items()}


def wrong_labels(case, labels):
    """Those that miss the truth by more than their error, which is 1e-7 where none is stored."""
    rounding = _ORACLE_ROUNDING * abs(case.exact["energy"]) + 1e-11 * isinstance(
        case.system, Fermions
    )
    wrong = []
    for name in case.exact.keys() & labels.keys():
        slack = rounding if name in ("energy", "gap", "even_gap") else _ORACLE_ERROR
        allowed = labels.get(f"{name}_error", 1e-7) + slack
        if np.any(np.abs(labels[name] - case.exact[name]) > allowed):
            wrong.append(name)
    return wrong


def requests(case, random):
    """All labels at once, the energy alone, and one observable, since each takes its own path."""
    return dict.fromkeys([tuple(case.exact), ("energy",), (random.choice(sorted(case.exact)),)])


def _row(name, count, seed):
    outcomes, seconds = Counter(), 0.0
    for number in range(count):
        random = np.random.default_rng([seed, number, *name.encode()])
        case = FAMILIES[name](random)
        for names in requests(case, random):
            start = time.process_time()
            labels = label(case, names)
            seconds += time.process_time() - start
            outcomes["wrong" if wrong_labels(case, labels) else int(labels["status"])] += 1
    failures = (outcomes[key] for key in ("wrong", Status.NOT_CONVERGED, Status.DEGENERATE))
    return name, outcomes.total(), *failures, 1e3 * seconds / outcomes.total()


def run(scale, seed):
    rows = [_row(name, max(1, round(scale * _INSTANCES)), seed) for name in FAMILIES]
    print_table(("ed", "Solves", "Wrong", "Not converged", "Degenerate", "ms each"), rows)
    return all(
        wrong == 0 and failed <= _MOST_UNLABELLED * solves for _, solves, wrong, failed, *_ in rows
    )
