"""Moving walkers between valleys, by turning whole domains of spins as a rival state has them.

A large instance has many places with two or more valleys each, and no one state that annealing
finds is right in all of them. But each place is right in some. Two states differ by domain walls:
the bonds that are aligned in one and not in the other. These cut the graph into domains, and
turning one over takes on the rival's choice at that place alone.
"""

from __future__ import annotations

import math

import numpy as np

from solvers.qmc.graph import Graph
from solvers.qmc.population import Population
from solvers.runtime.kernels import kernel

_TIE = 1e-9
"""A cost below this, in units of Γ, is rounding."""
_SLACK, _MOST_SLACK = 2.0, 1.0
"""A trial may cost its doubt, and beyond that this multiple of it, up to one Γ."""
_WALL_BONDS = 4
"""About how many bonds the wall of a small domain has, so that each place counts once."""
_SIGNIFICANT = 2.5
"""A covariance counts as far as it exceeds this many of its standard errors."""


def adopt(
    graph: Graph, population: Population, rivals: np.ndarray, share: float, trial: bool = True
) -> np.ndarray:
    """Compare each walker with a random rival, and try to turn a `share` of their domains.

    A domain is turned if that lowers the annealed energy. For a `trial`, which projection will
    judge, it is enough that it may. That energy has the zero-point shifts of lone spins, which
    fail where soft spins are neighbours, so it is in doubt by as much as those shifts change.

    Returns which of this rank's walkers have changed valley. Collective.
    """
    rng = np.random.default_rng(population.counter())
    return _turn_domains(graph, population.walkers, rivals, share, trial, rng)


@kernel(inline="always")
def _shift(field: float) -> float:
    return abs(field) - math.sqrt(field * field + 1.0)


@kernel(error_model="numpy")
def _turn_domains(
    graph: Graph,
    walkers: np.ndarray,
    rivals: np.ndarray,
    share: float,
    trial: bool,
    rng: np.random.Generator,
) -> np.ndarray:
    """Grow each domain from its first site, whose number it bears in `domain`."""
    neighbours, couplings, _ = graph
    sites, degree = neighbours.shape
    domain, members = np.empty(sites, np.int64), np.empty(sites, np.int64)
    counted, differs = np.empty(sites, np.int64), np.empty(sites, np.bool_)
    moved = np.zeros(len(walkers), np.bool_)
    for walker in range(len(walkers)):
        spins, rival = walkers[walker], rivals[int(rng.random() * len(rivals))]
        for j in range(sites):
            differs[j], domain[j], counted[j] = spins[j] != rival[j], -1, -1
        for first in range(sites):
            if domain[first] >= 0:
                continue
            domain[first], members[0], size, seen = first, first, 1, 0
            while seen < size:
                j, seen = members[seen], seen + 1
                for k in range(degree):
                    other = neighbours[j, k]
                    if domain[other] < 0 and differs[other] == differs[j] and couplings[j, k]:
                        domain[other], members[size], size = first, other, size + 1
            if rng.random() >= share:
                continue
            if _cost(graph, spins, members[:size], domain, counted, trial) < _TIE:
                for j in members[:size]:
                    spins[j] = -spins[j]
                moved[walker] |= 1 < size < sites
    return moved


@kernel(error_model="numpy")
def _cost(
    graph: Graph,
    spins: np.ndarray,
    members: np.ndarray,
    domain: np.ndarray,
    counted: np.ndarray,
    trial: bool,
) -> float:
    """Of turning a domain, less a trial's doubt. Only its wall and the fields along it change."""
    neighbours, couplings, _ = graph
    first, cost, doubt = members[0], 0.0, 0.0
    for j in members:
        for k in range(neighbours.shape[1]):
            other = np.int64(neighbours[j, k])
            if domain[other] == first:
                continue
            cost += 2 * couplings[j, k] * spins[j] * spins[other]
            for end in (j, other):
                if counted[end] == first:
                    continue
                counted[end], outer, inner = first, 0.0, 0.0
                for m in range(neighbours.shape[1]):
                    pull = couplings[end, m] * spins[neighbours[end, m]]
                    inside = domain[neighbours[end, m]] == first
                    outer, inner = outer + pull * (not inside), inner + pull * inside
                change = _shift(outer - inner) - _shift(outer + inner)
                cost, doubt = cost + change, doubt + abs(change)
    return cost - trial * (doubt + min(_SLACK * doubt, _MOST_SLACK))


def undecided(graph: Graph, before: np.ndarray, after: np.ndarray, resolution: float) -> float:
    """The energy at stake in the places where a population still holds more than one valley.

    `before` and `after` are the same walkers at two times. A bond that each of them kept its own
    way lies on the wall between two such valleys. Had these been much more than `resolution` apart
    in energy, one would have won. Nor can they be further apart than their wall's bonds allow.
    """
    first, second = (spins[:, :, None] * spins[:, graph.neighbours] for spins in (before, after))
    kept = (first * second).mean(axis=0) - first.mean(axis=0) * second.mean(axis=0)
    chance = _SIGNIFICANT * np.sqrt(first.var(axis=0) * second.var(axis=0) / len(before))
    stakes = np.minimum(2 * np.abs(graph.couplings), resolution / _WALL_BONDS)
    return float(((kept - chance).clip(0) * stakes).sum() / 2)
