"""The lowest level by iteration, with the gap that bounds its errors, and the level after it."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from operator import attrgetter

import numpy as np

from solvers.ed.iteration.eigensolver import Eigensolver, Estimate
from solvers.ed.iteration.lanczos import Bracket, brackets, rescale
from solvers.ed.iteration.preconditioner import aligned, halves
from solvers.ed.iteration.start import boltzmann, noise
from solvers.ed.separation import CloseLevels, Image, Level, add_multiple
from solvers.method import Status
from solvers.operators.rounding import Precision
from solvers.runtime.kernels import kernel

_USUAL_CLOSE_LEVELS = 8
"""So many vectors of close levels are always kept, and up to the next number if they fit."""
_MOST_CLOSE_LEVELS = 24
_PATIENCE = 80
"""The most steps of Davidson's method towards a residual that one can do without."""
_MOST_LANCZOS_STEPS = 600
"""A spectrum that needs more is too wide for its gap, and is better met with a preconditioner."""
_SHARPNESS = 0.25
"""A lower bound on a gap is good enough when it reaches this share of the upper one."""
_UNSEEN_BOUNDED, _UNSEEN_MEASURED = 1e-3, 1e-4
"""The least overlap of a probe with a level, as a share of what two random vectors have."""
_ATTAINABLE = 1e3
"""Bounds on a level come about this close, in units of their blur."""
_REACHABLE = 8
"""The least residual asked of the eigensolver, in units of the rounding."""
_PROBE_REACH = 5
"""In units of 1/β: a level any higher may be all but absent from the probe."""
_CLASSICAL_SHARE = 0.6
_HIDDEN_LEVEL_MARGIN = 100
"""A level Δ below the one found leaves a residual a·Δ, with a its amplitude in the vector. From a
random start a is rarely below 1/100, so that is the error of a level with no known gap."""
_CLEARANCE = 30
"""Single precision cannot show a level to be above a threshold by less than so many blurs."""


@dataclass(frozen=True)
class Problem:
    """What the search needs to know of a Hamiltonian that the eigensolver has loaded."""

    beta: float
    """Low levels live on the states that have weight in exp(−βD)."""
    modulation: Callable[[int], np.ndarray]
    """Takes a seed. Gives a random diagonal operator that links the ground state to its rivals."""
    unseen: float
    """The filter takes a level to overlap with a probe vector by more than this."""
    rounding: float
    degenerate: float
    """A state that cannot be fixed is called degenerate if its gap is below this."""
    filter_first: bool = True
    """Whether to try one polynomial filter for the gap first. It is quick, but its bound is low."""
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
        self.state = aligned(solver.share.size)
        """Put a start vector here. `lowest` turns it into the lowest state."""
        self._next, self._next_is_level = aligned(solver.share.size), False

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
        if math.isfinite(unless_above):
            for lower, upper, blur in self._brackets(lowest.energy, beta, np.float32):
                if lower > unless_above:
                    return math.inf, 0.0
                if upper < unless_above + _CLEARANCE * blur:
                    break
        for lower, upper, blur in self._brackets(lowest.energy, beta, np.float64):
            if upper - lower <= (wanted := self._gap_error(upper, error)):
                return upper - blur, upper - lower + 2 * lowest.error
            if wanted < _ATTAINABLE * blur:
                break
        return self._solve_next(lowest, beta, error)

    def _solve_next(self, lowest: Level, beta: float, error: float) -> tuple[float, float]:
        """`excitation` by an eigensolve: first to the error that is needed, then to that wanted."""
        solver, known = self._solver, [self.state]
        self._probe(known, beta)
        needed = max(error / _HIDDEN_LEVEL_MARGIN, self._reachable(lowest.energy))
        found = solver.lowest(self._next, needed, known, _PATIENCE)
        if not found.residual <= (needed := max(needed, self._reachable(found.energy))):
            found = solver.lowest(self._next, needed, known)
        if not found.residual <= needed:
            return math.nan, math.inf
        wanted = self._gap_error(found.energy - lowest.energy, error) / _HIDDEN_LEVEL_MARGIN
        wanted = max(wanted, self._reachable(found.energy))
        if found.residual > wanted:
            found = min(
                found,
                solver.lowest(self._next, wanted, known, _PATIENCE),
                key=attrgetter("residual"),
            )
        margin = _HIDDEN_LEVEL_MARGIN * max(found.residual, wanted)
        return found.energy - lowest.energy, margin + 2 * lowest.error

    def _gap_error(self, gap: float, error: float) -> float:
        """A small gap is worth more digits, for its logarithm."""
        return error * min(gap / self._share.operator.amplitude, 1)

    def _brackets(self, energy: float, beta: float, dtype: type) -> Iterator[Bracket]:
        """Bounds on the distance from `energy` to the lowest level outside `state`."""
        solver, amplitude = self._solver, self._share.operator.amplitude
        self._probe([self.state], beta)
        if dtype is np.float64:
            pair, diagonal = (self._next, solver.workspace), aligned(self._share.size)
            known, unseen = self.state, _UNSEEN_MEASURED
        else:
            pair, unseen = halves(solver.workspace), _UNSEEN_BOUNDED
            pair[0][:] = self._next
            known, diagonal = halves(self._next)
            known[:] = self.state
        unseen /= math.sqrt(self._share.dimension)
        rescale(solver.diagonal, energy, 1 / amplitude, diagonal)
        for found in brackets(self._share, diagonal, known, pair, unseen, _MOST_LANCZOS_STEPS):
            yield Bracket(*(amplitude * value for value in found))

    def _converge(self, residual: float, angle: float) -> Level:
        problem = self._problem
        found = self._solver.ground_state(self.state, residual)
        if not found.residual <= max(residual, problem.degenerate / 10):
            raise _Stalled
        least_turn = self._reachable(found.energy) + problem.rounding
        gap = self._gap([self.state], found.energy, least_turn / angle)
        if abs(gap) <= problem.degenerate and not problem.precise:
            if found.residual > (enough := max(problem.degenerate, self._reachable(found.energy))):
                found = self._solve(self.state, enough)
            return Level(Status.DEGENERATE, found.energy, found.residual + abs(gap))
        allowed = angle * gap - problem.rounding
        if found.residual > allowed >= self._reachable(found.energy):
            found = self._solver.lowest(self.state, allowed)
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

    def _gap(self, known: list[np.ndarray], energy: float, needed: float) -> float:
        """How far at least the lowest level outside `known` lies above `energy`.

        A filter that keeps only low levels may leave nothing of a probe vector. If it does not,
        or proves less than the `needed` gap, as it does for a nearly classical state, a Lanczos
        recurrence bounds the gap. Where single precision is too coarse for both, an eigensolve
        finds that level, and leaves its state in `_next`.
        """
        share, solver, problem, vector = self._share, self._solver, self._problem, self._next
        reach, self._next_is_level = _PROBE_REACH / problem.beta, False
        if problem.filter_first or len(known) > 1:
            self._probe(known, problem.beta)
            gap = solver.filter.damp(vector, energy, problem.unseen)
            solver.exclude(vector, known)
            useful = gap > max(problem.degenerate, min(needed, reach))
            if useful and share.dot(vector, vector) < problem.unseen**2:
                return min(gap, reach)
        if len(known) == 1:
            for lower, upper, blur in self._brackets(energy, problem.beta, np.float32):
                if lower > max(upper * _SHARPNESS, problem.degenerate):
                    return min(lower, reach)
                if upper < _CLEARANCE * blur:
                    break
        self._probe(known, problem.beta)
        least = max(problem.degenerate / 100, self._reachable(energy))
        found = solver.examine(vector, known)
        while not found.residual <= (target := max((found.energy - energy) / 1000, least)):
            found = self._solve(vector, max(target / 2, least), *known)
        gap, self._next_is_level = found.energy - energy, True
        return min(gap - found.residual, reach) if gap > problem.degenerate else gap

    def _probe(self, known: list[np.ndarray], beta: float) -> None:
        """Make `_next` a unit vector, orthogonal to `known`, that overlaps with the next levels.

        The ground state times a modulation reaches its partners. The same on the low classical
        states reaches valleys in which the ground state has no weight, and noise all the rest.
        """
        share, solver, problem = self._share, self._solver, self._problem
        vector, spare, modulation = self._next, solver.workspace, problem.modulation(len(known))
        vector[:] = 0
        for each in sorted({beta, problem.beta}):
            boltzmann(solver.diagonal, solver.floor, each, spare)
            add_multiple(vector, _CLASSICAL_SHARE / math.sqrt(share.dot(spare, spare)), spare)
        noise(share.low, len(known), spare)
        _modulate(vector, spare, modulation, known[0])
        solver.exclude(vector, known)
        vector /= math.sqrt(share.dot(vector, vector))

    def _separate(self, energy: float, angle: float) -> Level:
        """Converge the close levels one after another, until the gap outside of them suffices."""
        problem, reachable = self._problem, self._reachable(energy)
        close = CloseLevels(energy, problem.precise or self._image, self._share.dot)
        first = self._solver.lowest(self.state, reachable)
        if not first.residual <= max(reachable, problem.degenerate / 10):
            raise _Stalled
        close.add(self.state)
        most = min(max(self._solver.spare_vectors() // 2, _USUAL_CLOSE_LEVELS), _MOST_CLOSE_LEVELS)
        while len(close.members) < most:
            if not self._next_is_level:
                self._probe(close.members, problem.beta)
            # If it stalls as a mixture of close levels, later members take up its residual.
            found = self._solver.lowest(self._next, reachable, close.members, _PATIENCE)
            if not math.isfinite(found.residual):
                raise _Stalled
            close.add(self._next)
            self._next = aligned(self._share.size)
            if close.split <= (close.rounding / angle if problem.precise else problem.degenerate):
                break
            level = close.level(self._gap(close.members, close.lowest, 2 * close.residual / angle))
            if level.angle <= angle:
                self.state = close.state()
                return level
        if close.split > problem.degenerate:
            raise _Stalled
        self.state = close.state()
        error = min(close.residual, first.residual + abs(first.energy - close.lowest))
        return Level(Status.DEGENERATE, close.lowest, error)

    def _image(self, vector: np.ndarray, energy: float) -> tuple[np.ndarray, float]:
        image = self._solver.workspace
        self._share.multiply(self._solver.diagonal, vector, image)
        add_multiple(image, -energy, vector)
        return image, self._problem.rounding


@kernel
def _modulate(
    weights: np.ndarray, noise: np.ndarray, modulation: np.ndarray, state: np.ndarray
) -> None:
    for i in range(len(weights)):
        weights[i] = weights[i] * (noise[i] + modulation[i]) + modulation[i] * state[i]
