"""Ising labels: refine until the energy has settled."""

import math
from operator import itemgetter
from typing import Any

import numpy as np

from solvers.dmrg.descent import ENERGY_POWER, Descent
from solvers.dmrg.method import IsingDmrg
from solvers.dmrg.models import ising_terms
from solvers.dmrg.order import folded_order
from solvers.dmrg.valleys import valley_bases
from solvers.method import Batch, Labels, Status
from solvers.runtime.checkpoint import Checkpoint

_FOLDS = (0, 1 / 2, 1 / 4, 3 / 4, 1 / 8, 5 / 8)
"""Which site of the first chain, as a share of its length, starts each further chain."""


class IsingSolver:
    def __init__(self, method: IsingDmrg) -> None:
        self._method = method
        self._order = folded_order(method.system.sites, method.system.bonds)

    def __call__(self, batch: Batch) -> Labels:
        couplings = self._method.system.bond_couplings(batch.inputs)
        checkpoints = (batch.checkpoint(index, self._method) for index in range(len(batch)))
        return self._method.gather(map(self._solve, couplings, checkpoints), len(batch))

    def _solve(self, couplings: np.ndarray, saved: Checkpoint) -> dict[str, object]:
        """A ring that may be frustrated is folded at other places too, until two results agree.

        A state in the wrong valley converges just as well as the ground state does.
        """
        terms, order = ising_terms(self._method.system, couplings), self._order
        if couplings.min() >= 0:
            descent = Descent(terms, order, self._method, saved)
            return _labels(descent, self._converge(descent))
        results: list[dict[str, Any]] = []
        for place in _FOLDS:
            turned = (order + order[int(place * len(order))]) % len(order)
            descent = Descent(terms, turned, self._method, None if results else saved, valley_bases)
            if not self._converge(descent):
                break
            results = sorted([*results, _labels(descent, True)], key=itemgetter("energy"))
            lowest, *others = (result["energy"] for result in results)
            if others and others[0] - lowest <= self._method.tolerance * abs(lowest):
                return results[0]
        return _labels(descent, False)

    def _converge(self, descent: Descent) -> bool:
        def excess() -> float:
            if not descent.sweeps:
                return math.inf
            return descent.energy_error / (self._method.tolerance * abs(descent.energy))

        while excess() > 1 and not descent.exhausted:
            descent.refine(excess(), ENERGY_POWER)
        return excess() <= 1


def _labels(descent: Descent, converged: bool) -> dict[str, object]:
    return {"status": Status.DONE if converged else Status.NOT_CONVERGED, **descent.labels()}
