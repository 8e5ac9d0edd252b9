"""The settings and costs of exact diagonalisation."""

from __future__ import annotations

import math
from abc import abstractmethod
from typing import ClassVar, Self

from pydantic import Field, model_validator

from solvers.method import Column, Method, Solver, fermion_columns
from solvers.runtime.mpi import Comm
from solvers.systems import FERMION_OPERATORS, SPIN_OPERATORS, Fermions, Ising, Operator

DENSE_STATES = 128
"""Up to this dimension LAPACK is quicker than any iteration, and needs no PETSc."""

_MOST_SITES = 62


class Ed(Method):
    """What the two systems share."""

    name: ClassVar[str] = "ed"
    exact: ClassVar[bool] = True
    distributed: ClassVar[bool] = True
    limits: ClassVar[frozenset[str]] = frozenset({"max_iterations", "petsc", "assembled"})

    max_iterations: int = Field(default=1000, ge=1, le=10**9)
    """The most iterations of SLEPc for one eigenvector."""
    petsc: str = ""
    """Options for PETSc and SLEPc, written as in PETSC_OPTIONS."""
    assembled: bool = False
    """Whether to store H as an AIJ matrix, for solvers that need its entries."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.system.width > _MOST_SITES:
            raise ValueError(
                f"ed takes at most {_MOST_SITES} sites, not {self.system.width}: "
                "use another --method"
            )
        if not 1e-100 <= self.amplitude <= 1e100:
            raise ValueError(f"ed needs a field or hopping within 1e±100, not {self.amplitude}")
        if self.petsc.strip()[:1] not in ("", "-"):
            raise ValueError(f"petsc must read like '-eps_type gd', not {self.petsc!r}")
        return self

    @property
    @abstractmethod
    def dimension(self) -> int:
        """The length of a state vector."""

    @property
    @abstractmethod
    def amplitude(self) -> float:
        """The size of H's off-diagonal elements."""

    def _memory(self, vectors: float, ranks: int, tile: int) -> int:
        """Beside its part of each vector, a rank has buffers of a chunk for each partner."""
        if self.dimension <= DENSE_STATES:
            return 1 << 20
        if self.assembled:  # a Krylov subspace, the matrix, and the lists it is built from
            vectors += 20 + 9 * self.system.width
        chunk = min(max(tile, 1 << 16, (1 << 20) // ranks), self.dimension // ranks)
        buffers = 64 * chunk * min(ranks - 1, self.system.width)
        return int(8 * vectors * self.dimension) // ranks + buffers


class IsingEd(Ed):
    """The ground-state energy in the sector that is even under a global spin flip."""

    default_tolerance: ClassVar[float] = 1e-10
    operators: ClassVar[frozenset[Operator]] = SPIN_OPERATORS

    system: Ising

    def refusal(self) -> str | None:
        return super().refusal() or self.rings_only()

    @property
    def dimension(self) -> int:
        return 1 << self.system.sites - 1

    @property
    def amplitude(self) -> float:
        return self.system.field

    def seconds(self) -> float:
        return 3e-4 + 8e-9 * self.system.sites * self.dimension

    def memory(self, ranks: int = 1) -> int:
        return self._memory(8, ranks, tile=self.dimension >> 22)

    def solver(self, comm: Comm) -> Solver:
        if self.dimension <= DENSE_STATES:
            from solvers.ed.dense import DenseIsing

            return DenseIsing(self)
        from solvers.ed.ising import IsingSolver

        return IsingSolver(self, comm)


class FermionEd(Ed):
    """The ground state of a particle number, with its density and correlations."""

    default_tolerance: ClassVar[float] = 1e-7
    operators: ClassVar[frozenset[Operator]] = FERMION_OPERATORS
    measures: ClassVar[frozenset[str]] = frozenset({"wavefunction"})

    system: Fermions
    tolerance: float = Field(ge=1e-12, le=0.1)

    def refusal(self) -> str | None:
        return super().refusal() or self.rings_only()

    @property
    def dimension(self) -> int:
        return math.comb(self.system.sites, self.system.sectors[0])

    @property
    def amplitude(self) -> float:
        return self.system.hopping

    @property
    def columns(self) -> dict[str, Column]:
        return {**super().columns, **fermion_columns(self.system)}

    def seconds(self) -> float:
        effort = sum(1 if particles % 2 else 2 for particles in self.system.sectors)
        overhead = 3e-4 if self.dimension <= DENSE_STATES else 1e-3
        return effort * (overhead + 1.4e-8 * self.system.sites * self.dimension)

    def memory(self, ranks: int = 1) -> int:
        sites, sectors = self.system.sites, self.system.sectors
        half = (sites + 1) // 2
        half_states = sum(
            math.comb(half, k) for k in range(min(sectors[0], sites - sectors[0]) + 1)
        )
        gathered = 32 * self.dimension * self.wavefunction
        tile = 8 * math.comb(half, min(half // 2, sectors[0], sites - sectors[0]))
        return self._memory(16 * len(sectors), ranks, tile) + 64 * sites * half_states + gathered

    def solver(self, comm: Comm) -> Solver:
        from solvers.ed.fermions import FermionSolver

        return FermionSolver(self, comm)
