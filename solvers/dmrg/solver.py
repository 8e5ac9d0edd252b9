"""Solving a batch, one instance after another."""

from collections.abc import Callable

from solvers.dmrg.descent import Descent, Limits
from solvers.dmrg.descents import Descents
from solvers.dmrg.search import Unfinished
from solvers.method import Batch, Labels, Method, Status
from solvers.systems import LatticeSystem
from solvers.systems.terms import Hamiltonian

Labeller = Callable[[Method, Hamiltonian, Descents], tuple[dict[str, object], list[Descent]]]


def solve_batch(method: Method, limits: Limits, labeller: Labeller, batch: Batch) -> Labels:
    assert isinstance(method.system, LatticeSystem)
    labels, hamiltonians = method.blank_labels(len(batch)), method.system.hamiltonian(batch.inputs)
    for index in range(len(batch)):
        descents = Descents(limits, batch.checkpoint(index, method))
        try:
            row, used = labeller(method, hamiltonians[index], descents)
        except Unfinished as reason:
            row, used = {"status": Status.NOT_CONVERGED}, [reason.descent]
            batch.explain(index, str(reason))
        last = [descent.sweeps[-1] for descent in used]
        row["bond_dimension"] = max((sweep.bond_dimension for sweep in last), default=1)
        row["discarded_weight"] = max((sweep.discarded_weight for sweep in last), default=0.0)
        for name, value in row.items():
            labels[name][index] = value
    return labels
