"""A few low states as one matrix product state, and the sweep that improves them."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import eigh

from solvers.dmrg import window as windows
from solvers.dmrg.blocks import (
    Basis,
    Block,
    empty_block,
    enlarged_hamiltonian,
    grow,
    lowest_level,
)
from solvers.dmrg.davidson import improve, orthonormalise
from solvers.dmrg.entropy import stirred, with_potential
from solvers.dmrg.mpo import Mpo, Step
from solvers.dmrg.truncation import density_matrix, truncate
from solvers.dmrg.window import Window

_STRONGEST_FOR_SINGLE = 30.0
"""Beyond this ratio of a term to the hopping, single precision would round the hopping away."""

_STEPS = 3
"""Davidson steps in a window. The bases, not the window, usually limit what a sweep achieves."""

_LONG_STEPS, _RESTARTS = 40, 6
"""The same where a window is solved to a given residual, and how often that is repeated."""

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


@dataclass(frozen=True)
class Sweep:
    """What one sweep reached. The energies are variational, and exact for the states found."""

    energies: np.ndarray
    discarded_weight: float
    bond_dimension: int
    residual: float
    """The largest that a window was left with, if it was to be solved to one; else zero."""


class Chain:
    """The states live in the window at `end`; `blocks[end][k]` holds k sites counted from there."""

    def __init__(self, mpo: Mpo, count: int, bases: list[Basis], end: int = 0) -> None:
        """Follow the lowest `count` states that the far blocks' `bases` can hold."""
        self.mpo, self.end = mpo, end
        self.blocks: tuple[list[Block], ...] = tuple(
            [empty_block(mpo.terms.modulus)] for _ in range(2)
        )
        self.bases: tuple[list[Basis], ...] = ([], [])
        blocks = self.blocks[1 - end]
        for step, basis in zip(mpo.steps[1 - end], bases, strict=False):
            hamiltonian = enlarged_hamiltonian(blocks[-1], step, 0.0)
            blocks.append(grow(blocks[-1], step, hamiltonian, 0.0, basis))
        self.bases[1 - end].extend(bases)
        self.follow(count)

    def _window(self, energy: float) -> tuple[Window, float]:
        """H − energy between the last blocks, and the part of `energy` taken from the left.

        Each side loses about its own energy, which spares digits for single precision.
        """
        mpo, near, far = self.mpo, self.end, 1 - self.end
        left, right = self.blocks[near][-1], self.blocks[far][-1]
        site, shift = len(self.blocks[near]) - 1, lowest_level(left)
        window = Window(
            windows.arrange(left.dims, right.dims, mpo.terms.charge),
            left,
            right,
            enlarged_hamiltonian(left, mpo.steps[near][site], shift),
            enlarged_hamiltonian(right, mpo.steps[far][-1 - site], energy - shift),
            mpo.crossings[near][site],
        )
        return window, shift

    def follow(self, count: int) -> None:
        """Find the lowest states of the window at the chain's end, where it is tiny."""
        window, _ = self._window(0.0)
        self.layout = window.layout
        self.energies, self.states = _lowest(window, windows.tiles(window), count)

    def sweep(self, effort: Effort) -> Sweep:
        """Optimise every window on the way to the other end."""
        near, far = self.end, 1 - self.end
        states, energy = self.states[: len(effort.shares)], float(self.energies[0])
        window, shift = self._window(energy)
        discarded, largest = 1e-3 * effort.cutoff, 1  # never zero, though two sites lose nothing
        residual = effort.residual
        mixing = 2 * effort.cutoff**0.5  # early sweeps must find states, late ones only keep them
        single = self.mpo.terms.strongest <= _STRONGEST_FOR_SINGLE
        for site, step in enumerate(self.mpo.steps[near][:-1]):
            for index in range(len(states)):
                orthonormalise(states, index)
            if site and effort.residual:
                drop, left = _solve(window, states, effort.residual)
                energy, residual = energy + drop, max(residual, left)
            elif site:
                energy += _improve(window, step, states, effort, single)
            layout = window.layout
            density = density_matrix(states, effort.shares, layout, window.left, step, mixing)
            basis, _, lost = truncate(density, layout.rows, effort.cutoff, effort.most_states)
            discarded, largest = max(discarded, lost), max(largest, int(basis.dims.sum()))
            self.blocks[near].append(grow(window.left, step, window.left_hamiltonian, shift, basis))
            self.bases[near].append(basis)
            self.blocks[far].pop()
            window, shift = self._window(energy)
            states = windows.advance(states, layout, basis, self.bases[far].pop(), window.layout)
        self.end = far
        self.follow(len(effort.shares))
        return Sweep(self.energies, discarded, largest, residual)


def _images(window: Window, table: np.ndarray, states: np.ndarray) -> np.ndarray:
    images = np.empty_like(states)
    for state, image in zip(states, images, strict=True):
        windows.multiply(window, table, state, image)
    return images


def _lowest(window: Window, table: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The lowest levels of a small window, and their states as rows."""
    matrix = _images(window, table, np.eye(window.layout.starts[-1]))
    energies, vectors = eigh(matrix, subset_by_index=(0, min(count, len(matrix)) - 1))
    return energies, np.ascontiguousarray(vectors.T)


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
            energies, states[:] = _lowest(window, table, len(states))
            return energies[0], 0.0
    return energy, square**0.5


def _improve(window: Window, step: Step, states: np.ndarray, effort: Effort, single: bool) -> float:
    """Improve `states` in place, and return the lowest energy."""
    damping = 0.0
    if effort.temperature:
        window, damping = _heated(window, step, states, effort)
    table = windows.tiles(window)
    diagonal = windows.diagonal(window, table)
    working = windows.in_single_precision(window) if single else window
    if single and effort.rough:
        images = _images(working, table, states.astype(np.float32))
    else:
        images = _images(window, table, states).astype(working.left.data.dtype)
    if damping:
        images -= damping * states
    energy, _ = improve(working, table, states, images, diagonal, effort.cutoff / 1e4, _STEPS)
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
