"""The settings and costs of DMRG."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterable, Mapping
from typing import ClassVar, Self

from pydantic import Field, model_validator

from solvers.dmrg.order import cuts, folded_order
from solvers.method import Column, Labels, Method, Solver, fermion_columns
from solvers.runtime.mpi import Comm
from solvers.systems import FERMION_OPERATORS, SPIN_OPERATORS, Fermions, Ising, Operator

_MOST_SITES = 500
_MOST_DROPLET_SITES = 100
_SMALL_BYTES = 20 << 20


class Dmrg(Method):
    """What the two systems share."""

    name: ClassVar[str] = "dmrg"
    default_observable_tolerance: ClassVar[float] = 1e-5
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
    def first_states(self) -> int:
        """How many low states the first sweep follows."""
        return 4

    @property
    @abstractmethod
    def breadth(self) -> int:
        """How many states of each charge the blocks start with."""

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
    operators: ClassVar[frozenset[Operator]] = SPIN_OPERATORS
    checkpoints: ClassVar[bool] = True

    system: Ising
    tolerance: float = Field(ge=1e-11, le=0.1)

    def refusal(self) -> str | None:
        return super().refusal() or self.rings_only()

    @property
    def cut(self) -> int:
        """The most bonds that cross one link of the chain."""
        bonds = self.system.bonds
        return int(cuts(folded_order(self.system.sites, bonds), bonds).max())

    @property
    def breadth(self) -> int:
        """Enough, within reason, for every arrangement of the spins along a cut."""
        return min(max(1 << self.cut - 1, 16), 128)

    def seconds(self) -> float:
        once = self.system.sites * (6e-3 + 3.3e-10 * self.cut * self._states() ** 3)
        return once * (3 if self.survey.frustrated else 1)

    def memory(self, ranks: int = 1) -> int:
        states = max(1.2 * self._states(), 2 * self.breadth)
        return _SMALL_BYTES + int(1.5 * (self.cut + 3) * self.system.sites * states**2)

    def _states(self) -> float:
        """The usual bond dimension, fitted at a field of 1, where it is large."""
        usual = 25 * (self.cut / 2) ** 1.75 * (self.default_tolerance / self.tolerance) ** 0.2
        return min(usual, self.max_bond_dimension, 2 ** (self.system.sites // 2))

    def solver(self, comm: Comm) -> Solver:
        from solvers.dmrg.ising import IsingSolver

        return IsingSolver(self)


class FermionDmrg(Dmrg):
    """The ground state of a particle number, with its density and correlations."""

    default_tolerance: ClassVar[float] = 1e-5
    operators: ClassVar[frozenset[Operator]] = FERMION_OPERATORS

    system: Fermions
    tolerance: float = Field(ge=1e-8, le=0.1)

    def refusal(self) -> str | None:
        return super().refusal() or self.rings_only()

    @model_validator(mode="after")
    def _check_droplet(self) -> Self:
        if self.first_states > 4 + _MOST_DROPLET_SITES:
            raise ValueError(
                f"with an interaction below −1.5 hoppings dmrg takes at most "
                f"{_MOST_DROPLET_SITES} sites, not {self.system.sites}"
            )
        return self

    @property
    def first_states(self) -> int:
        """Attraction binds a droplet that no sweep can move, so each place for it is followed."""
        system = self.system
        return 4 + system.sites * (system.interaction < -1.5 * system.hopping)

    @property
    def breadth(self) -> int:
        return 3 * self.first_states

    @property
    def columns(self) -> dict[str, Column]:
        estimate = {"correlation_error": Column(of_state=True, diagnostic=True)}
        return {**super().columns, **fermion_columns(self.system), **estimate}

    def seconds(self) -> float:
        per_site = 4e-3 + 6.5e-10 * self._states() ** 3
        return self.system.sites * per_site * self.first_states / 4

    def memory(self, ranks: int = 1) -> int:
        per_entry = 8 * self.system.sites + 100 * self.first_states
        return _SMALL_BYTES + int(per_entry * (1.6 * self._states()) ** 2)

    def _states(self) -> float:
        """The usual bond dimension, fitted on the half-filled metal, where it is largest."""
        usual = 7 * self.system.sites * (self.default_tolerance / self.tolerance) ** 0.27
        return min(usual, self.max_bond_dimension, 2 ** (self.system.sites // 2))

    def solver(self, comm: Comm) -> Solver:
        from solvers.dmrg.fermions import FermionSolver

        return FermionSolver(self)
