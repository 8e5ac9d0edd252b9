"""Off-diagonal terms as sparse matrices."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TypeAlias

import numpy as np
from scipy import sparse

Move: TypeAlias = tuple[np.ndarray, np.ndarray, float | np.ndarray]
"""One term applied to a list of states: the positions it acts on, their images, and its factor."""


def move_matrix(
    moves: Iterable[Move], index: Callable[[np.ndarray], np.ndarray], shape: tuple[int, int]
) -> sparse.csr_array:
    """The sum of the terms, with `index` giving the column of a state."""
    entries = [(rows, index(images), np.full(len(rows), factor)) for rows, images, factor in moves]
    rows, columns, factors = map(np.concatenate, zip(*entries, strict=True))
    return sparse.csr_array((factors, (rows, columns)), shape=shape)
