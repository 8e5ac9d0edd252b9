"""The sweeps by which a descent anneals. Temperatures are in units of the quantum term."""

import math
from typing import NamedTuple

import numpy as np

FOLLOWED = 3
"""Annealing ends with the ground state, a rival to it, and one more to show if there are others."""


class Stage(NamedTuple):
    """One sweep. See `solvers.dmrg.optimisation.Effort`."""

    temperature: float
    cutoff: float
    followed: int = FOLLOWED
    probing: int = 0


Schedule = tuple[Stage, ...]

GROUND_STATE_ALONE: Schedule = (Stage(0.3, 1e-7, 1), Stage(0.15, 1e-6, 1))
"""The first sweep keeps states up to T·ln(1/cutoff) ≈ 5 above the lowest, which is more than the
classical start misjudges them by."""

_RIVALS = Stage(0.0, 1e-5, probing=4)
"""Takes apart what annealing has superposed. That spans many windows, so a few of them will do."""

SCHEDULES: tuple[Schedule, ...] = (
    (*GROUND_STATE_ALONE, Stage(0.07, 1e-5), _RIVALS),
    (Stage(0.3, 1e-7), Stage(0.15, 1e-6), Stage(0.05, 1e-5), _RIVALS),
)
"""Descents take these in turn: one misses fewer distant wells, the other fewer bound droplets."""

_EXCITATIONS: Schedule = (Stage(0.0, 1e-6, probing=1),) * 2
"""There and back, because an excitation is judged only once both blocks can do without it."""

_COOLING = 3.0
"""By how much each sweep cools, where annealing starts above the scale of the quantum term."""


def for_excitations(schedule: Schedule, scale: float) -> Schedule:
    """`schedule`, cooled down to from `scale` times its heat, and ending with probes of all sites.

    An excitation spreads along the chain only at temperatures like its own energy, and one that
    is bound to a site not even then.
    """
    first, scale = schedule[0], max(scale, 1)
    factors = np.geomspace(scale, 1, math.ceil(math.log(scale, _COOLING)), endpoint=False)
    hot = (Stage(first.temperature * factor, first.cutoff) for factor in factors.tolist())
    return (*hot, *schedule[:-1], *_EXCITATIONS)
