"""Refitting a guide to the states that the walkers have just visited.

Each fit takes a step for each row of block numbers in `batches`, and returns the last gradient.
With a `rate` of zero it takes no step, and the caller can add that gradient to other ranks'.
"""

from __future__ import annotations

import numpy as np

from solvers.qmc.guide import LARGEST_WEIGHT, Guide, activate, flip_ratios, tabulate
from solvers.qmc.lanes import LANES, absolute, block, draw, exp, load, spread, sqrt, store, total
from solvers.qmc.propagator import Trail
from solvers.runtime.kernels import kernel


@kernel(error_model="numpy")
def adam_step(
    parameters: np.ndarray, pairs: int, moments: np.ndarray, gradient: np.ndarray, rate: float
) -> None:
    """Adam, with its two running `moments`. The schedule's warm-up replaces the bias correction."""
    step, bound = np.float32(rate), np.float32(LARGEST_WEIGHT)
    for k in range(len(parameters)):
        moments[0, k] += np.float32(0.1) * (gradient[k] - moments[0, k])
        moments[1, k] += np.float32(0.01) * (gradient[k] * gradient[k] - moments[1, k])
        parameters[k] -= step * moments[0, k] / np.sqrt(moments[1, k] + np.float32(1e-24))
    for k in range(pairs, len(parameters)):
        parameters[k] = min(max(parameters[k], -bound), bound)


@kernel(error_model="numpy")
def lower_energy(
    guide: Guide,
    moments: np.ndarray,
    trail: Trail,
    batches: np.ndarray,
    rate: float,
    floors: np.ndarray,
) -> np.ndarray:
    """Descend along cov(E_local, ∂ln ψ).

    That is the gradient of the guide's energy. Its excess over the ground state's is what sets the
    error of the projection: error² = 2 (E_guide − E₀)/(walkers × time), to leading order.

    A spin that no longer flips has no gradient, so ratios below `floors` are pushed up as well.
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
            dwell = load(trail.dwell, row)
            force = dwell * load(excess, 0)
            # At small Γ one stay in a high valley would drown all else, so large forces level off.
            force = force / sqrt(1.0 + force * force / 4.0)
            # A whole block can be without weight, if its walkers sat in high valleys.
            force -= dwell * (total(force) / (total(dwell) + 1e-30))
            for j in range(sites):
                lack = floors[j] - load(ratios, j)
                store(ratios, j, 0.5 * force + dwell * (lack + absolute(lack)))
            for k in range(len(pairs)):
                i, j = pairs[k, 0], pairs[k, 1]
                both = load(ratios, i) + load(ratios, j)
                gradient[k] += total(both * load(spins, i) * load(spins, j))
            of_weights = gradient[len(pairs) :]
            for a in range(len(units)):
                pull = force * load(units, a)
                for k in range(start[a], start[a + 1]):
                    of_weights[k] += total(pull * load(spins, guide.unit_sites[k]))
        if rate:
            adam_step(guide.parameters, len(guide.pairs), moments, gradient, rate)
    return gradient


@kernel(error_model="numpy")
def raise_likelihood(
    guide: Guide,
    moments: np.ndarray,
    trail: Trail,
    batches: np.ndarray,
    rate: float,
    counter: np.ndarray,
) -> np.ndarray:
    """Fit ψ², a dense restricted Boltzmann machine, to the walkers by contrastive divergence.

    The walkers' distribution holds ψ₀ as a factor, so the fixed point of refitting is ψ = ψ₀.
    """
    sites, hidden = trail.spins.shape[1], len(guide.unit_start) - 1
    spins, units, chance = block(sites), block(hidden), block(2)
    model_spins, model_units = block(sites), block(hidden)
    gradient = np.empty(len(guide.parameters), np.float32)
    for step in range(len(batches)):
        doubled = tabulate(guide)[1]
        for k in range(len(gradient)):
            gradient[k] = 0
        for member in range(batches.shape[1]):
            row = batches[step, member]
            for j in range(sites):
                store(spins, j, load(trail.spins, row * sites + j))
            activate(guide, doubled, spins, units)
            for a in range(hidden):
                draw(counter, chance)
                store(model_units, a, 2.0 * (2.0 * load(chance, 0) < 1.0 + load(units, a)) - 1.0)
            for j in range(sites):
                angle = spread(0.0)
                for a in range(hidden):
                    angle += doubled[a * sites + j] * load(model_units, a)
                draw(counter, chance)
                store(model_spins, j, 1.0 - 2.0 * (load(chance, 0) * (1.0 + exp(angle)) < 1.0))
            activate(guide, doubled, model_spins, model_units)
            dwell = load(trail.dwell, row)
            for a in range(hidden):
                observed, modelled = dwell * load(units, a), dwell * load(model_units, a)
                for j in range(sites):
                    difference = modelled * load(model_spins, j) - observed * load(spins, j)
                    gradient[a * sites + j] += total(difference)
        if rate:
            adam_step(guide.parameters, len(guide.pairs), moments, gradient, rate)
    return gradient
