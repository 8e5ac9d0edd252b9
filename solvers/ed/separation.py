"""A low level with its errors, and how to tell it from levels that lie very close."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from scipy.linalg.blas import daxpy

from solvers.method import Status

Image: TypeAlias = Callable[[np.ndarray, float], tuple[np.ndarray, float]]
"""Takes a unit vector x and an energy. Gives (H − energy)·x, and a bound on its rounding error."""
Dot: TypeAlias = Callable[[np.ndarray, np.ndarray], float]

_CANCELLATION = 1e-6
"""What a difference of squares can be trusted to, as a share of their roots."""


@dataclass(frozen=True)
class Level:
    """The lowest level of a sector. Its energy stands unless it has not converged."""

    status: Status
    energy: float = math.nan
    error: float = math.inf
    angle: float = math.inf
    """A bound on the angle between the computed state and the true one."""
    gap: float = 0.0
    """A lower bound on the distance to the next level."""


def add_multiple(vector: np.ndarray, factor: float, other: np.ndarray) -> None:
    """``vector += factor * other`` without a temporary."""
    if len(vector):
        daxpy(other, vector, a=factor)


class CloseLevels:
    """H among orthonormal vectors that are nearly eigenvectors, and nearly of one energy.

    Diagonalising it takes out their residuals towards each other. What remains turns the lowest
    state by r/gap to the first level *outside*, and moves the levels by r²/gap.
    """

    def __init__(self, energy: float, image: Image, dot: Dot) -> None:
        self._energy, self._image, self._dot = energy, image, dot
        self.members: list[np.ndarray] = []
        self.rounding = 0.0
        self._left: list[float] = []
        """The norm of each member's image, outside of itself and the members before it."""
        self._projected = np.zeros((0, 0))
        self._levels, self._mixing = np.linalg.eigh(self._projected)

    def add(self, *vectors: np.ndarray) -> None:
        for vector in vectors:
            self.members.append(vector)
            image, rounding = self._image(vector, self._energy)
            row = [self._dot(member, image) for member in self.members]
            for overlap, member in zip(row, self.members, strict=True):
                add_multiple(image, -overlap, member)
            self._left.append(math.sqrt(self._dot(image, image)))
            rounding += 8 * sys.float_info.epsilon * math.hypot(*row)
            self.rounding = max(self.rounding, rounding)
            self._projected = np.pad(self._projected, (0, 1))
            self._projected[-1] = row
        self._levels, self._mixing = np.linalg.eigh(self._projected, "L")

    @property
    def residual(self) -> float:
        """The norm of the part of H·members that lies outside of them all."""
        taken_up = np.linalg.norm(np.tril(self._projected, -1), axis=0)
        outside = (np.array(self._left) + 2 * self.rounding) ** 2 - taken_up**2
        return math.sqrt((np.maximum(outside, 0) + (_CANCELLATION * taken_up) ** 2).sum())

    @property
    def lowest(self) -> float:
        return self._energy + self._levels[0]

    @property
    def split(self) -> float:
        """The distance between the two lowest levels."""
        return self._levels[1] - self._levels[0]

    def level(self, gap: float) -> Level:
        """The lowest level, given how far above it the first one outside lies."""
        if not gap > 0 < self.split:
            return Level(Status.DEGENERATE, self.lowest, self.residual)
        shift = self.residual**2 / gap + self.rounding
        angle = self.residual / gap + shift / self.split
        return Level(Status.DONE, self.lowest, shift, angle, min(gap, self.split - 2 * shift))

    def state(self) -> np.ndarray:
        state = np.zeros_like(self.members[0])
        for share, member in zip(self._mixing[:, 0], self.members, strict=True):
            add_multiple(state, share, member)
        return state
