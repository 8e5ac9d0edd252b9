"""Clusters whose vectors are split over the ranks, solved by iteration."""

from __future__ import annotations

import math
import sys
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from solvers.ed.ising.clusters import Cluster
from solvers.ed.ising.measuring import pair_sums
from solvers.ed.ising.space import UNMEASURED, Request, Solution, Space, Value, split
from solvers.ed.iteration.eigensolver import Eigensolver
from solvers.ed.iteration.levels import Levels, Problem
from solvers.ed.iteration.start import boltzmann, inverse_temperature, noise
from solvers.ed.separation import Level
from solvers.ed.settings import Ed
from solvers.method import Status
from solvers.operators.ising_tiles import IsingOperator
from solvers.operators.rounding import Precision
from solvers.operators.share import Share
from solvers.operators.two_colours import TwoColours
from solvers.runtime.mpi import Comm

_NO_FIELD = 1e-13
"""Fields below this share of the couplings do not set the scale of the iteration."""
_SMALL_FIELD = 0.1
"""Below this share, the diagonal is formed with extra care, since its rounding would dominate."""
_COLD_START = 1.5
"""Spins order more than a lone pair would, so the best start is colder. Measured on 16 spins."""
_UNSEEN = 1e-5
_USUAL_GAP = 0.1
"""The gap that a probe usually proves, in units of the mean field."""
_ENERGY_RESIDUAL = 3e-7
"""In the same units. With the usual gap, it leaves an energy right to about 1e-12."""
_ENERGY_ANGLE = 0.1
"""Where only the energy counts, this angle makes its error a tenth of the residual."""
_ODD_NOISE = 1e-3
_LEAST_COLOURED_SPINS = 12
"""With fewer, sorting a vector by colour takes longer than the half of the work that it saves."""


class IterativeSpace(Space):
    def __init__(self, spins: int, method: Ed, comm: Comm) -> None:
        self._operator = IsingOperator(spins, comm.size)
        self._share = Share(self._operator, comm)
        colours = (
            TwoColours(self._operator, self._share) if spins >= _LEAST_COLOURED_SPINS else None
        )
        self._solver = Eigensolver(self._share, method, 2 / spins, colours)
        self.low = self._share.low

    @cached_property
    def _even(self) -> Levels:
        return Levels(self._solver)

    @cached_property
    def _odd(self) -> Levels:
        return Levels(self._solver)

    def energy(self, cluster: Cluster, tolerance: float) -> Level:
        """Iterates until the residual itself is within the tolerance, which needs no gap.

        That takes fewer products than to stop at residual²/gap and search for the gap.
        """
        solver = self._solver
        offset = sum(self._load(cluster, careful=False))
        boltzmann(solver.diagonal, solver.floor, self._beta(cluster), solver.workspace)
        allowed = self._allowed(cluster, offset, tolerance)
        found = solver.ground_state(solver.workspace, allowed)
        energy = found.energy + offset
        error = 2 * found.residual + 8 * sys.float_info.epsilon * abs(energy)
        status = Status.DONE if found.residual <= allowed else Status.NOT_CONVERGED
        return Level(status, energy, error)

    def solve(self, cluster: Cluster, request: Request) -> Solution:
        solver, even = self._solver, self._even
        careful = cluster.kinetic < _SMALL_FIELD * cluster.classical
        offsets = self._load(cluster, careful)
        amplitude = self._operator.amplitude
        precision = Precision(cluster.spins * amplitude)
        inexact = split(cluster)[1].classical + abs(solver.floor) if careful else cluster.classical
        problem = Problem(
            beta=self._beta(cluster),
            modulation=lambda seed: self._first_mixer if seed == 1 else self._mixer(seed),
            unseen=_UNSEEN,
            rounding=precision.rounding(inexact),
            degenerate=precision.degenerate_gap(inexact),
            filter_first=False,
            precise=lambda x, energy: self.precise_product(cluster, (*offsets, energy), x),
        )
        allowed = self._allowed(cluster, sum(offsets), request.tolerance)
        residual = min(_ENERGY_RESIDUAL * amplitude, request.gap_error)
        # A level that only gives an energy need not be told from those within its error.
        blurred = min(problem.degenerate, request.gap_error / 8, allowed / 2)
        stateless = replace(problem, precise=None, degenerate=blurred)
        boltzmann(solver.diagonal, solver.floor, problem.beta, even.state)
        if request.angle is None:
            level = even.lowest(stateless, min(residual, allowed / _ENERGY_ANGLE), _ENERGY_ANGLE)
        else:
            usual = min(request.angle * _USUAL_GAP * amplitude, residual, allowed / request.angle)
            level = even.lowest(problem, usual, request.angle)
        if level.status == Status.NOT_CONVERGED:
            return Solution(level, even.state)
        odd_gap = even_gap = UNMEASURED
        if request.odd_gap:
            odd_gap = self._odd_gap(cluster, level, stateless, residual)
        if request.even_gap or request.odd_gap:
            # A gap is not bounded by the fields, so its probe must reach any low classical state.
            beta = min(problem.beta, 1 / max(_barrier(cluster), amplitude))
            above = math.inf if request.even_gap else odd_gap.value - odd_gap.error
            even_gap = Value(*even.excitation(level, beta, request.gap_error / 2, above))
        rounding = 2 * problem.rounding
        even_gap, odd_gap = (Value(gap, error + rounding) for gap, error in (even_gap, odd_gap))
        energy = level.energy + sum(offsets)
        error = level.error + problem.rounding + 4 * sys.float_info.epsilon * abs(energy)
        return Solution(replace(level, energy=energy, error=error), even.state, even_gap, odd_gap)

    def _odd_gap(self, cluster: Cluster, even: Level, problem: Problem, residual: float) -> Value:
        """Starts from the ground state times the Σ c_i Z_i that fluctuates most in it."""
        if (
            not cluster.fields.all()
        ):  # then some Z_i is conserved, and turns one parity to the other
            return Value(0.0, 0.0)
        solver, ground, start = self._solver, self._even.state, self._odd.state
        pairs = self.total(pair_sums(ground, self.low, cluster.spins))
        mode, last = np.linalg.eigh(pairs)[1][:, -1], cluster.spins - 1
        star = np.c_[np.arange(last), np.full(last, last)]
        self._operator.diagonal(star, -mode[:last], self.low, start)
        start += mode[last]
        start *= ground
        boltzmann(solver.diagonal, solver.floor, problem.beta, solver.workspace)
        solver.workspace *= self._first_noise
        solver.workspace *= _ODD_NOISE / math.sqrt(self.total(solver.workspace @ solver.workspace))
        start += solver.workspace
        self._operator.load(cluster.odd().fields, self._operator.amplitude)
        # With an odd number of spins, the moves' highest level mirrors the other sector's lowest.
        solver.load_moves(even.energy if cluster.spins % 2 else math.inf)
        odd = self._odd.lowest(problem, residual, _ENERGY_ANGLE)
        self._operator.load(cluster.fields, self._operator.amplitude)
        solver.load_moves()
        solver.filter.ceiling = even.energy
        return Value(odd.energy - even.energy, odd.error + even.error)

    def _load(self, cluster: Cluster, careful: bool) -> tuple[float, ...]:
        """Hand H to the eigensolver, and return the constants that were taken out of it."""
        operator, solver = self._operator, self._solver
        sizable = cluster.kinetic > _NO_FIELD * cluster.classical
        operator.load(
            cluster.fields, (cluster.kinetic if sizable else cluster.scale) / cluster.spins
        )
        if not careful:
            operator.diagonal(cluster.bonds, cluster.couplings, self.low, solver.diagonal)
            return (solver.load(new_moves=True),)
        for part, out in zip(split(cluster), (solver.diagonal, solver.workspace), strict=True):
            operator.diagonal(part.bonds, part.couplings, self.low, out)
        floor = self._share.least(solver.diagonal)
        solver.diagonal -= floor
        solver.diagonal += solver.workspace
        return floor, solver.load(new_moves=True)

    def _allowed(self, cluster: Cluster, offset: float, tolerance: float) -> float:
        """A little under half of the error that the energy may have, by two bounds on its size."""
        return 0.4 * tolerance * max(-self._solver.floor - offset, cluster.kinetic)

    def _beta(self, cluster: Cluster) -> float:
        return _COLD_START * inverse_temperature(_barrier(cluster), self._operator.amplitude)

    @cached_property
    def _first_mixer(self) -> np.ndarray:
        return self._mixer(1)

    @cached_property
    def _first_noise(self) -> np.ndarray:
        noise(self.low, 0, out := np.empty(self._share.size, np.float32))
        return out

    def _mixer(self, seed: int) -> np.ndarray:
        """A random Σ c_ij Z_i Z_j over all pairs, which differs between any two valleys."""
        bonds = np.stack(np.triu_indices(self._operator.sites, 1), axis=1)
        couplings = np.random.default_rng(seed).normal(size=len(bonds)) / math.sqrt(len(bonds))
        self._operator.diagonal(bonds, couplings, self.low, self._solver.workspace)
        return self._solver.workspace.astype(np.float32)

    def product(self, cluster: Cluster, shift: float, vector: np.ndarray) -> np.ndarray:
        diagonal, image = self._solver.workspace, np.empty_like(vector)
        self._operator.diagonal(cluster.bonds, cluster.couplings, self.low, diagonal)
        diagonal -= shift
        with self._operator.borrowed(cluster.fields):
            self._share.multiply(diagonal, vector, image)
        return image

    def transverse(self, state: np.ndarray) -> np.ndarray:
        nothing, means = np.zeros(len(state)), []
        for fields in -np.eye(self._operator.sites):
            with self._operator.borrowed(fields):
                means.append(self._share.multiply(nothing, state, self._solver.workspace))
        return np.array(means)

    def total(self, value: Any) -> Any:
        return self._share.total(value)

    def gather(self, state: np.ndarray) -> np.ndarray | None:
        return self._share.gather(state)


def _barrier(cluster: Cluster) -> float:
    """What it costs at most, on average, to flip one spin."""
    return 4 * cluster.classical / cluster.spins
