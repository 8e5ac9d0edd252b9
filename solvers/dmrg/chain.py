"""A few low states as one matrix product state, and the sweep that improves them."""

from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from solvers.dmrg import window as windows
from solvers.dmrg.blocks import (
    Basis,
    Block,
    empty_block,
    enlarged_hamiltonian,
    grow,
    lowest_level,
)
from solvers.dmrg.mpo import Mpo
from solvers.dmrg.optimisation import Effort, lowest, optimise, superposed
from solvers.dmrg.terms import PARITY
from solvers.dmrg.truncation import density_matrix, truncate
from solvers.dmrg.window import Window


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
        self.energies, self.states = lowest(window, count)

    def sweep(self, effort: Effort) -> Sweep:
        """Optimise every window on the way to the other end.

        A sweep that probes every window follows the other parity too. Its states give the blocks
        what is left of an excited state when the excitation moves elsewhere.
        """
        terms, near, far = self.mpo.terms, self.end, 1 - self.end
        sectors = {terms.charge: self.states[: len(effort.shares)]}
        energy = float(self.energies[0])
        window, shift = self._window(energy)
        if effort.temperature:
            sectors[terms.charge] = superposed(window, len(effort.shares), effort.temperature)
        if effort.probing == 1 and terms.modulus == PARITY:
            other = 1 - terms.charge
            sectors[other] = lowest(_at_charge(window, other), len(effort.shares))[1]
        discarded, largest = 1e-3 * effort.cutoff, 1  # never zero, though two sites lose nothing
        residual, shares = effort.residual, effort.shares / len(sectors)
        mixing = 2 * effort.cutoff**0.5  # early sweeps must find states, late ones only keep them
        for site, step in enumerate(self.mpo.steps[near][:-1]):
            layouts, parts = {}, []
            here = (
                replace(effort, probing=0) if effort.probing and site % effort.probing else effort
            )
            for charge, states in sectors.items():
                part = _at_charge(window, charge)
                if site:
                    states, drop, left = optimise(part, step, states, here, terms.strongest)
                    energy, residual = energy + drop * (charge == terms.charge), max(residual, left)
                sectors[charge], layouts[charge] = states, part.layout
                parts.append(density_matrix(states, shares, part.layout, part.left, step, mixing))
            density, wide = reduce(np.add, parts), window.layout.rows
            basis, _, lost = truncate(density, wide, effort.cutoff, effort.most_states)
            discarded, largest = max(discarded, lost), max(largest, int(basis.dims.sum()))
            self.blocks[near].append(grow(window.left, step, window.left_hamiltonian, shift, basis))
            self.bases[near].append(basis)
            self.blocks[far].pop()
            (window, shift), released = self._window(energy), self.bases[far].pop()
            for charge, states in sectors.items():
                layout = _at_charge(window, charge).layout
                sectors[charge] = windows.advance(states, layouts[charge], basis, released, layout)
        self.end = far
        self.follow(len(effort.shares))
        return Sweep(self.energies, discarded, largest, residual)


def _at_charge(window: Window, charge: int) -> Window:
    if window.layout.partner[0] == charge:
        return window
    return window._replace(layout=windows.arrange(window.left.dims, window.right.dims, charge))
