"""The table of methods, and the rule by which ``auto`` picks one."""

from __future__ import annotations

import math
import pkgutil
from collections.abc import Mapping
from typing import Any

from solvers.method import Method
from solvers.runtime.errors import QuenchedError, unknown
from solvers.systems import Fermions, Ising, System

METHODS = {
    "ising": {
        "free-fermion": "solvers.free_fermion.method:FreeFermion",
        "ed": "solvers.ed.method:IsingEd",
        "qmc": "solvers.qmc.method:Qmc",
        "dmrg": "solvers.dmrg.method:IsingDmrg",
    },
    "speckle": {"finite-difference": "solvers.speckle.method:FiniteDifference"},
    "fermions": {"ed": "solvers.ed.method:FermionEd", "dmrg": "solvers.dmrg.method:FermionDmrg"},
}

_MOST_ISING_ED_SITES = 24
_MOST_FERMION_ED_STATES = math.comb(22, 11)


def automatic(system: System, wavefunction: bool = False) -> str:
    """The method for ``auto``: exact while that is affordable. It never depends on the machine."""
    if isinstance(system, Ising):
        if not system.far_range:
            return "free-fermion"
        if system.sites <= _MOST_ISING_ED_SITES:
            return "ed"
        narrow = system.far_range == 2 and system.coupling_range[0] >= 0
        return "dmrg" if narrow else "qmc"
    if isinstance(system, Fermions):
        states = math.comb(system.sites, system.sectors[0])
        return "ed" if wavefunction or states <= _MOST_FERMION_ED_STATES else "dmrg"
    return "finite-difference"


def choose(
    system: System,
    method: str = "auto",
    tolerance: float | None = None,
    wavefunction: bool = False,
    options: Mapping[str, Any] | None = None,
) -> Method:
    """The validated method for a system, with its default tolerance unless one is given."""
    if not isinstance(system, System):
        raise QuenchedError(f"the system must be an Ising, Speckle or Fermions, not {system!r}")
    table = METHODS[system.kind]
    name = automatic(system, wavefunction) if method == "auto" else method
    if name not in table:
        raise unknown(f"{system.kind} method", name, ["auto", *table])
    cls: type[Method] = pkgutil.resolve_name(table[name])
    known = [key for key in cls.model_fields if key not in Method.model_fields]
    settings = {key.replace("-", "_"): value for key, value in (options or {}).items()}
    for key in settings.keys() - known:
        raise unknown(f"{name} option", key, known)
    tolerance = cls.default_tolerance if tolerance is None else tolerance
    chosen = cls(system=system, tolerance=tolerance, wavefunction=wavefunction, **settings)
    if wavefunction and "wavefunction" not in chosen.columns:
        raise QuenchedError(f"{name} gives no wave function for {system.kind}")
    return chosen
