"""The labels of an Ising instance, put together from those of its connected clusters.

Each cluster without a z field has a flip parity of its own, and its ground state is even.
"""

import math
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
from scipy.sparse.csgraph import connected_components

from solvers.dmrg.descent import Descent
from solvers.dmrg.descents import Descents
from solvers.dmrg.measurement import State
from solvers.dmrg.models import ising_terms
from solvers.dmrg.order import bond_matrix, bond_weights, narrow_orders
from solvers.dmrg.search import Goal, Search
from solvers.dmrg.terms import PARITY, Local
from solvers.method import Method, Status
from solvers.systems import LatticeSystem
from solvers.systems.terms import Hamiltonian

_GAPS = {"gap", "even_gap"}
_EPSILON = float(np.finfo(float).eps)
_NO_LEVEL = np.array([math.inf, 0.0])


@dataclass
class _Cluster:
    """Energies are pairs of a value and its error."""

    sites: np.ndarray
    energy: np.ndarray
    odd_gap: np.ndarray
    second_gap: np.ndarray
    """To the next state of the ground state's own sector."""
    readings: dict[str, np.ndarray] | None
    errors: dict[str, float] = field(default_factory=dict)
    descents: list[Descent] = field(default_factory=list)


def ising_labels(
    method: Method, hamiltonian: Hamiltonian, descents: Descents
) -> tuple[dict[str, object], list[Descent]]:
    """One row of labels, and the descents that it comes from."""
    couplings = bond_matrix(hamiltonian.sites, hamiltonian.bonds, hamiltonian.couplings)
    count, numbers = connected_components(couplings != 0)
    members = [np.flatnonzero(numbers == number) for number in range(count)]
    # Errors add in the entropy, and in the product of two clusters' magnetisations.
    tolerance = method.measurement_tolerance / (count if "entanglement" in method.measured else 1)
    tolerance /= 2 if count > 1 and hamiltonian.z_fields.any() else 1
    clusters = [
        _connected(method, hamiltonian, couplings, sites, tolerance, descents)
        if len(sites) > 1
        else _lone(hamiltonian, sites)
        for sites in members
    ]
    odd = sorted((cluster.odd_gap for cluster in clusters), key=tuple)
    second = min((cluster.second_gap for cluster in clusters), key=tuple)
    levels = {
        "energy": sum(cluster.energy for cluster in clusters),
        "gap": min(odd[0], second, key=tuple),
        "even_gap": min(odd[0] + [*odd, _NO_LEVEL][1], second, key=tuple),
    }
    row: dict[str, object] = {"status": Status.DONE}
    for name in levels.keys() & {"energy", *method.measured}:
        row[name], row[f"{name}_error"] = levels[name]
    if any(cluster.readings is None for cluster in clusters):
        row["status"] = Status.DEGENERATE
    elif names := set(method.measured) - _GAPS:
        row |= _joined(names, clusters, hamiltonian.sites)
    return row, [descent for cluster in clusters for descent in cluster.descents]


def _connected(
    method: Method,
    hamiltonian: Hamiltonian,
    couplings: np.ndarray,
    sites: np.ndarray,
    tolerance: float,
    descents: Descents,
) -> _Cluster:
    assert isinstance(method.system, LatticeSystem)
    couplings, measured = couplings[np.ix_(sites, sites)], set(method.measured)
    terms = ising_terms(couplings, hamiltonian.fields[sites], hamiltonian.z_fields[sites])
    below = int((sites < hamiltonian.sites // 2).sum()) if "entanglement" in measured else 0
    known = [
        np.searchsorted(sites, it[np.isin(it, sites)]) for it in method.system.lattice.orders()
    ]
    weights = bond_weights(couplings / terms.unit)

    def search(charge: int, goal: Goal) -> Search:
        orders = narrow_orders(weights, known, below)
        return Search(f"{sites[0]} {charge}", replace(terms, charge=charge), orders, goal, descents)

    goal, odd = Goal(relative=method.tolerance), None
    if measured & _GAPS:
        # An even gap may be the sum of two odd ones, each a difference of two energies.
        alone = len(sites) == hamiltonian.sites
        absolute = method.measurement_tolerance / (2 if alone or "even_gap" not in measured else 4)
        if terms.modulus == PARITY and ("gap" in measured or not alone):
            odd = search(1, Goal(absolute)).confirmed()
        ceiling = odd.energies[0] if odd and "even_gap" not in measured else math.inf
        goal = replace(goal, absolute=absolute, ceiling=ceiling)
    if names := measured - _GAPS:
        measure = partial(_measure, names, terms.modulus == PARITY, below)
        tolerances = dict.fromkeys({*names, "z_magnetisation"}, tolerance)
        goal = replace(goal, measure=measure, tolerances=tolerances)
    even = search(0, goal).confirmed()

    def above_ground(energies: list[float], errors: list[float]) -> np.ndarray:
        if not energies:
            return _NO_LEVEL
        return np.array([energies[0] - even.energies[0], errors[0] + even.errors[0]])

    return _Cluster(
        sites,
        np.array([even.energies[0], even.errors[0]]),
        above_ground(odd.energies, odd.errors) if odd else _NO_LEVEL,
        above_ground(even.energies[1:], even.errors[1:]),
        even.readings,
        even.reading_errors,
        [even.descent],
    )


def _measure(names: set[str], parity: bool, below: int, state: State) -> dict[str, np.ndarray]:
    """See `ising_terms` for the two bases."""
    x, x_size = (Local.POLARISATION, -2) if parity else (Local.FLIP, 1)
    z, z_size = (Local.FLIP, 1) if parity else (Local.POLARISATION, 2)
    readings = {"z_magnetisation": z_size * state.means(z)}
    if "x_magnetisation" in names:
        readings["x_magnetisation"] = x_size * state.means(x)
    if "zz_correlations" in names:
        readings["zz_correlations"] = z_size**2 * state.pairs(z, z)
        np.fill_diagonal(readings["zz_correlations"], 1)
    if "entanglement" in names:
        readings["entanglement"] = np.array(state.entanglement(below))
    return readings


def _lone(hamiltonian: Hamiltonian, sites: np.ndarray) -> _Cluster:
    """A spin with no bond points along its field, or along X if it has none."""
    x, z = abs(hamiltonian.fields[sites]), hamiltonian.z_fields[sites]
    length, angle = math.hypot(x[0], z[0]), np.arctan2(z, x)
    readings = {
        "x_magnetisation": np.cos(angle),
        "z_magnetisation": np.sin(angle),
        "zz_correlations": np.ones((1, 1)),
        "entanglement": np.array(0.0),
    }
    energy = np.array([-length, _EPSILON * length * hamiltonian.sites])
    odd, second = (_NO_LEVEL, 2 * abs(energy)) if z[0] else (2 * abs(energy), _NO_LEVEL)
    return _Cluster(sites, energy, odd, second, readings, dict.fromkeys(readings, _EPSILON))


def _joined(names: set[str], clusters: list[_Cluster], sites: int) -> dict[str, object]:
    """The observables of the product of the clusters' states."""
    row: dict[str, Any] = {}
    for name in names | {"z_magnetisation"}:
        if name == "zz_correlations":
            continue
        values, errors = np.zeros((2, sites))
        for cluster in clusters:
            assert cluster.readings
            at = cluster.sites[:1] if name == "entanglement" else cluster.sites
            values[at], errors[at] = cluster.readings[name], cluster.errors[name]
        whole = (values.sum(), errors.sum()) if name == "entanglement" else (values, errors)
        row[name], row[f"{name}_error"] = whole
    if "zz_correlations" in names:
        z, error = row["z_magnetisation"], row["z_magnetisation_error"]
        pairs, errors = np.outer(z, z), np.outer(abs(z), error) + np.outer(error, abs(z))
        for cluster in clusters:
            assert cluster.readings
            within = np.ix_(cluster.sites, cluster.sites)
            pairs[within] = cluster.readings["zz_correlations"]
            errors[within] = cluster.errors["zz_correlations"]
        row["zz_correlations"], row["zz_correlations_error"] = pairs, errors
    return {key: value for key, value in row.items() if key.removesuffix("_error") in names}
