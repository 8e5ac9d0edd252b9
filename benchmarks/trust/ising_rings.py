"""Hard Ising rings whose ground energies are known exactly.

A family is a function of a generator, which returns one `Case`.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from benchmarks.trust import oracles
from solvers import Ising

_LARGEST_PIECE = 13
_GOLDEN = (5**0.5 - 1) / 2


@dataclass(frozen=True)
class Case:
    system: object
    inputs: dict
    """Arrays with one row, ready for `solve`."""
    exact: dict


def drawn(random, kind, **choices):
    """A system with one choice for each keyword, and an instance: as inputs, and as its one row."""
    system = kind(**{key: values[random.integers(len(values))] for key, values in choices.items()})
    inputs = system.draw(int(random.integers(2**32)), 0, 1)
    return system, inputs, {name: values[0] for name, values in inputs.items()}


def uniform(random, size):
    return random.random(size)


def signed(random, size):
    return random.uniform(-1, 1, size)


def plus_minus(random, size):
    return random.choice([-1.0, 1.0], size)


def broad(random, size):
    """Log-uniform over three and a half decades."""
    return np.exp(random.uniform(-5, 3, size))


def broad_signed(random, size):
    return broad(random, size) * plus_minus(random, size)


def quasi_periodic(random, size):
    return np.cos(2 * np.pi * (_GOLDEN * np.arange(size) + random.random()))


def _case(random, near, far, far_range, field):
    """Half of the time, faint couplings stand in for the missing ones."""
    sites = len(near)
    couplings = np.concatenate([near, far] if far_range else [near])
    couplings[couplings == 0] = random.choice([0, 1e-12])
    system = Ising(sites=sites, field=field, far_range=far_range)
    inputs = dict(
        zip(("couplings", "far_couplings"), couplings.reshape(-1, 1, sites), strict=False)
    )
    return Case(system, inputs, {"energy": oracles.ising_energy(_matrix(couplings, system), field)})


def _matrix(couplings, system):
    return oracles.coupling_matrix(system.sites, system.bonds, couplings)


def plain(random, draw, sites, fields):
    """A ring without far couplings."""
    return _case(random, draw(random, sites), None, None, random.choice(fields))


def sublattices(random, draw, sites, fields, ranges=(2, 3)):
    """Far couplings alone: several rings, or one whose sites are numbered out of order."""
    near, far = np.zeros(sites), draw(random, sites)
    return _case(random, near, far, int(random.choice(ranges)), random.choice(fields))


def diluted(random, draw, sites, fields, ranges=(2,), present=0.4):
    """So few bonds that the ring falls into small clusters."""
    system = Ising(sites=sites, field=1.0, far_range=int(random.choice(ranges)))
    while True:
        couplings = draw(random, 2 * sites) * (random.random(2 * sites) < present)
        pieces = oracles.pieces(_matrix(couplings, system))
        if all(len(piece) <= _LARGEST_PIECE or oracles.is_chain(piece) for piece in pieces):
            return _case(random, *couplings.reshape(2, -1), system.far_range, random.choice(fields))


def cut(random, draw, sites, fields, ranges=(2, 3), length=10):
    """Dense stretches of `length` sites with no bond between them. One stretch is a whole ring."""
    system = Ising(sites=sites, field=1.0, far_range=int(random.choice(ranges)))
    stretch = (system.bonds + random.integers(sites)) % sites // length
    couplings = draw(random, 2 * sites) * (stretch[:, 0] == stretch[:, 1])
    return _case(random, *couplings.reshape(2, -1), system.far_range, random.choice(fields))


_SMALL, _MIDDLING = (0.002, 0.01, 0.02), (0.1, 0.3, 1.0)

FAMILIES = {
    "plain, ±J": partial(plain, draw=plus_minus, sites=50, fields=_SMALL + _MIDDLING),
    "plain, broad": partial(plain, draw=broad_signed, sites=60, fields=_MIDDLING),
    "plain, quasi-periodic": partial(plain, draw=quasi_periodic, sites=55, fields=_MIDDLING),
    "sublattices, broad": partial(sublattices, draw=broad, sites=60, fields=_MIDDLING),
    "sublattices, signed": partial(sublattices, draw=signed, sites=40, fields=(0.02, 0.1, 0.3)),
    "diluted": partial(diluted, draw=uniform, sites=30, fields=(0.02, 0.1, 0.3)),
    "diluted, ±J": partial(diluted, draw=plus_minus, sites=40, fields=(0.01, 0.1), ranges=(2, 3)),
    "cut, ±J, small Γ": partial(cut, draw=plus_minus, sites=30, fields=_SMALL),
    "cut, broad": partial(cut, draw=broad_signed, sites=40, fields=_MIDDLING),
    "cut, d = 5 to 7": partial(
        cut, draw=signed, sites=36, fields=(0.02, 0.1), ranges=(5, 6, 7), length=12
    ),
    "whole, ±J, small Γ": partial(
        cut, draw=plus_minus, sites=14, fields=_SMALL, ranges=(2, 3, 4, 5), length=14
    ),
}
