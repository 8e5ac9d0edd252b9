"""Systems whose terms conserve a charge. All of them are particles that hop, at most one a site."""

from __future__ import annotations

import math
from abc import abstractmethod
from dataclasses import dataclass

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
    constant: float

    @classmethod
    def of(cls, instance: Hamiltonian) -> Particles:
        """One instance. For spins Z = 1 − 2n, and XX + YY = 2 (a†a + h.c.) with bosons a."""
        zz, z, ends = instance.couplings, instance.z_fields, instance.bonds.ravel()
        pull = np.bincount(ends, zz.repeat(2), instance.sites)
        return cls(
            instance.array(Operator.HOP) - 2 * instance.array(Operator.XY),
            instance.array(Operator.NN) - 4 * zz,
            instance.array(Operator.N) + 2 * (z + pull),
            -math.fsum(zz) - math.fsum(z),
        )
