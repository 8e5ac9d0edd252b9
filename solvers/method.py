"""The contract between the driver and a way of solving instances."""

from __future__ import annotations

import json
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, TypeAlias

import numpy as np
from pydantic import Field

from solvers.datasets.columns import Column, Status, fermion_columns
from solvers.datasets.hashing import fingerprints
from solvers.runtime.checkpoint import Checkpoint
from solvers.runtime.mpi import Comm
from solvers.runtime.spec import Spec
from solvers.systems import Arrays, System

__all__ = ["Batch", "Column", "Labels", "Method", "Solver", "Status", "fermion_columns"]

Labels: TypeAlias = Arrays
"""An array for each of a method's columns, and ``status``, with one row per instance."""

_CHECKPOINT_VERSION = 2
"""Raised whenever a method changes what it saves, so that older checkpoints are passed over."""


@dataclass(frozen=True)
class Batch:
    """Instances to solve. All ranks of a group get the same batch."""

    inputs: Arrays
    """C-contiguous, finite float64 arrays of shape (instances, width)."""
    rows: np.ndarray
    """The instances' numbers in their dataset."""
    seed: int = 0
    checkpoints: Path | None = None
    """A folder for unfinished instances, or None when nothing can be resumed."""

    def __len__(self) -> int:
        return len(self.rows)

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
        settings = method.model_dump(mode="json", exclude=set(method.limits))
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

    Validators refuse what the method cannot do. Anything heavy is imported in `solver`.
    """

    name: ClassVar[str]
    default_tolerance: ClassVar[float]
    distributed: ClassVar[bool] = False
    """Whether several ranks can share one instance."""
    checkpoints: ClassVar[bool] = False
    """Whether an interrupted instance goes on from where it stopped."""
    limits: ClassVar[frozenset[str]] = frozenset()
    """Options that only bound the effort: they may change when a dataset is resumed."""

    system: System
    tolerance: float = Field(ge=1e-14, le=0.1)
    wavefunction: bool = False

    @property
    def columns(self) -> dict[str, Column]:
        """The labels of one instance."""
        return {"energy": Column(), "energy_error": Column()}

    @property
    def options(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude=set(Method.model_fields))

    def blank_labels(self, count: int) -> Labels:
        """Labels for a solver to fill in, with every row pending."""
        labels = {
            name: np.full((count, *column.shape), column.blank, column.dtype)
            for name, column in self.columns.items()
        }
        return {**labels, "status": np.full(count, Status.PENDING, np.uint8)}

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
