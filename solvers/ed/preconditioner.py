"""An approximate inverse of H − E₀, which does most of an eigensolve's work in single precision."""

from __future__ import annotations

import math

import numpy as np
from numba import njit

from solvers.operators.share import Share

_TOP = 2.03
"""The spectrum of M⁻¹(H − E₀) is that of 1 − K, and K's is nearly symmetric with radius one."""
_LEAST_DEPTH = 1e-3


def aligned(size: int) -> np.ndarray:
    """An uninitialised vector that starts on a cache line."""
    memory = np.empty(size + 8)
    return memory[-memory.ctypes.data % 64 // 8 :][:size]


class Preconditioner:
    """Chebyshev iteration on (H − σ) z = r, scaled by the diagonal M = D − σ.

    The scaling makes the number of steps nearly independent of the couplings' size. Rounding here
    can cost an iteration but no accuracy, since the eigensolver works in double precision.
    """

    def __init__(self, share: Share, diagonal: np.ndarray, bottom: float, degree: int) -> None:
        """The polynomial damps the scaled spectrum above `bottom`.

        An odd `degree` keeps it positive definite even when the spectrum passes its assumed top.
        """
        self._share, self._diagonal = share, diagonal
        self._centre = (_TOP + bottom) / 2
        radius = (_TOP - bottom) / (_TOP + bottom)
        self._steps = []
        momentum = 2.0
        for step in range(degree - 1):
            momentum = 1 / (1 - radius**2 * momentum / 4)
            push = momentum / self._centre
            self._steps.append((1 - momentum if step else 0.0, momentum - push, push))
        self.workspace = aligned(share.size)
        """Overwritten by `apply`, and free for other use in between."""
        self.floor = 0.0
        """The least diagonal element."""
        self.ceiling = math.inf
        """The least Rayleigh quotient seen so far."""

    def apply(self, residual: np.ndarray, norm: float, out: np.ndarray) -> None:
        share, amplitude = self._share, self._share.operator.amplitude
        if not 0 < norm < math.inf:
            out[:] = residual
            return
        # E₀ lies below both bounds. The margins vanish as the eigenvector converges.
        shift = min(
            self.ceiling - norm**2 / (norm + 4 * amplitude),
            self.floor - max(norm, _LEAST_DEPTH * amplitude),
        )
        # Each of two vectors is used as two of single precision.
        weight, source = out.view(np.float32).reshape(2, -1)
        new, old = self.workspace.view(np.float32).reshape(2, -1)
        _begin(
            *(self._diagonal, shift, amplitude, residual, 1 / norm, 1 / self._centre),
            *(weight, source, new, old),
        )
        for step in self._steps:
            share.relax(new, old, weight, source, *step)
            new, old = old, new
        if not math.isfinite(share.total(_end(new, norm / amplitude, out))):
            np.divide(residual, self._diagonal - shift, out=out)


@njit(cache=True, error_model="numpy")
def _begin(
    diagonal: np.ndarray,
    shift: float,
    amplitude: float,
    residual: np.ndarray,
    scale: float,
    step: float,
    weight: np.ndarray,
    source: np.ndarray,
    new: np.ndarray,
    old: np.ndarray,
) -> None:
    for i in range(len(diagonal)):
        weight[i] = np.float32(amplitude / (diagonal[i] - shift))
    for i in range(len(diagonal)):
        source[i] = np.float32(scale * residual[i])
        new[i] = np.float32(step) * weight[i] * source[i]
    old[:] = 0


@njit(cache=True, fastmath={"reassoc"})
def _end(solution: np.ndarray, scale: float, out: np.ndarray) -> float:
    """Scale into double precision. The sum of squares shows whether the iteration overflowed."""
    total = np.float32(0)
    for i in range(len(out)):
        out[i] = scale * solution[i]
        total += solution[i] * solution[i]
    return total
