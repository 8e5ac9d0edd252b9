"""How many walkers to use and for how long, so that both biases stay below the error.

With W walkers and a time T, error² = D/(W T), where the diffusion constant D of the action is twice
the guide's excess energy. The finite population adds a bias D/2W = T error²/2, which is corrected.
A state within about 1/T of the ground state is not projected out, and that cannot be corrected. So
the work W T goes to a run that is as long as the correction allows: T error ≈ 1.

Valleys that walkers cannot cross between are settled beforehand, in a contest. That tells apart
two whose energies differ by more than both 1/T and D/W, below which chance picks the survivor.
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
SLOW_NOISE = 6.0
"""A measured diffusion above this multiple of the pilot's comes from domains that tunnel often.
Where they seldom do, a guide that ranks them can trap the walkers, and a level one is safer."""
WARY_WALKERS = 128
"""Under a guide that omits bonds. Fewer meet too few tunnellings to show their slow noise."""
_TIME_ERROR = 0.7
_LEAST_INDEPENDENT = 64
LEAST_FLIPS_PER_SPIN = 512

CONTEST_FLIPS_PER_SPIN = 96
"""The length of a first contest, which then costs about as much as learning."""
CROSSING_SHARE = 1 / 8
"""Valleys count as one if walkers cross between them within this share of the contest."""
_TRIAL_STRIDE = 8
"""Generations between trials. Frequent resampling saves walkers where the guide is poor."""
_TRIALS = 3
"""How often, in a contest, each line of walkers tries a rival's domain at each place."""
_TRIAL_SHARE = 0.6
"""Trials stop after this share of a contest, so that those that failed die out."""
_MOST_UNDECIDED = 0.5
"""The share of the tolerance that a contest may leave undecided."""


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
    walkers = unit * max(1, round(diffusion / (_TIME_ERROR * target * unit)))
    balanced = _TIME_ERROR**2 * walkers / diffusion
    least_time = max(min(balanced, LEAST_FLIPS_PER_SPIN / spin_rate), _TIME_ERROR / (2 * target))
    time = max(least_time, diffusion / (walkers * target**2))
    duration = min(WEIGHT_VARIANCE / diffusion, time / LEAST_GENERATIONS)
    return Plan(walkers, duration, least_time, max(LEAST_GENERATIONS, round(time / duration / 4)))


def contest(diffusion: float, time: float, walkers: int, unit: int) -> Plan:
    """A contest that lasts `time`, with `walkers` or as many as keep chance from deciding it."""
    generations = max(LEAST_GENERATIONS, round(time * diffusion / WEIGHT_VARIANCE))
    walkers = max(walkers, unit * int(time * diffusion / unit))
    return Plan(walkers, time / generations, time, generations)


def trial_share(generation: int, generations: int) -> float:
    """The share of their domains that walkers try in a generation of a contest."""
    trying = _TRIAL_SHARE * generations
    due = generation < trying and generation % _TRIAL_STRIDE == 0
    return _TRIALS * _TRIAL_STRIDE / trying if due else 0.0


def longer_contest(undecided: float, target: float) -> float:
    """By what factor the contest must be longer, since what it leaves falls as 1/time or faster."""
    excess = undecided / (_MOST_UNDECIDED * target)
    return min(1.5 * excess, 8) if excess > 1 else 1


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
