"""A few low states as one matrix product state, and the sweep that improves them."""

from dataclasses import dataclass

import numpy as np

from solvers.dmrg import window as windows
from solvers.dmrg.blocks import (
    Basis,
    Block,
    empty_block,
    enlarged,
    enlarged_hamiltonian,
    grow,
    lowest_level,
)
from solvers.dmrg.davidson import improve, orthonormalise
from solvers.dmrg.mpo import Mpo
from solvers.dmrg.truncation import density_matrix, lowest_states, truncate
from solvers.dmrg.window import Window

_STRONGEST_FOR_SINGLE = 30.0
"""Beyond this ratio of a term to the hopping, single precision would round the hopping away."""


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


@dataclass(frozen=True)
class Sweep:
    """What one sweep reached. The energies are variational, and exact for the states found."""

    energies: np.ndarray
    discarded_weight: float
    bond_dimension: int


class Chain:
    """The states live in the window at `end`; `blocks[end][k]` holds k sites counted from there."""

    def __init__(self, mpo: Mpo, count: int, start: int | list[Basis], end: int = 0) -> None:
        """Follow `count` states, from the far blocks' bases or from `start` states per charge."""
        self.mpo, self.end = mpo, end
        self.blocks: tuple[list[Block], ...] = tuple([empty_block(mpo.modulus)] for _ in range(2))
        self.bases: tuple[list[Basis], ...] = ([], [])
        self._build(start)
        self._diagonalise(count)

    def _build(self, start: int | list[Basis]) -> None:
        """Grow the far blocks. A fresh start keeps the lowest states of every charge in each.

        No guess of the ground state enters. Both charge orders, and a domain wall at its best
        place, are among those states, so the first window chooses between all of them at once.
        """
        mpo, far = self.mpo, 1 - self.end
        blocks, bases = self.blocks[far], self.bases[far]
        missing = (mpo.charge - np.arange(mpo.modulus)) % mpo.modulus
        for length, step in enumerate(mpo.steps[far][:-1], start=1):
            hamiltonian = enlarged_hamiltonian(blocks[-1], step, 0.0)
            if isinstance(start, list):
                bases.append(start[length - 1])
            else:
                wide = enlarged(blocks[-1].dims)
                dims = np.minimum(wide, start) * (missing <= mpo.sites - length)
                bases.append(lowest_states(hamiltonian, wide, dims))
            blocks.append(grow(blocks[-1], step, hamiltonian, 0.0, bases[-1]))

    def _window(self, energy: float) -> tuple[Window, float]:
        """H − energy between the last blocks, and the part of `energy` taken from the left.

        Each side loses about its own energy, which spares digits for single precision.
        """
        mpo, near, far = self.mpo, self.end, 1 - self.end
        left, right = self.blocks[near][-1], self.blocks[far][-1]
        site, shift = len(self.blocks[near]) - 1, lowest_level(left)
        window = Window(
            windows.arrange(left.dims, right.dims, mpo.charge),
            left,
            right,
            enlarged_hamiltonian(left, mpo.steps[near][site], shift),
            enlarged_hamiltonian(right, mpo.steps[far][-1 - site], energy - shift),
            mpo.crossings[near][site],
        )
        return window, shift

    def _diagonalise(self, count: int) -> None:
        """Find the lowest states of the window at the chain's end, where it is tiny."""
        window, _ = self._window(0.0)
        self.layout = window.layout
        units = np.eye(window.layout.starts[-1])
        energies, vectors = np.linalg.eigh(_images(window, windows.tiles(window), units))
        self.energies, self.states = energies[:count], np.ascontiguousarray(vectors.T[:count])

    def sweep(self, effort: Effort) -> Sweep:
        """Optimise every window on the way to the other end."""
        near, far = self.end, 1 - self.end
        states, energy = self.states[: len(effort.shares)], float(self.energies[0])
        window, shift = self._window(energy)
        discarded, largest = 0.0, 1
        mixing = 2 * effort.cutoff**0.5  # early sweeps must find states, late ones only keep them
        single = self.mpo.strongest <= _STRONGEST_FOR_SINGLE
        for site, step in enumerate(self.mpo.steps[near][:-1]):
            if site:
                energy += _optimise(window, states, effort, single)
            layout = window.layout
            density = density_matrix(states, effort.shares, layout, window.left, step, mixing)
            basis, lost = truncate(density, layout.rows, effort.cutoff, effort.most_states)
            discarded, largest = max(discarded, lost), max(largest, int(basis.dims.sum()))
            self.blocks[near].append(grow(window.left, step, window.left_hamiltonian, shift, basis))
            self.bases[near].append(basis)
            self.blocks[far].pop()
            window, shift = self._window(energy)
            states = windows.advance(states, layout, basis, self.bases[far].pop(), window.layout)
        self.end = far
        self._diagonalise(len(states))
        return Sweep(self.energies, discarded, largest)


def _images(window: Window, table: np.ndarray, states: np.ndarray) -> np.ndarray:
    images = np.empty_like(states)
    for state, image in zip(states, images, strict=True):
        windows.multiply(window, table, state, image)
    return images


def _optimise(window: Window, states: np.ndarray, effort: Effort, single: bool) -> float:
    """Improve `states` in place, and return the lowest energy."""
    for index in range(len(states)):
        orthonormalise(states, index)
    table = windows.tiles(window)
    working = windows.in_single_precision(window) if single else window
    if single and effort.rough:
        images = _images(working, table, states.astype(np.float32))
    else:
        images = _images(window, table, states).astype(working.left.data.dtype)
    diagonal = windows.diagonal(window, table)
    return improve(working, table, states, images, diagonal, effort.cutoff / 100)[0]
