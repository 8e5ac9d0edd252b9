"""Labels of spinless fermions, from the ground state of each particle number in question."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace

import numpy as np

from solvers.ed.fermions.ground_state import GroundState
from solvers.ed.settings import DENSE_STATES, Ed
from solvers.method import Batch, Labels, Status
from solvers.operators.fermions import leading_sign
from solvers.runtime.mpi import Comm
from solvers.systems import Fermions


class FermionSolver:
    """The solver for a batch of potentials."""

    def __init__(self, method: Ed, system: Fermions, comm: Comm) -> None:
        self._method, self._system = method, system
        self._options: Callable[[str], AbstractContextManager[object]] = nullcontext
        numbers = system.sectors
        if system.states <= DENSE_STATES:
            from solvers.ed.fermions.dense import DenseSector

            self._sectors = {n: DenseSector(system, n, method.tolerance).solve for n in numbers}
        else:
            from solvers.ed.fermions.sector import IterativeSector
            from solvers.ed.iteration.petsc import options

            self._options = options
            with options(method.petsc):
                self._sectors = {n: IterativeSector(method, system, n, comm).solve for n in numbers}

    def __call__(self, batch: Batch) -> Labels:
        labels = self._method.blank_labels(len(batch))
        with self._options(self._method.petsc):
            for row, potential in enumerate(batch.inputs["potential"]):
                labels["particles"][row], state = self._lowest(potential)
                labels["status"][row] = state.status
                labels["energy"][row], labels["energy_error"][row] = (
                    state.energy,
                    state.energy_error,
                )
                if state.correlations is not None:
                    labels["density_correlations"][row] = state.correlations
                if self._method.wavefunction and state.wavefunction is not None:
                    sign = leading_sign(state.wavefunction)
                    labels["wavefunction"][row] = sign * state.wavefunction
        pairs = labels["density_correlations"]
        pairs[:] = (pairs + pairs.transpose(0, 2, 1)) / 2  # symmetric to the last bit
        labels["density"][:] = pairs.diagonal(axis1=1, axis2=2)
        return labels

    def _lowest(self, potential: np.ndarray) -> tuple[int, GroundState]:
        """The particle number with the lower E − U·n, and its ground state."""
        states = [(number, solve(potential)) for number, solve in self._sectors.items()]
        if len(states) == 1:
            return states[0]
        (fewer, first), (more, second) = states
        cost = second.energy - first.energy - self._system.interaction
        if abs(cost) > first.energy_error + second.energy_error:
            return (fewer, first) if cost > 0 else (more, second)
        failed = Status.NOT_CONVERGED in (first.status, second.status)
        return fewer, replace(first, status=Status.NOT_CONVERGED if failed else Status.DEGENERATE)
