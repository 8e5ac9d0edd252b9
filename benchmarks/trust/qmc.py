"""Are QMC's error bars honest? z = (QMC − exact)/error, at the default tolerance.

Under ``mpiexec`` each population is shared by all ranks.
"""

import sys
import time
import zlib
from functools import partial

import numpy as np

from benchmarks.timing import print_table
from benchmarks.trust import ising_rings
from benchmarks.trust.ising_rings import Case, broad_signed, cut, plain, plus_minus, signed
from solvers import Ising, solve
from solvers.runtime.errors import NotConverged
from solvers.runtime.mpi import Serial, world

_ROWS = 40
_ROW_SITES = 60
"""A family of larger rings has fewer rows, in proportion."""
_CHANCE = 3.3
"""Standard errors, which an honest family passes 999 times in 1000."""
_SMALL = (0.002, 0.01, 0.02, 0.05)


def nearly_plus_minus(random, size):
    """Valleys that differ classically by about as much as they do through Γ."""
    return plus_minus(random, size) * random.normal(1, 0.003, size)


def two_strengths(random, size):
    return random.choice([-1, -0.5, 0.5, 1], size)


def weak_links(random, size):
    """Ordered stretches, whose orientations hang on bonds far below Γ."""
    weak = random.random(size) < 0.15
    return plus_minus(random, size) * np.where(weak, 10 ** random.uniform(-6, -2, size), 1)


def clusters(random, size):
    """Stiff groups of two to four spins, coupled about as strongly as they tunnel at Γ = 1."""
    spins = random.integers(2, 5)
    strong = 10 ** random.uniform(0.7, 4 / (spins - 1))
    weak = random.uniform(0.5, 2, size) / strong ** (spins - 1)
    return plus_minus(random, size) * np.where(np.arange(size) % spins, strong, weak)


def antiferromagnet(random, size):
    """Competing near and far bonds, with a ground state that is degenerate all over."""
    clean = -np.repeat([1, random.choice([0.5, 1])], size // 2)
    return np.where(random.random(size) < 0.08, -clean, clean)


def one_wall(random, size):
    """A ring that must hold a domain wall, which moves freely and relaxes as slowly as 1/N²."""
    signs = plus_minus(random, size)
    signs[0] *= -signs.prod()
    return signs


def drawn(random, systems):
    """An instance of one of `systems`, with the energy from an exact method."""
    system = systems[random.integers(len(systems))]
    found = solve(system, samples=1, seed=int(random.integers(2**31)), comm=Serial())
    inputs = {name: found[name] for name in system.input_shapes}
    return Case(system, inputs, {"energy": found["energy"][0]})


def _glass(sites, far_range):
    return Ising(sites=sites, field=0.1, far_range=far_range, coupling_range=(-1, 1))


_WIDE = (2, 3, 4, 5)
FAMILIES = {
    "setups 1, 3, 4 and 5": partial(
        drawn, systems=[Ising.setup(*it) for it in ((1, 14), (3, 15), (4, 18), (5, 16))]
    ),
    "setup 2, critical": partial(drawn, systems=[Ising.setup(2, 50)]),
    "whole, signed, Γ = 0.1": partial(drawn, systems=[_glass(14, 2), _glass(15, 4)]),
    **ising_rings.FAMILIES,
    "plain, weak links": partial(plain, draw=weak_links, sites=60, fields=(0.02, 0.1, 0.3, 0.5)),
    "plain, clusters": partial(plain, draw=clusters, sites=36, fields=(1.0,)),
    "cut, nearly ±J": partial(cut, draw=nearly_plus_minus, sites=40, fields=_SMALL),
    "cut, ±1 and ±½": partial(cut, draw=two_strengths, sites=40, fields=_SMALL, ranges=_WIDE),
    "cut, antiferromagnet": partial(
        cut, draw=antiferromagnet, sites=40, fields=_SMALL, ranges=(2, 4)
    ),
    "cut, ±J, Γ to 1e-5": partial(cut, draw=plus_minus, sites=30, fields=(3e-4, 1e-4, 1e-5)),
    "cut, broad, Γ to 1e-3": partial(cut, draw=broad_signed, sites=30, fields=(1e-2, 1e-3)),
    "large, one wall": partial(plain, draw=one_wall, sites=120, fields=(0.01, 0.1, 0.3)),
    "large, ±J": partial(cut, draw=plus_minus, sites=120, fields=_SMALL),
    "large, signed": partial(cut, draw=signed, sites=200, fields=(0.003, 0.02, 0.1), ranges=_WIDE),
}


def draw(family, seed, row):
    return FAMILIES[family](np.random.default_rng([zlib.crc32(family.encode()), seed, row]))


def score(case, comm=None):
    """z, and the error bar in units of the tolerance."""
    comm = comm or world()
    found = solve(
        case.system, inputs=case.inputs, method="qmc", ranks_per_instance=comm.size, comm=comm
    )
    energy, error = found["energy"][0], found["energy_error"][0]
    return (energy - case.exact["energy"]) / error, error / (1e-5 * abs(energy))


def honest(scores):
    """Whether the mean is 0 and the spread at most 1, as far as so many scores can tell."""
    chance = _CHANCE / np.sqrt(len(scores))
    return abs(np.mean(scores)) <= chance and np.std(scores) <= 1 + chance / np.sqrt(2)


def _measure(family, scale, seed):
    """A row of z and the error bar for each instance, with NaN where it got no label."""
    sites = draw(family, seed, 0).system.sites
    results = np.full((max(round(_ROWS * scale * min(_ROW_SITES / sites, 1)), 2), 2), np.nan)
    for row in range(len(results)):
        try:
            results[row] = score(draw(family, seed, row))
        except NotConverged as error:
            print(f"{family}, row {row}: {error}", file=sys.stderr)
    return results


def _line(name, results, seconds):
    scores, errors = results[~np.isnan(results[:, 0])].T
    figures = (scores.mean(), scores.std(ddof=1), np.abs(scores).max(), np.median(errors))
    return name, len(results), len(results) - len(scores), *figures, seconds / len(results)


def run(scale, seed, families=FAMILIES):
    measured = []

    def lines():
        begun = time.process_time()
        for family in families:
            start = time.process_time()
            measured.append(_measure(family, scale, seed))
            yield _line(family, measured[-1], time.process_time() - start)
        measured.append(np.concatenate(measured))
        yield _line("all", measured[-1], time.process_time() - begun)

    heading = ["QMC", "Rows", "No label", "Mean z", "Spread", "Largest", "Error / tolerance"]
    if world().rank == 0:
        print_table([*heading, "Seconds per row"], lines())
    else:
        list(lines())
    scores = [results[:, 0] for results in measured]
    return np.isnan(scores[-1]).mean() <= 0.02 and all(honest(z[~np.isnan(z)]) for z in scores)
