"""Frozen descriptions of the systems, and drawing their disorder."""

from __future__ import annotations

import pkgutil
from collections.abc import Mapping
from typing import Any

from solvers.runtime.errors import unknown
from solvers.systems.base import Arrays, System
from solvers.systems.charged import ChargedSystem
from solvers.systems.fermions import STRUCTURED_POTENTIALS, Fermions, structured_potential
from solvers.systems.heisenberg import Heisenberg
from solvers.systems.ising import Ising
from solvers.systems.lattice import Lattice
from solvers.systems.lattice_system import LatticeSystem
from solvers.systems.speckle import Speckle
from solvers.systems.terms import (
    EXCHANGE_OPERATORS,
    FERMION_OPERATORS,
    SPIN_OPERATORS,
    Hamiltonian,
    Operator,
    Term,
)

__all__ = [
    "EXCHANGE_OPERATORS",
    "FERMION_OPERATORS",
    "SPIN_OPERATORS",
    "STRUCTURED_POTENTIALS",
    "SYSTEMS",
    "Arrays",
    "ChargedSystem",
    "Fermions",
    "Hamiltonian",
    "Heisenberg",
    "Ising",
    "Lattice",
    "LatticeSystem",
    "Operator",
    "Speckle",
    "System",
    "Term",
    "structured_potential",
    "system_class",
    "system_from",
]

SYSTEMS = {
    "ising": "solvers.systems.ising:Ising",
    "heisenberg": "solvers.systems.heisenberg:Heisenberg",
    "speckle": "solvers.systems.speckle:Speckle",
    "fermions": "solvers.systems.fermions:Fermions",
}


def system_class(kind: str) -> type[System]:
    if kind not in SYSTEMS:
        raise unknown("system", kind, SYSTEMS)
    return pkgutil.resolve_name(SYSTEMS[kind])


def system_from(record: Mapping[str, Any]) -> System:
    """The system that `System.record` described."""
    parameters = dict(record)
    return system_class(parameters.pop("kind", ""))(**parameters)
