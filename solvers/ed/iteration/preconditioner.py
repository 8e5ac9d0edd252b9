"""Polynomials of H in single precision, which do most of an eigensolve's work.

They are polynomials of A = M⁻¹(H − σ), with σ near the ground-state energy and M = D − σ. Whatever
the couplings, A then has its spectrum in about [0, 2], with the ground state at zero.
Rounding here can cost an iteration but no accuracy, since SLEPc works in double precision.
"""

from __future__ import annotations

import math
from functools import cache

import numpy as np

from solvers.ed.iteration.chebyshev import Interval
from solvers.operators.share import Share
from solvers.operators.tiled import Pair
from solvers.operators.two_colours import TwoColours
from solvers.runtime.kernels import kernel

_TOP = 2.01
_MOST_EXCESS = 30.0
"""Over `_TOP`. Its bound passes this only where it is far too cautious."""
_GRID = 12
_LEAST_DEPTH = 1e-3
"""The least element of M, in units of g."""
_DEEPEST_STEP = 5e-5
"""The most that one polynomial is asked to shrink a residual by."""
_FIXED_DEGREE = 15
_WARM_UP_STAGES = 8
_SLOWEST = 8
"""How far below the usual gap a polynomial may reach. Lower levels are left to the eigensolver."""


def aligned(size: int, dtype: type = np.float64) -> np.ndarray:
    """An uninitialised vector that starts on a cache line."""
    memory: np.ndarray = np.empty(size + 16, dtype)
    return memory[-memory.ctypes.data % 64 // memory.itemsize :][:size]


def halves(vector: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Two vectors of single precision in the memory of one of double."""
    singles = vector.view(np.float32)
    return singles[: len(vector)], singles[len(vector) :]


@cache
def _on_grid(usual: float, drop: int, excess: int) -> Interval:
    return Interval(usual * math.exp(drop / _GRID), _TOP + excess / _GRID)


class Preconditioner:
    """Chebyshev iteration, with a degree that follows from the residual still to be removed."""

    def __init__(
        self, share: Share, diagonal: np.ndarray, bottom: float, colours: TwoColours | None
    ) -> None:
        """`bottom` is the usual gap of A. It is lowered when an instance turns out slower."""
        self._share, self._diagonal, self._amplitude = share, diagonal, share.operator.amplitude
        self._usual = self._interval = Interval(bottom, _TOP)
        self._colours = colours
        self._weight = aligned(share.size, np.float32)
        self.workspace = aligned(share.size)
        """Overwritten by every method, and free for other use in between."""
        self._pair = halves(self.workspace)
        self._floor, self._mirrored = 0.0, math.inf
        self._latest: tuple[float, int] | None = None
        self.ceiling = math.inf
        """The least Rayleigh quotient seen so far."""
        self.goal: float | None = None
        """The residual wanted. With None, `apply` is one and the same linear map at every call."""

    def expect(self, bottom: float) -> None:
        """Change the usual gap of A, from the next `reset` on."""
        self._usual = Interval(bottom, _TOP)

    def reset(self, floor: float, mirrored: float) -> None:
        """Start on a new H, whose least diagonal element is `floor`.

        `mirrored` is the lowest level of D + g·T, if that lies below H's. It lifts A's top.
        """
        self._amplitude, self._mirrored = self._share.operator.amplitude, mirrored
        self._floor, self.ceiling, self._interval, self._latest = floor, math.inf, self._usual, None

    def apply(self, residual: np.ndarray, norm: float, out: np.ndarray) -> None:
        """out ≈ (H − E₀)⁻¹ residual."""
        if not 0 < norm < math.inf:
            out[:] = residual
            return
        if self.goal is None:
            shift = self._shift(self.ceiling, 0.0)
            interval, degree = self._reaching(self._usual.bottom, shift), _FIXED_DEGREE
        else:
            shift = self._shift(self.ceiling, norm)
            degree = self._degree(norm, 0.7 * self.goal, shift)
            interval = self._interval
        _invert(self._diagonal, shift, self._amplitude, self._weight)
        (source, spare), (solution, old), weight = halves(out), self._pair, self._weight
        if self._colours and self._colours.applies:
            _first_step(residual, 1 / norm, 0.0, weight, source, solution, old)
            steps = interval.alternating_steps(degree, from_zero=True)
            self._colours.relax(solution, weight, source, steps, (old, spare))
        else:
            steps = interval.steps(degree)
            _first_step(residual, 1 / norm, steps[0, 2], weight, source, solution, old)
            solution, _ = self._share.relax(solution, old, (weight,) * 2, (source,) * 2, steps[1:])
        if not math.isfinite(self._share.total(_rescale(solution, norm / self._amplitude, out))):
            np.divide(residual, self._diagonal - shift, out=out)

    def warm_up(self, vector: np.ndarray, goal: float) -> None:
        """Filter a start vector until one step of the eigensolver should reach the residual `goal`.

        That needs a Rayleigh quotient clearly below D. Where couplings dominate it is not, and
        the vector is left alone, since a filter could lose the valley of the true ground state.
        """
        share, amplitude, weight = self._share, self._amplitude, self._weight
        new, old = self._narrow(vector)
        wanted = max(goal / _DEEPEST_STEP / 3, 1e-5 * amplitude)  # single precision ends there
        shift = self._floor - amplitude
        _invert(self._diagonal, shift, amplitude, weight)
        for _ in range(_WARM_UP_STAGES):
            xx, xy, yy = share.measure(new, weight).tolist()
            energy = shift + amplitude * xy / xx
            norm = amplitude * math.sqrt(max(yy / xx - (xy / xx) ** 2, 1e-12))
            if norm <= wanted or not energy < self._floor - norm / 4:
                break
            shift = self._shift(energy, norm)
            degree = self._degree(norm, wanted, shift)
            _invert(self._diagonal, shift, amplitude, weight)
            new, old = self._filter(new, old, self._interval, degree)
            if norm * self._interval.damping(degree) <= wanted:
                break
        self._widen(new, vector)

    def damp(self, vector: np.ndarray, energy: float, damping: float) -> float:
        """Shrink every level above the usual gap by `damping`, keeping those at `energy`.

        Returns a gap below which a level keeps at least half of its amplitude.
        """
        shift = self._shift(energy, 0.0)
        interval = self._reaching(self._usual.bottom, shift)
        degree = interval.degree(damping)
        pair = self._narrow(vector)
        _invert(self._diagonal, shift, self._amplitude, self._weight)
        self._widen(self._filter(*pair, interval, degree)[0], vector)
        # A's gap times the least element of M bounds that of H − σ (Ostrowski).
        return interval.point(degree, 0.5) * (self._floor - shift) - (energy - shift)

    def move_origin(self, energy: float) -> None:
        """Measure the diagonal, in place, from `energy`."""
        self._diagonal -= energy
        self._floor, self.ceiling = self._floor - energy, self.ceiling - energy
        self._mirrored -= energy

    def forget(self) -> None:
        """The next residual is not the outcome of the last step."""
        self._latest = None

    def _filter(self, new: np.ndarray, old: np.ndarray, interval: Interval, degree: int) -> Pair:
        """p(A)·new, in one of the two arrays, and the other."""
        weight, none = self._weight, self._weight[:0]
        if self._colours and self._colours.applies:
            steps = interval.alternating_steps(degree, from_zero=False)
            self._colours.relax(new, weight, none, steps, (old, none))
            return new, old
        return self._share.relax(new, old, (weight, weight), (none, none), interval.steps(degree))

    def _shift(self, energy: float, norm: float) -> float:
        """E₀ lies below both bounds, whose margins vanish as the eigenvector converges."""
        return min(
            energy - norm * norm / (norm + 4 * self._amplitude),
            self._floor - max(norm, _LEAST_DEPTH * self._amplitude),
        )

    def _reaching(self, bottom: float, shift: float) -> Interval:
        """From `bottom` to the top of A's spectrum, on a grid so that recurrences are reused."""
        excess = 0.0
        if shift > self._mirrored:
            excess = min((shift - self._mirrored) / (self._floor - shift), _MOST_EXCESS)
        drop = round(_GRID * math.log(bottom / self._usual.bottom))
        return _on_grid(self._usual.bottom, drop, math.ceil(_GRID * excess))

    def _degree(self, norm: float, goal: float, shift: float) -> int:
        bottom = self._interval.bottom
        if self._latest is not None:  # what the last polynomial left shows the slowest level
            before, degree = self._latest
            slowest = self._interval.point(degree, min(0.9 * norm / before, 1.0))
            bottom = max(slowest, self._usual.bottom / _SLOWEST)
        self._interval = self._reaching(bottom, shift)
        # While σ is off by about norm², a sharper polynomial only finds the wrong vector.
        useful = 0.1 * min(norm / self._amplitude, 1.0)
        degree = self._interval.degree(max(min(goal / norm, 0.1), useful, _DEEPEST_STEP))
        self._latest = (norm, degree) if useful < 0.03 else None
        return degree

    def _narrow(self, vector: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        new, old = self._pair
        self._weight[:] = vector  # by way of a third array, as the vector may be the workspace
        new[:], old[:] = self._weight, 0
        return new, old

    def _widen(self, result: np.ndarray, vector: np.ndarray) -> None:
        self._weight[:] = result
        vector[:] = self._weight


@kernel(error_model="numpy")
def _invert(diagonal: np.ndarray, shift: float, amplitude: float, weight: np.ndarray) -> None:
    scale = 1 / amplitude
    for i in range(len(diagonal)):
        weight[i] = np.float32(1) / np.float32(scale * (diagonal[i] - shift))


@kernel
def _first_step(
    residual: np.ndarray,
    scale: float,
    step: float,
    weight: np.ndarray,
    source: np.ndarray,
    new: np.ndarray,
    old: np.ndarray,
) -> None:
    """The recurrence starts from zero, so its first step needs no product."""
    for i in range(len(residual)):
        source[i] = np.float32(scale * residual[i])
        new[i] = np.float32(step) * weight[i] * source[i]
        old[i] = 0


@kernel(fastmath={"reassoc"})
def _rescale(solution: np.ndarray, scale: float, out: np.ndarray) -> float:
    """Scale into double precision. The sum of squares shows whether the iteration overflowed."""
    total = np.float32(0)
    for i in range(len(out)):
        out[i] = scale * solution[i]
        total += solution[i] * solution[i]
    return float(total)
