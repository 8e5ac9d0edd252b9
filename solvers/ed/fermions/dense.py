"""Sectors so small that LAPACK on the full matrix is quickest."""

from __future__ import annotations

import math

import numpy as np
from scipy.linalg.lapack import dsyevr

from solvers.ed.fermions.ground_state import GroundState, excitation_costs
from solvers.method import Status
from solvers.operators.fermions import FermionSector
from solvers.operators.rounding import degenerate_gap, rounding
from solvers.systems import Fermions

_REFINEMENTS = 8
_WALL = 1e13
"""States this many hoppings above the lowest are left out, so that they blur no other level."""


class DenseSector:
    """The ground state of one particle number."""

    def __init__(self, system: Fermions, particles: int, tolerance: float) -> None:
        self._system, self._particles, self._tolerance = system, particles, tolerance
        self._sector = FermionSector(system, particles)
        self._matrix = self._sector.kinetic.toarray(order="F")

    def solve(self, potential: np.ndarray) -> GroundState:
        system, occupations = self._system, self._sector.occupations
        filled, empty, constant = excitation_costs(potential, self._particles)
        diagonal = self._sector.interaction + occupations @ filled + (1 - occupations) @ empty
        floor, ceiling = diagonal.min(), diagonal.max()
        if not math.isfinite(ceiling - floor):
            return GroundState(Status.NOT_CONVERGED, math.nan, math.inf)
        np.fill_diagonal(self._matrix, diagonal)
        vector, error = np.zeros(len(diagonal)), rounding(system, constant)
        if ceiling - floor <= _WALL * system.hopping:
            status, energy, excess, vector = self._lowest(self._matrix, max(ceiling, -floor))
        else:
            kept = diagonal - floor <= _WALL * system.hopping
            matrix = self._matrix[np.ix_(kept, kept)]
            status, energy, excess, vector[kept] = self._lowest(matrix, np.abs(matrix).max())
            error += system.sites**2 * system.hopping / _WALL
        if status != Status.DONE:
            return GroundState(status, energy + constant, error + excess)
        correlations = (occupations.T * vector**2) @ occupations
        return GroundState(status, energy + constant, error + excess, correlations, vector)

    def _lowest(
        self, matrix: np.ndarray, largest: float
    ) -> tuple[Status, float, float, np.ndarray]:
        """The status, the energy, its error and the state, given the largest diagonal element."""
        system, tolerance = self._system, self._tolerance
        levels, vectors, count, _, failure = dsyevr(matrix, range="I", il=1, iu=min(2, len(matrix)))
        vector = vectors[:, 0]
        image = matrix @ vector
        energy = float(vector @ image)
        residual = math.hypot(*(image - energy * vector).tolist()) + rounding(system, energy)
        gap = levels[1] - levels[0] if count > 1 else math.inf
        blur = 2 * rounding(system, largest)  # LAPACK's errors scale with the highest level
        if not failure and max(gap, blur, residual) <= degenerate_gap(system, energy):
            return Status.DEGENERATE, energy, residual, vector
        if failure or gap <= 8 * blur:
            return Status.NOT_CONVERGED, energy, residual, vector
        angle = residual / (gap - blur)
        if angle > tolerance:
            energy, vector, angle = self._refine(matrix, vector)
        status = Status.DONE if angle <= tolerance else Status.NOT_CONVERGED
        return status, energy, angle * residual + rounding(system, energy), vector

    def _refine(self, matrix: np.ndarray, vector: np.ndarray) -> tuple[float, np.ndarray, float]:
        """Take Newton steps. Returns the energy, the state and the angle that is left."""
        levels, vectors = np.linalg.eigh(matrix)
        excited, gaps = vectors[:, 1:], levels[1:] - levels[0]
        for _ in range(_REFINEMENTS):
            image = matrix @ vector
            energy = float(vector @ image)
            step = excited @ ((image - energy * vector) @ excited / gaps)
            vector = (vector - step) / np.linalg.norm(vector - step)
        floor = rounding(self._system, energy) / gaps[0]
        return energy, vector, float(np.linalg.norm(step) + floor)
