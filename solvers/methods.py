"""The table of methods, and the rule by which ``auto`` picks one."""

from __future__ import annotations

import math
import os
import pkgutil
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

from solvers.datasets.blocks import blocks
from solvers.datasets.instances import Instances
from solvers.datasets.reader import Dataset
from solvers.method import Method
from solvers.runtime.errors import QuenchedError, unknown
from solvers.systems import Fermions, Ising, LatticeSystem, System
from solvers.systems.observables import observed
from solvers.systems.survey import Survey

METHODS = (
    "solvers.free_fermion.method:FreeFermion",
    "solvers.free_fermion.slater:Slater",
    "solvers.ed.method:IsingEd",
    "solvers.ed.method:HeisenbergEd",
    "solvers.ed.method:FermionEd",
    "solvers.qmc.method:Qmc",
    "solvers.dmrg.method:IsingDmrg",
    "solvers.dmrg.method:HeisenbergDmrg",
    "solvers.dmrg.method:FermionDmrg",
    "solvers.speckle.method:FiniteDifference",
)

_EXACT_SECONDS = 10.0
"""Up to this cost of an instance, an exact label is worth more than a cheaper one."""
_MOST_ISING_ED_SITES = 24
_MOST_FERMION_ED_STATES = math.comb(22, 11)


def choose(
    system: System,
    method: str = "auto",
    tolerance: float | None = None,
    wavefunction: bool = False,
    options: Mapping[str, Any] | None = None,
    *,
    observe: str | Iterable[str] | None = None,
    observable_tolerance: float | None = None,
    instances: Instances | None = None,
    resuming: str | os.PathLike[str] | None = None,
    shared: bool = False,
) -> Method:
    """The validated method for a system, with its default tolerances unless they are given.

    It is judged on `instances` if they are the user's. ``auto`` keeps to the method that began
    the dataset `resuming`, if that exists and can still serve. `shared` says that the user wants
    several ranks on one instance.
    """
    check_system(system)
    system = instances.system if instances else system
    classes: Iterable[type[Method]] = map(pkgutil.resolve_name, METHODS)
    table = {cls.name: cls for cls in classes if cls.applies(system)}
    names = observed(system, observe)
    if observable_tolerance is not None and not names:
        raise QuenchedError("an observable tolerance needs something to observe (--observe)")
    survey = _survey(system, instances)
    request: dict[str, Any] = {
        "system": system,
        "wavefunction": wavefunction,
        "observe": names,
        "observable_tolerance": observable_tolerance,
        "surveyed": survey,
    }

    def build(name: str, options: Mapping[str, Any]) -> Method:
        cls = table[name]
        known = [key for key in cls.model_fields if key not in Method.model_fields]
        settings = {key.replace("-", "_"): value for key, value in options.items()}
        for key in settings.keys() - known:
            raise unknown(f"{name} option", key, known)
        wanted = cls.default_tolerance if tolerance is None else tolerance
        return cls(tolerance=wanted, **request, **settings)

    if method != "auto":
        if method not in table:
            raise unknown(f"{system.kind} method", method, ["auto", *table])
        return build(method, options or {})
    able, reasons = {}, {}
    usual = "" if names else _on_plain_rings(system, survey, bool(options) or shared)
    favoured = [_method_of(resuming), usual]
    for name in dict.fromkeys([*filter(table.__contains__, favoured), *table]):
        try:
            able[name] = build(name, {})
        except QuenchedError as refusal:
            reasons[name] = str(refusal)
            continue
        if name in favoured:
            return build(name, options) if options else able[name]
    if not able:
        why = "; ".join(dict.fromkeys(reasons[name] for name in table)) or "none knows its terms"
        raise QuenchedError(why if len(table) == 1 else f"no method can do this: {why}")
    return build(_cheapest(able), options or {})


def check_system(system: object) -> None:
    if not isinstance(system, System):
        raise QuenchedError(
            f"the system must be an Ising, Heisenberg, Speckle or Fermions, not {system!r}"
        )


def _method_of(path: str | os.PathLike[str] | None) -> str:
    if path is None or not os.path.isfile(path):
        return ""
    with Dataset(path) as dataset:
        return dataset.header.method


def _survey(system: System, instances: Instances | None) -> Survey | None:
    if not isinstance(system, LatticeSystem):
        return None
    if instances is None or instances.arrays is None:
        return Survey(system)
    parts = blocks(instances.samples, 8 * system.input_values)
    return Survey(system, lambda: map(instances.inputs, parts))


def _cheapest(able: Mapping[str, Method]) -> str:
    """Exact while that is affordable, and else the cheapest. It never depends on the machine."""
    costs = {name: _seconds(method) for name, method in able.items()}
    exact = [name for name in able if able[name].exact and costs[name] <= _EXACT_SECONDS]
    return min(exact or able, key=costs.__getitem__)


def _seconds(method: Method) -> float:
    try:
        return method.seconds()
    except OverflowError:
        return math.inf


def _on_plain_rings(system: System, survey: Survey | None, steered: bool) -> str:
    """The method for the papers' rings and labels, by a rule that no new cost estimate moves.

    Users' datasets and finished runs are known by their method, and would otherwise be redone.
    """
    if not survey or not isinstance(system, Ising | Fermions) or system.beyond_rings:
        return ""
    if isinstance(system, Fermions):
        # A determinant takes neither options nor ranks, so those are meant for another method.
        return _interacting(system) if system.interaction or steered else "free-fermion"
    if not system.far_range or (not survey.drawn and len(survey.bonds) <= system.sites):
        return "free-fermion"
    if system.sites <= _MOST_ISING_ED_SITES:
        return "ed"
    return "dmrg" if system.far_range == 2 and not survey.frustrated else "qmc"


def _interacting(ring: Fermions) -> str:
    return "ed" if ring.states <= _MOST_FERMION_ED_STATES else "dmrg"


def formerly_automatic(method: Method, tolerance: float | None) -> Method | None:
    """What ``auto`` took in release 0.1.0 where it now takes `method`, if that was another."""
    system = method.system
    if not isinstance(system, Fermions) or method.name != "free-fermion":
        return None
    with suppress(QuenchedError):  # then 0.1.0 refused it too
        if not (method.observe or system.beyond_rings):
            return choose(system, _interacting(system), tolerance)
    return None
