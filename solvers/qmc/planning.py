"""How many walkers to use and for how long, so that both biases stay below the error.

With W walkers and a time T, error² = D/(W T), where the diffusion constant D of the action is twice
the guide's excess energy. The finite population adds a bias D/2W = T error²/2, which is corrected.
A state within about 1/T of the ground state is not projected out, and that cannot be corrected. So
the work W T goes to a run that is as long as the correction allows: T error ≈ 1.
"""

from __future__ import annotations

import math
from typing import NamedTuple

from solvers.qmc.statistics import Estimate

WEIGHT_VARIANCE = 0.25
"""Of the logarithm of the weights, between two resamplings."""
LEAST_GENERATIONS = 256
LARGEST_BIAS = 1.0
"""In standard errors. Beyond it the correction is not trusted, and the population grows."""
_TIME_ERROR = 0.7
_LEAST_INDEPENDENT = 64
_LEAST_FLIPS_PER_SPIN = 512


class Plan(NamedTuple):
    walkers: int
    duration: float
    """Of a generation."""
    least_time: float
    """Holds however small the error turns out."""
    generations: int
    """Before the first look at the result."""


def first_plan(diffusion: float, target: float, spin_rate: float, unit: int) -> Plan:
    """`target` is the absolute error, and the population is a multiple of `unit`."""
    diffusion = max(diffusion, 1e-30)
    walkers = unit * max(1, round(diffusion / (_TIME_ERROR * target * unit)))
    balanced = _TIME_ERROR**2 * walkers / diffusion
    least_time = max(min(balanced, _LEAST_FLIPS_PER_SPIN / spin_rate), _TIME_ERROR / (2 * target))
    time = max(least_time, diffusion / (walkers * target**2))
    duration = min(WEIGHT_VARIANCE / diffusion, time / LEAST_GENERATIONS)
    return Plan(walkers, duration, least_time, max(LEAST_GENERATIONS, round(time / duration / 4)))


def growth(found: Estimate, target: float) -> int:
    """The factor by which the population must grow for its bias to be safely corrected."""
    final_error = min(found.error, target)
    if found.bias <= LARGEST_BIAS * final_error:
        return 1
    return math.ceil(2 * found.bias / (_TIME_ERROR * final_error))


def next_look(found: Estimate, target: float, least_time: float, generations: int) -> int:
    """How many generations to have in all before looking again; `generations` when finished.

    The length is set in advance and in few, large steps, so the run cannot pick a moment at which
    its error happens to look small.
    """
    factor = max(
        (found.error / target) ** 2,
        _LEAST_INDEPENDENT / found.independent,
        0.95 * least_time / found.time,
        0 if found.equilibrated else 1.5,
    )
    return generations if factor <= 1 else math.ceil(generations * min(factor + 0.08, 8))
