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
from solvers.systems import (
    EXCHANGE_OPERATORS,
    FERMION_OPERATORS,
    SPIN_OPERATORS,
    ChargedSystem,
    Fermions,
    Heisenberg,
    LatticeSystem,
    Operator,
)

_MOST_SITES = 62
"""Basis states are signed 64-bit integers."""
_OF_ANY_CHARGE = frozenset({"gap", "bond_correlations", "entanglement", "wavefunction"})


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


class HoppingEd(Ed):
    """The ground state of a conserved charge."""

    system: ChargedSystem
    tolerance: float = Field(ge=1e-12, le=0.1)

    def refusal(self) -> str | None:
        return super().refusal() or _too_many_sites(self.system.sites)

    @property
    def _flip(self) -> bool:
        """Whether the spin flip maps the sector and H to themselves."""
        system = self.system
        halved = not system.fermionic and 2 * system.sectors[0] == system.sites
        return halved and Operator.Z not in self.survey.operators

    @property
    def _needs_state(self) -> bool:
        return self.system.fermionic or self.wavefunction or not GAPS.issuperset(self.measured)

    def seconds(self) -> float:
        system, gap = self.system, "gap" in self.measured
        if system.states <= DENSE_STATES:
            return 3e-4 * len(system.sectors)
        pairs = min(len(system.bonds), math.comb(system.sites, 2))
        effort: float
        if system.fermionic and system.lattice.shape == "ring":
            effort = sum(1 if particles % 2 else 2 for particles in system.sectors) + 2 * gap
        elif self.survey.sign_free:
            effort = (0.4 + 0.3 * self._needs_state) / (1 + self._flip) + 2 * gap
        else:
            effort = 1 + self._flip + 2 * gap
        seconds = effort * (1e-3 + 1.4e-8 * pairs * system.states)
        return seconds + 4e-11 * system.states**1.5 * ("entanglement" in self.measured)

    def memory(self, ranks: int = 1) -> int:
        system, fewer = (
            self.system,
            min(self.system.sectors[0], self.system.sites - self.system.sectors[0]),
        )
        half = (system.sites + 1) // 2
        half_states = sum(math.comb(half, k) for k in range(min(fewer, half) + 1))
        tile = 16 * math.comb(half, min(half // 2, fewer))
        one_pass = self.survey.sign_free and "gap" not in self.measured
        vectors = 16 if one_pass or system.lattice.shape == "ring" else 20
        dimension = system.states // (1 + (self._flip and system.states > DENSE_STATES))
        vectors *= len(system.sectors)
        held = _vector_bytes(self, dimension, system.sites, vectors, ranks, tile)
        gathered = 48 * system.states * (self.wavefunction or "entanglement" in self.measured)
        return held + 64 * min(len(system.bonds), system.sites**2) * half_states + gathered

    def solver(self, comm: Comm) -> Solver:
        from solvers.ed.hopping.solver import HoppingSolver

        return HoppingSolver(self, self.system, self._flip, comm)


class HeisenbergEd(HoppingEd):
    default_tolerance: ClassVar[float] = 1e-10
    operators: ClassVar[frozenset[Operator]] = EXCHANGE_OPERATORS
    measures: ClassVar[frozenset[str]] = _OF_ANY_CHARGE | {"z_magnetisation", "zz_correlations"}

    system: Heisenberg


class FermionEd(HoppingEd):
    default_tolerance: ClassVar[float] = 1e-7
    operators: ClassVar[frozenset[Operator]] = FERMION_OPERATORS
    measures: ClassVar[frozenset[str]] = _OF_ANY_CHARGE

    system: Fermions

    @property
    def columns(self) -> dict[str, Column]:
        return {**super().columns, **fermion_columns(self.system)}
