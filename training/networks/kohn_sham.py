"""The free fermions that have a given density: the Kohn-Sham system of a ring."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from solvers.runtime.errors import QuenchedError

_STIFFNESS = 1e-4
"""A spring on the potential, which keeps it finite where a site is empty or full."""
_TOLERANCE = 1e-8
_MOST_STEPS = 200
_TIME_STEP = 0.8
"""The spacing in ln τ of the quadrature for the response, which only sets the convergence rate."""


class _Gas(NamedTuple):
    energies: np.ndarray
    orbitals: np.ndarray
    objective: np.ndarray
    gradient: np.ndarray


def density_matrix(density: np.ndarray) -> np.ndarray:
    """⟨c†_i c_j⟩ of periodic free fermions with the densities `density`, (rows, N) → (rows, N, N).

    The potential v maximises the concave function Ω(v) − v·ρ, by Newton's method. A temperature
    of a twelfth of the clean ring's level spacing makes that smooth where levels cross.
    """
    beta = density.shape[1]
    potential = np.zeros_like(density)
    gas = _solve(potential, density, beta)
    for _ in range(_MOST_STEPS):
        (active,) = np.nonzero(np.abs(gas.gradient).max(1) > _TOLERANCE)
        if not len(active):
            return _propagator(gas.orbitals, expit(-beta * gas.energies))
        response = _response(gas.energies[active], gas.orbitals[active], beta)
        step = np.linalg.solve(response, gas.gradient[active, :, None])[..., 0]
        while len(active):  # halve each row's step until it gains
            trial = _solve(potential[active] + step, density[active], beta)
            wanted = 0.1 * np.vecdot(step, gas.gradient[active]) - 1e-13 * beta
            better = ~(trial.objective - gas.objective[active] < wanted)
            potential[active[better]] += step[better]
            for whole, part in zip(gas, trial, strict=True):
                whole[active[better]] = part[better]
            active, step = active[~better], step[~better] / 2
    raise QuenchedError("no ring of free fermions was found with this density")


def _solve(potential: np.ndarray, density: np.ndarray, beta: float) -> _Gas:
    unit = np.eye(potential.shape[1])
    hopping = np.roll(unit, 1, 0) + np.roll(unit, -1, 0)
    energies, orbitals = np.linalg.eigh(potential[:, None] * unit - hopping)
    found = np.vecdot(orbitals**2, expit(-beta * energies)[:, None])
    grand = -np.logaddexp(0, -beta * energies).sum(1) / beta
    objective = grand - np.vecdot(potential, density + _STIFFNESS / 2 * potential)
    return _Gas(energies, orbitals, objective, found - density - _STIFFNESS * potential)


def _response(energies: np.ndarray, orbitals: np.ndarray, beta: float) -> np.ndarray:
    """−∂ρ_i/∂v_j = 2 ∫₀^(β/2) G_ij(τ) G_ij(β − τ) dτ. The sum over orbital pairs would cost N⁴."""
    shortest = 0.05 / np.abs(energies).max()
    nodes = int(np.log(beta / 2 / shortest) / _TIME_STEP) + 1
    edges = np.r_[0, np.geomspace(shortest, beta / 2, nodes + 1)]
    log_empty = -np.logaddexp(0, -beta * energies)
    response = _STIFFNESS * np.eye(energies.shape[1])
    for time, width in zip((edges[1:] + edges[:-1]) / 2, np.diff(edges), strict=True):
        early, late = (np.exp((log_empty - t * energies).clip(-60)) for t in (time, beta - time))
        response = response + 2 * width * _propagator(orbitals, early) * _propagator(orbitals, late)
    return response


def _propagator(orbitals: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return (orbitals * weights[:, None]) @ orbitals.mT
