"""The lowest level by iteration, with the gap that bounds its errors, and the level after it."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from solvers.ed.iteration.eigensolver import Eigensolver, Estimate
from solvers.ed.iteration.start import boltzmann, noise
from solvers.ed.separation import CloseLevels, Image, Level, add_multiple
from solvers.method import Status
from solvers.operators.rounding import Precision

_USUAL_CLOSE_LEVELS = 8
"""So many vectors of close levels are always kept, and up to the next number if they fit."""
_MOST_CLOSE_LEVELS = 24
_MOST_PASSES = 5
_REACHABLE = 8
"""The least residual asked of the eigensolver, in units of the rounding."""
_PROBE_REACH = 5
"""In units of 1/β: a level any higher may be all but absent from the probe."""
_NOISE_SHARE = 0.3
_HIDDEN_LEVEL_MARGIN = 100
"""A level Δ below the one found leaves a residual a·Δ, with a its amplitude in the vector. From a
random start a is rarely below 1/100, so that is the error of a level with no known gap."""
_CLEARANCE = 30
"""A level counts as above a threshold when it exceeds it by this many residuals."""


@dataclass(frozen=True)
class Problem:
    """What the search needs to know of a Hamiltonian that the eigensolver has loaded."""

    beta: float
    """Low levels live on the states that have weight in exp(−βD)."""
    modulation: Callable[[int], np.ndarray]
    """Takes a seed. Gives a random diagonal operator that links the ground state to its rivals."""
    unseen: float
    """A level is taken to overlap with a probe vector by more than this."""
    rounding: float
    degenerate: float
    """A state that cannot be fixed is called degenerate if its gap is below this."""
    precise: Image | None = None
    """A product beyond double precision. Without it no gap below `degenerate` is resolved."""


class _Stalled(Exception):
    """The iteration missed a residual that the tolerance needs."""


class Levels:
    """A residual r turns a state by at most r/gap, and moves its energy by at most r²/gap.

    So every solve is followed by a search, orthogonal to the first, for the gap.
    All methods are collective.
    """

    _problem: Problem

    def __init__(self, solver: Eigensolver) -> None:
        self._solver, self._share = solver, solver.share
        self.state = np.empty(solver.share.size)
        """Put a start vector here. `lowest` turns it into the lowest state."""
        self._next = np.empty(solver.share.size)

    def lowest(self, problem: Problem, residual: float, angle: float) -> Level:
        """Converge to `residual`, and on from there if the gap is too small to ensure `angle`."""
        self._problem = problem
        try:
            return self._converge(max(residual, self._reachable(self._solver.floor)), angle)
        except _Stalled:
            return Level(Status.NOT_CONVERGED)

    def excitation(
        self, lowest: Level, beta: float, error: float, unless_above: float = math.inf
    ) -> tuple[float, float]:
        """The gap above `lowest`, and its error, which is `error` if that can be reached.

        A gap that is shown to exceed `unless_above` is not measured, and comes as infinity.
        """
        if lowest.gap > unless_above:
            return math.inf, 0.0
        self._probe([self.state], self._next, beta)
        found = self._solver.examine(self._next, [self.state])
        while True:
            gap = found.energy - lowest.energy
            if found.residual < (clear := (gap - unless_above) / _CLEARANCE):
                return math.inf, 0.0
            # A small gap is worth more digits, for its logarithm.
            wanted = error * min(gap / self._share.operator.amplitude, 1) / _HIDDEN_LEVEL_MARGIN
            wanted = max(wanted, self._reachable(found.energy))
            if found.residual <= wanted:
                return gap, _HIDDEN_LEVEL_MARGIN * wanted + lowest.error
            try:
                found = self._solve(self._next, max(wanted, clear) / 2, self.state)
            except _Stalled:
                return math.nan, math.inf

    def _converge(self, residual: float, angle: float) -> Level:
        problem = self._problem
        found = self._solver.ground_state(self.state, residual)
        if not found.residual <= max(residual, problem.degenerate / 10):
            raise _Stalled
        gap = self._gap([self.state], found.energy)
        if abs(gap) <= problem.degenerate and not problem.precise:
            if found.residual > (enough := max(problem.degenerate, self._reachable(found.energy))):
                found = self._solve(self.state, enough)
            return Level(Status.DEGENERATE, found.energy, found.residual + abs(gap))
        allowed = angle * gap - problem.rounding
        if found.residual > allowed >= self._reachable(found.energy):
            found = self._solve(self.state, allowed)
        if found.residual <= allowed:
            turn = (found.residual + problem.rounding) / gap
            energy = self._sharpened(found.energy)
            return Level(Status.DONE, energy, found.residual**2 / gap, turn, gap)
        return self._separate(found.energy, angle)

    def _sharpened(self, energy: float) -> float:
        """A Rayleigh quotient loses its many tiny terms, unless it is taken of H − energy."""
        return energy + self._share.dot(self.state, self._image(self.state, energy)[0])

    def _reachable(self, energy: float) -> float:
        operator = self._share.operator
        return _REACHABLE * Precision(operator.sites * operator.amplitude).rounding(energy)

    def _solve(self, vector: np.ndarray, residual: float, *excluded: np.ndarray) -> Estimate:
        found = self._solver.lowest(vector, residual, excluded)
        if not found.residual <= residual:
            raise _Stalled
        return found

    def _gap(self, known: list[np.ndarray], energy: float) -> float:
        """How far at least the lowest level outside `known` lies above `energy`.

        Usually a filter that keeps only low levels leaves nothing of a probe vector. Otherwise
        what is left starts an eigensolve, and `_next` ends as that level's state.
        """
        share, solver, problem, vector = self._share, self._solver, self._problem, self._next
        self._probe(known, vector, problem.beta)
        left, reach = 1.0, _PROBE_REACH / problem.beta
        for passes in range(1, _MOST_PASSES + 1):
            gap = solver.filter.damp(vector, energy, problem.unseen) / passes
            solver.exclude(vector, known)
            before, left = left, math.sqrt(share.dot(vector, vector))
            if gap > problem.degenerate and left < problem.unseen:
                return min(gap, reach)
            if not problem.unseen <= left < before / 3:
                break
        if not 0 < left < math.inf:
            self._probe(known, vector, problem.beta)
        least = max(problem.degenerate / 100, self._reachable(energy))
        found = solver.examine(vector, known)
        while not found.residual <= (target := max((found.energy - energy) / 1000, least)):
            found = self._solve(vector, max(target / 2, least), *known)
        gap = found.energy - energy
        return min(gap - found.residual, reach) if gap > problem.degenerate else gap

    def _probe(self, known: list[np.ndarray], vector: np.ndarray, beta: float) -> None:
        """A unit vector, orthogonal to `known`, that overlaps well with the next levels.

        The ground state times a modulation reaches its partners. Noise on the low classical
        states reaches valleys in which the ground state has no weight.
        """
        share, solver = self._share, self._solver
        boltzmann(solver.diagonal, solver.floor, beta, vector)
        noise(share.low, len(known), solver.workspace)
        vector *= solver.workspace
        vector *= _NOISE_SHARE / math.sqrt(share.dot(vector, vector))
        vector += np.multiply(self._problem.modulation(len(known)), known[0], out=solver.workspace)
        solver.exclude(vector, known)
        vector /= math.sqrt(share.dot(vector, vector))

    def _separate(self, energy: float, angle: float) -> Level:
        """Converge the close levels one after another, until the gap outside of them suffices."""
        problem, reachable = self._problem, self._reachable(energy)
        close = CloseLevels(energy, problem.precise or self._image, self._share.dot)
        self._solve(self.state, reachable)
        close.add(self.state)
        most = min(max(self._solver.spare_vectors() // 2, _USUAL_CLOSE_LEVELS), _MOST_CLOSE_LEVELS)
        while len(close.members) < most:
            self._solve(self._next, reachable, *close.members)
            close.add(self._next)
            self._next = np.empty_like(self._next)
            if close.split <= (close.rounding / angle if problem.precise else problem.degenerate):
                break
            level = close.level(self._gap(close.members, close.lowest))
            if level.angle <= angle:
                self.state = close.state()
                return level
        if close.split > problem.degenerate:
            raise _Stalled
        self.state = close.state()
        return Level(Status.DEGENERATE, close.lowest, close.residual)

    def _image(self, vector: np.ndarray, energy: float) -> tuple[np.ndarray, float]:
        image = self._solver.workspace
        self._share.multiply(self._solver.diagonal, vector, image)
        add_multiple(image, -energy, vector)
        return image, self._problem.rounding
