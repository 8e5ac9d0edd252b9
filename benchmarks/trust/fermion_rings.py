"""Hard fermion rings. Where no exact answer is known, a turned and mirrored copy must agree."""

from functools import partial

import numpy as np

from benchmarks.trust import oracles
from benchmarks.trust.ising_rings import Case, plus_minus, quasi_periodic, signed
from solvers import Fermions, solve

_WALL = 1e8


def _case(potential, particles, interaction, exact=None):
    system = Fermions(sites=len(potential), particles=particles, interaction=interaction)
    names = ("energy", "density_correlations")
    return Case(system, {"potential": potential[None]}, dict(zip(names, exact or (), strict=False)))


def _ring(random, draw, sites, strengths, filling):
    size = int(random.choice(sites))
    particles = max(round(filling * size) + int(random.integers(-1, 2)), 1)
    return random.choice(strengths) * draw(random, size), particles


def free(random, draw, sites, strengths, filling=0.5):
    potential, particles = _ring(random, draw, sites, strengths, filling)
    return _case(potential, particles, 0.0, oracles.slater(potential, particles))


def walled(random, sites, strengths, interactions):
    """Interacting stretches of up to ten sites, between which no particle can hop."""
    potential, particles = _ring(random, signed, sites, strengths, 0.4)
    walls = np.cumsum(random.integers(6, 12, len(potential))) - 6
    walls = walls[walls < len(potential)].tolist()
    potential[walls], interaction = _WALL, float(random.choice(interactions))
    exact = oracles.walled(potential, particles, interaction, walls)
    return _case(potential, particles, interaction, exact)


def few(random, sites, strengths, interactions):
    """So few particles that exact diagonalisation reaches a long ring."""
    potential = random.choice(strengths) * signed(random, int(random.choice(sites)))
    case = _case(potential, int(random.integers(2, 4)), float(random.choice(interactions)))
    found = solve(case.system, inputs=case.inputs, method="ed")
    case.exact.update({name: found[name][0] for name in ("energy", "density_correlations")})
    return case


def copied(random, sites, strengths, interactions, filling=0.5):
    """The reference is DMRG itself, on the ring turned and mirrored."""
    potential, particles = _ring(random, signed, sites, strengths, filling)
    case = _case(potential, particles, float(random.choice(interactions)))
    mirror = (random.integers(len(potential)) - np.arange(len(potential))) % len(potential)
    found = solve(case.system, inputs=potential[mirror], method="dmrg")
    pairs = found["density_correlations"][0][np.ix_(mirror, mirror)]
    case.exact.update(energy=found["energy"][0], density_correlations=pairs)
    return case


FAMILIES = {
    "free, strong disorder": partial(free, draw=signed, sites=(60, 80, 100), strengths=(4, 5, 8)),
    "free, quasi-periodic": partial(free, draw=quasi_periodic, sites=(56, 89), strengths=(3, 5)),
    "free, binary": partial(free, draw=plus_minus, sites=(40, 60), strengths=(2, 4), filling=0.3),
    "free, low filling": partial(
        free, draw=signed, sites=(60, 120), strengths=(1, 3), filling=0.07
    ),
    "walled": partial(walled, sites=(50, 70), strengths=(0.5, 3), interactions=(-3, 1, 4, 10)),
    "few particles": partial(few, sites=(40, 60), strengths=(0.5, 2), interactions=(-5, -2, 2, 8)),
    "copies, strong disorder": partial(copied, sites=(60, 80), strengths=(4, 6), interactions=(2,)),
    "copies, large U": partial(copied, sites=(40, 51), strengths=(0.5, 1), interactions=(8, 15)),
    "copies, negative U": partial(
        copied, sites=(40, 60), strengths=(0.5, 2), interactions=(-2.5, -5), filling=0.2
    ),
}
