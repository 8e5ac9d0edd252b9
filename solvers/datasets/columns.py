"""The vocabulary of a dataset's rows."""

from __future__ import annotations

import math
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from solvers.systems import Fermions


class Status(IntEnum):
    """What is known about one instance."""

    PENDING = 0
    DONE = 1
    DEGENERATE = 2
    """The ground state is not unique: only the energy is defined."""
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

    @property
    def blank(self) -> float:
        """The value that stands for "no label"."""
        return math.nan if np.dtype(self.dtype).kind == "f" else -1

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * np.dtype(self.dtype).itemsize


def fermion_columns(system: Fermions) -> dict[str, Column]:
    """The labels that every method gives for fermions, beside the energy."""
    return {
        "density": Column((system.sites,), of_state=True),
        "density_correlations": Column((system.sites, system.sites), of_state=True),
        "particles": Column(dtype="i4"),
    }
