"""A few Davidson steps on the states of a window."""

import numpy as np

from solvers.dmrg.blas import eigh
from solvers.dmrg.window import Window, multiply
from solvers.runtime.kernels import kernel

_FLOOR = 1.0
"""Keeps the preconditioner positive and mild. Energies are in units of the quantum term."""


@kernel(fastmath=True)
def _dot(a: np.ndarray, b: np.ndarray) -> float:
    total = a.dtype.type(0)
    for i in range(len(a)):
        total += a[i] * b[i]
    return float(total)


@kernel(fastmath=True)
def _add(weight: float, source: np.ndarray, target: np.ndarray) -> None:
    factor = target.dtype.type(weight)
    for i in range(len(source)):
        target[i] += factor * source[i]


@kernel(fastmath=True)
def _scale(weight: float, target: np.ndarray) -> None:
    factor = target.dtype.type(weight)
    for i in range(len(target)):
        target[i] *= factor


@kernel
def orthonormalise(vectors: np.ndarray, index: int) -> bool:
    """Make one row a unit vector orthogonal to the rows before it. False if it lies among them."""
    vector = vectors[index]
    before = _dot(vector, vector)
    for _ in range(2):
        for other in range(index):
            _add(-_dot(vectors[other], vector), vectors[other], vector)
        after = _dot(vector, vector)
        if after <= 1e-8 * before or after < 1e-32:
            return False
        if after > 0.1 * before:
            break
        before = after
    _scale(1 / np.sqrt(after), vector)
    return True


@kernel(error_model="numpy")
def improve(
    window: Window,
    table: np.ndarray,
    states: np.ndarray,
    images: np.ndarray,
    diagonal: np.ndarray,
    goal: float,
    steps: int,
) -> tuple[float, float]:
    """Move the orthonormal rows of `states` towards the lowest eigenvectors, in at most `steps`.

    `images` holds H states, and sets the precision of the work. The ground energy must be near
    zero: the ground state's image is then its small residual, which single precision holds to
    seven digits, and so does the correction that is added to the double-precision state. A state
    is left alone once its squared residual is below `goal`. Returns the lowest energy, and the
    largest squared residual before the last step.
    """
    count, size = states.shape
    most = min(count * (steps + 1), size)
    vectors = np.empty((most + 1, size), images.dtype)
    products = np.empty((most, size), images.dtype)
    weights = np.empty(size, images.dtype)
    for i in range(size):
        weights[i] = 1 / (max(diagonal[i], 0.0) + _FLOOR)
    for k in range(count):
        for i in range(size):
            vectors[k, i], products[k, i] = states[k, i], images[k, i]
    projected, ritz, energies = np.empty((most, most)), np.empty(most * most), np.empty(most)
    known, used, worst = 0, count, 0.0
    for step in range(steps + 1):
        for i in range(known, used):
            for j in range(i + 1):
                projected[i, j] = projected[j, i] = _dot(vectors[i], products[j])
        known = used
        for i in range(known):
            for j in range(known):
                ritz[i * known + j] = projected[i, j]
        eigh(ritz, known, energies)
        if step == steps:
            break
        worst = 0.0
        for k in range(count):
            residual = vectors[used]
            for i in range(size):
                residual[i] = 0
            for j in range(known):
                _add(ritz[k * known + j], products[j], residual)
                _add(-energies[k] * ritz[k * known + j], vectors[j], residual)
            square = _dot(residual, residual)
            worst = max(worst, square)
            if used < most and square > goal:
                for i in range(size):
                    residual[i] *= weights[i]
                if orthonormalise(vectors, used):
                    multiply(window, table, residual, products[used])
                    used += 1
        if used == known:
            break
    old = states.copy()
    for k in range(count):
        _scale(0.0, states[k])
        for j in range(count):
            _add(ritz[k * known + j], old[j], states[k])
        for j in range(count, known):
            _add(ritz[k * known + j], vectors[j], states[k])
    return energies[0], worst
