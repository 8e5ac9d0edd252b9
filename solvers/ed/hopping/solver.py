"""Labels of fermions and Heisenberg spins, from the ground state of each charge in question."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from typing import Any

import numpy as np

from solvers.ed.hopping.labels import Labeller
from solvers.ed.hopping.sector import Instance, Solution
from solvers.ed.separation import Level
from solvers.ed.settings import DENSE_STATES, Ed
from solvers.method import Batch, Labels, Status
from solvers.runtime.mpi import Comm
from solvers.systems import ChargedSystem, Fermions
from solvers.systems.charged import Particles

_EPSILON = sys.float_info.epsilon
_SAFE_EXPONENT = 100
"""Hoppings beyond 2 to the power of ± this are scaled, or their squares would leave the range."""


class HoppingSolver:
    def __init__(self, method: Ed, system: ChargedSystem, flip: bool, comm: Comm) -> None:
        self._method, self._system = method, system
        pairs, pair_of_bond = np.unique(np.sort(system.bonds), axis=0, return_inverse=True)
        self._pair_of_bond = pair_of_bond.ravel()
        self._labeller = Labeller(method, system, self._pair_of_bond)
        steered = method.model_fields_set & method.limits
        self._only_rounding = bool(self._labeller.request.angle) and not steered
        """Whether nothing else is likely to keep a row from converging."""
        flags = ["--tolerance"] * system.fermionic + ["--observable-tolerance"] * bool(
            method.observe
        )
        self._advice = "its lowest levels lie too close for rounding to fix the state" + (
            f": use a looser {' and '.join(flags)}" if flags else ""
        )
        self._options: Callable[[str], AbstractContextManager[object]] = nullcontext
        if system.states <= DENSE_STATES:
            from solvers.ed.hopping.dense import DenseSector

            self._sectors = {n: DenseSector(system, pairs, n, flip).solve for n in system.sectors}
        else:
            from solvers.ed.hopping.iterative import IterativeSector
            from solvers.ed.iteration.petsc import options

            self._options = options
            with options(method.petsc):
                self._sectors = {
                    n: IterativeSector(method, system, pairs, n, flip, comm).solve
                    for n in system.sectors
                }

    def __call__(self, batch: Batch) -> Labels:
        labels = self._method.blank_labels(len(batch))
        with self._options(self._method.petsc), np.errstate(over="ignore", invalid="ignore"):
            terms = Particles.of(self._system.hamiltonian(batch.inputs))
            for row in range(len(batch)):
                for name, value in self._label(terms[row]).items():
                    if name in labels:
                        labels[name][row] = value
                if labels["status"][row] == Status.NOT_CONVERGED and self._only_rounding:
                    batch.explain(row, self._advice)
        return labels

    def _label(self, terms: Particles) -> dict[str, Any]:
        particles, (level, gap, state) = self._lowest(terms)
        status = level.status
        if status == Status.DEGENERATE and not self._labeller.request.angle:
            status = Status.DONE
        found = self._labeller.labels(state, particles, level.angle) if state else {}
        # Fields of opposite signs cancel in the energy, but their rounding as a potential stays.
        rounding = 0.0 if self._system.fermionic else abs(_EPSILON * terms.potential).sum()
        return found | {
            "status": status,
            "particles": particles,
            "energy": level.energy,
            "energy_error": level.error + rounding,
            "gap": gap[0],
            "gap_error": gap[1],
        }

    def _lowest(self, terms: Particles) -> tuple[int, Solution]:
        """The particle number with the lower E − U·n, and its ground state."""
        found = [(number, self._solve(terms, number)) for number in self._sectors]
        if len(found) == 1:
            return found[0]
        assert isinstance(self._system, Fermions)
        (fewer, first), (more, second) = found
        cost = second.level.energy - first.level.energy - self._system.interaction
        if abs(cost) > first.level.error + second.level.error:
            return (fewer, first) if cost > 0 else (more, second)
        failed = Status.NOT_CONVERGED in (first.level.status, second.level.status)
        level = replace(first.level, status=Status.NOT_CONVERGED if failed else Status.DEGENERATE)
        return fewer, Solution(level, first.gap)

    def _solve(self, terms: Particles, particles: int) -> Solution:
        request = self._labeller.request
        hoppings, interactions = (
            np.bincount(self._pair_of_bond, values)
            for values in (terms.hoppings, terms.interactions)
        )
        terms = Particles(hoppings, interactions, terms.potential, terms.constant)
        if not math.isfinite(abs(np.concatenate([hoppings, interactions, terms.potential])).sum()):
            return Solution(Level(Status.NOT_CONVERGED))
        instance = Instance.of(terms, particles, spins=not self._system.fermionic)
        if abs(exponent := math.frexp(instance.kinetic)[1]) <= _SAFE_EXPONENT:
            return self._sectors[particles](instance, request)
        unit = math.ldexp(1.0, exponent - 1)
        if request.gap_error:
            request = replace(request, gap_error=min(request.gap_error / unit, request.gap_error))
        level, gap, state = self._sectors[particles](instance.in_units(unit), request)
        level = replace(level, energy=unit * level.energy, error=unit * level.error)
        return Solution(level, (unit * gap[0], unit * gap[1]), state)
