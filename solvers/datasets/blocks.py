"""Walking through many rows in bounded memory."""

from __future__ import annotations

from collections.abc import Iterator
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
