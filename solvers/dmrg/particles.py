"""The labels of an instance that conserves a number: of fermions, or of spins that point down."""

import math
from functools import partial

import numpy as np

from solvers.dmrg.descent import Descent
from solvers.dmrg.descents import Descents
from solvers.dmrg.measurement import State
from solvers.dmrg.models import particle_terms
from solvers.dmrg.order import bond_matrix, narrow_orders
from solvers.dmrg.search import Found, Goal, Search
from solvers.dmrg.terms import Local
from solvers.method import Method, Status
from solvers.systems import Fermions, Heisenberg
from solvers.systems.charged import ChargedSystem, Particles
from solvers.systems.terms import Hamiltonian

_PAIRS = "density_correlations"
_TIE = 10
"""Two particle numbers tie if they cannot be told apart at this many times the rounding."""

_LEAST_FOR_SINGLE = 3e-6
"""The tolerance down to which the small fluctuations of densities may be rounded to 1e-7."""


def particle_labels(
    method: Method, hamiltonian: Hamiltonian, descents: Descents
) -> tuple[dict[str, object], list[Descent]]:
    """One row of labels, and the descent that it comes from."""
    system = method.system
    assert isinstance(system, ChargedSystem)
    searches = {number: _search(method, hamiltonian, number, descents) for number in system.sectors}
    number, found, tied = _lowest(
        searches, system.interaction if isinstance(system, Fermions) else 0
    )
    row: dict[str, object] = {"energy": found.energies[0], "energy_error": found.errors[0]}
    row["status"] = Status.DEGENERATE if tied or found.readings is None else Status.DONE
    if "gap" in method.measured:
        row["gap"], row["gap_error"] = found.energies[1] - found.energies[0], sum(found.errors)
    if system.fermionic:
        row["particles"] = number
    for name, values in (found.readings or {}).items():
        row[name] = values
        if name == _PAIRS:
            row["density"], row["correlation_error"] = values.diagonal(), found.reading_errors[name]
        else:
            row[f"{name}_error"] = found.reading_errors[name]
    return row, [found.descent]


def _search(method: Method, hamiltonian: Hamiltonian, number: int, descents: Descents) -> Search:
    system = method.system
    assert isinstance(system, ChargedSystem)
    particles, sites = Particles.of(hamiltonian), system.sites
    terms = particle_terms(particles, system.bonds, number, system.fermionic)
    tolerances = dict.fromkeys(set(method.measured) - {"gap"}, method.measurement_tolerance)
    absolute = method.measurement_tolerance / 2 if "gap" in method.measured else math.inf
    if system.fermionic:
        tolerances[_PAIRS] = method.tolerance
        absolute = min(absolute, method.tolerance * terms.unit)
    single = list(tolerances) == [_PAIRS] and method.tolerance >= _LEAST_FOR_SINGLE
    goal = Goal(
        absolute,
        method.tolerance,
        ceiling=math.inf if "gap" in method.measured else -math.inf,
        measure=partial(_measure, system, set(tolerances)) if tolerances else None,
        tolerances=tolerances,
        dtype=np.float32 if single else np.float64,
    )
    # However weak a bond is, a singlet or a shared particle may span it.
    acting = (particles.hoppings != 0) | (particles.interactions != 0)
    weights = 1.0 * (bond_matrix(sites, system.bonds, acting) > 0)
    first = sites // 2 if "entanglement" in tolerances else 0
    orders = narrow_orders(weights, system.lattice.orders(), first)
    return Search(str(number), terms, orders, goal, descents)


def _lowest(searches: dict[int, Search], potential: float) -> tuple[int, Found, bool]:
    """The number with the lowest E − potential·n, its states, and whether another ties with it."""
    number, *others = sorted(searches, key=lambda n: searches[n].descent().energy() - potential * n)
    found = searches[number].confirmed()
    if not others:
        return number, found, False
    (rival,) = others
    offset = potential * (rival - number)
    while not searches[rival].lies_above(found.energies[0] + offset):
        other = searches[rival].confirmed()
        excess = other.energies[0] - found.energies[0] - offset
        error, rounding = other.errors[0] + found.errors[0], found.descent.rounding
        tied = abs(excess) <= 3 * error
        if not tied or error <= _TIE * rounding:
            wins = rival < number if tied else excess < 0
            return (rival, other, tied) if wins else (number, found, tied)
        for search in searches.values():
            search.tighten(max(error / 10, _TIE / 3 * rounding))
        found = searches[number].confirmed()
    return number, found, False


def _measure(system: ChargedSystem, names: set[str], state: State) -> dict[str, np.ndarray]:
    """In terms of the polarisation p = n − 1/2, a spin has Z = −2p and XX + YY = 2(a†a + h.c.)."""
    ends, everywhere = tuple(system.bonds.T), bool(names & {_PAIRS, "zz_correlations"})
    means = state.means(Local.POLARISATION)
    readings = {"z_magnetisation": -2 * means}
    if everywhere or "bond_correlations" in names:
        pairs = state.pairs(*[Local.POLARISATION] * 2, bonds=None if everywhere else system.bonds)
        np.fill_diagonal(pairs, 1 / 4)
        readings["zz_correlations"] = 4 * pairs
        readings[_PAIRS] = pairs + np.add.outer(means, means) / 2 + 1 / 4
    if "bond_correlations" in names:
        hops = 2 * state.pairs(Local.RAISE, Local.LOWER, bonds=system.bonds)[ends]
        if isinstance(system, Heisenberg):
            hops = 2 * hops + 4 * system.anisotropy * pairs[ends]
        readings["bond_correlations"] = hops
    if "entanglement" in names:
        readings["entanglement"] = np.array(state.entanglement(system.sites // 2))
    return {name: readings[name] for name in sorted(names)}
