"""One Ising instance in the form that the kernels read."""

from __future__ import annotations

from typing import NamedTuple, Self

import numpy as np


class Ring(NamedTuple):
    """Each site's bonds, shape (sites, degree). Energies are in units of Γ and times of 1/Γ."""

    neighbours: np.ndarray
    couplings: np.ndarray
    stiff: np.ndarray

    @classmethod
    def of(cls, bonds: np.ndarray, couplings: np.ndarray, field: float) -> Self:
        """Bonds that coincide are added. All sites must have the same number of neighbours."""
        sites = bonds.max() + 1
        ends, bond = np.unique(np.r_[bonds, bonds[:, ::-1]], axis=0, return_inverse=True)
        summed = np.bincount(bond.ravel(), np.tile(couplings / field, 2))
        summed = summed.reshape(sites, -1)
        stiff = np.flatnonzero(abs(summed).sum(axis=1) > 4).astype(np.uint32)
        return cls(ends[:, 1].astype(np.uint32).reshape(sites, -1), summed, stiff)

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

    def matrix(self) -> np.ndarray:
        """The symmetric (sites, sites) matrix of couplings."""
        matrix = np.zeros((self.sites, self.sites))
        np.put_along_axis(matrix, self.neighbours, self.couplings, axis=1)
        return matrix
