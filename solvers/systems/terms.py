"""The terms that a lattice system declares, and the plain arrays that a solver makes of them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from enum import Enum
from functools import cached_property

import numpy as np

from solvers.systems.lattice import Lattice


class Operator(Enum):
    """What a coefficient multiplies, with its sign. X, Y and Z are Pauli matrices."""

    ZZ = "−Z_i Z_j"
    X = "−X_i"
    Z = "−Z_i"
    XY = "X_i X_j + Y_i Y_j"
    HOP = "−(c†_i c_j + h.c.)"
    NN = "n_i n_j"
    N = "n_i"

    @property
    def on_bonds(self) -> bool:
        return "_j" in self.value


SPIN_OPERATORS = frozenset({Operator.ZZ, Operator.X, Operator.Z})
"""Those of the Ising model."""
EXCHANGE_OPERATORS = frozenset({Operator.XY, Operator.ZZ, Operator.Z})
"""Those of the Heisenberg model."""
FERMION_OPERATORS = frozenset({Operator.HOP, Operator.NN, Operator.N})


@dataclass(frozen=True)
class Term:
    """`factor` × `operator` on each member of a group, times the system's `parameter`."""

    operator: Operator
    name: str
    """The input array that holds its values, where they vary. Without a name they cannot."""
    parameter: str
    """The field of the system, and so the flag, that gives its constant or its distribution."""
    factor: float = 1.0
    group: str = ""
    """A group of the lattice. By default the sites, or the bonds other than far ones."""
    always_stored: bool = False
    """Whether it is an input even when constant. Every system has at least one such term."""
    law: str = ""
    """A distribution of one number, where the parameter is that number."""
    scale: str = ""
    """A further field of the system, a number, that multiplies the term."""

    def __post_init__(self) -> None:
        if not self.group:
            object.__setattr__(self, "group", "bonds" if self.operator.on_bonds else "sites")


@dataclass(frozen=True, eq=False)
class Hamiltonian:
    """H = Σ coefficient × operator, over the operators and their sites or bonds.

    The arrays have a row for each instance, and ``hamiltonian[i]`` is instance i alone. They may
    be the inputs themselves, so a solver must not write to them.
    """

    lattice: Lattice
    coefficients: Mapping[Operator, float | np.ndarray]
    instances: tuple[int, ...] = ()
    """The leading shape of the arrays."""

    @property
    def sites(self) -> int:
        return self.lattice.sites

    @property
    def bonds(self) -> np.ndarray:
        """Listed on first use, which a long ring never comes to."""
        return self.lattice.bonds

    def __len__(self) -> int:
        return self.instances[0]

    def __getitem__(self, index: int) -> Hamiltonian:
        row = range(len(self))[index]
        coefficients = {
            operator: values[row] if isinstance(values, np.ndarray) else values
            for operator, values in self.coefficients.items()
        }
        return replace(self, coefficients=coefficients, instances=())

    def constant(self, operator: Operator) -> float | None:
        """The coefficient, if the system makes it the same everywhere; 0 if it has none."""
        values = self.coefficients.get(operator, 0.0)
        return None if isinstance(values, np.ndarray) else values

    def array(self, operator: Operator) -> np.ndarray:
        """The coefficient on each site or bond, as C-contiguous float64."""
        values = self.coefficients.get(operator, 0.0)
        if isinstance(values, np.ndarray):
            return np.ascontiguousarray(values, float)
        count = self.lattice.bond_count if operator.on_bonds else self.sites
        return np.full((*self.instances, count), values)

    @cached_property
    def couplings(self) -> np.ndarray:
        return self.array(Operator.ZZ)

    @cached_property
    def fields(self) -> np.ndarray:
        return self.array(Operator.X)

    @cached_property
    def z_fields(self) -> np.ndarray:
        return self.array(Operator.Z)
