"""One stint of self-learning: project, then refit the guide to the states that were visited."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from solvers.qmc.domains import adopt
from solvers.qmc.fitting import adam_step, lower_energy, raise_likelihood
from solvers.qmc.graph import Graph
from solvers.qmc.guide import Guide
from solvers.qmc.lanes import LANES
from solvers.qmc.population import Generation, Population
from solvers.qmc.propagator import STRIDE

WALKERS = 256
FLIPS_PER_SPIN = 0.75
"""In one stint, by each walker."""
_WARM_UP_STINTS = 8
_HEAVIEST = 8.0
_STIFF_RATE = 0.5
"""Among frozen spins all terms of a flip ratio move in step, and the full rate overshoots."""
_PULL, _PULL_RANGE = 0.6, 2.0
"""The strongest pull between valleys, in units of Γ, and the difference in ln ψ that nears it.
It must outweigh how unevenly a guide fits, and yield to the energies of true excitations."""
_GENTLE_PULL = 0.05
"""Its action in a stint where domains tunnel. It yields to those that turn every few stints."""
_RESTARTS_APART, _RESTARTS = 1 / 4, 1 / 32
"""The share of walkers that is sent to other valleys in a stint, before resampling and with it."""
_LAST_RESTART, _LAST_RIVAL, _LAST_WALL = 0.6, 0.8, 0.98
"""How far into a course each kind of restart goes on. The rest of it polishes the guide."""


class Recipe(NamedTuple):
    """How a kind of guide is taught."""

    stints: int
    """Of the first course."""
    rate: float
    """Adam's largest step in the first course."""
    steps: int = 16
    """Of Adam, in a stint."""
    apart: float = 0.15
    """The share of the first course without resampling, while the weights are still mostly noise
    and would wipe out valleys at random."""
    walls: float = 1 / 80
    """The share of walkers that restart with a turned arc of spins after each stint."""


RECIPES = {
    "hybrid": Recipe(stints=128, rate=0.005),
    "pair": Recipe(stints=64, rate=0.004),
    "rbm": Recipe(stints=320, rate=0.003, steps=4, apart=0.05, walls=0),
    "none": Recipe(stints=0, rate=0.0),
}


def learning_rate(graph: Graph, recipe: Recipe, stint: int, stints: int) -> float:
    """Rises briefly and then falls to zero. A longer course starts lower, as noise limits it."""
    peak = recipe.rate * (recipe.stints / stints) ** 0.25
    if len(graph.stiff):
        peak *= _STIFF_RATE
    return peak * min((stint + 1) / _WARM_UP_STINTS, (1 - stint / stints) ** 1.5)


def reseed(
    population: Population,
    annealed: np.ndarray,
    recipe: Recipe,
    apart: bool,
    stint: int,
    stints: int,
) -> None:
    """Restart a few walkers in states that the guide would otherwise stop leading to.

    What walkers do not visit is not fitted, and the guide may then shut it off for good. That
    holds for other valleys, and for the domain walls by which an ordered ring turns over.
    """
    progress, thinning = stint / stints, _thinning(recipe, stints)
    share = _RESTARTS_APART if apart else thinning * _RESTARTS
    population.reseed(annealed, share if progress < _LAST_RESTART else 0)
    if recipe.walls and progress < _LAST_WALL:
        count, sites = annealed.shape
        start, length = population.rng.integers((0, 1), (sites, sites // 2 + 1), (count, 2)).T
        turned = (np.arange(sites) - start[:, None]) % sites < length[:, None]
        population.reseed(np.where(turned, -annealed, annealed), thinning * recipe.walls)


def rival_share(recipe: Recipe, stint: int, stints: int) -> float:
    """The share of their domains that walkers try in a stint, so that the guide learns those."""
    return _thinning(recipe, stints) * _RESTARTS if stint < _LAST_RIVAL * stints else 0.0


def try_rivals(
    graph: Graph, guide: Guide, population: Population, rivals: np.ndarray, share: float
) -> np.ndarray:
    """Let the walkers try domains, and return by how much each one's ln ψ rose. Collective."""
    if not (share and len(rivals)):
        return np.zeros(len(population))
    before, rises = population.walkers.copy(), np.zeros(len(population.walkers))
    moved = adopt(graph, population, rivals, share)
    rises[moved] = guide.logarithm(population.walkers[moved]) - guide.logarithm(before[moved])
    return population.gather(rises)


def _thinning(recipe: Recipe, stints: int) -> float:
    """Restarts cost variance, and a longer course meets as many of their states with fewer."""
    return np.sqrt(recipe.stints / stints)


def trail_blocks(graph: Graph, population: Population) -> int:
    """Room for the states of one stint on this rank."""
    flips = FLIPS_PER_SPIN * graph.sites * len(population.walkers)
    return int(2 * flips / (STRIDE * LANES)) + 8


def follow_weights(graph: Graph, generation: Generation, moved: np.ndarray) -> None:
    """Weight each state as its walker, which takes the states from ψ² towards ψ₀².

    This stresses the rare states where the guide is too small. They cost the guide's own energy
    almost nothing, but they give the weights a heavy tail, which a short run would miss.

    A walker that has just `moved` to another valley keeps its weight in a rugged landscape. It may
    be light only because the guide is poor there, which would then never be mended.
    """
    weights = generation.weights.clip(moved * graph.ruggedness**2, _HEAVIEST)
    generation.trail.dwell[:] *= weights[generation.trail.walker]


def level_valleys(generation: Generation, duration: float) -> None:
    """Measure each state's energy from its walker's mean, so that no valley is disfavoured."""
    generation.trail.diagonal[:] -= generation.actions[generation.trail.walker] / duration


def keep_valleys_open(
    generation: Generation, duration: float, rises: np.ndarray, tunnelling: bool
) -> None:
    """Fit the guide within the valleys just tried, and draw its height there to that of the rest.

    The energy's gradient would lower ψ without end wherever the guide happens to fit worse, which
    traps the walkers: a free domain wall ends up held within a few sites. So the mean energy of a
    walker that moved is replaced by a pull against the rise in ln ψ that it met. Where domains
    are `tunnelling`, their true heights matter, and the pull is gentle.
    """
    if rises.any():
        offsets = (generation.actions - np.median(generation.actions)) / duration
        pulls = (_GENTLE_PULL / duration if tunnelling else _PULL) * np.tanh(rises / _PULL_RANGE)
        generation.trail.diagonal[:] += (pulls - offsets * (rises != 0))[generation.trail.walker]


def refit(
    graph: Graph,
    guide: Guide,
    moments: np.ndarray,
    population: Population,
    generation: Generation,
    recipe: Recipe,
    rate: float,
) -> None:
    """Take Adam steps on batches of the states that all ranks' walkers visited."""
    trail, counter = generation.trail, population.counter()
    order = np.random.default_rng(counter).permutation(len(trail.spins))
    fit, last = (
        (raise_likelihood, counter) if guide.root else (lower_energy, 0.7 * graph.least_ratios)
    )
    if population.comm.size > 1:
        # Ranks that step apart and then average get a worse guide.
        for step in range(recipe.steps):
            batch = order[None, step :: recipe.steps].copy()
            gradient = population.sum(fit(guide, moments, trail, batch, 0.0, last))
            adam_step(guide.parameters, len(guide.pairs), moments, gradient, rate)
    elif steps := min(recipe.steps, len(order)):
        batches = order[: len(order) // steps * steps].reshape(steps, -1)
        fit(guide, moments, trail, batches, rate, last)
