"""The settings of projective quantum Monte Carlo, and the labels that it stores."""

from __future__ import annotations

from typing import ClassVar, Literal

import numpy as np
from pydantic import Field

from solvers.method import Batch, Column, Labels, Method, Solver, Status
from solvers.qmc.settings import LARGEST_COUPLING, MOST_SITES, SMALLEST_TOLERANCE, GaveUp, Settings
from solvers.runtime.mpi import Comm
from solvers.systems import SPIN_OPERATORS, LatticeSystem, Operator

_DIAGNOSTICS = ("autocorrelation_time", "local_energy_variance", "population_bias")
_RELATIVE_COSTS = {"hybrid": 1, "pair": 20, "rbm": 20, "none": 1e5}


class Qmc(Method):
    """Self-learning projective Monte Carlo. `tolerance` is one relative standard error."""

    name: ClassVar[str] = "qmc"
    default_tolerance: ClassVar[float] = 1e-5
    default_observable_tolerance: ClassVar[float] = 3e-3
    operators: ClassVar[frozenset[Operator]] = SPIN_OPERATORS
    distributed: ClassVar[bool] = True
    checkpoints: ClassVar[bool] = True
    limits: ClassVar[frozenset[str]] = frozenset({"max_walkers", "max_flips"})

    system: LatticeSystem
    guide: Literal["hybrid", "pair", "rbm", "none"] = "hybrid"
    max_walkers: int = Field(default=2**20, ge=32, le=2**21)
    max_flips: float = Field(default=1e13, gt=0)
    """A row that would need more spin flips, or more walkers, is marked as not converged."""

    def refusal(self) -> str | None:
        if reason := super().refusal() or self.rings_only():
            return reason
        if self.system.sites > MOST_SITES:
            return f"qmc takes at most {MOST_SITES} sites, not {self.system.sites}"
        if self.tolerance < SMALLEST_TOLERANCE:
            return (
                f"qmc cannot reach a tolerance of {self.tolerance:g}: its limit is "
                f"{SMALLEST_TOLERANCE:g}, and the cost grows as 1/tolerance²"
            )
        sample = self.survey.sample
        field = abs(sample.constant(Operator.X) or 0.0)
        # Where only some instances are out of reach, the others get their labels.
        if not field or np.abs(sample.couplings).max(axis=1).min() / field > LARGEST_COUPLING:
            return f"qmc needs a field, and couplings at most {LARGEST_COUPLING:g} times the field"
        return None

    @property
    def columns(self) -> dict[str, Column]:
        diagnostics = {name: Column(diagnostic=True) for name in _DIAGNOSTICS}
        return {**super().columns, **diagnostics, "walkers": Column(dtype="i4", diagnostic=True)}

    def seconds(self) -> float:
        size = self.system.sites / 50
        measuring = 0.35 * (1e-5 / self.tolerance) ** 2 * _RELATIVE_COSTS[self.guide]
        return 0.8 * size * max(size, 1) + measuring * size

    def memory(self, ranks: int = 1) -> int:
        sites = self.system.sites
        walkers = min(self.max_walkers, 1e-3 * _RELATIVE_COSTS[self.guide] / self.tolerance)
        return int(2e7 + 100 * sites**2 + 1e5 * sites + walkers * (3 * sites + 100))

    def solver(self, comm: Comm) -> Solver:
        from solvers.qmc.solver import solve_instance

        settings = Settings(self.tolerance, self.guide, self.max_walkers, self.max_flips)

        def solve(batch: Batch) -> Labels:
            labels = self.blank_labels(len(batch))
            hamiltonian = self.system.hamiltonian(batch.inputs)
            for index in range(len(batch)):
                seeds, checkpoint = batch.seed_sequence(index), batch.checkpoint(index, self)
                try:
                    found = solve_instance(hamiltonian[index], settings, seeds, checkpoint, comm)
                except GaveUp as cause:
                    found = {"status": Status.NOT_CONVERGED}
                    batch.explain(index, str(cause))
                for name, value in found.items():
                    labels[name][index] = value
            return labels

        return solve
