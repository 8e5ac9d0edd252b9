"""What exact diagonalisation can do for each system, and at what cost."""

from __future__ import annotations

import math
from functools import cached_property
from typing import ClassVar

from pydantic import Field

from solvers.ed.ising.clusters import connected_sites
from solvers.ed.settings import DENSE_STATES, GAPS, Ed
from solvers.method import Column, Solver, fermion_columns
from solvers.runtime.mpi import Comm
from solvers.systems import FERMION_OPERATORS, SPIN_OPERATORS, Fermions, LatticeSystem, Operator

_MOST_SITES = 62
"""Basis states are signed 64-bit integers."""


def _too_many_sites(sites: int) -> str | None:
    if sites <= _MOST_SITES:
        return None
    return f"ed takes at most {_MOST_SITES} sites, not {sites}: use another --method"


def _vector_bytes(
    method: Ed, dimension: int, sites: int, vectors: float, ranks: int, tile: int
) -> int:
    """Beside its part of each vector, a rank has buffers of a chunk for each partner."""
    if dimension <= DENSE_STATES:
        return 1 << 20
    if method.assembled:  # a Krylov subspace, the matrix, and the lists it is built from
        vectors += 20 + 9 * sites
    chunk = min(max(tile, 1 << 16, (1 << 20) // ranks), dimension // ranks)
    buffers = 64 * chunk * min(ranks - 1, sites)
    return int(8 * vectors * dimension) // ranks + buffers


class IsingEd(Ed):
    """The ground state and the gaps of Ising spins, one connected cluster at a time."""

    default_tolerance: ClassVar[float] = 1e-10
    operators: ClassVar[frozenset[Operator]] = SPIN_OPERATORS
    measures: ClassVar[frozenset[str]] = GAPS | {
        *("x_magnetisation", "z_magnetisation", "zz_correlations", "entanglement", "wavefunction")
    }

    system: LatticeSystem

    def refusal(self) -> str | None:
        sites = self.system.sites if self.wavefunction else max(self._clusters)
        return super().refusal() or _too_many_sites(sites)

    @cached_property
    def _clusters(self) -> list[int]:
        """The sizes of the clusters that the instances' bonds leave, taken together."""
        bonds, system = self.survey.bonds, self.system
        if len(bonds) == len(system.bonds) and system.lattice.shape != "graph":
            return [system.sites]
        return [len(sites) for sites in connected_sites(system.sites, bonds)]

    @property
    def _spins(self) -> list[int]:
        """A z field takes one more spin."""
        biased = Operator.Z in self.survey.operators
        return [sites + biased for sites in self._clusters]

    def seconds(self) -> float:
        measured = set(self.measured)
        effort = 1 + bool(measured or self.wavefunction) + 4 * len(measured & GAPS)
        seconds = sum(effort * (3e-4 + 4e-9 * spins * 2**spins) for spins in self._spins)
        if "entanglement" in measured:
            seconds += 2e-11 * 8 ** (max(self._spins) // 2)
        return seconds

    def memory(self, ranks: int = 1) -> int:
        spins = max(self._spins)
        dimension, vectors = 1 << spins - 1, 8
        if self.measured or self.wavefunction:
            vectors = 18 if GAPS.intersection(self.measured) else 16
        gathered = 32 * dimension * ("entanglement" in self.measured)
        if self.wavefunction:
            gathered += 40 * self.system.states
        return _vector_bytes(self, dimension, spins, vectors, ranks, dimension >> 22) + gathered

    def solver(self, comm: Comm) -> Solver:
        from solvers.ed.ising.solver import IsingSolver

        return IsingSolver(self, self.system, max(self._spins), comm)


class FermionEd(Ed):
    """The ground state of a particle number, with its density and correlations."""

    default_tolerance: ClassVar[float] = 1e-7
    operators: ClassVar[frozenset[Operator]] = FERMION_OPERATORS
    measures: ClassVar[frozenset[str]] = frozenset({"wavefunction"})

    system: Fermions
    tolerance: float = Field(ge=1e-12, le=0.1)

    def refusal(self) -> str | None:
        if reason := super().refusal() or self.rings_only() or _too_many_sites(self.system.sites):
            return reason
        if not 1e-100 <= self.system.hopping <= 1e100:
            return f"ed needs a hopping within 1e±100, not {self.system.hopping}"
        return None

    @property
    def columns(self) -> dict[str, Column]:
        return {**super().columns, **fermion_columns(self.system)}

    def seconds(self) -> float:
        system = self.system
        effort = sum(1 if particles % 2 else 2 for particles in system.sectors)
        overhead = 3e-4 if system.states <= DENSE_STATES else 1e-3
        return effort * (overhead + 1.4e-8 * system.sites * system.states)

    def memory(self, ranks: int = 1) -> int:
        sites, sectors, dimension = self.system.sites, self.system.sectors, self.system.states
        half = (sites + 1) // 2
        half_states = sum(
            math.comb(half, k) for k in range(min(sectors[0], sites - sectors[0]) + 1)
        )
        gathered = 32 * dimension * self.wavefunction
        tile = 8 * math.comb(half, min(half // 2, sectors[0], sites - sectors[0]))
        vectors = _vector_bytes(self, dimension, sites, 16 * len(sectors), ranks, tile)
        return vectors + 64 * sites * half_states + gathered

    def solver(self, comm: Comm) -> Solver:
        from solvers.ed.fermions.solver import FermionSolver

        return FermionSolver(self, self.system, comm)
