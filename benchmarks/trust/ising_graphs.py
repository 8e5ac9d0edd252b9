"""Hard Ising instances on general graphs, with exact values of their observables.

A family is a function of a generator, which returns one `Case`.
"""

from functools import partial

import numpy as np

from benchmarks.trust.ising_rings import Case, broad_signed, plus_minus, signed, uniform
from solvers import Ising
from solvers.systems.lattice import Lattice
from tests.support.spins import brute_force, random_graph

_GAPS = ("energy", "gap", "even_gap")
_ORACLE_GAP = 1e-11
"""Below this gap brute force does not fix the state to 1e-9."""


def case(bonds, couplings, fields, z_fields=None, exact=None):
    """One instance, with labels by brute force unless they are given."""
    inputs = {"couplings": couplings[None], "fields": fields[None]}
    if z_fields is not None:
        inputs["z_fields"] = z_fields[None]
    if exact is None:
        exact = brute_force(bonds, couplings, fields, z_fields)
        if exact.pop("state_gap") < _ORACLE_GAP * np.abs(exact["energy"]) / 10:
            exact = {name: exact[name] for name in _GAPS if name in exact}
        if z_fields is not None:
            exact.pop("even_gap", None)
    system = Ising(lattice=bonds, sites=len(fields), field=1.0).taking(inputs)
    return Case(system, inputs, exact)


def gaussian(random, size):
    return random.normal(size=size)


def ones(random, size):
    return np.ones(size)


def holes(random, size):
    """Either sign, and a quarter of them zero."""
    return signed(random, size) * (random.random(size) < 0.75)


def faint_links(random, size):
    """A third of them are between 1e-10 and 1e-2."""
    return np.where(random.random(size) < 1 / 3, 10 ** random.uniform(-10, -2, size), 1.0)


def graph(random, couplings, fields, scales, z_fields=None, z_scales=(1.0,), lattices=None):
    """On 7 or 9 sites, so that both LAPACK and the iteration have their turn."""
    if lattices:
        lattice = Lattice.of(str(random.choice(lattices)))
        sites, bonds = lattice.sites, lattice.bonds
    else:
        sites = int(random.choice([7, 9, 9]))
        bonds = random_graph(random, sites, random.choice([0.35, 0.7, 1.0]))
    bias = z_fields and random.choice(z_scales) * z_fields(random, sites)
    transverse = random.choice(scales) * fields(random, sites)
    return case(bonds, couplings(random, len(bonds)), transverse, bias)


def shuffled_chain(random, couplings, fields, scales, sites):
    """An open chain whose sites are numbered at random, by free fermions."""
    bond, field = couplings(random, sites - 1), random.choice(scales) * fields(random, sites)
    left, modes, right = np.linalg.svd(np.diag(field) + np.diag(bond, 1))
    left[:, -1] *= np.sign(np.linalg.det(left @ right))  # rounding may turn the softest mode
    slopes, order = left @ right, random.permutation(sites)
    exact = {"energy": -modes.sum(), "gap": 2 * modes[-1], "even_gap": 2 * modes[-2:].sum()}
    if exact["even_gap"] > 1e-5 * modes[0]:
        exact["x_magnetisation"] = slopes.diagonal()[order.argsort()]
        exact["bond_correlations"] = slopes.diagonal(1)
    return case(np.c_[order[:-1], order[1:]], bond, field[order.argsort()], exact=exact)


def complete(random, sites):
    """Equal couplings between all pairs, with random signs on the spins, by total spin."""
    coupling, field = random.choice([-1, 1]) / sites, 10 ** random.uniform(-2.5, 0.3)
    bias, turns = random.choice([0, 1e-7, 0.03]), plus_minus(random, sites)
    spectra = []
    for twice_spin in (sites, sites - 2):
        total = np.arange(-twice_spin, twice_spin + 1, 2)
        raising = np.diag(np.sqrt((twice_spin - total[:-1]) * (twice_spin + total[1:])) / 2, 1)
        classical = coupling * (total**2 - sites) / 2 + bias * total
        spectra.append(np.linalg.eigh(-np.diag(classical) - field * (raising + raising.T)))
    (levels, states), (others, _) = spectra
    weights = states[:, 0] ** 2
    squares = weights @ np.arange(-sites, sites + 1, 2) ** 2
    bonds = Lattice.of(f"complete:{sites}").bonds
    exact = {
        "energy": levels[0],
        "gap": min(levels[1], others[0]) - levels[0],
        "bond_correlations": turns[bonds].prod(axis=1) * (squares - sites) / sites / (sites - 1),
    }
    couplings, z_fields = coupling * turns[bonds].prod(axis=1), bias * turns if bias else None
    return case(bonds, couplings, np.full(sites, field), z_fields, exact)


_SMALL, _MIDDLING = (0.001, 0.01, 0.03, 0.1), (0.3, 1.0, 3.0)
_TINY = (1e-11, 1e-9, 1e-7, 1e-5)
_FRUSTRATED = ("square:3x3", "triangular:3x3", "triangular:3x3:open", "complete:9", "complete:7")

FAMILIES = {
    "spin glass": partial(graph, couplings=gaussian, fields=signed, scales=_MIDDLING),
    "spin glass, z fields": partial(
        graph, couplings=gaussian, fields=uniform, scales=_SMALL + _MIDDLING, z_fields=holes
    ),
    "ordered, tiny z fields": partial(
        graph, couplings=ones, fields=ones, scales=(0.1, 0.3), z_fields=signed, z_scales=_TINY
    ),
    "ordered, faint links": partial(graph, couplings=faint_links, fields=ones, scales=_SMALL[2:]),
    "±J, small Γ": partial(
        graph, couplings=plus_minus, fields=ones, scales=_SMALL, lattices=_FRUSTRATED
    ),
    "±J, random graphs": partial(graph, couplings=plus_minus, fields=uniform, scales=_SMALL),
    "zero fields and bonds": partial(graph, couplings=holes, fields=holes, scales=(0, 0.1, 1, 3)),
    "broad": partial(graph, couplings=broad_signed, fields=broad_signed, scales=(0.1, 1.0)),
    "chain of 15, critical": partial(
        shuffled_chain, couplings=signed, fields=uniform, scales=(0.5, 1.0, 2.0), sites=15
    ),
    "chain of 14, faint links": partial(
        shuffled_chain, couplings=faint_links, fields=ones, scales=(0.1, 0.3, 0.6), sites=14
    ),
    "complete:14": partial(complete, sites=14),
}
