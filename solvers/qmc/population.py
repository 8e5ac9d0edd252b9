"""A population of walkers, spread over the ranks of a communicator."""

from __future__ import annotations

from typing import NamedTuple, Self

import numpy as np

from solvers.qmc.graph import Graph
from solvers.qmc.guide import Guide
from solvers.qmc.propagator import Trail, propagate
from solvers.runtime.mpi import Comm


class Generation(NamedTuple):
    """What the whole population did between two resamplings."""

    actions: np.ndarray
    """∫(E_local − reference) dτ of each walker."""
    weights: np.ndarray
    """exp(−action), normalised to a mean of 1."""
    energy: float
    """The growth estimator: −ln(mean weight) per unit time."""
    variance: float
    """Of the local energy."""
    flips: int
    own_flips: np.ndarray
    """Of each spin, by this rank's walkers alone."""
    trail: Trail
    """This rank's part, with walkers numbered within the whole population."""


class Population:
    """Rank r holds an even, contiguous share of the walkers. All methods are collective.

    `rng` must be in the same state on every rank, so that all draw the same parents.
    """

    def __init__(self, comm: Comm, rng: np.random.Generator, everyone: np.ndarray) -> None:
        self.comm, self.rng = comm, rng
        self._edges = self._share(len(everyone))
        self.walkers = everyone[self._edges[comm.rank] : self._edges[comm.rank + 1]].astype(np.int8)

    @classmethod
    def random(cls, comm: Comm, rng: np.random.Generator, count: int, sites: int) -> Self:
        return cls(comm, rng, rng.choice([-1, 1], (count, sites)))

    def __len__(self) -> int:
        return int(self._edges[-1])

    def _share(self, count: int) -> np.ndarray:
        return np.arange(self.comm.size + 1) * count // self.comm.size

    def counter(self) -> np.ndarray:
        """A fresh seed for this rank's kernel."""
        rank = self.comm.rank
        return self.rng.bit_generator.random_raw(self.comm.size)[rank : rank + 1]

    def gather(self, rows: np.ndarray) -> np.ndarray:
        """Join the ranks' arrays that have a row for each walker."""
        if self.comm.size == 1:
            return rows
        joined = np.empty((len(self), *rows.shape[1:]), rows.dtype)
        self.comm.Allgatherv(rows, (joined, np.diff(self._edges) * (joined.size // len(self))))
        return joined

    def everyone(self) -> np.ndarray:
        """A copy of all ranks' walkers."""
        return self.gather(self.walkers).copy()

    def sum(self, values: np.ndarray) -> np.ndarray:
        """Add an array over the ranks."""
        if self.comm.size == 1:
            return values
        summed = np.empty_like(values)
        self.comm.Allreduce(values, summed)
        return summed

    def advance(
        self, graph: Graph, guide: Guide, duration: float, reference: float, blocks: int = 0
    ) -> Generation:
        """Project for `duration`, and record up to `blocks` blocks of states on this rank."""
        moments, flips = np.zeros((len(self.walkers), 3)), np.zeros(graph.sites, np.int64)
        trail = Trail.blank(blocks, graph.sites)
        recorded = propagate(
            graph, guide, self.walkers, duration, reference, self.counter(), trail, moments, flips
        )
        if blocks:
            trail = Trail._make(part[:recorded] for part in trail)
            trail.walker[:] += self._edges[self.comm.rank]
        moments[:1, 2] = flips.sum()  # a spare column saves a message
        moments = self.gather(moments)
        actions = moments[:, 0]
        least = actions.min()
        weights = np.exp(least - actions)
        mean = weights.sum() / len(weights)
        weights /= mean
        first, second, _ = weights @ moments / (len(weights) * duration)
        energy = reference + (least - np.log(mean)) / duration
        count = int(moments[:, 2].sum())
        return Generation(actions, weights, energy, second - first**2, count, flips, trail)

    def reseed(self, seeds: np.ndarray, share: float) -> None:
        """Replace each walker, with probability `share`, by a random row of `seeds`."""
        mine = slice(*self._edges[self.comm.rank : self.comm.rank + 2])
        replaced = (self.rng.random(len(self)) < share)[mine]
        self.walkers[replaced] = seeds[
            self.rng.integers(len(seeds), size=len(self))[mine][replaced]
        ]

    def resample(self, weights: np.ndarray, count: int | None = None) -> None:
        """Draw `count` walkers of equal weight by systematic resampling over all ranks.

        Parents keep their order, so only the surplus at the ends of a share changes rank.
        """
        count = count or len(self)
        cumulative = weights.cumsum()
        teeth = (np.arange(count) + self.rng.random()) * (cumulative[-1] / count)
        parents = cumulative[:-1].searchsorted(teeth, side="right")
        if self.comm.size == 1:
            self.walkers, self._edges[-1] = self.walkers[parents], count
            return
        rank, sites = self.comm.rank, self.walkers.shape[1]
        born, kept = parents.searchsorted(self._edges), self._share(count)
        children = self.walkers[parents[born[rank] : born[rank + 1]] - self._edges[rank]]
        sent = np.minimum(np.maximum(kept, born[rank]), born[rank + 1]) * sites
        received = np.minimum(np.maximum(born, kept[rank]), kept[rank + 1]) * sites
        self.walkers = np.empty((kept[rank + 1] - kept[rank], sites), np.int8)
        self.comm.Alltoallv(
            (children, sent[1:] - sent[:-1]), (self.walkers, received[1:] - received[:-1])
        )
        self._edges = kept
