"""The instances of a job: drawn from a seed, or given by the user as arrays or a file."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from solvers.datasets.arrays import ARRAY_SUFFIXES, UNNAMED, ArrayFile, numeric
from solvers.datasets.blocks import blocks
from solvers.datasets.header import FORMAT, MOST_SAMPLES
from solvers.datasets.reader import ALL, Dataset
from solvers.datasets.tables import Table, read_table
from solvers.runtime.errors import QuenchedError, differences
from solvers.systems import Arrays, System
from solvers.systems.stream import check_seed

Source: TypeAlias = "str | os.PathLike[str] | Mapping[str, Any] | np.ndarray | Instances"

_FAR = "far_couplings"
_FAR_STEM = re.compile(r"far|prime|['′’]|^jp$")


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
        parts = blocks(stop - start, 8 * system.width * len(system.input_names))
        if len(parts) <= 1:
            return system.draw(self.seed, start, stop)
        inputs = {name: np.empty((stop - start, system.width)) for name in system.input_names}
        for part in parts:
            for name, drawn in system.draw(
                self.seed, start + part.start, start + part.stop
            ).items():
                inputs[name][part] = drawn
        return inputs


def given_instances(source: Source, system: System) -> Instances:
    """The user's instances, which must have the size of `system`."""
    if isinstance(source, Instances):
        return source
    return instances_of(system, input_arrays(source, system.input_names, system.width))


def read_inputs(source: Source, system: System) -> Instances:
    """The user's instances, with the physics of `system` at whatever size they have."""
    if isinstance(source, Instances):
        return source
    arrays = input_arrays(source, system.input_names)
    if isinstance(arrays, ArrayFile) and arrays.attributes.get("format") == FORMAT:
        with Dataset(arrays.path) as dataset:
            if found := differences(dataset.system.physics, system.physics):
                raise QuenchedError(f"{source} is of another system: it has {'; '.join(found)}")
    return instances_of(system.resized(width_of(arrays)), arrays)


def instances_of(system: System, arrays: Mapping[str, Any]) -> Instances:
    return Instances(system, len(arrays[system.input_names[0]]), arrays=arrays)


def width_of(arrays: Mapping[str, Any]) -> int:
    return next(iter(arrays.values())).shape[1]


def input_arrays(source: Source, names: Sequence[str], width: int | None = None) -> dict[str, Any]:
    """The arrays `names`, checked to be finite and of one shape (instances, width)."""
    if isinstance(source, str | os.PathLike):
        where, arrays = str(Path(source)), _read_file(Path(source), names, width)
    else:
        where, arrays = "inputs", dict(source) if isinstance(source, Mapping) else {UNNAMED: source}
    if UNNAMED in arrays and names[0] not in arrays:
        arrays.update(_name_array(numeric(arrays[UNNAMED], where), names, where))
    if _FAR not in names and np.size(arrays.get(_FAR, ())):
        raise QuenchedError(f"{where} has {_FAR}, but the system has no far range (--far-range)")
    for name in names:
        if name not in arrays:
            held = ", ".join(getattr(arrays, "all_names", arrays)) or "nothing"
            raise QuenchedError(f"{where} has no array named {name}; it holds {held}")
    for name in arrays.keys() - set(names):
        del arrays[name]
    for name in names:
        values = numeric(arrays[name], f"{where}: {name}")
        arrays[name] = values = values[:][None] if values.ndim == 1 else values
        first = arrays[names[0]].shape
        if values.shape != (first[0], width or first[1]):
            wanted = first if name != names[0] else f"(instances, {width or 'size'})"
            raise QuenchedError(f"{where}: {name} has shape {values.shape}, not {wanted}")
    return arrays


def _read_file(path: Path, names: Sequence[str], width: int | None) -> dict[str, Any]:
    if path.suffix.lower() not in ARRAY_SUFFIXES:
        return _name_columns(read_table(path, width and width * len(names)), names)
    arrays = ArrayFile(path, [*names, _FAR], group="inputs")
    if "arr_1" in arrays.all_names:
        raise QuenchedError(
            f"{path} holds several nameless arrays: save them as {', '.join(names)}"
        )
    if arrays.attributes.get("format") == FORMAT:
        with Dataset(path) as dataset:
            if not dataset.status().all() or len(dataset.damaged()):
                raise QuenchedError(f"{path} has unsolved or corrupt rows, which hold no inputs")
    return arrays


def _name_array(values: Any, names: Sequence[str], where: str) -> dict[str, Any]:
    if len(names) == 1:
        return {names[0]: values}
    if values.ndim != 3 or values.shape[1] != len(names):
        raise QuenchedError(
            f"{where} has shape {values.shape}, but one array for {' and '.join(names)} "
            f"must have shape (instances, {len(names)}, sites)"
        )
    return {name: values[:, index] for index, name in enumerate(names)}


def _name_columns(table: Table, names: Sequence[str]) -> dict[str, Any]:
    """Sort a table's columns into inputs. Far couplings are known by the header alone."""
    series = table.series()
    far = [stem for stem in series if _FAR_STEM.search(stem)]
    near = [stem for stem in series if stem not in far]
    if len(near) > 1:
        raise QuenchedError(f"{table.path} has two series of columns, {near[0]} and {near[1]}")
    if len(near) == len(far) == 1:
        return {names[0]: series[near[0]], _FAR: series[far[0]]}
    if _FAR in names or far:
        raise QuenchedError(
            f"{table.path}: a table with far couplings needs a header that names both kinds of "
            "column, such as J0,J1,...,far0,far1,..., since their order cannot be guessed"
        )
    return {names[0]: series[near[0]] if near else table.values}
