"""The ``finite-difference`` method."""

from __future__ import annotations

import sys
from typing import ClassVar, Self

import numpy as np
from pydantic import model_validator

from solvers.method import Batch, Labels, Method, Solver, Status
from solvers.runtime.mpi import Comm
from solvers.systems import Speckle

_KINETIC_NORM = 6.83
"""The largest eigenvalue of the 11-point stencil at unit spacing."""
_STATE_ACCURACY = 1e-5
"""A state that rounding alone could move by more than this counts as degenerate."""


class FiniteDifference(Method):
    """The lowest eigenvalue of the 11-point Hamiltonian, proved to be the lowest.

    The tolerance is relative to the energy, or to one correlation energy if that is larger.
    """

    name: ClassVar[str] = "finite-difference"
    default_tolerance: ClassVar[float] = 1e-10
    exact: ClassVar[bool] = True
    measures: ClassVar[frozenset[str]] = frozenset({"wavefunction"})

    system: Speckle

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.tolerance < 1.25 * self._rounding:
            raise ValueError(
                f"rounding on a grid of spacing {self.system.spacing:.3g} allows a tolerance of "
                f"{1.4 * self._rounding:.2g} at best, not {self.tolerance:g}"
            )
        return self

    @property
    def _rounding(self) -> float:
        """How far a Cholesky factorisation can misplace the lowest eigenvalue."""
        return sys.float_info.epsilon * _KINETIC_NORM / self.system.spacing**2

    def seconds(self) -> float:
        return 1.5e-7 * self.system.points

    def memory(self, ranks: int = 1) -> int:
        return 200 * self.system.points

    def solver(self, comm: Comm) -> Solver:
        from solvers.speckle.ground_state import ground_states

        def solve(batch: Batch) -> Labels:
            labels = self.blank_labels(len(batch))
            states = labels.get("wavefunction", np.empty((0, 0)))
            labels["energy"], labels["energy_error"], gaps = ground_states(
                batch.inputs["potential"],
                self.system.spacing,
                self.tolerance,
                self._rounding,
                states,
            )
            met = labels["energy_error"] <= self.tolerance * np.maximum(abs(labels["energy"]), 1)
            labels["status"][:] = np.select(
                [~met, gaps < self._rounding / _STATE_ACCURACY],
                [Status.NOT_CONVERGED, Status.DEGENERATE],
                Status.DONE,
            )
            return labels

        return solve
