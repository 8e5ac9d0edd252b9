"""The settings and costs of DMRG."""

from __future__ import annotations

import pkgutil
from abc import abstractmethod
from functools import cached_property, partial
from typing import ClassVar

from pydantic import Field

from solvers.dmrg.order import bond_matrix, cuts, narrow_orders
from solvers.method import Column, Method, Solver, fermion_columns
from solvers.runtime.mpi import Comm
from solvers.systems import FERMION_OPERATORS, SPIN_OPERATORS, Fermions, LatticeSystem, Operator

_MOST_SITES = 500
_SMALL_BYTES = 20 << 20


class Dmrg(Method):
    """What all systems share."""

    name: ClassVar[str] = "dmrg"
    default_observable_tolerance: ClassVar[float] = 1e-5
    checkpoints: ClassVar[bool] = True
    limits: ClassVar[frozenset[str]] = frozenset({"max_bond_dimension", "max_sweeps"})
    labeller: ClassVar[str]
    """The function that gives an instance's labels."""

    system: LatticeSystem
    max_bond_dimension: int = Field(default=1500, ge=16, le=20_000)
    """The most states that a bond keeps."""
    max_sweeps: int = Field(default=30, ge=1, le=1000)
    """The most passes of one descent from one end of the chain to the other, after annealing."""

    def refusal(self) -> str | None:
        if self.system.sites > _MOST_SITES:
            return f"dmrg takes at most {_MOST_SITES} sites, not {self.system.sites}"
        return super().refusal()

    @property
    def columns(self) -> dict[str, Column]:
        return {
            **super().columns,
            "bond_dimension": Column(dtype="i4", diagnostic=True),
            "discarded_weight": Column(diagnostic=True),
        }

    @cached_property
    def cut(self) -> int:
        """The most bonds that cross one link of the chain."""
        sites = self.system.sites
        weights = 1.0 * (bond_matrix(sites, self.survey.bonds, 1.0) > 0)
        first = sites // 2 if "entanglement" in self.observe else 0
        order = next(narrow_orders(weights, self.system.lattice.orders(), first))
        return int(max(cuts(order, weights).max(), 1))

    @property
    def states(self) -> float:
        """The bond dimension to plan for."""
        return min(self.usual_states(), self.max_bond_dimension, 2 ** (self.system.sites // 2))

    @abstractmethod
    def usual_states(self) -> float:
        """The bond dimension that the tolerances ask for where the state is most entangled."""

    def solver(self, comm: Comm) -> Solver:
        from solvers.dmrg.descent import Limits
        from solvers.dmrg.solver import solve_batch

        limits = Limits(self.max_bond_dimension, self.max_sweeps)
        return partial(solve_batch, self, limits, pkgutil.resolve_name(self.labeller))


class IsingDmrg(Dmrg):
    """Spins in transverse and longitudinal fields, on any graph."""

    default_tolerance: ClassVar[float] = 1e-8
    operators: ClassVar[frozenset[Operator]] = SPIN_OPERATORS
    measures: ClassVar[frozenset[str]] = frozenset(
        {"gap", "even_gap", "x_magnetisation", "z_magnetisation", "zz_correlations", "entanglement"}
    )
    labeller: ClassVar[str] = "solvers.dmrg.ising:ising_labels"

    tolerance: float = Field(ge=1e-11, le=0.1)
    observable_tolerance: float | None = Field(default=None, ge=1e-8, le=0.1)

    def seconds(self) -> float:
        return self.system.sites * (6e-3 + 3.3e-10 * self.cut * self.states**3)

    def memory(self, ranks: int = 1) -> int:
        states = max(1.2 * self.states, 128)
        return _SMALL_BYTES + int(1.5 * (self.cut + 3) * self.system.sites * states**2)

    def usual_states(self) -> float:
        return 25 * (self.cut / 2) ** 1.75 * (self.default_tolerance / self.tolerance) ** 0.2


class FermionDmrg(Dmrg):
    """The ground state of a particle number, with its density and correlations."""

    default_tolerance: ClassVar[float] = 1e-5
    operators: ClassVar[frozenset[Operator]] = FERMION_OPERATORS
    labeller: ClassVar[str] = "solvers.dmrg.fermions:fermion_labels"

    system: Fermions
    tolerance: float = Field(ge=1e-8, le=0.1)

    def refusal(self) -> str | None:
        return super().refusal() or self.rings_only()

    @property
    def columns(self) -> dict[str, Column]:
        estimate = {"correlation_error": Column(of_state=True, diagnostic=True)}
        return {**super().columns, **fermion_columns(self.system), **estimate}

    def seconds(self) -> float:
        return self.system.sites * (8e-3 + 6.5e-10 * self.states**3)

    def memory(self, ranks: int = 1) -> int:
        return _SMALL_BYTES + int((8 * self.system.sites + 400) * (1.6 * self.states) ** 2)

    def usual_states(self) -> float:
        return 7 * self.system.sites * (self.default_tolerance / self.tolerance) ** 0.27
