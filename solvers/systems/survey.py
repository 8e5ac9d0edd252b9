"""What a job's instances have in common, for methods to judge whether they can serve, and how."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property

import numpy as np

from solvers.systems.base import Arrays
from solvers.systems.charged import ChargedSystem
from solvers.systems.distributions import GIVEN, bounds_of
from solvers.systems.lattice_system import LatticeSystem
from solvers.systems.terms import Hamiltonian, Operator

_SAMPLE = 32
_SAMPLE_VALUES = 1 << 20
"""A sample has fewer instances where they would hold more numbers than this."""


class Survey:
    """Each fact is found when it is first asked for.

    `given` yields the user's instances, a block at a time. Without it the facts hold for all that
    the system could draw, so they depend neither on the seed nor on the number of samples.
    """

    def __init__(
        self, system: LatticeSystem, given: Callable[[], Iterable[Arrays]] | None = None
    ) -> None:
        self._system, self._given = system, given

    @property
    def drawn(self) -> bool:
        return self._given is None

    @cached_property
    def _extremes(self) -> Hamiltonian:
        """Two instances, between whose coefficients all others lie."""
        system, shapes = self._system, self._system.input_shapes
        if self._given is None:
            values = {term.name: system.value(term) for term in system.terms}
            limits = {
                name: bounds_of(GIVEN if system.distribution else values[name]) for name in shapes
            }
            return system.hamiltonian(
                {name: np.outer(limits[name], np.ones(shapes[name])) for name in shapes}
            )
        found = {name: np.outer([np.inf, -np.inf], np.ones(shapes[name])) for name in shapes}
        for block in self._given():
            for name, (low, high) in found.items():
                np.minimum(low, block[name].min(axis=0), out=low)
                np.maximum(high, block[name].max(axis=0), out=high)
        return system.hamiltonian(found)

    def bounds(self, operator: Operator) -> tuple[float, float]:
        """The lowest and highest coefficient. A user's own distribution has infinite ones."""
        values = self._extremes.array(operator)
        return float(values.min()), float(values.max())

    def used(self, operator: Operator) -> np.ndarray:
        """For each site or bond, whether the operator acts there in some instance."""
        return self._extremes.array(operator).any(axis=0)

    @cached_property
    def operators(self) -> frozenset[Operator]:
        """Those that act somewhere."""
        return frozenset(it for it in self._system.operators if self.used(it).any())

    @cached_property
    def bonds(self) -> np.ndarray:
        """The bonds on which something acts in some instance."""
        acting = np.zeros(len(self._system.bonds), bool)
        for operator in self._system.operators:
            if operator.on_bonds:
                acting |= self.used(operator)
        return self._system.bonds[acting]

    @cached_property
    def sample(self) -> Hamiltonian:
        """A few typical instances. Values that will only be given later count as 1."""
        system = self._system
        count = min(max(_SAMPLE_VALUES // system.input_values, 1), _SAMPLE)
        if self._given:
            first = next(iter(self._given()))
            return system.hamiltonian({name: rows[:count] for name, rows in first.items()})
        if not system.distribution and any(system.value(term) == GIVEN for term in system.terms):
            shapes = system.input_shapes
            return system.hamiltonian({name: np.ones((1, *shapes[name])) for name in shapes})
        return system.hamiltonian(system.draw(0, 0, count))

    @cached_property
    def frustrated(self) -> bool:
        """Whether some instance has a loop with an odd number of negative couplings.

        A user's own distribution is judged by a sample.
        """
        return self._frustrates(Operator.ZZ, 1.0)

    @cached_property
    def sign_free(self) -> bool:
        """Whether signs on the sites can make all off-diagonal elements negative, in each instance.

        Fermions that pass one another add signs of their own. They count as free of signs only
        where no two can swap: with one particle or hole, or on open chains.
        """
        system = self._system
        if Operator.HOP not in system.operators:
            return not self._frustrates(Operator.XY, -1.0)
        assert isinstance(system, ChargedSystem)
        pairs = np.unique(np.sort(system.bonds[self.used(Operator.HOP)]), axis=0)
        if np.bincount(pairs.ravel(), minlength=1).max() <= 2 and not _has_loop(system, pairs):
            return True
        if all(number <= 1 for number in system.sectors):
            return not self._frustrates(Operator.HOP, 1.0)
        one_hole = all(number >= system.sites - 1 for number in system.sectors)
        return one_hole and not self._frustrates(Operator.HOP, -1.0)

    def _frustrates(self, operator: Operator, sign: float) -> bool:
        if min(sign * bound for bound in self.bounds(operator)) >= 0:
            return False
        return any(_frustrated(self._system, sign * signs) for signs in self._signs(operator))

    def _signs(self, operator: Operator) -> Iterator[np.ndarray]:
        """Coefficients with every pattern of signs that matters."""
        if self._given:
            for block in self._given():
                yield from self._system.hamiltonian(block).array(operator)
            return
        if not self._system.distribution:
            low, high = np.sort(self._extremes.array(operator), axis=0)
            yield low
            yield np.r_[low[0], high[1:]]
        yield from self.sample.array(operator)


def _has_loop(system: LatticeSystem, pairs: np.ndarray) -> bool:
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    graph = coo_array((np.ones(len(pairs)), tuple(pairs.T)), shape=(system.sites,) * 2)
    return len(pairs) > system.sites - connected_components(graph, directed=False)[0]


def _frustrated(system: LatticeSystem, couplings: np.ndarray) -> bool:
    """Give each spin a node for up and one for down, and join those that satisfy a bond.

    A loop is frustrated exactly when it leads from a spin's one node to its other.
    """
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    first, second = 2 * system.bonds[couplings != 0].T
    second = second + (couplings[couplings != 0] < 0)
    ends = np.r_[first, first ^ 1], np.r_[second, second ^ 1]
    graph = coo_array((np.ones(len(ends[0])), ends), shape=(2 * system.sites,) * 2)
    parts = connected_components(graph, directed=False)[1]
    return bool((parts[::2] == parts[1::2]).any())
