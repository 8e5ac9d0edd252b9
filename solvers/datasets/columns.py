"""The vocabulary of a dataset's rows."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from solvers.systems import Arrays, Fermions, LatticeSystem, System
from solvers.systems.observables import OBSERVABLES, defined_for


class Status(IntEnum):
    """What is known about one instance."""

    PENDING = 0
    DONE = 1
    DEGENERATE = 2
    """The ground state is not unique: only the energy and the gaps are defined."""
    NOT_CONVERGED = 3

    @property
    def word(self) -> str:
        return self.name.lower().replace("_", " ")


@dataclass(frozen=True)
class Column:
    """The shape and type of one label of one instance."""

    shape: tuple[int, ...] = ()
    dtype: str = "f8"
    of_state: bool = False
    """Whether the label depends on which ground state is taken, so a degenerate row lacks it."""
    diagnostic: bool = False
    """Whether it describes the calculation, and so is kept for a row that did not converge."""
    optional: bool = False
    """Whether a row that is done can lack it."""

    @property
    def blank(self) -> float:
        """The value that stands for "no label"."""
        return math.nan if np.dtype(self.dtype).kind == "f" else -1

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * np.dtype(self.dtype).itemsize


def blank_rows(columns: Mapping[str, Column], count: int) -> Arrays:
    """An array for each column and for ``status``, with every row pending."""
    labels = {name: np.full((count, *it.shape), it.blank, it.dtype) for name, it in columns.items()}
    return {**labels, "status": np.full(count, Status.PENDING, np.uint8)}


def fermion_columns(system: Fermions) -> dict[str, Column]:
    """The labels that every method gives for fermions, beside the energy."""
    return {
        "density": Column((system.sites,), of_state=True),
        "density_correlations": Column((system.sites, system.sites), of_state=True),
        "particles": Column(dtype="i4"),
    }


def observable_columns(system: System, names: Iterable[str]) -> dict[str, Column]:
    """Each observable and its error. A gap below its own error has no logarithm."""
    columns: dict[str, Column] = {}
    for name in names:
        assert isinstance(system, LatticeSystem)
        it = OBSERVABLES[name]
        column = Column(it.shape(system), of_state=it.of_state, optional=name == "log_gap")
        columns |= {name: column, f"{name}_error": column}
    return columns


def possible_columns(system: System) -> dict[str, Column]:
    """Every label that has a meaning of its own for a system."""
    return {
        "energy": Column(),
        "energy_error": Column(),
        **(fermion_columns(system) if isinstance(system, Fermions) else {}),
        **observable_columns(system, defined_for(system)),
        "wavefunction": Column((system.states,), of_state=True),
    }
