"""The ``free-fermion`` method."""

from __future__ import annotations

from typing import ClassVar, Self

import numpy as np
from pydantic import Field, model_validator

from solvers.method import Batch, Labels, Method, Solver, Status
from solvers.runtime.mpi import Comm
from solvers.systems import SPIN_OPERATORS, Ising, Operator


class FreeFermion(Method):
    """Exact energies of rings without far couplings."""

    name: ClassVar[str] = "free-fermion"
    default_tolerance: ClassVar[float] = 1e-10
    operators: ClassVar[frozenset[Operator]] = SPIN_OPERATORS
    exact: ClassVar[bool] = True

    system: Ising
    tolerance: float = Field(ge=1e-12, le=0.1)

    def refusal(self) -> str | None:
        return super().refusal() or self.rings_only()

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.system.far_range:
            raise ValueError("far couplings are not free fermions: use ed, qmc or dmrg")
        return self

    def seconds(self) -> float:
        return 1e-6 + 3e-8 * self.system.sites

    def memory(self, ranks: int = 1) -> int:
        return 48 * self.system.sites

    def solver(self, comm: Comm) -> Solver:
        from solvers.free_fermion.energy import ground_energies

        def solve(batch: Batch) -> Labels:
            energy, error = ground_energies(
                batch.inputs["couplings"], self.system.field, self.tolerance
            )
            met = error <= self.tolerance * abs(energy)
            status = np.where(met, Status.DONE, Status.NOT_CONVERGED).astype(np.uint8)
            return {"energy": energy, "energy_error": error, "status": status}

        return solve
