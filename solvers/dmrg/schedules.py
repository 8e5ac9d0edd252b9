"""The sweeps by which a descent anneals. Temperatures are in units of the quantum term."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from solvers.dmrg.terms import PARITY, Terms

FOLLOWED = 3
"""Annealing ends with the ground state, a rival to it, and one more to show if there are others."""


class Stage(NamedTuple):
    """One sweep. See `solvers.dmrg.optimisation.Effort`."""

    temperature: float
    cutoff: float
    followed: int = FOLLOWED
    probing: int = 0


class Schedule(NamedTuple):
    start: float
    """The temperature of the classical start."""
    warm: tuple[Stage, ...]
    cold: tuple[Stage, ...]
    coldest: float
    """Down to this temperature, further stages come between those while the levels are crowded."""

    def stages(self, levels: Sequence[np.ndarray]) -> list[Stage]:
        """The stages, as far as the energies after each sweep so far decide them."""
        stages = list(self.warm)
        while len(stages) <= len(levels) and (now := stages[-1].temperature) > self.coldest:
            last = levels[len(stages) - 1]
            if len(last) < FOLLOWED or last[-1] - last[0] > _CROWDED * now:
                break
            stages.append(Stage(now / _QUICK_COOLING, _CUTOFF_PER_TEMPERATURE * now))
        return stages + [it._replace(cutoff=min(it.cutoff, stages[-1].cutoff)) for it in self.cold]


SPARSE_PROBES = 4
"""Two competing states differ across many windows, so one in this many will find them."""

_START = 0.7
"""About what the classical energy misjudges a valley by. In a much hotter start a droplet would
have to condense, and would do so in the wrong place."""

_WARM = 0.3
"""A sweep at this temperature keeps states up to T·ln(1/cutoff) ≈ 5 above the lowest."""

_ALONE = (Stage(_WARM, 1e-7, 1), Stage(0.15, 1e-6, 1))
_IN_TURN = (
    (*_ALONE, Stage(0.07, 1e-5)),
    (Stage(_WARM, 1e-7), Stage(0.15, 1e-6), Stage(0.05, 1e-5)),
)
"""Descents take these in turn: one misses fewer distant wells, the other fewer bound droplets."""

_RIVALS = (Stage(0.0, 1e-5, probing=SPARSE_PROBES),)
"""Takes apart what annealing has superposed."""

_EXCITATIONS = (Stage(0.0, 1e-6, probing=1),) * 2
"""There and back, because an excitation is judged only once both blocks can do without it."""

_DRIFT_PER_SITE, _LEAST_DRIFT = 1 / 30, 2.0
"""The temperature at which particles start. A first sweep has relaxed only one side of its cut, and
would push them across by the kinetic energy that this gains, the more the longer the chain."""

_COOLING = 2.0
"""By how much each sweep cools while it is hotter than `_WARM`."""

_CROWDED, _QUICK_COOLING, _COLDEST = 3.0, 4.0, 1e-6
"""While three levels lie within so many temperatures, cooling goes on, by this factor, to this end.

A particle cannot cross a gapped stretch once annealing is over, so weakly coupled sites must have
found their filling by then. A flip needs no such transport.
"""

_CUTOFF_PER_TEMPERATURE = 5e-5
"""Keeps what truncation does to an energy well below the temperature."""


def schedule(terms: Terms, attempt: int, excitation: float | None, brief: bool) -> Schedule:
    """The annealing of a descent, which if `brief` looks for no state but the lowest.

    `excitation` is the classical energy of an excited state that is wanted. That spreads along the
    chain only at a like temperature, and if it is bound to a site, it needs probes.
    """
    scale = max(excitation or 0, 1)
    hottest, followed = _WARM * scale, FOLLOWED if scale > 1 else 1
    if terms.modulus > PARITY:
        hottest = max(hottest, _DRIFT_PER_SITE * terms.sites, _LEAST_DRIFT)
    steps = math.ceil(math.log(hottest / _WARM, _COOLING))
    temperatures = np.geomspace(hottest, _WARM, steps, endpoint=False).tolist()
    stages = tuple(Stage(temperature, 1e-8, followed) for temperature in temperatures)
    if brief:
        return Schedule(_START, stages + _ALONE, (), math.inf)
    last = _RIVALS if excitation is None else _EXCITATIONS
    coldest = _COLDEST if terms.modulus > PARITY else math.inf
    return Schedule(_START * scale, stages + _IN_TURN[attempt % len(_IN_TURN)], last, coldest)
