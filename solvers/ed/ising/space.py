"""What it takes to diagonalise clusters of one size, whether by LAPACK or by iteration."""

from __future__ import annotations

import math
import sys
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from solvers.ed.ising.clusters import Cluster
from solvers.ed.separation import Level

_HALF_MANTISSA = 26


class Value(NamedTuple):
    value: float
    error: float


UNMEASURED = Value(math.inf, 0.0)
"""A gap that does not exist, was not asked for, or is known not to be the least."""


@dataclass(frozen=True)
class Request:
    tolerance: float
    """Of the energy, relative."""
    angle: float | None
    """How far the state may be off. None if it is not needed."""
    gap_error: float
    odd_gap: bool
    even_gap: bool
    """If false, and `odd_gap` is true, it is still measured where it is the lesser."""


class Solution(NamedTuple):
    level: Level
    state: np.ndarray = np.empty(0)
    """This rank's part. It lasts until the next solve."""
    even_gap: Value = UNMEASURED
    odd_gap: Value = UNMEASURED


class Space(ABC):
    """All methods are collective."""

    low = 0
    """The basis state at which this rank's part of a vector begins."""

    @abstractmethod
    def energy(self, cluster: Cluster, tolerance: float) -> Level:
        """The ground-state energy alone."""

    @abstractmethod
    def solve(self, cluster: Cluster, request: Request) -> Solution: ...

    @abstractmethod
    def product(self, cluster: Cluster, shift: float, vector: np.ndarray) -> np.ndarray:
        """(H − shift)·vector, with no rounding but that of sums and products of these numbers."""

    @abstractmethod
    def transverse(self, state: np.ndarray) -> np.ndarray:
        """⟨X_j⟩ for each spin."""

    def total(self, value: Any) -> Any:
        """The sum over the ranks that share a vector."""
        return value

    def gather(self, state: np.ndarray) -> np.ndarray | None:
        """The whole vector on the first rank. The others may get None."""
        return state

    def precise_product(
        self, cluster: Cluster, shifts: tuple[float, ...], vector: np.ndarray
    ) -> tuple[np.ndarray, float]:
        """(H − Σ shifts)·vector for a unit vector, and its error: 1e-6 or less of the usual one.

        Both H and the vector are split into a head of half the digits and a tail. The product of
        the heads is exact, and the other products are small.
        """
        head_terms, tail_terms = split(cluster)
        head_shift = float(_on_grid(sum(shifts), cluster.scale))
        tail_shift = math.fsum((*shifts, -head_shift))
        part = _on_grid(vector, 0.5)
        image = self.product(head_terms, head_shift, part)
        image += self.product(tail_terms, tail_shift, part)
        np.subtract(vector, part, out=part)
        image += self.product(cluster, sum(shifts), part)
        tails = cluster.scale * math.sqrt(self.total(part @ part)) + tail_terms.scale
        return image, 2 * sys.float_info.epsilon * (tails + abs(tail_shift))


def split(cluster: Cluster) -> tuple[Cluster, Cluster]:
    """H as a head, whose coefficients add without rounding, and a tail 1e-7 times its size."""
    couplings, fields = (_on_grid(it, cluster.scale) for it in (cluster.couplings, cluster.fields))
    head = Cluster(cluster.bonds, couplings, fields)
    return head, Cluster(cluster.bonds, cluster.couplings - couplings, cluster.fields - fields)


def _on_grid(values: Any, scale: float) -> np.ndarray:
    """Round to a grid on which numbers up to twice `scale` take half of a double's digits."""
    exponent = math.frexp(scale)[1] + 1 - _HALF_MANTISSA
    return np.ldexp(np.rint(np.ldexp(values, -exponent)), exponent)
