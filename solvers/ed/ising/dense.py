"""Clusters so small that LAPACK on the full matrix is quickest. Every rank does all the work."""

from __future__ import annotations

import math
import sys
from dataclasses import replace

import numpy as np
from scipy.linalg.lapack import dsyevr

from solvers.ed.ising.clusters import Cluster
from solvers.ed.ising.space import UNMEASURED, Request, Solution, Space, Value
from solvers.ed.separation import CloseLevels, Level
from solvers.method import Status
from solvers.operators.ising import flips, orientations
from solvers.operators.rounding import Precision


class DenseSpace(Space):
    def __init__(self, spins: int) -> None:
        self._dimension = 1 << spins - 1
        states = np.arange(self._dimension)
        self._orientations = np.ascontiguousarray(orientations(states, spins).T)
        self._images = np.array([images for _, images, _ in flips(states, np.ones(spins))])
        self._entries = (self._images + self._dimension * states).ravel()
        self._bonds = self._products = self._moves = self._own = np.empty(0)
        self._fields = b""

    def _matrix(self, cluster: Cluster) -> np.ndarray:
        """H, until the next call. What the last cluster had in common with this one is kept."""
        size, spin = self._dimension, self._orientations
        if (fields := cluster.fields.tobytes()) != self._fields:
            self._moves = np.bincount(self._entries, -cluster.fields.repeat(size), size * size)
            self._fields, self._own = fields, self._moves[:: size + 1].copy()
        if cluster.bonds is not self._bonds:
            first, second = cluster.bonds.T
            self._bonds, self._products = cluster.bonds, spin[first] * spin[second]
        self._moves[:: size + 1] = self._own - cluster.couplings.dot(self._products)
        return self._moves.reshape(size, size).T

    def energy(self, cluster: Cluster, tolerance: float) -> Level:
        levels, *_, failure = dsyevr(self._matrix(cluster), compute_v=0, range="I", il=1, iu=1)
        if failure or not math.isfinite(energy := float(levels[0])):
            return Level(Status.NOT_CONVERGED)
        return Level(Status.DONE, energy, _blur(cluster, energy))

    def solve(self, cluster: Cluster, request: Request) -> Solution:
        matrix, count = self._matrix(cluster), min(2, self._dimension)
        levels, vectors, *_, failure = dsyevr(matrix, range="I", il=1, iu=count)
        if failure or not math.isfinite(levels[0]):
            return Solution(Level(Status.NOT_CONVERGED), vectors[:, 0])
        energy, state, blur = levels[0], vectors[:, 0], _blur(cluster, levels[0])
        even = Value(levels[1] - energy, 2 * blur) if count > 1 else UNMEASURED
        level = Level(Status.DONE, energy, blur, blur / max(even.value, blur or 1.0))
        if request.angle is not None and level.angle > request.angle:
            level, state = self._separate(cluster, matrix, request.angle)
            level = replace(level, energy=energy, error=blur)
        odd = UNMEASURED
        if request.odd_gap:
            other = self.energy(cluster.odd(), request.tolerance)
            odd = Value(other.energy - energy, other.error + blur)
        return Solution(level, state, even, odd)

    def _separate(
        self, cluster: Cluster, matrix: np.ndarray, angle: float
    ) -> tuple[Level, np.ndarray]:
        """Take in ever more of the low levels, until the gap outside of them suffices."""
        levels, vectors = np.linalg.eigh(matrix)
        states, gaps = np.ascontiguousarray(vectors.T), np.append(levels - levels[0], np.inf)
        close = CloseLevels(
            levels[0], lambda x, energy: self.precise_product(cluster, (energy,), x), np.dot
        )
        while (taken := len(close.members)) < len(states):
            close.add(*states[taken : max(2 * taken, 2)])
            level = close.level(gaps[len(close.members)] - 2 * _blur(cluster, levels[0]))
            if level.angle <= angle:
                return level, close.state()
            if close.split <= close.rounding / angle:
                break
        degenerate = close.split <= Precision(cluster.kinetic).degenerate_gap(cluster.scale)
        return Level(Status.DEGENERATE if degenerate else Status.NOT_CONVERGED), states[0]

    def product(self, cluster: Cluster, shift: float, vector: np.ndarray) -> np.ndarray:
        return self._matrix(cluster) @ vector - shift * vector

    def transverse(self, state: np.ndarray) -> np.ndarray:
        return state[self._images] @ state


def _blur(cluster: Cluster, energy: float) -> float:
    """LAPACK's error in a level, which grows with the highest level too."""
    return sys.float_info.epsilon * (24 * abs(energy) + 4 * cluster.scale)
