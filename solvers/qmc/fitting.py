"""Refitting a guide to the states that the walkers have just visited."""

from __future__ import annotations

import numpy as np
from numba import njit

from solvers.qmc.guide import LARGEST_WEIGHT, Guide, flip_ratios, tabulate
from solvers.qmc.lanes import LANES, block, load, store, total
from solvers.qmc.propagator import Trail


@njit(cache=True, error_model="numpy")
def adam_step(guide: Guide, moments: np.ndarray, gradient: np.ndarray, rate: float) -> None:
    """Adam, with its two running `moments`. The schedule's warm-up replaces the bias correction."""
    parameters, step, bound = guide.parameters, np.float32(rate), np.float32(LARGEST_WEIGHT)
    for k in range(len(parameters)):
        moments[0, k] += np.float32(0.1) * (gradient[k] - moments[0, k])
        moments[1, k] += np.float32(0.01) * (gradient[k] * gradient[k] - moments[1, k])
        parameters[k] -= step * moments[0, k] / np.sqrt(moments[1, k] + np.float32(1e-24))
    for k in range(len(guide.pairs), len(parameters)):
        parameters[k] = min(max(parameters[k], -bound), bound)


@njit(cache=True, error_model="numpy")
def lower_energy(
    guide: Guide, moments: np.ndarray, trail: Trail, batches: np.ndarray, rate: float
) -> None:
    """Descend along cov(E_local, ∂ln ψ), with a step for each row of block numbers in `batches`.

    That is the gradient of the guide's energy. Its excess over the ground state's is what sets the
    error of the projection: error² = 2 (E_guide − E₀)/(walkers × time), to leading order.
    """
    sites, pairs, start = trail.spins.shape[1], guide.pairs, guide.unit_start
    spins, ratios, units, excess = block(sites), block(sites + 1), block(len(start) - 1), block(1)
    gradient = np.empty(len(guide.parameters), np.float32)
    for step in range(len(batches)):
        tables = tabulate(guide)
        for k in range(len(gradient)):
            gradient[k] = 0
        for member in range(batches.shape[1]):
            row = batches[step, member]
            for j in range(sites):
                store(spins, j, load(trail.spins, row * sites + j))
            flip_ratios(guide, tables, spins, units, ratios)
            for lane in range(LANES):
                excess[0, lane] = trail.diagonal[row, lane] - ratios[sites, lane]
            dwell, energy = load(trail.dwell, row), load(excess, 0)
            force = dwell * (energy - total(dwell * energy) / total(dwell))
            for k in range(len(pairs)):
                gradient[k] += total(force * load(spins, pairs[k, 0]) * load(spins, pairs[k, 1]))
            of_weights = gradient[len(pairs) :]
            for a in range(len(units)):
                pull = force * load(units, a)
                for k in range(start[a], start[a + 1]):
                    of_weights[k] += total(pull * load(spins, guide.unit_sites[k]))
        adam_step(guide, moments, gradient, rate)


def raise_likelihood(
    guide: Guide,
    moments: np.ndarray,
    trail: Trail,
    batches: np.ndarray,
    rate: float,
    rng: np.random.Generator,
    gibbs_steps: int,
) -> None:
    """Fit ψ², a dense restricted Boltzmann machine, to the walkers by contrastive divergence.

    The walkers follow ψ ψ₀, so the fixed point of refitting is ψ = ψ₀.
    """
    weights = guide.parameters.reshape(-1, trail.spins.shape[1])

    def sample(means: np.ndarray) -> np.ndarray:
        return np.copysign(np.float32(1), means + 1 - 2 * rng.random(means.shape, np.float32))

    for rows in batches:
        spins, dwell = np.hstack(trail.spins[rows]), trail.dwell[rows].ravel()
        units = np.tanh(weights @ spins)
        observed = (units * dwell) @ spins.T
        for _ in range(gibbs_steps):
            spins = sample(np.tanh(weights.T @ sample(units)))
            units = np.tanh(weights @ spins)
        adam_step(guide, moments, ((units * dwell) @ spins.T - observed).ravel(), rate)
