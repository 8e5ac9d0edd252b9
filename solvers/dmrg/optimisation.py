"""Improving the states in one window, as carefully as the sweep asks."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import eigh

from solvers.dmrg import window as windows
from solvers.dmrg.davidson import improve, orthonormalise
from solvers.dmrg.entropy import stirred, with_potential
from solvers.dmrg.mpo import Step
from solvers.dmrg.truncation import density_matrix, truncate
from solvers.dmrg.window import Window

_STRONGEST_FOR_SINGLE = 30.0
"""Beyond this ratio of a term to the hopping, single precision would round the hopping away."""

_STEPS = 3
"""Davidson steps in a window. The bases, not the window, usually limit what a sweep achieves."""

_PROBING_STEPS = 8
"""Enough for a random state to sink to a local excitation."""

_RESOLUTION = 0.3
"""n steps tell energies apart that differ by about (this/n)², as a low temperature needs."""

_KICK = 0.3
"""How much of a new state is mixed in, where solving it as one more would take too long."""

_LEAST_NOISE = 1e-3
"""Keeps random states independent where one basis state lies far below all others."""

_NEGLIGIBLE = 1e-4
"""Of the cutoff, the squared residual at which a state is left alone."""

_LONG_STEPS, _RESTARTS = 40, 6
"""The same where a window is solved to a given residual, and how often that is repeated."""

_MOST_SUPERPOSED = 16
"""States at the end of the chain that annealing starts from."""

_MOST_DENSE = 800
"""Up to this size of a window, LAPACK is quicker than those repeats."""


@dataclass(frozen=True)
class Effort:
    """How carefully one sweep works."""

    cutoff: float
    """The weight that a bond may discard."""
    most_states: int
    shares: np.ndarray
    """The weight of each state in the choice of bases. States beyond its length are dropped."""
    rough: bool
    """Whether even the first residual of a window may be taken in single precision."""
    temperature: float = 0.0
    """The reward for entanglement; see `solvers.dmrg.entropy`."""
    residual: float = 0.0
    """If positive, windows are solved to this residual, which settles nearly degenerate states."""
    probing: int = 0
    """Every so many windows also try a new state, to find those that no sweep leads to."""


def optimise(
    window: Window, step: Step, states: np.ndarray, effort: Effort, strongest: float
) -> tuple[np.ndarray, float, float]:
    """Better states, the lowest energy, and the residual left if one was asked for."""
    room = window.layout.starts[-1]
    # A window before this one may have had no room for all the states.
    if (fresh := min(len(effort.shares) + bool(effort.probing), room) - len(states)) > 0:
        states = np.r_[states, _fresh(window, states[0], fresh)]
    if effort.residual and len(states) > len(effort.shares):
        # An excited state has no residual either, but with a lower one mixed in, it does.
        states[-2] += _KICK * states[-1]
        states = states[:-1]
    for index in range(len(states)):
        orthonormalise(states, index)
    if effort.residual:
        return states, *_solve(window, states, effort.residual)
    energy = _improve(window, step, states, effort, strongest)
    return states[: len(effort.shares)], energy, 0.0


def _fresh(window: Window, ground: np.ndarray, count: int) -> np.ndarray:
    """Random states, mostly of the basis states that are low in energy or that make up `ground`.

    If that is a superposition of two valleys, its parts with other signs give the next state.
    """
    diagonal = windows.diagonal(window, windows.tiles(window))
    low = 1 / (diagonal - diagonal.min() + 1) ** 2 + _LEAST_NOISE
    noise = np.random.default_rng(len(diagonal)).normal(size=(count, len(diagonal)))
    return noise * np.hypot(low / np.linalg.norm(low), ground)


def _images(window: Window, table: np.ndarray, states: np.ndarray) -> np.ndarray:
    images = np.empty_like(states)
    for state, image in zip(states, images, strict=True):
        windows.multiply(window, table, state, image)
    return images


def lowest(window: Window, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The lowest levels of a small window, and their states as rows."""
    matrix = _images(window, windows.tiles(window), np.eye(window.layout.starts[-1]))
    energies, vectors = eigh(matrix, subset_by_index=(0, min(count, len(matrix)) - 1))
    return energies, np.ascontiguousarray(vectors.T)


def superposed(window: Window, count: int, temperature: float) -> np.ndarray:
    """The lowest states of a small window. The last has thermal shares of the higher ones in it.

    Those are halved, so that the even and odd sums of two valleys do not cancel in one of them.
    """
    energies, states = lowest(window, _MOST_SUPERPOSED)
    count = min(count, len(states))
    amplitudes = np.exp((energies[count - 1] - energies[count:]) / (2 * temperature)) / 2
    states[count - 1] += amplitudes @ states[count:]
    states[count - 1] /= np.linalg.norm(states[count - 1])
    return states[:count]


def _solve(window: Window, states: np.ndarray, residual: float) -> tuple[float, float]:
    """Turn `states` into the lowest, in place. Returns the lowest energy, and the residual left."""
    table = windows.tiles(window)
    diagonal = windows.diagonal(window, table)
    for _ in range(_RESTARTS):
        images = _images(window, table, states)
        energy, square = improve(window, table, states, images, diagonal, residual**2, _LONG_STEPS)
        if square <= residual**2:
            break
        if len(diagonal) <= _MOST_DENSE:
            energies, states[:] = lowest(window, len(states))
            return energies[0], 0.0
    return energy, square**0.5


def _improve(
    window: Window, step: Step, states: np.ndarray, effort: Effort, strongest: float
) -> float:
    """Improve `states` in place, and return the lowest energy."""
    damping, steps = 0.0, _PROBING_STEPS if effort.probing else _STEPS
    if effort.temperature:
        steps = min(max(round(_RESOLUTION / effort.temperature**0.5), steps), _LONG_STEPS)
        window, damping = _heated(window, step, states, effort)
    table = windows.tiles(window)
    diagonal = windows.diagonal(window, table)
    single = strongest <= _STRONGEST_FOR_SINGLE and steps <= _PROBING_STEPS
    working = windows.in_single_precision(window) if single else window
    if single and effort.rough:
        images = _images(working, table, states.astype(np.float32))
    else:
        images = _images(window, table, states).astype(working.left.data.dtype)
    if damping:
        images -= damping * states
    goal = _NEGLIGIBLE * effort.cutoff
    energy, _ = improve(working, table, states, images, diagonal, goal, steps)
    return energy + damping


def _heated(window: Window, step: Step, states: np.ndarray, effort: Effort) -> tuple[Window, float]:
    """The window with the potential T·ln ρ, and the depth of that potential.

    The potential follows the states, so an undamped step would overshoot. Lowering the present
    states by its depth, as in self-consistent field iterations, keeps every step short enough.
    """
    cutoff, layout = effort.cutoff, window.layout
    density = density_matrix(states, effort.shares, layout, window.left, step, 0.0)
    basis, weights, _ = truncate(density, layout.rows, cutoff, effort.most_states)
    levels = effort.temperature * np.log1p(weights / cutoff)
    hamiltonian = with_potential(window.left_hamiltonian, basis, levels, weights @ levels)
    crossing = stirred(window.crossing, len(layout.rows), effort.temperature)
    heated = window._replace(left_hamiltonian=hamiltonian, crossing=crossing)
    return heated, -effort.temperature * np.log(cutoff)
