"""Labels of Ising instances, put together from those of their clusters."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import replace

import numpy as np

from solvers.ed.ising.clusters import Cluster, Partition, Placement
from solvers.ed.ising.dense import DenseSpace
from solvers.ed.ising.product import ProductState, needed_angle
from solvers.ed.ising.space import UNMEASURED, Request, Solution, Space, Value
from solvers.ed.separation import Level
from solvers.ed.settings import DENSE_STATES, GAPS, Ed
from solvers.method import Batch, Labels, Status
from solvers.runtime.mpi import Comm
from solvers.systems import LatticeSystem

_KEPT_SPINS = 16
"""The work arrays for clusters up to this size are kept, and only one set for larger ones."""
_SAFE_EXPONENT = 100
"""Beyond 2^±100, H is rescaled so that no square overflows or vanishes."""
_WORST_FIRST = (Status.NOT_CONVERGED, Status.DEGENERATE, Status.DONE)


class IsingSolver:
    """The solver for a batch. The ground state is the product of the clusters' own."""

    def __init__(self, method: Ed, system: LatticeSystem, most_spins: int, comm: Comm) -> None:
        self._method, self._system, self._comm = method, system, comm
        self._partition = Partition(system.sites, system.bonds, system.lattice.shape != "graph")
        self._wanted = {*method.measured, *["wavefunction"] * method.wavefunction}
        self._iterates = 1 << most_spins - 1 > DENSE_STATES
        self._spaces: dict[int, Space] = {}
        with self._options():
            self._space(most_spins)  # a missing library is reported before any work is done

    def __call__(self, batch: Batch) -> Labels:
        labels = self._method.blank_labels(len(batch))
        hamiltonian = self._system.hamiltonian(batch.inputs)
        with self._options():
            for rows, places in self._partition(hamiltonian):
                parts = [place.clusters(hamiltonian, rows) for place in places]
                if not self._wanted and len(parts) == 1:  # on small rings any more work would show
                    levels = [self._solve(cluster, None).level for cluster in parts[0]]
                    labels["status"][rows] = [level.status for level in levels]
                    labels["energy"][rows] = [level.energy for level in levels]
                    labels["energy_error"][rows] = [level.error for level in levels]
                    continue
                for row, clusters in enumerate(zip(*parts, strict=True), rows.start):
                    for name, value in self._label(places, clusters).items():
                        if name in labels:
                            labels[name][row] = value
        return labels

    def _options(self) -> ExitStack:
        stack = ExitStack()
        if self._iterates:
            from solvers.ed.iteration.petsc import options

            stack.enter_context(options(self._method.petsc))
        return stack

    def _space(self, spins: int) -> Space:
        if spins not in self._spaces:
            if 1 << spins - 1 <= DENSE_STATES:
                self._spaces[spins] = DenseSpace(spins)
            else:
                from solvers.ed.ising.iterative import IterativeSpace

                if spins > _KEPT_SPINS:
                    self._spaces = {n: it for n, it in self._spaces.items() if n <= _KEPT_SPINS}
                self._spaces[spins] = IterativeSpace(spins, self._method, self._comm)
        return self._spaces[spins]

    def _label(self, places: list[Placement], clusters: Sequence[Cluster]) -> dict[str, object]:
        levels, even_gaps, odd_gaps = [], [], []
        state = ProductState(self._system.sites, self._wanted) if self._wanted - GAPS else None
        for place, cluster in zip(places, clusters, strict=True):
            solution = self._solve(cluster, self._request(place, places) if self._wanted else None)
            levels.append(solution.level)
            even_gaps.append(solution.even_gap)
            odd_gaps.append(solution.odd_gap)
            if state and solution.level.status == Status.DONE:
                state.add(self._space(cluster.spins), place, solution)
        status = min((level.status for level in levels), key=_WORST_FIRST.index)
        labels: dict[str, object] = {
            "status": Status.DONE if status == Status.DEGENERATE and not state else status,
            "energy": math.fsum(level.energy for level in levels),
            "energy_error": sum(level.error for level in levels),
        }
        if "gap" in self._wanted:
            labels["gap"], labels["gap_error"] = _least(even_gaps + odd_gaps)
        if "even_gap" in self._wanted:
            if len(places) > 1:  # two clusters can change their parity together
                error = 2 * max(gap.error for gap in odd_gaps)
                even_gaps.append(Value(sum(sorted(gap.value for gap in odd_gaps)[:2]), error))
            labels["even_gap"], labels["even_gap_error"] = _least(even_gaps)
        if state and status == Status.DONE:
            labels |= state.labels()
        return labels

    def _request(self, place: Placement, places: list[Placement]) -> Request:
        wanted, tolerance, several = (
            self._wanted,
            self._method.measurement_tolerance,
            len(places) > 1,
        )
        parity_counts = "gap" in wanted or ("even_gap" in wanted and several)
        return Request(
            tolerance=self._method.tolerance,
            angle=needed_angle(wanted, tolerance, place, places) if wanted - GAPS else None,
            gap_error=tolerance / 2,
            odd_gap=parity_counts and not place.biased,
            even_gap="even_gap" in wanted or ("gap" in wanted and place.biased),
        )

    def _solve(self, cluster: Cluster, request: Request | None) -> Solution:
        if not math.isfinite(cluster.scale):
            return Solution(Level(Status.NOT_CONVERGED))
        space, exponent = self._space(cluster.spins), math.frexp(cluster.scale)[1]
        if abs(exponent) <= _SAFE_EXPONENT:
            if request is None:
                return Solution(space.energy(cluster, self._method.tolerance))
            # In small units a gap keeps its digits, though the tolerance would pass any value.
            gap_error = request.gap_error * min(cluster.scale or 1.0, 1.0)
            return space.solve(cluster, replace(request, gap_error=gap_error))
        unit = math.ldexp(1.0, exponent - 1)
        request = request and replace(request, gap_error=min(request.gap_error / unit, 1e-7))
        found = self._solve(cluster.scaled(1 - exponent), request)
        level = replace(
            found.level, energy=unit * found.level.energy, error=unit * found.level.error
        )
        gaps = (Value(unit * gap, unit * error) for gap, error in (found.even_gap, found.odd_gap))
        return Solution(level, found.state, *gaps)


def _least(gaps: Iterable[Value]) -> Value:
    """The least of several gaps, with an error that allows for any other being the true least."""
    values, errors = np.array([UNMEASURED, *gaps]).T
    return Value(values.min(), errors[~(values - errors > values.min())].max())
