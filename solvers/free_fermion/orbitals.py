"""Fermions at U = 0 fill the lowest orbitals, and Wick's theorem gives all else.

Every label of the state is a function of G_ij = ⟨c†_i c_j⟩, the projector on the filled orbitals.
Its error comes from the angles by which rounding turns filled orbitals towards empty ones.
"""

from __future__ import annotations

import math
import sys
from typing import Any

import numpy as np
from scipy import sparse
from scipy.linalg.lapack import dstevd, dsyevd
from scipy.special import entr

from solvers.method import Batch, Labels, Method, Status
from solvers.operators.graded import GRADED, WALL, sharpen
from solvers.operators.rounding import Precision
from solvers.runtime.progress import heartbeat
from solvers.systems import Fermions, Operator

_EPSILON = sys.float_info.epsilon


class Orbitals:
    """The levels of one particle in units of `unit`, counted from about the Fermi level."""

    def __init__(
        self, bonds: np.ndarray, hoppings: np.ndarray, potential: np.ndarray, particles: int
    ) -> None:
        sites, ordered = len(potential), np.sort(potential)
        self._ordered, self._origin = ordered, ordered[max(particles - 1, 0)]
        self._bonds, relative = bonds, potential - self._origin
        reach = np.bincount(bonds.ravel(), abs(hoppings).repeat(2)).max()
        self.unit = math.ldexp(1.0, math.frexp(reach or abs(relative).max())[1] - 1)
        self._hoppings, self._diagonal = (
            hoppings / self.unit,
            (relative / self.unit).clip(-WALL, WALL),
        )
        self.kinetic = float(abs(self._hoppings).sum())
        self.noise = (8 + math.sqrt(sites)) * _EPSILON
        """LAPACK's error in an orbital's length, and in a level as a share of the largest."""
        if (abs(bonds[:, 0] - bonds[:, 1]) == 1).all():
            links = np.bincount(bonds.min(axis=1), -self._hoppings, sites - 1)
            self.levels, self.vectors, failure = dstevd(self._diagonal, links)
        else:
            matrix = np.bincount(
                bonds.min(axis=1) * sites + bonds.max(axis=1), -self._hoppings, sites**2
            )
            matrix[:: sites + 1] = self._diagonal
            square = matrix.reshape(sites, sites).T
            self.levels, self.vectors, failure = dsyevd(square, lower=1, overwrite_a=1)
        if failure:
            raise np.linalg.LinAlgError
        largest, self._strays = max(-self.levels[0], self.levels[-1], 1.0), 0.0
        if largest > GRADED:
            largest, self._strays = sharpen(self._sparse(), self.levels, self.vectors, 1.0)
        self.blur = self.noise * largest
        """The error of the levels near the Fermi level."""

    def _sparse(self) -> Any:
        shape = (len(self._diagonal),) * 2
        hops = sparse.csr_array((self._hoppings, tuple(self._bonds.T)), shape)
        return sparse.diags_array(self._diagonal) - hops - hops.T

    def level(self, number: int) -> tuple[float, float]:
        """One near the Fermi level in the user's units, and its error."""
        error = self.unit * 2 * self.blur + _EPSILON * abs(self._origin)
        return self._origin + self.unit * self.levels[number], error

    def gap(self, particles: int) -> float:
        inside = 0 < particles < len(self.levels)
        return float(self.levels[particles] - self.levels[particles - 1]) if inside else math.inf

    def energy(self, particles: int, green: np.ndarray) -> tuple[float, float]:
        """With its error. It is counted from the classical state, so deep wells add no rounding."""
        wells, weights = self._diagonal < 0, green.diagonal().copy()
        weights[wells] = -(self.vectors[wells, particles:] ** 2).sum(axis=1)
        moved = self._diagonal @ weights - 2 * self._hoppings @ green[*self._bonds.T]
        deep = self._ordered[: np.count_nonzero(wells)].tolist()
        classical = math.fsum([*deep, self._origin * (particles - len(deep))])
        error = 2 * self.blur + self.noise * (self.kinetic + abs(moved))
        energy = classical + self.unit * moved
        return energy, self.unit * error + 4 * _EPSILON * (abs(classical) + abs(energy))

    def angles(self, particles: int, measured: bool) -> tuple[float, float]:
        """Bounds on the largest angle between the true and the computed filled spaces, and on all.

        They follow from LAPACK's promise, or are `measured` from the residuals at some cost.
        """
        levels, filled, empty = (
            self.levels,
            self.vectors[:, :particles],
            self.vectors[:, particles:],
        )
        if not filled.size or not empty.size:
            return self.noise, self.noise * len(levels)
        if self.gap(particles) <= 4 * self.blur:
            return math.inf, math.inf
        if measured:
            matrix = self._sparse()
            pull = abs(empty.T @ (matrix @ filled - filled * levels[:particles]))
            pull += 4 * _EPSILON * abs(empty).T @ (abs(matrix) @ abs(filled))
            pull /= levels[particles:, None] - levels[:particles] - 2 * self.blur
            each = np.linalg.norm(pull, axis=0)
            largest = float(np.linalg.norm(each))
        else:
            each = self.blur / (levels[particles] - levels[:particles] - 2 * self.blur)
            each += self.noise * self._strays
            largest = float(each[-1])
        return largest + self.noise, float(each.sum()) + self.noise * len(levels)


class SlaterSolver:
    def __init__(self, method: Method, system: Fermions) -> None:
        self._method, self._system = method, system

    def __call__(self, batch: Batch) -> Labels:
        labels, terms = (
            self._method.blank_labels(len(batch)),
            self._system.hamiltonian(batch.inputs),
        )
        rows = zip(terms.array(Operator.HOP), terms.array(Operator.N), strict=True)
        for row, (hoppings, potential) in enumerate(rows):
            try:
                with np.errstate(over="raise", invalid="raise"):
                    found = self._label(hoppings, potential)
            except (FloatingPointError, OverflowError, np.linalg.LinAlgError):
                found = {"status": Status.NOT_CONVERGED}
            for name in found.keys() & labels.keys():
                labels[name][row] = found[name]
            if "cause" in found:
                batch.explain(row, found["cause"])
            heartbeat()
        return labels

    def _label(self, hoppings: np.ndarray, potential: np.ndarray) -> dict[str, Any]:
        system, sectors = self._system, self._system.sectors
        orbitals = Orbitals(system.bonds, hoppings, potential, sectors[-1])
        particles, tie = sectors[0], False
        if len(sectors) > 1:  # an odd ring takes one more particle if that lowers its energy
            cost, error = orbitals.level(particles)
            particles, tie = particles + (cost < -error), abs(cost) <= error
        filled = orbitals.vectors[:, :particles]
        green = filled @ filled.T
        energy, energy_error = orbitals.energy(particles, green)
        gap, gap_error = orbitals.gap(particles), 2 * orbitals.blur
        found: dict[str, Any] = {
            "particles": particles,
            "energy": energy,
            "energy_error": energy_error,
            "gap": orbitals.unit * gap,
            "gap_error": orbitals.unit * (gap_error + GRADED * orbitals.noise * gap),
        }
        errors = self._errors(*orbitals.angles(particles, measured=False))
        if self._missed(errors):
            errors = self._errors(*orbitals.angles(particles, measured=True))
        if tie or self._missed(errors):
            if tie or gap <= Precision(orbitals.kinetic).degenerate_gap(0.0) + gap_error:
                return found | {"status": Status.DEGENERATE}
            cause = (
                f"a gap of {found['gap']:.1g} leaves the state to rounding: use a looser tolerance"
            )
            return {"status": Status.NOT_CONVERGED, "cause": cause}
        density = green.diagonal().copy()
        if "entanglement" in self._method.measured:
            cut = system.sites // 2
            shares = np.linalg.eigvalsh(green[:cut, :cut]).clip(0, 1)
            found["entanglement"] = (entr(shares) + entr(1 - shares)).sum()
        found["bond_correlations"] = 2 * green[*system.bonds.T]
        pairs = np.outer(density, density) - green**2
        np.fill_diagonal(pairs, density)
        return (
            found
            | errors
            | {"status": Status.DONE, "density": density, "density_correlations": pairs}
        )

    def _errors(self, largest: float, summed: float) -> dict[str, float]:
        """The entropy is a sum over the levels of a part of G, which move by 2·`summed` in all."""
        cut = self._system.sites // 2
        mean = min(2 * summed / cut, 0.5)
        return {
            "density_correlations_error": 2 * largest,
            "bond_correlations_error": 2 * largest,
            "entanglement_error": cut * mean * (1 - math.log(mean)),
        }

    def _missed(self, errors: dict[str, float]) -> bool:
        method = self._method
        observed = (errors.get(f"{name}_error", 0.0) for name in method.measured)
        if max(observed, default=0.0) > method.measurement_tolerance:
            return True
        return errors["density_correlations_error"] > method.tolerance
