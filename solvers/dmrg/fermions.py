"""Fermion labels: refine until the correlations have settled."""

import math

import numpy as np

from solvers.dmrg.chain import P
from solvers.dmrg.correlations import correlations
from solvers.dmrg.descent import Descent, next_factor, remainder
from solvers.dmrg.method import FermionDmrg
from solvers.dmrg.models import fermion_terms, ring_bonds
from solvers.dmrg.order import folded_order
from solvers.ed.ground_state import degenerate_gap
from solvers.method import Batch, Labels, Status

_POWER = 0.55
"""Correlations err as this power of the discarded weight: they are not variational."""


class FermionSolver:
    def __init__(self, method: FermionDmrg) -> None:
        self._method, self._system = method, method.system
        self._order = folded_order(self._system.sites, ring_bonds(self._system.sites))

    def __call__(self, batch: Batch) -> Labels:
        labels = self._method.blank_labels(len(batch))
        for row, potential in enumerate(batch.inputs["potential"]):
            for name, value in self._solve(potential).items():
                labels[name][row] = value
        return labels

    def _solve(self, potential: np.ndarray) -> dict[str, object]:
        descents = {
            number: Descent(
                fermion_terms(self._system, potential, number),
                self._order,
                self._method,
                P["start"],
                P["near"],
            )
            for number in self._system.sectors
        }
        particles, status = self._lower_sector(descents)
        descent = descents[particles]
        descents.clear()
        found = {"status": status} if status else self._converge(descent)
        return {
            "particles": particles,
            "energy": descent.energy,
            "energy_error": descent.energy_error,
            **descent.diagnostics(),
            **found,
        }

    def _lower_sector(self, descents: dict[int, Descent]) -> tuple[int, Status]:
        """The particle number with the lower E − U·n, and a final status if there is none."""
        fewer, more = min(descents), max(descents)
        first, second = descents[fewer], descents[more]
        while fewer != more:
            first.refine()
            second.refine()
            cost = second.energy - first.energy - self._system.interaction
            doubt = first.energy_error + second.energy_error
            if abs(cost) > 3 * doubt:
                return fewer if cost > 0 else more, Status.PENDING
            if doubt < 100 * (first.rounding + second.rounding):
                return fewer, Status.DEGENERATE
            if first.exhausted or second.exhausted:
                return fewer, Status.NOT_CONVERGED
        return fewer, Status.PENDING

    def _converge(self, descent: Descent) -> dict[str, object]:
        """Refine until energy and correlations meet the tolerance, or a limit is reached."""
        tolerance, position = self._method.tolerance, np.argsort(self._order)
        dtype = np.float32 if tolerance >= 5e-6 else np.float64
        pairs, changes, error, excess = None, [], math.inf, math.inf
        while not descent.exhausted:
            descent.refine(next_factor(excess, _POWER))
            if descent.cutoff > 300 * tolerance**1.6:
                continue
            pairs, earlier = correlations(descent.chain, dtype)[np.ix_(position, position)], pairs
            if earlier is not None:
                changes.append(float(np.abs(pairs - earlier).max()))
            error = max(
                P["safety"] * remainder(changes, descent.shrinkage(_POWER)),
                descent.sweeps[-1].discarded_weight ** 0.6,
                10 * np.finfo(dtype).eps,
            )
            energy_error, gaps = descent.energy_error, descent.gaps
            energy_excess = (energy_error - descent.rounding) / (tolerance * self._system.hopping)
            if P.get("log"):
                P["log"](descent, pairs, error)
            if energy_excess <= 1 and max(gaps[-2:]) <= degenerate_gap(
                self._system, descent.energy
            ):
                return {"status": Status.DEGENERATE}
            # Truncation mixes two states unless it moves their energies by much less than the gap.
            excess = max(error / tolerance, energy_excess)
            if excess <= 1 and gaps[-1] > 30 * energy_error:
                return {
                    "status": Status.DONE,
                    "density": pairs.diagonal(),
                    "density_correlations": pairs,
                    "correlation_error": error,
                }
        return {"status": Status.NOT_CONVERGED, "correlation_error": error}
