"""Fermion labels: refine until the correlations have settled."""

import math

import numpy as np

from solvers.dmrg.correlations import correlations
from solvers.dmrg.descent import Descent
from solvers.dmrg.method import FermionDmrg
from solvers.dmrg.models import fermion_terms, ring_bonds
from solvers.dmrg.order import folded_order
from solvers.method import Batch, Labels, Status
from solvers.operators.rounding import degenerate_gap

_POWER = 0.55
"""Correlations err as this power of the discarded weight: they are not variational."""

_SAFETY = 1.5


class FermionSolver:
    def __init__(self, method: FermionDmrg) -> None:
        self._method, self._system = method, method.system
        self._order = folded_order(self._system.sites, ring_bonds(self._system.sites))

    def __call__(self, batch: Batch) -> Labels:
        return self._method.gather(map(self._solve, batch.inputs["potential"]), len(batch))

    def _solve(self, potential: np.ndarray) -> dict[str, object]:
        particles, descent, status = self._lower_sector(potential)
        found = {"status": status} if status else self._converge(descent)
        return {"particles": particles, **descent.labels(), **found}

    def _lower_sector(self, potential: np.ndarray) -> tuple[int, Descent, Status]:
        """The particle number with the lower E − U·n. The status is pending unless they tie."""
        system, numbers = self._system, self._system.sectors
        descents = [
            Descent(fermion_terms(system, potential, number), self._order, self._method)
            for number in numbers
        ]
        fewer, more = descents[0], descents[-1]
        while fewer is not more:
            fewer.refine()
            more.refine()
            cost = more.energy - fewer.energy - system.interaction
            if abs(cost) > 3 * (fewer.energy_error + more.energy_error):
                return numbers[cost < 0], descents[cost < 0], Status.PENDING
            if all(descent.truncation_error < descent.rounding for descent in descents):
                return numbers[0], fewer, Status.DEGENERATE
            if fewer.exhausted or more.exhausted:
                return numbers[0], fewer, Status.NOT_CONVERGED
        return numbers[0], fewer, Status.PENDING

    def _converge(self, descent: Descent) -> dict[str, object]:
        """Refine until energy and correlations meet the tolerance, or a limit is reached."""
        system, tolerance = self._system, self._method.tolerance
        position = np.argsort(self._order)
        dtype = np.float32 if tolerance >= 3e-6 else np.float64
        changes: list[float] = []
        pairs, error, excess = None, math.inf, math.inf
        while not descent.exhausted:
            descent.refine(excess, _POWER)
            if descent.discarded_weight > 2000 * tolerance**2:  # still three sweeps to go
                continue
            pairs, earlier = correlations(descent.chain, dtype)[np.ix_(position, position)], pairs
            if earlier is not None:
                changes.append(float(np.abs(pairs - earlier).max()))
            gaps = descent.gaps
            error = max(
                _SAFETY * descent.remainder(changes, _POWER),
                math.sqrt(descent.discarded_weight) / 6,
                2 * float(np.finfo(dtype).eps),
            )
            energy_excess = descent.truncation_error / (tolerance * system.hopping)
            if max(gaps[-2:]) <= degenerate_gap(system, descent.energy):
                if energy_excess <= 1 and len(changes) >= 2:
                    return {"status": Status.DEGENERATE}
                continue
            excess = max(error / tolerance, energy_excess)
            # Truncation can hold two states in a wrong mixture, sweep after sweep, unless it
            # moves their energies by much less than their gap.
            if excess <= 1 and gaps[-1] > 30 * descent.energy_error:
                return {
                    "status": Status.DONE,
                    "density": pairs.diagonal(),
                    "density_correlations": pairs,
                    "correlation_error": error,
                }
        return {"status": Status.NOT_CONVERGED, "correlation_error": error}
