"""Systems whose terms conserve a charge. All of them are particles that hop, at most one a site."""

from __future__ import annotations

import math
from abc import abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from solvers.systems.lattice_system import LatticeSystem
from solvers.systems.terms import Hamiltonian, Operator


class ChargedSystem(LatticeSystem):
    """A particle is a fermion, or a spin that points down."""

    @property
    @abstractmethod
    def sectors(self) -> tuple[int, ...]:
        """The particle numbers among which the ground state is sought."""

    @property
    def fermionic(self) -> bool:
        return Operator.HOP in self.operators

    @property
    def states(self) -> int:
        return math.comb(self.sites, self.sectors[0])


@dataclass(frozen=True)
class Particles:
    """H = −Σ t_b (a†_i a_j + h.c.) + Σ u_b n_i n_j + Σ v_i n_i + constant, with b = (i, j)."""

    hoppings: np.ndarray
    interactions: np.ndarray
    potential: np.ndarray
    constant: Any
    """A number for each instance."""

    @classmethod
    def of(cls, terms: Hamiltonian) -> Particles:
        """One instance or many. For spins Z = 1 − 2n and XX + YY = 2 (a†a + h.c.), with bosons."""
        zz, z = terms.couplings, terms.z_fields
        pull = z.copy()
        for end in terms.bonds.T if Operator.ZZ in terms.coefficients else ():
            np.add.at(pull.T, end, zz.T)
        return cls(
            terms.array(Operator.HOP) - 2 * terms.array(Operator.XY),
            terms.array(Operator.NN) - 4 * zz,
            terms.array(Operator.N) + 2 * pull,
            -zz.sum(axis=-1) - z.sum(axis=-1),
        )

    def __getitem__(self, row: int) -> Particles:
        return Particles(
            self.hoppings[row], self.interactions[row], self.potential[row], self.constant[row]
        )
