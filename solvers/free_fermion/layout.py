"""Finds the rings and open chains that a list of bonds makes up."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np


@dataclass(frozen=True)
class Piece:
    """A ring or an open chain, which takes up a `span` of its layout's places."""

    span: slice
    closed: bool


@dataclass(frozen=True)
class Layout:
    """Sites lined up along their pieces. The link at a place leads to the piece's next place."""

    pieces: list[Piece]
    numbering: tuple[np.ndarray, np.ndarray] | None = None
    """`order` and `links`, or None for one piece with the bonds (0, 1), (1, 2), …"""

    @classmethod
    def in_order(cls, sites: int, closed: bool) -> Layout:
        return cls([Piece(slice(0, sites), closed)])

    @classmethod
    def find(cls, sites: int, bonds: np.ndarray, acting: np.ndarray) -> Layout | None:
        """Of `bonds`, if those that are `acting` give no site more than two neighbours."""
        pairs = np.unique(np.sort(acting, axis=1) @ [sites, 1])
        if len(pairs) > sites:
            return None
        neighbours: list[list[int]] = [[] for _ in range(sites)]
        for first, second in np.transpose(np.divmod(pairs, sites)).tolist():
            neighbours[first].append(second)
            neighbours[second].append(first)
        if max(map(len, neighbours)) > 2:
            return None

        order: list[int] = []
        pieces, seen = [], [False] * sites
        for end in sorted(range(sites), key=lambda site: len(neighbours[site])):
            start, ahead = len(order), [] if seen[end] else [end]
            while ahead:
                order.append(ahead[0])
                seen[ahead[0]] = True
                ahead = [site for site in neighbours[ahead[0]] if not seen[site]]
            if len(order) > start:
                pieces.append(Piece(slice(start, len(order)), len(neighbours[end]) == 2))
        following = np.arange(1, sites + 1)
        for piece in pieces:
            following[piece.span.stop - 1] = piece.span.start if piece.closed else -1
        first, second = np.argsort(order)[bonds].T
        backward = np.where(following[second] == first, second, -1)
        links = np.where(following[first] == second, first, backward)
        return cls(pieces, (np.array(order), links))

    @property
    def _sites(self) -> int:
        return self.pieces[-1].span.stop

    @property
    def order(self) -> np.ndarray:
        """The site at each place."""
        return self.numbering[0] if self.numbering else np.arange(self._sites)

    @property
    def links(self) -> np.ndarray:
        """The place of each bond, or −1 if it joins no neighbours."""
        if self.numbering:
            return self.numbering[1]
        return np.arange(self._sites - (not self.pieces[0].closed))

    @cached_property
    def is_plain(self) -> bool:
        """Whether sites and bonds are numbered as their places are."""
        return all(np.array_equal(it, np.arange(len(it))) for it in self.numbering or ())

    @cached_property
    def inside(self) -> np.ndarray:
        """For each place, whether its site is below ⌊N/2⌋."""
        lower = np.zeros(self._sites, bool)
        lower[: self._sites // 2] = True
        return lower if self.is_plain else lower[self.order]

    @property
    def halves_are_stretches(self) -> bool:
        """Whether each piece has its sites below ⌊N/2⌋, or all its others, next to each other."""
        return all(np.diff(self.inside[piece.span]).sum() <= 2 for piece in self.pieces)

    def arrange(self, couplings: np.ndarray, fields: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The coupling and the field at each place, shape (instances, N). Coinciding bonds add."""
        if self.is_plain and couplings.shape == fields.shape:
            return couplings, fields
        arranged = np.zeros(fields.shape)
        if self.is_plain:
            arranged[:, : couplings.shape[1]] = couplings
            return arranged, fields
        linked = self.links >= 0
        np.add.at(arranged.T, self.links[linked], couplings.T[linked])
        return arranged, fields[:, self.order]
