"""A sequence of sweeps, and what it says about the error that is left."""

import math
import sys
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from solvers.dmrg.blocks import Basis
from solvers.dmrg.chain import Chain, Sweep
from solvers.dmrg.mpo import Mpo
from solvers.dmrg.optimisation import Effort
from solvers.dmrg.schedules import FOLLOWED, SPARSE_PROBES, Schedule, Stage
from solvers.dmrg.start import thermal_bases
from solvers.dmrg.terms import PARITY, Terms

_SHARES = {1: np.ones(1), FOLLOWED: np.array([0.5, 0.25, 0.25])}
"""The weight of each state while annealing."""

_ANNEALED_STATES, _ANNEALED_WITH_NUMBER = 32, 48
"""The bond dimension while annealing, unless the start has more. A number splits it more finely."""

_FIRST_CUTOFF = 30
"""Times the last of annealing. A larger one would throw away what that has kept."""

_LAST_CUTOFF = 1e-17
_FACTOR, _LEAST_FACTOR = 10.0, 3.0
"""By how much a sweep lowers the cutoff while the goal is not in sight, and at the least."""

_CLOSE, _METAL_SITES = 0.08, 50
"""The excitation energy, in units of the quantum term, below which a state is followed.

Beyond that many sites it falls as 1/N, like the gap of a metal: a longer sweep relaxes further.
"""

_ALIKE, _MINOR_SHARE = 1e-3, 0.2
"""States this near need equal accuracy for their gap to close. Others need less."""

_STIFF = 5.0
"""Beyond this ratio of a coupling to the quantum term, a few Davidson steps are too few."""

_SLOWEST_RATIO = 0.9

_ENERGY_SAFETY = 1.4
"""The geometric series is itself cautious: it takes the slower of two rates."""

ENERGY_POWER = 0.8
"""The energy's error falls at least as this power of the discarded weight."""


@dataclass(frozen=True)
class Limits:
    most_states: int
    most_sweeps: int


@dataclass(frozen=True)
class Thorough:
    """A sweep that solves every window to a residual, and so settles nearly degenerate states."""

    residual: float
    most_followed: int


class Descent:
    """The lowest states of some terms: annealed, then improved by sweeps that discard ever less.

    An excited state stays for as long as it is close to the ground state, because sweeps alone
    would take very long to settle how two such states mix. Where there are more of them than are
    followed, the descent is `delicate`, and its last sweeps must be `Thorough`.
    """

    def __init__(
        self, mpo: Mpo, schedule: Schedule, limits: Limits, saved: Mapping[str, np.ndarray]
    ) -> None:
        """Start afresh, or from a `snapshot` if `saved` is one."""
        self.terms: Terms = mpo.terms
        self._limits, self._schedule = limits, schedule
        self.stiffness = max(1.0, np.abs(self.terms.classical()[1]).max())
        self.sweeps: list[Sweep] = []
        self.readings: dict[str, np.ndarray] = {}
        self.changes: dict[str, list[float]] = {}
        if saved:
            self._restore(mpo, saved)
        else:
            bases = thermal_bases(self.terms, mpo.order, schedule.start)
            self.chain = Chain(mpo, 1, bases)

    @property
    def _stages(self) -> list[Stage]:
        return self._schedule.stages([sweep.energies for sweep in self.sweeps])

    @property
    def annealing(self) -> bool:
        return len(self.sweeps) < len(self._stages)

    def anneal(self) -> None:
        temperature, cutoff, count, probing = self._stages[len(self.sweeps)]
        count = FOLLOWED if self.followed > 1 else count
        self.chain.follow(count)
        start = max(int(block.dims.sum()) for block in self.chain.blocks[1 - self.chain.end])
        usual = _ANNEALED_WITH_NUMBER if self.terms.modulus > PARITY else _ANNEALED_STATES
        states = min(max(start, usual), self._limits.most_states)
        # Discarded weight costs energy in proportion to the couplings.
        effort = Effort(
            cutoff / self.stiffness,
            states,
            _SHARES[count],
            True,
            temperature,
            probing=probing,
        )
        self.sweeps.append(self.chain.sweep(effort))

    def refine(self, wanted: int, excess: float, power: float, thorough: Thorough | None) -> None:
        """Sweep once, towards curing an error of weight ** `power` that is `excess` too large.

        The lowest `wanted` states are followed in any case.
        """
        cutoff = self.discarded_weight / _factor(excess, power)
        cutoff = min(max(cutoff, _LAST_CUTOFF), _FIRST_CUTOFF * self._stages[-1].cutoff)
        others = range(wanted, self.followed)
        count = max([wanted, *(k + 1 for k in others if self._may_be_close(k, wanted))])
        residual, probing = 0.0, 0
        if thorough:
            count, probing = (
                min(count, thorough.most_followed),
                0 if self.residual else SPARSE_PROBES,
            )
            least = 4 * sys.float_info.epsilon * (abs(self.chain.energies[0]) + 1)
            residual = max(thorough.residual / self.terms.unit, least)
        levels = self.chain.energies[:count] - self.chain.energies[0]
        shares = np.where(levels < _ALIKE, 1.0, _MINOR_SHARE)
        shares[:wanted] = 1.0
        rough = cutoff > (1e-8 if count > 1 else 1e-10)
        most = self._limits.most_states
        effort = Effort(
            cutoff, most, shares / shares.sum(), rough, residual=residual, probing=probing
        )
        self.sweeps.append(self.chain.sweep(effort))

    def note(self, readings: dict[str, np.ndarray]) -> None:
        """Keep what was measured after the last sweep, and the most by which each part moved."""
        for name, earlier in self.readings.items():
            self.changes.setdefault(name, []).append(float(np.abs(readings[name] - earlier).max()))
        self.readings = readings

    def remainder(self, changes: list[float], power: float) -> float:
        """What is still to come of a quantity that the last sweeps changed by `changes`.

        It is taken to converge geometrically: no faster than it just did, and no faster than the
        discarded weight to this `power`, seen over one sweep or two.
        """
        if len(changes) < 2:
            return math.inf
        weights = [sweep.discarded_weight for sweep in self.sweeps[-3:]]
        one, two = ((weights[2] / weight) ** power for weight in (weights[1], weights[0]))
        seen = changes[-1] / changes[-2] if changes[-2] else 0.0
        series = ((changes[-1], max(one, seen)), (changes[-1] + changes[-2], two))
        return max(change / (1 / min(ratio, _SLOWEST_RATIO) - 1) for change, ratio in series)

    @property
    def followed(self) -> int:
        return len(self.chain.energies)

    @property
    def close(self) -> float:
        """The excitation energy below which a state is followed."""
        return self.terms.unit * _CLOSE * min(1, _METAL_SITES / self.terms.sites)

    def delicate(self, wanted: int) -> bool:
        """Whether states that are not followed may mix too slowly for ordinary sweeps to see."""
        crowded = self._may_be_close(FOLLOWED - 1, wanted)
        return crowded or self.stiffness > _STIFF or self.residual > 0

    def _may_be_close(self, level: int, wanted: int) -> bool:
        return self.at_least(level) - self.energy(wanted - 1) < self.close

    def _history(self, level: int) -> list[Sweep]:
        return [sweep for sweep in self.sweeps if level < len(sweep.energies)]

    def energy(self, level: int = 0) -> float:
        """An upper bound on a level, from when it was last followed. Infinite if there is none."""
        history = self._history(level)
        found = float(history[-1].energies[level]) if history else math.inf
        return self.terms.constant + self.terms.unit * found

    def at_least(self, level: int) -> float:
        """A cautious estimate from below, for a level that may be far from converged."""
        if len(history := self._history(level)) < 2:
            return -math.inf if history else math.inf
        before, gap = (sweep.energies[level] - sweep.energies[0] for sweep in history[-2:])
        doubt = 3 * abs(gap - before) + self._bias(history[-1].discarded_weight)
        return self.energy() + self.terms.unit * float(gap - doubt)

    def _bias(self, weight: float) -> float:
        """About how far it raises an energy, in units, to discard this weight at every link."""
        return 4 * self.terms.sites * self.stiffness * weight

    @property
    def bias(self) -> float:
        return self.terms.unit * self._bias(self.discarded_weight)

    def truncation_error(self, level: int = 0) -> float:
        """An estimate of how far truncation leaves a followed level above the true one."""
        if level >= self.followed:
            return math.inf
        cooled = self.sweeps[len(self._stages) - 1 :]
        energies = [sweep.energies[level] for sweep in cooled if level < len(sweep.energies)]
        left = _ENERGY_SAFETY * self.remainder(np.abs(np.diff(energies)).tolist(), ENERGY_POWER)
        # Two cutoffs can fall between the same two weights, and then the energy stands still.
        least = 20 * self.stiffness * self.discarded_weight
        return max(self.terms.unit * max(left, least), self.residual)

    def error(self, level: int = 0) -> float:
        return self.truncation_error(level) + self.rounding

    @property
    def rounding(self) -> float:
        """The error of an energy that double precision cannot rule out."""
        terms = self.terms
        size = terms.unit * (abs(self.chain.energies[0]) + terms.strongest) + abs(terms.constant)
        return 4 * sys.float_info.epsilon * (terms.sites + 20) * float(size)

    @property
    def gaps(self) -> list[float]:
        """The distance to the next state after each sweep; infinite once it was left behind."""
        levels = (np.append(sweep.energies, math.inf) for sweep in self.sweeps)
        return [self.terms.unit * float(level[1] - level[0]) for level in levels]

    @property
    def discarded_weight(self) -> float:
        return self.sweeps[-1].discarded_weight

    @property
    def residual(self) -> float:
        """What a thorough sweep left unsettled; zero before there was one."""
        return self.terms.unit * self.sweeps[-1].residual

    @property
    def obstacle(self) -> str | None:
        """What rules out a better sweep, if a limit or double precision does."""
        cold, limits = self.sweeps[len(self._stages) :], self._limits
        if len(cold) >= limits.most_sweeps:
            return f"it needs more than max_sweeps={limits.most_sweeps}"
        # States of nearly equal weight are kept or dropped together.
        capped = cold and cold[-1].bond_dimension > limits.most_states - 9
        span = 3 if capped else 6
        if len(cold) <= span or self.discarded_weight <= 0.5 * cold[-span].discarded_weight:
            return None
        if capped:
            return f"it needs more than max_bond_dimension={limits.most_states}"
        return "its levels lie too close for double precision at this tolerance"

    def snapshot(self) -> dict[str, np.ndarray]:
        """The descent as plain arrays. The bases determine the whole chain."""
        bases = self.chain.bases[1 - self.chain.end]
        arrays = {f"{key}{k}": x for k, it in enumerate(bases) for key, x in it._asdict().items()}
        arrays |= {f"energies{k}": sweep.energies for k, sweep in enumerate(self.sweeps)}
        arrays["sweeps"] = np.array(
            [(it.discarded_weight, it.bond_dimension, it.residual) for it in self.sweeps]
        )
        arrays["followed"] = np.array(self.followed)
        arrays["names"] = np.array(list(self.readings), str)
        for name, reading in self.readings.items():
            arrays |= {name: reading, f"{name} changes": np.array(self.changes.get(name, []))}
        return arrays

    def _restore(self, mpo: Mpo, saved: Mapping[str, np.ndarray]) -> None:
        for k, (weight, states, residual) in enumerate(saved["sweeps"].tolist()):
            self.sweeps.append(Sweep(saved[f"energies{k}"], weight, int(states), residual))
        for name in saved["names"].tolist():
            self.readings[name], self.changes[name] = saved[name], list(saved[f"{name} changes"])
        links = range(self.terms.sites - 2)
        bases = [Basis(*(saved[f"{key}{k}"] for key in Basis._fields)) for k in links]
        self.chain = Chain(mpo, int(saved["followed"]), bases, len(self.sweeps) % 2)


def _factor(excess: float, power: float) -> float:
    """Equal steps of the cutoff, chosen so that the last and dearest sweep just suffices."""
    if excess <= 1:
        return _LEAST_FACTOR
    if not excess < 1e6:
        return _FACTOR
    way = (excess / 0.9) ** (1 / power)
    steps = math.ceil(math.log(way) / math.log(2 * _FACTOR))
    return max(way ** (1 / steps), _LEAST_FACTOR)
