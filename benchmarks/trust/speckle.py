"""``finite-difference`` on hard potentials, against a dense diagonalisation.

A family is a function of a generator and a system, which returns one potential.
"""

import numpy as np
from scipy.linalg import circulant, eigh

from benchmarks.timing import print_table
from solvers import Speckle, solve
from solvers.datasets import Status

OFFSETS = np.arange(-5, 6)
WEIGHTS = np.array([-8, 125, -1000, 6000, -42000, 73766, -42000, 6000, -1000, 125, -8]) / 25200
"""Of −d²/dx²: the stencil that is exact for polynomials up to degree 10."""
_STATE_ACCURACY = 1e-5


def lowest_states(system, potential):
    column = np.zeros(system.points)
    column[OFFSETS] = WEIGHTS / system.spacing**2
    return eigh(circulant(column) + np.diag(potential), subset_by_index=(0, 1))


def _rayleigh_quotient(system, potential, state):
    """From squared differences, which lose no digits to the stencil's large weights."""
    steps = [np.sum((state - np.roll(state, offset)) ** 2) for offset in OFFSETS]
    return (potential @ state**2 - WEIGHTS @ steps / 2 / system.spacing**2) / (state @ state)


def two_wells(system, difference):
    place = np.arange(system.points // 2) * system.spacing
    half = 30 - 28 * np.exp(-((place - system.length / 4) ** 2))
    return np.r_[half, half - difference]


def _speckle(random, system):
    return system.draw(int(random.integers(2**32)), 0, 1)["potential"][0]


def _spikes(random, system):
    """Wells and walls one point wide, which a coarse grid steps over."""
    potential = _speckle(random, system)
    potential[random.integers(system.points, size=6)] += 10 ** random.uniform(2, 4) * random.normal(
        size=6
    )
    return potential


def _lattice(random, system):
    """Many deep wells that differ by little."""
    phases = 2 * np.pi * random.integers(3, 12) * np.arange(system.points) / system.points
    return 200 * np.cos(phases) + 10 ** random.uniform(-9, -2) * _speckle(random, system)


FAMILIES = {
    "strong speckle": lambda random, system: 10 ** random.uniform(1, 4) * _speckle(random, system),
    "attractive speckle": lambda random, system: -20 * _speckle(random, system),
    "faint speckle": lambda random, system: 10 ** random.uniform(-9, -2) * _speckle(random, system),
    "white noise": lambda random, system: (
        10 ** random.uniform(0, 5) * random.normal(size=system.points)
    ),
    "spikes": _spikes,
    "hard walls": lambda random, system: 1e6 * (_speckle(random, system) > 6),
    "two wells": lambda random, system: two_wells(system, 10 ** random.uniform(-12, -2)),
    "many wells": _lattice,
}


def check(family, random, points=1024):
    """The energy's relative error, that over the stated one, and the state's; 0 if degenerate."""
    system = Speckle(points=points)
    potential = family(random, system)
    state = lowest_states(system, potential)[1][:, 0]
    exact = _rayleigh_quotient(system, potential, state)
    found = {
        name: rows[0] for name, rows in solve(system, inputs=potential, wavefunction=True).items()
    }
    error, ours = abs(found["energy"] - exact), found["wavefunction"]
    distance = np.linalg.norm(ours - np.sign(ours @ state) * state)
    distance = 0.0 if found["status"] == Status.DEGENERATE else distance
    return error / max(abs(exact), 1), error / found["energy_error"], distance


def passes(errors):
    return bool(errors[1] <= 1 and errors[2] <= _STATE_ACCURACY)


def run(scale, seed):
    random, count = np.random.default_rng(seed), max(1, round(20 * scale))
    worst = {
        name: np.max([check(family, random) for _ in range(count)], axis=0)
        for name, family in FAMILIES.items()
    }
    print_table(
        ["Potential", "Instances", "Energy, relative", "True / stated", "State", "Passed"],
        ((name, count, *row, "yes" if passes(row) else "NO") for name, row in worst.items()),
    )
    return all(map(passes, worst.values()))
