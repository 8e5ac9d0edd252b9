"""A Hamiltonian as DMRG sees it: operators on one and two sites that have the states 0 and 1."""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

import numpy as np

NO_CHARGE, PARITY = 1, 2
"""Moduli of the charge. Anything above the number of sites stands for a conserved number."""


class Local(IntEnum):
    """One-site operators."""

    IDENTITY = 0
    LOWER = 1
    RAISE = 2
    FLIP = 3
    POLARISATION = 4
    """n − 1/2."""
    SIGN = 5
    """(−1)^n, which a fermion picks up from each site that it passes."""


ELEMENTS = {  # (new state, old state, value)
    Local.IDENTITY: ((0, 0, 1.0), (1, 1, 1.0)),
    Local.LOWER: ((0, 1, 1.0),),
    Local.RAISE: ((1, 0, 1.0),),
    Local.FLIP: ((0, 1, 1.0), (1, 0, 1.0)),
    Local.POLARISATION: ((0, 0, -0.5), (1, 1, 0.5)),
    Local.SIGN: ((0, 0, 1.0), (1, 1, -1.0)),
}

Factor = tuple[int, Local]
"""A site and the operator on it."""


@dataclass(frozen=True)
class Terms:
    """H = constant + unit · (Σ singles[A]_i A_i + Σ strength A_i B_j), at one total charge.

    The unit is the size of the quantum term: the hopping, or the transverse field.
    """

    singles: dict[Local, np.ndarray]
    pairs: list[tuple[float, Factor, Factor]]
    charge: int
    modulus: int
    unit: float
    constant: float = 0.0
    fermionic: bool = False

    @property
    def sites(self) -> int:
        return len(self.singles[Local.POLARISATION])

    @cached_property
    def strongest(self) -> float:
        strengths = [*self.singles.values(), [pair[0] for pair in self.pairs]]
        return float(np.abs(np.concatenate(strengths)).max())

    def between(self, operator: Local) -> Local:
        """What acts on the sites between `operator` and its partner."""
        return Local.SIGN if self.fermionic and operator != Local.POLARISATION else Local.IDENTITY

    def classical(self) -> tuple[np.ndarray, np.ndarray]:
        """The fields and the matrix of couplings of the spins ±1 that remain without tunnelling.

        Under a parity those spins are the eigenvalues of the flip.
        """
        kind, size = (Local.FLIP, 1.0) if self.modulus == PARITY else (Local.POLARISATION, 0.5)
        couplings = np.zeros((self.sites, self.sites))
        for strength, (i, on_i), (j, on_j) in self.pairs:
            if on_i == on_j == kind:
                couplings[i, j] += strength * size**2
        return size * self.singles.get(kind, np.zeros(self.sites)), couplings + couplings.T
