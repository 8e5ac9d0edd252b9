"""Where the walkers start: in the lowest valleys, found by population annealing.

At small Γ walkers cannot cross between valleys, so projection can only choose among those that
they start in. The annealed energy is the classical one plus each spin's zero-point shift in its
local field h, −(√(h² + 1) − |h|), which ranks the valleys correctly to second order in Γ.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from solvers.qmc.domains import adopt
from solvers.qmc.graph import Graph
from solvers.qmc.lanes import LANES, absolute, block, draw, exp, load, spread, sqrt, store
from solvers.qmc.population import Population
from solvers.runtime.kernels import kernel
from solvers.runtime.progress import heartbeat

REPLICAS = 1024
COLDEST = 0.2
"""In units of Γ: warm enough to keep valleys whose order the higher terms could change."""
_STEPS_PER_E_FOLD = 8
_MENDING_ROUNDS = 16
_RIVAL_TEMPERATURE = 1.0
"""As warm as the annealed energy is uncertain, so that it does not choose between valleys."""


def anneal(graph: Graph, population: Population, count: int) -> None:
    """Cool a population of random states, and keep `count` of them."""
    betas = _schedule(graph, COLDEST)
    for beta, rise in zip(betas, np.diff(betas, append=betas[-1]), strict=True):
        energies = population.gather(_heat_bath(graph, population, beta))
        population.resample(np.exp(rise * (energies.min() - energies)), None if rise else count)


def find_rivals(graph: Graph, population: Population) -> np.ndarray:
    """A second search, for low states that are as varied as can be. It improves `population` too.

    Resampling leaves the offspring of a few states. These are cooled apart instead, and then
    mend each other's defects.
    """
    rivals = Population.random(population.comm, population.rng, len(population), graph.sites)
    for beta in _schedule(graph, _RIVAL_TEMPERATURE):
        _heat_bath(graph, rivals, beta)
    for _ in range(_MENDING_ROUNDS):
        adopt(graph, rivals, rivals.everyone(), share=0.5)
        _heat_bath(graph, rivals, 1 / _RIVAL_TEMPERATURE, sweeps=1)
    found = rivals.everyone()
    for _ in range(_MENDING_ROUNDS):
        adopt(graph, population, np.r_[found, population.everyone()], share=1.0, trial=False)
    return found


def _schedule(graph: Graph, coldest: float) -> np.ndarray:
    hottest = max(graph.strongest_fields.mean(), 2 * coldest)
    return 1 / np.geomspace(hottest, coldest, round(_STEPS_PER_E_FOLD * np.log(hottest / coldest)))


def _heat_bath(graph: Graph, population: Population, beta: float, sweeps: int = 0) -> np.ndarray:
    """Sweep, by default as often as the graph needs, and return this rank's energies."""
    sweeps = sweeps or 1 + int(graph.ruggedness * graph.sites / 8)
    energies = np.empty(len(population.walkers))
    _sweep(graph, population.walkers, beta, sweeps, population.counter(), energies)
    heartbeat()
    return energies


@kernel(inline="always")
def _shift(field: Any) -> Any:
    return absolute(field) - sqrt(field * field + 1.0)


@kernel(error_model="numpy")
def _sweep(
    graph: Graph,
    walkers: np.ndarray,
    beta: float,
    sweeps: int,
    counter: np.ndarray,
    energies: np.ndarray,
) -> None:
    """Heat-bath sweeps over every walker, which leave its annealed energy in `energies`."""
    count, sites = walkers.shape
    neighbours, couplings, _ = graph
    spins, fields, chance = block(sites), block(sites), block(2)
    for first in range(0, count, LANES):
        width = min(LANES, count - first)
        for lane in range(width):
            for j in range(sites):
                spins[j, lane] = walkers[first + lane, j]
        for j in range(sites):
            field = spread(0.0)
            for k in range(neighbours.shape[1]):
                field += couplings[j, k] * load(spins, neighbours[j, k])
            store(fields, j, field)
        for step in range(sweeps * sites):
            j = step % sites
            if step % 2 == 0:
                draw(counter, chance)
            change = -2.0 * load(spins, j)
            cost = 0.0 - change * load(fields, j)
            for k in range(neighbours.shape[1]):
                field = load(fields, neighbours[j, k])
                cost += _shift(field + couplings[j, k] * change) - _shift(field)
            change *= load(chance, step % 2) * (1.0 + exp(beta * cost)) < 1.0
            store(spins, j, load(spins, j) + change)
            for k in range(neighbours.shape[1]):
                other = neighbours[j, k]
                store(fields, other, load(fields, other) + couplings[j, k] * change)
        energy = spread(0.0)
        for j in range(sites):
            energy += _shift(load(fields, j)) - 0.5 * load(fields, j) * load(spins, j)
        store(chance, 0, energy)
        for lane in range(width):
            energies[first + lane] = chance[0, lane]
            for j in range(sites):
                walkers[first + lane, j] = spins[j, lane]
