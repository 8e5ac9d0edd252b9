"""What the Hohenberg-Kohn maps share: their input is a density, solved or measured."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from solvers.datasets.arrays import is_dataset
from solvers.datasets.inputs import input_arrays
from solvers.datasets.instances import Instances, Source, width_of
from solvers.datasets.reader import ALL, Dataset
from solvers.runtime.errors import QuenchedError, differences
from solvers.systems import Arrays, Fermions, System
from training.tasks.base import Task

_NOISE = 0.02
"""How far a measured density may stray from [0, 1], and its mean from the filling."""


class Densities(Instances):
    """A user's densities, each moved onto the nearest whole particle number."""

    def inputs(self, rows: slice = ALL) -> Arrays:
        assert self.arrays is not None
        density = np.asarray(self.arrays["density"][rows], np.float64)
        particles = density.sum(1, keepdims=True).round()
        density = density.clip(0, 1)
        excess = density.sum(1, keepdims=True) - particles
        # Taking from particles, or adding to holes, in proportion keeps each site within [0, 1].
        room = np.where(excess > 0, density, 1 - density)
        return {"density": density - excess * room / room.sum(1, keepdims=True).clip(1e-300)}


class DensityTask(Task):
    """A map from the ground state's density."""

    reads_disorder = False

    def inputs(self, dataset: Dataset, rows: slice) -> Arrays:
        return {"density": dataset.label("density", rows)}

    def read(self, source: Source, system: System) -> Instances:
        where = str(source) if isinstance(source, str | os.PathLike) else "inputs"
        arrays = _densities(source, system)
        ring = fermions(system).resized(width_of(arrays))
        _check(np.asarray(arrays["density"][:], np.float64), ring, where)
        return Densities(ring, len(arrays["density"]), arrays=arrays)


def fermions(system: System) -> Fermions:
    if not isinstance(system, Fermions):
        raise QuenchedError(f"only fermions have a density to learn from, not {system.kind}")
    return system


def particle_numbers(density: np.ndarray) -> np.ndarray:
    return density.sum(-1).round().astype(np.int64)


def _densities(source: Source, system: System) -> Mapping[str, Any]:
    if isinstance(source, str | os.PathLike) and is_dataset(Path(source)):
        with Dataset(source) as dataset:
            if found := differences(dataset.system.physics, system.physics):
                raise QuenchedError(f"{source} is of another system: it has {'; '.join(found)}")
            dataset.require("density")
            return {"density": dataset["density"]}
    return input_arrays(source, ("density",))


def _check(density: np.ndarray, ring: Fermions, where: str) -> None:
    for row, site in np.argwhere(np.abs(density - 0.5) > 0.5 + _NOISE)[:1]:
        raise QuenchedError(
            f"{where}, row {row}, column {site} (counting from 0) is {density[row, site]:g}, "
            "but a density lies between 0 and 1. This model reads densities, not potentials"
        )
    totals = density.sum(1)
    off = np.abs(totals[:, None] - ring.sectors).min(1)
    for row in np.flatnonzero(off >= min(0.5, _NOISE * ring.sites))[:1]:
        raise QuenchedError(
            f"{where}, row {row} (counting from 0) holds {totals[row]:g} particles, but the "
            f"model is for {' or '.join(map(str, ring.sectors))} on {ring.sites} sites"
        )
