"""Start vectors."""

from __future__ import annotations

import math

import numpy as np

from solvers.runtime.kernels import kernel


def inverse_temperature(barrier: float, amplitude: float) -> float:
    """The β for `boltzmann` that suits a two-level system, given a move's typical cost in D.

    It is 1/4g for weak couplings, as in perturbation theory. The cap on the cost keeps a few huge
    couplings from flattening the vector.
    """
    ratio = min(max(barrier / amplitude, 1e-6), 30.0)
    return math.asinh(ratio / 4) / (ratio * amplitude)


@kernel(error_model="numpy")
def boltzmann(diagonal: np.ndarray, floor: float, beta: float, out: np.ndarray) -> None:
    """Roughly exp(−β (D − floor)): positive, and largest on the classical ground states.

    It is a power of a rational function, which vectorises where exp does not.
    """
    for i in range(len(out)):
        value = 1 / (1 + beta / 64 * (diagonal[i] - floor))
        for _ in range(6):
            value *= value
        out[i] = value


@kernel
def noise(low: int, seed: int, out: np.ndarray) -> None:
    """Numbers in [−1, 1) that depend on the seed and an element's index, not on who holds it."""
    for i in range(len(out)):
        bits = np.uint64(low + i + (seed << 48)) * np.uint64(0x9E3779B97F4A7C15)
        bits = (bits ^ bits >> np.uint64(32)) * np.uint64(0xBF58476D1CE4E5B9)
        out[i] = np.int32(bits >> np.uint64(32)) * 2.0**-31
