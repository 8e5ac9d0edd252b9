"""Which row of a user's labels belongs to which instance."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from solvers.datasets.blocks import blocks
from solvers.datasets.instances import Instances
from solvers.runtime.errors import QuenchedError
from solvers.runtime.tables import names
from solvers.systems.bounds import energy_bounds

_TOO_FEW_TO_TELL = 5
"""With fewer rows, whole numbers can be a permutation, and a wrong order can fit, by chance."""
_BETTER_FIT = 2
"""How many times less the energies scatter about their bounds in an order that is clearly right."""

Index = Mapping[str, np.ndarray]


def label_order(index: Index, energy: Any, instances: Instances, where: str) -> np.ndarray | None:
    """The row of the labels for each instance, or None if they are in step."""
    own: Index = getattr(instances.arrays, "index", {})
    if not index:
        if own and not any(map(_ascends, own.values())):
            raise QuenchedError(
                f"the inputs' index is out of order and {where} has none: give it the same index"
            )
        return None
    # pandas keeps its nameless index through sorting and filtering, and a bare array loses it.
    doubtful = not own and list(index) == [""]
    if doubtful and _ascends(index[""]):
        return None
    if (order := _matched(index, own, instances.samples, where)) is None:
        return None
    unmoved, moved = _scatters(energy[:], order, instances)
    if instances.samples >= _TOO_FEW_TO_TELL and _BETTER_FIT * unmoved < moved:
        raise QuenchedError(
            f"the energies of {where} fit the inputs in the order of their rows, and not in that "
            "of their index: give both the same one index, or neither"
        )
    if doubtful and _BETTER_FIT * moved >= unmoved:
        raise QuenchedError(
            f"{where} has a nameless index that is out of order, and the inputs have none. Name "
            "it index if it gives the inputs' rows, or drop it if the rows are in the same order"
        )
    return order


def _matched(index: Index, own: Index, count: int, where: str) -> np.ndarray | None:
    # Columns of the same name belong together, whatever else would fit.
    pairs = [(index[name], own[name]) for name in index if name and name in own]
    pairs = pairs or [(keys, wanted) for keys in index.values() for wanted in own.values()]
    matches = [
        (keys, np.argsort(keys, kind="stable")[np.argsort(np.argsort(wanted, kind="stable"))])
        for keys, wanted in pairs
        if np.array_equal(keys, wanted) or _same_keys(keys, wanted)
    ]
    if not own:
        numbers = map(_numbers, index.values())
        matches = [(keys, np.argsort(keys)) for keys in numbers if _counts(np.sort(keys))]
    columns = (*index.values(), *own.values())
    if not matches and all(_counts(keys) and _numbers(keys)[0] in (0, 1) for keys in columns):
        return None  # one file counts from 0 and the other from 1
    # A column that only counts the lines says nothing against one that was shuffled with them.
    telling = [order for keys, order in matches if not _counts(keys)]
    orders = {order.tobytes(): order for order in telling or [it for _, it in matches]}
    moved = [order for order in orders.values() if not _counts(order)]
    if len(orders) != 1 and not (telling and len(moved) == 1):
        problem = "can be matched in several ways" if orders else "does not match"
        other = "the inputs' index" if own else f"the inputs' {count} rows"
        raise QuenchedError(
            f"the index of {where} {problem} with {other}: give both files the same one index"
        )
    return moved[0] if moved else None


def _same_keys(keys: np.ndarray, wanted: np.ndarray) -> bool:
    """Whether both hold the same values, each of them once."""
    return keys.dtype.kind == wanted.dtype.kind and np.array_equal(np.unique(keys), np.sort(wanted))


def _scatters(energy: np.ndarray, order: np.ndarray, instances: Instances) -> list[float]:
    """How the energies scatter about the exact bounds, as they stand and in `order`.

    The bounds follow each instance's energy, so they show an index that is stale.
    """
    rows = blocks(instances.samples, 8 * instances.system.input_values)[0]
    bounds = energy_bounds(instances.system, instances.inputs(rows))
    return [min(np.std(it[rows] - bound) for bound in bounds) for it in (energy, energy[order])]


def is_shuffled_count(values: Any) -> bool:
    if values.ndim > 1 or len(values) < _TOO_FEW_TO_TELL:
        return False
    return values[:].min() in (0, 1) and _counts(np.sort(values[:])) and not _counts(values[:])


def _numbers(keys: np.ndarray) -> np.ndarray:
    """An index as numbers, also if it reads run0, run1, ...; NaN if it has no such pattern."""
    if keys.dtype.kind != "U":
        return keys.astype(float)
    parts = [names.numbered(names.plain(key)) or (key, np.nan) for key in keys]
    alike = len({stem for stem, _ in parts}) == 1
    return np.array([number if alike else np.nan for _, number in parts], float)


def _counts(keys: np.ndarray) -> bool:
    return bool((np.diff(_numbers(keys)) == 1).all())


def _ascends(keys: np.ndarray) -> bool:
    """Whether sorting by the index would change nothing, or is no thing that one would do."""
    return len(np.unique(keys)) < len(keys) or not (np.diff(_numbers(keys)) < 0).any()
