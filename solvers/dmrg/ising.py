"""Ising labels: refine until the energy has settled."""

import math

import numpy as np

from solvers.dmrg.descent import ENERGY_POWER, Descent
from solvers.dmrg.method import IsingDmrg
from solvers.dmrg.models import ising_terms
from solvers.dmrg.order import cuts, folded_order
from solvers.method import Batch, Labels, Status


class IsingSolver:
    def __init__(self, method: IsingDmrg) -> None:
        self._method, system = method, method.system
        self._order = folded_order(system.sites, system.bonds)
        # The start should hold a state for every arrangement of the spins along a cut.
        self._breadth = min(max(1 << int(cuts(self._order, system.bonds).max()) - 1, 16), 128)

    def __call__(self, batch: Batch) -> Labels:
        couplings = self._method.system.bond_couplings(batch.inputs)
        return self._method.gather(map(self._solve, couplings), len(batch))

    def _solve(self, couplings: np.ndarray) -> dict[str, object]:
        method = self._method
        terms = ising_terms(method.system, couplings)
        descent = Descent(terms, self._order, method, self._breadth)
        excess = math.inf
        while excess > 1 and not descent.exhausted:
            descent.refine(excess, ENERGY_POWER)
            excess = descent.energy_error / (method.tolerance * abs(descent.energy))
        return {"status": Status.DONE if excess <= 1 else Status.NOT_CONVERGED, **descent.labels()}
