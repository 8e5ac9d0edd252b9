"""The labels that can be asked for beside the energy. Each is defined here, once."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from solvers.runtime.errors import QuenchedError, unknown
from solvers.systems.base import System
from solvers.systems.lattice_system import LatticeSystem
from solvers.systems.terms import EXCHANGE_OPERATORS, SPIN_OPERATORS, Operator

Estimate: TypeAlias = tuple[np.ndarray, np.ndarray]
"""Values, and bounds on their errors."""


@dataclass(frozen=True)
class Derivation:
    """How a label follows from another, for methods that do not measure it themselves."""

    source: str
    apply: Callable[[LatticeSystem, np.ndarray, np.ndarray], Estimate]
    amplification: float = 1.0
    """The most by which the error grows."""
    within: frozenset[Operator] = frozenset(Operator)
    """It holds for systems that have no other operators than these."""


@dataclass(frozen=True)
class Observable:
    name: str
    axes: tuple[Literal["sites", "bonds"], ...] = ()
    of_state: bool = True
    """Whether it needs the ground state, and so has no value where that is degenerate."""
    scaling: Literal["local", "mean", "extreme", "boundary"] = "local"
    """With size: per site or bond, a mean over pairs, set by the weakest spot, or by a cut."""
    derivative_by: Literal["bonds"] | Operator | None = None
    """It is −∂E/∂(the coefficients of this operator, or of the bonds), up to the term's sign."""
    within: frozenset[Operator] = frozenset(Operator)
    """It is defined for systems that have no other operators than these."""
    derivation: Derivation | None = None

    def shape(self, system: LatticeSystem) -> tuple[int, ...]:
        counts = {"sites": system.sites, "bonds": system.lattice.bond_count}
        return tuple(counts[axis] for axis in self.axes)

    def derived(self, system: System) -> Derivation | None:
        """The derivation, if it holds for this system."""
        holds = self.derivation and system.operators <= self.derivation.within
        return self.derivation if holds else None


def _logarithm(_: LatticeSystem, gap: np.ndarray, error: np.ndarray) -> Estimate:
    resolved = np.where(gap > error, gap, np.nan)
    return np.log(resolved), -np.log1p(-error / resolved)


def _on_bonds(system: LatticeSystem, pairs: np.ndarray, error: np.ndarray) -> Estimate:
    first, second = system.bonds.T
    return pairs[:, first, second], error[:, first, second]


def _mean(_: LatticeSystem, pairs: np.ndarray, error: np.ndarray) -> Estimate:
    return pairs.mean(axis=(1, 2)), error.mean(axis=(1, 2))


def _mean_square(system: LatticeSystem, pairs: np.ndarray, error: np.ndarray) -> Estimate:
    return _mean(system, pairs**2, error * (2 * abs(pairs) + error))


_FLIP_SYMMETRIC = SPIN_OPERATORS - {Operator.Z}
_ANY_SPINS = SPIN_OPERATORS | EXCHANGE_OPERATORS
_PAIRS = "zz_correlations"

OBSERVABLES = {
    observable.name: observable
    for observable in (
        Observable("gap", of_state=False, scaling="extreme"),
        Observable(
            "log_gap", of_state=False, scaling="extreme", derivation=Derivation("gap", _logarithm)
        ),
        Observable("even_gap", of_state=False, scaling="extreme", within=_FLIP_SYMMETRIC),
        Observable("x_magnetisation", ("sites",), derivative_by=Operator.X, within=SPIN_OPERATORS),
        Observable("z_magnetisation", ("sites",), derivative_by=Operator.Z, within=_ANY_SPINS),
        Observable(_PAIRS, ("sites", "sites"), within=_ANY_SPINS),
        Observable(
            "bond_correlations",
            ("bonds",),
            derivative_by="bonds",
            derivation=Derivation(_PAIRS, _on_bonds, within=SPIN_OPERATORS),
        ),
        Observable(
            "magnetisation_squared",
            scaling="mean",
            within=_ANY_SPINS,
            derivation=Derivation(_PAIRS, _mean),
        ),
        Observable(
            "overlap_squared",
            scaling="mean",
            within=_ANY_SPINS,
            # 2e + e², for errors e up to the loosest tolerance.
            derivation=Derivation(_PAIRS, _mean_square, amplification=2.1),
        ),
        Observable("entanglement", scaling="boundary"),
    )
}


def defined_for(system: System) -> list[str]:
    """The observables that have a meaning for a system."""
    on_lattice = isinstance(system, LatticeSystem)
    return [
        name for name, it in OBSERVABLES.items() if on_lattice and system.operators <= it.within
    ]


def observed(system: System, asked: str | Iterable[str] | None) -> tuple[str, ...]:
    """The names in a list or between commas, in a fixed order. The gap brings its logarithm."""
    try:
        words = ",".join([asked] if isinstance(asked, str) else () if asked is None else asked)
    except TypeError:
        raise QuenchedError(f"observe takes a list of names, not {asked!r}") from None
    names = set(words.replace(",", " ").lower().replace("-", "_").split()) - {"energy"}
    for name in sorted(names - set(defined_for(system))):
        if name not in OBSERVABLES:
            raise unknown("observable", name, OBSERVABLES)
        flipped = system.operators - OBSERVABLES[name].within == {Operator.Z}
        reason = " with a z field, which breaks the flip symmetry" if flipped else ""
        raise QuenchedError(f"{name} is not defined for {system.kind}{reason}")
    if names & {"gap", "log_gap"}:
        if system.states == 1:
            raise QuenchedError(f"there is no gap in a sector of one state: {system}")
        names |= {"gap", "log_gap"}
    return tuple(name for name in OBSERVABLES if name in names)
