"""Bracketing the lowest eigenvalue between a Cholesky factorisation and a Rayleigh quotient.

A factorisation that succeeds is a lower bound and inverse iteration gives an upper one, so the
answer cannot be an excited state. A coarse grid only supplies the first shift: for a smooth
potential it is so close that two factorisations finish the job, and for a rough one the bracket
closes by bisection.
"""

from __future__ import annotations

import numpy as np

from solvers.runtime.kernels import kernel
from solvers.speckle.band import STENCIL, WIDTH, factorise, folded, inverse_step, kinetic_band

_COARSE_SPACING = 0.2
_COARSE_ACCURACY = 1e-4
_MOST_FACTORISATIONS = 300


@kernel(error_model="numpy")
def ground_states(
    potentials: np.ndarray, spacing: float, tolerance: float, rounding: float, states: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The energy of each row of `potentials`, a bound on its error, and the gap above it.

    `states` receives the wave functions. If it has no rows the gaps are left infinite.
    """
    count, points = potentials.shape
    few = min(points, max(2 * WIDTH, int(points * spacing / _COARSE_SPACING)))
    fine, coarse = _grid(points, spacing), _grid(few, spacing * points / few)
    _, _, factors, state, work = fine
    energies, errors, gaps = np.empty(count), np.empty(count), np.full(count, np.inf)
    unfolded = np.empty(points)
    for row in range(count):
        potential = potentials[row]
        _sample(potential, coarse[1])
        _sample(potential, fine[1])
        guess, _ = _bracket(coarse, potential.min(), 1.0, _COARSE_ACCURACY, 0.0)
        lower, _ = _bracket(fine, guess, _COARSE_ACCURACY, tolerance, rounding)
        if len(states):
            gaps[row] = _polish(factors, state, work)
        for site in range(points):
            unfolded[site] = state[folded(site, points)]
        energies[row] = _expectation(unfolded, potential, spacing)
        errors[row] = max(energies[row] - lower, 0.0) + rounding
        if len(states):
            states[row] = unfolded if unfolded.sum() >= 0 else -unfolded
    return energies, errors, gaps


@kernel
def _grid(points: int, spacing: float) -> tuple[np.ndarray, ...]:
    """The kinetic band, and room for the potential, the factors, the state and a solve."""
    factors, work = np.zeros((points + 2 * WIDTH, WIDTH + 1)), np.zeros(points + 2 * WIDTH)
    return kinetic_band(points, spacing), np.empty(points), factors, np.empty(points), work


@kernel(error_model="numpy")
def _sample(potential: np.ndarray, target: np.ndarray) -> None:
    """Fill `target` with the potential on its own grid, in folded order."""
    points, ratio = len(target), len(potential) / len(target)
    for site in range(points):
        left = int(site * ratio)
        value = potential[left]
        if ratio > 1:
            value += (site * ratio - left) * (potential[left + 1] - value)
        target[folded(site, points)] = value


@kernel(error_model="numpy")
def _bracket(
    grid: tuple[np.ndarray, ...], guess: float, margin: float, tolerance: float, rounding: float
) -> tuple[float, float]:
    """Bounds on the lowest eigenvalue, which is expected within `margin` of `guess`."""
    band, potential, factors, state, work = grid
    state[:] = 1.0
    lower, upper = float(potential.min()) - 1.0, np.inf
    ceiling = float(potential.mean())  # a flat state's energy, and later the lowest failed shift
    shift = max(lower, min(guess, ceiling) - margin)
    for _ in range(_MOST_FACTORISATIONS):
        if factorise(band, potential, shift, factors):
            lower, drop = shift, np.inf
            goal = 0.5 * (tolerance * max(abs(shift), 1.0) - rounding)
            for _ in range(8):
                if upper - lower <= goal:
                    return lower, upper
                energy = shift + inverse_step(factors, state, work)
                drop, before, upper = upper - energy, drop, energy
                # Stop where the next step would gain too little, or a closer shift gains more.
                if before < np.inf and (drop * drop < 0.01 * goal * before or drop > 0.1 * before):
                    drop *= min(drop / before, 0.9) if drop > 0 else 0.0
                    break
            if upper - lower <= goal:
                return lower, upper
            margin = max(0.9 * goal, 10 * drop)
            shift, ceiling = upper - margin, min(ceiling, upper)
        else:
            ceiling, margin = shift, 16 * margin
            shift -= margin
        if not (lower + ceiling) / 2 <= shift < ceiling:
            shift = (lower + ceiling) / 2
    return -np.inf, upper


@kernel(error_model="numpy")
def _polish(factors: np.ndarray, state: np.ndarray, work: np.ndarray) -> float:
    """Converge `state` with the last, very close shift, and estimate the gap to the next one."""
    lowest = excited = 0.0
    other = np.sin(np.arange(len(state)) ** 2.0)  # has no symmetry, so it overlaps every state
    for _ in range(4):
        lowest = inverse_step(factors, state, work)
    for _ in range(4):
        other -= (other * state).sum() * state
        excited = inverse_step(factors, other, work)
    return excited - lowest


@kernel(error_model="numpy", fastmath={"contract", "reassoc"})
def _expectation(state: np.ndarray, potential: np.ndarray, spacing: float) -> float:
    """⟨H⟩ of a normalised state, from differences, so that the large diagonal never cancels."""
    points = len(state)
    energy = 0.0
    for site in range(points):
        energy += potential[site] * state[site] ** 2
    for distance in range(1, len(STENCIL)):
        total, ahead = 0.0, state[distance:]
        for site in range(points - distance):
            total += (ahead[site] - state[site]) ** 2
        for site in range(distance):
            total += (state[site] - state[points - distance + site]) ** 2
        energy -= STENCIL[distance] / spacing**2 * total
    return energy
