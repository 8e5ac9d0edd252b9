"""Ising labels: refine until the energy has settled."""

import math
from pathlib import Path

import numpy as np

from solvers.dmrg.descent import ENERGY_POWER, Descent
from solvers.dmrg.method import IsingDmrg
from solvers.dmrg.models import ising_terms
from solvers.dmrg.order import folded_order
from solvers.method import Batch, Labels, Status


class IsingSolver:
    def __init__(self, method: IsingDmrg) -> None:
        self._method = method
        self._order = folded_order(method.system.sites, method.system.bonds)

    def __call__(self, batch: Batch) -> Labels:
        couplings = self._method.system.bond_couplings(batch.inputs)
        checkpoints = map(batch.checkpoint, range(len(batch)))
        return self._method.gather(map(self._solve, couplings, checkpoints), len(batch))

    def _solve(self, couplings: np.ndarray, saved: Path | None) -> dict[str, object]:
        method = self._method
        descent = Descent(ising_terms(method.system, couplings), self._order, method, saved)

        def excess() -> float:
            if not descent.sweeps:
                return math.inf
            return descent.energy_error / (method.tolerance * abs(descent.energy))

        while excess() > 1 and not descent.exhausted:
            descent.refine(excess(), ENERGY_POWER)
        status = Status.DONE if excess() <= 1 else Status.NOT_CONVERGED
        return {"status": status, **descent.labels()}
