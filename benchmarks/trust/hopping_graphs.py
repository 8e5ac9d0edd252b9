"""Hard Heisenberg magnets and fermions on graphs. The truth is brute force or a determinant."""

from functools import partial

import numpy as np
from scipy.special import entr

from benchmarks.trust.ising_rings import Case, plus_minus, signed
from solvers import Fermions, Heisenberg, Lattice
from tests.support.hopping import brute_force
from tests.support.spins import random_graph

_ROUNDING = 1e-14
"""The true levels are good to this share of the terms, and the state to that over the gap."""
_SMALL = ("chain:10", "ring:10", "ring:11", "square:2x5:open", "square:2x5", "complete:10", "graph")
_LARGE = ("square:4x4", "square:4x4:open", "triangular:3x5", "ring:16", "chain:15")


def decades(random, count):
    return 10 ** random.uniform(-5, 0, count)


def faint_links(random, count):
    """Nearly equal, so that symmetry nearly holds, and with some bonds all but cut."""
    cut = np.where(random.random(count) < 0.3, 10.0 ** random.integers(-9, -1), 1)
    return cut * (1 + 10.0 ** random.integers(-9, -1) * signed(random, count))


def diluted(random, count):
    return random.choice([0.0, 1.0, 1.0], count) * random.choice([-1, 1])


def _lattice(random, spellings):
    spelling = str(random.choice(spellings))
    return Lattice.of(random_graph(random, 10), 10) if spelling == "graph" else Lattice.of(spelling)


def _case(system, inputs, exact, size):
    """A label of the state is left out where the truth's own error would hide a wrong one."""
    error = _ROUNDING * size
    known = {name: exact[name] for name in ("energy", "gap")}
    errors = {f"{name}_error": error for name in known}
    names = exact.keys() - known.keys() - {"particles", "wavefunction"}
    known |= {name: exact[name] for name in sorted(names)}
    errors |= {f"{name}_error": 4 * error / max(exact["gap"], error) + 1e-12 for name in names}
    return Case(system, {name: row[None] for name, row in inputs.items()}, known | errors)


def magnet(random, draw, anisotropies=(1,), fields=(0,)):
    lattice, field = _lattice(random, _SMALL), random.choice(fields)
    inputs = {"couplings": draw(random, lattice.bond_count)}
    if field:
        inputs["z_fields"] = field * signed(random, lattice.sites)
    system = Heisenberg(
        lattice=lattice,
        anisotropy=random.choice(anisotropies),
        magnetisation=lattice.sites % 2 - 2 * (random.random() < 0.2),
    ).taking(inputs)
    size = (2 + abs(system.anisotropy)) * sum(abs(values).sum() for values in inputs.values())
    return _case(system, inputs, brute_force(system, inputs), size or 1.0)


def _fermions(random, lattices, draw, interactions, heights):
    lattice = _lattice(random, lattices)
    inputs = {
        "potential": random.choice(heights) * signed(random, lattice.sites),
        "hoppings": draw(random, lattice.bond_count),
    }
    particles = lattice.sites // 2 + int(random.integers(-1, 2))
    system = Fermions(lattice=lattice, interaction=random.choice(interactions), particles=particles)
    size = sum(abs(values).sum() for values in inputs.values())
    return system.taking(inputs), inputs, size + abs(system.interaction) * lattice.bond_count


def interacting(random, draw, interactions, heights):
    system, inputs, size = _fermions(random, _SMALL, draw, interactions, heights)
    return _case(system, inputs, brute_force(system, inputs), size)


def free(random, draw, heights):
    """Too large for brute force. Wick's theorem gives the truth."""
    system, inputs, size = _fermions(random, _LARGE, draw, (0.0,), heights)
    matrix, particles, cut = np.diag(inputs["potential"] / 2), system.particles, system.sites // 2
    np.add.at(matrix, tuple(system.bonds.T), -inputs["hoppings"])
    levels, orbitals = np.linalg.eigh(matrix + matrix.T)
    green = orbitals[:, :particles] @ orbitals[:, :particles].T
    shares = np.linalg.eigvalsh(green[:cut, :cut]).clip(0, 1)
    exact = {
        "energy": levels[:particles].sum(),
        "gap": levels[particles] - levels[particles - 1],
        "density": green.diagonal(),
        "bond_correlations": 2 * green[*system.bonds.T],
        "entanglement": (entr(shares) + entr(1 - shares)).sum(),
    }
    return _case(system, inputs, exact, size)


FAMILIES = {
    "Heisenberg: ±J": partial(magnet, draw=plus_minus),
    "Heisenberg: five decades of J": partial(magnet, draw=decades, anisotropies=(1, 0)),
    "Heisenberg: faint links": partial(magnet, draw=faint_links, fields=(0, 0, 1e-5)),
    "Heisenberg: diluted": partial(magnet, draw=diluted, anisotropies=(1, 1, 0.5)),
    "Heisenberg: large or negative Δ": partial(magnet, draw=signed, anisotropies=(-3, -1, 4, 30)),
    "Heisenberg: strong fields": partial(magnet, draw=plus_minus, fields=(3, 10, 100)),
    "fermions on graphs: large or negative U": partial(
        interacting, draw=signed, interactions=(-10, -3, 8, 40), heights=(0, 0.5)
    ),
    "fermions on graphs: faint links": partial(
        interacting, draw=faint_links, interactions=(-1, 2), heights=(0, 1e-5, 3)
    ),
    "fermions on graphs: free, 16 sites": partial(free, draw=plus_minus, heights=(0, 1e-3, 1, 20)),
}
