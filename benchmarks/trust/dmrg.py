"""DMRG at its default tolerances. A row is wrong if it is done, and over three tolerances off."""

import sys
import time
import zlib
from functools import partial

import numpy as np

from benchmarks.timing import print_table
from benchmarks.trust import fermion_rings, hopping_lattices, ising_graphs, ising_rings
from solvers import Ising, solve
from solvers.method import Status
from solvers.runtime.errors import NotConverged
from solvers.systems.observables import defined_for


def _by_another_method(random, method, **choices):
    """Every label of an Ising instance that is too large for brute force."""
    system, inputs, _ = ising_rings.drawn(random, Ising, **choices)
    names = set(defined_for(system)) - {"log_gap"}
    found = solve(system, inputs=inputs, method=method, observe=names)
    return ising_rings.Case(system, inputs, {name: found[name][0] for name in ("energy", *names)})


FAMILIES = {
    **{f"rings: {name}": draw for name, draw in ising_rings.FAMILIES.items()},
    **{f"graphs: {name}": draw for name, draw in ising_graphs.FAMILIES.items()},
    "graphs: chains and rings of 40": partial(
        _by_another_method,
        method="free-fermion",
        lattice=("chain:40", "ring:40"),
        coupling=("uniform:-1:1", "log-uniform:0.05:3"),
        field=("uniform:0:2", "log-uniform:0.1:5", 0.6),
    ),
    "graphs: chains and rings of 30, deep in a phase": partial(
        _by_another_method,
        method="free-fermion",
        lattice=("chain:30", "ring:30"),
        coupling=("uniform:0.5:1", "binary:-1:1", "log-uniform:0.1:10"),
        field=(0.05, "uniform:0:0.3", "uniform:10:20"),
    ),
    "graphs: ordered ladders in z fields": partial(
        _by_another_method,
        method="ed",
        lattice=("square:8x2:open", "ring:16"),
        coupling=("uniform:0.5:1", "normal:0:1"),
        field=(0.05, 0.3),
        z_field=("normal:0:0.5", "uniform:1:3"),
    ),
    "graphs: planes of 15 and 16": partial(
        _by_another_method,
        method="ed",
        lattice=("square:4x4", "triangular:5x3:cylinder", "cubic:4x2x2:open"),
        coupling=("normal:0:1", "binary:-1:1"),
        field=(0.3, 2.0, "uniform:0:2"),
        z_field=(0.0, "normal:0:0.2"),
    ),
    **{f"fermions: {name}": draw for name, draw in fermion_rings.FAMILIES.items()},
    **{f"hopping: {name}": draw for name, draw in hopping_lattices.FAMILIES.items()},
}
_ROWS = 32


def draw(family, seed, row):
    return FAMILIES[family](np.random.default_rng([zlib.crc32(family.encode()), seed, row]))


def deviation(case):
    """The largest error of a label, in tolerances, and whether the state was found degenerate."""
    exact = {name: values for name, values in case.exact.items() if name != "wavefunction"}
    observe = exact.keys() & set(defined_for(case.system))
    found = solve(case.system, inputs=case.inputs, method="dmrg", observe=observe)
    errors = {name: np.abs(found[name][0] - values).max() for name, values in exact.items()}
    allowed = 1e-5 if case.system.kind == "fermions" else 1e-8 * abs(exact["energy"])
    scaled = [errors.pop("energy") / (allowed or 1e-300), *(it / 1e-5 for it in errors.values())]
    return np.nanmax(scaled), found["status"][0] == Status.DEGENERATE


def _tally(family, rows, seed):
    deviations, degenerate, start = [], 0, time.process_time()
    for row in range(rows):
        try:
            off, tied = deviation(draw(family, seed, row))
        except NotConverged as error:
            print(f"{family}, row {row}: {error}", file=sys.stderr)
            continue
        deviations.append(off)
        degenerate += tied
        if off > 3:
            print(f"{family}, row {row}: {off:.3g} tolerances off", file=sys.stderr)
    counts = (rows, sum(it > 3 for it in deviations), rows - len(deviations), degenerate)
    return family, *counts, max(deviations, default=0.0), (time.process_time() - start) / rows


def run(scale, seed, families=FAMILIES):
    table = []

    def lines():
        for family in families:
            table.append(_tally(family, max(round(_ROWS * scale), 1), seed))
            yield table[-1]

    heading = [
        "Rows",
        "Wrong",
        "No label",
        "Degenerate",
        "Worst error / tolerance",
        "Seconds a row",
    ]
    print_table(["DMRG", *heading], lines())
    rows, wrong, unlabelled = (sum(line[column] for line in table) for column in (1, 2, 3))
    print(f"{rows} rows, {wrong} wrong, {unlabelled} without a label")
    return not wrong and unlabelled <= 0.02 * rows
