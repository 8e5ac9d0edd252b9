"""Sectors so small that LAPACK on the full matrix is quickest."""

from __future__ import annotations

import math
import sys

import numpy as np
from scipy.linalg.lapack import dsyevr

from solvers.ed.ground_state import GroundState, degenerate_gap, excitation_costs, rounding
from solvers.ed.method import FermionEd, IsingEd
from solvers.method import Batch, Labels, Status
from solvers.operators.fermions import FermionSector
from solvers.operators.ising import alignments, flips
from solvers.operators.matrix import move_matrix

_REFINEMENTS = 8


class DenseIsing:
    """The solver for a batch of small rings."""

    def __init__(self, method: IsingEd) -> None:
        self._method = method
        system, states = method.system, np.arange(method.dimension)
        moves = move_matrix(flips(states, system.sites), np.asarray, (len(states),) * 2)
        self._matrix = -system.field * moves.toarray(order="F")
        self._alignments = alignments(states, system.bonds)

    def __call__(self, batch: Batch) -> Labels:
        labels = self._method.blank_labels(len(batch))
        for row, couplings in enumerate(self._method.system.bond_couplings(batch.inputs)):
            np.fill_diagonal(self._matrix, -couplings @ self._alignments)
            levels, *_, failure = dsyevr(self._matrix, compute_v=0, range="I", il=1, iu=1)
            converged = not failure and -math.inf < levels[0] < 0
            labels["energy"][row] = levels[0]
            labels["status"][row] = Status.DONE if converged else Status.NOT_CONVERGED
        labels["energy_error"] = 32 * sys.float_info.epsilon * np.abs(labels["energy"])
        return labels


class DenseSector:
    """The ground state of one particle number."""

    def __init__(self, method: FermionEd, particles: int) -> None:
        self._method, self._particles = method, particles
        self._sector = FermionSector(method.system, particles)
        self._matrix = self._sector.kinetic.toarray(order="F")

    def solve(self, potential: np.ndarray) -> GroundState:
        system, matrix, occupations = self._method.system, self._matrix, self._sector.occupations
        filled, empty, constant = excitation_costs(potential, self._particles)
        diagonal = self._sector.interaction + occupations @ filled + (1 - occupations) @ empty
        np.fill_diagonal(matrix, diagonal)
        levels, vectors, count, _, failure = dsyevr(matrix, range="I", il=1, iu=min(2, len(matrix)))
        if failure or not count or not np.isfinite(diagonal).all():
            return GroundState(Status.NOT_CONVERGED, math.nan, math.inf)
        vector = vectors[:, 0]
        image = matrix @ vector
        energy = float(vector @ image)
        residual = math.hypot(*(image - energy * vector).tolist()) + rounding(system, energy)
        gap = levels[1] - levels[0] if count > 1 else math.inf
        if gap <= degenerate_gap(system, energy):
            trusted = residual <= degenerate_gap(system, energy)
            status = Status.DEGENERATE if trusted else Status.NOT_CONVERGED
            return GroundState(status, energy + constant, residual)
        angle = residual / gap
        if angle > self._method.tolerance:
            energy, vector, angle = self._refine(vector)
        error = angle * residual + rounding(system, abs(energy) + abs(constant))
        if not angle <= self._method.tolerance:
            return GroundState(Status.NOT_CONVERGED, energy + constant, error)
        correlations = (occupations.T * vector**2) @ occupations
        return GroundState(Status.DONE, energy + constant, error, correlations, vector)

    def _refine(self, vector: np.ndarray) -> tuple[float, np.ndarray, float]:
        """Newton steps, and the angle left. LAPACK's error scales with the highest level."""
        levels, vectors = np.linalg.eigh(self._matrix)
        excited, gaps = vectors[:, 1:], levels[1:] - levels[0]
        for _ in range(_REFINEMENTS):
            image = self._matrix @ vector
            energy = float(vector @ image)
            step = excited @ ((image - energy * vector) @ excited / gaps)
            vector = (vector - step) / np.linalg.norm(vector - step)
        floor = rounding(self._method.system, energy) / gaps[0]
        return energy, vector, float(np.linalg.norm(step) + floor)
