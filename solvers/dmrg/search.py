"""The lowest states of one sector: converged, and confirmed by an independent descent.

A state in the wrong valley converges just as well as the ground state does. So no descent is
believed until another one, along another order of the sites, has arrived at the same state.
"""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from itertools import islice

import numpy as np

from solvers.dmrg.descent import ENERGY_POWER, Descent, Thorough
from solvers.dmrg.descents import Descents
from solvers.dmrg.measurement import State
from solvers.dmrg.schedules import schedule
from solvers.dmrg.start import classical_gap
from solvers.dmrg.terms import PARITY, Local, Terms
from solvers.operators.rounding import Precision

_MOST_DESCENTS = 6

_READING_POWER, _READING_SAFETY = 0.55, 1.5
"""Expectation values err as this power of the discarded weight: they are not variational."""

_FEW_STATES, _ROOT_SHARES = 200, (1 / 6, 6.0)
"""The bond dimension at which readings err by the root of the discarded weight, and the range of
that factor. Localised fermions need several, and metals less than one."""

_RESOLVED = 30
"""Truncation can hold two states in a wrong mixture, sweep after sweep, unless their gap is this
many times its effect on their energies."""

_RESIDUAL_SHARE = 0.1
"""Of an allowed error, for what a thorough sweep leaves unsettled in one window."""

_APART = 10
"""A second descent is compared once the gap is this many times its error."""

_SAME_STATE = 0.05
"""Two descents are in different states if an occupation or a bond's correlation differs by more."""


class Unfinished(Exception):
    """No label can be given, for the reason in the message."""

    def __init__(self, reason: str, descent: Descent) -> None:
        super().__init__(reason)
        self.descent = descent


@dataclass(frozen=True)
class Goal:
    """What is wanted of a sector, and to which errors."""

    absolute: float = math.inf
    relative: float = math.inf
    """Of the lowest energy, or of the unit if that is larger. `absolute` holds for each level."""
    ceiling: float = -math.inf
    """The second level is wanted if it lies below this energy."""
    measure: Callable[[State], dict[str, np.ndarray]] | None = None
    tolerances: Mapping[str, float] = field(default_factory=dict)
    """The error allowed to each reading that `measure` returns."""
    dtype: type = np.float64
    """The precision in which pairs of operators are measured."""

    @property
    def tolerance(self) -> float:
        return min(self.tolerances.values(), default=math.inf)


@dataclass(frozen=True)
class Found:
    descent: Descent
    energies: list[float]
    errors: list[float]
    """Of the wanted levels."""
    readings: dict[str, np.ndarray] | None
    """None if something was to be measured, but the ground state is degenerate."""
    reading_errors: dict[str, float]


class _Verdict(Enum):
    SAME = auto()
    LOWER = auto()
    HIGHER = auto()
    TIED = auto()
    """Another state with the same energy."""


class Search:
    """One sector of one instance. `name` tells it from the instance's other sectors."""

    def __init__(
        self, name: str, terms: Terms, orders: Iterator[np.ndarray], goal: Goal, descents: Descents
    ) -> None:
        self._name, self._terms, self._goal, self._descents = name, terms, goal, descents
        self._orders = list(islice(orders, _MOST_DESCENTS))
        self._excitation = 0.0 if terms.modulus == PARITY and terms.charge == 1 else None
        if goal.ceiling == math.inf:
            self._excitation = classical_gap(terms, self._orders[0])

    def descent(self, attempt: int = 0, brief: bool = False) -> Descent:
        name, terms = f"{self._name} {attempt}{' brief' * brief}", self._terms
        annealing = schedule(terms, attempt, self._excitation, brief)
        return self._descents.annealed(name, terms, self._orders[attempt], annealing)

    def confirmed(self) -> Found:
        found = self._converged(self.descent())
        # An energy alone, with no other state near, needs no second look at the excited states.
        alone = (
            not self._goal.measure and self._goal.ceiling == -math.inf and self._excitation is None
        )
        isolated = alone and found.descent.followed == 1 and not self._delicate(found.descent)
        if isolated and self._compare(found, self.descent(1, brief=True)) is _Verdict.SAME:
            return found
        for attempt in range(1, _MOST_DESCENTS):
            rival = self.descent(attempt)
            verdict = self._compare(found, rival)
            if verdict is _Verdict.SAME:
                return found
            if verdict is _Verdict.TIED and len(found.energies) == 1:
                return Found(found.descent, found.energies, found.errors, None, {})
            if verdict is _Verdict.LOWER:
                found = self._converged(rival)
        reason = f"no two of {_MOST_DESCENTS} descents ended in the same state"
        raise Unfinished(reason, found.descent)

    def tighten(self, error: float) -> None:
        """Ask for energies within this error from now on."""
        self._goal = replace(self._goal, absolute=min(self._goal.absolute, error))

    def lies_above(self, energy: float) -> bool:
        """Whether two descents show, before they have converged, that every state lies higher."""
        for descent in map(self.descent, range(2)):
            # Until a delicate descent is thorough, each close state may still add its share.
            while (
                descent.energy() - 3 * descent.error() - descent.close * self._delicate(descent)
                < energy
            ):
                if descent.energy() < energy or self._energy_excess(descent) <= 1:
                    return False
                self._refine(descent)
        return True

    def _wanted(self, descent: Descent) -> int:
        return 1 + (descent.followed > 1 and descent.at_least(1) < self._goal.ceiling)

    def _delicate(self, descent: Descent) -> bool:
        return descent.delicate(self._wanted(descent))

    def _allowed(self, descent: Descent) -> float:
        return min(
            self._goal.absolute, self._goal.relative * max(abs(descent.energy()), self._terms.unit)
        )

    def _degenerate_gap(self, descent: Descent) -> float:
        scale = self._terms.unit * descent.stiffness * self._terms.sites
        return Precision(scale).degenerate_gap(descent.energy())

    def _energy_excess(self, descent: Descent) -> float:
        """The largest error of a wanted level, over what is allowed. Rounding cannot be helped."""
        allowed = [self._allowed(descent), self._goal.absolute][: self._wanted(descent)]
        return max(
            descent.truncation_error(level) / max(error - descent.rounding, error / 2)
            for level, error in enumerate(allowed)
        )

    def _thorough_enough(self, descent: Descent) -> bool:
        return descent.residual > 0 or not self._delicate(descent)

    def _refine(
        self, descent: Descent, excess: float = math.inf, tolerance: float = _SAME_STATE / 10
    ) -> None:
        """Sweep once, towards errors `excess` times smaller and a state good to `tolerance`."""
        if reason := descent.obstacle:
            raise Unfinished(reason, descent)
        thorough = self._thorough(descent, tolerance) if self._delicate(descent) else None
        excess = math.inf if self._delicate(descent) and not thorough else excess
        power = _READING_POWER if self._goal.measure else ENERGY_POWER
        self._descents.before_sweep()
        descent.refine(self._wanted(descent), excess, power, thorough)

    def _thorough(self, descent: Descent, tolerance: float) -> Thorough | None:
        """Such a sweep lets truncation choose among close states, for good. So it waits until that
        choice no longer matters."""
        harmless, most = self._allowed(descent), self._wanted(descent)
        residual = harmless
        if self._goal.measure:
            least_gap, gap = self._degenerate_gap(descent), descent.energy(1) - descent.energy()
            harmless, most = min(harmless, least_gap), 2
            residual = min(residual, least_gap if gap <= least_gap else tolerance * gap)
        if descent.residual or descent.bias <= max(harmless, descent.rounding):
            return Thorough(_RESIDUAL_SHARE * residual, most)
        return None

    def _converged(self, descent: Descent) -> Found:
        goal, dtype = self._goal, self._goal.dtype
        while True:
            excess, errors = self._energy_excess(descent), _reading_errors(descent, dtype)
            ready = excess <= 1 and self._thorough_enough(descent)
            if not goal.measure:
                if ready:
                    return self._found(descent, {}, {})
            elif max(descent.gaps[-2:]) <= self._degenerate_gap(descent):
                if ready:
                    return self._found(descent, None, {})
            else:
                excess **= _READING_POWER / ENERGY_POWER  # on the scale of the readings
                for name, allowed in goal.tolerances.items():
                    excess = max(excess, errors.get(name, math.inf) / allowed)
                if ready and excess <= 1 and descent.gaps[-1] > _RESOLVED * descent.error():
                    return self._found(descent, descent.readings, errors)
                excess = excess if excess > 1 or not ready else math.inf
            self._refine(descent, excess, goal.tolerance)
            # Measuring is dear, and starts when about three sweeps are still to go.
            if goal.measure and (
                descent.readings or descent.discarded_weight <= 2000 * goal.tolerance**2
            ):
                descent.note(goal.measure(State(descent.chain, dtype)))

    def _found(
        self, descent: Descent, readings: dict[str, np.ndarray] | None, errors: dict[str, float]
    ) -> Found:
        levels = range(self._wanted(descent))
        energies = [descent.energy(level) for level in levels]
        return Found(descent, energies, list(map(descent.error, levels)), readings, errors)

    def _compare(self, found: Found, rival: Descent) -> _Verdict:
        """Refine `rival` just until it is clear whether it finds what was found."""
        leader, signature = found.descent, None
        while not self._undercuts(rival, leader):
            gap = min(it.energy(1) - it.energy() for it in (rival, leader))
            converged = self._energy_excess(rival) <= 1 and self._thorough_enough(rival)
            if converged or (not self._delicate(rival) and _APART * rival.error() < gap):
                for level, energy in enumerate(found.energies):
                    least = rival.energy(level) - 3 * rival.error(level)
                    if (least if level < rival.followed else rival.at_least(level)) > energy:
                        return _Verdict.HIGHER
                if converged and not found.readings:
                    return _Verdict.SAME
                signature = _signature(leader) if signature is None else signature
                if np.abs(_signature(rival) - signature).max() <= _SAME_STATE:
                    return _Verdict.SAME
                if converged and rival.truncation_error() <= self._degenerate_gap(rival):
                    return _Verdict.TIED
            self._refine(rival)
        return _Verdict.LOWER

    def _undercuts(self, rival: Descent, leader: Descent) -> bool:
        """Whether the rival has a state that the leader missed. Its energies are upper bounds."""
        for level in range(min(leader.followed, 2)):
            if rival.energy(level) < leader.energy(level) - 3 * leader.error(level):
                return True
        matters = max(leader.energy() + leader.close / 2, self._goal.ceiling)
        return leader.followed == 1 and rival.energy(1) < matters < leader.at_least(1)


def _signature(descent: Descent) -> np.ndarray:
    """What tells one valley, filling of wells or pattern of singlets from another."""
    state, operator = State(descent.chain, np.float32), descent.terms.classical_operator
    bonds = np.array([(i, j) for _, (i, _), (j, _) in descent.terms.pairs], int).reshape(-1, 2)
    on_bonds = state.pairs(operator, operator, bonds=bonds)[*bonds.T]
    return np.r_[state.means(Local.POLARISATION), on_bonds]


def _reading_errors(descent: Descent, dtype: type) -> dict[str, float]:
    """The error of each reading, which is never below what the last truncation explains.

    One discarded state of weight w can move a reading by √w. The more states there are, the more
    of them share that weight, and the smaller is the effect on any one reading.
    """
    last = descent.sweeps[-1]
    share = np.clip((_FEW_STATES / last.bond_dimension) ** 2, *_ROOT_SHARES)
    least = max(share * math.sqrt(last.discarded_weight), 2 * float(np.finfo(dtype).eps))
    least = max(least, descent.residual / max(descent.energy(1) - descent.energy(), 1e-300))
    return {
        name: max(
            _READING_SAFETY * descent.remainder(descent.changes.get(name, []), _READING_POWER),
            least,
        )
        for name in descent.readings
    }
