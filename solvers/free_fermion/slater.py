"""The ``free-fermion`` method for fermions that do not interact."""

from __future__ import annotations

from typing import ClassVar

from pydantic import Field

from solvers.method import Column, Method, Solver, fermion_columns
from solvers.runtime.mpi import Comm
from solvers.systems import FERMION_OPERATORS, Fermions, Operator


class Slater(Method):
    """Exact labels at U = 0 on any lattice, where the ground state is a Slater determinant."""

    name: ClassVar[str] = "free-fermion"
    default_tolerance: ClassVar[float] = 1e-7
    operators: ClassVar[frozenset[Operator]] = FERMION_OPERATORS
    measures: ClassVar[frozenset[str]] = frozenset({"gap", "bond_correlations", "entanglement"})
    exact: ClassVar[bool] = True

    system: Fermions
    tolerance: float = Field(ge=1e-12, le=0.1)

    def refusal(self) -> str | None:
        if self.system.interaction:
            return f"fermions with the interaction {self.system.interaction:g} are not free"
        return super().refusal()

    @property
    def columns(self) -> dict[str, Column]:
        return {**super().columns, **fermion_columns(self.system)}

    def seconds(self) -> float:
        sites = self.system.sites
        return 1e-4 + 1e-7 * sites**2 + 2e-10 * sites**3

    def memory(self, ranks: int = 1) -> int:
        return 64 * self.system.sites**2

    def solver(self, comm: Comm) -> Solver:
        from solvers.free_fermion.orbitals import SlaterSolver

        return SlaterSolver(self, self.system)
