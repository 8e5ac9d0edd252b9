"""Walking through many rows in bounded memory."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import pairwise

import numpy as np

BLOCK_BYTES = 1 << 22


def blocks(count: int, row_bytes: int) -> list[slice]:
    """Slices that cover `count` rows, a few megabytes at a time."""
    step = max(1, BLOCK_BYTES // row_bytes)
    return [slice(start, min(start + step, count)) for start in range(0, count, step)]


def runs(rows: np.ndarray) -> Iterator[tuple[slice, slice]]:
    """Each stretch of consecutive numbers in `rows`: where it stands there, and what it covers."""
    edges = [0, *(np.flatnonzero(np.diff(rows) != 1) + 1), len(rows)] if len(rows) else []
    for start, stop in pairwise(edges):
        yield slice(start, stop), slice(int(rows[start]), int(rows[stop - 1]) + 1)


class RowSet:
    """Ascending row numbers, kept as stretches, so that any rank can hold a whole job's."""

    def __init__(self, stretches: Iterable[slice | range]) -> None:
        starts, stops = np.array([(it.start, it.stop) for it in stretches], int).reshape(-1, 2).T
        self._ends = np.cumsum(stops - starts)
        self._offsets = stops - self._ends

    def __len__(self) -> int:
        return int(self._ends[-1]) if len(self._ends) else 0

    def __getitem__(self, places: slice) -> np.ndarray:
        wanted = np.arange(*places.indices(len(self)))
        return wanted + self._offsets[np.searchsorted(self._ends, wanted, side="right")]
