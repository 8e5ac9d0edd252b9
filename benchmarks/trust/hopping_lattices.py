"""Hard Heisenberg magnets, and fermions off the ring, that are free fermions or small."""

from functools import partial

import numpy as np
from scipy.special import entr

from benchmarks.trust.ising_rings import Case, drawn
from solvers import Fermions, Heisenberg
from tests.support.hopping import brute_force

_LEAST_GAP = 1e-9
"""Below it the oracle does not fix the state."""


def _determinant(system, hoppings, potential):
    """The energy, the gap and the entropy of free fermions, and their Green function."""
    matrix, filled = np.diag(potential / 2), system.sectors[0]
    np.add.at(matrix, tuple(system.bonds.T), -hoppings)
    levels, orbitals = np.linalg.eigh(matrix + matrix.T)
    green, half = orbitals[:, :filled] @ orbitals[:, :filled].T, system.sites // 2
    weights = np.linalg.eigvalsh(green[:half, :half]).clip(0, 1)
    labels = {"energy": levels[:filled].sum(), "gap": levels[filled] - levels[filled - 1]}
    return labels | {"entanglement": (entr(weights) + entr(1 - weights)).sum()}, green


def _case(system, inputs, exact, wanted):
    names = wanted if exact["gap"] > _LEAST_GAP else ()
    return Case(system, inputs, {name: exact[name] for name in ("energy", *names)})


def xx_chain(random, wanted, **choices):
    """At Δ = 0 an open chain is one of free fermions. Its strong bonds form distant singlets."""
    system, inputs, row = drawn(random, Heisenberg, anisotropy=[0], magnetisation=[0], **choices)
    exact, green = _determinant(system, -2 * row["couplings"], np.zeros(system.sites))
    exact["bond_correlations"] = 4 * green[*system.bonds.T]
    exact["zz_correlations"] = 2 * np.eye(system.sites) - 4 * green**2
    return _case(system, inputs, exact, wanted)


def free_plane(random, wanted, **choices):
    system, inputs, row = drawn(random, Fermions, interaction=[0], **choices)
    exact, green = _determinant(system, row["hoppings"], row["potential"])
    exact |= {"bond_correlations": 2 * green[*system.bonds.T], "density": green.diagonal()}
    return _case(system, inputs, exact, wanted)


def small_magnet(random, wanted, **choices):
    system, inputs, row = drawn(random, Heisenberg, **choices)
    return _case(system, inputs, brute_force(system, row), wanted)


_BROAD = ("log-uniform:0.01:1", "log-uniform:0.1:1", "uniform:0:1")
_OF_SPINS = ("gap", "bond_correlations", "zz_correlations", "entanglement")

FAMILIES = {
    "XX chains, broad, energy": partial(
        xx_chain,
        wanted=(),
        lattice=("chain:40", "chain:64"),
        coupling=("log-uniform:1e-4:1", *_BROAD),
    ),
    "XX chains, broad, all labels": partial(
        xx_chain, wanted=_OF_SPINS, lattice=("chain:24", "chain:40"), coupling=_BROAD
    ),
    "magnets of 10, broad or signed": partial(
        small_magnet,
        wanted=_OF_SPINS,
        lattice=("ring:10", "triangular:5x2:open", "complete:9"),
        coupling=("log-uniform:1e-3:1", "normal:0:1", "binary:-1:1"),
    ),
    "free fermions in deep wells": partial(
        free_plane,
        wanted=("gap", "density"),
        lattice=("ring:50", "chain:40"),
        hopping=("uniform:0.5:1",),
        disorder=(10, 100, 1e4),
        particles=(2, 20),
    ),
    "free fermions, broad hopping": partial(
        free_plane,
        wanted=("density",),
        lattice=("ring:40", "ring:60"),
        hopping=("log-uniform:1e-4:1", "binary:1:0.002:0.2"),
        disorder=(0.01, 0.05),
    ),
    "free fermions on strips": partial(
        free_plane,
        wanted=("gap", "bond_correlations", "density"),
        lattice=("square:12x2:open", "triangular:6x3:open"),
        hopping=("normal:0:1", "log-uniform:0.05:1"),
        disorder=(3, 6),
        particles=(3, 9),
    ),
}
