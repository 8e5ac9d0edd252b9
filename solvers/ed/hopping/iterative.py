"""The ground state of one particle number by iteration."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from solvers.ed.hopping.sector import Instance, Request, Solution
from solvers.ed.hopping.signs import Signs
from solvers.ed.hopping.space import Space
from solvers.ed.hopping.starts import Starts
from solvers.ed.iteration.eigensolver import Eigensolver
from solvers.ed.iteration.levels import Levels, Problem
from solvers.ed.iteration.start import inverse_temperature
from solvers.ed.separation import Level
from solvers.ed.settings import Ed
from solvers.method import Status
from solvers.runtime.mpi import Comm
from solvers.systems import ChargedSystem

_WIDE_GAP, _NARROW_GAP = 0.8, 0.1
"""The gap that a probe usually proves, in units of g over the lattice's diameter. It is narrow on
rings and chains, and where signs compete."""
_LOOSEST_ANGLE = 1e-7
"""A looser tolerance must not blur the difference between a small gap and none."""
_ENERGY_RESIDUAL, _ENERGY_ANGLE = 3e-7, 0.1
"""Where only an energy counts: the residual in units of g, and the angle."""
_UNSEEN, _UNSEEN_ON_PLAIN_RINGS = 1e-5, 1e-3
"""With one hopping and a positive ground state, a density wave reaches every low level."""
_FEW_STATES = 10_000
"""Up to here the steps of a Lanczos recurrence cost more in Python than a filter wastes."""
_COLD_SPINS = 1.4
"""Spins order more than a lone pair would, so the best start is colder. Measured on 16 spins."""


@dataclass(frozen=True)
class _Task:
    """One instance, as the eigensolver has loaded it."""

    instance: Instance
    request: Request
    signs: Signs
    problem: Problem
    allowed: float
    """The error that an energy may have."""


@dataclass(frozen=True)
class _Found:
    level: Level
    levels: Levels
    parity: int
    mirrored: float


class IterativeSector:
    """With `flip` the states are even or odd under the spin flip, and each kind is solved alone."""

    def __init__(
        self,
        method: Ed,
        system: ChargedSystem,
        pairs: np.ndarray,
        particles: int,
        flip: bool,
        comm: Comm,
    ) -> None:
        self._sites, self._pairs, self._flip = system.sites, pairs, flip
        self._plain = system.beyond_rings is None
        self._fermions = particles if system.fermionic else None
        self._space = Space(system, pairs, particles, flip, comm)
        self._solver = Eigensolver(self._space.share, method, bottom=1.0)
        self._starts = Starts(self._space, self._solver, pairs)
        self._small_plane = self._space.share.dimension <= _FEW_STATES and not self._starts.in_line

    @cached_property
    def _first(self) -> Levels:
        return Levels(self._solver)

    @cached_property
    def _second(self) -> Levels:
        return Levels(self._solver)

    def solve(self, instance: Instance, request: Request) -> Solution:
        solver, space = self._solver, self._space
        signs = Signs.of(self._sites, self._pairs, instance.hoppings, self._fermions)
        parity = signs.flip_parity if self._flip else 1
        self._load(instance, parity)
        space.diagonal(instance.costs, instance.interactions, solver.diagonal)
        offset = solver.load()
        constant, allowed = instance.constant + offset, math.inf
        if request.tolerance:  # by two bounds on the size of the energy
            size = max(-solver.floor - constant, space.operator.amplitude / 2)
            allowed = request.tolerance / 2 * size
        task = _Task(instance, request, signs, self._problem(instance, signs, offset), allowed)
        state, gap = None, (math.nan, math.inf)
        if signs.free and not request.angle and not request.gap_error:
            level = self._energy(task)
        else:
            found, gap = self._ground(task, parity)
            level = found.level
            if level.status == Status.DONE and request.angle:
                state = space.measure(found.levels.state, found.parity, request)
        rounding = task.problem.rounding
        error = level.error + rounding + instance.rounding(constant)
        level = replace(level, energy=level.energy + constant, error=error)
        return Solution(level, (gap[0], gap[1] + 2 * rounding), state)

    def _load(self, instance: Instance, parity: int) -> None:
        self._space.operator.load(instance.hoppings, instance.kinetic / self._sites, parity)

    def _problem(self, instance: Instance, signs: Signs, offset: float) -> Problem:
        floor = self._solver.floor + offset
        barrier = float(abs(instance.interactions).sum()) / self._sites
        cold = _COLD_SPINS
        if self._fermions is not None:  # for spins the costs mostly undo the interactions
            barrier, cold = max(barrier, instance.costs.sum() / self._sites), 1.0
        return Problem(
            beta=cold * inverse_temperature(barrier, self._space.operator.amplitude),
            modulation=lambda seed: self._first_modulation if seed == 1 else self._modulation(seed),
            unseen=_UNSEEN_ON_PLAIN_RINGS if self._plain and signs.unique else _UNSEEN,
            rounding=instance.rounding(floor),
            degenerate=instance.degenerate_gap(floor),
            filter_first=self._plain or (signs.unique and self._small_plane),
        )

    @cached_property
    def _first_modulation(self) -> np.ndarray:
        return self._modulation(1)

    def _modulation(self, seed: int) -> np.ndarray:
        return self._space.modulation(seed, self._solver.workspace)

    def _energy(self, task: _Task) -> Level:
        """A positive start cannot miss the ground state, so the residual bounds the error."""
        vector = self._first.state
        self._starts.prepare(vector, task.problem.beta, task.signs, True, math.inf)
        found = self._solver.ground_state(vector, task.allowed)
        status = Status.DONE if found.residual <= task.allowed else Status.NOT_CONVERGED
        return Level(status, found.energy, 2 * found.residual)

    def _ground(self, task: _Task, parity: int) -> tuple[_Found, tuple[float, float]]:
        """The lower of the parities' lowest levels, and the gap above it if that is wanted."""
        request, signs, gap = task.request, task.signs, (math.inf, 0.0)
        safe = signs.free or (not self._flip and (signs.bipartite or self._starts.in_line))
        best = self._lowest(task, self._first, parity, math.inf if safe else None, signs.free)
        if math.isnan(best.level.energy):
            return best, gap
        if self._flip and (request.gap_error or not signs.unique):
            rival = replace(task, request=replace(request, angle=None)) if signs.free else task
            mirrored = best.level.energy if signs.free else None
            other = self._lowest(rival, self._second, -parity, mirrored, positive=False)
            if math.isnan(other.level.energy):
                return other, gap
            if not signs.free and other.level.energy < best.level.energy:
                best, other = other, best
            level = best.level
            gap = other.level.energy - level.energy, other.level.error + level.error
            if not signs.unique and gap[0] <= max(gap[1], task.problem.degenerate):
                error = max(level.error, other.level.error)
                best = replace(best, level=Level(Status.DEGENERATE, level.energy, error))
            self._load(task.instance, best.parity)
            self._solver.load_moves(best.mirrored)
            self._solver.filter.ceiling = level.energy
        if request.gap_error and best.level.status != Status.NOT_CONVERGED:
            # A gap is not bounded by the hoppings, so its probe must reach any low classical state.
            steps = task.instance.costs.sum() + abs(task.instance.interactions).sum()
            beta = min(task.problem.beta, self._sites / max(steps, task.instance.kinetic))
            within = best.levels.excitation(best.level, beta, request.gap_error, gap[0] - gap[1])
            gap = gap if gap[0] < within[0] else within
        return best, gap

    def _lowest(
        self, task: _Task, levels: Levels, parity: int, mirrored: float | None, positive: bool
    ) -> _Found:
        request, problem, amplitude = task.request, task.problem, self._space.operator.amplitude
        self._load(task.instance, parity)
        mirrored = self._starts.prepare(levels.state, problem.beta, task.signs, positive, mirrored)
        error = min(task.allowed, (request.gap_error or math.inf) / 8)
        status = None
        if request.angle:
            wide = positive and not self._starts.in_line
            gap = (_WIDE_GAP if wide else _NARROW_GAP) * amplitude / self._starts.diameter
            level = levels.lowest(problem, min(request.angle, _LOOSEST_ANGLE) * gap, request.angle)
            # Without a state this parity's energy may still show that the other one's is lower.
            if (status := level.status) == Status.NOT_CONVERGED and self._flip and not positive:
                self._starts.prepare(levels.state, problem.beta, task.signs, positive, mirrored)
            elif status != Status.DEGENERATE or level.error <= error:
                return _Found(level, levels, parity, mirrored)
        # A level that only gives an energy need not be told from those within its error.
        blurred = replace(problem, degenerate=min(problem.degenerate, error / 2))
        residual = min(_ENERGY_RESIDUAL * amplitude, error / _ENERGY_ANGLE)
        level = levels.lowest(blurred, residual, _ENERGY_ANGLE)
        if status and level.status != Status.NOT_CONVERGED:
            level = replace(level, status=status)
        return _Found(level, levels, parity, mirrored)
