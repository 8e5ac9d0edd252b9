"""The settings and costs of DMRG."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import ClassVar, Self

from pydantic import Field, model_validator

from solvers.method import Column, Labels, Method, Solver, fermion_columns
from solvers.runtime.mpi import Comm
from solvers.systems import Fermions, Ising

_MOST_SITES = 500


class Dmrg(Method):
    """What the two systems share."""

    name: ClassVar[str] = "dmrg"
    limits: ClassVar[frozenset[str]] = frozenset({"max_bond_dimension", "max_sweeps"})

    max_bond_dimension: int = Field(default=1500, ge=16, le=20_000)
    """The most states that a bond keeps."""
    max_sweeps: int = Field(default=30, ge=1, le=1000)
    """The most passes from one end of the chain to the other."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.system.width > _MOST_SITES:
            raise ValueError(f"dmrg takes at most {_MOST_SITES} sites, not {self.system.width}")
        return self

    @property
    def columns(self) -> dict[str, Column]:
        return {
            **super().columns,
            "bond_dimension": Column(dtype="i4", diagnostic=True),
            "discarded_weight": Column(diagnostic=True),
        }

    def gather(self, rows: Iterable[Mapping[str, object]], count: int) -> Labels:
        """The labels of a batch, from those that each of its `count` instances has."""
        labels = self.blank_labels(count)
        for index, row in enumerate(rows):
            for name, value in row.items():
                labels[name][index] = value
        return labels


class IsingDmrg(Dmrg):
    """The ground-state energy in the sector that is even under a global spin flip."""

    default_tolerance: ClassVar[float] = 1e-8

    system: Ising
    tolerance: float = Field(ge=1e-11, le=0.1)

    def seconds(self) -> float:
        return 1.0

    def memory(self, ranks: int = 1) -> int:
        return 1 << 28

    def solver(self, comm: Comm) -> Solver:
        from solvers.dmrg.ising import IsingSolver

        return IsingSolver(self)


class FermionDmrg(Dmrg):
    """The ground state of a particle number, with its density and correlations."""

    default_tolerance: ClassVar[float] = 1e-5

    system: Fermions
    tolerance: float = Field(ge=1e-8, le=0.1)

    @property
    def columns(self) -> dict[str, Column]:
        estimate = {"correlation_error": Column(of_state=True, diagnostic=True)}
        return {**super().columns, **fermion_columns(self.system), **estimate}

    def seconds(self) -> float:
        return 1.5 * (self.system.sites / 50) ** 2.5

    def memory(self, ranks: int = 1) -> int:
        return 1 << 27

    def solver(self, comm: Comm) -> Solver:
        from solvers.dmrg.fermions import FermionSolver

        return FermionSolver(self)
