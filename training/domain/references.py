"""The rows from which a domain is fitted."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from solvers.datasets.reader import Dataset
from solvers.systems import Speckle, System
from training.domain.domain import Domain, Sample
from training.domain.small_rings import solved_densities
from training.tasks.base import Task

_VALUES = 2**17
"""In a reference: enough to place a share of a thousandth to within a tenth of itself."""
_LONG = 128
"""The least size at which a built-in distribution is drawn, so that it shows long stretches."""
_POINTS_PER_LENGTH = 8
"""Built-in speckle has the same modes on every grid, so a coarse one will do."""
_RUNS = 16
"""The places from which a large dataset is sampled, since its rows may be sorted."""


@dataclass(frozen=True)
class Rows:
    """The first `count` rows of a dataset, or without one, rows that were drawn from `system`."""

    system: System
    dataset: Dataset | None = None
    count: int = 0


def domain_of(data: Sequence[Rows], task: Task, band: float) -> Domain:
    """The domain of a network that was trained on `data`, and reads frequencies up to `band`."""
    systems = tuple(rows.system for rows in data)
    if all(_built_in(rows, task) for rows in data):
        return _drawn_domain(systems, band)
    references = [
        _long_rows(rows.system) if _built_in(rows, task) else _own_rows(rows, task) for rows in data
    ]
    own = drawn_rows(systems[0]) if _built_in(data[0], task) else references[0]
    return Domain.fit(references, own, systems, band)


def drawn_rows(system: System, values: int = _VALUES // 4) -> Sample:
    if isinstance(system, Speckle) and not system.distribution:
        points = max(11, math.ceil(_POINTS_PER_LENGTH * system.length))
        system = system.model_copy(update={"points": points})
    return Sample(system.draw(0, 0, _count(system, values)), system)


@lru_cache(maxsize=8)
def _drawn_domain(systems: tuple[System, ...], band: float) -> Domain:
    """Such datasets differ only in size, so one region serves them all."""
    return Domain.fit([_long_rows(systems[0])], drawn_rows(systems[0]), systems, band)


def _built_in(rows: Rows, task: Task) -> bool:
    """Whether any number of such rows can be drawn, without running a user's code."""
    drawn = rows.dataset is None or rows.dataset.header.drawn
    return drawn and task.reads_disorder and not rows.system.distribution


def _long_rows(system: System) -> Sample:
    if isinstance(system, Speckle):
        return drawn_rows(system.model_copy(update={"length": float(_LONG)}), _VALUES // 2)
    return drawn_rows(system.resized(system.width * math.ceil(_LONG / system.width)), _VALUES)


def _own_rows(rows: Rows, task: Task) -> Sample:
    if rows.dataset is None:
        return drawn_rows(rows.system) if task.reads_disorder else solved_densities(rows.system)
    run = math.ceil(min(rows.count, _count(rows.system, _VALUES)) / _RUNS)
    step = max(run, math.ceil(rows.count / _RUNS))
    parts = [
        task.inputs(rows.dataset, slice(start, min(start + run, rows.count)))
        for start in range(0, rows.count, step)
    ]
    return Sample({k: np.concatenate([part[k] for part in parts]) for k in parts[0]}, rows.system)


def _count(system: System, values: int) -> int:
    """The rows that hold about `values` sites, or correlation lengths of a fine grid."""
    return max(2, int(values / max(system.size, system.width / _POINTS_PER_LENGTH)))
