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
        singles = (float(np.abs(weights).max()) for weights in self.singles.values())
        return max([*singles, *(abs(pair[0]) for pair in self.pairs)])

    def between(self, operator: Local) -> Local:
        """What acts on the sites between `operator` and its partner."""
        return Local.SIGN if self.fermionic and operator != Local.POLARISATION else Local.IDENTITY

    @property
    def classical_operator(self) -> Local:
        """What is left of a site without tunnelling. Under a parity that is the flip."""
        return Local.FLIP if self.modulus == PARITY else Local.POLARISATION

    def classical(self) -> tuple[np.ndarray, np.ndarray]:
        """The fields and the matrix of couplings of that operator, as a spin ±1."""
        kind = self.classical_operator
        size = 1.0 if kind == Local.FLIP else 0.5
        fields = size * self.singles.get(kind, np.zeros(self.sites))
        return fields, size**2 * self.matrix(kind, kind)

    def matrix(self, first: Local, second: Local) -> np.ndarray:
        """The strengths of the terms with these two operators, as a symmetric matrix."""
        matrix = np.zeros((self.sites, self.sites))
        for strength, (i, on_i), (j, on_j) in self.pairs:
            if (on_i, on_j) == (first, second):
                matrix[i, j] += strength
        return matrix + matrix.T
