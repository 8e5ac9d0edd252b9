"""The labels of a fermion instance."""

import numpy as np

from solvers.dmrg.descent import Descent
from solvers.dmrg.descents import Descents
from solvers.dmrg.measurement import State
from solvers.dmrg.models import fermion_terms
from solvers.dmrg.order import bond_matrix, narrow_orders
from solvers.dmrg.search import Goal, Search
from solvers.dmrg.terms import Local
from solvers.method import Method, Status
from solvers.systems import Fermions
from solvers.systems.terms import Hamiltonian


def fermion_labels(
    method: Method, hamiltonian: Hamiltonian, descents: Descents
) -> tuple[dict[str, object], list[Descent]]:
    """One row of labels, and the descent that it comes from.

    Of two particle numbers, that with the lower E − U·n is taken.
    """
    system = method.system
    assert isinstance(system, Fermions)
    weights = bond_matrix(system.sites, system.bonds, 1.0)
    searches = {}
    for number in system.sectors:
        terms = fermion_terms(hamiltonian, number)
        goal = Goal(method.tolerance * terms.unit, measure=_measure, tolerance=method.tolerance)
        searches[number] = Search(str(number), terms, narrow_orders(weights), goal, descents)
    particles, *others = sorted(
        searches, key=lambda n: searches[n].descent().energy() - system.interaction * n
    )
    found, tied = searches[particles].confirmed(), False
    for number in others:
        level = found.energies[0] + system.interaction * (number - particles)
        if not searches[number].lies_above(level):
            other = searches[number].confirmed()
            tied = abs(other.energies[0] - level) <= 3 * (other.errors[0] + found.errors[0])
            if number < particles if tied else other.energies[0] < level:
                particles, found = number, other
    row = {"particles": particles, "energy": found.energies[0], "energy_error": found.errors[0]}
    if tied or found.readings is None:
        return {**row, "status": Status.DEGENERATE}, [found.descent]
    pairs, error = found.readings["pairs"], found.reading_errors["pairs"]
    state = {"density": pairs.diagonal(), "density_correlations": pairs, "correlation_error": error}
    return {**row, **state, "status": Status.DONE}, [found.descent]


def _measure(state: State) -> dict[str, np.ndarray]:
    excess = state.means(Local.POLARISATION)
    pairs = state.pairs(Local.POLARISATION, Local.POLARISATION)
    pairs += np.add.outer(excess, excess) / 2 + 1 / 4
    np.fill_diagonal(pairs, excess + 1 / 2)
    return {"pairs": pairs}
