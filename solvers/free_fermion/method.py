"""The ``free-fermion`` method."""

from __future__ import annotations

from functools import cached_property
from typing import ClassVar

import numpy as np
from pydantic import Field

from solvers.free_fermion.layout import Layout
from solvers.method import Batch, Labels, Method, Solver, Status
from solvers.runtime.mpi import Comm
from solvers.systems import SPIN_OPERATORS, LatticeSystem, Operator

_GAPS = frozenset({"gap", "log_gap", "even_gap"})
_LOCAL = frozenset({"x_magnetisation", "bond_correlations"})
_NONLOCAL = frozenset({"zz_correlations", "entanglement"})
_MOST_NONLOCAL_SITES = 8192
"""One instance takes minutes and several GB there."""
_VALUES_AT_ONCE, _PAIRS_AT_ONCE = 1 << 16, 1 << 19
"""A batch is solved in parts with at most so many sites and pairs, which stay in the caches."""


class FreeFermion(Method):
    """Exact labels of Ising rings and open chains without z fields."""

    name: ClassVar[str] = "free-fermion"
    default_tolerance: ClassVar[float] = 1e-10
    operators: ClassVar[frozenset[Operator]] = SPIN_OPERATORS
    measures: ClassVar[frozenset[str]] = _GAPS | _LOCAL | _NONLOCAL | {"z_magnetisation"}
    exact: ClassVar[bool] = True

    system: LatticeSystem
    tolerance: float = Field(ge=1e-12, le=0.1)

    @cached_property
    def _layout(self) -> Layout | None:
        system = self.system
        sites, count = system.sites, system.lattice.bond_count
        if (system.lattice.shape, count) in (("ring", sites), ("chain", sites - 1)) and count != 2:
            return Layout.in_order(sites, closed=count == sites)
        every = Layout.find(sites, system.bonds, system.bonds)
        return every or Layout.find(sites, system.bonds, self.survey.bonds)

    @property
    def _needs_all_pairs(self) -> bool:
        assert self._layout
        strays = "bond_correlations" in self.measured and (self._layout.links < 0).any()
        return bool(strays) or not _NONLOCAL.isdisjoint(self.measured)

    def refusal(self) -> str | None:
        if reason := super().refusal():
            return reason
        if Operator.Z in self.system.operators and Operator.Z in self.survey.operators:
            return "spins in a z field are not free fermions"
        if not self._layout:
            cause = "far couplings" if self.system.lattice.shape == "ring" else "such bonds"
            return f"spins with {cause} are not free fermions: a site has more than two neighbours"
        if "entanglement" in self.measured and not self._layout.halves_are_stretches:
            return (
                f"{self.name} gives the entanglement only if the sites below "
                f"{self.system.sites // 2} lie next to each other along the chain"
            )
        if self._needs_all_pairs and self.system.sites > _MOST_NONLOCAL_SITES:
            return (
                f"{self.name} gives distant correlations and the entanglement for at most "
                f"{_MOST_NONLOCAL_SITES} sites, not {self.system.sites}"
            )
        return None

    def seconds(self) -> float:
        sites = self.system.sites
        seconds = 1e-6 + 3e-8 * sites
        if self.measured:
            seconds += 5e-6 + 2e-7 * sites
        return seconds + self._needs_all_pairs * (3e-8 * sites**2 + 1e-10 * sites**3)

    def memory(self, ranks: int = 1) -> int:
        sites = self.system.sites
        per_site = 800 if _LOCAL & {*self.measured} else 200 if self.measured else 120
        return per_site * sites + self._needs_all_pairs * (8000 * sites + 100 * sites**2)

    def solver(self, comm: Comm) -> Solver:
        from solvers.free_fermion.pieces import Request, measure

        system, layout = self.system, self._layout
        assert layout
        request = Request(self.measured, self.tolerance, self.measurement_tolerance)
        step = _VALUES_AT_ONCE // system.sites
        if self._needs_all_pairs:
            step = min(step, _PAIRS_AT_ONCE // system.sites**2)
        step = max(step, 1)

        def solve(batch: Batch) -> Labels:
            labels = {
                name: np.empty((len(batch), *column.shape), column.dtype)
                for name, column in self.measured_columns.items()
            }
            status = np.full(len(batch), Status.DONE, np.uint8)
            for start in range(0, len(batch), step):
                rows = slice(start, start + step)
                part = system.hamiltonian({name: it[rows] for name, it in batch.inputs.items()})
                found = measure(layout, part, request)
                found["z_magnetisation"] = found["z_magnetisation_error"] = np.zeros(1)
                error = found.get("state_error", np.zeros(1))
                for name, values in labels.items():
                    shared = error.reshape(-1, *[1] * (values.ndim - 1))
                    values[rows] = found.get(name, shared)
                status[rows] = np.where(np.isinf(error), Status.DEGENERATE, Status.DONE)
            met = labels["energy_error"] <= self.tolerance * abs(labels["energy"])
            status[~met] = Status.NOT_CONVERGED
            return {**labels, "status": status}

        return solve
