"""The schedule of sweeps, and what their sequence says about the error that is left."""

import math
import sys
from collections.abc import Callable

import numpy as np

from solvers.dmrg import checkpoint
from solvers.dmrg.blocks import Basis
from solvers.dmrg.chain import Chain, Effort, Sweep
from solvers.dmrg.method import Dmrg
from solvers.dmrg.mpo import Mpo, Terms
from solvers.runtime.checkpoint import Checkpoint
from solvers.runtime.progress import heartbeat
from solvers.runtime.signals import Interrupted, stop_requested

_FIRST_CUTOFF, _LAST_CUTOFF = 1e-4, 1e-17
_FACTOR = 10.0
"""By how much a sweep lowers the cutoff while the goal is not in sight."""

_CLOSE = 0.08
"""The excitation energy, in units of the hopping or field, below which a state is followed.

Beyond 50 sites it falls as 1/N, like the gap of a metal: a longer sweep relaxes a state further.
"""

ENERGY_POWER = 0.8
"""The energy's error falls at least as this power of the discarded weight."""


class Descent:
    """The lowest states of `terms`, improved by one sweep at a time, each discarding less.

    A few states are followed at first. An excited one stays for as long as it is close to the
    ground state: sweeps alone would take very long to settle how two such states mix.
    """

    sweeps: list[Sweep]

    def __init__(
        self,
        terms: Terms,
        order: np.ndarray,
        method: Dmrg,
        saved: Checkpoint | None = None,
        start: Callable[[Mpo], list[Basis]] | None = None,
    ) -> None:
        """`saved` names a checkpoint, which is taken up if it exists and written on a stop.

        `start` gives the first bases, in place of the lowest states of every charge.
        """
        self._terms, self._method, self._saved = terms, method, saved
        mpo, self.sweeps = Mpo(terms, order), []
        if saved and (found := saved.load()):
            self.chain, self.sweeps = checkpoint.restore(found, mpo)
        else:
            self.chain = Chain(mpo, method.first_states, start(mpo) if start else method.breadth)

    def refine(self, excess: float = math.inf, power: float = 1.0) -> None:
        """Sweep once, towards curing an error of weight ** `power` that is `excess` too large."""
        if stop_requested():
            if self._saved and self.sweeps:
                self._saved.save(checkpoint.snapshot(self.chain, self.sweeps))
            raise Interrupted
        cutoff, shares = _FIRST_CUTOFF, np.ones(len(self.chain.energies))
        if self.sweeps:
            cutoff = max(self.discarded_weight / _factor(excess, power), _LAST_CUTOFF)
            levels = self.chain.energies - self.chain.energies[0]
            doubt = min([0.15, *(3 * drop for drop in self._drops()[-1:])])
            close = _CLOSE * min(1, 50 / self.chain.mpo.sites) + doubt
            # States that may be degenerate need equal accuracy for their gap to close.
            shares = np.where(levels[levels < close] < 1e-3, 1.0, 0.2)
        rough = cutoff > (1e-8 if len(shares) > 1 else 1e-10)
        effort = Effort(cutoff, self._method.max_bond_dimension, shares / shares.sum(), rough)
        self.sweeps.append(self.chain.sweep(effort))
        heartbeat()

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
        return max(change * min(ratio, 0.9) / (1 - min(ratio, 0.9)) for change, ratio in series)

    def _drops(self) -> list[float]:
        return np.abs(np.diff([sweep.energies[0] for sweep in self.sweeps])).tolist()

    @property
    def discarded_weight(self) -> float:
        return self.sweeps[-1].discarded_weight

    @property
    def exhausted(self) -> bool:
        """Whether the limits, or double precision, allow no better sweep."""
        if len(self.sweeps) >= self._method.max_sweeps:
            return True
        capped = (
            self.sweeps and self.sweeps[-1].bond_dimension > self._method.max_bond_dimension - 9
        )
        span = 3 if capped else 6
        return len(self.sweeps) > span and (
            self.discarded_weight > 0.5 * self.sweeps[-span].discarded_weight
        )

    @property
    def energy(self) -> float:
        return self._terms.constant + self._terms.unit * float(self.chain.energies[0])

    @property
    def rounding(self) -> float:
        """The error of an energy that double precision cannot rule out."""
        terms = self._terms
        size = terms.unit * (abs(self.chain.energies[0]) + terms.strongest) + abs(terms.constant)
        return 4 * sys.float_info.epsilon * (len(terms.fields) + 20) * float(size)

    @property
    def truncation_error(self) -> float:
        """An estimate of how far truncation leaves `energy` above the true one."""
        left = 2 * self.remainder(self._drops(), ENERGY_POWER)
        # Two cutoffs can fall between the same two weights, and then the energy stands still.
        return self._terms.unit * max(left, 20 * self.discarded_weight)

    @property
    def energy_error(self) -> float:
        return self.truncation_error + self.rounding

    @property
    def gaps(self) -> list[float]:
        """The distance to the next state after each sweep; infinite once it was left behind."""
        levels = (np.append(sweep.energies, math.inf) for sweep in self.sweeps)
        return [self._terms.unit * float(level[1] - level[0]) for level in levels]

    def labels(self) -> dict[str, object]:
        """The labels that every system has."""
        return {
            "energy": self.energy,
            "energy_error": self.energy_error,
            "bond_dimension": self.sweeps[-1].bond_dimension,
            "discarded_weight": self.discarded_weight,
        }


def _factor(excess: float, power: float) -> float:
    """Equal steps of the cutoff, chosen so that the last and dearest sweep just suffices."""
    if not 1 < excess < 1e6:
        return _FACTOR
    way = (excess / 0.9) ** (1 / power)
    steps = math.ceil(math.log(way) / math.log(2 * _FACTOR))
    return max(way ** (1 / steps), 3.0)
