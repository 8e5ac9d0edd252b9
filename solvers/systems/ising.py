"""The transverse-field Ising ring with random couplings."""

from __future__ import annotations

from typing import ClassVar, Self

import numpy as np
from pydantic import Field, model_validator

from solvers.runtime.errors import QuenchedError
from solvers.systems.base import MOST_COLUMNS, Arrays, System
from solvers.systems.stream import Stream

_SETUPS: dict[int, tuple[float, int | None, tuple[float, float]]] = {
    1: (0.5, None, (-1, 1)),
    2: (0.36792, None, (0, 1)),
    3: (1.0, 2, (0, 1)),
    4: (1.0, 10, (0, 1)),
    5: (1.0, 10, (-1, 1)),
}


class Ising(System):
    """H = −Σ J_j Z_j Z_{j+1} − Σ J'_j Z_j Z_{j+d} − Γ Σ X_j, with Pauli matrices, on a ring.

    Γ is `field` and d is `far_range`. The inputs `couplings` (J) and, with a far range,
    `far_couplings` (J') have shape (instances, sites) and are uniform in `coupling_range`.

    >>> Ising(sites=15, field=1.0, far_range=2).draw(seed=0, start=0, stop=4)["couplings"].shape
    (4, 15)
    """

    kind: ClassVar[str] = "ising"
    conventions: ClassVar[str] = (
        "H = -sum J_j Z_j Z_{j+1} - sum J'_j Z_j Z_{j+d} - field sum X_j; Pauli matrices; periodic"
    )

    sites: int = Field(ge=3, le=MOST_COLUMNS)
    field: float = Field(gt=0)
    far_range: int | None = Field(default=None, ge=2, le=MOST_COLUMNS)
    coupling_range: tuple[float, float] = (0.0, 1.0)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.far_range and self.far_range % self.sites == 0:
            raise ValueError(
                f"far_range {self.far_range} is a multiple of the {self.sites} sites, "
                "so each spin would couple to itself"
            )
        if not 0 <= self.coupling_range[1] - self.coupling_range[0] < np.inf:
            raise ValueError(
                f"coupling_range {self.coupling_range} must go from low to high, by a finite step"
            )
        return self

    @classmethod
    def setup(cls, number: int, sites: int) -> Self:
        """One of the five setups of Saraceni, Cantori and Pilati (2020)."""
        if number not in _SETUPS:
            raise QuenchedError(f"the Ising setups are numbered 1 to 5, not {number!r}")
        field, far_range, coupling_range = _SETUPS[number]
        return cls(sites=sites, field=field, far_range=far_range, coupling_range=coupling_range)

    @property
    def input_names(self) -> tuple[str, ...]:
        return ("couplings", "far_couplings") if self.far_range else ("couplings",)

    @property
    def bonds(self) -> np.ndarray:
        """The two sites of every bond, shape (bonds, 2), near bonds first. Pairs can repeat."""
        site = np.arange(self.sites)
        steps = (1, self.far_range) if self.far_range else (1,)
        return np.concatenate([np.c_[site, (site + step) % self.sites] for step in steps])

    def bond_couplings(self, inputs: Arrays) -> np.ndarray:
        """The coupling of each of `bonds`, shape (instances, bonds)."""
        return np.concatenate([inputs[name] for name in self.input_names], axis=-1)

    def _draw(self, stream: Stream, start: int, stop: int) -> Arrays:
        low, high = self.coupling_range
        return {
            name: low + (high - low) * stream.uniform(name, start, stop, self.sites)
            for name in self.input_names
        }
