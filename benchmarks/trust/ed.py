"""Exact diagonalisation of hard instances: is every label within its own error of the truth?"""

import time
from collections import Counter
from functools import partial

import numpy as np

from benchmarks.timing import print_table
from benchmarks.trust import hopping_graphs, ising_graphs, oracles
from benchmarks.trust.ising_graphs import gaussian, ones
from benchmarks.trust.ising_rings import Case, broad, plus_minus, quasi_periodic, signed, uniform
from solvers import Fermions
from solvers.labelling import finish, measure
from solvers.method import Batch, Status
from solvers.methods import choose
from solvers.runtime.mpi import Serial
from solvers.systems.lattice import Lattice
from solvers.systems.observables import OBSERVABLES

_INSTANCES = 100
_ORACLE_ERROR = 2e-9
"""Of a state's labels. Energies and gaps are good to the next number, times the energy."""
_ORACLE_ROUNDING = 3e-14
_MOST_UNLABELLED = 0.02
_UNFIXED_GAP = 1e-5
"""Below it, double precision may not fix a state of fixed charge to the default tolerances."""
_WALL, _WALL_ERROR = 1e13, 1e-11
"""A wall's height, and the most that tunnelling into it adds to the energy."""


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


def relabelled(random, lattices, couplings, fields, scales, z_scales=(0,)):
    """Too large for brute force, so the truth is a solve with the spins shuffled and turned."""
    lattice = Lattice.of(str(random.choice(lattices)))
    sites, bonds = lattice.sites, lattice.bonds
    bond, field = couplings(random, len(bonds)), random.choice(scales) * fields(random, sites)
    bias = random.choice(z_scales) * signed(random, sites)
    order, turns = random.permutation(sites), plus_minus(random, sites)
    twists, back = turns[bonds].prod(axis=1), order.argsort()
    names = ["energy", "gap", "bond_correlations", *["even_gap"] * (not bias.any())]
    turned = (turns * bias)[back] if bias.any() else None
    found = label(ising_graphs.case(order[bonds], twists * bond, field[back], turned, {}), names)
    found["bond_correlations"] *= twists
    known = [name for name in names if name == "energy" or np.isfinite(found[name]).all()]
    exact = {key: found[key] for name in known for key in (name, f"{name}_error")}
    return ising_graphs.case(bonds, bond, field, bias if bias.any() else None, exact)


_SIXTEEN = ("square:4x4", "square:4x4:open", "triangular:4x4", "square:3x5")

FAMILIES = {
    **{f"Ising: {name}": family for name, family in ising_graphs.FAMILIES.items()},
    "Ising: 4×4, ±J, small Γ": partial(
        relabelled, lattices=_SIXTEEN, couplings=plus_minus, fields=ones, scales=(1e-3, 0.02, 0.2)
    ),
    "Ising: 4×4, spin glass, z fields or none": partial(
        relabelled,
        lattices=_SIXTEEN,
        couplings=gaussian,
        fields=uniform,
        scales=(0.01, 0.3, 1, 3),
        z_scales=(0, 0, 1e-9, 1e-4, 0.3),
    ),
    "fermions: weak to strong disorder": partial(free_ring, draw=signed, heights=(1e-3, 1, 5, 50)),
    "fermions: quasi-periodic": partial(free_ring, draw=quasi_periodic, heights=(1, 2, 6)),
    "fermions: broad": partial(free_ring, draw=broad, heights=(-1, 1)),
    "fermions: walls, large and negative U": partial(walled_ring, interactions=(-4, -2, 4, 20)),
    **hopping_graphs.FAMILIES,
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
    rounding = _ORACLE_ROUNDING * abs(case.exact["energy"])
    rounding += _WALL_ERROR * isinstance(case.system, Fermions)
    wrong = []
    for name in labels.keys() & _names(case):
        slack = rounding if name in ("energy", "gap", "even_gap") else _ORACLE_ERROR
        allowed = labels.get(f"{name}_error", 1e-7) + case.exact.get(f"{name}_error", slack)
        if np.any(np.abs(labels[name] - case.exact[name]) > allowed):
            wrong.append(name)
    return wrong


def _names(case):
    return tuple(name for name in case.exact if not name.endswith("_error"))


def requests(case, random):
    """All labels at once, the energy alone, and one observable, since each takes its own path."""
    return dict.fromkeys([_names(case), ("energy",), (random.choice(_names(case)),)])


def _outcome(case, labels):
    if wrong_labels(case, labels):
        return "wrong"
    close = case.system.kind != "ising" and case.exact.get("gap", np.inf) < _UNFIXED_GAP
    return "close" if close and labels["status"] == Status.NOT_CONVERGED else int(labels["status"])


def _row(name, count, seed):
    outcomes, seconds = Counter(), 0.0
    for number in range(count):
        random = np.random.default_rng([seed, number, *name.encode()])
        case = FAMILIES[name](random)
        for names in requests(case, random):
            start = time.process_time()
            labels = label(case, names)
            seconds += time.process_time() - start
            outcomes[_outcome(case, labels)] += 1
    kinds = ("wrong", Status.NOT_CONVERGED, "close", Status.DEGENERATE)
    failures = (outcomes[key] for key in kinds)
    return name, outcomes.total(), *failures, 1e3 * seconds / outcomes.total()


def run(scale, seed):
    rows = [_row(name, max(1, round(scale * _INSTANCES)), seed) for name in FAMILIES]
    print_table(
        ("ed", "Solves", "Wrong", "Not converged", "Gap too small", "Degenerate", "ms each"), rows
    )
    return all(
        wrong == 0 and failed <= _MOST_UNLABELLED * solves for _, solves, wrong, failed, *_ in rows
    )
