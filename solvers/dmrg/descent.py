"""The schedule of sweeps, and what their sequence says about the error that is left."""

import math
import sys

import numpy as np

from solvers.dmrg.chain import Chain, Effort, Sweep, P
from solvers.dmrg.method import Dmrg
from solvers.dmrg.mpo import Mpo, Terms
from solvers.runtime.progress import heartbeat
from solvers.runtime.signals import Interrupted, stop_requested

P.update(
    scouts=4,
    first=1e-4,
    near=0.05,
    share=0.2,
    steps=3,
    steps0=3,
    ratio=10.0,
    minratio=4.0,
    safety=1.5,
    cap0=64,
    aim=0.8,
)
_LAST_CUTOFF = 1e-17
_ENERGY_POWER = 0.8


def remainder(changes: list[float], expected_ratio: float) -> float:
    """The sum of the changes still to come, were they to shrink geometrically.

    They are taken to shrink no faster than the last two did, nor than the truncation explains.
    """
    if len(changes) < 2:
        return math.inf
    seen = changes[-1] / changes[-2] if changes[-2] else 0.0
    ratio = min(max(expected_ratio, seen), 0.9)
    return changes[-1] * ratio / (1 - ratio)


class Descent:
    """The lowest states of `terms`, improved by one sweep at a time, each discarding less.

    A few states are followed at first. An excited one stays for as long as it is close to the
    ground state: sweeps alone would take very long to settle how two such states mix.
    """

    def __init__(self, terms: Terms, order: np.ndarray, method: Dmrg, breadth: int, near: float):
        self._terms, self._method, self._near = terms, method, near
        self._mild = terms.strongest < 20
        self.chain = Chain(Mpo(terms, order), P["scouts"], breadth)
        self.sweeps: list[Sweep] = []
        self.cutoff = math.inf
        self._truncations: list[float] = []

    def refine(self, factor: float | None = None) -> None:
        """Sweep once, with a cutoff that is smaller by `factor`."""
        if stop_requested():
            raise Interrupted
        most = self._method.max_bond_dimension
        levels = self.chain.energies - self.chain.energies[0]
        if self.sweeps:
            self.cutoff = max(self._truncations[-1] / (factor or P["ratio"]), _LAST_CUTOFF)
            drop = self._drops()[-1] if len(self.sweeps) > 1 else math.inf
            close = levels[levels < self._near + min(0.15, 3 * drop)]
            shares = np.r_[1.0, np.full(len(close) - 1, P["share"])]
            shares[close < 1e-3] = 1.0
            steps = P["steps"]
        else:
            self.cutoff, shares, steps = P["first"], np.ones(len(levels)), P["steps0"]
        single = self._mild and self.cutoff > (1e-8 if len(shares) > 1 else 1e-11)
        sweep = self.chain.sweep(Effort(self.cutoff, most, steps, shares / shares.sum(), single))
        self.sweeps.append(sweep)
        self._truncations.append(max(sweep.discarded_weight, _LAST_CUTOFF))
        heartbeat()

    def shrinkage(self, power: float) -> float:
        """By how much the last sweep should have cut an error that goes as weight ** power."""
        return (self._truncations[-1] / self._truncations[-2:][0]) ** power

    def _drops(self) -> list[float]:
        return np.abs(np.diff([sweep.energies[0] for sweep in self.sweeps])).tolist()

    @property
    def exhausted(self) -> bool:
        """Whether the limits allow no better sweep."""
        stalled = len(self.sweeps) > 5 and self._truncations[-1] > 0.7 * self._truncations[-3]
        return stalled or len(self.sweeps) >= self._method.max_sweeps

    @property
    def energy(self) -> float:
        return self._terms.constant + self._terms.unit * float(self.chain.energies[0])

    @property
    def rounding(self) -> float:
        """The error of an energy that double precision cannot rule out."""
        terms = self._terms
        size = abs(self.chain.energies[0]) + terms.strongest
        return (
            4
            * sys.float_info.epsilon
            * (abs(terms.constant) + terms.unit * len(terms.fields) * size)
        )

    @property
    def energy_error(self) -> float:
        """An estimate of how far `energy` lies above the true one."""
        left = 2 * remainder(self._drops(), self.shrinkage(_ENERGY_POWER))
        # Two cutoffs can fall between the same two weights, and then the energy stands still.
        floor = 10 * self.sweeps[-1].discarded_weight
        return self._terms.unit * max(left, floor) + self.rounding

    @property
    def gaps(self) -> list[float]:
        """The distance to the next state after each sweep; infinite once it was left behind."""
        levels = (np.append(sweep.energies, math.inf) for sweep in self.sweeps)
        return [self._terms.unit * float(level[1] - level[0]) for level in levels]

    def diagnostics(self) -> dict[str, float]:
        last = self.sweeps[-1]
        return {"bond_dimension": last.bond_dimension, "discarded_weight": last.discarded_weight}


def next_factor(excess: float, power: float) -> float:
    """How much to lower the cutoff, when an error of weight ** power is `excess` times too large.

    The way is divided into equal steps, so that the last and dearest sweep just suffices.
    """
    if not math.isfinite(excess):
        return P["ratio"]
    way = max(excess / P["aim"], 1.0) ** (1 / power)
    steps = max(1, math.ceil(math.log(way) / math.log(2 * P["ratio"])))
    return max(way ** (1 / steps), P["minratio"])
