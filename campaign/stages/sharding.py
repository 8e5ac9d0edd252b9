"""Fitting the rows of a dataset to a site: ranks per instance, ranks per job, rows per job."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable
from dataclasses import dataclass

from launch import Capacity
from solvers import dealing
from solvers.method import Method

RANK_MEMORY = 300 * 2**20
"""What a solver's rank holds beside its working arrays: Python, numba, MPI and a batch of rows."""

_SHORTEST = 20.0  # seconds; a shorter job would spend too much of its time starting
_LONGEST = 1800.0  # short enough to even out the cores at the end of a campaign
_MOST_SHARDS = 2000  # unless the walltime needs more
_SMALL_SITE = 64  # cores; above this, one launch per core would burden the scheduler


@dataclass(frozen=True)
class Layout:
    """How each job of a dataset is run."""

    ranks: int
    ranks_per_instance: int
    rows: int
    """The most rows of one job."""

    @property
    def groups(self) -> int:
        return self.ranks // self.ranks_per_instance


def lay_out(
    method: Method, rows: int, capacity: Capacity, ranks: int | None, ranks_per_instance: int | None
) -> Layout:
    """The layout for `rows` rows. Ranks that were asked for shrink to what the site has."""
    widest = capacity.widest("solver")
    least = ranks_per_instance or 1
    counts = {min(least << step, widest) for step in range(widest.bit_length() + 1)}
    budgets = {count: _budget(capacity, count) for count in counts}
    sharing = dealing.ranks_per_instance(method, budgets, capacity.seconds("solver"))
    seconds = method.seconds() / sharing
    if ranks is not None:
        groups = min(ranks, widest) // sharing
    elif capacity.cores("solver") > _SMALL_SITE:
        node = min(capacity.ranks_per_node("solver"), widest)
        groups = min(node // sharing, int(rows * seconds / _SHORTEST))
    else:
        groups = 1
    groups = max(min(groups, rows), 1)
    while groups > 1 and method.memory(sharing) > _budget(capacity, sharing * groups):
        groups -= 1
    whole = rows * seconds / groups
    side_by_side = capacity.cores("solver") // (groups * sharing * capacity.threads("solver"))
    shards = max(
        # Half the walltime, as the estimate is rough and a job can start late in a block.
        math.ceil(whole / (capacity.seconds("solver") / 2)),
        min(math.ceil(whole / _LONGEST), _MOST_SHARDS),
        min(side_by_side, int(whole / _SHORTEST)),
        1,
    )
    return Layout(groups * sharing, sharing, groups * math.ceil(rows / shards / groups))


def gaps(samples: int, taken: Iterable[range]) -> list[range]:
    """The runs of rows below `samples` that none of the ranges `taken` covers."""
    found, covered = [], 0
    for rows in [*sorted(taken, key=lambda rows: rows.start), range(samples, samples)]:
        found.append(range(covered, min(rows.start, samples)))
        covered = max(covered, rows.stop)
    return [rows for rows in found if rows]


def cut(rows: range, most: int) -> list[range]:
    """`rows` in the fewest pieces of at most `most` rows."""
    edges = [*range(rows.start, rows.stop, most), rows.stop]
    return [range(start, stop) for start, stop in itertools.pairwise(edges)]


def _budget(capacity: Capacity, ranks: int) -> float:
    """The bytes of working arrays that each rank of such a job can have."""
    return max(capacity.memory("solver", ranks) / ranks - RANK_MEMORY, 0)
