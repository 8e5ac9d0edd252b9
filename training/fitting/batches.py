"""Which rows make up each batch, in a way that does not depend on the number of ranks.

A dataset is cut into blocks that fit in memory, and a block's training rows into as many
contiguous strata as a batch has rows. Each batch takes one random row from every stratum.
A rank owns a run of strata, so it reads one contiguous range and has an even share of each batch.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np


def held_out(rows: np.ndarray, fraction: float, count: int) -> np.ndarray:
    """Which of `rows`, out of `count`, are for validation: evenly spread, and at least one."""
    if fraction == 0:
        return np.zeros(len(rows), bool)
    fraction = max(fraction, 1 / count) + 1e-12
    return np.floor((rows + 1) * fraction) > np.floor(rows * fraction)


@dataclass(frozen=True)
class Block:
    """Rows `start` to `stop` of a dataset, of which `training` are not held out."""

    start: int
    stop: int
    training: np.ndarray
    batch_size: int

    @property
    def steps(self) -> int:
        return math.ceil(len(self.training) / self.batch_size)

    @property
    def edges(self) -> np.ndarray:
        """Where the strata begin and end, as positions in `training`."""
        strata = math.ceil(len(self.training) / self.steps)
        return np.arange(strata + 1) * len(self.training) // strata

    def share(self, rank: int, ranks: int) -> range:
        """The rows, held out or not, that `rank` reads."""
        own = self._strata(rank, ranks)
        firsts = np.append(self.training, self.stop)[self.edges]
        firsts[0] = self.start
        return range(firsts[own.start], firsts[own.stop])

    def batches(
        self, generator: np.random.Generator, rank: int, ranks: int
    ) -> list[tuple[np.ndarray, int]]:
        """Per step: this rank's rows as positions in its training rows, and all ranks' count."""
        edges, own = self.edges, self._strata(rank, ranks)
        slots = generator.permuted(np.tile(np.arange(self.steps), (len(edges) - 1, 1)), axis=1).T
        filled = slots < np.diff(edges)
        positions = slots + edges[:-1] - edges[own.start]
        return [
            (row[own][used[own]], int(used.sum()))
            for row, used in zip(positions, filled, strict=True)
        ]

    def _strata(self, rank: int, ranks: int) -> slice:
        strata = len(self.edges) - 1
        return slice(strata * rank // ranks, strata * (rank + 1) // ranks)


def blocks(count: int, fraction: float, batch_size: int, most_rows: int) -> list[Block]:
    """Cut `count` rows into equal blocks of about `most_rows`, or of a few batches if more."""
    number = math.ceil(count / max(most_rows, 4 * batch_size))
    cut = []
    for start, stop in pairwise(count * index // number for index in range(number + 1)):
        rows = np.arange(start, stop)
        cut.append(Block(start, stop, rows[~held_out(rows, fraction, count)], batch_size))
    return cut
