"""One Ising instance in the form that the kernels read."""

from __future__ import annotations

from typing import NamedTuple, Self

import numpy as np

_STIFF_FIELD = 4.0
"""Up to this local field the guides fit a spin's flip ratios in every neighbourhood."""
_ORDERING = 2.9
"""The mean-field strength of order at which large domains stop turning over by themselves."""


class Graph(NamedTuple):
    """Each site's bonds, shape (sites, degree). Energies are in units of Γ and times of 1/Γ.

    A site with fewer bonds than others is padded with bonds to itself, of no strength.
    """

    neighbours: np.ndarray
    couplings: np.ndarray
    stiff: np.ndarray
    """The sites whose neighbours can put a field far above Γ on them."""

    @classmethod
    def of(cls, sites: int, bonds: np.ndarray, couplings: np.ndarray) -> Self:
        """From couplings in units of Γ. Bonds that coincide are added."""
        ends, bond = np.unique(np.r_[bonds, bonds[:, ::-1]], axis=0, return_inverse=True)
        site, other = ends.T
        place = np.arange(len(site)) - site.searchsorted(site)
        neighbours = np.arange(sites, dtype=np.uint32)[:, None].repeat(place.max(initial=0) + 1, 1)
        summed = np.zeros(neighbours.shape)
        neighbours[site, place] = other
        summed[site, place] = np.bincount(bond.ravel(), np.tile(couplings, 2))
        stiff = np.flatnonzero(np.abs(summed).sum(axis=1) > _STIFF_FIELD)
        return cls(neighbours, summed, stiff.astype(np.uint32))

    @property
    def sites(self) -> int:
        return len(self.neighbours)

    @property
    def strongest_fields(self) -> np.ndarray:
        """The largest longitudinal field that its neighbours can put on each spin."""
        return np.abs(self.couplings).sum(axis=1)

    @property
    def least_flip_rates(self) -> np.ndarray:
        """A lower bound on ⟨X_j⟩ in the ground state: its value in the strongest field."""
        return 1 / np.hypot(1, self.strongest_fields)

    @property
    def least_ratios(self) -> np.ndarray:
        """A lower bound on ψ₀(s with spin j flipped)/ψ₀(s), from the same field."""
        return 1 / (np.hypot(1, self.strongest_fields) + self.strongest_fields)

    @property
    def ruggedness(self) -> float:
        """From 0, where Γ lets walkers cross between valleys, to 1, where they stay in theirs."""
        return min(1.0, self.strongest_fields.mean() / 10) ** 2

    def local_fields(self, states: np.ndarray) -> np.ndarray:
        """The longitudinal field on each spin, for states of shape (count, sites)."""
        return (states[:, self.neighbours] * self.couplings).sum(axis=2)

    def has_valleys(self) -> bool:
        """Whether any part is ordered so strongly that walkers may be unable to rearrange it.

        A chain orders once its couplings exceed Γ, and sites with more bonds do so sooner.
        """
        strengths = np.abs(self.matrix())
        return bool(strengths.max() > 1 or np.linalg.eigvalsh(strengths)[-1] > _ORDERING)

    def matrix(self) -> np.ndarray:
        """The symmetric (sites, sites) matrix of couplings."""
        matrix = np.zeros((self.sites, self.sites))
        np.put_along_axis(matrix, self.neighbours, self.couplings, axis=1)
        return matrix
