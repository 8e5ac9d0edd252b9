"""The matrix product operator of a Hamiltonian's terms.

Sites have the states 0 and 1, which carry that much charge. The operator is a finite automaton:
at every cut its channels are the identity, the finished Hamiltonian, and each one-site operator
that still waits for its partner. It is stored as tables of the nonzero matrix elements.
"""

from typing import NamedTuple

import numpy as np

from solvers.dmrg.terms import ELEMENTS, Factor, Local, Terms

IDENTITY = -1
"""The channel of a block's identity. Channel 0 is its Hamiltonian."""

_FULL_STRENGTH = 0.1
"""Weaker bonds than this, in units of the quantum term, need less room in the bases."""

_RING_CHANNELS = 3
"""The distant channels of a folded ring. Where there are more, each gets less room, or together
they would crowd the states that matter out of the bases."""


class Step(NamedTuple):
    """What one site adds to the block before it.

    `energy` has rows (channel, new state, old state), weighted by `energy_weights`: the enlarged
    block's Hamiltonian. `openings` has rows (channel, new state, old state, new channel), weighted
    by `opening_weights`. `shifts` is the charge that each new channel adds, and `adjoints` names
    the earlier channel whose transpose it is, or is 0. `distant` weighs the new channels by how
    much their partners beyond the very next site will ask of them, from 0 to 1.
    """

    energy: np.ndarray
    energy_weights: np.ndarray
    openings: np.ndarray
    opening_weights: np.ndarray
    shifts: np.ndarray
    adjoints: np.ndarray
    distant: np.ndarray


class Crossing(NamedTuple):
    """The terms across one cut: rows (channel, new state, old state) for each side, and weights."""

    elements: np.ndarray
    weights: np.ndarray


def _table(rows: list[tuple[float, ...]], width: int) -> tuple[np.ndarray, np.ndarray]:
    table = np.array(rows, float).reshape(-1, width + 1)
    return table[:, :width].astype(np.int64), table[:, width].copy()


class _Half:
    """The blocks that grow from one end of the chain."""

    def __init__(self, terms: Terms, order: np.ndarray) -> None:
        self.terms, position = terms, np.argsort(order).tolist()
        self.pairs: list[tuple[float, Factor, Factor]] = []
        for strength, (i, on_i), (j, on_j) in terms.pairs:
            near, far = sorted([(position[i], on_i), (position[j], on_j)])
            self.pairs.append((strength, near, far))
        self.waiting: list[dict[Factor, float]] = [{} for _ in range(len(order) + 1)]
        closing: list[list[tuple[float, Factor, Local]]] = [[] for _ in order]
        for strength, first, (last, operator) in self.pairs:
            closing[last].append((strength, first, operator))
            for squares in self.waiting[first[0] + 1 : last + 1]:
                squares[first] = squares.get(first, 0.0) + (strength / _FULL_STRENGTH) ** 2
        self.channels = [
            {factor: k + 1 for k, factor in enumerate(sorted(w))} for w in self.waiting
        ]
        self.steps = [
            self._step(site, order[site], closing[site]) for site in range(len(order) - 1)
        ]

    def elements(self, site: int, factor: Factor) -> list[tuple[int, int, int, float]]:
        """A waiting operator as a product of one on the block before `site` and one on `site`."""
        if factor[0] == site:
            return [(IDENTITY, *element) for element in ELEMENTS[factor[1]]]
        passed = ELEMENTS[self.terms.between(factor[1])]
        return [(self.channels[site][factor], *element) for element in passed]

    def _step(self, site: int, label: int, closing: list[tuple[float, Factor, Local]]) -> Step:
        products = [(0, Local.IDENTITY, 1.0)]
        products += [(IDENTITY, own, weights[label]) for own, weights in self.terms.singles.items()]
        products += [(self.channels[site][first], own, weight) for weight, first, own in closing]
        energy: list[tuple[float, ...]] = [
            (channel, new, old, weight * value)
            for channel, own, weight in products
            for new, old, value in ELEMENTS[own]
        ]
        channels = self.channels[site + 1]
        openings: list[tuple[float, ...]] = []
        shifts, adjoints, distant = [0], [0], [0.0]
        for factor, channel in channels.items():
            new, old, _ = ELEMENTS[factor[1]][0]
            shifts.append((new - old) % self.terms.modulus)
            adjoints.append(channels.get((factor[0], Local.LOWER), 0) * (factor[1] == Local.RAISE))
            distant.append(min(self.waiting[site + 2].get(factor, 0.0), 1.0))
            openings += [(*row[:3], channel, row[3]) for row in self.elements(site, factor)]
        crowding = max(sum(distant) / _RING_CHANNELS, 1) ** 2
        flags = np.array(shifts), np.array(adjoints), np.array(distant) / crowding
        return Step(*_table(energy, 3), *_table(openings, 4), *flags)


class Mpo:
    """The operator of `terms` with the sites placed in `order`, as seen from either end.

    `steps[end][k]` grows that end's block of k sites, and `crossings[end][k]` couples it, enlarged
    by one site, to the rest of the chain.
    """

    def __init__(self, terms: Terms, order: np.ndarray) -> None:
        self.terms, self.order = terms, order
        left, right = _Half(terms, order), _Half(terms, order[::-1])
        last = terms.sites - 1
        rows: list[list[tuple[float, ...]]] = [[] for _ in range(last)]
        for strength, first, second in left.pairs:
            for cut in range(first[0], second[0]):
                rows[cut] += [
                    (*near[:3], *far[:3], strength * near[3] * far[3])
                    for near in left.elements(cut, first)
                    for far in right.elements(last - 1 - cut, (last - second[0], second[1]))
                ]
        forward = [Crossing(*_table(table, 6)) for table in rows]
        mirror = [3, 4, 5, 0, 1, 2]
        backward = [Crossing(c.elements.take(mirror, axis=1), c.weights) for c in forward[::-1]]
        self.steps, self.crossings = (left.steps, right.steps), (forward, backward)
