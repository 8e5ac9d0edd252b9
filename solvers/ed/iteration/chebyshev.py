"""The polynomial that is smallest on an interval among those that are one at zero."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np


@dataclass(frozen=True)
class Interval:
    """The part of the spectrum of A = 1 − weight·T that a polynomial p(A) damps."""

    bottom: float
    top: float

    def _growth(self, point: float) -> float:
        return math.acosh((self.top + self.bottom - 2 * point) / (self.top - self.bottom))

    def damping(self, degree: int, point: float | None = None) -> float:
        """p at a point below the interval or, by default, its largest value on the interval."""
        height = 1.0 if point is None else math.cosh(degree * self._growth(point))
        return height / math.cosh(degree * self._growth(0.0))

    def degree(self, damping: float) -> int:
        """The least odd degree that reaches a damping.

        With an odd one (1 − p(A))/A stays positive even if the spectrum passes the top.
        """
        return math.ceil(math.acosh(max(1 / damping, 1.0)) / self._growth(0.0)) | 1

    def point(self, degree: int, damping: float) -> float:
        """Where p has the value `damping`, or the bottom if that is within its bound there."""
        growth = math.acosh(max(damping / self.damping(degree), 1.0)) / degree
        return (self.top + self.bottom - math.cosh(growth) * (self.top - self.bottom)) / 2

    def steps(self, degree: int) -> np.ndarray:
        """The recurrence for `Share.relax` that applies p(A), or with a source solves A z = s."""
        return _steps(self.bottom, self.top, degree)

    def alternating_steps(self, degree: int, from_zero: bool) -> np.ndarray:
        """The same for `TwoColours.relax`, whose interval is symmetric about one."""
        return _alternating_steps(self.bottom, degree, from_zero)


@lru_cache(maxsize=1024)
def _alternating_steps(bottom: float, degree: int, from_zero: bool) -> np.ndarray:
    """One colour gets the next even degree, and a last step fits the other to it.

    Only that colour of the start vector counts, so a first step folds the other into it.
    """
    steps = _steps(bottom, 2 - bottom, degree + degree % 2) * (1, 0, 1)
    return np.concatenate([[(0.5, 0, 0.5)], steps, [(0, 0, 1)]])[int(from_zero) :]


@lru_cache(maxsize=1024)
def _steps(bottom: float, top: float, degree: int) -> np.ndarray:
    centre, radius = (top + bottom) / 2, (top - bottom) / (top + bottom)
    momenta = [2.0]
    for _ in range(degree - 1):
        momenta.append(1 / (1 - radius**2 * momenta[-1] / 4))
    momenta[0] = 1.0
    return np.array([(1 - each, each - each / centre, each / centre) for each in momenta])
