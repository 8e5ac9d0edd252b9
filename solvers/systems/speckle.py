"""One particle in an optical speckle potential."""

from __future__ import annotations

import math
from typing import Any, ClassVar, Self

import numpy as np
from pydantic import Field, model_validator

from solvers.runtime.errors import QuenchedError
from solvers.systems.base import MOST_COLUMNS, Arrays, System
from solvers.systems.stream import Stream

POINTS_PER_LENGTH = 51.2
_SAME_GRID = 0.005
"""Rounding to whole points changes the standard spacing by less than this, from a length of 2."""


class Speckle(System):
    """H = −d²/dx² + V(x) on a ring, in units of the correlation length and energy.

    The input `potential` has shape (instances, points). It is the squared modulus of a complex
    Gaussian field with the modes −L/2 ≤ m < L/2, scaled so that each instance has the mean
    `intensity`. Either of `length` and `points` follows from the other at 51.2 points per length.

    >>> Speckle(length=20).points
    1024
    """

    kind: ClassVar[str] = "speckle"
    width_field: ClassVar[str] = "points"
    conventions: ClassVar[str] = (
        "H = -d2/dx2 + V(x); 11-point stencil; periodic; units of the correlation length and "
        "energy; wavefunction: squares sum to 1, sum is positive"
    )

    length: float = Field(
        default=0.0, gt=0, le=MOST_COLUMNS, description="L in correlation lengths."
    )
    points: int = Field(
        default=0, ge=11, le=MOST_COLUMNS, description="Grid points.  [default: 51.2 L]"
    )
    intensity: float = Field(default=5.0, ge=0, description="The mean of V.")

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if not self.length and not self.points:
            raise ValueError("give a length")
        self.__dict__["length"] = self.length or self.points / POINTS_PER_LENGTH
        self.__dict__["points"] = self.points or round(self.length * POINTS_PER_LENGTH)
        if not 11 <= self.points <= MOST_COLUMNS:
            raise ValueError(
                f"length {self.length} gives {self.points} points, not 11 to {MOST_COLUMNS}"
            )
        return self

    @property
    def size(self) -> int | float:
        return int(self.length) if self.length.is_integer() else self.length

    @property
    def spacing(self) -> float:
        return self.length / self.points

    @property
    def physics(self) -> dict[str, Any]:
        physics = super().physics
        del physics["length"]
        return physics

    def points_at(self, spacing: float) -> int:
        """The points of this ring on another's grid: its own, if they differ by rounding only."""
        if abs(self.spacing / spacing - 1) < _SAME_GRID:
            return self.points
        return max(11, round(self.length / spacing))

    def resized(self, width: int) -> Self:
        length = self.length * width / self.points
        # A length such as 7 has the standard grid only to the nearest point, which must not grow.
        if width != self.points and self.points == round(self.length * POINTS_PER_LENGTH):
            length = width / POINTS_PER_LENGTH
        return type(self)(**{**self.model_dump(), "points": width, "length": length})

    def _draw(self, stream: Stream, start: int, stop: int) -> Arrays:
        modes = math.ceil(self.length / 2) + math.floor(self.length / 2)
        if 2 * modes > self.points:
            raise QuenchedError(
                f"speckle of length {self.size} needs at least {2 * modes} points, "
                f"not {self.points}"
            )
        uniform = stream.uniform("field", start, stop, 2 * modes)
        power, phase = -np.log1p(-uniform[:, :modes]), 2 * np.pi * uniform[:, modes:]
        # By Parseval this sets the mean. Moving all modes by one offset leaves |field| as it is.
        power *= self.intensity / power.sum(axis=1, keepdims=True)
        field = np.fft.ifft(np.sqrt(power) * np.exp(1j * phase), self.points, norm="forward")
        return {"potential": field.real**2 + field.imag**2}
