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
from solvers.systems import (
    EXCHANGE_OPERATORS,
    FERMION_OPERATORS,
    SPIN_OPERATORS,
    Fermions,
    Heisenberg,
    LatticeSystem,
    Operator,
)

_MOST_SITES = 500
_GAPS = {"gap", "even_gap"}
_SMALL_BYTES = 20 << 20
_USUAL_WEIGHT = 3e-10
"""What a last sweep discards for correlations good to 1e-5. Costs are fitted there."""


class Dmrg(Method):
    """What all systems share."""

    name: ClassVar[str] = "dmrg"
    default_observable_tolerance: ClassVar[float] = 1e-5
    checkpoints: ClassVar[bool] = True
    limits: ClassVar[frozenset[str]] = frozenset({"max_bond_dimension", "max_sweeps"})
    labeller: ClassVar[str]
    """The function that gives an instance's labels."""

    system: LatticeSystem
    tolerance: float = Field(ge=1e-11, le=0.1)
    observable_tolerance: float | None = Field(default=None, ge=1e-8, le=0.1)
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
    def discarded_weight(self) -> float:
        """About what the last sweep may discard. Energies err as this, and the rest as its root."""
        weights = [self.tolerance / 10]
        if set(self.measured) & _GAPS:
            weights.append(self.measurement_tolerance / 20 / self.system.sites)
        if set(self.measured) - _GAPS:
            weights.append(_USUAL_WEIGHT * (self.measurement_tolerance / 1e-5) ** 2)
        return min(weights)

    @property
    def effort(self) -> int:
        """In ground states. A gap costs about as much as two further ones."""
        return 1 + 2 * len(set(self.measured) & _GAPS)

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

    @property
    def parities(self) -> int:
        """Each matrix falls into this many blocks."""
        return 1 if Operator.Z in self.survey.operators else 2

    def seconds(self) -> float:
        per_site = 6e-3 + 1.3e-9 * self.cut * self.states**3 / self.parities**2
        return self.effort * self.system.sites * per_site

    def memory(self, ranks: int = 1) -> int:
        states = max(1.2 * self.states, 128)
        return _SMALL_BYTES + int(
            3 * (self.cut + 3) * self.system.sites * states**2 / self.parities
        )

    def usual_states(self) -> float:
        """Fitted on rings with far couplings, at a field of 1."""
        return 30 * (self.cut / 2) ** 1.75 * (_USUAL_WEIGHT / self.discarded_weight) ** 0.2


class ParticleDmrg(Dmrg):
    """What the systems with a conserved number share."""

    labeller: ClassVar[str] = "solvers.dmrg.particles:particle_labels"

    def refusal(self) -> str | None:
        if "gap" in self.observe and self.system.states < 2:
            return "a sector with a single state has no gap"
        return super().refusal()

    def seconds(self) -> float:
        return self.effort * self.system.sites * (8e-3 + 3.3e-10 * self.cut * self.states**3)

    def memory(self, ranks: int = 1) -> int:
        per_entry = (self.cut + 6) * self.system.sites + 400
        return _SMALL_BYTES + int(per_entry * (1.6 * self.states) ** 2)

    def usual_states(self) -> float:
        """Fitted on half-filled rings and on open squares."""
        narrow = 10 * self.system.sites**0.5 if self.cut == 1 else 7 * self.system.sites
        wide = 150 * 1.6 ** (self.cut - 2) * (self.cut > 2)
        return max(narrow, wide) * (_USUAL_WEIGHT / self.discarded_weight) ** 0.14


class HeisenbergDmrg(ParticleDmrg):
    """The ground state of a magnetisation, on any graph."""

    default_tolerance: ClassVar[float] = 1e-8
    operators: ClassVar[frozenset[Operator]] = EXCHANGE_OPERATORS
    measures: ClassVar[frozenset[str]] = frozenset(
        {"gap", "z_magnetisation", "zz_correlations", "bond_correlations", "entanglement"}
    )

    system: Heisenberg


class FermionDmrg(ParticleDmrg):
    """The ground state of a particle number, always with its density and correlations."""

    default_tolerance: ClassVar[float] = 1e-5
    operators: ClassVar[frozenset[Operator]] = FERMION_OPERATORS
    measures: ClassVar[frozenset[str]] = frozenset({"gap", "bond_correlations", "entanglement"})

    system: Fermions
    tolerance: float = Field(ge=1e-8, le=0.1)

    @property
    def columns(self) -> dict[str, Column]:
        estimate = {"correlation_error": Column(of_state=True, diagnostic=True)}
        return {**super().columns, **fermion_columns(self.system), **estimate}

    @property
    def discarded_weight(self) -> float:
        return min(super().discarded_weight, _USUAL_WEIGHT * (self.tolerance / 1e-5) ** 2)
