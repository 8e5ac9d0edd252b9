"""Importance-sampled projection in continuous imaginary time."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from solvers.qmc.graph import Graph
from solvers.qmc.guide import Guide, flip_ratios, tabulate
from solvers.qmc.lanes import LANES, absolute, block, clip, draw, load, log, spread, store
from solvers.runtime.kernels import kernel

STRIDE = 3
"""Flips between recorded states. Odd, as at small Γ every second state is a brief excitation."""
_BOUND_SLOPE, _BOUND_OFFSET = 2.4, 5.0
"""A lone spin in the field h has flip ratios of about 2|h| and 1/2|h|. The bound is a little
wider, and the offset allows for the kinetic energy that neighbours gain or lose in a flip."""


class Trail(NamedTuple):
    """States that walkers passed through, in blocks with one column for each lane."""

    spins: np.ndarray
    """(blocks, sites, LANES)."""
    diagonal: np.ndarray
    """(blocks, LANES): the classical energy less the reference energy."""
    dwell: np.ndarray
    """(blocks, LANES): the mean stay, which is the state's weight; 0 for an idle lane."""
    walker: np.ndarray

    @classmethod
    def blank(cls, blocks: int, sites: int) -> Trail:
        shape = (blocks, LANES)
        spins = np.empty((blocks, sites, LANES), np.float32)
        return cls(spins, np.empty(shape), np.empty(shape, np.float32), np.empty(shape, np.int64))


@kernel(error_model="numpy")
def _bound_rates(graph: Graph, spins: np.ndarray, ratios: np.ndarray, surplus: np.ndarray) -> None:
    """Turn the guide's `ratios` into rates, and write ratio/rate to `surplus`.

    A guide cannot fit a stiff spin in all its neighbourhoods, and may make a flip a thousand times
    too rare in one. The flip's energy is then carried by events that no run meets.
    """
    neighbours, couplings, stiff = graph
    for j in stiff:
        field = spread(0.0)
        for k in range(neighbours.shape[1]):
            field += couplings[j, k] * load(spins, neighbours[j, k])
        most, ratio = _BOUND_SLOPE * absolute(field) + _BOUND_OFFSET, load(ratios, j)
        rate = clip(ratio, 1.0 / most, most)
        store(ratios, j, rate)
        store(surplus, j, ratio / rate)
    summed = spread(0.0)
    for j in range(len(spins)):
        summed += load(ratios, j)
    store(ratios, len(spins), summed)


@kernel(error_model="numpy")
def propagate(
    graph: Graph,
    guide: Guide,
    walkers: np.ndarray,
    duration: float,
    reference: float,
    counter: np.ndarray,
    trail: Trail,
    moments: np.ndarray,
    flips: np.ndarray,
) -> int:
    """Advance `walkers` (walkers, sites) by `duration`, and return the blocks put in `trail`.

    Spin j flips at the rate r_j = ψ(s with j flipped)/ψ(s), and the local energy is the classical
    one less Σ r_j. With δ the local energy less `reference`, ∫δ dτ and ∫δ² dτ are added to each
    walker's row of `moments`; its weight is exp(−∫δ dτ). `flips` counts for each site.

    A stiff spin flips at a bounded rate q_j, which then stands for r_j in the local energy. Each
    flip multiplies the weight by r_j/q_j, so the projection is exact for any rates.

    Each lane keeps its own clock and makes one flip a step. It takes the next walker when its own
    has arrived. Energies and times are in double precision, and rates in single.
    """
    count, sites = walkers.shape
    neighbours, couplings, stiff = graph
    tables = tabulate(guide)
    spins, ratios, units = block(sites), block(sites + 1), block(len(guide.unit_start) - 1)
    chance, surplus = block(2), block(sites)
    owner = np.empty(LANES, np.int64)
    remaining, diagonal = np.empty(LANES, np.float64), np.empty(LANES, np.float64)
    for lane in range(LANES):
        owner[lane], diagonal[lane] = -1, 0.0
    started = arrived = steps = recorded = 0
    while arrived < count:
        if started < count and started - arrived < LANES:
            for lane in range(LANES):
                if owner[lane] < 0 and started < count:
                    energy = 0.0
                    for j in range(sites):
                        spins[j, lane] = walkers[started, j]
                        for k in range(neighbours.shape[1]):
                            aligned = walkers[started, j] * walkers[started, neighbours[j, k]]
                            energy -= couplings[j, k] * aligned
                    owner[lane], remaining[lane] = started, duration
                    diagonal[lane] = energy / 2 - reference
                    started += 1

        flip_ratios(guide, tables, spins, units, ratios)
        if len(stiff):
            _bound_rates(graph, spins, ratios, surplus)
        steps += 1
        if steps % STRIDE == 0 and recorded < len(trail.spins):
            for j in range(sites):
                store(trail.spins, recorded * sites + j, load(spins, j))
            for lane in range(LANES):
                trail.diagonal[recorded, lane] = diagonal[lane]
                trail.dwell[recorded, lane] = (owner[lane] >= 0) / ratios[sites, lane]
                trail.walker[recorded, lane] = owner[lane]
            recorded += 1

        draw(counter, chance)
        threshold = load(chance, 0) * load(ratios, sites)
        cumulative, chosen = spread(0.0), spread(0.0)
        for j in range(sites - 1):
            cumulative += load(ratios, j)
            chosen += cumulative < threshold
        store(chance, 0, chosen)
        store(chance, 1, 0.0 - log(load(chance, 1)) / load(ratios, sites))

        for lane in range(LANES):
            if owner[lane] < 0:
                continue
            walker = np.uint64(owner[lane])
            excess = diagonal[lane] - ratios[sites, lane]
            stay = np.float64(chance[1, lane])
            if stay < remaining[lane]:
                remaining[lane] -= stay
                site = np.uint32(chance[0, lane])
                field = 0.0
                for k in range(neighbours.shape[1]):
                    field += couplings[site, k] * spins[neighbours[site, k], lane]
                diagonal[lane] += 2 * field * spins[site, lane]
                spins[site, lane] = -spins[site, lane]
                flips[site] += 1
                if len(stiff) and surplus[site, lane] != 1:
                    moments[walker, 0] -= math.log(surplus[site, lane])
            else:
                stay = remaining[lane]
                for j in range(sites):
                    walkers[walker, j] = spins[j, lane]
                owner[lane] = -1
                arrived += 1
            moments[walker, 0] += stay * excess
            moments[walker, 1] += stay * excess * excess
    return recorded
