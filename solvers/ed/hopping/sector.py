"""What is asked of one particle number, and what it answers."""

from __future__ import annotations

import math
from dataclasses import dataclass, fields
from typing import NamedTuple

import numpy as np

from solvers.ed.separation import Level
from solvers.operators.rounding import Precision
from solvers.systems.charged import Particles


@dataclass(frozen=True)
class Instance:
    """H = −Σ t (a†a + h.c.) + Σ u nn + Σ costs[n_i, i] + constant, over distinct pairs of sites.

    No cost is negative, and the cheapest filling has none. Low states then have small diagonal
    elements, which deep wells and offsets cannot round away.
    """

    hoppings: np.ndarray
    interactions: np.ndarray
    costs: np.ndarray
    constant: float
    kinetic: float
    """Σ |t|, or where nothing hops a stand-in that sets the scale."""
    cancelling: float
    """The size of the terms that cancel each other in a low diagonal element."""

    @classmethod
    def of(cls, terms: Particles, particles: int, spins: bool) -> Instance:
        ordered = np.sort(terms.potential)
        relative = terms.potential - ordered[max(particles - 1, 0)]
        costs = np.maximum(np.array([-relative, relative]), 0)
        pairing = float(abs(terms.interactions).sum())
        return cls(
            terms.hoppings,
            terms.interactions,
            costs,
            terms.constant + math.fsum(ordered[:particles].tolist()),
            float(abs(terms.hoppings).sum() or pairing or costs.max() or 1),
            # A spin's Z_i Z_j is made of four such terms.
            cancelling=pairing / 2 * spins,
        )

    def in_units(self, unit: float) -> Instance:
        return Instance(*(getattr(self, it.name) / unit for it in fields(self)))

    def rounding(self, energy: float) -> float:
        return Precision(self.kinetic).rounding(abs(energy) + self.cancelling)

    def degenerate_gap(self, energy: float) -> float:
        return Precision(self.kinetic).degenerate_gap(abs(energy) + self.cancelling)


@dataclass(frozen=True)
class Request:
    angle: float | None = None
    """By how much the state may be off. None if no label needs it."""
    gap_error: float | None = None
    """None if the gap is not wanted."""
    tolerance: float | None = None
    """Of the energy, relative to it. None if the angle alone decides."""
    pairs: bool = False
    hops: bool = False
    whole: bool = False
    """Which of the fields of `State` are wanted."""


class State(NamedTuple):
    pairs: np.ndarray | None
    """⟨n_i n_j⟩ of all sites."""
    hops: np.ndarray | None
    """⟨a†_i a_j + h.c.⟩ of the pairs."""
    whole: np.ndarray | None
    """The wave function, on the first rank only."""


class Solution(NamedTuple):
    level: Level
    gap: tuple[float, float] = (math.nan, math.inf)
    """With its error."""
    state: State | None = None
