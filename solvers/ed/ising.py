"""Ground-state energies of the Ising ring."""

from __future__ import annotations

import sys

import numpy as np

from solvers.ed.eigensolver import Eigensolver
from solvers.ed.method import IsingEd
from solvers.ed.petsc import options
from solvers.ed.start import boltzmann, inverse_temperature
from solvers.method import Batch, Labels, Status
from solvers.operators.ising_tiles import IsingOperator
from solvers.operators.share import Share
from solvers.runtime.mpi import Comm


class IsingSolver:
    """Iterates until the residual itself is within the tolerance.

    The usual rule, residual²/gap, would halve the work. But weak bonds or frustration can hide a
    level just above the ground state, and no iteration sees it before it has gone this far.
    """

    def __init__(self, method: IsingEd, comm: Comm) -> None:
        self._method = method
        self._operator = IsingOperator(method.system)
        with options(method.petsc):
            self._eigensolver = Eigensolver(
                Share(self._operator, comm), method, bottom=2 / method.system.sites
            )

    def __call__(self, batch: Batch) -> Labels:
        labels = self._method.blank_labels(len(batch))
        with options(self._method.petsc):
            for row, couplings in enumerate(self._method.system.bond_couplings(batch.inputs)):
                labels["energy"][row], labels["energy_error"][row], labels["status"][row] = (
                    self._solve(couplings)
                )
        return labels

    def _solve(self, couplings: np.ndarray) -> tuple[float, float, Status]:
        system, solver = self._method.system, self._eigensolver
        self._operator.diagonal(couplings, solver.share.first, solver.diagonal)
        classical, offset = solver.load()
        beta = inverse_temperature(4 * np.abs(couplings).sum() / system.sites, system.field)
        boltzmann(solver.diagonal, classical, beta, solver.workspace)
        allowed = self._method.tolerance * max(
            -classical - offset, system.sites * system.field
        )  # ≤ |E|
        found = solver.ground_state(solver.workspace, allowed / 2)
        converged = found.residual <= allowed / 2
        energy = found.energy + offset
        error = found.residual + 8 * sys.float_info.epsilon * abs(energy)
        return energy, error, Status.DONE if converged else Status.NOT_CONVERGED
