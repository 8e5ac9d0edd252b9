"""The contract between the driver and a way of solving instances."""

from __future__ import annotations

import json
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Self, TypeAlias

import numpy as np
from pydantic import Field, model_validator

from solvers.datasets.columns import Column, Status, blank_rows, fermion_columns, observable_columns
from solvers.datasets.hashing import fingerprints
from solvers.runtime.checkpoint import Checkpoint
from solvers.runtime.errors import QuenchedError
from solvers.runtime.mpi import Comm
from solvers.runtime.spec import Spec
from solvers.systems import Arrays, LatticeSystem, Operator, System
from solvers.systems.observables import OBSERVABLES
from solvers.systems.survey import Survey

__all__ = ["Batch", "Column", "Labels", "Method", "Solver", "Status", "fermion_columns"]

Labels: TypeAlias = Arrays
"""An array for each of a method's `measured_columns`, and ``status``, with one row per instance."""

_CHECKPOINT_VERSION = 2
"""Raised whenever a method changes what it saves, so that older checkpoints are passed over."""


@dataclass(frozen=True)
class Batch:
    """Instances to solve. All ranks of a group get the same batch."""

    inputs: Arrays
    """C-contiguous, finite float64 arrays of shape (instances, width). No field is negative."""
    rows: np.ndarray
    """The instances' numbers in their dataset."""
    seed: int = 0
    checkpoints: Path | None = None
    """A folder for unfinished instances, or None when nothing can be resumed."""
    causes: dict[int, str] = field(default_factory=dict)
    """What `explain` was told, by row."""

    def __len__(self) -> int:
        return len(self.rows)

    def explain(self, index: int, cause: str) -> None:
        """Say why instance `index` gets no label, and what would help. Users are shown it."""
        self.causes[int(self.rows[index])] = cause

    def seed_sequence(self, index: int) -> np.random.SeedSequence:
        """The randomness of the batch's instance `index`, whichever rank solves it."""
        content = fingerprints(
            {name: rows[index : index + 1] for name, rows in self.inputs.items()}
        )
        return np.random.SeedSequence([self.seed, int(self.rows[index]), int(content[0])])

    def checkpoint(self, index: int, method: Method) -> Checkpoint:
        """Where instance `index` may keep its state. The driver deletes it when the row is done.

        It belongs to this seed, row, inputs and settings. Only a method's limits may differ.
        """
        if self.checkpoints is None:
            return Checkpoint()
        settings = method.model_dump(mode="json", exclude={"system", *method.limits})
        settings["system"] = method.system.record()
        identity = [_CHECKPOINT_VERSION, method.name, settings, self.seed_sequence(index).entropy]
        return Checkpoint(self.checkpoints / f"row-{self.rows[index]}.npz", json.dumps(identity))

    def discard_checkpoints(self) -> None:
        if self.checkpoints:
            for row in self.rows:
                (self.checkpoints / f"row-{row}.npz").unlink(missing_ok=True)


Solver: TypeAlias = Callable[[Batch], Labels]
"""Collective over its communicator. Only the labels returned on its rank 0 are used."""


class Method(Spec):
    """A method with its settings, cheap to import and to build. A subclass's fields are options.

    One that cannot serve raises its `refusal` when it is built. Anything heavy is imported in
    `solver`. The options and their defaults are part of the identity of users' datasets, so a new
    option is either one of `limits`, or None by default.
    """

    name: ClassVar[str]
    default_tolerance: ClassVar[float]
    default_observable_tolerance: ClassVar[float] = 1e-7
    operators: ClassVar[frozenset[Operator]] = frozenset()
    """Those that a Hamiltonian may consist of."""
    measures: ClassVar[frozenset[str]] = frozenset()
    """The observables that its solver measures itself, and ``wavefunction`` if it gives that."""
    exact: ClassVar[bool] = False
    """Whether it makes no approximation but rounding, for which ``auto`` prefers it."""
    distributed: ClassVar[bool] = False
    """Whether several ranks can share one instance."""
    checkpoints: ClassVar[bool] = False
    """Whether an interrupted instance goes on from where it stopped."""
    limits: ClassVar[frozenset[str]] = frozenset()
    """Options that only bound the effort: they may change when a dataset is resumed."""

    system: System
    tolerance: float = Field(ge=1e-14, le=0.1)
    wavefunction: bool = False
    observe: tuple[str, ...] = ()
    observable_tolerance: float | None = Field(default=None, ge=1e-14, le=0.1)
    """The absolute error allowed to each observable. None if there are none."""
    surveyed: Any = Field(default=None, exclude=True, repr=False)
    """A `Survey` of the instances, which several methods can share."""

    @classmethod
    def applies(cls, system: System) -> bool:
        """Whether this class is the one that speaks for its method on such a system."""
        wanted: Any = cls.model_fields["system"].annotation
        return isinstance(system, wanted) and system.operators <= cls.operators

    @model_validator(mode="after")
    def _refuse(self) -> Self:
        if self.observe and self.observable_tolerance is None:
            self.__dict__["observable_tolerance"] = self.default_observable_tolerance
        if reason := self.refusal():
            raise QuenchedError(reason)
        return self

    def refusal(self) -> str | None:
        """Why it cannot give these labels for these instances, as a sentence; None if it can."""
        if self.wavefunction and "wavefunction" not in self.measures:
            return f"{self.name} gives no wave function for {self.system.kind}"
        if lacking := [name for name in self.observe if self._source(name) not in self.measures]:
            return f"{self.name} does not measure {', '.join(lacking)} for {self.system.kind}"
        return None

    def rings_only(self) -> str | None:
        """The refusal of a method that knows only the papers' rings."""
        assert isinstance(self.system, LatticeSystem)
        beyond = self.system.beyond_rings
        return beyond and f"{self.name} solves {self.system.kind} on plain rings, not with {beyond}"

    @cached_property
    def survey(self) -> Survey:
        """The instances of a lattice system: those given, or else all that could be drawn."""
        assert isinstance(self.system, LatticeSystem)
        return self.surveyed or Survey(self.system)

    def _source(self, name: str) -> str:
        derivation = OBSERVABLES[name].derived(self.system)
        return derivation.source if derivation and name not in self.measures else name

    @property
    def measured(self) -> tuple[str, ...]:
        """The observables that the solver must give. The others in `observe` follow from them."""
        return tuple(dict.fromkeys(map(self._source, self.observe)))

    @property
    def measurement_tolerance(self) -> float:
        """The absolute error allowed to each of `measured`."""
        derived = [
            OBSERVABLES[name].derivation for name in self.observe if name not in self.measures
        ]
        growth = max((it.amplification for it in derived if it), default=1.0)
        return (self.observable_tolerance or self.default_observable_tolerance) / growth

    @property
    def columns(self) -> dict[str, Column]:
        """The labels that are stored for one instance."""
        columns = {"energy": Column(), "energy_error": Column()}
        columns |= observable_columns(self.system, self.observe)
        if "gap" in self.observe:
            columns["gap_resolved"] = Column(dtype="i1")
        if self.wavefunction:
            columns["wavefunction"] = Column((self.system.states,), of_state=True)
        return columns

    @property
    def measured_columns(self) -> dict[str, Column]:
        """The labels that the solver gives for one instance."""
        derived = {*observable_columns(self.system, self.observe), "gap_resolved"}
        own = {name: column for name, column in self.columns.items() if name not in derived}
        return {**own, **observable_columns(self.system, self.measured)}

    @property
    def options(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude=set(Method.model_fields), exclude_none=True)

    def blank_labels(self, count: int) -> Labels:
        """Labels for a solver to fill in, with every row pending."""
        return blank_rows(self.measured_columns, count)

    @abstractmethod
    def seconds(self) -> float:
        """Estimated core-seconds for one instance."""

    @abstractmethod
    def memory(self, ranks: int = 1) -> int:
        """Estimated bytes of working arrays on each of `ranks` ranks that share an instance."""

    @abstractmethod
    def solver(self, comm: Comm) -> Solver:
        """Do the work that all instances share, and return the function that solves a batch.

        The driver blanks what a row's status leaves undefined, so a solver need not.
        """
