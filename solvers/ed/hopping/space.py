"""The states of one particle number as split over the ranks, in terms of the user's own sites."""

from __future__ import annotations

import math
from functools import cached_property

import numpy as np

from solvers.ed.hopping.sector import Request, State
from solvers.operators.hopping import halving_order
from solvers.operators.hopping_tiles import HoppingOperator
from solvers.operators.share import Share
from solvers.runtime.mpi import Comm
from solvers.systems import ChargedSystem


class Space:
    """The operator has the sites in an order of its own. Putting fermions in it changes signs."""

    def __init__(
        self, system: ChargedSystem, pairs: np.ndarray, particles: int, flip: bool, comm: Comm
    ) -> None:
        sites = system.sites
        self._order = halving_order(sites, pairs, system.lattice.orders())
        self._place = self._order.argsort()
        self._pairs = np.sort(self._place[pairs])
        self._all_pairs = np.ascontiguousarray(np.transpose(np.triu_indices(sites, 1)))
        first, second = self._order[self._all_pairs.T]
        self._swapped = self._all_pairs[(first > second) & system.fermionic]
        self.operator = HoppingOperator(sites, self._pairs, particles, system.fermionic, flip)
        self.share = Share(self.operator, comm)

    def diagonal(self, costs: np.ndarray, interactions: np.ndarray, out: np.ndarray) -> None:
        """Σ costs[n_i, i] + Σ interactions·n_i n_j over the pairs."""
        self._fill(costs[:, self._order], self._pairs, interactions, out)

    def _fill(
        self, costs: np.ndarray, pairs: np.ndarray, values: np.ndarray, out: np.ndarray
    ) -> np.ndarray:
        self.operator.diagonal(np.ascontiguousarray(costs), pairs, values, self.share.first, out)
        return out

    def one_body(self, values: np.ndarray, spare: np.ndarray) -> np.ndarray:
        """Σ values_i n_i, written into `spare`."""
        costs = np.outer([0, 1], values[self._order])
        return self._fill(costs, self._pairs[:0], values[:0], spare)

    def signs(self, turned: np.ndarray, spare: np.ndarray) -> np.ndarray:
        """What the user's basis states are multiplied by here, with a → −a on the `turned`."""
        costs = np.outer([0.0, 1.0], turned[self._order])
        count = self._fill(costs, self._swapped, np.ones(len(self._swapped)), spare)
        return 1 - 2 * (count.astype(np.int16) & 1).astype(np.int8)

    def modulation(self, seed: int, spare: np.ndarray) -> np.ndarray:
        """A random Σ c_i Z_i + Σ c_ij Z_i Z_j, which differs between any two valleys."""
        random, pairs, sites = np.random.default_rng(seed), self._all_pairs, self.operator.sites
        single = random.normal(size=sites) / math.sqrt(sites)
        double = random.normal(size=len(pairs)) / math.sqrt(2 * len(pairs))
        single -= single.mean()
        shift = double.sum() / sites - 2 * np.bincount(pairs.ravel(), double.repeat(2))
        costs = np.array([single + double.sum() / sites, shift - single])
        return self._fill(costs, pairs, 4 * double, spare).astype(np.float32)

    def measure(self, state: np.ndarray, parity: int, request: Request) -> State:
        """Collective. The operator must be loaded with the state's `parity`."""
        operator, share = self.operator, self.share
        pairs = hops = whole = None
        if request.pairs:
            pairs = share.total(operator.correlations(state, share.first, share.last))
            pairs = pairs[self._place][:, self._place]
            if operator.flip:  # the mean of n_i n_j and (1 − n_i)(1 − n_j)
                pairs = pairs + (1 - np.add.outer(pairs.diagonal(), pairs.diagonal())) / 2
        if request.hops:
            own = state, share.first, share.last
            hops = share.total(sum(operator.transitions(*own, *it) for it in share.parts(state)))
        if request.whole:
            signs = self.signs(np.zeros(operator.sites), np.empty(share.size))
            if (whole := share.gather(signs * state)) is not None:
                if operator.flip:
                    whole = np.r_[whole, parity * whole] / math.sqrt(2)
                whole = whole[self._ascending]
        return State(pairs, hops, whole)

    @cached_property
    def _ascending(self) -> np.ndarray:
        """The indices that put a whole vector, and then its complements, in a user's order."""
        operator = self.operator
        states = operator.relabelled(self._order, 0, len(operator.offsets) - 1)
        if operator.flip:
            states = np.r_[states, states ^ (1 << operator.sites) - 1]
        return states.argsort()
