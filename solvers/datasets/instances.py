"""The instances of a job: drawn from a seed, or given by the user as arrays or a file."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from solvers.datasets.arrays import Named, numeric
from solvers.datasets.blocks import blocks
from solvers.datasets.header import MOST_SAMPLES
from solvers.datasets.inputs import FAR, input_arrays
from solvers.datasets.reader import ALL, Dataset
from solvers.runtime.errors import QuenchedError, differences
from solvers.systems import Arrays, System
from solvers.systems.stream import check_seed

Source: TypeAlias = "str | os.PathLike[str] | Mapping[str, Any] | np.ndarray | Instances"


@dataclass(frozen=True)
class Instances:
    """Rows of inputs for one system, produced a slice at a time."""

    system: System
    samples: int
    seed: int = 0
    arrays: Mapping[str, Any] | None = None
    """The user's rows, or None for rows drawn from `seed`."""

    def __post_init__(self) -> None:
        check_seed(self.seed)
        if not isinstance(self.samples, int | np.integer) or not 0 < self.samples <= MOST_SAMPLES:
            raise QuenchedError(
                f"samples must be a whole number from 1 to {MOST_SAMPLES}, not {self.samples!r}"
            )

    def inputs(self, rows: slice = ALL) -> Arrays:
        if self.arrays is None:
            return self._draw(*rows.indices(self.samples)[:2])
        return {
            name: np.require(self.arrays[name][rows], np.float64, ["C", "W", "E"])
            for name in self.system.input_names
        }

    def _draw(self, start: int, stop: int) -> Arrays:
        """A block at a time, since drawing takes several times the memory of its result."""
        system = self.system
        parts = blocks(stop - start, 8 * system.input_values)
        if len(parts) <= 1:
            return system.draw(self.seed, start, stop)
        inputs = {
            name: np.empty((stop - start, *shape)) for name, shape in system.input_shapes.items()
        }
        for part in parts:
            for name, drawn in system.draw(
                self.seed, start + part.start, start + part.stop
            ).items():
                inputs[name][part] = drawn
        return inputs


def given_instances(source: Source, system: System, labelled: bool = False) -> Instances:
    """The user's instances, which must have the size of `system`."""
    if isinstance(source, Instances):
        return source
    (width,) = system.accepted_shapes[system.array_names[0]]
    return instances_of(system, input_arrays(source, system.array_names, width, labelled))


def read_inputs(source: Source, system: System) -> Instances:
    """The user's instances, with the physics of `system` at whatever size they have."""
    if isinstance(source, Instances):
        return source
    arrays = input_arrays(source, system.array_names)
    if arrays.is_dataset:
        with Dataset(arrays.where) as dataset:
            if found := differences(dataset.system.physics, system.physics):
                raise QuenchedError(f"{source} is of another system: it has {'; '.join(found)}")
    for name in arrays.keys() & system.accepted_shapes.keys() - system.input_shapes.keys():
        raise QuenchedError(f"{arrays.where} has {name}, but they are fixed in {system}")
    first, (width,) = next(iter(system.input_shapes.items()))
    # Rings and chains have a bond per site, or one fewer, so their inputs tell their size.
    if first in arrays and system.width - width in (0, 1):
        system = system.resized(arrays[first].shape[1] + system.width - width)
    return instances_of(system, arrays)


def instances_of(system: System, arrays: Named) -> Instances:
    """The instances of `arrays`, each of which takes the place of its parameter in `system`."""
    where, count = arrays.where, len(next(iter(arrays.values())))
    for name in arrays:
        if name not in system.accepted_shapes:
            reason = "has no far range (--far-range)" if name == FAR else "cannot use them"
            raise QuenchedError(f"{where} has {name}, but the system {reason}")
    system = system.taking(arrays)
    for name, (width,) in system.input_shapes.items():
        if name in system.constants and name not in arrays:
            arrays[name] = np.broadcast_to(system.constants[name], (count, width))
        elif name not in arrays and arrays.is_table:
            raise QuenchedError(
                f"{where}: a table with {' and '.join(system.input_names)} needs a header that "
                f"names each kind of column, such as {name}_0,{name}_1,..., since their order "
                "cannot be guessed"
            )
        elif name not in arrays:
            raise QuenchedError(
                f"{where} has no array named {name}; it holds {arrays.listing()}. "
                "Given instances need all their arrays, as nothing is drawn for them"
            )
    for name, (width,) in system.input_shapes.items():
        if (shape := arrays[name].shape) != (count, width):
            hint = ". If its rows are sites or bonds, transpose it" if count == width else ""
            groups = {term.name: term.group for term in getattr(system, "terms", ())}
            each = f", one for each of its {groups[name].replace('_', ' ')}" if groups else ""
            raise QuenchedError(
                f"{where}: {name} has shape {shape}, but this system needs {width} columns"
                f"{each}{hint}"
            )
    _refuse_other_bonds(system, arrays)
    return Instances(system, count, arrays=arrays)


def _refuse_other_bonds(system: System, arrays: Named) -> None:
    if arrays.bonds is None:
        return
    given = np.sort(numeric(arrays.bonds, f"{arrays.where}: bonds")[:])
    own = np.sort(getattr(system, "bonds", np.empty((0, 2))))
    # A ring's couplings may be solved again at another far range.
    compared = slice(system.width if FAR in arrays and arrays.is_dataset else None)
    if not np.array_equal(given[compared], own[compared]):
        raise QuenchedError(
            f"{arrays.where} has other bonds than the system: give its lattice (--lattice)"
        )


def width_of(arrays: Mapping[str, Any]) -> int:
    return next(iter(arrays.values())).shape[1]
