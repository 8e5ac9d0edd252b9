"""What the signs of the hoppings say about the ground state."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from solvers.runtime.kernels import kernel

_LAST = 1 - 1e-9
"""Among equal hoppings, the one that closes a ring is the one that is left with a wrong sign."""


class Signs(NamedTuple):
    turned: np.ndarray
    """The sites on which a → −a makes the strongest hoppings positive."""
    free: bool
    """Whether it does so for all. A ground state then has positive amplitudes (Perron)."""
    unique: bool
    """Whether all sites are joined as well, so that there is no other ground state."""
    bipartite: bool
    """Whether signs on the sites can turn every hopping over."""

    @property
    def flip_parity(self) -> int:
        """The spin flip turns over the sign of a positive state once for each turned site."""
        return -1 if np.count_nonzero(self.turned) % 2 else 1

    @classmethod
    def of(cls, sites: int, pairs: np.ndarray, hoppings: np.ndarray, fermions: int | None) -> Signs:
        """A fermion's sign is known in advance only if it passes none of the others, or all."""
        known = True
        if fermions is not None and fermions > 1:
            length = pairs[:, 1] - pairs[:, 0]
            known = not hoppings[(length > 1) & (length < sites - 1)].any()
            hoppings = np.where(length > 1, _LAST * (-1) ** (fermions - 1), 1) * hoppings
        turned, free, joined, bipartite = _grow_tree(sites, pairs, hoppings)
        return cls(turned, known and free, known and free and joined, bipartite)


@kernel
def _grow_tree(
    sites: int, pairs: np.ndarray, hoppings: np.ndarray
) -> tuple[np.ndarray, bool, bool, bool]:
    """Join the sites by the strongest hoppings first, and test the loops that the others close."""
    part, turned, colour = np.arange(sites), np.zeros(sites, np.bool_), np.zeros(sites, np.bool_)
    free, bipartite, parts, left = True, True, sites, np.abs(hoppings)
    for _ in range(np.count_nonzero(hoppings)):
        pair = left.argmax()
        left[pair], i, j = 0, pairs[pair, 0], pairs[pair, 1]
        negative, alike = turned[i] ^ turned[j] ^ (hoppings[pair] < 0), colour[i] == colour[j]
        joining = part[j]
        if joining == part[i]:
            free, bipartite = free and not negative, bipartite and not alike
            continue
        parts -= 1
        for site in range(sites):
            if part[site] == joining:
                part[site] = part[i]
                turned[site] ^= negative
                colour[site] ^= alike
    return turned ^ turned[0], free, parts == 1, bipartite
