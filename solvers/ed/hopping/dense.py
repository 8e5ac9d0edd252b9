"""Sectors so small that LAPACK on the full matrix is quickest. Every rank does all the work."""

from __future__ import annotations

import math
import sys
from dataclasses import replace

import numpy as np
from scipy.linalg.lapack import dsyevr

from solvers.ed.hopping.sector import Instance, Request, Solution, State
from solvers.ed.hopping.signs import Signs
from solvers.ed.separation import Level
from solvers.method import Status
from solvers.operators.fermions import basis, occupations
from solvers.operators.graded import GRADED, WALL, sharpen
from solvers.operators.hopping import hops
from solvers.systems import ChargedSystem

_REFINEMENTS = 8


class DenseSector:
    """With `flip` the states are even or odd under the spin flip, and each kind is solved alone."""

    def __init__(
        self, system: ChargedSystem, pairs: np.ndarray, particles: int, flip: bool
    ) -> None:
        self._sites, self._pairs, self._flip = system.sites, pairs, flip
        states = basis(system.sites, particles)
        self._filled = filled = occupations(states, system.sites)
        self._either = np.c_[1 - filled, filled]
        self._both = filled[:, pairs[:, 0]] * filled[:, pairs[:, 1]]
        rows, images, signs = zip(*hops(states, pairs, system.fermionic), strict=True)
        self._entries = np.concatenate(rows), states.searchsorted(np.concatenate(images))
        self._pair = np.repeat(np.arange(len(pairs)), list(map(len, rows)))
        self._signs = np.concatenate(signs).astype(float)
        self._matrix = np.zeros((len(states),) * 2, order="F")

    def solve(self, instance: Instance, request: Request) -> Solution:
        diagonal = self._either @ instance.costs.ravel() + self._both @ instance.interactions
        floor = float(diagonal.min())
        if not math.isfinite(diagonal.max() - floor):
            return Solution(Level(Status.NOT_CONVERGED))
        self._matrix[self._entries] = -instance.hoppings[self._pair] * self._signs
        np.fill_diagonal(self._matrix, np.minimum(diagonal - floor, WALL * instance.kinetic))
        lowest = self._lower_parity if self._flip else self._lowest
        level, gap, vector = lowest(self._matrix, instance, floor, request.angle)
        constant = instance.constant + floor
        error = level.error + instance.rounding(floor) + instance.rounding(constant)
        level = replace(level, energy=level.energy + constant, error=error)
        if level.status != Status.DONE or not request.angle:
            return Solution(level, gap)
        pairs = (self._filled.T * vector**2) @ self._filled
        moved = None
        if request.hops:
            terms = self._signs * vector[self._entries[0]] * vector[self._entries[1]]
            moved = np.bincount(self._pair, terms, len(instance.hoppings))
        return Solution(level, gap, State(pairs, moved, vector))

    def _lower_parity(
        self, matrix: np.ndarray, instance: Instance, floor: float, wanted: float | None
    ) -> tuple[Level, tuple[float, float], np.ndarray]:
        """As `_lowest`. The flip reverses the order of the basis."""
        half, signs = len(matrix) // 2, Signs.of(self._sites, self._pairs, instance.hoppings, None)
        blocks = {p: matrix[:half, :half] + p * matrix[:half, : half - 1 : -1] for p in (1, -1)}
        levels = {p: self._lowest(blocks[p], instance, floor, None)[0] for p in blocks}
        parity = signs.flip_parity if signs.unique else min(levels, key=lambda p: levels[p].energy)
        level, within, vector = self._lowest(blocks[parity], instance, floor, wanted)
        own, other = levels[parity], levels[-parity]
        split = other.energy - own.energy, other.error + own.error
        if math.isnan(split[0]):
            level = Level(Status.NOT_CONVERGED)
        elif not signs.unique and split[0] <= max(split[1], instance.degenerate_gap(floor)):
            level = replace(own, status=Status.DEGENERATE)
        return level, min(split, within), np.r_[vector, parity * vector[::-1]] / math.sqrt(2)

    def _lowest(
        self, matrix: np.ndarray, instance: Instance, floor: float, wanted: float | None
    ) -> tuple[Level, tuple[float, float], np.ndarray]:
        """The lowest level above `floor`, the gap with its error, and the state."""
        stray = 0.0
        if (largest := float(matrix.diagonal().max())) <= GRADED * instance.kinetic:
            levels, vectors, count, _, failure = dsyevr(
                matrix, range="I", il=1, iu=min(2, len(matrix))
            )
        else:
            (levels, vectors), count, failure = np.linalg.eigh(matrix), len(matrix), 0
            largest, stray = sharpen(matrix, levels, vectors, instance.kinetic)
        if failure:
            return Level(Status.NOT_CONVERGED), (math.nan, math.inf), vectors[:, 0]
        vector, rounding = vectors[:, 0], instance.rounding(floor)
        image = matrix @ vector
        energy, gap = float(vector @ image), levels[1] - levels[0] if count > 1 else math.inf
        blur = 2 * instance.rounding(largest) + rounding  # LAPACK's errors scale with the highest
        residual = blur if stray else math.hypot(*(image - energy * vector).tolist()) + rounding
        stray *= 8 * sys.float_info.epsilon
        measured = gap, 2 * blur + stray * gap
        if not wanted:
            return Level(Status.DONE, energy, blur), measured, vector
        if max(gap, blur, residual) <= instance.degenerate_gap(floor):
            return Level(Status.DEGENERATE, energy, blur), measured, vector
        if gap <= 8 * blur:
            return Level(Status.NOT_CONVERGED), measured, vector
        if (angle := residual / (gap - blur) + stray) > wanted:
            energy, vector, angle = self._refine(matrix, vector, rounding)
        status = Status.DONE if angle <= wanted else Status.NOT_CONVERGED
        return Level(status, energy, angle * residual, angle), measured, vector

    def _refine(
        self, matrix: np.ndarray, vector: np.ndarray, rounding: float
    ) -> tuple[float, np.ndarray, float]:
        """Take Newton steps. Returns the energy, the state and the angle that is left."""
        levels, vectors = np.linalg.eigh(matrix)
        sharpen(matrix, levels, vectors, rounding / sys.float_info.epsilon)
        excited, gaps = vectors[:, 1:], levels[1:] - levels[0]
        for _ in range(_REFINEMENTS):
            image = matrix @ vector
            energy = float(vector @ image)
            step = excited @ ((image - energy * vector) @ excited / gaps)
            vector = (vector - step) / np.linalg.norm(vector - step)
        return energy, vector, float(np.linalg.norm(step) + rounding / gaps[0])
