"""The settings of projective quantum Monte Carlo, and the labels that it stores."""

from __future__ import annotations

from typing import ClassVar, Literal, Self

from pydantic import Field, model_validator

from solvers.method import Batch, Column, Labels, Method, Solver
from solvers.runtime.mpi import Comm
from solvers.systems import SPIN_OPERATORS, Ising, Operator

MOST_SITES = 512
SMALLEST_TOLERANCE = 2e-7
"""The rates are in single precision, whose rounding takes up to half of this."""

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

    system: Ising
    guide: Literal["hybrid", "pair", "rbm", "none"] = "hybrid"
    max_walkers: int = Field(default=2**20, ge=32, le=2**21)
    max_flips: float = Field(default=1e13, gt=0)
    """A row that would need more spin flips, or more walkers, is marked as not converged."""

    def refusal(self) -> str | None:
        return super().refusal() or self.rings_only()

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.system.sites > MOST_SITES:
            raise ValueError(f"qmc takes at most {MOST_SITES} sites, not {self.system.sites}")
        if self.tolerance < SMALLEST_TOLERANCE:
            raise ValueError(
                f"qmc cannot reach a tolerance of {self.tolerance:g}: its limit is "
                f"{SMALLEST_TOLERANCE:g}, and the cost grows as 1/tolerance²"
            )
        return self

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

        def solve(batch: Batch) -> Labels:
            labels = self.blank_labels(len(batch))
            for index in range(len(batch)):
                for name, value in solve_instance(self, batch, index, comm).items():
                    labels[name][index] = value
            return labels

        return solve
